"""Camera, pose and tf topics in; frames out."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.inputs.camera import CameraStream
from shallowstream_ros.inputs.poses import PoseBuffer
from shallowstream_ros.inputs.records import (
    IMAGE_TYPES,
    POSE_TYPES,
    TF_TYPES,
    image_record,
    transform_records,
)
from shallowstream_ros.ros.node.clock import times_ns
from shallowstream_ros.ros.topics import Follower
from shallowstream_ros.settings import Settings
from shallowstream_ros.types import SECOND, Frame, Pose

_MAX_DELAY = 600.0
"""A stamp more seconds old than this is from another clock, such as a replayed bag's."""


def check_topics(node: Node, settings: Settings) -> None:
    """Raise `InvalidError` for a topic setting that is no ROS name."""
    named = [("image_topics", topic) for topic in settings.image_topics]
    for setting, topic in [*named, ("pose_topic", settings.pose_topic or "tf")]:
        try:
            validate_topic_name(topic)
            node.resolve_topic_name(topic)
        except (NameValidationException, RuntimeError):
            raise InvalidError(f"{setting} cannot be {topic!r}: it is not a valid topic name") from None


class Subscriptions:
    """The node's inputs from one activation to the next deactivation. Frames are passed on undecoded."""

    def __init__(self, node: Node, settings: Settings, offer: Callable[[Frame], None]) -> None:
        self._node = node
        self._offer = offer
        self._poses = PoseBuffer(settings.map_frame, settings.base_frame)
        self._stamp_ns = 0
        self.cameras: dict[str, Follower] = {}
        self.delays: dict[str, float] = {}
        """Seconds from each camera's last capture to its arrival here."""
        for topic in settings.image_topics:
            stream = CameraStream(node.resolve_topic_name(topic), self._poses)
            self.cameras[stream.name] = Follower(node, topic, IMAGE_TYPES, partial(self._on_image, stream))
        if settings.pose_topic:
            self.pose_sources = [Follower(node, settings.pose_topic, POSE_TYPES, self._on_pose)]
        else:
            self.pose_sources = [
                Follower(node, "/tf", TF_TYPES, partial(self._on_tf, False)),
                Follower(node, "/tf_static", TF_TYPES, partial(self._on_tf, True), latched=True),
            ]
        self.poll()

    def poll(self) -> None:
        for follower in [*self.pose_sources, *self.cameras.values()]:
            follower.poll()

    def close(self) -> None:
        for follower in [*self.pose_sources, *self.cameras.values()]:
            follower.close()

    @property
    def has_frames(self) -> bool:
        return self._stamp_ns != 0

    def pose(self) -> Pose | None:
        """Return where the robot was at the newest frame."""
        return self._poses.lookup(self._stamp_ns)

    def _now_ns(self) -> int:
        return times_ns(self._node)[0]

    def _on_image(self, stream: CameraStream, message: Any, type_name: str) -> None:
        record, now_ns = image_record(message, type_name), self._now_ns()
        delay = (now_ns - record.stamp_ns) / SECOND
        self.delays[stream.name] = delay if record.stamp_ns and 0 < delay < _MAX_DELAY else 0.0
        for frame in stream.frames(record, now_ns):
            self._stamp_ns = frame.stamp_ns
            self._offer(frame)

    def _on_pose(self, message: Any, type_name: str) -> None:
        for transform in transform_records(message, type_name, self._now_ns()):
            self._poses.add_pose(transform)

    def _on_tf(self, static: bool, message: Any, type_name: str) -> None:
        for transform in transform_records(message, type_name, self._now_ns()):
            self._poses.add_transform(transform, static)
