"""Publishes a recording's messages on ROS topics."""

import re
from array import array
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TransformStamped, Vector3
from nav_msgs.msg import Path
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2, PointField, RegionOfInterest

from shallowstream_ros.corrections import Trajectory
from shallowstream_ros.inputs.names import is_static
from shallowstream_ros.inputs.poses import PoseBuffer
from shallowstream_ros.inputs.records import (
    CLOUD_TYPE,
    DETECTIONS_TYPE,
    LOST_VARIANCE,
    TF_TYPES,
    Bytes,
    Calibration,
    Cloud,
    Detections,
    ImageRecord,
    Message,
    RawImage,
    Transform,
    UnreadPath,
)
from shallowstream_ros.inputs.rig import PoseTopics
from shallowstream_ros.inputs.tree import Lens
from shallowstream_ros.ros import to_ros
from shallowstream_ros.ros.tools.install import has_tf
from shallowstream_ros.ros.topics import message_class

TF_STAND_IN = "/robot_pose"
"""Where tf2_msgs is not installed, a recording's tf is reduced to the robot's pose on this topic."""


def ros_name(topic: str) -> str:
    """Return a valid ROS 2 name for a recorded topic, which may come from another system."""
    parts = re.sub(r"[^A-Za-z0-9/]+", "_", topic).split("/")
    return "/" + "/".join(f"_{part}" if part[0].isdigit() else part for part in parts if part)


def pose_topic_for(topics: PoseTopics) -> str:
    """Return the node's `pose_topic` setting for a recorded robot."""
    if topics.pose:
        return ros_name(topics.pose)
    return "" if has_tf() or not topics.names() else TF_STAND_IN


class Publishers:
    """Reliable publishers, which suit every subscriber. Images go out as sensor_msgs' types."""

    def __init__(self, node: Node, cameras: Collection[str], one_robot: bool = True) -> None:
        """One robot's tf goes out on /tf, where a node looks last. Several keep their namespaces."""
        self._node = node
        self._cameras = cameras
        self._one_robot = one_robot
        self._static: dict[str, dict[str, Transform]] = {}  # by topic, then by child frame
        self._tree: PoseBuffer | None = None
        self.by_topic: dict[str, Any] = {}

    def advertise(self, message: Message) -> Any:
        """Return the publisher for a message, made if need be."""
        topic, qos = ros_name(message.topic), QoSProfile(depth=200)
        if isinstance(message.record, RawImage):
            kind, qos = Image, QoSProfile(depth=10)
        elif isinstance(message.record, Calibration):
            kind = CameraInfo
        elif message.type_name == CLOUD_TYPE:
            kind, qos = PointCloud2, QoSProfile(depth=10)
        elif isinstance(message.record, UnreadPath):
            kind, qos = Path, QoSProfile(depth=2)
        elif isinstance(message.record, Detections):
            kind = message_class(DETECTIONS_TYPE)
        elif not isinstance(message.record, list):
            kind = CompressedImage
        elif message.type_name not in TF_TYPES:
            kind = message_class(message.type_name)
        elif not has_tf():
            kind, topic, self._tree = PoseStamped, TF_STAND_IN, self._tree or PoseBuffer()
        else:
            kind, static = message_class("tf2_msgs/msg/TFMessage"), is_static(message.topic)
            if self._one_robot:
                topic = "/tf_static" if static else "/tf"
            if static:
                qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        if topic not in self.by_topic:
            self.by_topic[topic] = self._node.create_publisher(kind, topic, qos)
        return self.by_topic[topic]

    def publish(self, message: Message, shift_ns: int = 0) -> None:
        """Publish a message. `shift_ns` is added to an image's stamp."""
        publisher, record = self.advertise(message), message.record
        if isinstance(record, Calibration):
            publisher.publish(_camera_info(record))
        elif isinstance(record, Cloud):
            publisher.publish(_cloud(record))
        elif isinstance(record, UnreadPath):
            if trajectory := record.read():
                publisher.publish(_path(trajectory))
        elif isinstance(record, Detections):
            if record.boxes is not None:
                publisher.publish(_detections(record))
        elif not isinstance(record, list):
            tree = self._tree if message.topic in self._cameras else None
            if tree and (
                pose := tree.lookup(record.stamp_ns, Lens(record.frame_id.lstrip("/"), message.topic))
            ):
                self.by_topic[TF_STAND_IN].publish(to_ros.pose(pose, record.stamp_ns))
            publisher.publish(_image(record, shift_ns))
        elif message.type_name not in TF_TYPES:
            for transform in record:
                publisher.publish(_pose(publisher.msg_type, transform))
        elif self._tree is not None:
            for transform in record:
                self._tree.add_transform(transform, is_static(message.topic))
        else:
            if is_static(message.topic):
                # Only the last message is kept for late subscribers, so it holds them all.
                known = self._static.setdefault(message.topic, {})
                known |= {transform.child: transform for transform in record}
                record = list(known.values())
            publisher.publish(publisher.msg_type(transforms=[_transform(item) for item in record]))

    def flush(self) -> None:
        """Wait a moment for subscribers to acknowledge what has been sent."""
        for publisher in self.by_topic.values():
            publisher.wait_for_all_acked(Duration(seconds=5))


