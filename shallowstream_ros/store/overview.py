"""The whole memory in outline: its events. Times are seconds on the timeline."""

from typing import NamedTuple

from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.schema import END
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import SECOND


class EventSpan(NamedTuple):
    id: int
    camera: str
    start: float
    end: float
    keyframes: int
    cover: int  # the keyframe that brought most that was new


def events(store: Store) -> list[EventSpan]:
    """Robots share their cameras' names, so with several sources a camera is given with its own."""
    source = "coalesce((SELECT source || ' ' FROM runs WHERE runs.run = remembered.run), '')"
    camera = f"{source} || camera" if len(store.sources(named=True)) > 1 else "camera"
    # SQLite takes a bare column from the row that holds the maximum.
    covers = store.database.rows("SELECT event, id, max(novelty) FROM remembered GROUP BY event")
    cover_of = {row["event"]: row["id"] for row in covers}
    rows = store.database.rows(
        f"SELECT event, {camera}, min(offset_ns) / 1e9, max({END}) / 1e9, count(*) FROM remembered"
        " GROUP BY event ORDER BY 3, 1"
    )
    # A writer may have begun an event between the two readings.
    return [
        EventSpan(event, name, start, end, count, cover_of.get(event, event))
        for event, name, start, end, count in rows
    ]


def keyframe_in(store: Store, start: float, end: float) -> Keyframe | None:
    """Return the keyframe nearest the middle of a span, of those whose view lasted into it."""
    start_ns, end_ns = float(start * SECOND), float(end * SECOND)
    rows = store.database.rows(
        f"SELECT id FROM remembered WHERE {END} >= ? AND offset_ns <= ? ORDER BY abs(offset_ns - ?) LIMIT 1",
        *(start_ns, end_ns, (start_ns + end_ns) / 2),
    )
    return next(iter(store.keyframes([row[0] for row in rows])), None)
