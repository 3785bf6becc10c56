"""The blocking and the async client."""

import threading

import anyio
import pytest
from action_msgs.msg import GoalStatus, GoalStatusArray
from ros.robot import LATCHED, until

from shallowstream_ros.errors import InvalidError, NotReadyError, TimedOutError
from shallowstream_ros.requests import Query, Scope, Search
from shallowstream_ros.ros import from_ros
from shallowstream_ros.ros.client import AsyncClient, Client
from shallowstream_ros.types import Answer

ENDLESS = Query("Go on.", max_tokens=1024)
FRONT = Scope(cameras=["front"])


def newest_goal(statuses):
    goals = statuses[-1].status_list if statuses else []
    return goals and max(goals, key=lambda goal: from_ros.stamp_ns(goal.goal_info.stamp)).status


def test_streamed_text_adds_up_to_the_answer(stocked_node):
    pieces = []
    answer = stocked_node.client.ask(Query("Describe it.", scope=FRONT, max_tokens=20), pieces.append)
    assert isinstance(answer, Answer)
    assert len(pieces) > 1
    assert "".join(pieces).strip() == answer.text
    assert stocked_node.client.ask(Query("Describe it.", scope=FRONT, max_tokens=20)).text == answer.text


def test_refusals_are_the_librarys_errors(stocked_node):
    with pytest.raises(InvalidError, match="everything"):
        stocked_node.client.forget()
    with pytest.raises(TimedOutError):
        stocked_node.client.ask(Query("Go on.", max_tokens=1024, timeout=0.001))
    with pytest.raises(InvalidError, match="not a valid node name"):
        Client("my node")
    with Client("nobody", wait=0.1) as client, pytest.raises(NotReadyError, match="no node /nobody"):
        client.search("a cat")


def test_a_client_can_be_called_from_a_ros_callback(stocked_node, robot):
    result = robot.do(stocked_node.client.search, Search("anything", FRONT))
    assert {item.stamp_ns for item in result.evidence} == set(stocked_node.stamps)


def test_ctrl_c_cancels_a_streaming_question(stocked_node, robot):
    def interrupt(_):
        raise KeyboardInterrupt

    statuses = robot.listen(GoalStatusArray, "/shared/ask/_action/status", LATCHED)
    with pytest.raises(KeyboardInterrupt):
        stocked_node.client.ask(ENDLESS, interrupt)
    until(lambda: newest_goal(statuses) == GoalStatus.STATUS_CANCELED)


def test_the_async_client_streams_on_its_loop_and_cancels(stocked_node, robot):
    statuses, threads = robot.listen(GoalStatusArray, "/shared/ask/_action/status", LATCHED), set()

    async def main():
        async with AsyncClient("shared") as client:
            await client.wait_until_ready()
            assert len((await client.search(Search(scope=FRONT))).evidence) == 3
            assert await client.watch() == []
            assert await client.forget(Scope(ids=[10**9])) == 0
            await client.ask("Describe it.", lambda _: threads.add(threading.current_thread()))
            with anyio.CancelScope() as scope:
                await client.ask(ENDLESS, lambda _: scope.cancel())
            assert scope.cancelled_caught

    anyio.run(main)
    assert threads == {threading.main_thread()}
    until(lambda: newest_goal(statuses) == GoalStatus.STATUS_CANCELED)
