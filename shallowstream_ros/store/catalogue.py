"""A temporary database with the rows of some of a fleet's members, under the fleet's ids and on its timeline.

A member that has changed is caught up: its rows are compared in blocks, by their sums, and only the blocks
that differ are copied again.
"""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path

from shallowstream_ros.errors import StoreError
from shallowstream_ros.store.database import Database
from shallowstream_ros.store.index_files import IndexFiles
from shallowstream_ros.store.members import SPAN, Readers
from shallowstream_ros.store.roster import SOURCE, Member
from shallowstream_ros.store.schema import BOX
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.temporary import temporary_folder

_BLOCK = 256  # keys
_KEPT = "id NOT IN (SELECT id FROM forgotten)"


@dataclass(frozen=True)
class _Table:
    """Its `columns` take the member's base, its shift, its name and its wall clock, as ?1 to ?4."""

    key: str
    columns: str
    varying: str | None = "0"
    """A number that changes when a row does. With None the table is small, and is always copied whole."""
    source: str = ""
    where: str = _KEPT


_LISTED = ("keys_shallow", "keys_glance", "embeddings", "descriptions", "depths")
"""Queries join on these, so their ids are copied. Their blobs stay in the members."""
_PLACED = "ahead, beside, above, breadth, tallness"
_TABLES = {
    "keyframes": _Table(
        "id",
        "id + ?1, run + ?1, event + ?1, camera, frame_id, width, height, rotation, stamp_ns, last_seen_ns,"
        " offset_ns + ?2, pose_frame, x, y, z, qx, qy, qz, qw, grid_rows, grid_columns, novelty",
        "(last_seen_ns - stamp_ns + offset_ns) / 1e9 + event + grid_rows"
        " + coalesce(x + 2 * y + 3 * z + 5 * qx + 7 * qy + 11 * qz + 13 * qw, 0)",
    ),
    "runs": _Table(
        "run",
        f"run + ?1, recording, epoch, offset_ns + ?2, {SOURCE.format(name='?3')}, offset_ns + ?4",
        varying=None,
        where="1",
    ),
    "gaps": _Table(
        "run", "run + ?1, camera, cause, stamp_ns, offset_ns + ?2, length_ns, missing_ns", None, where="1"
    ),
    "maps": _Table("run", "run + ?1, name", None, where="1"),
    "doubts": _Table("run", "run + ?1, camera, cause", None, where="1"),
    "lessons": _Table("thing", "thing + ?1, name, note, rejected", None, where="1"),
    "pending": _Table("id", "id + ?1"),
    "backlog": _Table("id", "id + ?1, novelty, stand_in + ?1 * (stand_in != 0)", "stand_in"),
    "unannotated": _Table("id", "id + ?1"),
    "alerts": _Table("id", "id + ?1, name, condition, confidence, region", "confidence"),
    "observations": _Table(
        "number",
        f"number + ?1, id + ?1, thing + ?1, stay + ?1, {BOX}, label, score, on_surface, {_PLACED}",
        "thing + 2 * stay",
    ),
    "vectors": _Table(
        "number", "number + ?1, name, cosine, data", source="vectors CROSS JOIN observations USING (number)"
    ),
    "absences": _Table("id", f"stay + ?1, id + ?1, {BOX}", "stay"),
    "readings": _Table(
        "number",
        f"number + ?1, id + ?1, line + ?1, stay + ?1 * (stay != 0), {BOX}, text, code, score, {_PLACED}",
        "line + 2 * stay",
    ),
    "revisits": _Table("id", "id + ?1, earlier + ?1", "earlier"),
    **{table: _Table("id", "id + ?1, x'', ''") for table in _LISTED},
}
_SHARED = ("observations", "absences", "readings", "lessons", "revisits")
"""The tables that change when robots share their things."""

_Sums = dict[int, tuple[float, ...]]


