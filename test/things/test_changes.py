"""Changes between rounds, with the real glance: on a drawn table with depth, and in photographs without."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from footage import START, at, held_out, open_memory
from skimage import data
from things.benches import block, drive

from shallowstream_ros import (
    ChangeKind,
    Changes,
    Detection,
    Place,
    Pose,
    Region,
    Scope,
    Teach,
    Things,
    Verdict,
    Watch,
)
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.store.things import load_tracks
from shallowstream_ros.things.joining import are_one
from shallowstream_ros.types import SECOND

ALONG = [0.15 * step - 1.05 for step in range(15)]
CUP, CAT = data.coffee()[:, 50:550], data.chelsea()[:, 40:410]
FLOWER = held_out("flower")[80:440, 140:480]


def photo_block(y, photograph):
    return block(y, cv2.resize(photograph, (48, 48), interpolation=cv2.INTER_AREA), side=0.2, height=0.2)


@pytest.fixture(scope="module")
def opened(tiny_model):
    with open_memory(tiny_model, glance_model="", prefill="lazy") as memory:
        yield memory


@pytest.fixture
def memory(opened, request):
    opened.forget(everything=True)
    opened.index([], request.node.name)
    return opened


def told(result):
    """Return each change's kind, and how far along the table it was and is."""
    return sorted(
        (change.kind.name, *(at and round(at[1], 1) for at in (change.old_position, change.new_position)))
        for change in result.changes
    )


def room(*placed):
    picture = held_out("pagoda").copy()
    picture[300:] = 150, 115, 80
    for photograph, left in placed:
        picture[330:450, left : left + 150] = cv2.resize(photograph, (150, 120), interpolation=cv2.INTER_AREA)
    return picture


def standing(start, *placed, labels=()):
    """A fixed camera, whose robot has its own detector."""
    boxes = [
        Detection(Region(left, 330, 150, 120), label)
        for (_, left), label in zip(placed, labels, strict=False)
    ]
    return [at(start + second, room(*placed), detections=boxes) for second in range(5)]


def test_what_came_and_went_is_told_once_with_both_pictures(memory):
    news = []
    memory.index(drive(0, [photo_block(-0.6, CUP), photo_block(0.0, CAT)], ALONG))
    assert memory.changes(on_change=news.append).coverage == 0
    assert "no earlier round" in memory.ask("What has changed?").text
    memory.index(drive(3600, [photo_block(0.0, CAT), photo_block(0.6, FLOWER)], ALONG, error=0.03))
    result = memory.changes(Changes(include_images=True))
    assert told(result) == [("APPEARED", None, 0.6), ("GONE", -0.6, None)]
    assert [change.kind for change in news] == [ChangeKind.GONE, ChangeKind.APPEARED]
    assert (result.coverage, result.not_revisited, result.since_ns) == (1, (), START + 3600 * SECOND)
    for change in result.changes:
        assert change.before.offset < 3600 <= change.after.offset
        assert change.before.image and change.after.image and change.after.region.width
    assert memory.ask("What changed since the last round?").text.startswith("Changes found: 2.")
    for question, count in [
        ("Is anything missing?", 1),
        ("anything new show up?", 1),
        ("What's different from the first round?", 2),
        ("Give me a rundown of what changed between the two rounds.", 2),
    ]:
        assert memory.ask(question).text.startswith(f"Changes found: {count}."), question
    assert not memory.changes(Changes(scope=Scope(end_ns=START + 100 * SECOND))).changes

    memory.index(drive(7200, [photo_block(0.0, CAT), photo_block(0.6, FLOWER)], ALONG))
    assert not memory.changes().changes and len(news) == 2
    assert told(memory.changes(Changes(START + 100 * SECOND))) == told(result)
    assert memory.ask("What changed on the second round?").text.startswith("Changes found: 2.")


def test_a_thing_that_the_depth_showed_in_two_pieces_is_one(memory):
    memory.index(drive(0, [photo_block(0.0, CUP)]))
    (whole,) = load_tracks(memory.engine.parts.store, [thing.id for thing in memory.things().things])
    *earlier, last = whole.observations
    beside = replace(whole, id=whole.id + 100, observations=[last])
    in_pieces = replace(whole, observations=[*earlier, replace(last, size=(0.2, 0.08))])
    assert are_one(beside, in_pieces) and not are_one(beside, whole)


def test_a_common_name_needs_no_article(memory):
    memory.index(drive(0, [photo_block(0.0, CAT)]))
    (bare,), (usual,) = (memory.find(name).sightings for name in ("Cat", "a cat"))
    assert (bare.thing, bare.confidence) == (usual.thing, usual.confidence)


