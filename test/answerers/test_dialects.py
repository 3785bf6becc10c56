"""What servers and models do differently. Only llama.cpp's is real, and the rest are stand-ins."""

import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from answerers.servers import YES_OVER_NO, llama_server, scripted
from footage import changing, kept, open_memory

from shallowstream_ros import Settings
from shallowstream_ros.answerers.server import connect
from shallowstream_ros.cli.doctor.models import check_answerer
from shallowstream_ros.encoders.confidences import read_confidences
from shallowstream_ros.errors import ModelError
from shallowstream_ros.steps import finish

PLAIN = read_confidences().plain_verdict


@pytest.fixture
def asking(tiny_model):
    @contextmanager
    def asking(server):
        with server as settings, open_memory(tiny_model, **settings) as memory:
            memory.index(changing(1))
            parts, frames = memory.engine.parts, kept(memory).evidence
            yield SimpleNamespace(
                affirms=lambda: finish(parts.answerer.affirms(frames, "Is it a mug?")),
                choose=lambda: finish(parts.answerer.choose(frames, "Which?", ["red", "blue", "green"])),
                describe=lambda: finish(parts.descriptions.of(frames[0])),
                stored=lambda: list(parts.store.blobs("descriptions", [1]).values()),
                settings=Settings(**settings),
            )

    return asking


def thinking(style, answer, can_stop):
    """It thinks for 100 tokens, unless it can be told not to."""

    def reply(request):
        body = request.body
        if can_stop and (body.get("reasoning_effort") == "none" or body.get("chat_template_kwargs")):
            return request.say(answer)
        has_room = body["max_tokens"] > 100
        thoughts = "Option A: no, since " * (20 if has_room else 1)
        closed = f"</think>\n{answer}" if has_room else ""
        text = {"tags": f"<think>{thoughts}{closed}", "unopened": thoughts + closed}.get(
            style, answer * has_room
        )
        if style.startswith("reasoning"):
            request.send(delta={style: thoughts})
        return request.say(text, "stop" if has_room else "length")

    return reply


@pytest.mark.parametrize("can_stop", [True, False])
@pytest.mark.parametrize("style", ["reasoning", "reasoning_content", "tags", "unopened", "hidden"])
def test_a_thinking_models_answer_is_taken_and_its_thoughts_are_not(asking, style, can_stop):
    with asking(scripted(thinking(style, "B", can_stop))) as model:
        assert (model.choose(), model.describe(), model.stored()) == (1, "B", [b"B"])


def test_a_model_that_never_stops_thinking_is_named_as_the_cause(asking):
    with asking(scripted(lambda request: request.say("<think>Well", "length"))) as model:
        with pytest.raises(ModelError, match="on thinking, and gave no answer; turn thinking off"):
            model.describe()
        assert not model.stored()


def test_options_that_openais_newer_models_refuse_are_dropped_once(asking):
    def newer(request):
        bodies.append(request.body)
        for name, status, message in [
            ("max_tokens", 400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
            ("temperature", 400, "Unsupported value: 'temperature' does not support 0 with this model."),
            ("logprobs", 403, "You are not allowed to request logprobs from this model"),
            ("chat_template_kwargs", 400, "Unknown parameter: 'chat_template_kwargs'."),
            ("reasoning_effort", 400, "Unsupported value: 'reasoning_effort' does not support 'none'."),
        ]:
            if name in request.body:
                return request.refuse(status, message)
        return (
            request.say("Yes") if request.body["max_completion_tokens"] > 100 else request.say("", "length")
        )

    bodies = []
    with asking(scripted(newer)) as model:
        assert model.affirms() == PLAIN
        assert "max_tokens" in bodies[0]  # which alone Ollama reads
        bodies.clear()
        assert (model.affirms(), len(bodies)) == (PLAIN, 1)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (lambda request: request.send(delta={"content": "A red"}), "broke off its reply"),
        (lambda request: request.say("A red", "content_filter"), "for the reason 'content_filter'"),
        (lambda request: request.say(["A red", 7]), "not of OpenAI's form"),
        (lambda request: request.refuse(429, "slow down"), "429"),
    ],
)
def test_a_broken_reply_is_refused_and_not_stored(asking, reply, words):
    with asking(scripted(reply)) as model:
        with pytest.raises(ModelError, match=words):
            model.describe()
        assert not model.stored()


@pytest.mark.parametrize(
    ("text", "ending"),
    [("".join(map("{} ".format, range(800_000))), "stop"), ("A red", "length")],
    ids=["5 MB", "limit"],
)
def test_a_reply_that_is_cut_off_is_not_stored(asking, text, ending):
    with asking(scripted(lambda request: request.say(text, ending))) as model:
        assert model.describe() == text[:512].strip() and not model.stored()


