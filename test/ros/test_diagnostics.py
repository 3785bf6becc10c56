"""The wording of the diagnostics."""

import time

import numpy as np
import pytest
from ros.robot import Running, new_picture, next_stamp, raw, until
from ros.test_parameters import set_parameter
from sensor_msgs.msg import Image

from shallowstream_ros import Gap, Search
from shallowstream_ros.errors import TimedOutError
from shallowstream_ros.ros.node.diagnostics import OK, WARN, gap_values, things_verdict
from shallowstream_ros.types import SECOND


def test_only_a_growing_wait_for_the_search_for_things_is_warned_of():
    assert things_verdict([3, 0]) == (OK, "every keyframe has been searched")
    assert things_verdict([5000, 4900, 4902]) == (OK, "searching (4902 keyframes wait)")
    level, words = things_verdict([0, 20, 40])
    assert level == WARN and "falls behind (40 keyframes wait)" in words


def test_gaps_are_summed_by_cause():
    gaps = [
        Gap("/front", 0, 10 * SECOND, "thinned", missing=4.0),
        Gap("/rear", 20 * SECOND, 90 * SECOND, "silent", missing=70.0),
        Gap("/front", 30 * SECOND, 40 * SECOND, "thinned", missing=2.5),
    ]
    assert gap_values(gaps) == {
        "gaps": 3,
        "missing_s": "70.0: silent; 6.5: thinned",
        "newest_gap": "/rear from 20.0 to 90.0: silent",
    }
    assert gap_values([]) == {"gaps": 0, "missing_s": "", "newest_gap": ""}


def test_escape_sequences_do_not_reach_the_log():
    """The name comes out both in the engine's own log line and in the diagnostics'."""
    with Running("escaping", {"model": "/no/such\x1b[2Jmodel"}) as node:
        assert "such\\x1b[2Jmodel" in node.part("engine", state="failed").message
        until(lambda: node.output().count("such\\x1b[2Jmodel") >= 2)
        assert "\x1b[2J" not in node.output()


def test_a_full_memory_stops_says_so_and_carries_on_once_there_is_room(tiny_model, robot):
    parameters = {"model": str(tiny_model), "max_size_mb": 1, "when_full": "stop", "max_rate": 60}
    grain = np.random.default_rng(0).integers(0, 128, (512, 768, 3), np.uint8)  # for a large JPEG
    with Running("stopping", parameters) as node:
        node.wait_until_ready()
        camera = robot.publisher(Image, "/image_raw")

        def film():
            camera.publish(raw(next_stamp(), new_picture().repeat(8, 0).repeat(8, 1) // 2 + grain))
            return node.part("engine").level == 2

        until(lambda: film() or time.sleep(0.1))
        assert "raise max_size_mb to carry on, or set when_full to thin" in node.part("engine").message
        assert node.part("memory").values["thinned_keyframes"] == "0"
        with pytest.raises(TimedOutError):
            node.client.wait_until_indexed(0.5)
        stuck = node.client.search(Search(max_results=1000))
        assert stuck.pending and node.client.find("").pending and node.client.ask("What did you see?").pending

        assert set_parameter(robot, "max_size_mb", 100, "stopping").successful
        node.client.wait_until_indexed()
        caught_up = node.client.search(Search(max_results=1000))
        assert not caught_up.pending and len(caught_up.evidence) > len(stuck.evidence)
        assert node.part("engine", "ready").level == 0

        until(lambda: float(node.part("memory").values["size_mb"]) > 1)
        removed = node.client.thin(1)
        assert len(node.client.search(Search(max_results=1000)).evidence) == len(caught_up.evidence) - removed
        until(lambda: float(node.part("memory").values["max_size_mb"]) == 1)
        assert float(node.part("memory").values["size_mb"]) <= 1
