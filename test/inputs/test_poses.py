import math
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from inputs.samples import ns, transform

from shallowstream_ros.inputs import tree as module
from shallowstream_ros.inputs.poses import PoseBuffer


def tree(*moving, static=()):
    poses = PoseBuffer("map", "base_link")
    for item in static:
        poses.add_transform(item, static=True)
    for item in moving:
        poses.add_transform(item, static=False)
    return poses


def place(poses, seconds):
    """Return the frame, x, y and yaw in degrees."""
    if pose := poses.lookup(ns(seconds)):
        yaw = math.degrees(2 * math.atan2(*pose.orientation[2:])) % 360
        return pose.frame_id, round(pose.position[0], 6), round(pose.position[1], 6), round(yaw, 6)
    return None


def test_interpolates_along_the_shortest_arc():
    poses = tree(transform(10, yaw=170), transform(11, x=4, yaw=-150))
    assert place(poses, 10.25) == ("map", 1, 0, 180)


def test_chains_static_and_moving_transforms_with_leading_slashes():
    poses = tree(
        transform(10, "/map", "/odom", x=5, yaw=90),
        transform(10, "odom", "base_footprint", x=2),
        static=[transform(0, "base_footprint", "/base_link", x=1)],
    )
    assert place(poses, 10) == ("map", 5, 3, 90)


def test_reaches_a_map_on_another_branch():
    poses = tree(transform(10, "world", "base_link", x=3), static=[transform(0, "world", "map", x=1, yaw=90)])
    assert place(poses, 10) == ("map", 0, -2, 270)


@pytest.mark.parametrize(
    ("seconds", "x"), [(9.4, None), (9.6, 1), (10.4, 1), (15, None), (19.7, 2), (20.6, None)]
)
def test_gives_none_rather_than_a_stale_pose(seconds, x):
    assert place(tree(transform(10, x=1), transform(20, x=2)), seconds) == (x and ("map", x, 0, 0))


@pytest.mark.parametrize(("seconds", "expected"), [(80, ("map", 6)), (102, ("map", 6)), (60, ("odom", 1))])
def test_a_slow_or_post_dated_correction_holds_for_a_while(seconds, expected):
    poses = tree(transform(seconds, "map", "odom", x=5), transform(100, "odom", "base_link", x=1))
    assert place(poses, 100)[:2] == expected


def test_falls_back_to_the_root():
    assert place(tree(transform(10, "odom", x=1)), 10) == ("odom", 1, 0, 0)


@pytest.mark.parametrize("static", [True, False])
def test_the_robots_own_joints_do_not_place_it(static):
    poses = tree(transform(5, "odom", "base_footprint"))
    poses.add_transform(transform(10, "base_footprint"), static)
    assert place(poses, 10) is None


def test_a_pose_topic_wins_while_it_is_fresh_and_keeps_its_frame():
    poses = tree(transform(10, x=1), transform(20, x=5))
    poses.add_pose(transform(10, "/utm", "", x=7))
    assert [place(poses, 10), place(poses, 20)] == [("utm", 7, 0, 0), ("map", 5, 0, 0)]


def test_a_clock_jump_forgets_moving_transforms_and_keeps_static_ones():
    old = [transform(t, *edge, x=50) for t in range(10, 20) for edge in [("map", "odom"), ("odom", "body")]]
    poses = tree(*old, transform(10, "odom", "body", x=1), static=[transform(0, "body", x=0.5)])
    assert [place(poses, 10), place(poses, 15)] == [("odom", 1.5, 0, 0), None]


def test_an_unrelated_frames_clock_and_a_zero_stamp_erase_nothing():
    poses = tree(
        transform(10, x=1), transform(50, "base_link", "arm"), transform(2, "base_link", "arm"), transform(0)
    )
    assert place(poses, 10) == ("map", 1, 0, 0)


def test_late_samples_take_their_place():
    assert place(tree(transform(10), transform(10.4), transform(10.2, x=2)), 10.1) == ("map", 1, 0, 0)


def test_bad_numbers():
    poses = tree(
        replace(transform(10, x=1), orientation=(0, 0, 0, 0)),
        transform(10.1, x=math.nan),
        replace(transform(10.2), orientation=(0, 0, math.inf, 1)),
        replace(transform(20), orientation=(0, 0, 3, 3)),
    )
    assert [place(poses, 10.2), place(poses, 20)] == [("map", 1, 0, 0), ("map", 0, 0, 90)]


def test_a_loop_in_the_tree_ends():
    poses = tree(transform(10, "odom", x=1), transform(10, "base_link", "odom"), transform(10, "map", "map"))
    assert place(poses, 10) == ("odom", 1, 0, 0)


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(module, "MAX_SAMPLES", 20)
    monkeypatch.setattr(module, "MAX_TRACKS", 20)
    monkeypatch.setattr("shallowstream_ros.corrections.MAX_SAMPLES", 20)
    poses = tree()
    tracemalloc.start()
    for second in range(1, 2001):
        poses.add_transform(transform(second, x=second), static=False)
        poses.add_transform(transform(second, "base_link", f"object_{second}"), static=False)
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert size < 200_000
    assert [place(poses, 1), place(poses, 1990)] == [None, ("map", 1990, 0, 0)]


def test_fast_odometry_does_not_crowd_out_history(monkeypatch):
    monkeypatch.setattr(module, "MAX_SAMPLES", 200)
    poses = tree(*(transform(10 + step / 1000, x=step) for step in range(1500)))
    assert place(poses, 10.0155) == ("map", 15.5, 0, 0)


def test_lookups_run_beside_additions():
    poses = tree(transform(10, x=0))
    with ThreadPoolExecutor(1) as pool:
        adding = pool.submit(
            lambda: [poses.add_transform(transform(10 + n, x=n), False) for n in range(2000)]
        )
        places = {place(poses, 10) for _ in range(200)}
        adding.result()
    assert places == {("map", 0, 0, 0)}


def test_a_pose_topic_that_starts_again_in_another_frame_corrects_no_earlier_pose():
    poses = PoseBuffer()
    poses.add_pose(transform(10, "map", x=10))
    earlier = poses.anchor(ns(10), module.ANY_LENS)
    poses.add_pose(transform(2, "odom", x=4))
    assert (earlier.trail.corrections(), place(poses, 2)) == ([], ("odom", 4, 0, 0))
