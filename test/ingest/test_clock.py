from shallowstream_ros.ingest.clock import Timeline
from shallowstream_ros.types import SECOND


def placed(*frames):
    timeline = Timeline()
    places = (timeline.place(camera, round(seconds * SECOND)) for camera, seconds in frames)
    return [(epoch.number, elapsed_ns / SECOND) for epoch, elapsed_ns in places]


def test_cameras_that_jump_together_start_one_epoch():
    frames = [("a", 100), ("b", 100), ("a", 150), ("a", 100), ("b", 150), ("b", 101)]
    assert placed(*frames) == [(0, 0), (0, 0), (0, 50), (1, 0), (0, 50), (1, 1)]


def test_a_camera_that_does_not_jump_joins_the_new_epoch():
    assert [epoch for epoch, _ in placed(("a", 9), ("b", 9), ("a", 1), ("b", 10), ("b", 11))] == [
        0,
        0,
        1,
        0,
        1,
    ]


def test_a_camera_on_another_clock_shares_the_timeline():
    assert placed(("a", 1.7e9), ("a", 1.7e9 + 2), ("b", 30), ("b", 31)) == [(0, 0), (0, 2), (0, 2), (0, 3)]


def test_frames_slightly_out_of_order_are_no_jump():
    assert placed(("a", 10), ("a", 11), ("a", 10.75)) == [(0, 0), (0, 1), (0, 0.75)]
