"""What another computer can reach. Each test has a control that is open, to show that the probe works."""

import re
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import cv2
import pytest
from ros.network import PEER, two_computers
from ros.robot import new_picture, until

from shallowstream_ros.ros import confinement

ROOT = Path(__file__).resolve().parents[2]
IDLE = {"autostart": False}
"""A node that loads no model still replies, with NOT_READY."""


@pytest.fixture
def computers():
    with two_computers() as pair:
        yield pair


@pytest.fixture
def large_images(tmp_path):
    """The profile that the manual recommends, under the name that Fast DDS reads from the working folder."""
    profile = re.search(r"<profiles .*</profiles>", (ROOT / "docs/robot.md").read_text("utf-8"), re.DOTALL)[0]
    for name in ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml"):
        (tmp_path / name).write_text(profile)
    return str(tmp_path / name)


def wait_for_start(*nodes):
    for node in nodes:
        until(lambda node=node: "not configured" in node.output() or node.process.poll() is not None)
        assert node.process.poll() is None, node.output()


def test_only_its_own_machine_reaches_a_node_whatever_the_ros_settings(computers, large_images, tmp_path):
    robot, other = computers
    closed = {
        "plain": {},
        "peers": {"ROS_STATIC_PEERS": other.address, "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"},
        "profile": {
            "FASTRTPS_DEFAULT_PROFILES_FILE": large_images,
            "FASTDDS_BUILTIN_TRANSPORTS": "LARGE_DATA",
        },
        "folder": {"folder": tmp_path, "FASTDDS_DEFAULT_PROFILES_FILE": large_images},
    }
    with ExitStack() as stack:
        nodes = [stack.enter_context(robot.node(name, IDLE, **setup)) for name, setup in closed.items()]
        nodes.append(stack.enter_context(robot.node("open", {**IDLE, "remote_access": "write"})))
        wait_for_start(*nodes)
        names = ",".join(closed)
        for variables in ({}, {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}):
            assert robot.peer("reach", names, **variables)["replied"] == sorted(closed)
        for variables in ({}, {"ROS_STATIC_PEERS": robot.address}):
            assert other.peer("reach", "open", names, **variables) == {"replied": ["open"], "seen": ["open"]}


def test_a_discovery_server_on_the_robot_serves_only_the_robot(computers, tmp_path):
    robot, other = computers
    if not (program := shutil.which("fast-discovery-server")):
        pytest.skip("Fast DDS's discovery server is not installed")
    server = {"ROS_DISCOVERY_SERVER": f"{robot.address}:11811"}
    file = tmp_path / "client.xml"
    file.write_text(f"""<dds><profiles>
        <participant profile_name="client" is_default_profile="true"><rtps><builtin>
        <discovery_config><discoveryProtocol>SUPER_CLIENT</discoveryProtocol><discoveryServersList>
          <RemoteServer prefix="44.53.00.5f.45.50.52.4f.53.49.4d.41"><metatrafficUnicastLocatorList>
            <locator><udpv4><address>{robot.address}</address><port>11811</port></udpv4></locator>
          </metatrafficUnicastLocatorList></RemoteServer>
        </discoveryServersList></discovery_config></builtin></rtps></participant></profiles></dds>""")
    with (
        robot.running(program, "-i", 0, "-p", 11811),
        robot.node("closed", IDLE, **server) as closed,
        robot.node("profile", IDLE, FASTRTPS_DEFAULT_PROFILES_FILE=str(file)) as profile,
        robot.node("open", {**IDLE, "remote_access": "write"}, **server) as opened,
    ):
        wait_for_start(closed, profile, opened)
        assert robot.peer("reach", "closed,profile", **server)["replied"] == ["closed", "profile"]
        assert other.peer("reach", "open", "closed,profile", **server)["replied"] == ["open"]


@pytest.mark.parametrize(
    ("profile", "server", "words"),
    [
        ("<profiles/>", "10.0.0.2:11811", "the discovery server 10.0.0.2 is on another computer"),
        ("<profiles>", "", "profile.xml cannot be read"),
        ("<profiles><misspelt/></profiles>", "", "Fast DDS did not take the profile"),
    ],
)
def test_a_node_that_cannot_be_closed_does_not_start(computers, tmp_path, profile, server, words):
    (tmp_path / "profile.xml").write_text(profile)
    variables = {
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(tmp_path / "profile.xml"),
        "ROS_DISCOVERY_SERVER": server,
    }
    with computers[0].node("refusing", IDLE, **variables) as node:
        assert node.process.wait(120) == 1
        (line,) = [line for line in node.output().splitlines() if line.startswith("shallowstream: ")]
    assert words in line
    assert "remote_access:=read" in line


@pytest.mark.parametrize("middleware", ["rmw_cyclonedds_cpp", "rmw_zenoh_cpp"])
def test_another_middleware_is_refused_by_name(monkeypatch, middleware):
    monkeypatch.setattr(confinement, "get_rmw_implementation_identifier", lambda: middleware)
    with pytest.raises(confinement.CannotConfineError, match=middleware), confinement.closed_environment():
        pass


def test_a_neighbours_camera_of_the_same_name_is_not_remembered(computers, tiny_model):
    robot, other = computers
    parameters = {"model": str(tiny_model), "glance_model": "none", "threads": 1}
    with other.running(*PEER, "camera", 48), robot.node("closed", parameters) as closed:
        until(lambda: "if it is on another computer, set remote_access to read" in closed.output())
        with robot.running(*PEER, "camera", 64):
            assert robot.peer("widths", "closed") == [64]
            with robot.node("open", {**parameters, "remote_access": "read"}) as opened:
                assert other.peer("widths", "open") == [64]
                until(lambda: "follows /camera, and ignores /camera on another computer" in opened.output())


@pytest.mark.parametrize(("options", "heard"), [([], False), (["--remote-access", "write"], True)])
def test_a_replay_stays_on_its_machine(computers, tmp_path, options, heard):
    laptop, robot = computers
    for number in range(200):
        cv2.imwrite(str(tmp_path / f"{number}.png"), new_picture())
    replay = [sys.executable, ROOT / "scripts/shallowstream", "replay", tmp_path, "--no-wait", *options]
    with laptop.running(*replay), laptop.running(*PEER, "camera", 64):
        assert "/images" in laptop.peer("listen", "/images", "/image_raw")
        topics = robot.peer("listen", "/image_raw", "/images", ROS_STATIC_PEERS=laptop.address)
    assert topics == (["/image_raw", "/images"] if heard else ["/image_raw"])


def test_mcp_reaches_a_node_on_another_computer_only_with_remote_access(computers):
    pytest.importorskip("mcp")
    from agents.calls import command, connect

    robot, laptop = computers
    with robot.node("open", {**IDLE, "remote_access": "read"}) as node:
        wait_for_start(node)
        for options, words in [
            (["--remote-access", "read"], "not configured"),
            ([], "no node /open answers"),
        ]:
            server = command("--node", "open", *options)
            server.command, *server.args = [*laptop.prefix(), server.command, *server.args]
            server.env = laptop.environment()
            with connect(server, mode="legacy") as agent:
                assert words in agent.refusal("search")
