"""What a node refuses: losses under `remote_access: read`, a namesake, and a second publisher."""

import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from ros.robot import Robot, Running, next_stamp, raw, until
from ros.test_node import change
from ros.test_parameters import set_parameter
from sensor_msgs.msg import Image

from shallowstream_ros import Place, Pose, Scope, Search, Watch, msg, srv
from shallowstream_ros.errors import InvalidError, NotReadyError
from shallowstream_ros.ros.client import Client
from shallowstream_ros.ros.connection import count_nodes

HERE = Pose("map", (1.0, 0.0, 0.0))


@pytest.fixture(scope="module")
def node(tiny_model):
    parameters = {"model": str(tiny_model), "image_topics": ["gate", "twice"], "pose_topic": "odom"}
    with Running("reading", {**parameters, "remote_access": "read", "max_size_mb": 100}) as node:
        node.wait_until_ready()
        with Robot() as robot:
            node.stock(robot, "/gate")
        yield node


def kept(node, camera):
    found = node.client.search(Search(scope=Scope(cameras=[camera]), max_results=100))
    return sorted(item.stamp_ns for item in found.evidence)


def test_reading_refuses_to_forget(node):
    for arguments in ({"everything": True}, {"scope": Scope(cameras=["gate"])}):
        with pytest.raises(InvalidError, match="forgetting is refused, since remote_access is read"):
            node.client.forget(**arguments)
    with pytest.raises(InvalidError, match="thinning is refused, since remote_access is read"):
        node.client.thin(1)
    assert len(kept(node, "gate")) == 3


def test_reading_adds_places_and_watches_and_takes_none_away(node):
    places = node.client.place(Place("Dock B", HERE))
    for request in (Place("Dock B", remove=True), Place(" dock  b", HERE, radius=9)):
        with pytest.raises(InvalidError, match="a place is refused"):
            node.client.place(request)
    assert node.client.place() == places

    watch = Watch("cat", "a cat", cameras=["gate"])
    for _ in range(2):
        node.client.watch(watch)
    for request in (Watch("cat"), Watch("cat", "a dog", cameras=["gate"]), Watch("cat", "a cat")):
        with pytest.raises(InvalidError, match="a watch is refused"):
            node.client.watch(request)
    assert [alert.condition for alert in node.client.watch()] == ["a cat"]


@pytest.mark.parametrize(
    ("name", "less", "more"),
    [
        ("max_size_mb", 50, 200),
        ("max_rate", 0.5, 2),
        ("queue_length", 1, 16),
        ("cpu_share", 0, 1),
        ("prefill", "lazy", "all"),
    ],
)
def test_reading_lets_a_parameter_keep_more_and_never_less(node, robot, name, less, more):
    assert "remote_access is read" in set_parameter(robot, name, less, "reading").reason
    assert set_parameter(robot, name, more, "reading").successful


def test_reading_cannot_be_stopped_or_opened_further(node, robot):
    assert not set_parameter(robot, "remote_access", "write", "reading").successful
    assert not change(robot, node, "deactivate")
    assert not change(robot, node, "active_shutdown")
    mixed = Transition(id=Transition.TRANSITION_ACTIVATE, label="deactivate")
    assert not robot.call(ChangeState, "/reading/change_state", transition=mixed).success
    assert "a transition that stops recording is refused" in node.output()


def test_a_camera_keeps_to_its_first_publisher_and_names_the_other(node, robot):
    first = robot.publisher(Image, "/twice")
    with Robot() as neighbour:
        second = neighbour.publisher(Image, "/twice")
        node.part(
            "camera /twice", f"follows /{robot.node.get_name()}, and ignores /{neighbour.node.get_name()}"
        )
        stamps = []
        for _ in range(3):
            second.publish(raw(next_stamp()))
            stamps.append(next_stamp())
            first.publish(raw(stamps[-1]))
        node.part("camera /twice", received=3, indexed=3)
    until(lambda: "ignores" not in node.part("camera /twice").message)
    stamps.append(next_stamp())
    first.publish(raw(stamps[-1]))
    node.part("camera /twice", received=4, indexed=4)
    assert kept(node, "twice") == stamps


def test_two_nodes_of_one_name_are_refused(stocked_node, robot):
    with Running("shared", {"autostart": False}), Client("shared", wait=1) as client:
        stocked_node.part("engine", "another node is called /shared")
        until(lambda: count_nodes(client._connection._node, "/shared") == 2)  # each discovers at its own pace
        with pytest.raises(NotReadyError, match=r"2 nodes in ROS domain \d+ are called /shared"):
            client.forget(everything=True)
        # A plain service call gets to both, so each refuses for itself.
        status = robot.call(srv.Forget, "/shared/forget", everything=True).status
        assert status.code == msg.Status.INVALID
    assert len(kept(stocked_node, "front")) == 3


def test_a_node_that_was_restarted_is_not_its_own_namesake(robot):
    for _ in range(2):
        with Running("restarted", {"autostart": False}):
            until(lambda: count_nodes(robot.node, "/restarted"))
            assert robot.call(GetState, "/restarted/get_state").current_state.label == "unconfigured"
            assert count_nodes(robot.node, "/restarted") == 1
