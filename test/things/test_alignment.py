import cv2
import numpy as np
import pytest
from footage import held_out

from shallowstream_ros.boxes import Box
from shallowstream_ros.things.alignment import Features, align


def revisited(picture):
    """The same view from a little aside, in dimmer light."""
    move = cv2.getRotationMatrix2D((300, 250), 3, 1.04) + np.array([[0, 0, 20], [0, 0, -8]])
    return (cv2.warpAffine(picture, move, (640, 480), borderMode=cv2.BORDER_REFLECT) * 0.8).astype(np.uint8)


def test_light_and_a_small_move_are_no_change():
    alignment = align(Features(revisited(held_out("pagoda"))), Features(held_out("pagoda")))
    assert alignment.regions() == [] and alignment.is_close() and not alignment.is_still


def test_two_new_things_are_both_marked_and_can_be_found_in_the_other_picture():
    now = held_out("pagoda").copy()
    now[300:360, 450:530] = now[40:80, 500:540] = 200, 0, 200
    ours, theirs = Features(now), Features(revisited(held_out("pagoda")))
    larger, smaller = align(theirs, ours).regions()
    assert larger.centre == pytest.approx((490 / 640, 330 / 480), abs=0.015)
    assert smaller.centre == pytest.approx((520 / 640, 60 / 480), abs=0.015)
    assert align(ours, theirs).moved(larger).centre == pytest.approx((522 / 640, 315 / 480), abs=0.015)


def test_another_view_cannot_be_compared():
    assert align(Features(held_out("pagoda")), Features(held_out("officer"))) is None


def test_blank_pictures_line_up_only_by_their_poses():
    blank = Features(np.full((240, 320, 3), 120, np.uint8))
    assert align(blank, blank) is None and align(blank, blank, same_pose=True).is_still


def test_a_near_thing_is_found_where_parallax_has_put_it():
    then, now = held_out("pagoda").copy(), revisited(held_out("pagoda"))
    then[300:380, 100:180] = now[300:380, 140:220] = cv2.resize(held_out("flower"), (80, 80))
    found = align(Features(then), Features(now)).found_near(Box(100 / 640, 300 / 480, 180 / 640, 380 / 480))
    assert found.centre == pytest.approx((180 / 640, 340 / 480), abs=0.015)
