"""`shallowstream mcp` on a memory folder."""

import io
import json
import signal
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("mcp")

from agents.calls import command, connect

from shallowstream_ros.agents.server import Server
from shallowstream_ros.answerers.local import LocalAnswerer
from shallowstream_ros.engine import engine
from shallowstream_ros.engine.folder_backend import FolderBackend
from shallowstream_ros.engine.memory import VisualMemory
from shallowstream_ros.requests import Query
from shallowstream_ros.serialising import to_json
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.database import Database
from shallowstream_ros.types import SECOND, Frame, Pose

START_NS = 1_700_000_000_123_456_789
PICTURES = np.random.default_rng(0).integers(0, 256, (20, 4, 6, 3), np.uint8).repeat(16, 1).repeat(16, 2)
HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    },
}


@pytest.fixture(scope="module")
def memory(tiny_model, tiny_glance, tmp_path_factory):
    """Keyframe n, from 1 to 20, is at x = n, 2 s after the one before. It stays open for writing."""
    folder = str(tmp_path_factory.mktemp("memory"))
    with VisualMemory(
        Settings(
            model=str(tiny_model), glance_model=str(tiny_glance), memory_dir=folder, prefill="all", threads=1
        )
    ) as memory:
        memory.index(
            Frame("/front", START_NS + 2 * n * SECOND, picture, pose=Pose("map", (n + 1.0, 0.0, 0.0)))
            for n, picture in enumerate(PICTURES)
        )
        yield memory


@pytest.fixture(scope="module")
def agent(memory):
    with connect(command(memory.shared.settings.memory_dir, "--threads", 1, "--max-tokens", 8)) as agent:
        yield agent


def ids(result):
    return [evidence["id"] for evidence in result["evidence"]]


def test_every_tool_and_argument_is_described(agent):
    tools = agent.portal.call(agent.client.list_tools).tools
    required = {tool.name: tool.input_schema.get("required", []) for tool in tools}
    assert required == {
        "ask": ["question"],
        "find": [],
        "things": [],
        "changes": [],
        "next_alert": [],
        "search": [],
        "get_frame": ["id"],
        "list_cameras": [],
        "list_places": [],
        "list_rounds": [],
        "wait_until_indexed": [],
    }
    for tool in tools:
        assert tool.description and tool.annotations.read_only_hint
        assert all(argument["description"] for argument in tool.input_schema["properties"].values())


def test_ask_gives_the_librarys_answer_with_its_pictures(agent, memory):
    expected = memory.ask(
        Query("What colour was the van?", ["red", "blue"], retrieval=1, include_images=True)
    )
    result, images = agent.call(
        "ask", question="What colour was the van?", choices=["red", "blue"], retrieval="always"
    )
    assert (result["text"], result["choice"]) == (expected.text, expected.choice)
    assert ids(result) == [evidence.id for evidence in expected.evidence]
    assert images == [evidence.image for evidence in expected.evidence]
    assert ids(agent.call("ask", question="What is this?", retrieval="never")[0]) == [20]
    assert ids(agent.call("ask", question="What is this?", ids=[7])[0]) == [7]


def test_ask_gives_every_field_with_the_goal_and_takes_a_follow_up(agent, memory):
    result, _ = agent.call("ask", question="Take me to the backpack")
    expected = to_json(memory.ask("Take me to the backpack"))
    assert result.keys() == expected.keys()
    assert result["sightings"][0]["goal"] == expected["sightings"][0]["goal"] is not None
    then, _ = agent.call(
        "ask", question="When did you see it?", subject=result["subject"], ids=ids(result)[:1]
    )
    assert "backpack" in then["understood"] and ids(then)[0] == ids(result)[0]
    assert agent.call("ask", question="Did you see a backpack tomorrow?")[0]["verdict"] == "unknown"


def test_search_by_text(agent, memory):
    result, images = agent.call("search", text="a red van", near=None)
    assert ids(result) == [evidence.id for evidence in memory.search("a red van").evidence[:4]]
    assert len(images) == 4


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({"last_seconds": 3}, [19, 20]),
        ({"start": START_NS / SECOND + 4, "end": START_NS / SECOND + 6}, [3, 4]),
        ({"start": "2023-11-14T23:13:23+01:00", "end": "2023-11-14T22:13:27Z"}, [3, 4]),
        ({"near": [10.5, 0]}, [9, 10, 11, 12]),
        ({"near": [0, 0, 0], "radius": 1.5, "cameras": ["front"]}, [1]),
        ({"near": [10, 0], "near_frame": "odom"}, []),
    ],
)
def test_search_by_time_and_place(agent, limits, expected):
    assert ids(agent.call("search", order="earliest", **limits)[0]) == expected


def test_pictures_are_bounded_and_optional(agent):
    result, images = agent.call("search", max_results=100)
    assert (len(ids(result)), len(images)) == (20, 16)
    assert agent.call("search", include_images=False)[1] == []


