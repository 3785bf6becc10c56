"""Reads from a memory what its page shows. However large the memory, what is kept is bounded."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

from shallowstream_ros.evaluation.report.pictures import SMALL, Thumbnail, thumbnail
from shallowstream_ros.store.store import END, Store
from shallowstream_ros.types import SECOND, Evidence, MemoryInfo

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


def survey(store: Store) -> Survey:
    info = store.info()
    rows = store.database.rows(
        f"SELECT event, camera, min(offset_ns) / 1e9 AS start, max({END}) / 1e9 AS stop, count(*) AS count"
        " FROM keyframes GROUP BY event ORDER BY start, event"
    )
    # SQLite takes a bare column from the row that holds the maximum.
    best = store.database.rows("SELECT event, id, max(novelty) FROM keyframes GROUP BY event")
    covers = {event: key for event, key, _ in best}
    events = []
    for event, camera, start, end, count in evenly(rows, MAX_EVENTS):
        key = covers.get(event, 0)
        picture = thumbnail(store.blobs("images", [key]).get(key), SMALL)
        events.append(Event(event, camera, start, end, count, picture))

    lanes: dict[str, list[tuple[float, float, int]]] = {camera: [] for camera in info.cameras[:_MAX_LANES]}
    step = info.duration / _BARS or 1.0
    for camera, lane in lanes.items():
        own = (row for row in rows if row["camera"] == camera)
        for _, group in groupby(own, lambda row: row["start"] // step):
            close = list(group)
            lane.append((close[0]["start"], max(row["stop"] for row in close), close[0]["event"]))

    posed = store.database.rows(
        "SELECT pose_frame, run, offset_ns / 1e9, x, y FROM keyframes"
        " WHERE pose_frame IS NOT NULL AND abs(x) + abs(y) < 1e12 ORDER BY offset_ns"
    )
    return Survey(info, events, lanes, [Place(*row) for row in evenly(posed, _MAX_POINTS)])


def keyframe_in(store: Store, start: float, end: float) -> Evidence | None:
    """Return the keyframe nearest the middle of a span of offsets, of those whose view lasted into it."""
    start_ns, end_ns = float(start * SECOND), float(end * SECOND)
    rows = store.database.rows(
        f"SELECT id FROM keyframes WHERE {END} >= ? AND offset_ns <= ? ORDER BY abs(offset_ns - ?) LIMIT 1",
        *(start_ns, end_ns, (start_ns + end_ns) / 2),
    )
    return next((keyframe.evidence for keyframe in store.keyframes([row[0] for row in rows])), None)


def evenly(items: Sequence[T], most: int) -> list[T]:
    """Return up to `most` items at even steps, with the first and the last among them."""
    if len(items) <= most:
        return list(items)
    return [items[number * (len(items) - 1) // (most - 1)] for number in range(most)]
