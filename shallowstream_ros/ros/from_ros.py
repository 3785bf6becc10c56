"""Messages as the library's types. A request with a bad field raises `InvalidError`."""

from array import array
from dataclasses import fields
from enum import EnumMeta
from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import PointStamped, PoseStamped, Vector3
from sensor_msgs.msg import CompressedImage, RegionOfInterest

from shallowstream_ros import errors, msg
from shallowstream_ros.requests import Place, Scope
from shallowstream_ros.ros.endpoints import Endpoint
from shallowstream_ros.types import (
    SECOND,
    Alert,
    Answer,
    Camera,
    Change,
    Evidence,
    Gap,
    Level,
    NamedPlace,
    Pose,
    Region,
    Round,
    Sighting,
    Thing,
    Timing,
    Waypoint,
)

_KINDS = {
    msg.Alert: Alert,
    msg.Answer: Answer,
    msg.Camera: Camera,
    msg.Change: Change,
    msg.Evidence: Evidence,
    msg.Gap: Gap,
    msg.Level: Level,
    msg.NamedPlace: NamedPlace,
    msg.Round: Round,
    msg.Scope: Scope,
    msg.Sighting: Sighting,
    msg.Thing: Thing,
    msg.Timing: Timing,
    msg.Waypoint: Waypoint,
    RegionOfInterest: Region,
}
_ERRORS = {
    msg.Status.INVALID: errors.InvalidError,
    msg.Status.NOT_READY: errors.NotReadyError,
    msg.Status.EMPTY: errors.EmptyError,
    msg.Status.BUSY: errors.BusyError,
    msg.Status.TIMEOUT: errors.TimedOutError,
    msg.Status.CANCELLED: errors.CancelledError,
}


def stamp_ns(time: Time) -> int:
    return int(time.sec * SECOND + time.nanosec)


def raise_for(status: msg.Status) -> None:
    if status.code != msg.Status.OK:
        raise _ERRORS.get(status.code, errors.ShallowStreamError)(status.message)


def pose(message: PoseStamped) -> Pose:
    at, turn = message.pose.position, message.pose.orientation
    return Pose(message.header.frame_id, (at.x, at.y, at.z), (turn.x, turn.y, turn.z, turn.w))


def read(message: Any, kind: type[Any]) -> Any:
    """Make a request or a result of a message's fields of the same names. It undoes `to_ros.fill`."""
    if kind is Place:
        return _place(message)
    values: dict[str, Any] = {}
    for field in fields(kind):
        name = field.name.removesuffix("_ns")
        item = message.near.header.frame_id if name == "near_frame" else _plain(getattr(message, name))
        if isinstance(field.type, EnumMeta):
            item = _member(field.type, item)
        if not getattr(message, f"has_{name}", True):
            values[field.name] = None
        elif item is not None:
            values[field.name] = item
    if kind is Alert and not message.evidence.camera:
        del values["evidence"]
    return kind(**values)


def read_reply(response: Any, endpoint: Endpoint) -> Any:
    """Return the reply in a service's response or the action's result, or raise its error."""
    raise_for(response.status)
    if endpoint.field:
        reply = _plain(getattr(response, endpoint.field))
        return list(reply) if isinstance(reply, tuple) else reply
    return read(response, endpoint.result) if endpoint.result else None


def _plain(item: Any) -> Any:
    match item:
        case bool() | int() | float() | str():
            return item
        case Time():
            return stamp_ns(item)
        case PoseStamped():
            return pose(item)
        case PointStamped():
            return item.point.x, item.point.y, item.point.z
        case Vector3():
            return item.x, item.y, item.z
        case CompressedImage():
            return bytes(item.data) or None
        case array() | list():
            return tuple(map(_plain, item))
    return read(item, _KINDS[type(item)])


def _place(message: Any) -> Place:
    named = read(message.place, NamedPlace)
    if any(named.pose.position) and not named.pose.frame_id:
        raise errors.InvalidError("place.pose has a position but no frame_id; an empty frame_id means here")
    return Place(named.name, named.pose if named.pose.frame_id else None, named.radius, message.remove)


def _member(kind: Any, value: int) -> Any:
    """An unknown number is passed on, for the request to refuse by its field's name."""
    return next((member for member in kind if member == value), value)
