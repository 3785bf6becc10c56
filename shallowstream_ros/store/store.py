"""Keyframes in the database. The store is the truth; the index can be rebuilt from it."""

import json
import logging
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

from shallowstream_ros.errors import StoreError
from shallowstream_ros.settings import DEFAULT_MAP
from shallowstream_ros.store.database import Database
from shallowstream_ros.store.gaps import load_gaps
from shallowstream_ros.store.images import DamagedImageError, decode_jpeg
from shallowstream_ros.store.index_files import IndexFiles
from shallowstream_ros.store.keyframe import Keyframe, pose_columns
from shallowstream_ros.store.reserve import reserve_for
from shallowstream_ros.store.schema import END, IN_LIST, keys_table
from shallowstream_ros.types import SECOND, Evidence, MemoryInfo, Picture, Pose

_CODECS = {
    "images": "jpeg",
    "embeddings": "int8",
    "keys_shallow": "int4",
    "keys_glance": "int4",
    "pointers": "int4",
    "descriptions": "utf8",
    "geometries": "json",
    "depths": "log16",
}
"""The tag with which each table's blobs are written. codecs.py, images.py and views.py have the layouts."""
_KEYS = frozenset({"keys_shallow", "keys_glance"})
_KEPT = "id NOT IN (SELECT id FROM forgotten)"
_NO_POSE_GIVEN = "the frames came without poses"

logger = logging.getLogger(__name__)


class Progress(NamedTuple):
    """How far a camera of a recording has been read, once a keyframe is stored."""

    recording: str
    frames: int
    digests: Sequence[int] = ()
    """Of its frames since the last keyframe."""


class Prefill(NamedTuple):
    """A keyframe's place in the backlog."""

    novelty: float
    """How far its view is from the last distinct one. The most novel are prefilled first."""
    stand_in: int = 0
    """An earlier keyframe of the same view, whose prefill can serve for it; 0 for none."""


