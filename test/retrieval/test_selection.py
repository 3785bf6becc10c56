from dataclasses import replace

import numpy as np
import pytest
import torch

from shallowstream_ros import Evidence
from shallowstream_ros.retrieval.selection import distinct_first, diverse, matching_region, spread
from shallowstream_ros.store.keyframe import Keyframe

A, B, C = torch.eye(3)


def test_the_best_hit_stays_and_a_different_view_beats_a_twin():
    assert diverse([1.0, 0.99, 0.95, 0.92], torch.stack([A, A, B, A]), 2) == [0, 2]


def test_an_irrelevant_hit_is_not_taken_for_variety():
    assert diverse([1.0, 0.95, 0.3], torch.stack([A, A, C]), 3) == [0, 1]


def test_spread_keeps_both_ends():
    assert (spread(range(11), 3), spread(range(11), 1), spread([], 3)) == ([0, 5, 10], [10], [])


@pytest.mark.parametrize(("rotation", "centre"), [(0, (125, 38)), (90, (75, 138)), (180, (275, 162))])
def test_the_region_is_centred_on_the_peak_in_the_cameras_own_pixels(rotation, centre):
    heat = np.zeros((8, 8), np.float32)
    heat[:3, 1:4], heat[1, 2], heat[7, 7] = 0.6, 1.0, 0.8  # near the upright picture's top left, and a stray
    region = matching_region(heat, replace(Evidence(1, 1, "", "", 400, 200, 0, 0, 0.0), rotation=rotation))
    found = (region.x_offset + region.width / 2, region.y_offset + region.height / 2)
    assert found == pytest.approx(centre, abs=8) and 100 <= region.width <= 200


def test_a_moment_is_one_camera_and_scene_within_a_few_seconds():
    def frame(key, seconds, event, camera="/front"):
        return Keyframe(1, camera, "", 1, 1, 0, 0, 0, seconds * 10**9, id=key, event=event)

    ranked = [
        frame(1, 0, 1),
        frame(2, 1, 1),
        frame(3, 2, 3),
        frame(4, 3, 4),
        frame(5, 0, 5, "/rear"),
        frame(6, 9, 1),
    ]
    scenes = {1: A, 3: A, 4: B}
    assert distinct_first(ranked, lambda ids: scenes[ids[0]][None], 0.0, 5) == [1, 4, 5, 6, 2]
