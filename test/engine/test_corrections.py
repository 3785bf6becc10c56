"""Keyframes, positions, goals and places follow a correction of the past, and nothing else moves them."""

import math
from itertools import pairwise

import numpy as np
import pytest
from engine.placing import HEAD, MOUNT, error, index, shoot, sightings
from footage import open_memory, picture
from inputs.scene import TO_OPTICAL, link, motion, odometry_row, path_row, picture_row, pose_fields
from inputs.writers import header, write_mcap
from numpy.linalg import inv

from shallowstream_ros import Place, Pose, Scope, open_source

START = motion(0.5, 0.6, yaw=5)
CAMERA = (START @ HEAD)[:3, 3]
WRONG = motion(8.0, -1.0, yaw=40)
"""Where a localiser that has had no initial pose takes the map to be."""


@pytest.fixture(scope="module")
def opened(tiny_model):
    with open_memory(tiny_model, prefill="lazy") as memory:
        yield memory


@pytest.fixture
def memory(opened):
    opened.forget(everything=True)
    return opened


def loop(steps=60):
    """Return the true poses, a second and a metre apart, of a circle that leaves the ball and comes back."""
    poses = [START]
    for _ in range(steps):
        poses.append(poses[-1] @ motion(-1.0, yaw=360 / steps))
    return poses


def drifting(truth):
    """Odometry that is 3% long, and turns a tenth of a degree a metre too far."""
    poses = [truth[0]]
    for before, after in pairwise(truth):
        poses.append(poses[-1] @ inv(before) @ after @ motion(-0.03, yaw=0.1))
    return poses


