"""A cloud, a jump of the map, an optimised path, lost odometry and other maps, through the node over DDS."""

import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from engine.placing import HEAD, LENS, MOUNT, error, red_box, shoot
from geometry_msgs.msg import PoseStamped
from inputs.scene import COLOUR, DEPTH, TO_OPTICAL, cloud_row, link, motion, odometry_row, path_row, scan
from inputs.writers import write_mcap
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from ros.robot import InNamespace, Running, until
from ros.test_commands import shallowstream

from shallowstream_ros import Find, open_source
from shallowstream_ros.ros.tools.install import has_tf
from shallowstream_ros.ros.tools.player import Player
from shallowstream_ros.ros.tools.publishers import Publishers
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.views import load_views
from shallowstream_ros.types import SECOND

pytestmark = pytest.mark.skipif(not has_tf(), reason="tf2_msgs is not installed; ./run builds its type")

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/go_to.py"
BASE, LIDAR = motion(0.5, 0.6, yaw=5), motion(-0.2, 0.1, 0.7, yaw=120)


def bag(tmp_path, rows, **options):
    path = tmp_path / f"{len(list(tmp_path.iterdir()))}.mcap"
    return open_source(write_mcap(path, sorted(rows, key=lambda row: row[1])), **options)


def ball(folder):
    """Return the position that the first keyframe gives the ball, or a far one."""
    with Store(folder, read_only=True) as store:
        for key, view in load_views(store, store.ids()[:1]).items():
            return view.place(red_box(store, store.keyframes([key])[0])) or (99, 99, 99)
    return 99, 99, 99


def standing(start, fix):
    rows = [MOUNT, link(1, "base_link", "lidar", LIDAR, "/tf_static")]
    for seconds in np.arange(start, start + 1.0, 0.1):
        rows += [link(seconds, "map", "odom", fix), link(seconds, "odom", "base_link", BASE)]
        rows += [
            *shoot(seconds, BASE @ HEAD @ TO_OPTICAL, depth=False),
            cloud_row(seconds, scan(BASE @ LIDAR)),
        ]
    return rows


def test_a_lidar_a_jump_a_path_and_another_map(tiny_model, robot, tmp_path):
    folder = tmp_path / "memory"
    parameters = {"model": str(tiny_model), "memory_dir": str(folder), "image_topics": COLOUR}
    parameters |= {"depth_topics": "/points", "trajectory_topic": "/optimised"}
    camera = (BASE @ HEAD)[:3, 3]
    with InNamespace("/rover", "shallowstream", parameters) as node:
        node.wait_until_ready()
        with Player(bag(tmp_path, standing(100, motion(8.0)) + standing(101, np.eye(4)))) as player:
            player.wait_for_listeners()
            playing = player.play()
            while next(playing) < 0.85:
                pass
            geometry = node.part(f"geometry {COLOUR}", "things get positions").values
            assert error(np.subtract(ball(folder), (8, 0, 0)), camera) < 0.1
            list(playing)
            until(lambda: error(ball(folder), camera) < 0.1)
        assert geometry["pose"] == "from /tf, in map"
        assert geometry["calibration"] == "from /camera/color/camera_info, plumb_bob"
        assert geometry["range"] == "from /points, projected into the picture"
        assert node.client.find(Find()).sightings[0].goal.position == pytest.approx(BASE[:3, 3], abs=0.01)

        goals = []
        robot.do(
            robot.node.create_subscription,
            PoseStamped,
            "/rover/goal_pose",
            lambda goal: goals.append(goal),
            1,
        )
        go = [sys.executable, EXAMPLE, "", "--ros-args", "-r", "__ns:=/rover"]
        subprocess.run(go, check=True)
        assert until(lambda: goals)[0].pose.position.x == pytest.approx(0.5, abs=0.01)

        path = path_row(102.5, [(100, motion(y=2.0) @ BASE), (102, motion(y=2.0) @ BASE)])
        with Player(
            bag(tmp_path, [*standing(102, np.eye(4)), path], trajectory_topic="/optimised")
        ) as player:
            player.wait_for_listeners()
            list(player.play())
            node.part("trajectory /optimised", "keyframes follow it", used=1)
        until(lambda: error(np.subtract(ball(folder), (0, 2, 0)), camera) < 0.1)

        upstairs = Parameter("map_id", value="upstairs").to_parameter_msg()
        assert (
            robot.call(SetParameters, f"{node.name}/set_parameters", parameters=[upstairs])
            .results[0]
            .successful
        )
        seen = node.client.find(Find()).sightings[0]
        assert (seen.goal, seen.no_goal) == (None, "it was seen in the map 'default', not in 'upstairs'")


