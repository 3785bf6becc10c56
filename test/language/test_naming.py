import pytest

from shallowstream_ros.language.naming import plain_name, singular


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("my orange mug", "an orange mug"),
        ("The keys on the bus?", "keys on the bus"),
        ("the bus with the lights", "a bus with the lights"),
        ("anyone in a hat", "someone in a hat"),
        ("any smoke", "smoke"),
        ("橙色的大箱子", "an orange big box"),
        ("我的剪刀", "scissors"),
        ("火车", "a train"),
        ("T恤", "a t-shirt"),
    ],
)
def test_a_name_loses_its_owner_and_listed_chinese_becomes_english(words, name):
    assert plain_name(words) == name


@pytest.mark.parametrize("name", ["海马", "马车", "桌子上的杯子", "的", "a mug"])
def test_a_name_that_the_list_cannot_wholly_give_is_left(name):
    assert plain_name(name) == name


@pytest.mark.parametrize(
    ("plural", "one"),
    [
        ("cans of soup", "a can of soup"),
        ("red boxes", "a red box"),
        ("knives", "a knife"),
        ("batteries", "a battery"),
        ("people", "a person"),
        ("buses", "a bus"),
        ("oranges", "an orange"),
        ("scissors", "scissors"),
        ("reading glasses", "reading glasses"),
        ("wine glasses", "a wine glass"),
        ("a glass", "a glass"),
    ],
)
def test_a_plural_is_matched_as_one_thing(plural, one):
    assert singular(plural) == one
