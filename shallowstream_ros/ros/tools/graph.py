"""Listens to the ROS graph for a moment, for `shallowstream doctor`."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rclpy.exceptions import NameValidationException
from rclpy.utilities import get_rmw_implementation_identifier
from rclpy.validate_topic_name import validate_topic_name

from shallowstream_ros.errors import FrameError, InvalidError
from shallowstream_ros.inputs.camera import CameraStream
from shallowstream_ros.inputs.records import IMAGE_TYPES, image_record
from shallowstream_ros.ros.connection import helper_node, nodes_in_graph
from shallowstream_ros.ros.spinner import Spinner
from shallowstream_ros.ros.topics import Follower, topics_of
from shallowstream_ros.types import Frame

_DISCOVERY = 2.0


@dataclass(frozen=True)
class CameraReport:
    """What one topic sent. `problem` says why it cannot be read or decoded."""

    topic: str
    published: bool
    type_name: str
    reliable: bool
    rate: float
    size: tuple[int, int] | None
    message_bytes: int
    problem: str


@dataclass(frozen=True)
class GraphReport:
    """`published` lists every image topic, and `cameras` those that were listened to."""

    middleware: str
    domain: int
    nodes: list[str]
    published: list[str]
    cameras: list[CameraReport]


def inspect_graph(topics: Sequence[str], seconds: float) -> GraphReport:
    """Subscribe, as the node would, to the named topics or else to every image topic but depth."""
    for topic in topics:
        try:
            validate_topic_name(topic)
        except NameValidationException:
            raise InvalidError(f"{topic!r} is not a valid topic name") from None
    spinner = Spinner()
    node = helper_node(spinner, "doctor")
    followers: dict[str, Follower] = {}
    arrivals: dict[str, list[float]] = {}
    frames: dict[str, Frame] = {}
    sizes: Counter[str] = Counter()

    def receive(stream: CameraStream, message: Any, type_name: str) -> None:
        arrivals.setdefault(stream.name, []).append(time.monotonic())
        sizes[stream.name] = len(message.data)
        for frame in stream.frames(image_record(message, type_name), time.time_ns()):
            frames[stream.name] = frame

    def poll() -> None:
        for topic in topics or [name for name in topics_of(node, IMAGE_TYPES) if "depth" not in name.lower()]:
            if topic not in followers:
                stream = CameraStream(node.resolve_topic_name(topic))
                followers[topic] = Follower(node, topic, IMAGE_TYPES, partial(receive, stream))
            followers[topic].poll()

    try:
        node.create_timer(0.1, poll)
        spinner.start(node)
        time.sleep(_DISCOVERY + seconds)
        published, nodes = topics_of(node, IMAGE_TYPES), nodes_in_graph(node)
        domain = spinner.context.get_domain_id()
    finally:
        spinner.close()
    cameras = [
        _describe(item, arrivals.get(item.name, []), frames.get(item.name), sizes[item.name], seconds)
        for item in followers.values()
    ]
    return GraphReport(get_rmw_implementation_identifier(), domain, nodes, published, cameras)


def _describe(
    topic: Follower, times: list[float], frame: Frame | None, size: int, seconds: float
) -> CameraReport:
    rate = (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else len(times) / seconds
    shape, problem = None, topic.problem
    try:
        if frame is not None:
            height, width, _ = frame.picture().shape
            shape = width, height
    except FrameError as error:
        problem = str(error)
    return CameraReport(
        topic.name, topic.published, topic.type_name, topic.reliable, rate, shape, size, problem
    )
