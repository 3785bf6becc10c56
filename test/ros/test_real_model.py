"""The whole job: the default model, in its own process, watches a patrol over DDS and is asked about it."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from geometry_msgs.msg import PoseStamped
from inputs.writers import header, image, write_mcap
from ros.robot import LATCHED, Running, until

from shallowstream_ros import msg
from shallowstream_ros.inputs.photographs import photographs
from shallowstream_ros.inputs.source import open_source
from shallowstream_ros.requests import Query, Watch
from shallowstream_ros.ros.tools import live
from shallowstream_ros.ros.tools.soak import _panned
from shallowstream_ros.types import SECOND

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/go_to.py"
CAMERA, POSE = "/camera/image_raw/compressed", "/robot_pose"
STATIONS = {
    "motorcycle": (2.0, 0.0),
    "cat": (6.0, 1.0),
    "coffee": (9.0, 4.0),
    "astronaut": (6.0, 8.0),
    "rocket": (1.0, 7.0),
}
STAY, RATE, FRAMES = 4, 5, 100


def patrol():
    """The robot stays at each photograph. For half of that time it drives on, and its camera pans."""
    pictures = photographs()
    for station, (name, (x, y)) in enumerate(STATIONS.items()):
        for step in range(STAY * RATE):
            seconds, pan = 100 + station * STAY + step / RATE, min(2 * step / (STAY * RATE), 1)
            pose = {"position": {"x": x + 0.3 * pan, "y": y}, "orientation": {"w": 1.0}}
            yield (
                POSE,
                seconds,
                "geometry_msgs/msg/PoseStamped",
                {"header": header(seconds, "map"), "pose": pose},
            )
            yield image(seconds, topic=CAMERA, data=_panned(pictures[name], pan, (640, 480)), label="jpeg")


@pytest.fixture(scope="module")
def run(real_model, tmp_path_factory):
    bag = write_mcap(tmp_path_factory.mktemp("patrol") / "bag.mcap", patrol())
    parameters = {"image_topics": CAMERA, "pose_topic": POSE, "queue_length": 32, "timeout": 600}
    with Running(
        "real", {"model": real_model, "glance_model": "", "max_rate": 0.5, "threads": 0, **parameters}
    ) as node:
        node.wait_until_ready()
        node.client.watch(Watch("pet", "a cat"))

        def ask_meanwhile(_):
            return node.client.ask(Query("What animal is in view right now?", ["a dog", "a cat", "a horse"]))

        playback = live.play(open_source(bag), [1.4 * STAY], ask_meanwhile)
        counts = node.part(f"camera {CAMERA}", received=FRAMES, queued=0).values
        yield SimpleNamespace(node=node, playback=playback, counts=counts)


def station_of(run, evidence):
    return list(STATIONS)[int((evidence.stamp_ns - run.playback.first_stamp_ns) / SECOND / STAY)]


def test_a_frame_long_out_of_view_gives_the_answer(run):
    answer = run.node.client.ask("What colour was the motorcycle you saw earlier?")
    best = answer.evidence[0]
    assert "red" in answer.text.lower()
    assert (answer.retrieved, answer.found, best.recent) == (True, True, False)
    assert station_of(run, best) == "motorcycle"
    assert best.pose.position[:2] == pytest.approx(STATIONS["motorcycle"], abs=0.31)


def test_a_question_is_served_while_frames_keep_coming(run):
    (answer,) = run.playback.results
    assert "cat" in answer.text.lower()
    assert "cat" in {station_of(run, item) for item in answer.evidence}
    assert answer.indexed_until_ns < run.node.client.search("").indexed_until_ns
    assert int(run.counts["skipped"]) + int(run.counts["indexed"]) == run.playback.frames == FRAMES


def test_a_late_subscriber_hears_that_the_watch_has_ended(run, robot):
    alerts = robot.listen(msg.Alert, "/real/alerts", LATCHED)
    until(lambda: alerts and not alerts[-1].active)
    assert (alerts[-1].name, alerts[-1].condition) == ("pet", "a cat")
    assert alerts[-1].evidence.camera == CAMERA


def test_the_example_sends_the_place_to_nav2(run, robot):
    goals = []
    robot.do(robot.node.create_subscription, PoseStamped, "/goal_pose", lambda goal: goals.append(goal), 1)
    subprocess.run([sys.executable, EXAMPLE, "a cup of coffee", "real"], check=True)
    (goal,) = until(lambda: goals)
    assert goal.header.frame_id == "map"
    assert (goal.pose.position.x, goal.pose.position.y) == pytest.approx(STATIONS["coffee"], abs=0.31)
