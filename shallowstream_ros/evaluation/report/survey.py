"""Reads from a memory what its page shows. However large the memory, what is kept is bounded."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

from shallowstream_ros.evaluation.report.pictures import SMALL, Thumbnail, thumbnail
from shallowstream_ros.store import overview
from shallowstream_ros.store.places import load_places
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import MemoryInfo, NamedPlace

T = TypeVar("T")

MAX_EVENTS = 240
_MAX_POINTS = 3000
_MAX_LANES = 32
_BARS = 400  # across the timeline; events shorter than one of these are drawn together


@dataclass(frozen=True)
class Event:
    """`start` and `end` are offsets. The picture is of the keyframe that brought most that was new."""

    id: int
    camera: str
    start: float
    end: float
    keyframes: int
    picture: Thumbnail | None


@dataclass(frozen=True)
class Place:
    """Where the robot was at an offset."""

    frame: str
    run: int
    offset: float
    x: float
    y: float


@dataclass(frozen=True)
class Survey:
    info: MemoryInfo
    events: list[Event]
    lanes: dict[str, list[tuple[float, float, int]]]
    """For each camera, the start, end and first event of each stretch of events."""
    places: list[Place]
    named: list[tuple[NamedPlace, int]]
    """The named places, each with the run that its odometry is of, or 0."""


def survey(store: Store) -> Survey:
    info = store.info()
    spans = overview.events(store)
    events = []
    for key, camera, start, end, count, cover in evenly(spans, MAX_EVENTS):
        picture = thumbnail(store.blobs("images", [cover]).get(cover), SMALL)
        events.append(Event(key, camera, start, end, count, picture))

    cameras = sorted({span.camera for span in spans})
    lanes: dict[str, list[tuple[float, float, int]]] = {camera: [] for camera in cameras[:_MAX_LANES]}
    step = info.duration / _BARS or 1.0
    for camera, lane in lanes.items():
        own = (span for span in spans if span.camera == camera)
        for _, group in groupby(own, lambda span: span.start // step):
            close = list(group)
            lane.append((close[0].start, max(span.end for span in close), close[0].id))
    return Survey(
        info,
        events,
        lanes,
        [Place(*row) for row in evenly(overview.path(store), _MAX_POINTS)],
        [(place, run) for place, run, _ in load_places(store)],
    )


def evenly(items: Sequence[T], most: int) -> list[T]:
    """Return up to `most` items at even steps, with the first and the last among them."""
    if len(items) <= most:
        return list(items)
    return [items[number * (len(items) - 1) // (most - 1)] for number in range(most)]
