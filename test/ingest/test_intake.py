import cv2
import numpy as np
from footage import START, at, photo, picture

from shallowstream_ros import Pose, Settings
from shallowstream_ros.engine.shared import Shared
from shallowstream_ros.errors import FrameError
from shallowstream_ros.types import SECOND


class Way:
    """An intake, with its picking done on the test's own thread."""

    def __init__(self, **settings):
        self.shared = Shared(Settings(**{"queue_length": 256, **settings}), live=True)
        self.health, self.picking = self.shared.intake.health, self.shared.picking
        self.picking.prepare = lambda picture: None  # as once a model has loaded

    def offer(self, frame):
        self.shared.intake.offer(frame, self.shared.settings.rotation_of(frame.camera))

    def gate(self, last=False):
        self.picking.step(self.shared.settings, last)
        self.picking.look_up_poses()


def gated(frames, **settings):
    intake = Way(**settings)
    for frame in frames:
        intake.offer(frame)
        intake.gate()
    intake.gate(last=True)
    return intake


def keyframes(way):
    views, intake = [], way.shared.intake
    while taken := intake.take(1):
        taken[0].id = len(views) + 1
        intake.give_back(taken[0])
        views += taken
    return views


def times(views):
    return [round((view.frame.stamp_ns - START) / SECOND, 2) for view in views]


def counts(intake, camera="/front"):
    health = intake.health()[camera]
    parts = (health.skipped, health.dropped, health.rejected, health.indexed, health.queued)
    assert health.received == sum(parts)
    return parts


def test_a_still_scene_is_one_keyframe_and_few_frames_are_decoded():
    decoded = []

    def decode():
        decoded.append(1)
        return picture(0)

    intake = gated(at(n / 30, decode) for n in range(301))
    (view,) = keyframes(intake)
    assert view.last_seen_ns == START + 10 * SECOND
    assert len(decoded) <= 35
    assert counts(intake) == (300, 0, 0, 1, 0)


def test_a_changing_scene_keeps_to_max_rate():
    assert len(keyframes(gated((at(n / 30, n) for n in range(300)), max_rate=2))) in (20, 21)
    assert times(keyframes(gated(at(n / 5, n) for n in range(16)))) == [0, 1, 2, 3]


def test_jitter_does_not_halve_a_slow_camera():
    assert len(keyframes(gated(at(n + 0.01 * (-1) ** n, n) for n in range(10)))) == 10


def test_a_small_object_in_view_for_two_seconds_makes_a_keyframe():
    with_object = photo("coffee").copy()
    with_object[300:355, 100:155] = (20, 60, 220)
    for start in (0.1, 0.5, 2.3):
        frames = (
            at(n / 10, with_object if start <= n / 10 < start + 2 else photo("coffee")) for n in range(60)
        )
        assert any(np.array_equal(view.picture, with_object) for view in keyframes(gated(frames)))


def test_a_sharp_frame_is_preferred_to_a_blurred_one():
    sharp, blurred = photo("motorcycle"), cv2.blur(photo("motorcycle"), (25, 25))
    intake = gated([at(0, photo("astronaut")), at(1, blurred), at(1.4, sharp)])
    assert times(keyframes(intake)) == [0, 1.4]
    assert counts(intake) == (1, 0, 0, 2, 0)


def test_a_blurred_frame_is_kept_when_no_sharper_one_comes():
    blurred = cv2.blur(photo("motorcycle"), (25, 25))
    assert times(keyframes(gated([at(0, photo("astronaut")), at(1, blurred), at(2, photo("cat"))]))) == [
        0,
        1,
        2,
    ]


def test_overload_drops_the_oldest_and_keeps_a_view_that_stays():
    intake = gated((at(n, min(n, 9)) for n in range(15)), queue_length=2)
    assert counts(intake) == (5, 8, 0, 0, 2)
    assert times(keyframes(intake)) == [8, 9]


def test_a_starved_gate_counts_what_its_inbox_loses():
    intake = Way()
    for n in range(100):
        intake.offer(at(n, n))
    assert counts(intake) == (0, 68, 0, 0, 32)


def test_a_bad_frame_is_counted_and_reported_once(caplog):
    def broken():
        raise FrameError("the JPEG is cut")

    intake = gated([at(0, broken), at(1, broken), at(2, np.zeros((4, 4), np.float32)), at(3, 3)])
    assert counts(intake) == (0, 0, 3, 0, 1)
    assert caplog.text.count("the JPEG is cut") == 1
    assert "uint8" in intake.health()["/front"].rejection


def test_a_camera_that_returns_starts_afresh_with_the_same_view():
    views = keyframes(gated([at(0, 1), at(1, 1), at(60, 1)]))
    assert times(views) == [0, 60] and views[0].last_seen_ns == START + SECOND
    assert views[0].moment.stretch is not views[1].moment.stretch


def test_cameras_take_turns():
    intake = gated([*(at(n, n, "/busy") for n in range(6)), at(0, 0, "/calm"), at(1, 1, "/calm")])
    assert [view.frame.camera for view in keyframes(intake)[:4]] == ["/busy", "/calm"] * 2


def test_rotation_turns_only_the_named_camera_clockwise():
    intake = gated([at(0, 1, "/robot/side"), at(0, 1, "/front")], rotation=["side=90"])
    side, front = keyframes(intake)
    assert np.array_equal(side.picture[0, -1], picture(1)[0, 0])
    assert (side.picture.shape, side.size) == ((160, 120, 3), (160, 120))
    assert np.array_equal(front.picture, picture(1))


def test_a_keyframe_that_waits_keeps_a_pose_that_comes_late_and_then_expires():
    intake, known = Way(), {}
    for second in range(60):
        intake.offer(at(second, 0, pose=lambda second=second: known.get(second)))
        intake.gate()
        known.clear()
        known[second] = Pose("map", (float(second), 0.0, 0.0))
    assert keyframes(intake)[0].whereabouts.pose == Pose("map", (0.0, 0.0, 0.0))


def test_a_frame_that_the_model_cannot_take_is_rejected_and_is_no_reference():
    intake = Way()
    intake.picking.prepare = lambda picture: picture.reshape(7)
    for second in range(2):
        intake.offer(at(second, 0))
        intake.gate()
        intake.picking.prepare = None
    assert counts(intake) == (0, 0, 1, 0, 1)


def test_forgetting_reaches_the_inbox_the_held_frame_and_the_queue():
    way, blurred = Way(), cv2.blur(photo("motorcycle"), (25, 25))
    for frame in (at(0, photo("astronaut")), at(1, blurred)):
        way.offer(frame)
        way.gate()
    way.offer(at(1.2, 7))
    assert counts(way) == (0, 0, 0, 0, 3)
    way.shared.intake.forget(lambda _: True)
    way.gate(last=True)
    assert counts(way) == (0, 3, 0, 0, 0)
    way.offer(at(2, photo("astronaut")))  # what is still in view is new again
    way.gate()
    assert times(keyframes(way)) == [2]
