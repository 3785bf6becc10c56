"""`shallowstream mcp` on a running node."""

import json

import pytest

pytest.importorskip("mcp")

from agents.calls import command, connect
from ros.robot import decoded
from ros.test_commands import shallowstream

from shallowstream_ros import Find, Query, Scope, Search
from shallowstream_ros.serialising import to_json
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


def test_the_client_the_agent_and_the_command_get_the_same_reply(stocked_node):
    def steady(reply):
        """Blank what changes with the clock, such as the age in an answer's text, and keep its name."""
        return reply | {name: None for name in ("timing", "gaps", "text") if name in reply}

    scope = Scope(cameras=["front"])
    asked = [
        ("ask", {"question": "Take me to the mug"}, Query("Take me to the mug", scope=scope)),
        ("find", {"text": "a mug"}, Find("a mug", scope=scope)),
        ("search", {"text": "a mug"}, Search("a mug", scope, max_results=4)),
    ]
    with connect(command("--node", "shared"), mode="legacy") as agent:
        agent.call("wait_until_indexed")
        replies = {tool: steady(agent.call(tool, cameras=["front"], **words)[0]) for tool, words, _ in asked}
    assert replies == {tool: steady(to_json(stocked_node.client.call(request))) for tool, _, request in asked}
    assert replies["ask"]["sightings"][0]["goal"]["frame_id"] == "map"
    ended = shallowstream("ask", "--node", "shared", "Take me to the mug", "--camera", "front", "--json")
    assert steady(json.loads(ended.stdout)) == replies["ask"]


def test_tools_that_write_come_only_with_their_flag(stocked_node):
    with connect(command("--node", "shared", "--allow-writes"), mode="legacy") as agent:
        assert agent.call("place", name="lab", position=[20, 0])[0] == agent.call("list_places")[0]
        try:
            found, images = agent.call("find", text="a mug", cameras=["front"], near=[20, 0])
            assert [(seen["place"], seen["has_goal"]) for seen in found["sightings"]] == [("lab", True)]
            assert len(images) == 1
        finally:
            assert agent.call("place", name="lab", remove=True)[0] == {"places": []}
        watches = agent.call("watch", name="agent", condition="a mug", cameras=["absent"])[0]["watches"]
        assert ("agent", "a mug") in [(watch["name"], watch["condition"]) for watch in watches]
        assert "agent" not in [watch["name"] for watch in agent.call("watch", name="agent")[0]["watches"]]
        assert agent.refusal("find", example="?") == "example is not base64"