def recording(truth, odometry, fixes):
    """The ball is filmed at both ends, and something else every ten seconds. A fix of None is left out."""
    rows = [MOUNT]
    for n, (pose, fix) in enumerate(zip(odometry, fixes, strict=True)):
        rows += [link(100 + n, "odom", "base_link", pose)]
        rows += [] if fix is None else [link(100 + n, "map", "odom", fix)]
        if n in (0, len(truth) - 1):
            rows += shoot(100 + n, truth[n] @ HEAD @ TO_OPTICAL)
        elif n % 10 == 0:
            rows += [picture_row(100 + n, picture(n, (200, 150)) // 2)]
    return rows


def afterwards(count, odometry, fix):
    """A new fix, just after the last frame."""
    return [link(99.3 + count, "odom", "base_link", odometry), link(99.3 + count, "map", "odom", fix)]


def misses(memory, truth):
    """Return how far each keyframe is from where it was taken."""
    store = memory.engine.parts.store
    return [
        math.dist(keyframe.pose.position, truth[round(keyframe.offset_ns / 1e9)][:3, 3])
        for keyframe in store.keyframes(store.ids())
    ]


@pytest.mark.parametrize("before", [WRONG, None], ids=["a wrong fix", "no fix"])
def test_a_late_initial_pose_moves_all_that_came_before_it(memory, tmp_path, before):
    truth = loop()[:4]
    odometry = [inv(motion(3, 3, yaw=90)) @ pose for pose in truth]
    rows = recording(truth, odometry, [before] * 4) + afterwards(4, odometry[-1], motion(3, 3, yaw=90))
    assert index(memory, tmp_path, rows).corrections
    seen = sightings(memory)[0]
    assert error(seen.position, CAMERA) < 0.1
    assert (seen.goal.frame_id, seen.goal.position) == ("map", pytest.approx(START[:3, 3], abs=0.01))


def test_a_map_of_another_name_is_corrected_too(memory, tmp_path):
    rows = [MOUNT, *shoot(100, START @ HEAD @ TO_OPTICAL)]
    for seconds, fix in ((100, WRONG), (102, motion(1.0))):
        rows += [link(seconds, "rover/odom", "base_link", motion(-1.0) @ START)]
        rows += [link(seconds, "rover/map", "rover/odom", fix)]
    index(memory, tmp_path, rows)
    (seen,) = sightings(memory)
    assert (seen.goal.frame_id, error(seen.position, CAMERA) < 0.1) == ("rover/map", True)
    index(memory, tmp_path, recording(loop()[:2], loop()[:2], [None] * 2))
    assert sightings(memory)[0].no_goal.endswith("if that frame lasts, set map_frame to it")


def test_a_localisers_pose_topic_corrects_the_past_too(memory, tmp_path):
    def amcl(seconds, matrix):
        fields = {"header": header(seconds, "map"), "pose": {"pose": pose_fields(matrix)}}
        return "/amcl_pose", seconds, "geometry_msgs/msg/PoseWithCovarianceStamped", fields

    truth = loop()[:4]
    rows = [*recording(truth, truth, [None] * 4), amcl(100, WRONG @ START), amcl(104, truth[-1])]
    index(memory, tmp_path, [*rows, link(104, "odom", "base_link", truth[-1])], pose_topic="/amcl_pose")
    assert max(misses(memory, truth)) < 0.01


def test_a_loop_closure_is_spread_along_the_way(memory, tmp_path):
    truth = loop()
    odometry = drifting(truth)
    rows = recording(truth, odometry, [np.eye(4)] * 61)
    index(memory, tmp_path, rows)
    drifted = misses(memory, truth)
    memory.forget(everything=True)
    index(memory, tmp_path, rows + afterwards(61, odometry[-1], truth[-1] @ inv(odometry[-1])))
    # What stays is 3% of the circle's 19 m: a loop closes as well at any scale.
    assert max(misses(memory, truth)) == pytest.approx(0.57, abs=0.02)
    assert drifted[-1] > 0.9
    assert [error(seen.position, CAMERA) < 0.1 for seen in sightings(memory)] == [True, True]


def test_slam_that_starts_again_takes_the_past_into_its_new_map(memory, tmp_path):
    truth = loop()
    index(memory, tmp_path, recording(truth, truth, [WRONG] * 61) + afterwards(61, truth[-1], np.eye(4)))
    assert max(misses(memory, truth)) < 0.01


def test_drift_that_a_localiser_has_followed_was_right_when_it_was_measured(memory, tmp_path):
    truth = loop()
    odometry = drifting(truth)
    fixes = [pose @ inv(measured) for pose, measured in zip(truth, odometry, strict=True)]
    assert index(memory, tmp_path, recording(truth, odometry, fixes)).corrections == 0
    assert max(misses(memory, truth)) < 1e-6

    # Nor does a later jump reach back further than its own size can account for.
    memory.forget(everything=True)
    slipped = [*fixes[:-1], motion(2.0) @ fixes[-1]]
    index(
        memory,
        tmp_path,
        recording(truth, odometry, slipped[:-1] + fixes[-2:-1]) + afterwards(61, odometry[-1], slipped[-1]),
    )
    *earlier, last = misses(memory, truth)
    assert (max(earlier), last) == pytest.approx((0, 2), abs=0.01)


@pytest.mark.parametrize("jump", [None, 160.2, 160.6], ids=["alone", "after the jump", "before the jump"])
def test_an_optimised_path_puts_each_keyframe_where_it_was(memory, tmp_path, jump):
    truth = loop()
    odometry = drifting(truth)
    rows = recording(truth, odometry, [np.eye(4)] * 61)
    rows += [path_row(130, [(100 + n, pose) for n, pose in enumerate(odometry[:30])])]
    rows += [path_row(160.4, [(100 + n, truth[n]) for n in range(0, 61, 3)])]
    rows += [link(jump, "map", "odom", truth[-1] @ inv(odometry[-1]))] if jump else []
    index(memory, tmp_path, rows, trajectory_topic="/optimised")
    assert max(misses(memory, truth)) < 0.02


def test_a_path_also_places_what_comes_after_it_where_no_localiser_does(memory, tmp_path):
    truth = loop()[:21]
    rows = recording(truth, [inv(WRONG) @ pose for pose in truth], [None] * 21)
    index(
        memory,
        tmp_path,
        [*rows, path_row(105, [(100, truth[0]), (104, truth[4])])],
        trajectory_topic="optimised",
    )
    assert max(misses(memory, truth)) < 0.01


def test_a_path_without_stamps_of_its_own_moves_nothing(memory, tmp_path, caplog):
    truth = loop()[:4]
    rows = [*recording(truth, truth, [np.eye(4)] * 4), path_row(103, [(103, WRONG @ pose) for pose in truth])]
    assert index(memory, tmp_path, rows, trajectory_topic="/optimised").corrections == 0
    assert "do not each have a stamp of their own" in caplog.text


def test_reading_a_recording_again_corrects_nothing_twice(memory, tmp_path):
    truth = loop()
    odometry = drifting(truth)
    rows = recording(truth, odometry, [np.eye(4)] * 61) + afterwards(
        61, odometry[-1], truth[-1] @ inv(odometry[-1])
    )
    index(memory, tmp_path, rows, "bag")
    once = misses(memory, truth)
    for max_rate in (1.0, 0.04):
        index(memory, tmp_path, rows, "bag", max_rate=max_rate)
        assert misses(memory, truth) == pytest.approx(once, abs=0.01)


def test_a_place_named_here_follows_and_one_read_off_the_map_stays(memory, tmp_path):
    truth = loop()[:4]
    rows = [*recording(truth, truth, [WRONG] * 4), link(110, "odom", "base_link", truth[-1])]
    rows += [
        picture_row(110, picture(1)),
        link(112, "odom", "base_link", truth[-1]),
        link(113, "map", "odom", np.eye(4)),
    ]
    frames = open_source(write_mcap(tmp_path / "bag.mcap", sorted(rows, key=lambda row: row[1]))).frames()
    memory.index([next(frames), next(frames)], "bag")
    memory.place("here")
    memory.place(Place("there", Pose("map", (20.0, 5.0, 0.0))))
    memory.forget(Scope(ids=memory.engine.parts.store.ids()[-1:]))
    memory.index(frames)
    here, there = memory.place()
    assert (here.pose.position, there.pose.position) == (
        pytest.approx(truth[-1][:3, 3], abs=0.01),
        (20, 5, 0),
    )


def test_what_was_seen_before_the_odometry_was_reset_gives_no_goal(memory, tmp_path):
    rows = [MOUNT]
    for n, (odometry, true) in enumerate([(motion(5.0), START), (np.eye(4), START @ motion(0.5))]):
        rows += [odometry_row(100 + 5 * n + step, odometry) for step in (-1, 0, 1)]
        rows += shoot(100 + 5 * n, true @ HEAD @ TO_OPTICAL)
    index(memory, tmp_path, rows)
    assert [seen.no_goal for seen in sightings(memory)] == ["it was seen in odom before its reset at 104", ""]


def test_a_localiser_that_makes_up_for_a_reset_of_the_odometry_moves_nothing(memory, tmp_path):
    truth = loop()[:21]
    odometry = [*truth[:15], *(inv(truth[15]) @ pose for pose in truth[15:])]
    index(memory, tmp_path, recording(truth, odometry, [np.eye(4)] * 15 + [truth[15]] * 6))
    assert max(misses(memory, truth)) < 0.01


def test_the_benchmark_counts_the_keyframes_that_it_moved(run):
    result = run("bench", "corrections", "--keyframes", 100, "--json")
    assert (result["jump"]["moved"], result["path"]["moved"]) == (99, 100)  # a loop's start stays where it is
