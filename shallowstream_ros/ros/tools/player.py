"""Plays a recording onto ROS topics at its own pace."""

import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from shallowstream_ros.errors import InputError, InvalidError, NotReadyError
from shallowstream_ros.inputs.bags.source import BagSource
from shallowstream_ros.inputs.records import ImageRecord, Message
from shallowstream_ros.inputs.source import Source
from shallowstream_ros.ros.client import Client
from shallowstream_ros.ros.connection import helper_node, nodes_in_graph
from shallowstream_ros.ros.spinner import Spinner
from shallowstream_ros.ros.tools.install import has_vision_msgs
from shallowstream_ros.ros.tools.publishers import Publishers, pose_topic_for, ros_name
from shallowstream_ros.types import SECOND

_READ_AHEAD = 20_000
"""Messages read ahead to learn the topics' types. A topic that starts later is advertised then."""
_SETTLE = 1.5
"""Seconds for the other topics to be subscribed to, once one camera is."""
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    """The settings with which a node hears a played recording."""

    image_topics: tuple[str, ...]
    pose_topic: str
    depth_topics: tuple[str, ...] = ()
    detection_topics: tuple[str, ...] = ()


def layout_of(source: Source) -> Layout:
    cameras = tuple(map(ros_name, source.cameras))
    if not isinstance(source, BagSource):
        return Layout(cameras, "")
    poses = {pose_topic_for(topics) for topics in source.wiring.values() if topics.names()}
    if len(poses) > 1:
        raise InputError("its cameras have different pose topics, and a node takes one; choose with --topic")
    depths = dict.fromkeys(ros_name(topic) for topics in source.depths.values() for topic in topics)
    detections = tuple(map(ros_name, source.detection_topics)) if has_vision_msgs() else ()
    return Layout(cameras, next(iter(poses), ""), tuple(depths), detections)


def _unplayable(source: Source) -> tuple[str, ...]:
    return source.detection_topics if isinstance(source, BagSource) and not has_vision_msgs() else ()


def _first_messages(source: Source) -> list[Message]:
    wanted = source.topics if isinstance(source, BagSource) else set(source.cameras)
    first: dict[str, Message] = {}
    for message in islice(source.messages(), _READ_AHEAD):
        first.setdefault(message.topic, message)
        if wanted <= first.keys():
            break
    return list(first.values())


class Player:
    """A bag keeps its stamps. A video or a folder has no clock, so its stamps start from now."""

    def __init__(self, source: Source) -> None:
        first = _first_messages(source)
        if not first:
            raise InputError("the recording has no frame that can be read")
        self.first_stamp_ns = 0
        """The first frame's stamp as it was published."""
        self._source = source
        self._spinner = Spinner()
        self._node = helper_node(self._spinner, "player")
        wiring = source.wiring.values() if isinstance(source, BagSource) else []
        one_robot = len({(topics.tf, topics.tf_static) for topics in wiring}) <= 1
        self._publishers = Publishers(self._node, source.cameras, one_robot)
        self._cameras = [ros_name(camera) for camera in source.cameras]
        self._left_out = _unplayable(source)
        for topic in self._left_out:
            _log.warning("not playing %s: install ros-$ROS_DISTRO-vision-msgs", topic)
        for message in first:
            if message.topic not in self._left_out:
                self._publishers.advertise(message)

    def __enter__(self) -> "Player":
        return self

    def __exit__(self, *_: object) -> None:
        self._node.destroy_node()
        self._spinner.close()

    def wait_for_listeners(self, timeout: float = math.inf) -> None:
        """Wait until a camera has a subscriber, and every node that subscribes has loaded its model."""
        deadline, publishers = time.monotonic() + timeout, self._publishers.by_topic
        while not any(
            publishers[name].get_subscription_count() for name in publishers.keys() & self._cameras
        ):
            if time.monotonic() > deadline:
                raise NotReadyError(
                    f"nothing subscribes to {', '.join(self._cameras)}: set image_topics to it"
                )
            time.sleep(0.05)
        time.sleep(_SETTLE)
        listeners = {
            f"{item.node_namespace.rstrip('/')}/{item.node_name}"
            for camera in self._cameras
            for item in self._node.get_subscriptions_info_by_topic(camera)
        }
        for name in listeners.intersection(nodes_in_graph(self._node)):
            with Client(name) as client:
                client.wait_until_ready(max(deadline - time.monotonic(), 0))

    def play(self, rate: float = 1.0) -> Iterator[float]:
        """Publish the recording, yielding each frame's seconds from the first once it is out."""
        if not 0 < rate < math.inf:
            raise InvalidError(f"rate must be above 0, not {rate}")
        shift_ns = 0 if isinstance(self._source, BagSource) else time.time_ns()
        started, last_ns, offset = 0.0, None, 0.0
        for message in self._source.messages():
            if message.topic in self._left_out:
                continue
            record, is_frame = message.record, message.topic in self._source.cameras
            if last_ns is not None:
                offset += max(message.log_ns - last_ns, 0) / SECOND
                last_ns = message.log_ns
                time.sleep(max(started + offset / rate - time.monotonic(), 0))
            elif is_frame and isinstance(record, ImageRecord):
                started, last_ns = time.monotonic(), message.log_ns
                self.first_stamp_ns = record.stamp_ns + shift_ns
            self._publishers.publish(message, shift_ns)
            if is_frame:
                yield offset
        self._publishers.flush()
