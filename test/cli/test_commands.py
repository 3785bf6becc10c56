"""The commands as a user types them, on a small random model."""

import json
import shutil

import pytest
from footage import picture
from PIL import Image

from shallowstream_ros.encoders.profile import BESIDE_WEIGHTS, find_profile


@pytest.fixture(autouse=True)
def tiny_glance_by_default(monkeypatch, tiny_glance):
    for module in ("engine.models", "evaluation.baselines", "evaluation.fingerprints"):
        monkeypatch.setattr(f"shallowstream_ros.{module}.DEFAULT_GLANCE_MODEL", str(tiny_glance))


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "vidéo frames"
    folder.mkdir()
    for number in range(12):
        Image.fromarray(picture(number)).save(folder / f"frame{number}.png")
    return folder


@pytest.fixture
def questions(tmp_path):
    lines = [
        {"question": "What colour was the mug?", "choices": ["red", "blue"], "answer": 0, "spans": [[0, 11]]},
        {"question": "What was on the desk?", "at": 3.5, "spans": [[9, 11]], "kind": "past"},
        {"question": "What do you see?", "at": 6, "kind": "present"},
    ]
    (tmp_path / "questions.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return tmp_path / "questions.jsonl"


def test_index_search_ask_forget_and_info(run, source, tiny_model, tmp_path):
    memory = tmp_path / "memory"
    report = run("index", source, "--memory", memory, "--model", tiny_model, "--json")
    assert (report["keyframes"], report["frames_received"], report["frames_rejected"]) == (12, 12, 0)
    assert "0 new keyframes" in run("index", source, "--memory", memory)

    found = run(
        "search", memory, "mug", "--start", 2, "--end", 3, "--save-images", tmp_path / "out", "--json"
    )
    assert sorted((hit["stamp"], hit["offset"], hit["position"]) for hit in found["evidence"]) == [
        (2, 2, None),
        (3, 3, None),
    ]
    assert Image.open(found["evidence"][0]["image"]).size == (160, 120)
    answer = run("ask", memory, "Which?", "--choice", "tea", "--choice", "milk", "--id", 5, "--json")
    assert (answer["text"], answer["evidence"][0]["id"]) == (["tea", "milk"][answer["choice"]], 5)
    assert "11.0 s" in run("ask", memory, "What do you see?", "--retrieval", "never", "--max-tokens", 2)

    assert run("forget", memory, "--last-seconds", 1.5, "--json") == {"removed": 2}
    assert run("info", memory, "--json")["keyframes"] == 10
    assert "everything" in run("forget", memory, status=1)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["index", "missing.bag", "--memory", "m"], 1, "missing.bag"),
        (["index", "x", "--memory", "m", "--max-rate", "-1"], 1, "max_rate cannot be -1"),
        (["ask", "nowhere", "Why?"], 1, "there is no memory in nowhere"),
        (["ask", "nowhere", " "], 1, "question is empty"),
        (["ask"], 2, "give DIR or --node"),
        (["ask", "m", "what", "now"], 2, "'now' is an argument too many"),
        (["forget", "m", "--node", "robot", "--everything"], 2, "DIR or --node, not both"),
        (["find", "--node", "robot", "--device", "cpu"], 2, "engine settings need a DIR"),
        (["forget", "nowhere", "--everything"], 1, "there is no memory"),
        (["search", "m", "--near", "1,2"], 2, "--near and --radius go together"),
        (["search", "m", "--start", "noon"], 2, "'noon' is not a stamp"),
        (["eval", "bag", "missing.jsonl", "--out", "o"], 1, "cannot read missing.jsonl"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing_behind(
    run, tmp_path, monkeypatch, arguments, status, message
):
    monkeypatch.chdir(tmp_path)
    (line,) = run(*arguments, status=status).splitlines()
    assert message in line
    assert list(tmp_path.iterdir()) == []


def test_calibrate_makes_the_profile_that_a_new_memory_finds(
    run, source, questions, tiny_model, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    model = shutil.copytree(tiny_model, tmp_path / "model", ignore=shutil.ignore_patterns(BESIDE_WEIGHTS))
    index = ["index", source, "--memory", tmp_path / "memory", "--model", model]
    assert f"shallowstream calibrate {model}" in run(*index, status=1)
    made = run("calibrate", model, source, "--questions", questions, "--json")
    assert made["gate_recall"] >= 0.97 and find_profile(str(model)).depth == made["depth"]
    assert "12 new keyframes" in run(*index)


def test_bench_runs_every_alternative_on_the_same_frames(run, source, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr("shallowstream_ros.benchmarks.speed._STILL_SECONDS", 3)
    result = run(
        "bench", source, "--model", tiny_model, "--samples", 2, "--plot", tmp_path / "plot.png", "--json"
    )
    assert [(each["video_seconds"], each["keyframes"]) for each in result["indexing"].values()] == [
        (12, 12),
        (3, 1),
    ]
    assert [each["stages_ms"]["tower"] for each in result["lazy_indexing"].values()] == [0, 0]
    methods = result["methods"]
    assert {
        "shallowstream",
        "full depth, fp32",
        "depth cut alone",
        "SigLIP 2 alone",
        "a caption for each frame",
    } <= set(methods)
    assert (
        result["index_ratio"]
        == methods["full depth, fp32"]["index_ms"] / methods["shallowstream"]["index_ms"]
    )
    assert result["missing"] == ["llama.cpp: give --llama-cpp"]
    assert Image.open(tmp_path / "plot.png").width > 1000


def test_bench_drift_and_watches_count_what_they_saw(run, source, tiny_model, tmp_path):
    drift = run("bench", "drift", source, "--model", tiny_model, "--json")
    assert (drift["keyframes"], drift["worst_error"] < drift["step_between_keyframes"] / 10) == (12, True)
    spans = {"a mug": [[0, 11]], "a desk": [[9, 11]], "a dog": []}
    conditions = tmp_path / "conditions.json"
    conditions.write_text(json.dumps([{"question": name, "spans": own} for name, own in spans.items()]))
    watching = run("bench", "watches", source, conditions, "--model", tiny_model, "--json")
    assert [each["episodes"] for each in watching["watches"].values()] == [1, 1, 0]


def test_bench_uses_no_random_weights_unasked(run, monkeypatch):
    monkeypatch.setattr("shallowstream_ros.engine.models.DEFAULT_MODEL", "/no/such/model")
    monkeypatch.setattr("shallowstream_ros.benchmarks.speed._STILL_SECONDS", 1)
    assert "'/no/such/model' is not a folder" in run("bench", status=1)


def test_find_and_place(run, source, tiny_model, tmp_path):
    memory = tmp_path / "memory"
    run("index", source, "--memory", memory, "--model", tiny_model)
    (seen,) = run("find", memory, "--example", source / "frame5.png", "--max-results", 1, "--json")[
        "sightings"
    ]
    assert (seen["evidence"]["offset"], seen["has_position"], seen["position"]) == (5, False, None)
    assert "confidence" in run("find", memory, "a mug") and run("find", memory, "--json")["sightings"]
    assert run("find", memory, "a person with no hat").startswith("I cannot tell")
    then = run("ask", memory, "When did you see it?", "--subject", "a mug", "--id", 3, "--json")
    assert ("mug" in then["understood"], then["evidence"][0]["id"]) == (True, 3)
    assert "pose is not known" in run("place", memory, "Küche", status=1)
    assert "1.0, 2.0 in map  3 m" in run("place", memory, "Küche", "--at", "1,2", "--radius", 3)
    assert [p["name"] for p in run("place", memory, "KÜCHE", "--at", "0,0", "--json")["places"]] == ["KÜCHE"]
    assert run("place", memory, "küche", "--remove") == "No place has a name yet.\n"
