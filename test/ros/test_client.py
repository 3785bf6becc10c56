"""The blocking and the async client."""

import threading

import anyio
import pytest
from action_msgs.msg import GoalStatus, GoalStatusArray
from ros.robot import DESCRIBE, LATCHED, until
from visualization_msgs.msg import MarkerArray

from shallowstream_ros import Find, NamedPlace, Place, Pose, Watch
from shallowstream_ros.errors import InvalidError, NotReadyError, TimedOutError
from shallowstream_ros.requests import Query, Scope, Search
from shallowstream_ros.ros import from_ros
from shallowstream_ros.ros.client import AsyncClient, Client
from shallowstream_ros.types import Answer

EVER = Scope(cameras=["front"], last_seconds=1e9)
ENDLESS = Query(DESCRIBE, scope=EVER, max_tokens=1024)
FRONT = Scope(cameras=["front"])


def newest_goal(statuses):
    goals = statuses[-1].status_list if statuses else []
    return goals and max(goals, key=lambda goal: from_ros.stamp_ns(goal.goal_info.stamp)).status


def test_streamed_text_adds_up_to_the_answer(stocked_node):
    pieces = []
    answer = stocked_node.client.ask(Query(DESCRIBE, scope=EVER, max_tokens=20), pieces.append)
    assert isinstance(answer, Answer)
    assert len(pieces) > 1
    assert "".join(pieces).strip() == answer.text
    assert stocked_node.client.ask(Query(DESCRIBE, scope=EVER, max_tokens=20)).text == answer.text


def test_refusals_are_the_librarys_errors(stocked_node):
    with pytest.raises(InvalidError, match="everything"):
        stocked_node.client.forget()
    with pytest.raises(TimedOutError):
        stocked_node.client.ask(Query(DESCRIBE, scope=EVER, max_tokens=1024, timeout=0.001))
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
            await client.wait_until_indexed()
            assert await client.watch() == []
            with pytest.raises(InvalidError, match="nothing was forgotten"):
                await client.forget(Scope(ids=[10**9]))
            await client.ask("What do you see?", lambda _: threads.add(threading.current_thread()))
            with anyio.CancelScope() as scope:
                await client.ask(ENDLESS, lambda _: scope.cancel())
            assert scope.cancelled_caught

    anyio.run(main)
    assert threads == {threading.main_thread()}
    until(lambda: newest_goal(statuses) == GoalStatus.STATUS_CANCELED)


def test_sightings_and_places_cross_the_wire_and_are_drawn(stocked_node, robot):
    client, drawn = stocked_node.client, robot.listen(MarkerArray, "/shared/markers", LATCHED)
    dock = NamedPlace("Dock B", Pose("map", (10.0, 0.5, 0.0)), 2.0)
    try:
        assert client.place(Place(dock.name, dock.pose)) == client.place() == [dock]
        scope = Scope(cameras=["/front"], near=(10, 0, 0), radius=1)
        (seen,) = client.find(Find("a mug", scope=scope, include_images=True)).sightings
        assert (seen.start_ns, seen.place, seen.position) == (stocked_node.stamps[1], "Dock B", None)
        assert (seen.goal.position, 0.5 < seen.confidence < 1) == ((10, 0, 0), True)
        assert (
            client.find(Find(example=seen.evidence.image, scope=scope)).sightings[0].evidence.id
            == seen.evidence.id
        )
        assert client.ask(Query("Where is dock b?")).text == "Dock B is at x=10.0, y=0.5 in map."
        assert until(lambda: any({"places", "goals"} <= {m.ns for m in array.markers} for array in drawn))
        with pytest.raises(InvalidError, match="example is not a picture"):
            client.find(Find(example=b"text"))
    finally:
        assert client.place(Place("DOCK B", remove=True)) == []


def test_the_diagnostics_count_a_watchs_frames(stocked_node):
    with pytest.raises(InvalidError, match="no time and no action"):
        stocked_node.client.watch("someone takes a bottle away")
    stocked_node.client.watch(Watch("counted", "a mug", ["/front"]))
    try:
        stocked_node.part("watch counted", checked=1, looked_at=1, missed=0)
    finally:
        stocked_node.client.watch(Watch("counted"))
