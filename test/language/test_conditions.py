import pytest

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.language.conditions import check_condition, split_condition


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
    check_condition(condition)
    assert split_condition(condition) == parts


@pytest.mark.parametrize(
    ("condition", "word"),
    [
        ("the dog has left", "has left"),
        ("the dog leaves", "leaves"),
        ("a person falls", "falls"),
        ("a person waves", "waves"),
        ("a car is moving", "moving"),
        ("the backpack is missing from the sofa", "missing"),
        ("someone takes a bottle away", "takes"),
        ("the door opens", "opens"),
        ("the door is not closed", "not"),
        ("a box is removed", "removed"),
        ("the light changes", "changes"),
        ("a person at night", "at night"),
        ("two people", "two"),
        ("有人拿走瓶子", "拿走"),
    ],
)
def test_a_condition_that_one_frame_cannot_show_is_refused_by_name(condition, word):
    with pytest.raises(InvalidError, match=f"cannot use '.*{word}.*'. It judges .* such as 'a person lying"):
        check_condition(condition)
