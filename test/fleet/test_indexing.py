"""Several recordings with one worker, which needs no Ray."""

import pytest
from fleet.robots import NOON, write_bag

from shallowstream_ros.store.database import FILE_NAME
from shallowstream_ros.store.staging import staging


@pytest.fixture
def bags(tmp_path):
    return [
        write_bag(tmp_path / name / "bag.mcap", NOON, range(at, at + 3)) for at, name in ((0, "a"), (5, "b"))
    ]


def test_one_worker_makes_one_memory_of_several_sources(bags, run, tmp_path, tiny_model):
    memory, models = tmp_path / "memory", ("--model", tiny_model, "--glance-model", "none")
    result = run(
        "index",
        *bags,
        tmp_path / "missing.mcap",
        "--memory",
        memory,
        *models,
        "--workers",
        1,
        "--json",
        status=1,
    )
    assert (memory / FILE_NAME).is_file() and result["sources"] == ["a/bag.mcap", "b/bag.mcap"]
    assert [failure["recording"] for failure in result["failed"]] == ["missing.mcap"]
    found = run("search", memory, "--source", "b", "--json")["evidence"]
    assert [frame["source"] for frame in found] == ["b/bag.mcap"] * 3
    assert "is one memory" in run("index", *bags, "--memory", memory, "--workers", 2, status=1)
    assert "only a folder of memories" in run("search", memory, "--ray", "local", status=1)


def test_a_fleet_gains_a_memory_for_each_recording_with_its_own_models(bags, fleet, run):
    index = ("index", *bags, "--memory", fleet, "--device", "cpu")
    with staging(fleet):
        assert "another process is indexing" in run(*index, status=1)
    assert "no such model" in run(*index, "--model", fleet / "no such model", status=1)
    result = run(*index, "--json")
    assert (result["memories"], result["frames_indexed"], result["left_out"]) == (5, 6, [])
    run("forget", fleet, "--source", "a")
    assert run(*index, "--json")["frames_indexed"] == 0
    run("forget", fleet, "--everything")
    assert run(*index, "--json")["keyframes"] == 6
