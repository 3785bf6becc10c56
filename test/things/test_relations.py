import pytest

from shallowstream_ros.boxes import Box
from shallowstream_ros.language.plan import Relation
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.things import Observation, Track
from shallowstream_ros.things.relations import holds
from shallowstream_ros.types import Pose


def thing(box, position=None, size=0.1, key=1):
    frame = Keyframe(1, "/front", "", 640, 480, 0, 0, 0, 0, Pose("map", (0, 0, 0)), id=key)
    return Track(0, [Observation(frame, Box(*box), position=position, size=(size, size))], [], [])


TABLE = thing((0.2, 0.5, 0.8, 0.9))
ON_IT = thing((0.45, 0.45, 0.55, 0.58))
UNDER_IT = thing((0.45, 0.78, 0.55, 0.92))
TO_ITS_LEFT = thing((0.05, 0.6, 0.15, 0.9))


@pytest.mark.parametrize(
    ("one", "true"),
    [
        (ON_IT, {Relation.ON}),
        (UNDER_IT, {Relation.UNDER}),
        (TO_ITS_LEFT, {Relation.LEFT}),
        (thing((0.4, 0.05, 0.6, 0.2)), {Relation.ABOVE}),
    ],
)
def test_boxes_in_one_view_tell_relations_apart(one, true):
    asked = (Relation.ON, Relation.UNDER, Relation.ABOVE, Relation.LEFT, Relation.RIGHT)
    assert {relation for relation in asked if holds(relation, one, [TABLE])} == true


def test_things_that_were_never_in_one_view_leave_it_open():
    assert holds(Relation.ON, thing(ON_IT.last.box, key=2), [TABLE]) is None
    assert holds(Relation.BEHIND, ON_IT, [TABLE]) is None


def test_positions_overrule_boxes_that_touch():
    cup = thing((0.4, 0.4, 0.5, 0.5), (1.0, 0.0, 0.8))
    near, far = (thing((0.5, 0.4, 0.6, 0.5), (x, -0.2, 0.8)) for x in (1.1, 4.0))
    assert holds(Relation.NEAR, cup, [near]) and not holds(Relation.NEAR, cup, [far])
    in_line = thing((0.42, 0.35, 0.52, 0.45), (2.0, 0.0, 0.8))
    assert holds(Relation.IN_FRONT, cup, [in_line]) and not holds(Relation.BEHIND, cup, [in_line])


def test_between_needs_both_on_either_side():
    left, middle, right = (thing((x, 0.4, x + 0.1, 0.5)) for x in (0.1, 0.4, 0.7))
    assert holds(Relation.BETWEEN, middle, [left, right])
    assert not holds(Relation.BETWEEN, left, [middle, right])
