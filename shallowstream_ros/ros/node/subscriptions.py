"""Camera, depth, calibration, pose, tf, trajectory and detection topics in; frames out."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.inputs.bags.parsing import parse
from shallowstream_ros.inputs.bags.storage import Channel
from shallowstream_ros.inputs.camera import CameraStream
from shallowstream_ros.inputs.detectors import Detectors
from shallowstream_ros.inputs.findings import has_calibration
from shallowstream_ros.inputs.names import closest, info_topics, may_describe, namespaces
from shallowstream_ros.inputs.records import (
    CLOUD_TYPE,
    DETECTIONS_TYPE,
    IMAGE_TYPES,
    INFO_TYPES,
    ODOMETRY_TYPE,
    PATH_TYPE,
    POSE_TYPES,
    RANGE_TYPES,
    TF_TYPES,
    Detections,
    RangeRecord,
    UnreadPath,
    calibration_record,
    image_record,
    transform_records,
)
from shallowstream_ros.inputs.rig import PoseTopics, Rig
from shallowstream_ros.ros.node.clock import times_ns
from shallowstream_ros.ros.topics import Follower, topics_of
from shallowstream_ros.settings import NO_MODEL, Settings
from shallowstream_ros.types import SECOND, Frame, Pose

_MAX_DELAY = 600.0
"""A stamp more seconds old than this is from another clock, such as a replayed bag's."""
_SEARCH_EVERY = 1.0
"""Seconds between two searches of the graph for a calibration that is not in its usual place."""


def check_topics(node: Node, settings: Settings) -> None:
    """Raise `InvalidError` for a topic setting that is no ROS name."""
    lists = ("image_topics", "depth_topics", "detection_topics")
    named = [(name, topic) for name in lists for topic in getattr(settings, name)]
    named += [
        (name, getattr(settings, name) or "tf") for name in ("pose_topic", "tf_topic", "trajectory_topic")
    ]
    for setting, topic in named:
        try:
            validate_topic_name(topic)
            node.resolve_topic_name(topic)
        except (NameValidationException, RuntimeError):
            raise InvalidError(f"{setting} cannot be {topic!r}: it is not a valid topic name") from None


def _parsed(topic: str, type_name: str, data: bytes) -> object:
    return parse((Channel(topic, type_name, "cdr"), 0, data)).record


