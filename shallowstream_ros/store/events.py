"""Keyframes and events by their place on the timeline."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from shallowstream_ros.steps import Steps
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.schema import END, IN_LIST
from shallowstream_ros.store.store import Store, as_json

_PAGE = 2048  # keyframes between two pauses


class Event(NamedTuple):
    """The ids of three of its keyframes, and its ends on the timeline."""

    first: int
    last: int
    cover: int
    """The one to describe it by."""
    camera: str
    run: int
    start_ns: int
    end_ns: int
    source: str


def list_events(store: Store, ids: Sequence[int] | None) -> Steps[list[Event]]:
    """Return the events of these keyframes, or of all, oldest first. A cover needs no tower, if any can."""
    ids = store.ids() if ids is None else ids
    sources = {row["run"]: row["source"] for row in store.database.rows("SELECT run, source FROM runs")}
    members: dict[int, list[sqlite3.Row]] = {}
    for start in range(0, len(ids), _PAGE):
        rows = store.database.rows(
            f"SELECT event, id, camera, run, offset_ns, {END} AS end_ns,"
            " (id IN (SELECT id FROM embeddings)) + novelty / 2 AS worth"
            f" FROM remembered WHERE id {IN_LIST}",
            as_json(ids[start : start + _PAGE]),
        )
        for row in rows:
            members.setdefault(row["event"], []).append(row)
        yield None
    events = []
    for rows in members.values():
        events.append(_event_of(rows, sources.get(rows[0]["run"], "")))
        if len(events) % _PAGE == 0:
            yield None
    return sorted(events, key=lambda event: (event.start_ns, event.first))


def _event_of(rows: list[sqlite3.Row], source: str) -> Event:
    return Event(
        first=min(row["id"] for row in rows),
        last=max(row["id"] for row in rows),
        cover=max(rows, key=lambda row: row["worth"])["id"],
        camera=rows[0]["camera"],
        run=rows[0]["run"],
        start_ns=min(row["offset_ns"] for row in rows),
        end_ns=max(row["end_ns"] for row in rows),
        source=source,
    )


def following(store: Store, frame: Keyframe, later: bool, count: int) -> list[Keyframe]:
    """Return the same camera's next keyframes in that run, or its previous ones, nearest first."""
    side, order = (">", "ASC") if later else ("<", "DESC")
    rows = store.database.rows(
        f"SELECT id FROM remembered WHERE camera = ? AND run = ? AND offset_ns {side} ?"
        f" ORDER BY offset_ns {order} LIMIT ?",
        *(frame.camera, frame.run, frame.offset_ns, count),
    )
    return store.keyframes([row[0] for row in rows])
