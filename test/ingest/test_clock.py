import pytest

from shallowstream_ros import Frame
from shallowstream_ros.ingest.clock import Clock
from shallowstream_ros.types import SECOND

WALL = 1_700_000_000
DAY = 86_400


def moments(clock, *frames):
    """Each frame is a camera, a stamp, and perhaps a time of receipt and a steady one."""
    placed = []
    for camera, *seconds in frames:
        stamp_ns, received_ns, steady_ns = (round(second * SECOND) for second in [*seconds, 0, 0][:3])
        placed.append(clock.place(Frame(camera, stamp_ns, None, received_ns=received_ns), steady_ns))
    return placed


def times(*frames):
    return pytest.approx([moment.elapsed_ns / SECOND for moment in moments(Clock(), *frames)], abs=1e-3)


def epochs(*frames):
    return [moment.stretch.epoch for moment in moments(Clock(), *frames)]


def test_cameras_that_jump_together_start_one_epoch():
    frames = [("a", 100), ("b", 100), ("a", 150), ("b", 150), ("a", 90), ("b", 150), ("b", 91)]
    assert epochs(*frames) == [0, 0, 0, 0, 1, 0, 1]
    assert times(*frames) == [0, 0, 50, 50, 50, 50, 51]


def test_a_camera_that_does_not_jump_joins_the_new_epoch():
    assert epochs(("a", 9), ("b", 9), ("a", 1), ("b", 9.5), ("b", 11)) == [0, 0, 1, 0, 1]


def test_a_camera_on_another_clock_shares_the_timeline():
    assert times(("a", WALL), ("a", WALL + 2), ("b", 30), ("b", 31)) == [0, 2, 2, 3]


def test_frames_slightly_out_of_order_are_no_jump():
    assert times(("a", 10), ("a", 11), ("a", 10.75)) == [0, 1, 0.75]


def test_a_real_gap_is_kept_and_so_is_a_fast_replays_pace():
    assert times(("a", WALL, WALL), ("a", WALL + DAY, WALL + DAY)) == [0, DAY]
    assert times(*(("a", WALL + 20 * n, WALL + DAY + n) for n in range(3))) == [0, 20, 40]


def test_cameras_given_one_after_the_other_keep_their_stamps():
    assert times(*((camera, 4 * n) for camera in "ab" for n in range(5))) == [0, 4, 8, 12, 16] * 2


@pytest.mark.parametrize("received", [False, True])
@pytest.mark.parametrize("error", [DAY, 300, -DAY, -WALL + 9])
def test_a_stray_stamp_moves_no_neighbour(error, received):
    frames = [("a", WALL + n + error * (n == 2), (WALL + n) * received) for n in range(5)]
    assert times(*frames) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("received", [False, True])
@pytest.mark.parametrize("skew", [15, -15, 3000, -3000, 5 * DAY])
def test_cameras_that_film_together_lie_together(skew, received):
    frames = [(c, WALL + n + skew * (c == "b"), (WALL + n) * received) for n in range(4) for c in "ab"]
    assert times(*frames) == [0, 0, 1, 1, 2, 2, 3, 3]


def test_one_cameras_step_does_not_take_the_other_along():
    frames = [(c, WALL + n + 300 * (c == "b" and n > 1), WALL + n) for n in range(4) for c in "ab"]
    assert times(*frames) == [0, 0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize("boot", [7, WALL - 90, WALL + 90])
def test_when_ntp_steps_the_nodes_clock_only_the_wall_time_changes(boot):
    clock, stamps = Clock(), [boot, boot + 1, WALL + 2, WALL + 3]
    placed = moments(clock, *(("a", stamp, stamp, 7 + n) for n, stamp in enumerate(stamps)))
    assert [moment.elapsed_ns / SECOND for moment in placed] == [0, 1, 2, 3]
    assert clock.wall_ns == WALL * SECOND


def test_the_present_goes_on_without_frames():
    clock = Clock()
    assert clock.now_ns(SECOND) is None
    moments(clock, ("a", WALL, WALL + DAY, 5), ("a", WALL + 27, WALL + DAY + 27, 32))
    assert (clock.newest_ns(), clock.now_ns(572 * SECOND)) == (27 * SECOND, 567 * SECOND)
