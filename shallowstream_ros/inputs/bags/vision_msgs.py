"""Reads a Detection2DArray, whose layout has changed between releases while its name has not."""

from contextlib import suppress
from functools import cache
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from shallowstream_ros.inputs.records import DETECTIONS_TYPE

# The type of a class's id, and the fields that follow a box.
_ROS_1 = ("int64", "sensor_msgs/Image source_img")
_FOXY = ("string", "sensor_msgs/Image source_img; bool is_tracking; string tracking_id")
_GALACTIC_ON = ("string", "string id")  # later releases nest some fields, which leaves the bytes alike


def from_ros1(data: bytes) -> Any:
    return _types(Stores.ROS1_NOETIC, *_ROS_1).deserialize_ros1(data, DETECTIONS_TYPE)


def from_cdr(data: bytes) -> Any:
    """Foxy's bags carry no definitions, so a layout is known by its fitting the bytes."""
    with suppress(Exception):  # generated deserialisers fail with errors of many types
        return _types(Stores.ROS2_HUMBLE, *_GALACTIC_ON).deserialize_cdr(data, DETECTIONS_TYPE)
    return _types(Stores.ROS2_HUMBLE, *_FOXY).deserialize_cdr(data, DETECTIONS_TYPE)


@cache
def _types(distribution: Stores, class_type: str, last_fields: str) -> Typestore:
    definitions = {
        "Pose2D": "float64 x; float64 y; float64 theta",
        "BoundingBox2D": "vision_msgs/Pose2D center; float64 size_x; float64 size_y",
        "ObjectHypothesisWithPose": f"{class_type} id; float64 score; geometry_msgs/PoseWithCovariance pose",
        "Detection2D": "std_msgs/Header header; vision_msgs/ObjectHypothesisWithPose[] results;"
        f" vision_msgs/BoundingBox2D bbox; {last_fields}",
        "Detection2DArray": "std_msgs/Header header; vision_msgs/Detection2D[] detections",
    }
    store = get_typestore(distribution)
    for name, fields in definitions.items():
        store.register(get_types_from_msg(fields.replace("; ", "\n"), f"vision_msgs/msg/{name}"))
    return store
