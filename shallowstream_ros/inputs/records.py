"""Plain copies of the messages that matter here, made alike from rclpy's, rosbags' and JSON ones."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.corrections import Trajectory
from shallowstream_ros.rigid import Motion
from shallowstream_ros.types import SECOND, Detection, Region

Bytes: TypeAlias = bytes | memoryview | NDArray[np.uint8]

RAW_TYPES = frozenset({"sensor_msgs/msg/Image", "foxglove_msgs/msg/RawImage", "foxglove.RawImage"})
FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
IMAGE_TYPES = RAW_TYPES | {
    "sensor_msgs/msg/CompressedImage",
    "foxglove_msgs/msg/CompressedImage",
    "foxglove_msgs/msg/CompressedVideo",
    "foxglove.CompressedImage",
    "foxglove.CompressedVideo",
    FFMPEG_PACKET,
}
CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
RANGE_TYPES = IMAGE_TYPES | {CLOUD_TYPE}
INFO_TYPES = frozenset({"sensor_msgs/msg/CameraInfo"})
LOCALISER_TYPE = "geometry_msgs/msg/PoseWithCovarianceStamped"
ODOMETRY_TYPE = "nav_msgs/msg/Odometry"
POSE_TYPES = frozenset({ODOMETRY_TYPE, "geometry_msgs/msg/PoseStamped", LOCALISER_TYPE})
TF_TYPES = frozenset({"tf2_msgs/msg/TFMessage", "tf/msg/tfMessage"})
PATH_TYPE = "nav_msgs/msg/Path"
DETECTIONS_TYPE = "vision_msgs/msg/Detection2DArray"
FIX_TYPE = "sensor_msgs/msg/NavSatFix"
MAX_STAMP_NS = 2**63 - 1
LOST_VARIANCE = 9999.0
"""What visual odometry, such as RTAB-Map's, sends with a pose of zeros while it is lost."""

_CDR_HEADER = struct.Struct("<iII")  # a stamp, and the length of the frame_id that follows
_CDR_POSE = struct.Struct("<7d")


@dataclass(frozen=True)
class RawImage:
    """Uncompressed pixels, as in sensor_msgs/Image."""

    stamp_ns: int
    frame_id: str
    encoding: str
    width: int
    height: int
    step: int
    is_bigendian: bool
    data: Bytes


@dataclass(frozen=True)
class CompressedImage:
    """A compressed picture, or one packet of a video stream."""

    stamp_ns: int
    frame_id: str
    format: str
    data: Bytes


@dataclass(frozen=True)
class Transform:
    """Where the frame `child` is in the frame `parent`. The quaternion is x, y, z, w."""

    stamp_ns: int
    parent: str
    child: str
    position: tuple[float, float, float]
    orientation: tuple[float, float, float, float]
    lost: bool = False
    """Whether its source says that it does not know, so that the numbers mean nothing."""


class CloudField(NamedTuple):
    name: str
    offset: int
    datatype: int


@dataclass(frozen=True)
class Cloud:
    """As in sensor_msgs/PointCloud2."""

    stamp_ns: int
    frame_id: str
    width: int
    height: int
    fields: tuple[CloudField, ...]
    point_step: int
    row_step: int
    is_bigendian: bool
    data: Bytes


@dataclass(frozen=True)
class UnreadPath:
    """A nav_msgs/Path. Each holds the whole past, so only those that are needed are read."""

    read: Callable[[], Trajectory | None]


@dataclass(frozen=True)
class Calibration:
    """As in sensor_msgs/CameraInfo, with its matrices row by row."""

    stamp_ns: int
    frame_id: str
    width: int
    height: int
    model: str
    d: tuple[float, ...]
    k: tuple[float, ...]
    r: tuple[float, ...]
    p: tuple[float, ...]
    binning: tuple[int, int]
    roi: Region


@dataclass(frozen=True)
class Detections:
    """What the robot's own detector found in the picture of this stamp and frame."""

    stamp_ns: int
    frame_id: str
    boxes: tuple[Detection, ...] | None
    """None if the message is of no use, which is not the same as finding nothing."""
    fault: str = ""
    """Why some of it, or all, was passed over."""


ImageRecord: TypeAlias = RawImage | CompressedImage
RangeRecord: TypeAlias = ImageRecord | Cloud


@dataclass(frozen=True)
class Message:
    """One recorded message of a camera, depth, calibration, pose, tf, trajectory or detection topic."""

    topic: str
    type_name: str
    log_ns: int
    record: RangeRecord | Calibration | UnreadPath | Detections | list[Transform]


def image_record(message: Any, type_name: str) -> ImageRecord:
    """Return the record of a message of one of `IMAGE_TYPES`. It shares the message's pixels."""
    stamp_ns, frame_id = header_of(message)
    data = np.frombuffer(message.data, np.uint8)
    if type_name in RAW_TYPES:
        is_bigendian = bool(getattr(message, "is_bigendian", False))
        size = int(message.width), int(message.height), int(message.step)
        return RawImage(stamp_ns, frame_id, str(message.encoding), *size, is_bigendian, data)
    label = message.encoding if type_name == FFMPEG_PACKET else message.format
    return CompressedImage(stamp_ns, frame_id, str(label), data)


