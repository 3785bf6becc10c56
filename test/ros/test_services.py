"""The services and the action, called as any ROS client would."""

import math

import pytest
from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from ros.robot import DESCRIBE, LATCHED, RELIABLE, decoded, outcome, until
from sensor_msgs.msg import CompressedImage
from shallowstream_ros.action import Ask
from shallowstream_ros.msg import Answer, Scope, Status, Timing
from shallowstream_ros.srv import Find, Forget, Query, Search, Thin, Watch
from visualization_msgs.msg import Marker, MarkerArray

from shallowstream_ros.ros import from_ros, to_ros

EVER = Scope(cameras=["front"], last_seconds=1e9)


@pytest.fixture
def action(stocked_node, robot):
    client = robot.do(ActionClient, robot.node, Ask, "/shared/ask", feedback_sub_qos_profile=RELIABLE)
    until(client.server_is_ready)
    yield client
    robot.do(client.destroy)


def test_a_question_alone_gets_an_answer_and_its_timing_is_published(stocked_node, robot):
    timings = robot.listen(Timing, "/shared/timing")
    reply = robot.call(Query, "/shared/query", question="What did you see?")
    assert (reply.status.code, reply.status.message, reply.answer.choice) == (Status.OK, "", -1)
    assert reply.answer.evidence
    assert not any(item.image.data for item in reply.answer.evidence)
    assert 0 < reply.answer.timing.first_token_ms <= reply.answer.timing.total_ms
    assert until(lambda: timings) == [reply.answer.timing]


def test_choices_scope_and_images_reach_the_engine(stocked_node, robot):
    scope = Scope(cameras=["/front"], radius=1.0)
    scope.near.point.x = 10.0
    fields = {"choices": ["red", "green"], "scope": scope, "retrieval": Query.Request.ALWAYS}
    answer = robot.call(
        Query, "/shared/query", question="Which colour?", include_images=True, **fields
    ).answer
    (evidence,) = answer.evidence
    assert answer.retrieved
    assert answer.text == fields["choices"][answer.choice]
    assert from_ros.stamp_ns(evidence.stamp) == stocked_node.stamps[1]
    assert (evidence.has_pose, evidence.pose.header.frame_id, evidence.pose.pose.position.x) == (
        True,
        "map",
        10,
    )
    assert (evidence.image.format, bytes(evidence.image.data[:2])) == ("jpeg", b"\xff\xd8")


def test_a_reply_says_that_it_cannot_tell_and_a_follow_up_names_its_subject(stocked_node, robot):
    answer = robot.call(Query, "/shared/query", question="Did you see a mug tomorrow?", scope=EVER).answer
    assert (answer.verdict, answer.found) == (Answer.UNKNOWN, False)

    first = robot.call(Query, "/shared/query", question="Where did you see a mug?", scope=EVER).answer
    assert "mug" in first.subject and first.sightings[0].has_goal
    scope = Scope(ids=[first.evidence[0].id])
    then = robot.call(
        Query, "/shared/query", question="When did you see it?", subject=first.subject, scope=scope
    )
    assert "mug" in then.answer.understood and then.answer.evidence[0].id == first.evidence[0].id


def test_the_best_frame_is_published_though_the_caller_wants_no_picture(stocked_node, robot):
    pictures = robot.listen(CompressedImage, "/shared/evidence/compressed")
    frame = robot.call(Query, "/shared/query", question=DESCRIBE, scope=EVER, max_tokens=1).answer.evidence[0]
    seen = robot.call(Find, "/shared/find", text="a mug", scope=EVER).sightings[0].evidence
    until(lambda: len(pictures) == 2)
    assert not frame.image.data and not seen.image.data
    assert [picture.header.stamp for picture in pictures] == [frame.stamp, seen.stamp]
    assert decoded(pictures[0].data).shape == (64, 96, 3)


def test_search_browses_by_time_and_order(stocked_node, robot):
    scope = Scope(cameras=["front"], start=to_ros.time(stocked_node.stamps[1]))
    reply = robot.call(Search, "/shared/search", scope=scope, order=Search.Request.LATEST)
    assert [from_ros.stamp_ns(item.stamp) for item in reply.evidence] == stocked_node.stamps[:0:-1]


