import math

import pytest

from shallowstream_ros import Pose
from shallowstream_ros.language.times import Span, UnknownTimeError, span_of
from shallowstream_ros.steps import finish
from shallowstream_ros.store.forgetting import Forgetting
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.things.rounds import RoundFinder
from shallowstream_ros.types import SECOND

THREE = [Span(0, 10), Span(100, 110), Span(200, 210)]


def add(store, views):
    """Each view is its run, its second, and perhaps x, y and a heading."""
    for run, second, *place in views:
        x, y, yaw = place or (0, 0, 0)
        pose = Pose("map", (x, y, 0), (0, 0, math.sin(yaw / 2), math.cos(yaw / 2))) if place else None
        store.add(Keyframe(run, "/front", "", 4, 4, 0, *[second * SECOND] * 3, pose), {})


def starts(tmp_path, views):
    with Store(tmp_path, read_only=False) as store:
        add(store, views)
        return [one.start_ns // SECOND for one in finish(RoundFinder(store).all())]


def circling(seconds):
    """A lap takes 40 s."""
    angles = [(second, second * math.tau / 40) for second in seconds]
    return [(1, second, 5 * math.cos(a), 5 * math.sin(a), a + math.pi / 2) for second, a in angles]


def test_a_round_ends_with_its_recording_or_at_a_long_pause(tmp_path):
    assert starts(tmp_path, [(1, 0), (1, 300), (2, 301), (2, 302), (2, 2000)]) == [0, 301, 2000]


def test_each_lap_is_a_round(tmp_path):
    assert starts(tmp_path, circling(range(100))) == pytest.approx([0, 40, 80], abs=3)


def test_the_way_back_along_a_corridor_is_the_same_round(tmp_path):
    out = [(1, second, second, 0, 0) for second in range(30)]
    assert starts(tmp_path, out + [(1, 30 + n, 29 - n, 0, math.pi) for n in range(30)]) == [0]


def test_a_round_starts_when_the_robot_leaves_its_dock(tmp_path):
    there = [(1, second, second, 0, 0) for second in range(5)]
    docked = [(1, second, 4, 0, 0) for second in range(100, 1000, 100)]  # people pass in front of it
    assert starts(tmp_path, [*there, *docked, (1, 1000, 5, 0, 0)]) == [0, 1000]


@pytest.mark.parametrize(
    ("words", "span"),
    [
        ("on the second round", THREE[1]),
        ("in the last round", THREE[2]),
        ("during the previous patrol", THREE[1]),
        ("in round 1", THREE[0]),
        ("第二轮", THREE[1]),
        ("since the first round", Span(100)),
        ("since the last round", Span(200)),
        ("before the third round", Span(end=200)),
    ],
)
def test_a_round_is_a_time(words, span):
    assert span_of([words], 210, None, THREE) == span


def test_the_last_round_is_not_one_that_is_under_way():
    rounds = [*THREE[:2], Span(200)]
    assert span_of(["on the last round"], 210, None, rounds) == THREE[1]
    assert span_of(["on this round"], 210, None, rounds) == Span(200)
    with pytest.raises(UnknownTimeError):
        span_of(["on the fourth round"], 210, None, rounds)


def test_rounds_that_are_kept_are_those_found_afresh(tmp_path):
    with Store(tmp_path, read_only=False) as store:
        finder = RoundFinder(store)
        for first in range(0, 300, 25):
            add(store, circling(range(first, first + 25)))
            if first == 225:
                Forgetting(store).hide(range(20, 70), everything=False)
            assert finish(finder.all()) == finish(RoundFinder(store).all())
        assert len(finish(finder.all())) > 5
