"""Listens to cameras as the node would, for `shallowstream doctor` to say what can be placed."""

import time
from collections import deque
from collections.abc import Mapping

from rclpy.node import Node

from shallowstream_ros.inputs import findings
from shallowstream_ros.inputs.findings import Finding
from shallowstream_ros.inputs.names import content_of
from shallowstream_ros.inputs.poses import only_fixes
from shallowstream_ros.inputs.records import CLOUD_TYPE, FIX_TYPE, IMAGE_TYPES
from shallowstream_ros.inputs.sight import Snapshot
from shallowstream_ros.ros.connection import helper_node
from shallowstream_ros.ros.node.subscriptions import Subscriptions, check_topics
from shallowstream_ros.ros.spinner import Spinner
from shallowstream_ros.ros.topics import topics_of
from shallowstream_ros.settings import Settings
from shallowstream_ros.types import Frame

_DISCOVERY = 2.0
_KEPT = 8  # frames of each camera; the oldest of them has had time for its pose and depth to come


def inspect_geometry(
    settings: Settings, sizes: Mapping[str, tuple[int, int]], seconds: float
) -> dict[str, dict[str, Finding]]:
    """Return the findings for each of these cameras that sends a frame. `sizes` are their pictures'."""
    spinner = Spinner()
    node = helper_node(spinner, "doctor")
    snapshots: dict[str, deque[Snapshot]] = {}

    def note(frame: Frame) -> None:
        if snapshot := inputs.stream(frame.camera).snapshot:
            snapshots.setdefault(frame.camera, deque(maxlen=_KEPT)).append(snapshot)

    try:
        settings = settings.replace(image_topics=list(sizes))
        check_topics(node, settings)
        inputs = Subscriptions(node, settings, note)
        node.create_timer(0.1, inputs.poll)
        spinner.start(node)
        time.sleep(_DISCOVERY + seconds)
        fixes, unnamed = only_fixes(topics_of(node, {FIX_TYPE})), _unnamed_range(node)
    finally:
        spinner.close()
    report = {}
    for camera, recent in snapshots.items():
        sight, snapshot = inputs.stream(camera).sight, recent[len(recent) // 2 - 1]
        pose = findings.pose_finding(snapshot)
        report[camera] = {
            "pose": pose
            if pose.found
            else Finding(False, (inputs.pose_source(camera).problem or pose.text) + fixes),
            "mount": findings.mount_finding(sight, snapshot),
            "calibration": findings.calibration_finding(sight, snapshot, sizes[camera]),
            "range": findings.range_finding(sight, snapshot) if sight.pairings else unnamed,
        }
    return report


def _unnamed_range(node: Node) -> Finding:
    images = [topic for topic in topics_of(node, IMAGE_TYPES) if content_of(topic) == "depth"]
    published = ", ".join([*images, *topics_of(node, {CLOUD_TYPE})]) or "none"
    return Finding(
        False, f"depth_topics names none for it (depth and clouds that are published: {published})"
    )
