"""All that a request has to do without: the stored gaps, and what is not searchable yet."""

import math
from collections.abc import Sequence

from shallowstream_ros.ingest.intake import Intake
from shallowstream_ros.ingest.timeline import Timeline
from shallowstream_ros.store.gaps import DAMAGED, PENDING, Span, load_gaps
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.scopes import from_source, wanted
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import SECOND, Gap


class Gaps:
    """For the model's thread. With `live`, a camera that has stopped sending is a gap too."""

    def __init__(self, store: Store, intake: Intake, timeline: Timeline, live: bool) -> None:
        self._store = store
        self._intake = intake
        self._timeline = timeline
        self._live = live

    def pending(self) -> int:
        """Return how many keyframes have arrived and are not searchable yet."""
        return len(self._intake.unindexed()) + len(self._store.pending())

    def within(
        self,
        start_ns: float = -math.inf,
        end_ns: float = math.inf,
        cameras: Sequence[str] = (),
        sources: Sequence[str] = (),
    ) -> tuple[Gap, ...]:
        """Return the gaps that overlap a part of the timeline, whole, and oldest first."""
        found = []
        for gap in self._all():
            offset_ns = round(gap.offset * SECOND)
            overlaps = offset_ns <= end_ns and offset_ns + gap.end_ns - gap.start_ns >= start_ns
            if overlaps and wanted(cameras, gap.camera) and from_source(sources, gap.source):
                found.append(gap)
        return tuple(sorted(found, key=lambda gap: gap.offset))

    def _all(self) -> list[Gap]:
        store = self._store
        waiting = [self._timeline.preview(candidate, None) for candidate in self._intake.unindexed()]
        gaps = load_gaps(store.database)
        gaps += [self._timeline.span_of(loss).gap("") for loss in self._intake.losses()]
        gaps += _covering([*store.keyframes(store.pending()), *waiting], PENDING)
        gaps += _covering(store.keyframes(store.damaged), DAMAGED)
        if self._live:
            gaps += [self._timeline.span_of(loss).gap("") for loss in self._intake.silences()]
        return gaps


def _covering(keyframes: Sequence[Keyframe], cause: str) -> list[Gap]:
    """Return one gap for each camera, from the first of its keyframes to the last."""
    by_camera: dict[tuple[str, str], list[Keyframe]] = {}
    for keyframe in keyframes:
        by_camera.setdefault((keyframe.source, keyframe.camera), []).append(keyframe)
    gaps = []
    for (source, camera), own in by_camera.items():
        first = min(own, key=lambda keyframe: keyframe.offset_ns)
        length_ns = max(keyframe.end_ns for keyframe in own) - first.offset_ns
        # A keyframe stands for the time until the next is due, which by default is a second.
        missing_ns = sum(max(keyframe.end_ns - keyframe.offset_ns, SECOND) for keyframe in own)
        length_ns = max(length_ns, min(missing_ns, length_ns + SECOND))
        span = Span(
            first.run, camera, cause, first.stamp_ns, first.offset_ns, length_ns, min(missing_ns, length_ns)
        )
        gaps.append(span.gap(source))
    return gaps
