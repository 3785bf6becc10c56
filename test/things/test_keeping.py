"""Things through their life in a memory. The glance is random, so they are told apart by their positions."""

from dataclasses import replace

import pytest
from footage import open_memory
from things.benches import BLUE, GREEN, TOP, block, drive

from shallowstream_ros import Detection, Place, Pose, Region, Scope, Things, ThingState
from shallowstream_ros.errors import InvalidError, ModelError
from shallowstream_ros.store.things import load_tracks, things_in

TWO = [block(-0.1), block(0.1)]


@pytest.fixture
def opened(tiny_model, named_glance, tmp_path, monkeypatch):
    monkeypatch.setattr("shallowstream_ros.encoders.names.Names.likeliest", lambda *_: ("a box", 0.2))
    monkeypatch.setattr("shallowstream_ros.encoders.names.Names.cosine", lambda *_: 0.1)  # an empty spot's

    def opened(glance=named_glance, **settings):
        folder = str(tmp_path / "memory")
        return open_memory(
            tiny_model,
            glance_model=str(glance),
            detector_model="none",
            prefill="lazy",
            memory_dir=folder,
            **settings,
        )

    return opened


def across(things):
    return sorted(round(thing.sighting.position[1], 1) for thing in things)


def tracks(memory):
    store = memory.engine.parts.store
    return load_tracks(store, things_in(store, None))


def test_two_like_things_side_by_side_stay_two_and_keep_their_ids(opened):
    with opened() as memory:
        memory.index(drive(0, TWO))
        first = memory.things().things
        assert across(first) == [-0.1, 0.1] and memory.info().things == 2
        assert first[0].size == pytest.approx((0.1, 0.1, 0.13), abs=0.05)
        assert first[0].sighting.position[2] == pytest.approx(TOP + 0.06, abs=0.05)
        assert first[0].sighting.goal and first[0].sighting.evidence.region.width
    with opened() as memory:
        memory.index(drive(3600, TWO, error=0.04))
        second = memory.things().things
        assert {thing.id for thing in second} == {thing.id for thing in first}
        assert all(thing.sighting.end_ns - thing.sighting.start_ns > 3e12 for thing in second)


def test_a_thing_is_gone_only_once_its_spot_was_seen_empty(opened):
    with opened() as memory:
        memory.index(drive(0, [block(-0.2), block(0.2, BLUE)]))
        screen = block(0.0, GREEN, x=0.9, side=0.1, height=0.6)
        wide = (screen[0] - (0, 1.2, 0), screen[1] + (0, 1.2, 0), GREEN)
        memory.index(drive(100, [wide]))
        assert {-0.2, 0.2} <= set(across(memory.things().things))
        memory.index(drive(200, [block(-0.2)]))
        assert across(memory.things().things) == [-0.2]
        listed = memory.things(Things(include_gone=True)).things
        (gone,) = [one for one in listed if one.state == ThingState.GONE and max(one.size) < 0.2]  # no screen
        assert across([gone]) == [0.2] and gone.checked_ns > gone.sighting.end_ns + 1e11
        assert gone.sighting.goal is None and "gone" in gone.sighting.no_goal
        memory.index(drive(300, [block(-0.2), block(0.2, BLUE)]))
        assert gone.id in [thing.id for thing in memory.things().things]


def test_things_follow_their_keyframes_poses(opened):
    with opened() as memory:
        memory.index(drive(0, TWO))
        with memory.engine.parts.store.database.transaction() as sql:
            sql.execute("UPDATE keyframes SET y = y + 8")
        assert across(memory.things().things) == [7.9, 8.1]


def test_a_list_is_limited_by_place_and_says_when_it_is_cut(opened):
    with opened() as memory:
        memory.index(drive(0, [block(-0.3), block(0.3)]))
        memory.place(Place("left end", Pose("map", (1.2, 0.4, 0.0)), 0.3))
        assert across(memory.things(Things(place="left end")).things) == [0.3]
        assert memory.things(Things(max_results=1)).more and not memory.things().more
        with pytest.raises(InvalidError, match="no place 'attic'"):
            memory.things(Things(place="attic"))


def test_forgetting_takes_every_crop_of_the_frames_and_the_rest_is_cropped_again(opened, tmp_path):
    with opened() as memory:
        memory.index(drive(0, TWO))
        store, before = memory.engine.parts.store, memory.things().things
        crops = [
            row[0] for row in store.database.rows("SELECT data FROM crops UNION SELECT data FROM vectors")
        ]
        cropped = {one.keyframe.id for track in tracks(memory) for one in track.crops}
        memory.forget(Scope(ids=list(cropped)))
        files = b"".join(path.read_bytes() for path in (tmp_path / "memory").rglob("*") if path.is_file())
        assert crops and not any(crop[-64:] in files for crop in crops)
        memory.index([])
        assert {thing.id for thing in memory.things().things} == {thing.id for thing in before}
        memory.forget(everything=True)
        for table in ("observations", "vectors", "crops", "absences", "unannotated"):
            assert not store.database.rows(f"SELECT * FROM {table}")


def test_thinning_takes_the_frames_that_things_rest_on_last(opened):
    with opened() as memory:
        memory.index(drive(0, TWO, ys=[0.1 * n - 0.4 for n in range(9)]))
        memory.index(drive(100, [], ys=[4 + 0.5 * n for n in range(3)], depth=None))
        parts, before = memory.engine.parts, memory.info()
        cropped = {one.keyframe.id for track in tracks(memory) for one in track.crops}
        while memory.info().keyframes > before.keyframes - 3:
            assert parts.retention.step(0)
        assert cropped <= set(parts.store.ids()) and across(memory.things().things) == [-0.1, 0.1]


def test_a_memory_without_things_gains_them_from_its_stored_pictures(opened, tiny_glance, tmp_path):
    with opened(tiny_glance) as memory:
        memory.index(drive(0, TWO))
        with pytest.raises(ModelError, match="keeps no things"):
            memory.things()
        waiting = memory.info().unannotated
    with opened() as memory:
        assert memory.things().pending == waiting > 0
        memory.index([])
        assert memory.things().pending == 0 and across(memory.things().things) == [-0.1, 0.1]


def test_without_depth_a_detected_thing_is_followed_by_its_box(opened):
    with opened() as memory:
        frames = drive(0, [block(0.0)], ys=[-0.02, 0.0, 0.02], depth=None, pose=None)
        boxes = [[Detection(Region(140 + 4 * n, 90, 40, 40), "Crate", 0.9)] for n in range(3)]
        memory.index(replace(frame, detections=own) for frame, own in zip(frames, boxes, strict=True))
        (thing,) = memory.things().things
        assert thing.size is None and thing.sighting.position is None and thing.sighting.no_position
        assert {one.label for one in tracks(memory)[0].observations} == {"crate"}


def test_people_are_never_joined_across_visits(opened):
    person = [Detection(Region(100, 20, 120, 200), "person", 0.99)]
    with opened() as memory:
        for start in (0, 100):
            memory.index(drive(start, [block(0.0, side=0.5, height=0.6)], ys=[0.0, 0.1], detections=person))
        assert [thing.name for thing in memory.things().things] == ["person", "person"]
