"""A memory's events as scenes: which are the main ones, and which lie beside a sighting."""

from collections.abc import Sequence

import torch

from shallowstream_ros.encoders.base import same_scene
from shallowstream_ros.language.replies import offset_at
from shallowstream_ros.requests import Order
from shallowstream_ros.retrieval.scoring import Scoring
from shallowstream_ros.retrieval.selection import spread
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.events import Event, list_events
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.things.finder import APART_NS, stamp_at, time_between_ns
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.second_look import UNCHECKED
from shallowstream_ros.types import SECOND, Sighting

_MOST_EVENTS = 128  # that one request compares
_MOST_NEAR_A_MOMENT = 4096  # keyframes
_CHUNK = 512
_ROUNDING_NS = SECOND // 100


class Scenes:
    """A scene is given as a sighting of no particular thing. `allowed` is a scope's ids, or None for all."""

    def __init__(self, store: Store, scoring: Scoring, places: Places) -> None:
        self._store = store
        self._scoring = scoring
        self._places = places

    def visits(self, ids: Sequence[int]) -> Steps[list[Sighting]]:
        """Return the spans of time that some keyframes cover, in the order in which they began."""
        firsts: list[Keyframe] = []
        end_offsets_ns: list[int] = []
        latest: dict[str, int] = {}  # where each source's last visit is in those lists
        for start in range(0, len(ids), _CHUNK):
            yield None
            for frame in self._store.keyframes(ids[start : start + _CHUNK]):
                last = latest.get(frame.source)
                if last is not None and frame.offset_ns - end_offsets_ns[last] < APART_NS:
                    end_offsets_ns[last] = max(end_offsets_ns[last], frame.end_ns)
                else:
                    latest[frame.source] = len(firsts)
                    firsts.append(frame)
                    end_offsets_ns.append(frame.end_ns)
        visits = []
        for first, end_offset_ns in zip(firsts, end_offsets_ns, strict=True):
            yield None
            visits.append(self._as_sighting(first, first.offset_ns, end_offset_ns))
        return visits

    def events(self, allowed: Sequence[int] | None, order: Order, count: int) -> Steps[list[Sighting]]:
        """Return the earliest events, the latest, or else some from all through the scope."""
        events = yield from list_events(self._store, allowed)
        if order == Order.LATEST:
            events.sort(key=lambda event: -event.end_ns)
        elif order != Order.EARLIEST:
            events = spread(events, count)
        return self._as_sightings(events[:count])

    def main(self, allowed: Sequence[int] | None, count: int) -> Steps[tuple[list[Sighting], int]]:
        """Return scenes that lasted and are unlike each other, oldest first, and how many there are."""
        events = yield from list_events(self._store, allowed)
        scenes: list[Event] = []
        latest: dict[tuple[str, str], int] = {}  # where each camera's last scene is
        for event in spread(events, _MOST_EVENTS):
            yield None
            last = latest.get((event.source, event.camera))
            if (
                last is not None
                and event.start_ns - scenes[last].end_ns < APART_NS
                and self._alike(scenes[last].last, event.first)
            ):
                scenes[last] = scenes[last]._replace(last=event.last, end_ns=event.end_ns)
            else:
                latest[event.source, event.camera] = len(scenes)
                scenes.append(event)
        if not scenes:
            return [], 0
        summary = self._scoring.descriptors([scene.cover for scene in scenes])
        worth = torch.tensor([(scene.end_ns - scene.start_ns) / SECOND + 1 for scene in scenes]).sqrt()
        unlike, chosen = torch.ones(len(scenes)), []
        for _ in range(min(count, len(scenes))):
            best = int((worth * (unlike + 0.01)).argmax())
            chosen.append(best)
            worth[best] = 0
            unlike = unlike.minimum((1 - summary @ summary[best]).clamp(min=0))
        total = len(events) if len(events) > _MOST_EVENTS else len(scenes)
        return self._as_sightings([scenes[at] for at in sorted(chosen)]), total

    def beside(
        self, sighting: Sighting, later: bool, allowed: Sequence[int] | None
    ) -> Steps[Sighting | None]:
        """Return the same camera's nearest event on one side that shows another scene."""
        frame = sighting.evidence
        events = _of_one_robot((yield from list_events(self._store, allowed)), frame.source)
        events = [e for e in events if e.camera == frame.camera and not e.first <= frame.id <= e.last]
        if later:
            end_offset_ns = offset_at(frame, sighting.end_ns) * SECOND
            events = [event for event in events if event.start_ns >= end_offset_ns - _ROUNDING_NS]
        else:
            start_offset_ns = offset_at(frame, sighting.start_ns) * SECOND
            events = [event for event in reversed(events) if event.end_ns <= start_offset_ns + _ROUNDING_NS]
        for event in events[:_MOST_EVENTS]:
            yield None
            if not self._alike(frame.id, event.cover):
                return next(iter(self._as_sightings([event])), None)
        return None

    def nearest(self, allowed: Sequence[int], moment: float | None) -> list[Keyframe]:
        """Return each camera's keyframe that is nearest to a moment, or else its last."""
        ids = allowed[-_MOST_EVENTS:] if moment is None else spread(allowed, _MOST_NEAR_A_MOMENT)
        keyframes = self._store.keyframes(ids)[::-1]
        if moment is not None:
            keyframes.sort(key=lambda k: max(k.offset_ns - moment * SECOND, moment * SECOND - k.end_ns))
        cameras: dict[tuple[str, str], Keyframe] = {}
        for keyframe in keyframes:
            # A source that ended before the moment, or began after it, shows nothing of it.
            if keyframe.source == keyframes[0].source or time_between_ns(keyframe, keyframes[0]) < APART_NS:
                cameras.setdefault((keyframe.source, keyframe.camera), keyframe)
        return list(cameras.values())

    def _alike(self, one: int, other: int) -> bool:
        ours, theirs = self._scoring.descriptors([one, other])
        return same_scene(float(ours @ theirs), self._scoring.profile.unrelated)

    def _as_sightings(self, events: Sequence[Event]) -> list[Sighting]:
        covers = {
            keyframe.id: keyframe for keyframe in self._store.keyframes([event.cover for event in events])
        }
        return [
            self._as_sighting(covers[event.cover], event.start_ns, event.end_ns)
            for event in events
            if event.cover in covers
        ]

    def _as_sighting(self, cover: Keyframe, start_offset_ns: int, end_offset_ns: int) -> Sighting:
        frame = cover.evidence()
        scene = Sighting(
            evidence=frame,
            start_ns=stamp_at(frame, start_offset_ns),
            end_ns=stamp_at(frame, end_offset_ns),
            confidence=UNCHECKED,
            source=cover.source,
        )
        return self._places.without_position(scene, "it is a scene, and no thing was named")


def _of_one_robot(events: Sequence[Event], source: str) -> list[Event]:
    """Leave out the sources that recorded at the same time as this one. The rest may be the same robot's."""
    spans: dict[str, tuple[int, int]] = {}
    for event in events:
        start_ns, end_ns = spans.get(event.source, (event.start_ns, event.end_ns))
        spans[event.source] = start_ns, max(end_ns, event.end_ns)
    start_ns, end_ns = spans.get(source, (0, 0))
    others = {
        name for name, span in spans.items() if name != source and span[0] < end_ns and start_ns < span[1]
    }
    return [event for event in events if event.source not in others]
