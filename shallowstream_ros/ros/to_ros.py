"""The library's types as messages. rclpy checks field types strictly, hence the casts."""

from array import array
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PointStamped, PoseStamped, Quaternion, Vector3
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Header

from shallowstream_ros import msg
from shallowstream_ros.errors import InvalidError, ShallowStreamError
from shallowstream_ros.requests import Changes, Place, Scope
from shallowstream_ros.ros.endpoints import Endpoint
from shallowstream_ros.types import SECOND, Alert, Change, Evidence, NamedPlace, Pose, Sighting

_LAST_STAMP_NS = 2**31 * SECOND - 1


def time(stamp_ns: int) -> Time:
    seconds, nanoseconds = divmod(min(int(stamp_ns), _LAST_STAMP_NS), SECOND)
    return Time(sec=seconds, nanosec=nanoseconds)


def header(stamp_ns: int, frame_id: str = "") -> Header:
    return Header(stamp=time(stamp_ns), frame_id=frame_id)


def point(position: Iterable[float]) -> Point:
    x, y, z = map(float, position)
    return Point(x=x, y=y, z=z)


def quaternion(orientation: Iterable[float]) -> Quaternion:
    x, y, z, w = map(float, orientation)
    return Quaternion(x=x, y=y, z=z, w=w)


def pose(value: Pose, stamp_ns: int) -> PoseStamped:
    message = PoseStamped(header=header(stamp_ns, value.frame_id))
    message.pose.position = point(value.position)
    message.pose.orientation = quaternion(value.orientation)
    return message


def status(error: ShallowStreamError) -> msg.Status:
    return msg.Status(code=getattr(msg.Status, error.status), message=str(error))


def fill(message: Any, value: Any) -> Any:
    """Copy each field of a request or a result to the message's field of that name, and return the message.

    A stamp's name loses its `_ns`, and a value that may be None sets the message's `has_` field.
    """
    if isinstance(value, Place):
        if value.pose and not value.pose.frame_id:  # in the message, that means where the robot is
            raise InvalidError("a node needs the place's coordinate frame, such as map")
        fill(message.place, NamedPlace(value.name, value.pose or Pose("", (0, 0, 0)), value.radius))
        message.remove = bool(value.remove)
        return message
    if isinstance(value, Scope) and value.start_ns > _LAST_STAMP_NS:
        raise InvalidError("scope.start is later than a ROS time can be")
    if isinstance(value, Changes) and value.since_ns > _LAST_STAMP_NS:
        raise InvalidError("since is later than a ROS time can be")
    for field in fields(value):
        name, item = field.name.removesuffix("_ns"), getattr(value, field.name)
        if hasattr(message, f"has_{name}"):
            setattr(message, f"has_{name}", item is not None)
        if item is not None and name != "near_frame":
            setattr(message, name, _like(getattr(message, name), item))
    _fill_headers(message, value)
    return message


def fill_reply(response: Any, reply: Any, endpoint: Endpoint) -> None:
    if endpoint.field:
        setattr(response, endpoint.field, _like(getattr(response, endpoint.field), reply))
    elif endpoint.result:
        fill(response, reply)


def _like(blank: Any, item: Any) -> Any:
    """Convert a value to the type of a message's blank field."""
    match blank:
        case bool() | int() | float():
            return type(blank)(item)
        case str():
            return item.replace("\0", "")  # at which ROS would cut the text short
        case Time():
            return time(max(item, 0))
        case PoseStamped():
            return pose(item, 0)  # with a zero stamp, Nav2 uses its newest transform
        case PointStamped():
            return PointStamped(point=point(item))
        case Vector3():
            x, y, z = map(float, item)
            return Vector3(x=x, y=y, z=z)
        case CompressedImage():
            # Anything but an array is checked byte by byte.
            return CompressedImage(format="jpeg", data=array("B", item))
        case array():
            return array(blank.typecode, map(int, item))
        case list():
            return [_like(_blank_for(each), each) for each in item]
    return fill(blank, item)


def _blank_for(item: Any) -> Any:
    return getattr(msg, type(item).__name__)() if is_dataclass(item) else ""


def _fill_headers(message: Any, value: Any) -> None:
    match value:
        case Scope():
            message.near.header.frame_id = value.near_frame
        case Evidence():
            if value.pose:
                message.pose.header.stamp = time(value.stamp_ns)
            if value.image:
                message.image.header = header(value.stamp_ns, value.frame_id)
        case Sighting() if value.position and value.evidence.pose:
            message.position.header = header(value.evidence.stamp_ns, value.evidence.pose.frame_id)
        case Change():
            for spot, frame in ((message.old_position, value.before), (message.new_position, value.after)):
                spot.header = header(frame.stamp_ns, frame.pose.frame_id if frame.pose else "")
        case Alert() if value.evidence:
            message.header = header(value.evidence.stamp_ns, value.evidence.frame_id)
