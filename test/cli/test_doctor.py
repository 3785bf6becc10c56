"""The doctor's checks of a memory, the disk and the models."""

import shutil

import pytest
from answerers.servers import scripted
from footage import at, open_memory

from shallowstream_ros import Pose, Settings
from shallowstream_ros.cli.doctor.machine import check_disk
from shallowstream_ros.cli.doctor.memory import check_memory
from shallowstream_ros.cli.doctor.models import check_answerer, check_detector
from shallowstream_ros.errors import ModelError


def test_the_detector_is_looked_for_only_where_it_is_used(tmp_path):
    (missing,) = check_detector("nobody/nothing", "", download=False)
    assert missing.result == "warn" and "--download" in missing.mend
    (unused,) = check_detector("nobody/nothing", "none", download=False)
    assert unused.result == "ok" and "not needed" in unused.detail
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "config.json").write_text('{"model_type": "detr"}')
    assert [check.result for check in check_detector(str(tmp_path), "", download=False)] == ["ok"]
    (tmp_path / "config.json").write_text('{"model_type": "siglip"}')
    with pytest.raises(ModelError, match="supported are detr"):
        list(check_detector(str(tmp_path), "", download=False))


def test_no_server_is_asked_unless_one_is_named(monkeypatch):
    asked = []
    with scripted(asked.append) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server["answerer_url"])
        assert not list(check_answerer(Settings())) and not asked


@pytest.mark.parametrize(("free_gib", "result"), [(0.5, "warn"), (1.5, "warn"), (100, "ok")])
def test_a_disk_with_room_for_only_a_small_memory_is_warned_of(tmp_path, monkeypatch, free_gib, result):
    usage = shutil.disk_usage(tmp_path)._replace(free=round(free_gib * 2**30))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    (check,) = check_disk(Settings(memory_dir=str(tmp_path / "not/made/yet")))
    assert (check.result, "larger disk" in check.mend) == (result, result == "warn")
    assert check.detail.startswith(f"{free_gib:.1f} GiB free")


def test_keyframes_without_a_pose_are_counted_by_cause(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    folder = tmp_path / "shallowstream/memory-rover"
    assert not list(check_memory(str(folder)))
    with open_memory(tiny_model, folder) as memory:
        memory.index([at(0, 0, pose=Pose("map", (1.0, 0.0, 0.0)))])
        assert [check.result for check in check_memory(str(folder))] == ["ok"]
        memory.index([at(seconds, seconds, no_pose="tf is silent") for seconds in (1, 2)])
    (check,) = check_memory("")
    assert check.result == "warn"
    assert check.detail == f"1 of 3 keyframes in {folder} have a pose; no pose for 2: tf is silent"
