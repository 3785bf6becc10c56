"""Keyframes in the database. The store is the truth; the index can be rebuilt from it."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.requests import Scope
from shallowstream_ros.settings import names_camera
from shallowstream_ros.store.database import FORMAT_VERSION, Database
from shallowstream_ros.types import SECOND, Evidence, MemoryInfo, Pose

END = "offset_ns + (last_seen_ns - stamp_ns)"  # when a keyframe was last seen, on the memory's timeline
IN_LIST = "IN (SELECT value FROM json_each(?))"

Blob = Literal["keys", "images", "embeddings"]


@dataclass(frozen=True)
class Keyframe:
    """A keyframe's row: what callers are told about it, and what only the engine needs."""

    evidence: Evidence
    grid: tuple[int, int]
    novelty: float
    """How far its least familiar part is from its camera's keyframe before, from 0 to about 1."""


class Store:
    """Reads and writes keyframes. Each write is one transaction, so a crash leaves all of it or none."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def meta(self, name: str, default: Any = None) -> Any:
        rows = self.database.rows("SELECT value FROM meta WHERE name = ?", name)
        return rows[0][0] if rows else default

    def profile(self) -> bytes | None:
        rows = self.database.rows("SELECT data FROM profile")
        return rows[0][0] if rows else None

    def adopt(self, model: str, profile: bytes) -> None:
        """Tie a new memory to a model, and keep a copy of the profile that its keys are made with."""
        with self.database.transaction() as sql:
            sql.execute("INSERT OR REPLACE INTO meta VALUES ('model', ?)", (model,))
            sql.execute("INSERT INTO profile VALUES (?)", (profile,))

    def open_run(self, source: str, epoch: int, first_stamp_ns: int) -> tuple[int, int]:
        """Return a run's number and its offset on the timeline. A recording gets its earlier run back."""
        known = "SELECT run, offset_ns FROM runs WHERE source = ? AND epoch = ? AND source != ''"
        if rows := self.database.rows(known, source, epoch):
            return rows[0][0], rows[0][1]
        offset_ns = 0
        if ending := self.database.rows(f"SELECT {END}, last_seen_ns FROM keyframes ORDER BY 1 DESC LIMIT 1"):
            # The timeline follows the clock across a restart, but never goes back with it.
            offset_ns = ending[0][0] + max(first_stamp_ns - ending[0][1], 1)
        with self.database.transaction() as sql:
            cursor = sql.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?)", (source, epoch, offset_ns))
        return cursor.lastrowid or 0, offset_ns

    def progress(self, source: str) -> dict[str, int]:
        """Return how many of each camera's frames in a recording have been dealt with."""
        rows = self.database.rows("SELECT camera, frames FROM progress WHERE source = ?", source)
        return {row["camera"]: row["frames"] for row in rows}

    def add(self, keyframe: Keyframe, blobs: Mapping[Blob, bytes], source: str = "", frames: int = 0) -> int:
        """Store a keyframe and return its id. An event of 0 starts a new event, named by that id."""
        seen, pose = keyframe.evidence, keyframe.evidence.pose
        row = [seen.run, seen.event, seen.camera, seen.frame_id, seen.width, seen.height, seen.rotation]
        row += [seen.stamp_ns, seen.last_seen_ns, round(seen.offset * SECOND)]
        row += [pose.frame_id, *pose.position, *pose.orientation] if pose else [None] * 8
        row += [*keyframe.grid, keyframe.novelty]
        with self.database.transaction() as sql:
            new = sql.execute(f"INSERT INTO keyframes VALUES (NULL{', ?' * len(row)})", row).lastrowid or 0
            sql.execute("UPDATE keyframes SET event = id WHERE id = ? AND event = 0", (new,))
            for table, data in blobs.items():
                sql.execute(f"INSERT INTO {table} VALUES (?, ?)", (new, data))
            if source:
                sql.execute("INSERT OR REPLACE INTO progress VALUES (?, ?, ?)", (source, seen.camera, frames))
        return new

    def extend(self, last_seen: Mapping[int, int]) -> None:
        """Record that keyframes' views were still there at later stamps."""
        with self.database.transaction() as sql:
            update = "UPDATE keyframes SET last_seen_ns = max(last_seen_ns, ?) WHERE id = ?"
            sql.executemany(update, [(stamp_ns, key) for key, stamp_ns in last_seen.items()])

    def forget(self, scope: Scope, everything: bool, map_frame: str) -> list[int]:
        """Erase the keyframes in a scope from the database and the disk, and return their ids."""
        if scope.unlimited and not everything:
            raise InvalidError("the scope is empty; set `everything` to forget the whole memory")
        ids = self.select(scope, map_frame)
        with self.database.transaction() as sql:
            sql.execute(f"DELETE FROM keyframes WHERE id {IN_LIST}", (json.dumps(ids),))
            if scope.unlimited:
                sql.execute("DELETE FROM progress")
                sql.execute("DELETE FROM runs")
        self.database.scrub()
        return ids

    def keyframes(self, ids: Sequence[int]) -> list[Keyframe]:
        """Return those of these keyframes that still exist, in the order given."""
        rows = self.database.rows(f"SELECT * FROM keyframes WHERE id {IN_LIST}", json.dumps(list(ids)))
        found = {row["id"]: _keyframe(row) for row in rows}
        return [found[key] for key in ids if key in found]

    def blobs(self, table: Blob, ids: Sequence[int]) -> dict[int, bytes]:
        rows = self.database.rows(f"SELECT id, data FROM {table} WHERE id {IN_LIST}", json.dumps(list(ids)))
        return {row["id"]: row["data"] for row in rows}

    def cameras(self) -> list[str]:
        # Hops along the index from one camera to the next, where DISTINCT would read every row.
        rows = self.database.rows(
            "WITH RECURSIVE hop(name) AS (SELECT min(camera) FROM keyframes UNION ALL"
            " SELECT (SELECT min(camera) FROM keyframes WHERE camera > name) FROM hop WHERE name IS NOT NULL)"
            " SELECT name FROM hop WHERE name IS NOT NULL"
        )
        return [row[0] for row in rows]

    def newest(self) -> list[Keyframe]:
        """Return each camera's last keyframe."""
        last = "SELECT max(id) FROM keyframes WHERE camera = ?"
        return self.keyframes([self.database.rows(last, camera)[0][0] for camera in self.cameras()])

    def end(self) -> tuple[int, int]:
        """Return the newest indexed moment, as an offset on the timeline and as a stamp."""
        rows = self.database.rows(f"SELECT {END}, last_seen_ns FROM keyframes ORDER BY 1 DESC LIMIT 1")
        return (rows[0][0], rows[0][1]) if rows else (0, 0)

    def events(self) -> list[list[int]]:
        rows = self.database.rows("SELECT json_group_array(id) FROM keyframes GROUP BY event")
        return [json.loads(row[0]) for row in rows]

    def neighbour(self, of: Evidence, later: bool) -> int | None:
        """Return the same camera's keyframe about two seconds on, or back: far enough to differ."""
        side, order = (">", "ASC") if later else ("<", "DESC")
        rows = self.database.rows(
            f"SELECT id, stamp_ns FROM keyframes WHERE camera = ? AND run = ? AND id {side} ?"
            f" ORDER BY id {order} LIMIT 16",
            *(of.camera, of.run, of.id),
        )
        far = [key for key, stamp_ns in rows if abs(stamp_ns - of.stamp_ns) >= 1.9 * SECOND]
        return far[0] if far else rows[-1][0] if rows else None

    def select(self, scope: Scope, map_frame: str) -> list[int]:
        """Return the ids in a scope, oldest first."""
        tests: list[tuple[Any, ...]] = [("1",)]
        if scope.cameras:
            named = [c for c in self.cameras() if any(names_camera(name, c) for name in scope.cameras)]
            tests.append((f"camera {IN_LIST}", json.dumps(named)))
        if scope.ids:
            tests.append((f"id {IN_LIST}", json.dumps([int(key) for key in scope.ids])))
        if scope.start_ns:
            tests.append(("last_seen_ns >= ?", scope.start_ns))
        if scope.end_ns:
            tests.append(("stamp_ns <= ?", scope.end_ns))
        if scope.last_seconds:
            tests.append((f"{END} >= ?", self.end()[0] - round(scope.last_seconds * SECOND)))
        if scope.radius:
            tests += self._place_tests(scope, map_frame)
        where = " AND ".join(test[0] for test in tests)
        values = [value for test in tests for value in test[1:]]
        found = self.database.rows(f"SELECT json_group_array(id) FROM keyframes WHERE {where}", *values)
        return sorted(json.loads(found[0][0]))

    def places(self, limit: int, map_frame: str) -> list[Evidence]:
        """Return keyframes, spread over the memory, whose poses still mean something."""
        valid = "pose_frame = ? OR (pose_frame IS NOT NULL AND run = (SELECT max(run) FROM runs))"
        found = self.database.rows(
            f"SELECT json_group_array(id) FROM keyframes WHERE {valid}", map_frame.lstrip("/")
        )
        ids = sorted(json.loads(found[0][0]))
        return [keyframe.evidence for keyframe in self.keyframes(ids[:: len(ids) // (limit + 1) + 1][:limit])]

    def info(self) -> MemoryInfo:
        keyframes, events, runs, hot = self.database.rows(
            "SELECT count(*), count(DISTINCT event), count(DISTINCT run), (SELECT count(*) FROM embeddings)"
            " FROM keyframes"
        )[0]
        end_offset_ns, end_stamp_ns = self.end()
        return MemoryInfo(
            model=self.meta("model", ""),
            format_version=FORMAT_VERSION,
            keyframes=keyframes,
            events=events,
            cameras=tuple(self.cameras()),
            runs=runs,
            duration=end_offset_ns / SECOND,
            indexed_until_ns=end_stamp_ns,
            size_bytes=self.database.size(),
            cold_keyframes=keyframes - hot,
            thinned_keyframes=self.meta("thinned", 0),
        )

    def _place_tests(self, scope: Scope, map_frame: str) -> list[tuple[Any, ...]]:
        newest = "SELECT pose_frame FROM keyframes WHERE pose_frame IS NOT NULL ORDER BY id DESC LIMIT 1"
        frame = scope.near_frame.lstrip("/") or next((row[0] for row in self.database.rows(newest)), "")
        x, y, z = scope.near
        distance = "(x - ?) * (x - ?) + (y - ?) * (y - ?) + (z - ?) * (z - ?) <= ?"
        tests: list[tuple[Any, ...]] = [
            ("pose_frame = ?", frame),
            (distance, x, x, y, y, z, z, scope.radius**2),
        ]
        if frame != map_frame.lstrip("/"):
            # Odometry starts from a new origin in each run.
            tests.append(("run = (SELECT max(run) FROM runs)",))
        return tests


def _keyframe(row: sqlite3.Row) -> Keyframe:
    pose = None
    if row["pose_frame"] is not None:
        turn = (row["qx"], row["qy"], row["qz"], row["qw"])
        pose = Pose(row["pose_frame"], (row["x"], row["y"], row["z"]), turn)
    plain = (
        "id",
        "run",
        "event",
        "camera",
        "frame_id",
        "width",
        "height",
        "rotation",
        "stamp_ns",
        "last_seen_ns",
    )
    evidence = Evidence(**{name: row[name] for name in plain}, offset=row["offset_ns"] / SECOND, pose=pose)
    return Keyframe(evidence, (row["grid_rows"], row["grid_columns"]), row["novelty"])