def _image(record: ImageRecord, shift_ns: int) -> Any:
    header, data = to_ros.header(record.stamp_ns + shift_ns, record.frame_id), _array(record.data)
    if not isinstance(record, RawImage):
        return CompressedImage(header=header, format=record.format, data=data)
    return Image(
        header=header,
        width=record.width,
        height=record.height,
        encoding=record.encoding,
        is_bigendian=int(record.is_bigendian),
        step=record.step,
        data=data,
    )


def _array(data: Bytes) -> "array[int]":
    return array("B", data.tobytes() if isinstance(data, np.ndarray) else bytes(data))


def _cloud(cloud: Cloud) -> PointCloud2:
    return PointCloud2(
        header=to_ros.header(cloud.stamp_ns, cloud.frame_id),
        width=cloud.width,
        height=cloud.height,
        fields=[PointField(**field._asdict(), count=1) for field in cloud.fields],
        point_step=cloud.point_step,
        row_step=cloud.row_step,
        is_bigendian=cloud.is_bigendian,
        data=_array(cloud.data),
    )


def _detections(record: Detections) -> Any:
    header = to_ros.header(record.stamp_ns, record.frame_id)
    message = message_class(DETECTIONS_TYPE)(header=header)
    for box in record.boxes or ():
        result = message_class("vision_msgs/msg/ObjectHypothesisWithPose")()
        result.hypothesis.class_id = box.label
        result.hypothesis.score = box.score
        item = message_class("vision_msgs/msg/Detection2D")(header=header, results=[result])
        item.bbox.center.position.x = box.region.x_offset + box.region.width / 2
        item.bbox.center.position.y = box.region.y_offset + box.region.height / 2
        item.bbox.size_x = float(box.region.width)
        item.bbox.size_y = float(box.region.height)
        message.detections.append(item)
    return message


def _path(trajectory: Trajectory) -> Path:
    frame_id, stamps_ns = trajectory.frame_id, trajectory.stamps_ns.tolist()
    poses = [to_ros.pose(trajectory.poses[n].pose(frame_id), stamp) for n, stamp in enumerate(stamps_ns)]
    return Path(header=to_ros.header(max(stamps_ns, default=0), frame_id), poses=poses)


def _camera_info(info: Calibration) -> CameraInfo:
    return CameraInfo(
        header=to_ros.header(info.stamp_ns, info.frame_id),
        width=info.width,
        height=info.height,
        distortion_model=info.model,
        **{name: list(getattr(info, name)) for name in "dkrp"},
        binning_x=info.binning[0],
        binning_y=info.binning[1],
        roi=RegionOfInterest(**asdict(info.roi)),
    )


def _pose(kind: Any, transform: Transform) -> Any:
    message = kind(header=to_ros.header(transform.stamp_ns, transform.parent))
    pose = getattr(message.pose, "pose", message.pose)
    pose.position, pose.orientation = (
        to_ros.point(transform.position),
        to_ros.quaternion(transform.orientation),
    )
    if transform.lost:
        pose.orientation.w = 0.0
        if hasattr(message.pose, "covariance"):
            message.pose.covariance[0] = LOST_VARIANCE
    if hasattr(message, "child_frame_id"):
        message.child_frame_id = transform.child
    return message


def _transform(transform: Transform) -> TransformStamped:
    header = to_ros.header(transform.stamp_ns, transform.parent)
    message = TransformStamped(header=header, child_frame_id=transform.child)
    x, y, z = map(float, transform.position)
    message.transform.translation = Vector3(x=x, y=y, z=z)
    message.transform.rotation = to_ros.quaternion(transform.orientation)
    return message
