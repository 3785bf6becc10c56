"""The cloud benchmark: what a point cloud adds to the CPU time of a node that indexes a moving camera."""

import statistics
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np
import psutil

from shallowstream_ros.errors import ShallowStreamError
from shallowstream_ros.inputs.photographs import photographs
from shallowstream_ros.inputs.records import (
    CLOUD_TYPE,
    Calibration,
    Cloud,
    CloudField,
    CompressedImage,
    Message,
    Transform,
)
from shallowstream_ros.ros.connection import helper_node
from shallowstream_ros.ros.spinner import Spinner
from shallowstream_ros.ros.tools.monitor import Monitor
from shallowstream_ros.ros.tools.process import NodeProcess, loopback
from shallowstream_ros.ros.tools.publishers import Publishers
from shallowstream_ros.store.images import encode_jpeg
from shallowstream_ros.types import Region

RATE = 10

_CAMERA, _CLOUD = "/camera/image_raw/compressed", "/points"
_TF = "tf2_msgs/msg/TFMessage"
_SIZE = (640, 480)
_LEVEL, _FORWARD = (0.0, 0.0, 0.0, 1.0), (-0.5, 0.5, -0.5, 0.5)
_ROUNDS = 3
_SETTLING = 3.0  # seconds at the start of each spell that are not counted


@dataclass(frozen=True)
class CloudCost:
    points: int
    megabytes_a_second: float
    without_percent: list[float]
    """Of one core, in each spell without the cloud. The spells alternate."""
    with_percent: list[float]
    added_percent: float
    """The difference of the two medians."""
    keyframes: int
    keyframes_with_range: int
    clouds_sent: int
    clouds_received: int


def cloud_cost(points: int, point_bytes: int, seconds: float, parameters: Mapping[str, object]) -> CloudCost:
    """Start a node on loopback, and film for `seconds` in each spell."""
    values = {"prefill": "lazy", **parameters, "image_topics": [_CAMERA], "depth_topics": [_CLOUD]}
    cloud = _wall(points, point_bytes)
    percents: dict[bool, list[float]] = {False: [], True: []}
    with loopback(), NodeProcess(values) as node:
        node.wait_until_ready()
        process, spinner = psutil.Process(node.process.pid), Spinner()
        try:
            robot = _Robot(Publishers(helper_node(spinner, "robot"), [_CAMERA]))
            for sent in [cloud, *[None, cloud] * _ROUNDS]:
                robot.film(_SETTLING, sent)
                process.cpu_percent()
                robot.film(seconds, sent)
                percents[sent is not None].append(process.cpu_percent())
            time.sleep(_SETTLING)
        finally:
            spinner.close()
        with Monitor() as monitor:
            while not (report := monitor.report()):
                time.sleep(0.1)
    depth = report[f"depth {_CLOUD}"]
    if not int(depth.values["keyframes"]):
        raise ShallowStreamError(f"no keyframe got its range from the cloud: {depth.message}")
    without, with_cloud = percents[False], percents[True][1:]  # the first spell warms the node up
    return CloudCost(
        points=points,
        megabytes_a_second=len(cloud.data) * RATE / 1e6,
        without_percent=without,
        with_percent=with_cloud,
        added_percent=statistics.median(with_cloud) - statistics.median(without),
        keyframes=int(report[f"camera {_CAMERA}"].values["indexed"]),
        keyframes_with_range=int(depth.values["keyframes"]),
        clouds_sent=robot.clouds,
        clouds_received=int(depth.values["received"]),
    )


def _wall(points: int, point_bytes: int) -> Cloud:
    """All its points are in the camera's view, which is the most work."""
    values = np.zeros((points, point_bytes // 4), np.float32)
    values[:, :3] = np.random.default_rng(0).uniform((3.0, -1.8, -1.3), (3.03, 1.8, 1.3), (points, 3))
    fields = tuple(CloudField(name, 4 * n, 7) for n, name in enumerate("xyz"))
    return Cloud(0, "lidar", points, 1, fields, values.strides[0], values.nbytes, False, values.tobytes())


class _Robot:
    def __init__(self, publishers: Publishers) -> None:
        self.clouds = 0
        self._publishers = publishers
        self._ticks = 0
        self._jpegs = [
            encode_jpeg(np.asarray(cv2.resize(shot, _SIZE), np.uint8)) for shot in photographs().values()
        ]
        mounts = [
            Transform(1, "base_link", "camera_optical", (0.0, 0.0, 1.0), _FORWARD),
            Transform(1, "base_link", "lidar", (0.0, 0.0, 1.1), _LEVEL),
        ]
        publishers.publish(Message("/tf_static", _TF, 0, mounts))

    def film(self, seconds: float, cloud: Cloud | None) -> None:
        start = time.monotonic()
        for tick in range(round(seconds * RATE)):
            time.sleep(max(start + tick / RATE - time.monotonic(), 0))
            for message in self._messages(time.time_ns(), cloud):
                self._publishers.publish(message)
            self._ticks += 1
            self.clouds += cloud is not None

    def _messages(self, stamp_ns: int, cloud: Cloud | None) -> Iterator[Message]:
        along = Transform(stamp_ns, "odom", "base_link", (0.0, 0.3 * self._ticks / RATE, 0.0), _LEVEL)
        yield Message("/tf", _TF, 0, [along])
        k = (500.0, 0.0, 319.5, 0.0, 500.0, 239.5, 0.0, 0.0, 1.0)
        info = Calibration(
            stamp_ns, "camera_optical", *_SIZE, "plumb_bob", (), k, (0.0,) * 9, (0.0,) * 12, (0, 0), Region()
        )
        yield Message("/camera/camera_info", "sensor_msgs/msg/CameraInfo", 0, info)
        jpeg = self._jpegs[self._ticks // RATE % len(self._jpegs)]
        picture = CompressedImage(stamp_ns, "camera_optical", "jpeg", jpeg)
        yield Message(_CAMERA, "sensor_msgs/msg/CompressedImage", 0, picture)
        if cloud:
            yield Message(_CLOUD, CLOUD_TYPE, 0, replace(cloud, stamp_ns=stamp_ns))