def range_record(message: Any, type_name: str) -> RangeRecord:
    """Return the record of a message of one of `RANGE_TYPES`. It shares the message's data."""
    if type_name != CLOUD_TYPE:
        return image_record(message, type_name)
    stamp_ns, frame_id = header_of(message)
    return Cloud(
        stamp_ns=stamp_ns,
        frame_id=frame_id,
        width=int(message.width),
        height=int(message.height),
        fields=tuple(CloudField(str(f.name), int(f.offset), int(f.datatype)) for f in message.fields),
        point_step=int(message.point_step),
        row_step=int(message.row_step),
        is_bigendian=bool(message.is_bigendian),
        data=np.frombuffer(message.data, np.uint8),
    )


def trajectory_record(message: Any) -> Trajectory:
    """Return the finite poses of a nav_msgs/Path."""
    stamps_ns, rows = [], []
    for item in message.poses:
        at, turn = item.pose.position, item.pose.orientation
        stamps_ns.append(header_of(item)[0])
        rows.append((at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w))
    return _trajectory(header_of(message)[1], stamps_ns, rows)


def trajectory_from_cdr(data: bytes) -> Trajectory:
    """The same from little-endian CDR. A general reader makes six objects of each pose, which is slow."""
    body = memoryview(data)[4:]  # alignment counts from here
    _, _, length = _CDR_HEADER.unpack_from(body)
    frame_id, offset = str(body[12 : 11 + length], "utf-8"), _aligned(12 + length, 4)
    (count,) = struct.unpack_from("<I", body, offset)
    offset += 4
    stamps_ns, rows = [], []
    for _ in range(count):
        seconds, nanoseconds, length = _CDR_HEADER.unpack_from(body, offset)
        offset = _aligned(offset + _CDR_HEADER.size + length, 8)
        stamps_ns.append(seconds * SECOND + nanoseconds)
        rows.append(_CDR_POSE.unpack_from(body, offset))
        offset += _CDR_POSE.size
    return _trajectory(frame_id, stamps_ns, rows)


def _aligned(offset: int, size: int) -> int:
    return offset + -offset % size


def _trajectory(frame_id: str, stamps_ns: list[int], rows: Sequence[tuple[float, ...]]) -> Trajectory:
    table = np.array(rows, float).reshape(-1, 7)
    finite = np.isfinite(table).all(1)
    return Trajectory(
        frame_id.lstrip("/"), np.array(stamps_ns, np.int64)[finite], Motion.from_rows(table[finite])
    )


def calibration_record(message: Any) -> Calibration:
    """Return the record of a message of `INFO_TYPES`. ROS 1 spells the matrices in capitals."""
    stamp_ns, frame_id = header_of(message)
    d, k, r, p = (
        tuple(map(float, getattr(message, name if hasattr(message, name) else name.upper())))
        for name in "dkrp"
    )
    if (len(k), len(r), len(p)) != (9, 9, 12):
        raise ValueError("a matrix has the wrong size")
    roi = Region(*(int(getattr(message.roi, name)) for name in ("x_offset", "y_offset", "width", "height")))
    size, binning = (
        (int(message.width), int(message.height)),
        (int(message.binning_x), int(message.binning_y)),
    )
    return Calibration(
        stamp_ns, frame_id.lstrip("/"), *size, str(message.distortion_model), d, k, r, p, binning, roi
    )


def transform_records(message: Any, type_name: str, received_ns: int = 0) -> list[Transform]:
    """Return the transforms in a message of `POSE_TYPES` or `TF_TYPES`.

    `received_ns` stands in for a stamp of zero.
    """
    if type_name in TF_TYPES:
        return [
            _transform(item, item.transform.translation, item.transform.rotation, received_ns)
            for item in message.transforms
        ]
    pose = getattr(message.pose, "pose", message.pose)
    transform = _transform(message, pose.position, pose.orientation, received_ns)
    variance = getattr(message.pose, "covariance", [0.0])[0]
    if not any(transform.position) and (variance >= LOST_VARIANCE or not any(transform.orientation)):
        return [replace(transform, lost=True)]
    return [transform]


def _transform(message: Any, position: Any, rotation: Any, received_ns: int) -> Transform:
    stamp_ns, parent = header_of(message)
    return Transform(
        stamp_ns or received_ns,
        parent,
        str(getattr(message, "child_frame_id", "")),
        (float(position.x), float(position.y), float(position.z)),
        (float(rotation.x), float(rotation.y), float(rotation.z), float(rotation.w)),
    )


def header_of(message: Any) -> tuple[int, str]:
    """Return the stamp and frame, which Foxglove's types hold without a header."""
    if hasattr(message, "header"):
        stamp, frame_id = message.header.stamp, message.header.frame_id
    else:
        stamp, frame_id = message.timestamp, message.frame_id
    if hasattr(stamp, "nanos"):  # Protobuf's
        stamp_ns = int(stamp.seconds) * SECOND + int(stamp.nanos)
    else:
        stamp_ns = int(stamp.sec) * SECOND + int(stamp.nanosec if hasattr(stamp, "nanosec") else stamp.nsec)
    # JSON and Protobuf can hold a stamp that no clock gives. Zero stands for one that is not known.
    return stamp_ns if abs(stamp_ns) <= MAX_STAMP_NS else 0, str(frame_id)
