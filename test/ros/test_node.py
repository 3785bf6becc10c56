"""The node's life: transitions, restarts, faults and signals."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from ros.robot import DESCRIBE, Running, new_picture, next_stamp, raw, until
from sensor_msgs.msg import Image

from shallowstream_ros.errors import EmptyError, NotReadyError, ShallowStreamError
from shallowstream_ros.requests import Query, Scope, Search
from shallowstream_ros.ros.client import Client

EVERYTHING = Search(max_results=1000)


def change(robot, node, name):
    transition = Transition(id=getattr(Transition, f"TRANSITION_{name.upper()}"))
    return robot.call(ChangeState, f"/{node.name}/change_state", transition=transition).success


def assert_ends_cleanly(node, number):
    node.process.send_signal(number)
    node.process.send_signal(number)  # as ros2 launch does
    assert node.process.wait(120) == 0
    assert "Traceback" not in node.output()


def test_the_lifecycle_from_unconfigured_to_a_signal_while_idle(tiny_model, robot, tmp_path):
    parameters = {"model": str(tiny_model), "memory_dir": str(tmp_path), "autostart": False}
    with Running("managed", parameters) as node:
        assert node.part("engine", "ros2 lifecycle set /managed configure").level == 1
        with pytest.raises(NotReadyError, match="not configured"):
            node.client.ask("Anything?")
        assert not change(robot, node, "activate")

        assert change(robot, node, "configure")
        node.client.wait_until_ready()
        with pytest.raises(EmptyError):
            node.client.ask("Anything?")
        assert change(robot, node, "activate")
        camera = robot.publisher(Image, "/image_raw")
        camera.publish(raw(next_stamp()))
        node.part("camera /image_raw", indexed=1)
        node.client.watch("a cat")

        assert change(robot, node, "deactivate")
        until(lambda: not camera.get_subscription_count())
        node.part("engine", "inactive")
        (frame,) = node.client.ask("What did you see?").evidence

        assert change(robot, node, "cleanup")
        with pytest.raises(NotReadyError):
            node.client.search("anything")
        assert change(robot, node, "configure")
        assert change(robot, node, "activate")
        node.client.wait_until_ready()
        assert [item.stamp_ns for item in node.client.search(EVERYTHING).evidence] == [frame.stamp_ns]
        assert [watch.condition for watch in node.client.watch()] == ["a cat"]
        assert robot.call(GetState, "/managed/get_state").current_state.label == "active"
        assert_ends_cleanly(node, signal.SIGTERM)


def test_a_fault_passes_history_thins_and_a_signal_ends_an_answer(tiny_model, robot, tmp_path):
    blocked = tmp_path / "memory"
    blocked.write_text("a file where the folder should be")
    parameters = {"model": str(tiny_model), "memory_dir": str(blocked), "max_size_mb": 1, "max_rate": 60}
    with Running("troubled", parameters) as node:
        assert node.part("engine", str(blocked), state="failed").level == 2
        with pytest.raises(NotReadyError, match="memory"):
            node.client.ask("Anything?")
        blocked.unlink()
        assert node.part("engine", state="ready").level == 0

        camera = robot.publisher(Image, "/image_raw")

        def thinning():
            grain = np.random.default_rng(0).integers(0, 128, (512, 768, 3), np.uint8)  # for a large JPEG
            camera.publish(raw(next_stamp(), new_picture().repeat(8, 0).repeat(8, 1) // 2 + grain))
            time.sleep(0.1)
            return "raise max_size_mb" in node.part("memory").message

        until(thinning)
        assert int(node.part("memory").values["thinned_keyframes"]) > 0

        pieces = []
        with Client("troubled") as client, ThreadPoolExecutor(1) as pool:
            asking = pool.submit(
                client.ask, Query(DESCRIBE, scope=Scope(last_seconds=1e9), max_tokens=1024), pieces.append
            )
            until(lambda: pieces)
            assert_ends_cleanly(node, signal.SIGINT)
            with pytest.raises(ShallowStreamError, match=r"cancelled|went away"):
                asking.result()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_loading(tiny_model, number):
    with Running("loading", {"model": str(tiny_model)}) as node:
        until(lambda: "the model is loading" in node.output())
        assert_ends_cleanly(node, number)


def test_a_wrong_model_is_an_error_and_the_node_stays_up(tmp_path):
    with Running("wrong", {"model": str(tmp_path)}) as node:
        fault = node.part("engine", state="failed")
        assert fault.level == 2
        with pytest.raises(NotReadyError) as refusal:
            node.client.search("anything")
        assert fault.message in str(refusal.value)


def test_the_executable_names_a_python_that_lacks_the_libraries():
    script = Path(__file__).resolve().parents[2] / "scripts/node"
    ended = subprocess.run([sys.executable, "-S", script], capture_output=True, text=True, check=False)
    assert ended.returncode == 1
    assert ended.stderr.startswith(f"shallowstream: {sys.executable} cannot start the node: No module named")
