from itertools import accumulate, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inputs.samples import ns

from shallowstream_ros.inputs.stamps import StampRepair


def repaired(stamps, received=None):
    repair = StampRepair()
    received = received or range(1000, 1000 + len(stamps))
    return [repair.repair(ns(stamp), ns(time)) / 1e9 for stamp, time in zip(stamps, received, strict=True)]


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ([0, 0, 0], [1000, 1001, 1002]),
        ([10, 11, 0, 13], [10, 11, 12, 13]),
        ([10, 10, 10], [10, 11, 12]),
        ([10, 11, 2, 3], [10, 11, 2, 3]),
        ([10, 11, 10.9, 12], [10, 11, 10.9, 12]),
        ([10, 10, 10, 2], [10, 11, 12, 2]),
        ([0, 5, 6], [1000, 5, 6]),
    ],
)
def test_stamps(stamps, expected):
    assert repaired(stamps) == expected


def test_a_stand_in_that_meets_the_next_stamp_keeps_order():
    assert repaired([10, 11, 0, 12, 13]) == [10, 11, 12, 12.5, 13]


def test_time_runs_on_after_a_pause_and_rejoins_the_camera():
    stamps = repaired([100] * 61 + list(range(101, 300)))
    assert stamps[60:63] == [160, 160.5, 161]
    assert all(later > earlier for earlier, later in pairwise(stamps))
    assert stamps[-1] == 299


def test_a_known_offset_places_leading_zeros():
    repair = StampRepair(clock_offset_ns=ns(-990))
    assert [repair.repair(0, ns(1000)), repair.repair(ns(11), ns(1001))] == [ns(10), ns(11)]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.booleans(), st.integers(-5, 90)), min_size=1))
def test_order_is_kept_whatever_the_receive_clock_does(steps):
    clock = accumulate(step for step, _, _ in steps)
    stamps = [50] + [0 if lost else 50 + time for time, (_, lost, _) in zip(clock, steps, strict=True)]
    received = list(accumulate((step for _, _, step in steps), initial=1000))
    assert all(later > earlier for earlier, later in pairwise(repaired(stamps, received)))