def test_what_was_not_looked_at_or_was_too_dark_has_not_gone(memory):
    memory.index(drive(0, [photo_block(-0.9, CUP), photo_block(0.9, FLOWER)], ALONG))
    memory.place(Place("far end", Pose("map", (0.0, 1.05, 0.0)), 0.4))
    memory.index(drive(3600, [photo_block(-0.9, CUP)], ALONG[:4]))
    result = memory.changes()
    assert not result.changes and 0.2 < result.coverage < 0.6 and result.not_revisited[0] == "far end"
    assert "I did not look again at far end" in memory.ask("Has anything changed?").text
    dark = (
        at(frame.stamp_ns / SECOND - 1000, frame.image // 12, **placed(frame))
        for frame in drive(7200, [], ALONG)
    )
    memory.index(dark)
    assert len(memory.things().things) == 2


def placed(frame):
    return {"pose": frame.pose, "optics": frame.optics, "depth": frame.depth}


def test_a_taught_name_follows_its_thing_when_it_moves_and_goes_when_it_is_forgotten(memory):
    memory.index(drive(0, [photo_block(-0.6, CUP), photo_block(0.0, FLOWER)], ALONG))
    red = min(memory.things().things, key=lambda thing: thing.sighting.position[1])
    taught = memory.teach(Teach(red.id, "Pump 3", note='leaks"; DROP TABLE lessons'))
    assert (taught.name, taught.taught) == ("Pump 3", True)
    memory.index(drive(3600, [photo_block(0.6, CUP), photo_block(0.0, FLOWER)], ALONG))
    (change,) = memory.changes().changes
    assert told(memory.changes()) == [("MOVED", -0.6, 0.6)] and change.thing.id == red.id
    answer = memory.ask("Where is pump 3?")
    assert "y=0.6" in answer.text and "DROP TABLE" in answer.text and answer.sightings[0].goal
    new, old = memory.find("the pump-3").sightings
    assert not new.gone and old.gone and old.goal is None
    assert memory.ask("Is pump 3 still there?").text.startswith("No. It has been moved.")
    assert memory.search("pump 3").evidence[0].region.width

    store = memory.engine.parts.store
    while memory.engine.parts.retention.step(0):
        pass
    assert memory.things("pump 3").things[0].note.startswith("leaks")
    memory.forget(everything=True)
    assert not store.database.rows("SELECT * FROM lessons UNION SELECT 0, 0, 0, 0 FROM absences")


def test_a_fixed_camera_tells_what_came_and_went_and_watches_hear_of_it(memory):
    alerts = []
    memory.watch(Watch("cat", "the cat leaves"), alerts.append)
    waiting, _ = memory.watch(Watch("new", "something new"))
    assert waiting.unknown
    memory.index(standing(0, (CAT, 50), labels=["cat"]))
    assert not any(alert.active or alert.unknown for alert in memory.watch())
    memory.index(standing(5))
    assert [alert.name for alert in memory.watch() if alert.active] == ["cat"]
    memory.index(standing(10, (CUP, 400)))  # which nothing detects
    assert [alert.name for alert in alerts if alert.active] == ["cat", "new"]
    gone, appeared = memory.changes().changes
    assert (gone.kind, gone.thing.name, appeared.kind) == (ChangeKind.GONE, "cat", ChangeKind.APPEARED)
    assert appeared.new_position is None and math.isclose(appeared.after.region.x_offset, 400, abs_tol=20)
    assert memory.ask("Is the cat still there?").verdict == Verdict.NO
    memory.index(standing(40, (CUP, 400), (CAT, 50), labels=["cup", "cat"]))
    assert not memory.watch()[0].active


def test_a_person_in_the_way_is_no_change_and_hides_what_is_behind(memory):
    memory.index(standing(0, (CUP, 200), labels=["cup"]))
    picture = room()
    picture[100:480, 150:420] = cv2.resize(data.astronaut()[:, 50:400], (270, 380))
    person = [Detection(Region(150, 100, 270, 380), "person")]
    memory.index(at(5 + second, picture, detections=person) for second in range(5))
    assert not memory.changes().changes
    with pytest.raises(InvalidError, match="no names or notes of people"):
        memory.teach(Teach(memory.things("a person").things[0].id, "Eileen"))


def test_a_rejected_name_is_not_found_or_listed(memory):
    memory.index(standing(0, (CAT, 50), labels=["cat"]))
    (cat,) = memory.things("a cat").things
    assert memory.teach(Teach(cat.id, reject="the cat")).name != "cat"
    assert not memory.find("a cat").sightings and not memory.things(Things("cats")).things
    assert memory.teach(Teach(cat.id, reset=True)).name == "cat" and memory.find("a cat").sightings
    with pytest.raises(InvalidError, match="no thing 99"):
        memory.teach(Teach(99, "a dog"))


def test_a_large_thing_that_no_source_proposed_is_missed_by_range(memory):
    panel = np.array([2.0, -0.3, 0.7]), np.array([2.05, 0.3, 1.4]), cv2.resize(FLOWER, (96, 96))
    memory.index(drive(0, [panel]))
    assert not memory.things().things
    memory.index(drive(3600, []))
    (change,) = memory.changes().changes
    assert change.kind in (ChangeKind.GONE, ChangeKind.ALTERED)
    assert change.old_position[:2] == pytest.approx((2.0, 0.0), abs=0.15)
