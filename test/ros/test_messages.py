"""Python, JSON and ROS carry the same requests and replies. test_mcp.py adds the agent's side."""

from dataclasses import fields, is_dataclass

import pytest
from rclpy.serialization import deserialize_message, serialize_message

from shallowstream_ros import action, msg, requests, srv, types
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.ros import from_ros, to_ros
from shallowstream_ros.ros.endpoints import ENDPOINTS
from shallowstream_ros.serialising import to_json
from shallowstream_ros.types import SECOND, Verdict

NOW = 1_700_000_000 * SECOND + 1
POSE = types.Pose("map", (1.0, 2.0, 3.0), (0.5, 0.5, 0.5, 0.5))
FRAME = types.Evidence(
    *(2**40, 2, "/front", "lens", 640, 480, NOW, NOW + 5, 12.3, 7, 0.5, True, POSE),
    *(types.Region(1, 2, 3, 4), b"jpeg", 270, "north"),
)
SEEN = types.Sighting(
    *(FRAME, NOW - 1, NOW + 1, 0.75, "north", "dock", (4.0, 5.0, 6.0), POSE),
    no_goal="far",
    thing=9,
    gone=True,
    checked_ns=NOW,
    no_position="dark",
    goal_distance=1.5,
)
THING = types.Thing(2**40, "mug", types.ThingState.GONE, NOW, (0.1, 0.1, 0.2), SEEN, True, "hot", "B-12")
CHANGE = types.Change(
    types.ChangeKind.MOVED, THING, "dock", FRAME, FRAME, (1.0, 2.0, 3.0), (4.0, 5.0, 6.0), 0.5
)
GAP = types.Gap("/front", NOW, NOW + SECOND, "dropped", 12.3, 0.1, "north")
TIMING = types.Timing(1, 2, 3, 4, 5, 6)
LEFT_OUT = ("south: damaged",)
SCOPE = requests.Scope(("/front",), (2**40,), NOW, NOW + 1, 2.5, (1.0, 2.0, 3.0), "map", 1.5, ("north",))
THINGS = types.ThingsResult(NOW, (THING,), 3, True, LEFT_OUT, (SEEN,))
CHANGES = types.ChangesResult(NOW, NOW - 1, (CHANGE,), 0.5, ("hall",), 3, LEFT_OUT)
DOCK = types.NamedPlace("dock", POSE, 1.5)
ALERT = types.Alert("cat", "a cat", True, 0.5, FRAME, True)
EXCHANGES = [
    (
        requests.Query("Was it 红?", ("a", "b"), SCOPE, requests.Retrieval.NEVER, 3, 4, True, 5.0, "a mug"),
        types.Answer(
            *("Yes.", 1, True, 2.5, True, 0.25, NOW, (FRAME,), TIMING, LEFT_OUT, Verdict.UNKNOWN, 0.75),
            *("whether", ("blue",), (SEEN,), 3, (GAP,), "a mug"),
        ),
    ),
    (
        requests.Search("a mug", SCOPE, requests.Order.LATEST, 3, True),
        types.SearchResult(True, 0.25, NOW, (FRAME,), TIMING, LEFT_OUT, 3),
    ),
    (
        requests.Find("a mug", b"png", SCOPE, requests.Order.NEAREST, 3, True, 5.0),
        types.FindResult(NOW, (SEEN,), TIMING, LEFT_OUT, Verdict.NO, 3, (GAP,)),
    ),
    (requests.Things("a mug", "dock", SCOPE, True, 3, True, 5.0), THINGS),
    (requests.Things(id=2**40), THINGS),
    (requests.Changes(NOW, "dock", SCOPE, True, 5.0), CHANGES),
    (requests.Changes(round=2), CHANGES),
    (
        requests.Overview(5.0),
        types.OverviewResult(
            live=True,
            edition="a1",
            indexed_until_ns=NOW,
            cameras=(types.Camera("/front", sending=True, followed=True),),
            sources=("north",),
            keyframes=9,
            pending=2,
            unannotated=3,
            keeps_things=True,
            size_bytes=2**40,
            budget_bytes=2**41,
            fault="full",
            alerts=(ALERT,),
            left_out=LEFT_OUT,
        ),
    ),
    (requests.Rounds(), [types.Round(2, NOW, NOW + SECOND, 12.3, 1.0)]),
    (
        requests.Route(SCOPE, 2),
        types.RouteResult(
            (types.Waypoint(2**40, 2, "/front", NOW, 12.3, 0, 1.0, 2.0, 0.5),),
            9,
            (types.Level("map", "north", 0.5, (2,), True, (DOCK,)),),
            (GAP,),
            LEFT_OUT,
        ),
    ),
    (requests.GetImage(2**40, 9), b"jpeg"),
    (requests.Teach(2**40, "pump 3", "hot", "mug", True), THING),
    (requests.Place("dock", POSE, 1.5, True), [DOCK]),
    (requests.Watch("cat", "a cat", ("/front",), 2.5), [ALERT]),
    (requests.Forget(SCOPE, True), 5),
    (requests.Thin(10.1), 5),
    (requests.WaitUntilIndexed(5.0), None),
]
ENVELOPE = {"status", "header"}
"""What ROS puts around a reply. Elsewhere a failure is an error, and a stamp is the evidence's."""
RESTATED = {types.Evidence: {"position", "time"}, types.Thing: {"position"}}
"""What JSON says twice, for easier reading, as `partial` restates `left_out`."""