@pytest.mark.parametrize(
    ("kind", "fields", "named"),
    [
        (Query, {"question": " "}, "question"),
        (Query, {"question": "x" * 5000}, "question"),
        (Query, {"question": "x", "retrieval": 9}, "retrieval"),
        (Query, {"question": "x", "timeout": math.nan}, "timeout"),
        (Query, {"question": "x", "max_evidence": 10_000}, "max_evidence"),
        (Search, {"scope": Scope(radius=-1.0)}, "scope.radius"),
        (Search, {"scope": Scope(ids=[2**64 - 1])}, "scope.ids"),
        (Search, {"order": 4}, "order"),
        (Forget, {}, "everything"),
        (Thin, {}, "max_size_mb"),
        (Watch, {"condition": "smoke"}, "name"),
    ],
)
def test_a_bad_field_is_named(shared_node, robot, kind, fields, named):
    status = robot.call(kind, f"/shared/{kind.__name__.lower()}", **fields).status
    assert status.code == Status.INVALID
    assert named in status.message


def test_a_time_out_holds(stocked_node, robot):
    late = robot.call(Query, "/shared/query", question=DESCRIBE, scope=EVER, max_tokens=1024, timeout=0.001)
    assert late.status.code == Status.TIMEOUT
    assert robot.call(Query, "/shared/query", question="And now?", max_tokens=1).status.code == Status.OK


def test_every_request_of_a_flood_is_answered_or_told_busy(stocked_node, robot):
    calls = [robot.start_call(Query, "/shared/query", question=DESCRIBE, scope=EVER) for _ in range(60)]
    assert {outcome(call).status.code for call in calls} == {Status.OK, Status.BUSY}


def test_the_action_streams_its_text(action, robot):
    pieces = []
    goal = Ask.Goal(question=DESCRIBE, scope=EVER, max_tokens=30)
    handle = outcome(robot.do(action.send_goal_async, goal, lambda item: pieces.append(item.feedback.text)))
    # An action client that has the result drops any feedback that the result overtook, so another fetches it.
    ended = robot.call(Ask.Impl.GetResultService, "/shared/ask/_action/get_result", goal_id=handle.goal_id)
    assert (ended.status, ended.result.status.code) == (GoalStatus.STATUS_SUCCEEDED, Status.OK)
    until(lambda: "".join(pieces) == ended.result.answer.text)
    assert len([piece for piece in pieces if piece]) > 1


def test_a_cancelled_goal_ends_as_cancelled_and_a_bad_one_says_why(action, robot):
    feedback = []
    handle = outcome(
        robot.do(
            action.send_goal_async, Ask.Goal(question=DESCRIBE, scope=EVER, max_tokens=1024), feedback.append
        )
    )
    until(lambda: feedback)
    robot.do(handle.cancel_goal_async)
    ended = outcome(robot.do(handle.get_result_async))
    assert (ended.status, ended.result.status.code) == (GoalStatus.STATUS_CANCELED, Status.CANCELLED)

    ended = outcome(robot.do(outcome(robot.do(action.send_goal_async, Ask.Goal())).get_result_async))
    assert (ended.status, ended.result.status.message) == (GoalStatus.STATUS_ABORTED, "question is empty")


def test_watches_are_added_listed_and_removed(shared_node, robot):
    def watches(**fields):
        return [(item.name, item.condition) for item in robot.call(Watch, "/shared/watch", **fields).watches]

    assert watches(name="fire", condition="flames") == [("fire", "flames")]
    assert watches() == [("fire", "flames")]
    assert watches(name="fire") == []


def test_markers_show_places_and_evidence_until_they_are_forgotten(stocked_node, robot):
    def xs(namespace):
        drawn = [marker for marker in arrays[-1].markers if marker.ns == namespace] if arrays else []
        return sorted(point.x for marker in drawn for point in marker.points or [marker.pose.position])

    arrays = robot.listen(MarkerArray, "/shared/markers", LATCHED)
    stamps = stocked_node.stock(robot, "/doomed")
    until(lambda: xs("memories") == [0, 0, 10, 10, 20, 20])
    last = Scope(cameras=["doomed"], start=to_ros.time(stamps[2]))
    robot.call(Query, "/shared/query", question=DESCRIBE, scope=last)
    until(lambda: xs("evidence") == [20])
    assert (arrays[-1].markers[0].action, arrays[-1].markers[1].header.frame_id) == (Marker.DELETEALL, "map")

    assert robot.call(Forget, "/shared/forget", scope=last).removed == 1
    left = robot.call(
        Search, "/shared/search", scope=Scope(cameras=["doomed"]), order=Search.Request.EARLIEST
    )
    assert [from_ros.stamp_ns(item.stamp) for item in left.evidence] == stamps[:2]
    until(lambda: xs("memories") == [0, 0, 10, 10, 20])
    assert xs("evidence") == []