class Store:
    """Reads and writes keyframes. Each write is one transaction, so a crash leaves all of it or none.

    Every list of keyframes is in the order of the timeline, unless the caller gave one.
    """

    def __init__(self, folder: Path, read_only: bool) -> None:
        self.folder = folder
        self.database = Database(folder, read_only)
        self.index_files = IndexFiles(folder)
        self.damaged: tuple[int, ...] = ()
        """The keyframes of which a picture, keys or an embedding has been found not to decode."""
        self.renumberings = 0
        """How often rows have come whose numbers are not the highest yet. Only a fleet has such."""

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def refresh(self) -> None:
        """Catch up with other processes' writes, before a request."""
        self.database.follow_migration()

    def left_out(self) -> tuple[str, ...]:
        """Return the parts that cannot be used, and why. Only a fleet has parts."""
        return ()

    def owner(self, key: int) -> tuple["Store", int]:
        """Return the memory that holds a row, and the row's number there. Only in a fleet is that another."""
        return self, key

    def meta(self, name: str, default: Any = None) -> Any:
        rows = self.database.rows("SELECT value FROM meta WHERE name = ?", name)
        return rows[0][0] if rows else default

    def set_meta(self, name: str, value: object) -> None:
        with self.database.transaction() as sql:
            sql.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, value))

    def model(self, encoder: str) -> str:
        """Return the name of the model that an encoder's keys were made with, if there is one."""
        rows = self.database.rows("SELECT model FROM encoders WHERE name = ?", encoder)
        return rows[0][0] if rows else ""

    def profile(self, encoder: str) -> bytes | None:
        rows = self.database.rows("SELECT profile FROM encoders WHERE name = ?", encoder)
        return rows[0][0] if rows else None

    def adopt(self, encoder: str, model: str, profile: bytes) -> None:
        """Tie an encoder's keys to a model, and keep a copy of the profile that they are made with."""
        with self.database.transaction() as sql:
            sql.execute("INSERT INTO encoders VALUES (?, ?, ?)", (encoder, model, profile))

    def progress(self, recording: str) -> dict[str, int]:
        """Return how many of each camera's frames in a recording have been dealt with."""
        rows = self.database.rows("SELECT camera, frames FROM progress WHERE recording = ?", recording)
        return {row["camera"]: row["frames"] for row in rows}

    def has_read(self, digest: int) -> bool:
        """Tell whether a recorded frame has been dealt with, in whichever recording it was."""
        return bool(self.database.rows("SELECT 1 FROM digests WHERE digest = ?", digest))

    def note_read(self, digests: Iterable[int]) -> None:
        with self.database.transaction() as sql:
            _put_digests(sql, digests)

    def add(
        self,
        keyframe: Keyframe,
        blobs: Mapping[str, bytes],
        progress: Progress | None = None,
        prefill: Prefill | None = None,
    ) -> int:
        """Store a keyframe with its blobs, by table, and return its id.

        With `prefill` it joins the backlog. With no keys among its blobs it is pending until it gains some.
        """
        columns = keyframe.columns()
        insert = f"INSERT INTO keyframes ({', '.join(columns)}) VALUES (:{', :'.join(columns)})"
        with self.database.transaction() as sql:
            new = sql.execute(insert, columns).lastrowid or 0
            sql.execute("UPDATE keyframes SET event = id WHERE id = ? AND event = 0", (new,))
            _put(sql, new, blobs)
            sql.execute("INSERT INTO unannotated VALUES (?)", (new,))
            if not _KEYS.intersection(blobs):
                sql.execute("INSERT INTO pending VALUES (?)", (new,))
            if prefill:
                sql.execute("INSERT INTO backlog VALUES (?, ?, ?)", (new, prefill.novelty, prefill.stand_in))
            if progress:
                row = (progress.recording, keyframe.camera, progress.frames)
                sql.execute("INSERT OR REPLACE INTO progress VALUES (?, ?, ?)", row)
                _put_digests(sql, progress.digests)
        return new

    def attach(self, key: int, blobs: Mapping[str, bytes], grid: tuple[int, int] | None = None) -> None:
        """Add blobs to a keyframe, if it still exists. With its embedding's grid, it leaves the backlog."""
        with self.database.transaction() as sql:
            if sql.execute("SELECT 1 FROM remembered WHERE id = ?", (key,)).fetchone():
                _put(sql, key, blobs)
            if _KEYS.intersection(blobs):
                sql.execute("DELETE FROM pending WHERE id = ?", (key,))
            if grid:
                sql.execute("UPDATE keyframes SET grid_rows = ?, grid_columns = ? WHERE id = ?", (*grid, key))
                sql.execute("DELETE FROM backlog WHERE id = ?", (key,))

    def relocate(self, key: int, pose: Pose | None, blobs: Mapping[str, bytes]) -> None:
        """Replace a keyframe's pose, optics and depth, if it still exists. It never loses its pose."""
        columns = pose_columns(pose)
        update = (
            f"UPDATE keyframes SET {', '.join(f'{name} = :{name}' for name in columns)} WHERE id = :id"
            " AND id NOT IN (SELECT id FROM forgotten) AND (pose_frame IS NULL OR :pose_frame IS NOT NULL)"
        )
        with self.database.transaction() as sql:
            if sql.execute(update, {**columns, "id": key}).rowcount:
                for table in ("geometries", "depths"):
                    sql.execute(f"DELETE FROM {table} WHERE id = ?", (key,))
                _put(sql, key, blobs)

    def pending(self) -> list[int]:
        """Return the keyframes that were stored while no model could look at them, and have no keys yet."""
        return self._listed("SELECT id FROM pending WHERE id NOT IN (SELECT id FROM forgotten) ORDER BY id")

    def count_unannotated(self) -> int:
        """Return how many keyframes have not been searched for things."""
        return int(self.database.rows(f"SELECT count(*) FROM unannotated WHERE {_KEPT}")[0][0])

    def embedded(self, among: Iterable[int]) -> set[int]:
        """Return those of these keyframes that an answer can use without running the tower."""
        return set(self._listed(f"SELECT id FROM embeddings WHERE id {IN_LIST}", as_json(among)))

    def extend(self, last_seen: Mapping[int, int]) -> None:
        """Record that keyframes' views were still there at later stamps."""
        with self.database.transaction() as sql:
            update = "UPDATE keyframes SET last_seen_ns = max(last_seen_ns, ?) WHERE id = ?"
            sql.executemany(update, [(stamp_ns, key) for key, stamp_ns in last_seen.items()])

    def keyframes(self, ids: Sequence[int]) -> list[Keyframe]:
        """Return those of these keyframes that still exist, in the order given."""
        source = "(SELECT source FROM runs WHERE runs.run = remembered.run) AS source"
        rows = self.database.rows(f"SELECT *, {source} FROM remembered WHERE id {IN_LIST}", as_json(ids))
        found = {row["id"]: Keyframe.from_row(row) for row in rows}
        return [found[key] for key in ids if key in found]

    def blobs(self, table: str, ids: Sequence[int]) -> dict[int, bytes]:
        rows = self.database.rows(
            f"SELECT id, CAST(data AS BLOB) AS data, codec FROM {table} WHERE id {IN_LIST}", as_json(ids)
        )
        if strange := next((row for row in rows if row["codec"] != _CODECS[table]), None):
            raise StoreError(
                f"keyframe {strange['id']} has {table} in the form '{strange['codec']}', which this release "
                "does not read; upgrade shallowstream_ros"
            )
        return {row["id"]: row["data"] for row in rows}

    def picture(self, key: int) -> Picture | None:
        """Return None for a keyframe that has gone, or whose picture is damaged."""
        try:
            return decode_jpeg(jpeg) if (jpeg := self.blobs("images", [key]).get(key)) else None
        except DamagedImageError:
            self.note_damage(key, "picture")
            return None

    def note_damage(self, key: int, part: str) -> None:
        if key not in self.damaged:
            logger.warning("keyframe %d has a damaged %s, and is passed over", key, part)
            self.damaged += (key,)

    def ids(self, where: str = "1", *values: object) -> list[int]:
        ordered = f"SELECT id FROM remembered WHERE {where} ORDER BY offset_ns, id"
        return self._listed(ordered, *values)

    def in_order(self, ids: Iterable[int]) -> list[int]:
        return self.ids(f"id {IN_LIST}", as_json(ids))

    def keyed(self, encoder: str, among: Iterable[int] | None = None) -> set[int]:
        """Return the keyframes that have this encoder's keys."""
        sql = f"SELECT id FROM {keys_table(encoder)} WHERE id NOT IN (SELECT id FROM forgotten)"
        return set(
            self._listed(sql) if among is None else self._listed(f"{sql} AND id {IN_LIST}", as_json(among))
        )

    def events_of(self, ids: Iterable[int]) -> list[tuple[int, int, str]]:
        """Return the id, event and camera of each of these keyframes, in the order in which they came."""
        sql = f"SELECT id, event, camera FROM remembered WHERE id {IN_LIST} ORDER BY id"
        return [(row[0], row[1], row[2]) for row in self.database.rows(sql, as_json(ids))]

    def changes(self, since: int | None) -> tuple[int, list[int] | None]:
        """Return a mark, and the keyframes that gained or lost keys since an earlier one, or None for any."""
        self.database.follow_migration()
        if self.database.version == 1:  # it has no list of changes, so its marks are kept apart from those
            mark = -1 - self.database.rows("PRAGMA data_version")[0][0]
            return mark, [] if mark == since else None
        rows = self.database.rows("SELECT number, id FROM changes WHERE number >= ? ORDER BY 1", since or 0)
        if since is not None and rows and rows[0][0] == max(since, 1) and since >= 0:
            return rows[-1][0], [key for number, key in rows if number > since]
        return self.database.rows("SELECT coalesce(max(number), 0) FROM changes")[0][0], None

    def cameras(self) -> list[str]:
        # Hops along the index from one camera to the next, where DISTINCT would read every row.
        rows = self.database.rows(
            "WITH RECURSIVE hop(name) AS (SELECT min(camera) FROM remembered UNION ALL"
            " SELECT (SELECT min(camera) FROM remembered WHERE camera > name)"
            " FROM hop WHERE name IS NOT NULL)"
            " SELECT name FROM hop WHERE name IS NOT NULL"
        )
        return [row[0] for row in rows]

    def sources(self, named: bool = False) -> list[str]:
        """With `named`, leave out those that are only a recording's fingerprint."""
        sql = f"SELECT DISTINCT source FROM runs WHERE source NOT IN ('' {', recording' * named}) ORDER BY 1"
        return [row[0] for row in self.database.rows(sql)]

    def maps(self) -> tuple[str, ...]:
        """Return the names of the maps that runs were in."""
        named = (
            f"SELECT DISTINCT coalesce(name, '{DEFAULT_MAP}') FROM runs LEFT JOIN maps USING (run) ORDER BY 1"
        )
        return tuple(row[0] for row in self.database.rows(named))

    def newest(self) -> list[Keyframe]:
        """Return each camera's last keyframe."""
        last = "SELECT id FROM remembered WHERE camera = ? ORDER BY offset_ns DESC, id DESC LIMIT 1"
        return self.keyframes(
            [row[0] for camera in self.cameras() for row in self.database.rows(last, camera)]
        )

    def end(self) -> tuple[int, int]:
        """Return the newest indexed moment, as an offset on the timeline and as a stamp."""
        rows = self.database.rows(f"SELECT {END}, last_seen_ns FROM remembered ORDER BY 1 DESC LIMIT 1")
        return (rows[0][0], rows[0][1]) if rows else (0, 0)

    def neighbour(self, of: Evidence, later: bool) -> int | None:
        """Return the same camera's keyframe about two seconds on, or back: far enough to differ."""
        side, order = (">", "ASC") if later else ("<", "DESC")
        rows = self.database.rows(
            f"SELECT id, offset_ns / 1e9 FROM remembered WHERE camera = ? AND run = ?"
            f" AND offset_ns {side} (SELECT offset_ns FROM keyframes WHERE id = ?)"
            f" ORDER BY offset_ns {order} LIMIT 16",
            *(of.camera, of.run, of.id),
        )
        far = [key for key, offset in rows if abs(offset - of.offset) >= 1.9]
        return far[0] if far else rows[-1][0] if rows else None

    def size(self) -> int:
        """Return the bytes that the folder takes once its writer has closed it."""
        contents = self.database.size()
        return contents + reserve_for(contents) + self.index_files.size()

    def info(self) -> MemoryInfo:
        keyframes, events, runs, posed, deep, hot, backlog = self.database.rows(
            "SELECT count(*), count(DISTINCT event), count(DISTINCT run), count(pose_frame),"
            " (SELECT count(*) FROM depths WHERE id NOT IN (SELECT id FROM forgotten)),"
            " (SELECT count(*) FROM embeddings WHERE id NOT IN (SELECT id FROM forgotten)),"
            " (SELECT count(*) FROM backlog WHERE id NOT IN (SELECT id FROM forgotten)) FROM remembered"
        )[0]
        doubted = self.database.rows(
            "SELECT cause, count(*) FROM doubts CROSS JOIN remembered USING (run, camera)"
            " WHERE id IN (SELECT id FROM depths) GROUP BY 1"
        )
        no_depth = self._causes("no_depth", "pose_frame IS NOT NULL", None) if deep < posed else {}
        end_offset_ns, end_stamp_ns = self.end()
        identity = self.meta("uuid")
        return MemoryInfo(
            model=self.model("shallow"),
            format_version=self.database.version,
            keyframes=keyframes,
            events=events,
            cameras=tuple(self.cameras()),
            runs=runs,
            duration=end_offset_ns / SECOND,
            indexed_until_ns=end_stamp_ns,
            size_bytes=self.size(),
            cold_keyframes=keyframes - hot - backlog,
            thinned_keyframes=self.meta("thinned", 0),
            uuid=str(UUID(identity, version=4)) if identity else "",
            glance_model=self.model("glance"),
            backlog=backlog,
            searchable_ms=self.meta("searchable_ms", 0.0),
            posed_keyframes=posed,
            depth_keyframes=deep - sum(count for _, count in doubted),
            no_pose=self._causes("no_pose", "pose_frame IS NULL", _NO_POSE_GIVEN),
            no_depth={row[0]: row[1] for row in doubted} | no_depth,
            sources=tuple(self.sources()),
            budget_bytes=self.meta("chosen_budget") or self.meta("default_budget", 0),
            gaps=tuple(load_gaps(self.database)),
            corrections=self.meta("corrections", 0),
            maps=self.maps(),
            things=self.database.rows(
                "SELECT count(DISTINCT thing) FROM vectors CROSS JOIN observations USING (number)"
                f" WHERE name != '' AND {_KEPT}"
            )[0][0],
            unannotated=self.count_unannotated(),
            forgettings=self.meta("forgettings", 0),
        )

    def _causes(self, field: str, where: str, default: str | None) -> dict[str, int]:
        """Count keyframes by the cause, in their geometry, of something that they lack."""
        text = "CAST(data AS TEXT)"
        rows = self.database.rows(
            f"SELECT coalesce(CASE WHEN json_valid({text}) THEN json_extract({text}, ?) END, ?) AS cause,"
            f" count(*) FROM remembered LEFT JOIN geometries USING (id) WHERE {where} AND cause IS NOT NULL"
            " GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 16",
            *(f"$.{field}", default),
        )
        return {row[0]: row[1] for row in rows}

    def _listed(self, select: str, *values: object) -> list[int]:
        """One JSON array is several times faster than as many rows."""
        listed: list[int] = json.loads(
            self.database.rows(f"SELECT json_group_array(id) FROM ({select})", *values)[0][0]
        )
        return listed


def as_json(ids: Iterable[int]) -> str:
    """Return the value for an `IN_LIST`."""
    return json.dumps([int(key) for key in ids])


def _put(sql: sqlite3.Connection, key: int, blobs: Mapping[str, bytes]) -> None:
    for table, data in blobs.items():
        sql.execute(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?)", (key, data, _CODECS[table]))


def _put_digests(sql: sqlite3.Connection, digests: Iterable[int]) -> None:
    sql.execute("INSERT OR IGNORE INTO digests SELECT value FROM json_each(?)", (as_json(digests),))