def test_a_list_of_parts_is_read_after_one_429(asking):
    def reply(request):
        tries.append(request)
        request.refuse(429) if len(tries) == 1 else request.say([{"type": "text", "text": "A mug."}])

    tries = []
    with asking(scripted(reply)) as model:
        assert (model.describe(), model.stored(), len(tries)) == ("A mug.", [b"A mug."], 2)


def test_a_choice_is_read_however_it_is_put(asking):
    texts = {
        "B is correct.": 1,
        "A is right": 0,
        "**C**": 2,
        "Answer: (B)": 1,
        "I think it's A.": 0,
        "Blue.": 1,
    }
    with asking(scripted(lambda request: request.say(said))) as model:
        for said, choice in texts.items():
            assert model.choose() == choice, said
        for said in ("A or B", "A cat", "D"):
            with pytest.raises(ModelError, match=f"{said}.*no choice's letter"):
                model.choose()


@pytest.mark.parametrize(
    ("likeliest", "logit"), [({"Yes": -0.5, " no": -1.0}, 0.5), ({"Yes": 0, "It": -30}, 6)]
)
def test_a_verdict_is_as_sure_as_its_probabilities(asking, likeliest, logit):
    def reply(request):
        tokens = [{"token": token, "logprob": value} for token, value in likeliest.items()]
        logprobs = {"content": [tokens[0] | {"top_logprobs": tokens}]}
        request.send(delta={"content": "Yes"}, logprobs=logprobs, finish_reason="stop")

    with asking(scripted(reply)) as model:
        assert model.affirms() == pytest.approx(logit)


def test_a_reply_that_echoes_the_key_does_not_show_it(asking, monkeypatch):
    monkeypatch.setenv("SHALLOWSTREAM_ANSWERER_KEY", "sk-secret")
    with asking(scripted(lambda request: request.say(request.headers["Authorization"]))) as model:
        assert (model.describe(), model.stored()) == ("Bearer [the key]", [b"Bearer [the key]"])
        with pytest.raises(ModelError, match=r"gave 'Bearer \[the key\]'"):
            model.affirms()


def test_a_proxy_that_cannot_be_used_is_named_and_loopback_needs_none(monkeypatch):
    for name in ("all_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, "socks4://me:password@127.0.0.1:1")
    with pytest.raises(ModelError, match="the proxy in ALL_PROXY") as refusal:
        connect("http://gpu-box:8000/v1")  # which makes a client, and sends nothing
    assert "password" not in str(refusal.value)
    for host in ("localhost", "127.0.1.1", "[::1]", "0.0.0.0", "model.localhost"):
        connect(f"http://{host}:8000/v1")


@pytest.mark.parametrize(
    ("reply", "path", "model", "result", "words"),
    [
        (lambda request: request.say("Green."), "/v1", "large", "ok", "sees a picture"),
        (thinking("reasoning", "green", True), "/v1", "large", "ok", "without probabilities"),
        (lambda request: request.say("I see no image"), "/v1", "large", "fail", "use a vision model"),
        (lambda request: request.refuse(404), "/v1", "other", "fail", "one of: large"),
        (None, "", "large", "fail", "ends in /v1"),
    ],
)
def test_the_doctor_shows_the_server_a_picture(reply, path, model, result, words):
    with scripted(reply) as server:
        url = server["answerer_url"].removesuffix("/v1") + path
        (check,) = check_answerer(Settings(answerer_url=url, answerer_model=model))
    assert check.result == result and words in check.detail + check.mend


@pytest.mark.skipif(not shutil.which("llama-server"), reason="llama-server is not on PATH")
def test_llama_cpps_own_server(asking, tmp_path, monkeypatch):
    monkeypatch.setenv("SHALLOWSTREAM_ANSWERER_KEY", "right")
    with asking(llama_server(tmp_path, "right")) as model:
        assert model.affirms() == pytest.approx(YES_OVER_NO, abs=0.01)
        assert (model.describe(), model.stored()) == ("Yes", [b"Yes"])
        assert "says 'Yes' of a green picture" in next(check_answerer(model.settings)).detail
        monkeypatch.setenv("SHALLOWSTREAM_ANSWERER_KEY", "wrong")
        assert "SHALLOWSTREAM_ANSWERER_KEY" in next(check_answerer(model.settings)).mend
    with asking(llama_server(tmp_path, "wrong", sees=False)) as model:
        assert "image input is not supported" in next(check_answerer(model.settings)).detail
