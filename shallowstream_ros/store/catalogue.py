"""A temporary database with the rows of all a fleet's members, under the fleet's ids and on its timeline."""

import sqlite3
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from shallowstream_ros.errors import StoreError
from shallowstream_ros.store.database import Database
from shallowstream_ros.store.members import SPAN
from shallowstream_ros.store.places import PLACES
from shallowstream_ros.store.roster import Member
from shallowstream_ros.store.schema import BOX
from shallowstream_ros.store.store import Store

_LISTED = ("keys_shallow", "keys_glance", "embeddings", "descriptions", "depths")
"""Queries join on these, so their ids are copied. Their blobs stay in the members."""
_KEPT = "id NOT IN (SELECT id FROM forgotten)"

# Each takes the member's base and its shift. A source that names no robot gives way to the member's name.
_COPIES = {
    "keyframes": (
        "SELECT id + ?1, run + ?1, event + ?1, camera, frame_id, width, height, rotation, stamp_ns,"
        " last_seen_ns, offset_ns + ?2, pose_frame, x, y, z, qx, qy, qz, qw, grid_rows, grid_columns, novelty"
        " FROM remembered"
    ),
    "runs": (
        "SELECT run + ?1, recording, epoch, offset_ns + ?2,"
        " CASE WHEN trim(source, '/') IN ('', recording) THEN ?3 ELSE source END, offset_ns + ?4 FROM runs"
    ),
    "gaps": "SELECT run + ?1, camera, cause, stamp_ns, offset_ns + ?2, length_ns, missing_ns FROM gaps",
    "maps": "SELECT run + ?1, name FROM maps",
    "doubts": "SELECT run + ?1, camera, cause FROM doubts",
    "pending": f"SELECT id + ?1 FROM pending WHERE {_KEPT}",
    "backlog": f"SELECT id + ?1, novelty, stand_in + ?1 * (stand_in != 0) FROM backlog WHERE {_KEPT}",
    "unannotated": f"SELECT id + ?1 FROM unannotated WHERE {_KEPT}",
    "observations": (
        f"SELECT number + ?1, id + ?1, thing + ?1, stay + ?1, {BOX}, label, score,"
        f" on_surface, ahead, beside, above, breadth, tallness FROM observations WHERE {_KEPT}"
    ),
    "vectors": (
        f"SELECT number + ?1, name, cosine, data FROM vectors JOIN observations USING (number) WHERE {_KEPT}"
    ),
    "absences": f"SELECT stay + ?1, id + ?1, {BOX} FROM absences WHERE {_KEPT}",
    "readings": (
        f"SELECT number + ?1, id + ?1, line + ?1, stay + ?1 * (stay != 0), {BOX}, text, code, score,"
        f" ahead, beside, above, breadth, tallness FROM readings WHERE {_KEPT}"
    ),
    "lessons": "SELECT thing + ?1, name, note, rejected FROM lessons",
    "revisits": f"SELECT id + ?1, earlier + ?1 FROM revisits WHERE {_KEPT}",
    **{table: f"SELECT id + ?1, x'', '' FROM {table} WHERE {_KEPT}" for table in _LISTED},
}
_NUMBERED_BY = dict.fromkeys(("runs", "gaps", "maps", "doubts"), "run") | {
    "vectors": "number",
    "lessons": "thing",
}

Rows = dict[str, list[sqlite3.Row]]


class Catalogue:
    """Writes it. It is read through a `CatalogueReader`."""

    def __init__(self, folder: Path) -> None:
        self.database = Database(folder, read_only=False)
        with self.database.transaction() as sql:
            for table in ("keys_shallow", "keys_glance"):
                sql.execute(f"DROP TRIGGER {table}_added")
                sql.execute(f"DROP TRIGGER {table}_gone")
            sql.execute("CREATE INDEX by_run ON keyframes (run, camera, offset_ns)")

    def add(self, rows: Rows) -> None:
        self.database.rows("PRAGMA foreign_keys = OFF")  # a member that is being written moves between reads
        with self.database.transaction() as sql:
            for table, values in rows.items():
                if values:
                    sql.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values[0]))})", values)

    def remove(self, member: Member) -> None:
        with self.database.transaction() as sql:
            for table in _COPIES:
                column = _NUMBERED_BY.get(table, "id")
                sql.execute(
                    f"DELETE FROM {table} WHERE {column} BETWEEN ? AND ?",
                    (member.base, member.base + SPAN - 1),
                )

    def set_places(self, places: Sequence[Sequence[object]]) -> None:
        """Of two places with one name, the first holds."""
        with self.database.transaction() as sql:
            sql.execute("DELETE FROM places")
            sql.execute("DELETE FROM place_maps")
            for *place, map_id in places:
                sql.execute("INSERT OR IGNORE INTO places VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", place)
                sql.execute("INSERT OR IGNORE INTO place_maps VALUES (?, ?)", (place[0], map_id))


class CatalogueReader(Database):
    def __init__(self, folder: Path, fleet: Path) -> None:
        super().__init__(folder, read_only=True)
        self._fleet = fleet

    def transaction(self) -> AbstractContextManager[sqlite3.Connection]:  # type: ignore[override]
        raise StoreError(
            f"{self._fleet} is a fleet, which cannot be added to; open one of the memories in it"
        )


def rows_of(member: Member, store: Store) -> Rows:
    values = (member.base, member.shift_ns, member.name, member.zero_ns if member.wall else None)
    return {
        table: store.database.rows(select, *values[: sum(f"?{n}" in select for n in range(1, 5))])
        for table, select in _COPIES.items()
    }


def places_of(member: Member, store: Store) -> list[Sequence[object]]:
    rows = store.database.rows(PLACES)
    return [(*place, run and run + member.base, map_id) for *place, run, map_id in rows]
