"""A request to forget that is probably a slip erases nothing, and says why."""

import shutil
from dataclasses import replace

import pytest
from footage import at, changing, kept, offsets, on_disk, open_memory, picture
from PIL import Image

from shallowstream_ros import Place, Pose, Scope, Watch, open_source
from shallowstream_ros.types import SECOND

WALL = 1_700_000_000


@pytest.fixture(scope="module")
def two_runs(tiny_model, tmp_path_factory):
    """Each run drives along x in its own odometry, at 0 to 3 s and at 20 to 23 s."""
    folder = tmp_path_factory.mktemp("runs")
    for first in (0, 20):
        with open_memory(tiny_model, folder) as memory:
            frames = [
                replace(at(0, first + n), stamp_ns=(WALL + first + n) * SECOND, pose=Pose("odom", (n, 0, 0)))
                for n in range(4)
            ]
            memory.index([*frames, replace(frames[-1], camera="/rear")], f"bag {first}")
    return folder


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--start 15", "stamps, not offsets"),
        ("--start 15 --camera front", "stamps, not offsets"),
        ("--last-seconds 500", "covers all 10 keyframes"),
        ("--start 5 --end 8", "the stamps run from 1700000000.000 to 1700000023.000"),
        ("--near 1,0 --radius 1 --near-frame mpa", "is in 'mpa', but the keyframes' poses are in odom"),
        ("--near 1,0 --radius 1", "starts anew in each of 2 runs"),
        ("--near 9,9 --radius 1 --last-seconds 5", "has a pose within 1 m of x=9, y=9"),
        ("--id 999", "the memory holds no keyframe with the id 999"),
    ],
)
def test_a_slip_is_refused_in_a_memory_and_in_a_fleet(run, two_runs, tmp_path, options, cause):
    shutil.copytree(two_runs, tmp_path / "robot")
    for folder in (tmp_path / "robot", tmp_path):
        assert cause in run("forget", folder, *options.split(), status=1)
        assert run("info", folder, "--json")["keyframes"] == 10


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--id 1 --id 999", "the memory holds no keyframe with the id 999"),
        ("--id 1 --camera rear", "the rest of the scope holds no keyframe with the id 1"),
    ],
)
def test_one_id_that_does_not_match_stops_the_rest(run, two_runs, options, cause):
    assert cause in run("forget", two_runs, *options.split(), status=1)
    assert run("info", two_runs, "--json")["keyframes"] == 10


@pytest.mark.parametrize(
    ("options", "removed"),
    [("--last-seconds 500 --everything", 10), (f"--near 1,0 --radius 0.5 --end {WALL + 5}", 1)],
)
def test_what_is_plainly_meant_is_erased(run, two_runs, tmp_path, options, removed):
    shutil.copytree(two_runs, tmp_path / "robot")
    assert run("forget", tmp_path / "robot", *options.split(), "--json") == {"removed": removed}


def test_after_forgetting_everything_only_the_models_profiles_stay(tiny_model, tiny_glance, tmp_path):
    with open_memory(tiny_model, tmp_path, glance_model=str(tiny_glance)) as memory:
        memory.index([replace(frame, digest=frame.stamp_ns) for frame in [*changing(3), at(90, 9)]], "bag")
        memory.place(Place("the secret vault " * 20, Pose("map", (1.0, 2.0, 0.0))))
        memory.watch(Watch("intruder", "a person"))
        memory.forget(everything=True)
        assert memory.place() == memory.watch() == []
        rows = memory.engine.parts.store.database.rows
        tables = [row[0] for row in rows("SELECT name FROM sqlite_master WHERE type = 'table'")]
        filled = {table for table in tables if rows(f"SELECT 1 FROM {table}")}
        assert filled == {"meta", "encoders", "changes", "sqlite_sequence"}  # the last two hold only numbers
    assert not on_disk(tmp_path, b"the secret vault " * 20)


def test_a_folder_that_has_grown_adds_only_its_new_pictures(tiny_model, tmp_path):
    def index():
        source = open_source(tmp_path)
        return memory.index(source.frames(), source.fingerprint).frames_indexed

    for name, number in (("b", 0), ("c", 1), ("d", 2), ("e", 2)):
        Image.fromarray(picture(number)).save(tmp_path / f"{name}.png")
    with open_memory(tiny_model) as memory:
        assert index() == 3
        memory.forget(Scope(ids=[2, 3]))
        (tmp_path / "d.png").rename(tmp_path / "f.png")
        Image.fromarray(picture(7)).save(tmp_path / "a.png")
        assert index() == 1 and len(offsets(kept(memory))) == 2
        memory.forget(everything=True)
        assert index() == 4
