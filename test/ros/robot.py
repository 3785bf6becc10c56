"""A robot's side of the ROS graph, and a running node, for tests."""

import itertools
import time
from array import array
from functools import partial

import cv2
import numpy as np
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from shallowstream_ros.ros import to_ros
from shallowstream_ros.ros.client import Client
from shallowstream_ros.ros.connection import helper_node
from shallowstream_ros.ros.spinner import Spinner
from shallowstream_ros.ros.tools.monitor import Monitor
from shallowstream_ros.ros.tools.process import NodeProcess
from shallowstream_ros.types import SECOND

CAMERAS = "front fickle jpeg h264 broken depth text absent renamed sideways doomed images lossy".split()  # noqa: SIM905
RELIABLE = QoSProfile(depth=100)
BEST_EFFORT = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
PATIENCE = 180
DESCRIBE = "Describe the view."
"""Within a span of time, this is answered in words that stream, however long ago the last frame came."""

_stamps = itertools.count(1_700_000_000 * SECOND, 2 * SECOND)
_seeds = itertools.count()


def next_stamp():
    return next(_stamps)


def until(condition):
    """Return a function's first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def new_picture():
    """Return a 96x64 picture that is unlike every earlier one."""
    blocks = np.random.default_rng(next(_seeds)).integers(0, 256, (4, 6, 3), np.uint8)
    return blocks.repeat(16, 0).repeat(16, 1)


def raw(stamp_ns, picture=None, **changes):
    picture = new_picture() if picture is None else picture
    height, width, _ = picture.shape
    fields = {"encoding": "rgb8", "width": width, "height": height, "step": 3 * width}
    fields["data"] = array("B", picture.tobytes())
    return Image(header=to_ros.header(stamp_ns, "lens"), **(fields | changes))


def compressed(stamp_ns, data, label="jpeg"):
    return CompressedImage(header=to_ros.header(stamp_ns, "lens"), format=label, data=array("B", bytes(data)))


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]


class Robot:
    """Publishes, subscribes and calls, from the test's thread."""

    def __init__(self):
        self.spinner = Spinner()
        self.node = helper_node(self.spinner, "test")
        self._clients = {}
        self.spinner.start(self.node)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.spinner.close()

    def do(self, function, *args, **kwargs):
        return self.spinner.call(partial(function, *args, **kwargs)).result()

    def publisher(self, kind, topic, qos=RELIABLE, heard=True):
        publisher = self.do(self.node.create_publisher, kind, topic, qos)
        if heard:
            until(publisher.get_subscription_count)
            time.sleep(0.2)  # The subscriber matches a moment after the publisher does.
        return publisher

    def listen(self, kind, topic, qos=RELIABLE):
        """Return the list to which the topic's messages are added."""
        messages = []
        self.do(self.node.create_subscription, kind, topic, lambda message: messages.append(message), qos)
        until(lambda: self.node.count_publishers(topic))
        time.sleep(0.2)
        return messages

    def start_call(self, kind, name, /, **fields):
        if name not in self._clients:
            self._clients[name] = self.do(self.node.create_client, kind, name, qos_profile=RELIABLE)
            until(self._clients[name].service_is_ready)
        return self.do(self._clients[name].call_async, kind.Request(**fields))

    def call(self, kind, name, /, **fields):
        return outcome(self.start_call(kind, name, **fields))


def outcome(future):
    until(future.done)
    return future.result()


class Running(NodeProcess):
    """A node with a client and a view of its diagnostics."""

    def __init__(self, name, parameters, ros_args=(), env=None):
        super().__init__({"threads": 1, "glance_model": "none", **parameters}, name, ros_args, env)
        self.client, self.monitor = Client(name, wait=PATIENCE), Monitor(name)
        self.pose_topic = parameters.get("pose_topic")

    def __exit__(self, *_):
        self.client.close()
        self.monitor.__exit__()
        print(self.output())
        super().__exit__()

    def part(self, name, saying="", **values):
        """Wait for a part of the diagnostics to hold these words and values, and return it."""

        def matching():
            part = self.monitor.report().get(name)
            assert self.process.poll() is None, self.output()
            same = part and all(part.values.get(key) == str(value) for key, value in values.items())
            return part if same and saying in part.message else None

        try:
            return until(matching)
        except AssertionError as error:
            raise AssertionError(f"{error}; last seen: {self.monitor.report().get(name)}") from None

    def stock(self, robot, camera):
        """Index three new frames, taken at x = 0, 10 and 20 in the map, and return their stamps."""
        poses, images = robot.publisher(Odometry, f"/{self.pose_topic}"), robot.publisher(Image, camera)
        stamps = [next_stamp() for _ in range(3)]
        for number, stamp_ns in enumerate(stamps):
            odometry = Odometry(header=to_ros.header(stamp_ns, "map"))
            odometry.pose.pose.position.x = 10.0 * number
            poses.publish(odometry)
        time.sleep(0.2)
        for stamp_ns in stamps:
            images.publish(raw(stamp_ns))
        self.part(f"camera {camera}", indexed=3)
        return stamps


class InNamespace(Running):
    def __init__(self, namespace, name, parameters):
        parameters = {"threads": 1, "glance_model": "none", **parameters}
        NodeProcess.__init__(self, parameters, name, ["-r", f"__ns:={namespace}"])
        self.name = f"{namespace}/{name}"
        self.client, self.monitor = Client(self.name, wait=PATIENCE), Monitor(self.name)
