"""Every test here uses real rclpy over DDS, on this machine only."""

import pytest


class NeedsRos(pytest.Module):
    def collect(self):
        pytest.importorskip("shallowstream_ros.srv", reason="the ROS package is not built; use ./run test")
        return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    return NeedsRos.from_parent(parent, path=module_path)


@pytest.fixture(scope="session", autouse=True)
def _private_domain():
    from shallowstream_ros.ros.tools.process import loopback

    with loopback():
        yield


@pytest.fixture
def robot():
    from ros.robot import Robot

    with Robot() as robot:
        yield robot


@pytest.fixture(scope="session")
def shared_node(tiny_model, tiny_glance, tmp_path_factory):
    """One node on the tiny model. Each test that counts frames has a camera topic to itself."""
    from ros.robot import CAMERAS, Running

    parameters = {
        "model": str(tiny_model),
        "glance_model": str(tiny_glance),
        "cpu_share": 1,
        "memory_dir": str(tmp_path_factory.mktemp("memory")),
        "image_topics": CAMERAS,
        "rotation": "sideways=90",
        "pose_topic": "shared/odom",  # other tests publish their own robots on /odom and /tf
        "tf_topic": "shared/tf",
        "max_rate": 50,
        "wheel_radius": 2,
    }
    with Running("shared", parameters, ["-r", "renamed:=/elsewhere"]) as node:
        node.wait_until_ready()
        yield node


@pytest.fixture(scope="session")
def stocked_node(shared_node):
    """The same node, with three posed keyframes from /front, taken at x = 0, 10 and 20."""
    from ros.robot import Robot

    with Robot() as robot:
        shared_node.stamps = shared_node.stock(robot, "/front")
    return shared_node
