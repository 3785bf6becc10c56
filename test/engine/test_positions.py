"""Where things are: the real glance points at photographs on a drawn wall, whose geometry is known."""

import json
import math
import re

import cv2
import numpy as np
import pytest
from footage import at, by_the_glance_alone, held_out, open_memory
from inputs.scene import TO_OPTICAL, WALL, Lens, motion
from scipy.spatial.transform import Rotation

from shallowstream_ros import Find, Optics, Order, Place, Pose, Settings
from shallowstream_ros.evaluation.asking import Task, put
from shallowstream_ros.evaluation.methods import PRODUCT
from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.evaluation.report.contents import read_report
from shallowstream_ros.evaluation.report.page import render
from shallowstream_ros.evaluation.report.survey import survey
from shallowstream_ros.evaluation.results import labelled

SIDE = 0.2  # of a photograph on the wall, in metres
PLAIN = Lens(focal=300.0)


def pose_of(matrix, frame_id):
    return Pose(frame_id, tuple(matrix[:3, 3]), tuple(Rotation.from_matrix(matrix[:3, :3]).as_quat()))


def view(seconds, y, things, lens=PLAIN, mount=None, depth=True, yaw=0.0):
    """The robot stands a metre from the wall. `things` are the y of each flower, which hang at z = 1."""
    base, optical = motion(WALL - 1.0, y, yaw=yaw), (motion(z=1.0) if mount is None else mount) @ TO_OPTICAL
    _, metres, points = lens.film(base @ optical)
    shade = 150 + 20 * (np.floor(points[..., 1:] * 3).sum(-1, keepdims=True) % 2)
    picture = np.repeat(shade, 3, -1).astype(np.uint8)
    for centre in things:
        across, down = (0.5 - (points[..., 1:] - (centre, 1.0)) / SIDE).astype(np.float32).transpose(2, 0, 1)
        flower = cv2.remap(
            cv2.resize(held_out("flower")[80:440, 140:480], (90, 90)), across * 90, down * 90, 1
        )
        inside = np.maximum(abs(across - 0.5), abs(down - 0.5)) < 0.48
        picture[inside] = flower[inside]
    (fx, _, cx), (_, fy, cy), _ = lens.k
    optics = Optics(lens.width, lens.height, fx, fy, cx, cy, pose_of(optical, "base"), lens.d, lens.model)
    return at(seconds, picture, pose=pose_of(base, "map"), optics=optics, depth=metres if depth else None)


@pytest.fixture(scope="module")
def opened(tiny_model):
    with open_memory(tiny_model, glance_model="", prefill="lazy") as memory:
        yield memory


@pytest.fixture
def memory(opened, request):
    opened.forget(everything=True)
    for place in opened.place():
        opened.place(Place(place.name, remove=True))
    opened.index([], request.node.name)
    return by_the_glance_alone(opened)


def heading(pose):
    return Rotation.from_quat(pose.orientation).as_euler("xyz", degrees=True)[2]


@pytest.mark.parametrize(
    ("lens", "mounts"),
    [
        (PLAIN, [None] * 3),
        (PLAIN, [motion(z=1.0, roll=90)] * 3),
        (Lens(d=(-0.3, 0.1, 0.002, -0.002, 0.0), focal=300.0), [None] * 3),
        (PLAIN, [motion(0.05 * n, 0, 1.1 + 0.1 * n, 10 * n, 8 + 6 * n, -5 * n) for n in range(3)]),
    ],
    ids=["plain", "rotated", "distorted", "on an arm"],
)
def test_a_thing_is_placed_within_five_centimetres(memory, lens, mounts):
    memory.index(view(2 * n, 0.1 * n - 0.2, [0.0], lens, mount) for n, mount in enumerate(mounts))
    (seen,) = memory.find("an orange flower").sightings
    assert math.dist(seen.position, (WALL, 0, 1)) < 0.05
    assert "at x=5.0, y=" in memory.ask("Where is the orange flower?").text


def test_a_thing_that_is_in_view_now_has_its_position(memory):
    memory.index([view(0, 0.1, [0.0])])
    (seen,) = memory.ask("Do you see an orange flower right now?").sightings
    assert math.dist(seen.position, (WALL, 0, 1)) < 0.1