def sent(message):
    return deserialize_message(serialize_message(message), type(message))


def within(value):
    """Yield each dataclass in a value."""
    if is_dataclass(value):
        yield value
        value = list(vars(value).values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from within(item)


def test_the_samples_set_every_field_of_every_request():
    served = set(requests.BaseRequest.__subclasses__()) - {requests.NextAlert}  # which a topic serves
    assert {type(request) for request, _ in EXCHANGES} == served
    samples = [(value, field) for value in within(EXCHANGES) for field in fields(value)]
    are_set = {field for value, field in samples if getattr(value, field.name) != field.default}
    assert [field.name for _, field in samples if field not in are_set] == []


@pytest.mark.parametrize(("asked", "reply"), EXCHANGES, ids=[type(asked).__name__ for asked, _ in EXCHANGES])
def test_a_request_and_its_reply_cross_the_wire_whole(asked, reply):
    endpoint = ENDPOINTS[type(asked)]
    assert from_ros.read(sent(to_ros.fill(endpoint.service.Request(), asked)), type(asked)) == asked
    response = endpoint.service.Response()
    to_ros.fill_reply(response, reply, endpoint)
    assert from_ros.read_reply(sent(response), endpoint) == reply


def test_no_message_has_a_field_that_json_lacks_or_the_other_way_round():
    responses = {
        types.SearchResult: srv.Search.Response,
        types.FindResult: srv.Find.Response,
        types.ThingsResult: srv.Things.Response,
        types.ChangesResult: srv.Changes.Response,
        types.OverviewResult: srv.Overview.Response,
        types.RouteResult: srv.Route.Response,
    }
    for value in within([reply for _, reply in EXCHANGES]):
        if kind := responses.get(type(value)) or getattr(msg, type(value).__name__, None):
            in_json = to_json(value).keys() - RESTATED.get(type(value), set()) - {"partial"}
            assert kind.get_fields_and_field_types().keys() - ENVELOPE == in_json


def test_no_request_has_a_field_that_the_node_would_pass_over():
    assert action.Ask.Goal.get_fields_and_field_types() == srv.Query.Request.get_fields_and_field_types()
    for kind, endpoint in ENDPOINTS.items():
        if kind is not requests.Place:  # whose message nests its fields
            assert set(endpoint.service.Request.get_fields_and_field_types()) == {
                f.name.removesuffix("_ns") for f in fields(kind)
            }


def test_the_verdicts_have_the_same_numbers_and_names():
    for verdict in Verdict:
        assert getattr(msg.Answer, verdict.name) == getattr(srv.Find.Response, verdict.name) == verdict
    assert to_json(list(Verdict)) == [None, "yes", "no", "unknown"]


def test_a_things_state_has_the_same_number_and_name_everywhere():
    assert [getattr(msg.Thing, state.name) for state in types.ThingState] == list(types.ThingState)
    received = from_ros.read(sent(to_ros.fill(msg.Thing(), THING)), types.Thing)
    assert to_json(received)["state"] == "gone"


def test_what_is_not_known_stays_so():
    bare = types.Sighting(types.Evidence(1, 1, "/front", "", 4, 3, 1, 1, 0.0), 1, 1, 0.5)
    assert from_ros.read(sent(to_ros.fill(msg.Sighting(), bare)), types.Sighting) == bare
    sizeless = types.Thing(1, "mug", types.ThingState.PRESENT, 1, None, bare)
    assert from_ros.read(sent(to_ros.fill(msg.Thing(), sizeless)), types.Thing) == sizeless
    assert from_ros.read(to_ros.fill(msg.Alert(), types.Alert("a", "b")), types.Alert) == types.Alert(
        "a", "b"
    )
    with pytest.raises(InvalidError, match="needs the place's coordinate frame"):
        to_ros.fill(srv.Place.Request(), requests.Place("dock", types.Pose("", (0, 0, 0))))


def test_headers_say_when_and_in_which_frame():
    seen = to_ros.fill(msg.Sighting(), SEEN)
    assert seen.position.header == seen.evidence.pose.header == to_ros.header(NOW, "map")
    assert (seen.evidence.image.header, seen.evidence.image.format) == (to_ros.header(NOW, "lens"), "jpeg")
    assert seen.goal.header == to_ros.header(0, "map")
