"""The doctor's checks of a memory and of the answerer's server."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from footage import at, open_memory

from shallowstream_ros import Pose, Settings
from shallowstream_ros.cli.doctor.machine import check_disk
from shallowstream_ros.cli.doctor.memory import check_memory
from shallowstream_ros.cli.doctor.models import check_answerer, check_detector
from shallowstream_ros.errors import ModelError


class Models(BaseHTTPRequestHandler):
    def do_GET(self):
        allowed = self.headers["Authorization"] == "Bearer right"
        self.send_response(404 if self.path != "/v1/models" else 200 if allowed else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"object": "list", "data": [{"id": "seer"}]}).encode())


@pytest.fixture(scope="module")
def address():
    with HTTPServer(("127.0.0.1", 0), Models) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("path", "model", "key", "result", "words"),
    [
        ("/v1", "seer", "right", "ok", "seer at"),
        ("/v1", "other", "right", "warn", "one of: seer"),
        ("/v1", "seer", "wrong", "fail", "SHALLOWSTREAM_ANSWERER_KEY"),
        ("", "seer", "right", "fail", "ends in /v1"),
    ],
)
def test_the_answerers_server_is_asked_for_its_models(address, monkeypatch, path, model, key, result, words):
    monkeypatch.setenv("SHALLOWSTREAM_ANSWERER_KEY", key)
    (check,) = check_answerer(Settings(answerer_url=address + path, answerer_model=model))
    assert check.result == result
    assert words in check.detail + check.mend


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


def test_no_server_is_asked_unless_one_is_named(address, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{address}/v1")
    assert not list(check_answerer(Settings()))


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
