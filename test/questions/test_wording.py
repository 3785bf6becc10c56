import pytest

from shallowstream_ros import Order
from shallowstream_ros.questions.wording import Wording, split_condition


@pytest.mark.parametrize(
    ("question", "order"),
    [
        ("Where did you last see the drill?", Order.LATEST),
        ("WHERE DID YOU SEE THE DRILL LAST", Order.LATEST),
        ("Where is my mug?", Order.LATEST),
        ("When did you first notice the leak?", Order.EARLIEST),
        ("Where did you see the first aid kit?", Order.BEST),
        ("What was on the last shelf?", Order.BEST),
    ],
)
def test_order(question, order):
    assert Wording.of(question).order == order


def test_when_is_asked_only_by_a_question_about_the_time():
    assert Wording.of("When did the van arrive?").asks_when
    assert not Wording.of("When you were in the barn, what was by the wall?").asks_when
    assert not Wording.of("What time did the clock show?").asks_when


def test_before_needs_something_to_come_before():
    assert Wording.of("What did you pass before the bridge?").wants_earlier
    assert not Wording.of("What was here before?").wants_earlier


@pytest.mark.parametrize(
    ("condition", "parts"),
    [
        ("A person without a hard hat.", ("A person", "a hard hat")),
        ("someone who is not wearing gloves", ("someone", "gloves")),
        ("no guard rail", ("", "guard rail")),
        ("a no entry sign", ("a no entry sign", "")),
    ],
)
def test_a_condition_splits_at_its_negation(condition, parts):
    assert split_condition(condition) == parts
