from dataclasses import replace

import pytest
import torch

from shallowstream_ros import Evidence, Region
from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.questions.selection import diverse, matching_region, spread

A, B, C = torch.eye(3)


def test_the_best_hit_stays_and_a_different_view_beats_a_twin():
    assert diverse([1.0, 0.99, 0.95, 0.92], torch.stack([A, A, B, A]), 2) == [0, 2]


def test_an_irrelevant_hit_is_not_taken_for_variety():
    assert diverse([1.0, 0.95, 0.3], torch.stack([A, A, C]), 3) == [0, 1]


def test_spread_keeps_both_ends():
    assert (spread(range(11), 3), spread(range(11), 1), spread([], 3)) == ([0, 5, 10], [10], [])


@pytest.mark.parametrize(
    ("rotation", "expected"),
    [(0, Region(0, 0, 200, 50)), (90, Region(0, 100, 100, 100)), (180, Region(200, 150, 200, 50))],
)
def test_the_region_is_in_the_cameras_own_pixels(rotation, expected):
    keys = B.repeat(16, 1)
    keys[0], keys[1], keys[15] = A, 0.9 * A, 0.8 * A  # the upright picture's top left, and a stray match
    frame = replace(Evidence(1, 1, "", "", 400, 200, 0, 0, 0.0), rotation=rotation)
    assert matching_region(Probe(A[None], torch.ones(1)), keys, (4, 4), frame) == expected
