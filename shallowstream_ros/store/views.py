"""Where each keyframe was taken from: its optics and its depth as they are stored, or why it has none."""

import io
import json
import logging
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from shallowstream_ros.corrections import Anchor
from shallowstream_ros.errors import StoreError
from shallowstream_ros.geometry import SAME_SURFACE, View
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Depth, Evidence, Optics, Pose

MAX_DEPTH_BYTES = 12_000

_CELLS = 19_200  # of the finest grid that is tried: 160 by 120
_SAMPLES = 3  # the most pixels a side from which a cell's depth is taken
_NEAREST, _FARTHEST = 0.05, 200.0  # metres
_STEP = 0.01  # of the logarithm of depth, so that rounding costs at most 0.5%
_LAST_CODE = round(math.log(_FARTHEST / _NEAREST) / _STEP) + 1

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Whereabouts:
    """All that places one keyframe in the world. `depth` is from `encode_depth`, and needs the others."""

    pose: Pose | None = None
    optics: Optics | None = None
    depth: bytes = b""
    no_pose: str = ""
    no_depth: str = ""
    """Why there is none. It is empty for a camera that has no depth to give."""
    anchor: Anchor | None = None

    def blobs(self) -> dict[str, bytes]:
        """Return what is stored beside the pose, by table."""
        optics = self.optics and asdict(self.optics)
        fields = {"optics": optics, "no_pose": self.no_pose, "no_depth": self.no_depth}
        given = {name: value for name, value in fields.items() if value}
        blobs = {"geometries": json.dumps(given).encode() if given else b"", "depths": self.depth}
        return {table: data for table, data in blobs.items() if data}


def load_views(store: Store, ids: Iterable[int]) -> dict[int, View]:
    """Return the views of those of these keyframes that have a pose, and optics that can be trusted."""
    doubted = {(row[0], row[1]) for row in store.database.rows("SELECT run, camera FROM doubts")}
    poses = {k.id: k.pose for k in store.keyframes(list(ids)) if k.pose and (k.run, k.camera) not in doubted}
    depths, views = store.blobs("depths", list(poses)), {}
    for key, stored in store.blobs("geometries", list(poses)).items():
        try:
            if fields := json.loads(stored).get("optics"):
                depth = decode_depth(depths[key]) if key in depths else None
                views[key] = View(poses[key], _optics(fields), depth)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, StoreError):
            logger.warning("keyframe %d has damaged optics or depth, which are passed over", key)
    return {key: views[key] for key in poses if key in views}


def why_no_depth(store: Store, frame: Evidence) -> str:
    """Return the cause that was stored, or nothing."""
    doubts = store.database.rows(
        "SELECT cause FROM doubts WHERE run = ? AND camera = ?", frame.run, frame.camera
    )
    if doubts:
        return str(doubts[0][0])
    try:
        return str(json.loads(store.blobs("geometries", [frame.id])[frame.id])["no_depth"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return ""


def set_doubt(store: Store, run: int, camera: str, cause: str) -> None:
    """Withhold the views of one camera in one run, or with no cause, give them out again."""
    with store.database.transaction() as sql:
        sql.execute("DELETE FROM doubts WHERE run = ? AND camera = ?", (run, camera))
        if cause:
            sql.execute("INSERT INTO doubts VALUES (?, ?, ?)", (run, camera, cause))


def recorded(store: Store, recording: str) -> dict[tuple[int, str, int], int]:
    """Return the ids of a recording's keyframes, by their clock's epoch, their camera and their stamp."""
    rows = store.database.rows(
        "SELECT epoch, camera, stamp_ns, id FROM remembered JOIN runs USING (run) WHERE recording = ?",
        recording,
    )
    return {(row[0], row[1], row[2]): row[3] for row in rows}


def encode_depth(depth: Depth) -> bytes:
    """Return a 16-bit PNG of the logarithms, on the finest grid that fits, or nothing if none is known."""
    height, width = depth.shape
    scale = min(math.sqrt(_CELLS / depth.size), 1.0)
    while True:
        codes = _coarse(depth, max(round(height * scale), 1), max(round(width * scale), 1))
        if not codes.any():
            return b""
        data = cv2.imencode(".png", codes, [cv2.IMWRITE_PNG_COMPRESSION, 3])[1]
        if len(data) <= MAX_DEPTH_BYTES:
            return data.tobytes()
        scale *= 0.93 * math.sqrt(MAX_DEPTH_BYTES / len(data))


def decode_depth(stored: bytes) -> NDArray[np.float32]:
    """Raises `StoreError` for anything that `encode_depth` could not have made."""
    try:
        with Image.open(io.BytesIO(stored), formats=["PNG"]) as image:
            if image.width * image.height > 2 * _CELLS or not image.mode.startswith("I"):
                raise ValueError("it is not a grid of depths")
            codes = np.array(image)
        if codes.max() > _LAST_CODE:
            raise ValueError("it is deeper than any that is stored")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise StoreError("the memory is damaged: a stored depth does not decode") from None
    return np.where(codes, _NEAREST * np.exp(_STEP * (codes - 1.0)), np.nan).astype(np.float32)


def _coarse(depth: Depth, rows: int, columns: int) -> NDArray[np.uint16]:
    """Give each cell the median of its known samples. A mean would float between a thing and the wall."""
    side = min(math.ceil(depth.shape[1] / columns), _SAMPLES)
    down, across = (
        ((np.arange(cells * side) + 0.5) * pixels / (cells * side)).astype(int)
        for cells, pixels in zip((rows, columns), depth.shape, strict=True)
    )
    samples = depth.take(down, 0).take(across, 1)
    metres = samples.astype(np.float32) / (1 if depth.dtype.kind == "f" else 1000)
    known = (metres >= _NEAREST) & (metres <= _FARTHEST) & (samples != 65535)  # which is how sensors saturate
    cells = np.where(known, metres, np.inf).reshape(rows, side, columns, side).swapaxes(1, 2)
    ordered = np.sort(cells.reshape(rows, columns, -1))
    count = np.isfinite(ordered).sum(-1)
    middles = np.stack([np.maximum(count - 1, 0) // 2, count // 2], -1)
    nearer, farther = np.take_along_axis(ordered, middles, -1).transpose(2, 0, 1)
    median = np.where(farther < nearer * (1 + SAME_SURFACE), (nearer + farther) / 2, nearer)
    return np.where(count, np.rint(np.log(median / _NEAREST) / _STEP) + 1, 0).astype(np.uint16)


def _optics(fields: dict[str, Any]) -> Optics:
    mount = fields["mount"]
    pose = Pose(mount["frame_id"], tuple(mount["position"]), tuple(mount["orientation"]))
    return Optics(**{**fields, "mount": pose, "distortion": tuple(fields["distortion"])})
