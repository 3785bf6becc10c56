import math

import pytest
from footage import at, held_out

from shallowstream_ros import Pose
from shallowstream_ros.types import Verdict


def pose(x, y, degrees):
    half = math.radians(degrees) / 2
    return Pose("odom", (x, y, 0.0), (0.0, 0.0, math.sin(half), math.cos(half)))


@pytest.fixture(scope="module")
def drive(fresh):
    """2 m east past an orange flower, a left turn, 2 m north, a stop of 6 s, a right turn, and 1 m east."""
    frames = [at(0, 0, pose=pose(0, 0, 0)), at(1, held_out("flower"), pose=pose(1, 0, 0))]
    frames += [at(2, 2, pose=pose(2, 0, 0)), at(3, 3, pose=pose(2, 0, 45)), at(4, 4, pose=pose(2, 1, 90))]
    frames += [at(second, 5, pose=pose(2, 2, 90)) for second in range(5, 12)]
    frames += [at(12, 12, pose=pose(2.01, 2, 0)), at(13, 13, pose=pose(3, 2, 0))]
    with fresh() as memory:
        memory.index(frames)
        yield memory


@pytest.mark.parametrize(
    ("question", "start"),
    [
        ("How far have you driven?", "About 5.0 m."),
        ("How far did you drive in the last 5 seconds?", "About 1.0 m."),
        ("When did you last stop?", "I stopped 8 s ago, at x=2.0, y=2.0 in odom, and stood for 6 s."),
        ("Which way did you turn?", "I turned right, by about 90 degrees, 2 s ago."),
        ("Which way did you turn after the orange flower?", "I turned left, by about 90 degrees, 11 s ago."),
        ("Which way did you turn before the orange flower?", "My poses show no turn"),
        ("How far is the orange flower from you?", "The spot that I saw it from is 2.8 m from me"),
    ],
)
def test_motion_is_worked_out_from_the_poses(drive, question, start):
    assert drive.ask(question).text[: len(start)] == start


def test_a_view_that_stays_the_same_on_the_move_is_no_stop(memory):
    memory.index(at(second, second // 8, pose=pose(second, 0, 0)) for second in range(9))
    assert memory.ask("When did you last stop?").verdict == Verdict.NO


def test_without_poses_it_cannot_tell(memory):
    memory.index([at(0, 0)])
    for question in ("How far have you driven?", "When did you last stop?", "Which way did you turn?"):
        assert memory.ask(question).text == "I cannot tell: I do not know where I was."
