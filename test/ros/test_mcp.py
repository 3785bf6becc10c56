"""`shallowstream mcp` on a running node."""

import pytest

pytest.importorskip("mcp")

from agents.calls import command, connect
from ros.robot import decoded

from shallowstream_ros.types import SECOND


def test_the_tools_reach_the_node(stocked_node):
    with connect(command("--node", "shared"), mode="legacy") as agent:
        result, images = agent.call("search", cameras=["front"], near=[10, 0], near_frame="map")
        (evidence,) = result["evidence"]
        assert evidence["stamp"] == stocked_node.stamps[1] / SECOND
        assert evidence["pose"]["position"] == [10, 0, 0]
        assert decoded(images[0]).shape == (64, 96, 3)
        assert agent.call("get_frame", id=evidence["id"])[1] == images

        answer, shown = agent.call("ask", question="What was it?", choices=["a", "b"], ids=[evidence["id"]])
        assert answer["text"] == "ab"[answer["choice"]]
        assert shown == images
        assert agent.refusal("search", cameras=["rear"]).startswith("scope.cameras names 'rear'")