def test_lost_odometry_a_restart_and_a_wrong_calibration(tiny_model, tmp_path):
    rows = [MOUNT]
    for n in range(3):
        base = BASE @ motion(0.3 * n)
        rows += [odometry_row(100 + n + step, None if n == 1 else base) for step in (-0.4, -0.1, 0.1, 0.4)]
        rows += shoot(100 + n, base @ HEAD @ TO_OPTICAL)
    folder = tmp_path / "memory"
    parameters = {"model": str(tiny_model), "memory_dir": str(folder), "image_topics": COLOUR}
    parameters |= {"depth_topics": DEPTH, "pose_topic": "/odom"}
    with Running("lost", parameters) as node, Player(bag(tmp_path, rows)) as player:
        node.wait_until_ready()
        player.wait_for_listeners()
        list(player.play())
        node.part("pose", keyframes=3, posed_keyframes=2, no_pose="1: /odom says that it is lost")
        until(lambda: error(ball(folder), (BASE @ HEAD)[:3, 3]) < 0.1)
        assert any(seen.goal for seen in node.client.find(Find()).sightings)
    with Running("lost", parameters) as node:
        node.wait_until_ready()
        posed = [seen for seen in node.client.find(Find()).sightings if seen.evidence.pose]
        assert {(seen.goal, "in odom before a restart" in seen.no_goal) for seen in posed} == {(None, True)}

        # The camera comes back with the calibration of a picture of half the size.
        rows = [MOUNT]
        for seconds in (200.0, 200.2, 200.4):
            info = LENS.info(seconds, k=np.array([65, 0, 50, 0, 65, 37, 0, 0, 1]))
            rows += [odometry_row(seconds, BASE), info, *shoot(seconds, BASE @ HEAD @ TO_OPTICAL)[1:]]
        with Player(bag(tmp_path, rows)) as player:
            player.wait_for_listeners()
            list(player.play())
            part = node.part(f"geometry {COLOUR}", "lack positions: the calibration cannot be for")
        assert (part.level, part.values["pose"]) == (1, "from /odom, in odom")


def test_doctor_says_where_each_part_of_a_cameras_geometry_comes_from(tiny_model, robot, tmp_path):
    rows = standing(100, np.eye(4))
    rows = [("/camera_camera_info", *row[1:]) if "info" in row[0] else row for row in rows]
    source = bag(tmp_path, rows)
    publishers = robot.do(Publishers, robot.node, source.cameras)
    moment = [message for message in source.messages() if message.log_ns <= 100 * SECOND]

    def publish():
        now_ns = time.time_ns()
        for message in moment:
            if isinstance(message.record, list):
                record = [replace(transform, stamp_ns=now_ns) for transform in message.record]
            else:
                record = replace(message.record, stamp_ns=now_ns)
            publishers.publish(replace(message, record=record))

    robot.do(robot.node.create_timer, 0.2, publish)
    options = ["--model", tiny_model, "--glance-model=none", "--memory", tmp_path, "--depth-topics=/points"]
    checks = json.loads(shallowstream("doctor", "--json", *options).stdout)["checks"]
    assert {
        c["name"].split()[0]: (c["result"], c["detail"]) for c in checks if f" of {COLOUR}" in c["name"]
    } == {
        "pose": ("ok", "from /tf, in map"),
        "mount": ("ok", "camera_optical on base_link, with optical axes (by its name)"),
        "calibration": ("ok", "from /camera_camera_info, plumb_bob"),
        "range": ("ok", "from /points, projected into the picture"),
    }
