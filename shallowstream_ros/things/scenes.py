"""A memory's events as scenes: which are the main ones, which lie beside a sighting, and what each shows."""

from collections.abc import Sequence

import torch

from shallowstream_ros.answerers.answerer import Answerer
from shallowstream_ros.encoders.base import same_scene
from shallowstream_ros.errors import StoreError
from shallowstream_ros.language.replies import offset_at
from shallowstream_ros.requests import Order
from shallowstream_ros.retrieval.frames import Frames
from shallowstream_ros.retrieval.scoring import Scoring
from shallowstream_ros.retrieval.selection import spread
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.events import Event, events_among
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.second_look import UNCHECKED
from shallowstream_ros.things.sightings import APART_NS
from shallowstream_ros.types import SECOND, Evidence, Sighting

_MOST_EVENTS = 128  # that one request compares
_DESCRIPTION_TOKENS = 32
_MOST_UNSAVED = 1024


class Scenes:
    """A scene is given as a sighting of no particular thing. `allowed` is a scope's ids, or None for all."""

    def __init__(
        self, store: Store, frames: Frames, scoring: Scoring, places: Places, answerer: Answerer
    ) -> None:
        self._store = store
        self._frames = frames
        self._scoring = scoring
        self._places = places
        self._answerer = answerer
        self._unsaved: dict[int, str] = {}

    def events(self, allowed: Sequence[int] | None, order: Order, count: int) -> list[Sighting]:
        """Return the earliest events, the latest, or else some from all through the scope."""
        events = events_among(self._store, allowed)
        by_order = {Order.EARLIEST: events, Order.LATEST: sorted(events, key=lambda event: -event.end_ns)}
        return self._as_sightings(by_order.get(order, spread(events, count))[:count])

    def main(self, allowed: Sequence[int] | None, count: int) -> Steps[tuple[list[Sighting], int]]:
        """Return scenes that lasted and are unlike each other, oldest first, and how many there are."""
        events = events_among(self._store, allowed)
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
            chosen.append(best := int((worth * (unlike + 0.01)).argmax()))
            unlike, worth[best] = unlike.minimum((1 - summary @ summary[best]).clamp(min=0)), 0
        total = len(events) if len(events) > _MOST_EVENTS else len(scenes)
        return self._as_sightings([scenes[at] for at in sorted(chosen)]), total

    def beside(
        self, sighting: Sighting, later: bool, allowed: Sequence[int] | None
    ) -> Steps[Sighting | None]:
        """Return the same camera's nearest event on one side that shows another scene."""
        frame = sighting.evidence
        edge_ns = offset_at(frame, sighting.end_ns if later else sighting.start_ns) * SECOND
        events = [
            event
            for event in _of_one_robot(events_among(self._store, allowed), frame.source)[
                :: 1 if later else -1
            ]
            if event.camera == frame.camera and not event.first <= frame.id <= event.last
            if (event.start_ns >= edge_ns - SECOND / 100 if later else event.end_ns <= edge_ns + SECOND / 100)
        ]
        for event in events[:_MOST_EVENTS]:
            yield None
            if not self._alike(frame.id, event.cover):
                return next(iter(self._as_sightings([event])), None)
        return None

    def nearest(self, allowed: Sequence[int], moment: float | None) -> list[Keyframe]:
        """Return each camera's keyframe that is nearest to a moment, or else its last."""
        keyframes = self._store.keyframes(
            allowed[-_MOST_EVENTS:] if moment is None else spread(allowed, 4096)
        )[::-1]
        if moment is not None:
            keyframes.sort(key=lambda k: max(k.offset_ns - moment * SECOND, moment * SECOND - k.end_ns))
        cameras: dict[tuple[str, str], Keyframe] = {}
        # A source that ended before the moment, or began after it, shows nothing of it.
        keyframes = [k for k in keyframes if k.source == keyframes[0].source or _beside(k, keyframes[0])]
        return [
            keyframe
            for keyframe in keyframes
            if cameras.setdefault((keyframe.source, keyframe.camera), keyframe) is keyframe
        ]

    def describe(self, frame: Evidence) -> Steps[str]:
        """A description is made once. It is kept in the memory, or until exit if that cannot be written."""
        self._frames.use([frame])
        stored = self._store.blobs("descriptions", [frame.id]).get(frame.id, b"").decode()
        if description := stored or self._unsaved.get(frame.id):
            return description
        if not (yield from self._answerer.load([frame])):
            return "(its picture is damaged)"
        pieces: list[str] = []
        yield from self._answerer.generate(
            [frame], "What is in this picture?", _DESCRIPTION_TOKENS, pieces.append
        )
        description = " ".join("".join(pieces).split())
        try:
            self._store.attach(frame.id, {"descriptions": description.encode()})
        except StoreError:
            if len(self._unsaved) < _MOST_UNSAVED:
                self._unsaved[frame.id] = description
        return description

    def forget(self) -> None:
        self._unsaved.clear()

    def _alike(self, one: int, other: int) -> bool:
        ours, theirs = self._scoring.descriptors([one, other])
        return same_scene(float(ours @ theirs), self._scoring.profile.unrelated)

    def _as_sightings(self, events: Sequence[Event]) -> list[Sighting]:
        covers = {
            keyframe.id: keyframe for keyframe in self._store.keyframes([event.cover for event in events])
        }
        return [
            Sighting(
                cover.evidence(),
                cover.stamp_ns + event.start_ns - cover.offset_ns,
                cover.stamp_ns + event.end_ns - cover.offset_ns,
                UNCHECKED,
                cover.source,
                self._places.name_at(cover.pose, cover.run),
            )
            for event in events
            if (cover := covers.get(event.cover))
        ]


def _beside(one: Keyframe, other: Keyframe) -> bool:
    return max(one.offset_ns - other.end_ns, other.offset_ns - one.end_ns) < APART_NS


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