def test_get_frame(agent):
    result, (jpeg,) = agent.call("get_frame", id=5)
    (evidence,) = result["evidence"]
    assert (evidence["time"], evidence["pose"]["position"]) == ("2023-11-14T22:13:28+00:00", [5, 0, 0])
    assert np.abs(np.array(Image.open(io.BytesIO(jpeg)), int) - PICTURES[4]).mean() < 8


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("ask", {"question": " "}, "question is empty"),
        ("ask", {}, "question: Field required"),
        ("ask", {"question": "What?", "ids": [99]}, "there is nothing to answer from: the scope holds no"),
        ("search", {"cameras": ["rear"]}, "scope.cameras names 'rear', but the cameras are /front"),
        ("search", {"camera": "front"}, "search has no argument 'camera'; it takes text, order, cameras"),
        ("search", {"near": [1]}, "near must be [x, y] or [x, y, z]"),
        ("search", {"radius": 3}, "radius needs a point in near"),
        ("search", {"start": "noon"}, "start must be a stamp in seconds or an ISO 8601 time, not 'noon'"),
        ("search", {"end": 1e300}, "end must be between 0 and"),
        ("get_frame", {"id": 99}, "there is no frame 99"),
        ("get_frame", {"id": 0}, "id 0 is a live view"),
    ],
)
def test_a_refusal_is_one_line(agent, tool, arguments, cause):
    text = agent.refusal(tool, **arguments)
    assert text.startswith(cause) and "\n" not in text


def test_the_handshake_does_not_wait_for_the_model_and_no_call_is_told_busy(memory, monkeypatch):
    loaded, load = threading.Event(), engine.load_models
    monkeypatch.setattr(engine, "load_models", lambda *arguments: loaded.wait(60) and load(*arguments))
    with connect(Server(FolderBackend(memory.shared.settings))) as agent:
        calls = [agent.start("search") for _ in range(20)]
        assert len(agent.portal.call(agent.client.list_tools).tools) == 11
        assert not any(call.done() for call in calls)
        loaded.set()
        assert not any(call.result(60).is_error for call in calls)


def test_a_failed_load_is_a_refusal_and_is_tried_again(memory, tiny_model, tmp_path):
    with connect(
        Server(FolderBackend(memory.shared.settings.replace(model=str(tmp_path / "model"))))
    ) as agent:
        assert "is not a folder" in agent.refusal("search")
        (tmp_path / "model").symlink_to(tiny_model)
        assert len(ids(agent.call("search")[0])) == 4


def test_a_cancelled_question_frees_the_memory(memory, monkeypatch):
    began = threading.Event()

    def endless(*_):
        began.set()
        while True:
            yield

    monkeypatch.setattr(LocalAnswerer, "generate", endless)
    with connect(Server(FolderBackend(memory.shared.settings))) as agent:
        question = agent.start("ask", question="What do you see?", retrieval="never")
        assert began.wait(60)
        question.cancel()
        assert agent.call("ask", question="Which?", choices=["this"])[0]["text"] == "this"


def run(*arguments, prelude="", lines=()):
    server = command(*arguments, prelude=prelude)
    text = "".join(f"{json.dumps(line)}\n" for line in lines)
    return subprocess.run(
        [server.command, *server.args], input=text, capture_output=True, text=True, timeout=120
    )


def test_only_the_protocol_reaches_standard_output(tmp_path):
    Database(tmp_path, read_only=False).close()
    noisy = (
        "import os, shallowstream_ros.engine.folder_backend as folder\n"
        "folder.FolderBackend.start_loading = lambda _: print('from Python') or os.write(1, b'from C')"
    )
    done = run(tmp_path, prelude=noisy, lines=[HELLO])
    assert json.loads(done.stdout)["result"]["serverInfo"]["name"] == "shallowstream"
    assert done.returncode == 0 and "from Python" in done.stderr and "from C" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_server_though_its_input_stays_open(memory, number):
    unignored = f"import signal; signal.signal({number}, signal.SIG_DFL)"  # as it is under nohup or `&`
    server = command(memory.shared.settings.memory_dir, prelude=unignored)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([server.command, *server.args], text=True, **pipes) as process:
        print(json.dumps(HELLO), file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["id"] == 1
        process.send_signal(number)
        assert process.wait(60) == 128 + number
        assert "Traceback" not in process.stderr.read()


@pytest.mark.parametrize(
    ("arguments", "prelude", "cause"),
    [
        (["nowhere"], "", "there is no memory in nowhere"),
        (["nowhere", "--node", "robot"], "", "give DIR or --node, not both"),
        (["--device", "cpu"], "", "engine settings need a DIR"),
        ([], "import sys; sys.modules['mcp'] = None", f"{sys.executable} -m pip install 'mcp"),
    ],
    ids=["no memory", "both", "settings", "no SDK"],
)
def test_the_command_refuses_in_one_line(arguments, prelude, cause):
    done = run(*arguments, prelude=prelude)
    assert done.returncode and not done.stdout
    assert cause in done.stderr and done.stderr.count("\n") == 1


def test_a_long_call_reports_its_progress(monkeypatch):
    class Slow:
        def call(self, request, on_text=None, stop=None):
            assert reported.wait(60)
            return []

    async def note(progress, total, message):
        messages.append(message)
        reported.set()

    reported, messages = threading.Event(), []
    monkeypatch.setattr("shallowstream_ros.agents.server._PROGRESS", 0.01)
    with connect(Server(Slow())) as agent:
        result = agent.portal.call(partial(agent.client.call_tool, "list_rounds", {}, progress_callback=note))
    assert result.structured_content == {"rounds": []} and messages[0].startswith("Working")