@pytest.mark.parametrize("depth", [True, False])
def test_the_goal_is_a_pose_that_was_held_turned_to_the_thing(memory, depth):
    memory.index([view(0, 0.3, [0.0], depth=depth)])
    (seen,) = memory.find("an orange flower").sightings
    assert (seen.position is not None, seen.goal.position) == (depth, (WALL - 1, 0.3, 0))
    assert heading(seen.goal) == pytest.approx(math.degrees(math.atan2(-0.3, 1)), abs=3)


def test_one_view_with_wrong_depth_does_not_decide(memory):
    frames = [view(2 * n, 0.1 * n - 0.2, [0.0]) for n in range(4)]
    memory.index(frames)
    best = round(memory.find("an orange flower").sightings[0].evidence.offset / 2)
    memory.forget(everything=True)
    frames[best].depth[:] *= 3
    memory.index(frames, "again")
    assert math.dist(memory.find("an orange flower").sightings[0].position, (WALL, 0, 1)) < 0.05


def test_sightings_at_one_position_are_one_thing(memory):
    flowers = [0.0, 4.0]
    memory.index(view(10 * n, y, flowers) for n, y in enumerate([0.1, 2.0, 4.1, 2.0, -0.1, 3.0]))
    memory.place(Place("the porch", Pose("map", (WALL, 4.5, 0)), 1.0))
    assert len(memory.find("an orange flower").sightings) == 3
    nearest = memory.find(Find("an orange flower", order=Order.NEAREST)).sightings
    assert [(round(seen.position[1]), seen.place) for seen in nearest] == [(4, "the porch"), (0, "")]
    assert memory.ask("How many times did you see an orange flower?").text.startswith("3 times.")


def test_a_thing_that_has_gone_is_said_to_have(memory):
    memory.index([view(0, 0.1, [0.0]), view(10, 3.0, [0.0]), view(15, 0.1, [0.0], yaw=90)])
    assert "looked there again" not in memory.ask("Where is the orange flower?").text
    memory.index([view(20, 0.12, [])])
    answer = memory.ask("Where is the orange flower?")
    assert "I looked there again just now, and did not see it." in answer.text
    assert [frame.offset for frame in answer.evidence] == [0, 20]

    memory.index([view(30, 5.0, [5.0])])
    assert "at x=5.0, y=5.0 in map. Times" in memory.ask("Where is the orange flower?").text


def test_the_report_draws_places_things_and_goals(memory, tmp_path):
    memory.index([view(0, 0.3, [0.0])])
    memory.place(Place("<porch>", Pose("map", (WALL, 1.0, 0)), 1.0))
    question = Question(text="an orange flower", position=[WALL, 0, 1])
    row = labelled(question, put(Task(PRODUCT, "", question), memory, 60).row, PRODUCT.name)
    (results := tmp_path / "results.jsonl").write_text(json.dumps(row))
    report = read_report(results)
    report.survey = survey(memory.engine.parts.store, Settings(), 0)
    drawn = json.loads(re.search(r'type="application/json"[^>]*>(.*?)</script>', render(report), re.S)[1])
    (mark,) = drawn["marks"]
    assert (*mark["from"][:2], *map(round, mark["position"][:2])) == (WALL - 1, 0.3, WALL, 0)
    assert mark["tone"] == "right" and report.scores.shares["placed"].percent == 100
    assert drawn["route"]["levels"][0]["places"][0]["name"] == "<porch>"


def test_a_named_place_narrows_questions_and_outlasts_a_restart(tiny_model, tmp_path):
    with open_memory(tiny_model, tmp_path) as memory:
        memory.index(at(10 * n, n, pose=Pose("map", (10.0 * n, 0.0, 0.0))) for n in range(2))
        assert memory.place("dock B")[0].pose.position == (10, 0, 0)
        memory.index([at(20, 2, pose=Pose("map", (20.0, 0.0, 0.0)))])
    with open_memory(tiny_model, tmp_path, read_only=True) as memory:
        answer = memory.ask("What did you see at Dock B?")
        assert [frame.offset for frame in answer.evidence] == [10]
        assert answer.text.startswith("10 s ago, in dock B: ")
        assert memory.ask("When were you at dock b?").text.startswith("Seen 10 s ago, in dock B")
