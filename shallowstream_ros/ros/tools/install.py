"""What this Python has of ROS, for `shallowstream doctor`. Importing it fails where rclpy does."""

import importlib
import importlib.util

from rclpy.type_support import check_for_type_support


def interfaces_fault() -> str:
    """Return why this package's generated interfaces cannot be used, or nothing."""
    try:
        check_for_type_support(importlib.import_module("shallowstream_ros.srv").Query)
    except Exception as error:  # rosidl has error types of its own for a library that does not load
        return str(error).strip().partition("\n")[0]
    return ""


def has_vision_msgs() -> bool:
    return importlib.util.find_spec("vision_msgs") is not None


def has_tf() -> bool:
    return importlib.util.find_spec("tf2_msgs") is not None
