"""A keyframe as the store keeps it. Callers get `Evidence`, so this can grow without changing replies."""

import sqlite3
from dataclasses import dataclass

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.types import SECOND, Evidence, Pose

_PLAIN = (
    *("run", "event", "camera", "frame_id", "width", "height", "rotation"),
    *("stamp_ns", "last_seen_ns", "offset_ns", "novelty"),
)
_POSE = ("pose_frame", "x", "y", "z", "qx", "qy", "qz", "qw")


@dataclass(frozen=True)
class Keyframe:
    run: int
    camera: str
    frame_id: str
    width: int
    height: int
    rotation: int
    stamp_ns: int
    last_seen_ns: int
    offset_ns: int
    """Its place on the timeline. This orders keyframes; their ids and stamps do not."""
    pose: Pose | None = None
    id: int = 0
    event: int = 0
    """The id of its event's first keyframe. Storing one with 0 starts an event."""
    novelty: float = 1.0
    """How far its least familiar part is from its camera's keyframe before, from 0 to about 1."""
    grid: tuple[int, int] = (0, 0)
    """The rows and columns of its embedding and its shallow keys."""
    source: str = ""

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Keyframe":
        return cls(
            **{name: row[name] for name in (*_PLAIN, "id")},
            pose=_pose(row),
            grid=(row["grid_rows"], row["grid_columns"]),
            source=row["source"] or "",
        )

    def columns(self) -> dict[str, object]:
        return {
            **{name: getattr(self, name) for name in _PLAIN},
            **pose_columns(self.pose),
            "grid_rows": self.grid[0],
            "grid_columns": self.grid[1],
        }

    @property
    def end_ns(self) -> int:
        """When its view was last seen, on the timeline."""
        return self.offset_ns + self.last_seen_ns - self.stamp_ns

    def evidence(self, score: float = 0.0, recent: bool = False) -> Evidence:
        return Evidence(
            *(self.id, self.run, self.camera, self.frame_id, self.width, self.height),
            *(self.stamp_ns, self.last_seen_ns, self.offset_ns / SECOND, self.event, score, recent),
            pose=self.pose,
            rotation=self.rotation,
            source=self.source,
        )


def _pose(row: sqlite3.Row) -> Pose | None:
    frame_id, x, y, z, qx, qy, qz, qw = (row[name] for name in _POSE)
    try:
        return None if frame_id is None else Pose(frame_id, (x, y, z), (qx, qy, qz, qw))
    except InvalidError:  # formats 1 and 2 took any values
        return None


def pose_columns(pose: Pose | None) -> dict[str, object]:
    values = [pose.frame_id, *pose.position, *pose.orientation] if pose else [None] * 8
    return dict(zip(_POSE, values, strict=True))


def end_of(evidence: Evidence) -> float:
    """Return when a view was last seen, in seconds on the timeline."""
    return evidence.offset + (evidence.last_seen_ns - evidence.stamp_ns) / SECOND
