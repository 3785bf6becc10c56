"""Small bags in every format. A row is (topic, log seconds, type name, fields)."""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import zstandard
from inputs.samples import encoded, flat, ns
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags.rosbag1 import Writer as Ros1Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from shallowstream_ros.types import SECOND

SHARED = Path(__file__).resolve().parents[3] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")

VISION_MSGS = Path(__file__).resolve().parents[2] / "wheels" / "vision_msgs" / "msg"
VIDEO = "foxglove_msgs/msg/CompressedVideo"
PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
DEFINITIONS = {
    "tf2_msgs/msg/TFMessage": "geometry_msgs/TransformStamped[] transforms",
    VIDEO: "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format",
    PACKET: "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\nuint8 flags\n"
    "bool is_bigendian\nuint8[] data",
    **{f"vision_msgs/msg/{path.stem}": path.read_text() for path in VISION_MSGS.glob("*.msg")},
}


@cache
def store(ros1=False):
    types = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    for name, text in DEFINITIONS.items():
        if ros1 and name == PACKET:  # a layout that only the bag's own definition describes
            text = text.replace("bool is_bigendian\n", "")
        if name not in types.types:
            types.register(get_types_from_msg(text, name))
    return types


def build(name, fields, ros1=False):
    """Make a message from nested dictionaries, with zeros for what they leave out."""
    values = {}
    for field, (kind, detail) in store(ros1).fielddefs[name][1]:
        value = fields.get(field)
        if kind.name == "NAME":
            values[field] = build(detail, value or {}, ros1)
        elif kind.name == "BASE":
            values[field] = value or ("" if detail[0] == "string" else 0)
        elif isinstance(value, np.ndarray):
            values[field] = value.astype(float)
        elif kind.name == "ARRAY":
            values[field] = np.zeros(detail[1])
        elif isinstance(value, list):
            values[field] = [build(detail[0][1], item, ros1) for item in value]
        else:
            values[field] = np.frombuffer(value, np.uint8)
    return store(ros1).types[name](**values)


def serialised(name, fields, ros1=False):
    if isinstance(fields, bytes):
        return fields
    serialise = store(ros1).serialize_ros1 if ros1 else store(ros1).serialize_cdr
    return bytes(serialise(build(name, fields, ros1), name))


def header(seconds, frame_id="lens"):
    sec, nanosec = divmod(ns(seconds), SECOND)
    return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame_id}


def image(log, stamp=None, topic="/camera/compressed", data=None, label="png"):
    data = encoded(flat(), "PNG") if data is None else data
    fields = {"header": header(log if stamp is None else stamp), "format": label, "data": data}
    return topic, log, "sensor_msgs/msg/CompressedImage", fields


def raw_image(log, topic="/camera", encoding="mono8"):
    fields = {
        "header": header(log),
        "encoding": encoding,
        "width": 2,
        "height": 2,
        "step": 4,
        "data": bytes(8),
    }
    return topic, log, "sensor_msgs/msg/Image", fields


def odometry(log, x, stamp=None, topic="/odom"):
    pose = {"position": {"x": x}, "orientation": {"w": 1.0}}
    fields = {"header": header(log if stamp is None else stamp, "odom"), "pose": {"pose": pose}}
    return topic, log, "nav_msgs/msg/Odometry", fields


def tf(log, parent, child, x, topic="/tf"):
    motion = {"translation": {"x": x}, "rotation": {"w": 1.0}}
    item = {"header": header(log, parent), "child_frame_id": child, "transform": motion}
    return topic, log, "tf2_msgs/msg/TFMessage", {"transforms": [item]}


def detected(label="mug", score=0.9, x=20.0, y=15.0, width=20.0, height=16.0, theta=0.0):
    bbox = {"center": {"position": {"x": x, "y": y}, "theta": theta}, "size_x": width, "size_y": height}
    return {"results": [{"hypothesis": {"class_id": label, "score": score}}], "bbox": bbox}


def detections(log, boxes, stamp=None, topic="/yolo/detections", frame_id="lens"):
    fields = {"header": header(log if stamp is None else stamp, frame_id), "detections": boxes}
    return topic, log, "vision_msgs/msg/Detection2DArray", fields


def write_mcap(path, rows, compression="NONE", ros1=False, encoding=None, **options):
    with path.open("wb") as file:
        writer = McapWriter(file, compression=CompressionType[compression], **options)
        writer.start()
        channels = {}
        for topic, log, name, fields in rows:
            if topic not in channels:
                spelling = name.replace("/msg/", "/") if ros1 else name
                schema = writer.register_schema(spelling, "ros1msg" if ros1 else "ros2msg", b"?! unparsable")
                channels[topic] = writer.register_channel(
                    topic, encoding or ("ros1" if ros1 else "cdr"), schema
                )
            writer.add_message(channels[topic], ns(log), serialised(name, fields, ros1), ns(log))
        writer.finish()
    return path


def fill_db3(database, rows, zstd=False):
    """Use rosbag2's first schema, which has no type definitions."""
    database.executescript(
        "CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT, serialization_format TEXT);"
        "CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER, timestamp INTEGER, data BLOB);"
        "CREATE INDEX timestamp_idx ON messages (timestamp ASC);"
    )
    topics = list(dict.fromkeys(row[0] for row in rows))
    for topic, log, name, fields in rows:
        key, data = topics.index(topic), serialised(name, fields)
        database.execute("INSERT OR IGNORE INTO topics VALUES (?, ?, ?, 'cdr')", (key, topic, name))
        data = zstandard.compress(data) if zstd else data
        database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", (key, ns(log), data))
    database.commit()


def write_db3(path, rows, zstd=False):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA synchronous = OFF")
        fill_db3(database, rows, zstd)
    return path


def write_ros1(path, rows, compression=None):
    writer = Ros1Writer(path)
    if compression:
        writer.set_compression(Ros1Writer.CompressionFormat[compression])
    with writer:
        connections = {}
        for topic, log, name, fields in rows:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, name, typestore=store(ros1=True))
            writer.write(connections[topic], ns(log), serialised(name, fields, ros1=True))
    return path
