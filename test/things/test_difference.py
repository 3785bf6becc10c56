import cv2
import numpy as np
import pytest
from footage import held_out
from shallowstream_ros.things.difference import difference


def revisited(picture):
    """The same view from a little aside, in dimmer light."""
    move = cv2.getRotationMatrix2D((300, 250), 3, 1.04) + np.array([[0, 0, 20], [0, 0, -8]])
    return (cv2.warpAffine(picture, move, (640, 480), borderMode=cv2.BORDER_REFLECT) * 0.8).astype(np.uint8)


def test_light_and_a_small_move_are_no_change():
    assert difference(held_out("pagoda"), revisited(held_out("pagoda"))) == []


def test_a_new_thing_is_marked_in_both_pictures():
    now = held_out("pagoda").copy()
    now[300:360, 450:530] = 200, 0, 200
    ours, theirs = difference(now, revisited(held_out("pagoda")))
    assert ours.centre == pytest.approx((490 / 640, 330 / 480), abs=0.015)
    assert theirs.centre == pytest.approx((522 / 640, 315 / 480), abs=0.015)


def test_another_view_cannot_be_compared():
    assert difference(held_out("pagoda"), held_out("officer")) is None
