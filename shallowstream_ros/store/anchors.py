"""Where keyframes and places lie in their robot's odometry, by which a correction puts them anew."""

import json
import sqlite3
from collections.abc import Collection, Sequence

import numpy as np

from shallowstream_ros.corrections import Anchor, Correction
from shallowstream_ros.rigid import Motion
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.schema import IN_LIST
from shallowstream_ros.store.store import Store, as_json
from shallowstream_ros.types import Pose

_NEGLIGIBLE = (0.005, 0.001)  # metres and radians by which a pose may move without being written
_ANCHORED = "anchor.stamp_ns, corrected_ns, odometry, pose_frame, x, y, z, qx, qy, qz, qw"
_DUE = "anchor.stamp_ns >= ? AND corrected_ns < ?"
_POSE = "pose_frame = ?, x = ?, y = ?, z = ?, qx = ?, qy = ?, qz = ?, qw = ?"


def save_anchor(store: Store, key: int, anchor: Anchor) -> None:
    """Its keyframe has just been given its pose as measured, so every later correction applies to it."""
    with store.database.transaction() as sql:
        sql.execute(
            "INSERT OR REPLACE INTO anchors SELECT id, ?1, ?1, ?2 FROM remembered WHERE id = ?3",
            (anchor.stamp_ns, np.array(anchor.odometry, "<f8").tobytes(), key),
        )


def anchor_place(sql: sqlite3.Connection, name: str, pose: Pose, beside: Keyframe) -> None:
    """Let a place move as a keyframe would, also once that keyframe has gone."""
    row = sql.execute("SELECT * FROM anchors WHERE id = ?", (beside.id,)).fetchone()
    if row and beside.pose and beside.pose.frame_id == pose.frame_id:
        odometry = Motion.from_rows(np.frombuffer(row["odometry"], "<f8"))
        odometry = odometry @ Motion.of(beside.pose).inverse() @ Motion.of(pose)
        values = row["stamp_ns"], row["corrected_ns"], odometry.rows().astype("<f8").tobytes()
        sql.execute(
            "INSERT INTO place_anchors VALUES (?, ?, ?, ?, ?, ?)", (name, beside.run, beside.camera, *values)
        )


def correct(
    store: Store, runs: Collection[int], cameras: Collection[str], corrections: Sequence[Correction]
) -> None:
    """Move these cameras' keyframes and places, all or none."""
    span = min(one.start_ns for one in corrections), corrections[-1].stamp_ns
    values = (as_json(runs), json.dumps(list(cameras)), *span)
    with store.database.transaction() as sql:
        for table, anchors, key, owner in (
            ("keyframes", "anchors", "id", "keyframes"),
            ("places", "place_anchors", "name", "anchor"),
        ):
            rows = sql.execute(
                f"SELECT {key}, {_ANCHORED} FROM {anchors} AS anchor JOIN {table} USING ({key})"
                f" WHERE {owner}.run {IN_LIST} AND camera {IN_LIST} AND pose_frame IS NOT NULL AND {_DUE}",
                values,
            ).fetchall()
            moved = _moved(rows, corrections) if rows else []
            sql.executemany(f"UPDATE {table} SET {_POSE} WHERE {key} = ?", moved)
            keys = json.dumps([row[-1] for row in moved])
            sql.execute(f"UPDATE {anchors} SET corrected_ns = ? WHERE {key} {IN_LIST}", (span[1], keys))
            if moved and table == "keyframes":
                sql.execute(
                    "INSERT INTO meta VALUES ('corrections', 1)"
                    " ON CONFLICT (name) DO UPDATE SET value = value + 1"
                )


def _moved(rows: Sequence[sqlite3.Row], corrections: Sequence[Correction]) -> list[tuple[object, ...]]:
    """Return the new frame and pose, and then the key, of each row that the corrections move."""
    keys, stamps, corrected, blobs, old_frames, *numbers = zip(*rows, strict=True)
    stamps_ns, corrected_ns = np.array(stamps), np.array(corrected)
    odometry = Motion.from_rows(np.frombuffer(b"".join(blobs), "<f8").reshape(-1, 7))
    old = Motion.from_rows(np.transpose(numbers))
    poses, frames = old.rows(), np.array(old_frames, object)
    for one in corrections:
        due = (stamps_ns >= one.start_ns) & (corrected_ns < one.stamp_ns)
        in_frame = frames[due] == one.frame_id
        poses[due] = one.apply(stamps_ns[due], Motion.from_rows(poses[due]), odometry[due], in_frame).rows()
        frames[due] = one.frame_id
    metres, radians = old.apart(Motion.from_rows(poses))
    moved = np.flatnonzero((metres > _NEGLIGIBLE[0]) | (radians > _NEGLIGIBLE[1]) | (frames != old_frames))
    return list(zip(frames[moved], *poses[moved].T.tolist(), [keys[n] for n in moved], strict=True))
