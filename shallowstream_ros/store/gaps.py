"""The spans of each camera that the memory lacks, and why."""

import sqlite3
from dataclasses import astuple, dataclass

from shallowstream_ros.store.database import Database
from shallowstream_ros.types import SECOND, Gap

THINNED = "thinned"
DROPPED = "dropped"
DAMAGED = "damaged"
SILENT = "silent"
PENDING = "pending"

MAX_GAPS = 256
"""Past this, the closest two of one camera and cause become one."""
TOUCHING_NS = SECOND // 10


@dataclass(frozen=True)
class Span:
    """A gap as it is stored. `missing_ns` is less than `length_ns` once gaps have been joined."""

    run: int
    camera: str
    cause: str
    stamp_ns: int
    offset_ns: int
    length_ns: int
    missing_ns: int

    def gap(self, source: str) -> Gap:
        return Gap(
            camera=self.camera,
            start_ns=self.stamp_ns,
            end_ns=self.stamp_ns + self.length_ns,
            cause=self.cause,
            offset=self.offset_ns / SECOND,
            missing=self.missing_ns / SECOND,
            source=source,
        )


def load_gaps(database: Database) -> list[Gap]:
    """Return them all, oldest first."""
    rows = database.rows(
        "SELECT run, camera, cause, stamp_ns, gaps.offset_ns, length_ns, missing_ns, coalesce(source, '')"
        " FROM gaps LEFT JOIN runs USING (run) ORDER BY gaps.offset_ns"
    )
    return [Span(*row[:-1]).gap(row[-1]) for row in rows]


def add_gap(sql: sqlite3.Connection, span: Span) -> None:
    """Record a gap within a transaction. It joins those of its camera and cause that it touches."""
    sql.execute("INSERT INTO gaps VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(span))
    _join(sql, span.camera, span.cause, span.offset_ns, span.offset_ns + span.length_ns)
    if sql.execute("SELECT count(*) FROM gaps").fetchone()[0] > MAX_GAPS:
        closest = sql.execute(
            "SELECT camera, cause, end_ns, next_ns FROM ("
            " SELECT camera, cause, offset_ns + length_ns AS end_ns,"
            " lead(offset_ns) OVER (PARTITION BY camera, cause ORDER BY offset_ns) AS next_ns FROM gaps)"
            " WHERE next_ns IS NOT NULL ORDER BY next_ns - end_ns LIMIT 1"
        ).fetchone()
        if closest:
            _join(sql, *closest)


def _join(sql: sqlite3.Connection, camera: str, cause: str, start_ns: int, end_ns: int) -> None:
    """Make one gap of all those that touch a part of the timeline."""
    touching = "camera = ? AND cause = ? AND offset_ns + length_ns >= ? AND offset_ns <= ?"
    values = (camera, cause, start_ns - TOUCHING_NS, end_ns + TOUCHING_NS)
    rows = sql.execute(f"SELECT * FROM gaps WHERE {touching} ORDER BY offset_ns", values)
    spans = [Span(*row) for row in rows]
    if len(spans) < 2:
        return
    first = spans[0]
    length_ns = max(span.offset_ns + span.length_ns for span in spans) - first.offset_ns
    missing_ns = min(sum(span.missing_ns for span in spans), length_ns)
    joined = Span(first.run, camera, cause, first.stamp_ns, first.offset_ns, length_ns, missing_ns)
    sql.execute(f"DELETE FROM gaps WHERE {touching}", values)
    sql.execute("INSERT INTO gaps VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(joined))
