"""Hands each message to the cameras and pose buffers that it is for, for live topics and bags alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from shallowstream_ros.inputs.calibrations import Calibrations
from shallowstream_ros.inputs.camera import CameraStream
from shallowstream_ros.inputs.detectors import Detectors
from shallowstream_ros.inputs.names import closest
from shallowstream_ros.inputs.pairing import Received
from shallowstream_ros.inputs.poses import PoseBuffer
from shallowstream_ros.inputs.records import LOCALISER_TYPE, RangeRecord, Transform, UnreadPath
from shallowstream_ros.inputs.sight import Sight
from shallowstream_ros.settings import Settings


@dataclass(frozen=True)
class PoseTopics:
    """Where one robot's transforms come from. With `pose`, tf only says where its cameras are on it."""

    tf: str = ""
    tf_static: str = ""
    pose: str = ""
    odometry: str = ""
    """What carries `pose` on between its messages, where tf does not."""

    def names(self) -> list[str]:
        return [name for name in (self.pose, self.tf, self.tf_static, self.odometry) if name]


class Rig:
    """Cameras with the same pose topics share a buffer. Feed it from one thread at a time."""

    def __init__(self, settings: Settings, detectors: Detectors | None = None) -> None:
        self.streams: dict[str, CameraStream] = {}
        self.wiring: dict[str, PoseTopics] = {}
        """Each camera's pose topics."""
        self.calibrations = Calibrations()
        self._settings = settings
        self._detectors = detectors
        self._buffers: dict[PoseTopics, PoseBuffer] = {}

    def add_camera(self, name: str, depth_topics: Sequence[str] = (), clock_offset_ns: int = 0) -> None:
        sight = Sight(name, depth_topics, self.calibrations, self._settings)
        self.streams[name] = CameraStream(name, None, clock_offset_ns, sight)
        if self._detectors and self._detectors.tallies:
            self.streams[name].detectors = self._detectors

    def wire(self, camera: str, topics: PoseTopics, shown: str = "") -> None:
        """Take a camera's poses from these topics from now on. `shown` is their name in messages."""
        self.wiring[camera] = topics
        if topics not in self._buffers:
            source = shown or topics.names()[0]
            frames = self._settings.map_frame, self._settings.base_frame
            self._buffers[topics] = PoseBuffer(*frames, source, tf_places=not topics.pose)
        self._buffers = {key: poses for key, poses in self._buffers.items() if key in self.wiring.values()}
        self.streams[camera].poses = self._buffers[topics]

    def add_transforms(self, topic: str, type_name: str, transforms: list[Transform]) -> None:
        # A localiser such as AMCL is silent while the robot stands.
        held = type_name == LOCALISER_TYPE or "amcl" in topic
        for topics, poses in self._buffers.items():
            for transform in transforms if topic in topics.names() else ():
                if topic == topics.pose:
                    poses.add_pose(transform, held)
                elif topic == topics.odometry:
                    poses.add_odometry(transform)
                else:
                    poses.add_transform(transform, static=topic == topics.tf_static)

    def add_depth(self, topic: str, record: RangeRecord, received_ns: int) -> None:
        depth = Received(record, received_ns)
        for stream in self.streams.values():
            if pairing := stream.sight.pairings.get(topic):
                pairing.add_depth(depth)

    def add_path(self, topic: str, path: UnreadPath) -> None:
        """A path is that of the robot whose cameras' names are nearest to its own."""
        for name in closest(topic, self.streams):
            if snapshot := self.streams[name].snapshot:
                snapshot.poses.add_trajectory(path.read, snapshot.lens)
