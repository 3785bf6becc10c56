"""Checks ROS, the built interfaces and the cameras."""

import os
from collections.abc import Iterator, Sequence
from typing import Literal

from shallowstream_ros.cli.doctor.check import Check
from shallowstream_ros.faults import first_line

_LARGE_MESSAGE = 500_000
"""Bytes past which Fast DDS's default shared-memory segment overflows."""


def check_ros(topics: Sequence[str], seconds: int, remote_access: str) -> Iterator[Check]:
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
    yield from _graph(topics, seconds, remote_access)


def _graph(topics: Sequence[str], seconds: int, remote_access: str) -> Iterator[Check]:
    from shallowstream_ros.ros.confinement import CannotConfineError, reaching
    from shallowstream_ros.ros.tools.graph import inspect_graph

    try:
        with reaching(remote_access):
            graph = inspect_graph(topics, seconds)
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
