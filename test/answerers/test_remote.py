"""The answerer on a server: a real one with real weights, and a scripted one that misbehaves."""

import json
import os
import socket
import subprocess
import sys
import threading
import time

import anyio
import pytest
from answerers.servers import free_port, scripted
from engine.test_live import index, running
from footage import at, changing, held_out, open_memory

from shallowstream_ros import Query, Retrieval, Settings
from shallowstream_ros.answerers.server import key_for
from shallowstream_ros.errors import InvalidError, ModelError, TimedOutError
from shallowstream_ros.model.loading import find_checkpoint
from shallowstream_ros.steps import finish

NOW = Query("What is this?", retrieval=Retrieval.NEVER)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def real_server(real_model, tmp_path):
    """`transformers serve` with the default model, which is told to take a picture whole and not in tiles."""
    pytest.importorskip("fastapi")
    folder, port = tmp_path / "model", free_port()
    folder.mkdir()
    for file in filter(os.path.isfile, find_checkpoint(real_model).iterdir()):
        (folder / file.name).symlink_to(file)
    # SmolVLM's own processor also reads videos, for which it needs torchvision.
    changes = {"processor_class": "Idefics3Processor", "image_processor_type": "Idefics3ImageProcessor"}
    for config in (folder / f"{name}_config.json" for name in ("preprocessor", "processor", "tokenizer")):
        fields = json.loads(config.read_text())
        config.unlink()
        wanted = changes | {"do_image_splitting": False} if "preprocessor" in config.name else changes
        config.write_text(json.dumps(fields | {key: wanted[key] for key in wanted.keys() & fields.keys()}))
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", folder, "--device", "cpu"]
    command += ["--dtype", "float32", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, env={**os.environ, "HF_HUB_OFFLINE": "1"}) as server:
        try:
            deadline = time.monotonic() + 300
            while (probe := socket.socket()).connect_ex(("127.0.0.1", port)):
                probe.close()
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)
            probe.close()
            yield {"answerer_url": f"http://127.0.0.1:{port}/v1", "answerer_model": str(folder)}
        finally:
            server.kill()


def test_a_real_server_writes_chooses_and_gives_verdicts(tiny_model, real_server):
    with open_memory(tiny_model, max_tokens=12, timeout=300, **real_server) as memory:
        memory.index([at(0, held_out("flower"))])
        pieces = []
        answer = memory.ask(NOW, pieces.append)
        assert "flower" in answer.text.lower() and answer.text == "".join(pieces) and len(pieces) > 1
        answerer = memory.engine.parts.answerer
        assert (
            finish(answerer.choose(answer.evidence, "Which colour is it?", ["blue", "white", "orange"])) == 2
        )
        assert (
            finish(answerer.affirms(answer.evidence, "Is there a flower?"))
            > 0
            > finish(answerer.affirms(answer.evidence, "Is there a car?"))
        )


def test_the_key_is_sent_and_never_shown(tiny_model, monkeypatch, caplog):
    def refuse(request):
        seen.append((request.headers["Authorization"], request.body["messages"][0]["content"]))
        request.refuse(401, "sk-secret is not a key")

    seen = []
    monkeypatch.setenv("SHALLOWSTREAM_ANSWERER_KEY", "sk-secret\n")
    caplog.set_level("DEBUG")
    with scripted(refuse) as server, open_memory(tiny_model, **server) as memory:
        memory.index(changing(1))
        with pytest.raises(
            ModelError, match=r"the answerer at http\S+ failed: .*401.*\[the key\]"
        ) as refusal:
            memory.ask(NOW)
    ((key, (picture, text)),) = seen
    assert (key, text["text"].splitlines()[0]) == ("Bearer sk-secret", "What is this?")
    assert picture["image_url"]["url"].startswith("data:image/jpeg;base64,")
    assert "sk-secret" not in f"{refusal.value}{caplog.text}"


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://api.openai.com/v1", "openai"),
        ("https://eu.api.openai.com/v1", "openai"),
        ("http://api.openai.com/v1", "own"),
        ("https://api.openai.com.example/v1", "own"),
        ("https://myapi.openai.com/v1", "own"),
        ("http://gpu-box:8000/v1", "own"),
    ],
)
def test_each_server_has_its_own_key(monkeypatch, url, key):
    monkeypatch.setenv("OPENAI_API_KEY", "openai")
    monkeypatch.setenv("SHALLOWSTREAM_ANSWERER_KEY", "own")
    assert key_for(url) == key


