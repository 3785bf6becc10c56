import pytest

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.language.conditions import Condition, read_condition
from shallowstream_ros.types import ChangeKind


@pytest.mark.parametrize(
    ("condition", "parts"),
    [
        ("A person without a hard hat.", ("a person", "a hard hat")),
        ("someone who is not wearing gloves", ("a person", "gloves")),
        ("a person with no helmet in the aisle", ("a person in the aisle", "helmet")),
        ("a shelf without bottles", ("a shelf", "bottles")),
        ("no guard rail", ("", "guard rail")),
        ("nobody at the desk", ("", "a person at the desk")),
        ("a no entry sign", ("a no entry sign", "")),
        ("someone comes in", ("a person", "")),
        ("a dog appears", ("a dog", "")),
        ("fallen leaves by the bus stops", ("fallen leaves by the bus stops", "")),
        ("a takeaway box", ("a takeaway box", "")),
        ("a hand on a bottle", ("a hand on a bottle", "")),
        ("a person lying on the floor", ("a person lying on the floor", "")),
        ("a person is holding a knife", ("a person holding a knife", "")),
        ("smoke or fire", ("smoke or fire", "")),
        ("没戴安全帽的工人", ("工人", "安全帽")),
    ],
)
def test_a_condition_that_one_frame_can_show_splits_at_its_negation(condition, parts):
    assert read_condition(condition) == Condition(*parts)


@pytest.mark.parametrize(
    ("condition", "word"),
    [
        ("a person falls", "falls"),
        ("a person waves", "waves"),
        ("a car is moving", "moving"),
        ("someone takes a bottle away", "takes"),
        ("the door opens", "opens"),
        ("the door is not closed", "not"),
        ("the light changes", "changes"),
        ("a person at night", "at night"),
        ("two people", "two"),
        ("有人拿走瓶子", "拿走"),
    ],
)
def test_a_condition_that_one_frame_cannot_show_is_refused_by_name(condition, word):
    with pytest.raises(InvalidError, match=f"cannot use '.*{word}.*'. It takes .* such as 'a person lying"):
        read_condition(condition)


@pytest.mark.parametrize(
    ("condition", "name", "more"),
    [
        ("the dog leaves", "a dog", {}),
        ("the dog has left", "a dog", {}),
        ("a box is removed", "a box", {}),
        ("the extinguisher is missing", "an extinguisher", {}),
        ("the backpack is missing from the sofa", "a backpack", {"landmark": "a sofa"}),
        ("pump 3 is missing from the corridor", "pump 3", {"places": ("corridor",)}),
        ("灭火器不见了", "灭火器", {}),
    ],
)
def test_a_thing_can_be_watched_for_its_going(condition, name, more):
    expected = Condition(name, changes=(ChangeKind.GONE,), **more)
    assert read_condition(condition, ["corridor"], ["pump 3"]) == expected


def test_a_watch_for_anything_new_needs_its_place_to_be_named():
    new = (ChangeKind.APPEARED, ChangeKind.MOVED)
    condition = "something new in the corridor"
    assert read_condition(condition, ["corridor"]) == Condition("", changes=new, places=("corridor",))
    with pytest.raises(InvalidError, match="no place 'the corridor'"):
        read_condition(condition)
