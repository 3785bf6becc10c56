"""The commands that use ROS: replay and doctor."""

import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from ros.robot import BEST_EFFORT, new_picture, next_stamp, raw
from sensor_msgs.msg import Image

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/shallowstream"


def shallowstream(*args, env=None):
    command = [sys.executable, SCRIPT, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, env=env)


def test_replay_plays_a_folder_to_the_node(shared_node, tmp_path):
    for number in range(3):
        cv2.imwrite(str(tmp_path / f"{number}.png"), new_picture())
    ended = shallowstream("replay", tmp_path, "--rate", 10, "--json")
    assert json.loads(ended.stdout) == {"image_topics": ["/images"], "pose_topic": "", "frames": 3}
    shared_node.part("camera /images", received=3, indexed=3)


def test_replay_refuses_in_one_line(tmp_path):
    ended = shallowstream("replay", tmp_path / "missing")
    assert ended.returncode
    assert ended.stderr.count("\n") == 1
    assert "does not exist" in ended.stderr


def test_doctor_describes_cameras_and_fails_on_a_missing_one(tiny_model, tiny_glance, robot, tmp_path):
    small, large = (robot.publisher(Image, name, BEST_EFFORT, heard=False) for name in ("/small", "/large"))
    picture = np.zeros((420, 400, 3), np.uint8)
    robot.do(robot.node.create_timer, 0.1, lambda: small.publish(raw(next_stamp())))
    robot.do(robot.node.create_timer, 0.1, lambda: large.publish(raw(next_stamp(), picture)))
    topics = ["--topic=small", "--topic=/large", "--topic=/typo"]
    ended = shallowstream(
        "doctor",
        "--json",
        "--model",
        tiny_model,
        "--glance-model",
        tiny_glance,
        "--memory",
        tmp_path,
        *topics,
    )
    checks = {check["name"]: check for check in json.loads(ended.stdout)["checks"]}
    assert ended.returncode == 1
    assert [name for name, check in checks.items() if check["result"] == "fail"] == ["camera /typo"]
    assert "/large, /small" in checks["camera /typo"]["mend"]
    assert "remote_access:=read" in checks["camera /typo"]["mend"]
    assert checks["camera /small"]["detail"].startswith("sensor_msgs/msg/Image, best effort, ")
    assert checks["camera /small"]["detail"].endswith(" Hz, 96x64")
    assert checks["camera /large"]["result"] == "warn"
    assert {checks[name]["result"] for name in ("model", "glance model", "profile", "interfaces", "ros")} == {
        "ok"
    }


def test_doctor_says_how_to_mend_an_unbuilt_package(tmp_path):
    (tmp_path / "file").touch()
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(path for path in sys.path if "/install/" not in path)}
    ended = shallowstream("doctor", "--model", tmp_path, "--memory", tmp_path / "file", env=env)
    assert ended.returncode == 1
    assert "-> run `colcon build`" in ended.stdout
    assert "fail model: " in ended.stdout
    assert "fail disk: " in ended.stdout
    assert "Traceback" not in ended.stderr
