"""The demo's bag: a robot drives past openly licensed photographs, with its camera panning over each."""

import math
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from shallowstream_ros.inputs.photographs import photographs
from shallowstream_ros.types import SECOND, Picture

CAMERA = "/camera/image_raw/compressed"
POSE = "/robot_pose"
STATIONS = {
    "motorcycle": (2.0, 0.0),
    "cat": (6.0, 1.0),
    "coffee": (9.0, 4.0),
    "astronaut": (6.0, 8.0),
    "rocket": (1.0, 7.0),
}
"""Each photograph, in the order of the patrol, and its x and y in the map."""
STAY = 4.0
"""Seconds at each station."""
_RATE = 5
_TYPES = get_typestore(Stores.ROS2_HUMBLE)


def view(picture: Picture, pan: float, size: tuple[int, int]) -> bytes:
    """Return a JPEG of most of a picture, from its left edge at `pan` 0 to its right at 1."""
    height, width, _ = picture.shape
    span = round(0.85 * width)
    left = round(pan * (width - span))
    crop = picture[: max(round(0.85 * height), 1), left : left + span]
    return cv2.imencode(".jpg", cv2.cvtColor(cv2.resize(crop, size), cv2.COLOR_RGB2BGR))[1].tobytes()


def write_patrol(folder: Path) -> None:
    """Write the bag into a folder that does not exist yet. It was recorded an hour ago."""
    pictures, start_ns, steps = photographs(), time.time_ns() - 3600 * SECOND, round(STAY * _RATE)
    with Writer(folder, version=8) as bag:
        poses = bag.add_connection(POSE, "geometry_msgs/msg/PoseStamped", typestore=_TYPES)
        images = bag.add_connection(CAMERA, "sensor_msgs/msg/CompressedImage", typestore=_TYPES)
        for station, (name, (x, y)) in enumerate(STATIONS.items()):
            for step in range(steps):
                stamp_ns = start_ns + (station * steps + step) * SECOND // _RATE
                pan = min(step / (steps / 2), 1.0)  # It stops half-way through its stay.
                half_turn = station * math.pi / len(STATIONS)
                pose = _make(
                    "geometry_msgs/msg/Pose",
                    _make("geometry_msgs/msg/Point", x + 0.3 * pan, y, 0.0),
                    _make("geometry_msgs/msg/Quaternion", 0.0, 0.0, math.sin(half_turn), math.cos(half_turn)),
                )
                jpeg = np.frombuffer(view(pictures[name], pan, (640, 480)), np.uint8)
                for connection, fields in [
                    (poses, (_header(stamp_ns, "map"), pose)),
                    (images, (_header(stamp_ns, "camera_optical"), "jpeg", jpeg)),
                ]:
                    message = _make(connection.msgtype, *fields)
                    bag.write(connection, stamp_ns, _TYPES.serialize_cdr(message, connection.msgtype))


def _make(type_name: str, *fields: Any) -> Any:
    return _TYPES.types[type_name](*fields)


def _header(stamp_ns: int, frame_id: str) -> Any:
    return _make(
        "std_msgs/msg/Header", _make("builtin_interfaces/msg/Time", *divmod(stamp_ns, SECOND)), frame_id
    )
