"""Serialised messages to records. Only the types used here are parsed, so no other can get in the way."""

import base64
import json
from contextlib import suppress
from functools import cache, lru_cache, partial
from types import SimpleNamespace
from typing import Any

from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from shallowstream_ros.corrections import Trajectory
from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.bags import vision_msgs
from shallowstream_ros.inputs.bags.protobuf import message_class
from shallowstream_ros.inputs.bags.storage import Channel, Entry
from shallowstream_ros.inputs.bags.unpacking import ZSTD_MAGIC, LimitError, unpack_message
from shallowstream_ros.inputs.detections import detections_record
from shallowstream_ros.inputs.records import (
    DETECTIONS_TYPE,
    FFMPEG_PACKET,
    IMAGE_TYPES,
    INFO_TYPES,
    MAX_STAMP_NS,
    PATH_TYPE,
    RANGE_TYPES,
    CompressedImage,
    Detections,
    Message,
    UnreadPath,
    calibration_record,
    range_record,
    trajectory_from_cdr,
    trajectory_record,
    transform_records,
)

ENCODINGS = frozenset({"cdr", "ros1", "json"})

_PLAIN_CDR = b"\0\1"  # how a message starts that is in little-endian CDR, as ROS 2 writes it
_TRANSFORMS = "geometry_msgs/TransformStamped[] transforms"
_FOXGLOVE = "builtin_interfaces/Time timestamp; string frame_id"
# Old bags carry no definitions, so those that rosbags lacks stand here.
_DEFINITIONS = {
    "tf/msg/tfMessage": _TRANSFORMS,
    "tf2_msgs/msg/TFMessage": _TRANSFORMS,
    "foxglove_msgs/msg/CompressedImage": f"{_FOXGLOVE}; uint8[] data; string format",
    "foxglove_msgs/msg/CompressedVideo": f"{_FOXGLOVE}; uint8[] data; string format",
    "foxglove_msgs/msg/RawImage": (
        f"{_FOXGLOVE}; uint32 width; uint32 height; string encoding; uint32 step; uint8[] data"
    ),
    FFMPEG_PACKET: (
        "std_msgs/Header header; int32 width; int32 height; string encoding; uint64 pts; uint8 flags;"
        " bool is_bigendian; uint8[] data"
    ),
}


def why_unreadable(channel: Channel) -> str:
    """Say why no message of a channel can be parsed, or return nothing if they can."""
    if channel.encoding != "protobuf":
        return "" if channel.encoding in ENCODINGS else f"the {channel.encoding} encoding cannot be read"
    try:
        message_class(channel.type_name, channel.schema)
    except InputError as error:
        return str(error)
    return ""


def parse(entry: Entry) -> Message:
    """Return a message's record. A damaged image has no data, and anything else is then an empty list."""
    channel, log_ns, data = entry
    topic, type_name = channel.topic, channel.type_name
    if not isinstance(log_ns, int) or not 0 <= log_ns <= MAX_STAMP_NS:  # damage, which leaves it unknown
        log_ns = 0
    if type_name == PATH_TYPE:
        return Message(topic, type_name, log_ns, UnreadPath(partial(_read_path, channel, data)))
    if type_name == DETECTIONS_TYPE:
        return Message(topic, type_name, log_ns, _read_detections(channel, data))
    try:
        message = _deserialise(channel, data)
        if type_name in RANGE_TYPES:
            return Message(topic, type_name, log_ns, range_record(message, type_name))
        if type_name in INFO_TYPES:
            return Message(topic, type_name, log_ns, calibration_record(message))
        return Message(topic, type_name, log_ns, transform_records(message, type_name, log_ns))
    except LimitError:
        raise
    except Exception:  # generated deserialisers fail on bad data with errors of many types
        return Message(
            topic, type_name, log_ns, CompressedImage(0, "", "", b"") if type_name in IMAGE_TYPES else []
        )


def _read_path(channel: Channel, data: bytes) -> Trajectory | None:
    try:
        if channel.encoding == "cdr" and bytes(data[:2]) == _PLAIN_CDR:
            return trajectory_from_cdr(data)
        return trajectory_record(_deserialise(channel, data))
    except Exception:  # as in `parse`
        return None


def _read_detections(channel: Channel, data: bytes) -> Detections:
    try:
        return detections_record(_deserialise(channel, data))
    except LimitError:
        raise
    except Exception:  # as in `parse`
        return Detections(0, "", None, "a message is damaged, or in a layout of no release of vision_msgs")


def _deserialise(channel: Channel, data: bytes) -> Any:
    if channel.encoding == "protobuf":
        return message_class(channel.type_name, channel.schema).FromString(data)
    if channel.encoding == "json":
        message = json.loads(data, object_hook=lambda fields: SimpleNamespace(**fields))
        if isinstance(text := getattr(message, "data", None), str):
            message.data = base64.b64decode(text)
        return message
    name = channel.type_name.replace("foxglove.", "foxglove_msgs/msg/")
    if channel.encoding == "ros1":
        if name == DETECTIONS_TYPE:
            return vision_msgs.from_ros1(data)
        return _types(Stores.ROS1_NOETIC, name, channel.definition).deserialize_ros1(data, name)
    if data.startswith(ZSTD_MAGIC):  # CDR starts with a zero
        data = unpack_message(data, channel.topic)
    if name == DETECTIONS_TYPE:
        return vision_msgs.from_cdr(data)
    return _types(Stores.ROS2_HUMBLE, name, channel.definition).deserialize_cdr(data, name)


@cache
def _standard_types(distribution: Stores) -> Typestore:
    return get_typestore(distribution)


@lru_cache(maxsize=64)
def _types(distribution: Stores, name: str, definition: str) -> Typestore:
    """Return a store that knows the type. One from outside ROS itself is read as the bag defines it."""
    if name in _standard_types(distribution).types:
        return _standard_types(distribution)
    fields = get_types_from_msg(_DEFINITIONS[name].replace("; ", "\n"), name)
    if name in IMAGE_TYPES and definition:
        with suppress(TypesysError):
            fields = {name: get_types_from_msg(definition, name)[name]}
    store = get_typestore(distribution)
    store.register(fields)
    return store
