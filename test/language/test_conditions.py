import pytest

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.language.conditions import check_condition, split_condition


@pytest.mark.parametrize(
    ("condition", "parts"),
    [
        ("A person without a hard hat.", ("A person", "a hard hat")),
        ("someone who is not wearing gloves", ("someone", "gloves")),
        ("no guard rail", ("", "guard rail")),
        ("a no entry sign", ("a no entry sign", "")),
        ("a dog appears", ("a dog", "")),
        ("fallen leaves by the bus stops", ("fallen leaves by the bus stops", "")),
        ("a takeaway box", ("a takeaway box", "")),
    ],
)
def test_a_condition_that_one_frame_can_show_splits_at_its_negation(condition, parts):
    check_condition(condition)
    assert split_condition(condition) == parts


@pytest.mark.parametrize(
    "condition",
    [
        "someone takes a bottle away",
        "the door opens",
        "a box is removed",
        "the light changes",
        "有人拿走瓶子",
    ],
)
def test_a_condition_about_a_change_is_refused_with_the_reason(condition):
    with pytest.raises(InvalidError, match="needs frames to be compared"):
        check_condition(condition)