def test_another_server_gets_nothing_of_openais_and_cannot_pass_pictures_on(tiny_model, monkeypatch):
    def redirect(request):
        headers.append(str(request.headers))
        request.send_response(307)
        request.send_header("Location", f"{elsewhere['answerer_url']}/chat/completions")
        request.end_headers()

    headers, passed_on = [], []
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: secret")
    with scripted(passed_on.append) as elsewhere, scripted(redirect) as server:
        monkeypatch.setenv("http_proxy", elsewhere["answerer_url"].removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        with open_memory(tiny_model, **server) as memory:
            memory.index(changing(1))
            with pytest.raises(ModelError, match="307"):
                memory.ask(NOW)
    assert len(headers) == 1
    assert "secret" not in headers[0]
    assert not passed_on


@pytest.mark.parametrize(
    ("text", "choices", "message"),
    [("", (), "gave an empty reply"), ("A cat, perhaps", ("x", "y"), "which is no choice's letter")],
)
def test_a_reply_that_is_no_answer_is_an_error(tiny_model, text, choices, message):
    with scripted(lambda request: request.say(text)) as server, open_memory(tiny_model, **server) as memory:
        memory.index(changing(1))
        with pytest.raises(ModelError, match=message):
            memory.ask(Query("What is this?", choices, retrieval=Retrieval.NEVER))


@pytest.mark.anyio
async def test_a_server_that_is_down_fails_the_question_and_shows_in_the_health(tiny_model):
    async with running(
        tiny_model, answerer_url=f"http://127.0.0.1:{free_port()}", answerer_model="m"
    ) as live:
        await index(live, changing(1))
        with pytest.raises(ModelError, match="failed: Connection error"):
            await live.call(NOW)
        assert "the answerer at http://127.0.0.1" in live.health().fault


@pytest.mark.anyio
async def test_indexing_goes_on_beside_a_silent_server_and_the_time_out_hangs_up(tiny_model):
    asked, hung_up = threading.Event(), threading.Event()

    def stall(request):
        asked.set()
        request.rfile.read(1)
        hung_up.set()

    async def ask(timeout):
        await live.call(Query("What is this?", retrieval=Retrieval.NEVER, timeout=timeout))

    with scripted(stall) as server:
        async with running(tiny_model, **server) as live:
            await index(live, changing(1))
            async with anyio.create_task_group() as group:
                group.start_soon(ask, 600)
                assert await anyio.to_thread.run_sync(asked.wait, 60)
                assert (await index(live, changing(3, first=1))).cameras["/front"].indexed == 4
                await anyio.sleep(1)  # silence for less is not reported
                group.cancel_scope.cancel()
            assert await anyio.to_thread.run_sync(hung_up.wait, 60)
            assert "gave no reply in" in live.health().fault
            with pytest.raises(TimedOutError):
                await ask(0.3)


def test_a_server_needs_a_model_and_takes_no_key_in_its_address(tiny_model):
    with pytest.raises(InvalidError, match="go together"):
        open_memory(tiny_model, answerer_url="http://127.0.0.1:1")
    for address in ("localhost:8000", "http://me:sk-secret@localhost"):
        with pytest.raises(InvalidError, match="answerer_url") as refusal:
            Settings(answerer_url=address)
        assert "sk-secret" not in str(refusal.value)