class Subscriptions:
    """The node's inputs from one activation to the next deactivation. Frames are passed on undecoded."""

    def __init__(self, node: Node, settings: Settings, offer: Callable[[Frame], None]) -> None:
        self._node = node
        self._offer = offer
        self._settings = settings
        self._newest: dict[str, Frame] = {}
        self._transforms: dict[str, Follower] = {}
        self.cameras: dict[str, Follower] = {}
        self.depths: dict[str, Follower] = {}
        self.delays: dict[str, float] = {}
        """Seconds from each camera's last capture to its arrival here."""
        # On the network, a neighbour may publish topics of the same names.
        self._exclusive = settings.remote_access != "none"
        self._follow = follow = partial(Follower, node, exclusive=self._exclusive)
        cameras = {node.resolve_topic_name(topic): topic for topic in settings.image_topics}
        detected = {node.resolve_topic_name(t): t for t in settings.detection_topics if t != NO_MODEL}
        self.detectors = Detectors(detected, dict.fromkeys(cameras, ""))
        self.detections = {
            name: follow(topic, {DETECTIONS_TYPE}, partial(self._on_detections, name))
            for name, topic in detected.items()
        }
        self._rig = Rig(settings, self.detectors)
        for topic in settings.depth_topics:
            name = node.resolve_topic_name(topic)
            self.depths[name] = follow(topic, RANGE_TYPES, partial(self._on_depth, name))
        for name, topic in cameras.items():
            self._rig.add_camera(name, [depth for depth in self.depths if name in closest(depth, cameras)])
            on_image = partial(self._on_image, self._rig.streams[name])
            self.cameras[name] = follow(topic, IMAGE_TYPES, on_image)
        self.trajectory: Follower | None = None
        if settings.trajectory_topic:
            name = node.resolve_topic_name(settings.trajectory_topic)
            self.trajectory = follow(settings.trajectory_topic, {PATH_TYPE}, partial(self._on_path, name))
        self._infos: dict[str, Follower] = {}
        self._searched = 0.0
        self._follow_infos(info for topic in (*self.cameras, *self.depths) for info in info_topics(topic))
        self.poll()

    def poll(self) -> None:
        for camera in self.cameras:
            self._wire(camera)
        self._search_for_calibrations()
        for follower in self._followers():
            follower.poll()

    def close(self) -> None:
        for follower in self._followers():
            follower.close()

    def stream(self, camera: str) -> CameraStream:
        return self._rig.streams[camera]

    def pose_source(self, camera: str) -> Follower:
        return self._transforms[self._rig.wiring[camera].names()[0]]

    def newest(self) -> list[Frame]:
        """Return each camera's newest frame, the latest last."""
        return list(self._newest.values())

    def pose(self) -> Pose | None:
        """Return where the robot was at the newest frame."""
        return next(filter(None, (frame.locate() for frame in reversed(self.newest()))), None)

    def _followers(self) -> list[Follower]:
        groups = self._transforms, self._infos, self.depths, self.detections, self.cameras
        return [
            *filter(None, [self.trajectory]),
            *(follower for group in groups for follower in group.values()),
        ]

    def _follow_infos(self, topics: Iterable[str]) -> None:
        for topic in topics:
            if topic not in self._infos:
                self._infos[topic] = self._follow(topic, INFO_TYPES, partial(self._on_info, topic))

    def _search_for_calibrations(self) -> None:
        """Simulators name these topics freely, so a camera that lacks one hears all in its namespaces."""
        if time.monotonic() - self._searched < _SEARCH_EVERY:
            return
        self._searched = time.monotonic()
        streams = self._rig.streams.values()
        if lacking := [
            one.name for one in streams if one.snapshot and not has_calibration(one.sight, one.snapshot)
        ]:
            published = topics_of(self._node, INFO_TYPES)
            self._follow_infos(
                info for info in published if any(may_describe(info, name) for name in lacking)
            )

    def _wire(self, camera: str) -> None:
        """Follow the nearest tf that is published, or has been."""
        old, named = self._rig.wiring.get(camera, PoseTopics()), self._settings.tf_topic
        own = f"{self._node.get_namespace().rstrip('/')}/"
        spaces = [*namespaces(camera)[:-1], *namespaces(f"{own}tf")]
        tf = named or self._nearest([f"{space}tf" for space in spaces], old.tf)
        statics = [
            f"{tf}_static",
            *([] if named else [f"{space}tf_static" for space in spaces]),
            "/tf_static",
        ]
        pose, odometry = self._settings.pose_topic, ""
        if pose:
            odometry = self._nearest([f"{space}odom" for space in spaces], old.odometry)
            odometry = "" if odometry == self._node.resolve_topic_name(pose) else odometry
        topics = PoseTopics(tf, self._nearest(statics, old.tf_static), pose, odometry)
        if topics == old:
            return
        self._rig.wire(camera, topics, self._node.resolve_topic_name(topics.names()[0]))
        wanted = {name for item in self._rig.wiring.values() for name in item.names()}
        # A new buffer needs the latched messages again, which only a new subscription gets.
        for name in self._transforms.keys() - (wanted - {topics.tf_static, topics.pose}):
            self._transforms.pop(name).close()
        for name in wanted - self._transforms.keys():
            types = {topics.pose: POSE_TYPES, topics.odometry: {ODOMETRY_TYPE}}.get(name, TF_TYPES)
            callback = partial(self._on_transforms, name)
            self._transforms[name] = Follower(
                self._node,
                name,
                types,
                callback,
                latched=name == topics.tf_static,
                exclusive=self._exclusive and types != TF_TYPES,  # tf has many publishers by design
            )

    def _nearest(self, topics: list[str], current: str) -> str:
        found = (name for name in topics if name == current or self._node.get_publishers_info_by_topic(name))
        return next(found, topics[-1])

    def _now_ns(self) -> int:
        return times_ns(self._node)[0]

    def _on_image(self, stream: CameraStream, message: Any, type_name: str) -> None:
        record, now_ns = image_record(message, type_name), self._now_ns()
        delay = (now_ns - record.stamp_ns) / SECOND
        self.delays[stream.name] = delay if record.stamp_ns and 0 < delay < _MAX_DELAY else 0.0
        for frame in stream.frames(record, now_ns):
            self._newest.pop(stream.name, None)
            self._newest[stream.name] = frame
            self._offer(frame)

    def _on_depth(self, topic: str, message: Any, type_name: str) -> None:
        record = (
            _parsed(topic, type_name, message)
            if type_name == CLOUD_TYPE
            else image_record(message, type_name)
        )
        if isinstance(record, RangeRecord):
            self._rig.add_depth(topic, record, self._now_ns())

    def _on_detections(self, topic: str, message: bytes, type_name: str) -> None:
        if isinstance(record := _parsed(topic, type_name, message), Detections):
            self.detectors.add(topic, record)

    def _on_path(self, topic: str, message: bytes, type_name: str) -> None:
        if isinstance(record := _parsed(topic, type_name, message), UnreadPath):
            self._rig.add_path(topic, record)

    def _on_info(self, topic: str, message: Any, type_name: str) -> None:
        self._rig.calibrations.add(topic, calibration_record(message))

    def _on_transforms(self, topic: str, message: Any, type_name: str) -> None:
        self._rig.add_transforms(topic, type_name, transform_records(message, type_name, self._now_ns()))
