"""Checks ROS, the built interfaces and the cameras."""

import os
from collections.abc import Iterator, Sequence
from typing import Literal

from shallowstream_ros.cli.doctor.check import Check
from shallowstream_ros.faults import first_line
from shallowstream_ros.settings import MAX_TOPICS, Settings

_LARGE_MESSAGE = 500_000
"""Bytes past which Fast DDS's default shared-memory segment overflows."""
_MENDS = {
    "pose": "to know where things were, publish tf, or set tf_topic or pose_topic: see docs/positions.md",
    "mount": "for positions, publish tf from the robot's frame to the camera's",
    "calibration": "for positions, publish a camera_info that is calibrated for these pictures",
    "range": "for positions, set the node's depth_topics, and check them here with --depth-topics",
}


def check_ros(topics: Sequence[str], seconds: int, settings: Settings) -> Iterator[Check]:
    try:
        from shallowstream_ros.ros.tools import install
    except ImportError as error:
        # The library and most commands work without ROS.
        sourced = bool(os.environ.get("ROS_DISTRO"))
        mend = (
            "run `./run install`, or make your environment from ROS's Python with --system-site-packages"
            if sourced
            else "for the node, source /opt/ros/*/setup.bash or use `./run exec`"
        )
        yield Check("ros", "fail" if sourced or topics else "warn", first_line(error), mend)
        return
    if fault := install.interfaces_fault():
        yield Check("interfaces", "fail", fault, "run `colcon build`, then `source install/setup.bash`")
        return
    yield Check("interfaces", "ok", "built")
    if not install.has_tf():
        yield Check("tf", "warn", "tf2_msgs is not installed", "install it, or set pose_topic")
    yield from _graph(topics, seconds, settings)


def _graph(topics: Sequence[str], seconds: int, settings: Settings) -> Iterator[Check]:
    from shallowstream_ros.ros.confinement import CannotConfineError, reaching
    from shallowstream_ros.ros.tools.geometry import inspect_geometry
    from shallowstream_ros.ros.tools.graph import inspect_graph

    remote_access = settings.remote_access
    try:
        with reaching(remote_access):
            graph = inspect_graph(topics, seconds)
            sizes = {camera.topic: camera.size for camera in graph.cameras if camera.size}
            sizes = dict(list(sizes.items())[:MAX_TOPICS])
            geometry = inspect_geometry(settings, sizes, seconds) if sizes else {}
    except CannotConfineError as error:
        yield Check("access", "fail", str(error))
        return
    elsewhere = ""
    if remote_access == "none":
        yield Check("access", "ok", "remote_access is none: other computers are neither heard nor let in")
        elsewhere = (
            "; for one on another computer, give the node remote_access:=read, and this --remote-access read"
        )
    where = f"{os.environ.get('ROS_DISTRO', 'ROS 2')} on {graph.middleware}, domain {graph.domain}"
    yield Check("ros", "ok", f"{where}; shallowstream nodes: {', '.join(graph.nodes) or 'none'}")
    if not graph.cameras:
        mend = f"start one, and check ROS_DOMAIN_ID{elsewhere}"
        yield Check("cameras", "warn", "no camera topic is published", mend)
    bad: Literal["warn", "fail"] = "fail" if topics else "warn"
    for camera in graph.cameras:
        name = f"camera {camera.topic}"
        detail = (
            f"{camera.type_name}, {'reliable' if camera.reliable else 'best effort'}, {camera.rate:.1f} Hz"
        )
        detail += f", {camera.size[0]}x{camera.size[1]}" if camera.size else ""
        large = "use its compressed topic, or see 'Large images' in docs/robot.md"
        if camera.problem:
            yield Check(name, bad, camera.problem, "choose a colour or mono topic: see docs/inputs.md")
        elif not camera.published:
            mend = (
                f"start its driver, or choose among those published: {', '.join(graph.published) or 'none'}"
            )
            yield Check(name, bad, "nothing publishes it", mend + elsewhere)
        elif not camera.rate:
            yield Check(name, bad, f"{detail}: no frame in {seconds} s", f"check its driver, or {large}")
        elif not camera.reliable and camera.message_bytes > _LARGE_MESSAGE:
            yield Check(name, "warn", f"{detail}: large best-effort images are often lost", large)
        else:
            yield Check(name, "ok", detail)
        for part, (found, text) in geometry.get(camera.topic, {}).items():
            yield Check(
                f"{part} of {camera.topic}", "ok" if found else "warn", text, "" if found else _MENDS[part]
            )
