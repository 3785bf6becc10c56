"""The demo's bag: a robot drives twice round a drawn room, with a depth camera that looks outwards."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from shallowstream_ros.ros.tools import room
from shallowstream_ros.types import SECOND

_RADIUS = 1.4  # metres, of the robot's circle
_FRAMES = 64  # in a round
_RATE = 2
_LENS = "camera_optical"
_LOOKING_RIGHT = (0.0, math.sqrt(0.5), -math.sqrt(0.5), 0.0)
_TYPES = get_typestore(Stores.ROS2_HUMBLE)


def write_patrol(folder: Path) -> None:
    """Write the bag into a folder that does not exist yet. It was recorded a few minutes ago."""
    start_ns = time.time_ns() - 300 * SECOND
    with Writer(folder, version=8) as bag:
        connections = {}
        for step in range(2 * _FRAMES):
            if step % _FRAMES == 0:
                cutouts = room.furnishings(second_round=step > 0)
            stamp_ns = start_ns + step * SECOND // _RATE
            for topic, message in _messages(stamp_ns, math.tau * step / _FRAMES, cutouts):
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = bag.add_connection(topic, kind, typestore=_TYPES)
                bag.write(connections[topic], stamp_ns, _TYPES.serialize_cdr(message, kind))


def _messages(stamp_ns: int, bearing: float, cutouts: list[room.Cutout]) -> Iterator[tuple[str, Any]]:
    half_turn = (bearing + math.pi / 2) / 2
    position = _RADIUS * math.cos(bearing), _RADIUS * math.sin(bearing), 0.0
    robot = _transform(
        stamp_ns, "map", "base_link", position, (0.0, 0.0, math.sin(half_turn), math.cos(half_turn))
    )
    mount = _transform(stamp_ns, "base_link", _LENS, (0.0, 0.0, room.EYE), _LOOKING_RIGHT)
    yield "/tf", _make("tf2_msgs/msg/TFMessage", [robot, mount])

    header, size = _header(stamp_ns, _LENS), (room.HEIGHT, room.WIDTH)
    k = np.array([[room.FOCAL, 0, room.WIDTH / 2], [0, room.FOCAL, room.HEIGHT / 2], [0, 0, 1]])
    matrices = np.zeros(5), k.ravel(), np.eye(3).ravel(), np.c_[k, np.zeros(3)].ravel()
    whole = _make("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
    yield (
        "/camera/color/camera_info",
        _make("sensor_msgs/msg/CameraInfo", header, *size, "plumb_bob", *matrices, 0, 0, whole),
    )

    picture, depth = room.film(_RADIUS, bearing, cutouts)
    millimetres = (1000 * depth).round().astype("<u2").view(np.uint8).ravel()
    depth_image = _make("sensor_msgs/msg/Image", header, *size, "16UC1", 0, 2 * room.WIDTH, millimetres)
    yield "/camera/aligned_depth_to_color/image_raw", depth_image
    jpeg = np.frombuffer(simplejpeg.encode_jpeg(picture, quality=92), np.uint8)
    yield "/camera/color/image_raw/compressed", _make("sensor_msgs/msg/CompressedImage", header, "jpeg", jpeg)


def _transform(
    stamp_ns: int, parent: str, child: str, position: tuple[float, ...], orientation: tuple[float, ...]
) -> Any:
    parts = _make("geometry_msgs/msg/Vector3", *position), _make("geometry_msgs/msg/Quaternion", *orientation)
    transform = _make("geometry_msgs/msg/Transform", *parts)
    return _make("geometry_msgs/msg/TransformStamped", _header(stamp_ns, parent), child, transform)


def _make(type_name: str, *fields: Any) -> Any:
    return _TYPES.types[type_name](*fields)


def _header(stamp_ns: int, frame_id: str) -> Any:
    return _make(
        "std_msgs/msg/Header", _make("builtin_interfaces/msg/Time", *divmod(stamp_ns, SECOND)), frame_id
    )