class Catalogue:
    def __init__(self, fleet: Path) -> None:
        self.members: dict[int, Member] = {}
        """Those that it holds, by base. Any change makes a new dictionary."""
        self.shared: set[int] = set()
        """The members whose things have been joined with the earlier ones'."""
        self.edited = False
        """Whether it holds anything of that."""
        self.rows_copied = 0
        self._sums: dict[tuple[int, str], _Sums] = {}  # by base and table
        self._places: Sequence[Sequence[object]] = []
        with ExitStack() as stack:
            folder = stack.enter_context(temporary_folder())
            self.writer = Database(folder, read_only=False)
            stack.callback(self.writer.close)
            with self.writer.transaction() as sql:
                for table in ("keys_shallow", "keys_glance"):
                    sql.execute(f"DROP TRIGGER {table}_added")
                    sql.execute(f"DROP TRIGGER {table}_gone")
                sql.execute("DROP TRIGGER observations_gone")
                sql.execute("CREATE INDEX by_run ON keyframes (run, camera, offset_ns)")
            self.reader = CatalogueReader(folder, fleet)
            stack.callback(self.reader.close)
            self.index_files = IndexFiles(folder)
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()

    def follow(self, wanted: Mapping[int, Member], readers: Readers) -> dict[str, str]:
        """Hold these members and no others. Returns, by name, why any could not be read."""
        stale = {base for base in {*wanted, *self.members} if wanted.get(base) != self.members.get(base)}
        if not stale:
            return {}
        self.writer.rows("PRAGMA foreign_keys = OFF")  # a member that is being written moves between reads
        everyone = {**self.members, **wanted}
        if any(everyone[base].info.depth_keyframes for base in stale):
            stale |= self._unshare()
        failed, held = {}, {base: member for base, member in wanted.items() if base not in stale}
        for base in sorted(stale):
            old, new = self.members.get(base), wanted.get(base)
            if old and (new is None or new.shift_ns != old.shift_ns):
                self._remove(base, list(_TABLES))
            try:
                if new:
                    self._catch_up(new, readers.get(new.version))
                    held[base] = new
            except StoreError as error:
                failed[everyone[base].name] = str(error)
                self._remove(base, list(_TABLES))
        self.members = {base: held[base] for base in wanted if base in held}
        self.writer.empty_log()
        return failed

    def set_places(self, places: Sequence[Sequence[object]]) -> None:
        """Of two places with one name, the first holds."""
        if places == self._places:
            return
        with self.writer.transaction() as sql:
            sql.execute("DELETE FROM place_maps")
            sql.execute("DELETE FROM places")
            for *place, map_id in places:
                sql.execute("INSERT OR IGNORE INTO places VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", place)
                sql.execute("INSERT OR IGNORE INTO place_maps VALUES (?, ?)", (place[0], map_id))
        self._places = places

    def _unshare(self) -> set[int]:
        """Take out what has been shared, and return the members whose own rows must be copied again."""
        bases = {base for base, member in self.members.items() if self.edited and member.info.depth_keyframes}
        for base in bases:
            self._remove(base, _SHARED)
        self.shared, self.edited = set(), False
        return bases

    def _remove(self, base: int, tables: Sequence[str]) -> None:
        with self.writer.transaction() as sql:
            for name in tables:
                _delete(sql, name, base, base + SPAN - 1)
                self._sums.pop((base, name), None)

    def _catch_up(self, member: Member, store: Store) -> None:
        base = member.base
        values = (base, member.shift_ns, member.name, member.zero_ns if member.wall else None)
        copies = []
        for name, table in _TABLES.items():
            source = f"{table.source or name} WHERE {table.where}"
            spans = [(0, SPAN - 1)]
            if table.varying is not None:
                # They are taken before the rows, so a write in between shows the next time.
                sums = _sums_of(store, source, table)
                if (old := self._sums.get((base, name))) is not None:
                    changed = [block for block in {*old, *sums} if old.get(block) != sums.get(block)]
                    spans = [(block * _BLOCK, (block + 1) * _BLOCK - 1) for block in changed]
                self._sums[base, name] = sums
            select = f"SELECT {table.columns} FROM {source} AND {table.key} BETWEEN ?5 AND ?6"
            copies += [(name, span, store.database.rows(select, *values, *span)) for span in spans]
        with self.writer.transaction() as sql:
            for name, (first, last), rows in copies:
                _delete(sql, name, base + first, base + last)
                if rows:
                    sql.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(rows[0]))})", rows)
                self.rows_copied += len(rows)


class CatalogueReader(Database):
    """It refuses writes, which would be lost, unless it has been lent the catalogue's `writer`."""

    def __init__(self, folder: Path, fleet: Path) -> None:
        super().__init__(folder, read_only=True)
        self.writer: Database | None = None
        self._fleet = fleet

    def require_writable(self) -> None:
        raise StoreError(
            f"{self._fleet} is a fleet, which cannot be added to; open one of the memories in it"
        )

    def transaction(self) -> AbstractContextManager[sqlite3.Connection]:  # type: ignore[override]
        return self.writer.transaction() if self.writer else super().transaction()


def _sums_of(store: Store, source: str, table: _Table) -> _Sums:
    rows = store.database.rows(
        f"SELECT {table.key} / {_BLOCK}, count(*), total({table.key}), total({table.varying})"
        f" FROM {source} GROUP BY 1"
    )
    return {row[0]: tuple(row[1:]) for row in rows}


def _delete(sql: sqlite3.Connection, table: str, first: int, last: int) -> None:
    sql.execute(f"DELETE FROM {table} WHERE {_TABLES[table].key} BETWEEN ? AND ?", (first, last))
