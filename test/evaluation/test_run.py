"""Whole runs of `eval`, on small random models."""

import json
import shutil
from contextlib import closing

import cv2
import pytest
from answerers.test_remote import scripted
from evaluation.runs import replies, rows_of, write_pictures
from fleet.robots import NOON, write_bag
from footage import picture
from inputs.samples import encoded
from inputs.writers import image, write_mcap

from shallowstream_ros.encoders.profile import Profile, user_profiles
from shallowstream_ros.engine import engine
from shallowstream_ros.evaluation import baselines, depths, replay
from shallowstream_ros.evaluation.journal import Journal
from shallowstream_ros.evaluation.methods import BASELINES
from shallowstream_ros.model.glance import GlanceModel

MUG = {"question": "What colour was the mug?", "choices": ["red", "blue"], "answer": 0, "spans": [[0, 11]]}
DESK = {"question": "What was on the desk?", "at": 3.5, "spans": [[9, 11]], "kind": "past", "accept": "pen"}
VIEW = {"question": "What do you see right now?", "choices": ["a", "b"], "at": 6, "kind": "present"}
QUESTIONS = [MUG, DESK, VIEW]


@pytest.fixture
def source(tmp_path):
    return write_pictures(tmp_path / "vidéo frames", range(12))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.jsonl"


class Asked(list):
    """What the replays have asked, as methods and questions. Ctrl+C comes once it has `limit` of them."""

    limit = None


@pytest.fixture
def asked(monkeypatch):
    asked, put = Asked(), replay.put

    def noting(task, *rest):
        if len(asked) == asked.limit:
            asked.limit = None
            raise KeyboardInterrupt
        asked.append((task.method.name, task.question.question))
        return put(task, *rest)

    monkeypatch.setattr(replay, "put", noting)
    return asked


def test_no_method_sees_later_frames_and_each_keeps_its_rows(evaluate, run, source, out, tmp_path):
    scored = evaluate(source, QUESTIONS, "--baseline")
    assert [row["indexed_until"] for row in rows_of(out)] == [11, 3, 6]
    assert sorted(hit["offset"] for hit in rows_of(out)[1]["ranked"]) == [0, 1, 2, 3]
    for name in ("flat", "last-4", "uniform", "siglip", "right-frame"):
        assert max(hit["offset"] for hit in rows_of(out, name)[1]["ranked"]) == 3
    methods = scored["methods"]
    assert {methods[name]["shares"]["recall@8"]["percent"] for name in ("shallowstream", "last-4")} == {50}
    assert "recall@1" not in methods["no-image"]["shares"]

    made_with = rows_of(out)[0]["run"]
    assert made_with["version"] and made_with["settings"]["max_tokens"] == 2
    assert made_with["models"].keys() >= {"weights", "profile", "glance_weights", "confidences"}
    assert run("score", out, "--json")["methods"] == methods
    assert "first token" in run("score", out)
    run("report", tmp_path / "out.jsonl.run/methods/last-4.jsonl", "--out", tmp_path / "page.html")


def test_the_baselines_take_pictures_larger_than_a_memory_keeps(evaluate, run, source, out, tmp_path):
    (tmp_path / "large").mkdir()
    cv2.imwrite(str(tmp_path / "large/0.jpg"), cv2.resize(picture(0), (1280, 720)))
    evaluate(tmp_path / "large", [MUG], "--baseline", "siglip")
    assert rows_of(out, "siglip")[0]["evidence"][0]["width"] == 1280
    evaluate(source, [MUG], out="other")
    assert list(run("compare", out, tmp_path / "other", "--json")["settings"]) == ["recordings"]


def test_two_runs_do_not_share_one_out(evaluate, source, out):
    with closing(Journal(out)) as other:
        other.start()
        assert "another evaluation is using" in evaluate(source, [MUG], status=1)


def test_every_method_has_the_same_answerer_and_questions(evaluate, source, out):
    pictures = []

    def reply(request):
        content = request.body["messages"][0]["content"]
        pictures.append(sum(part["type"] == "image_url" for part in content))
        request.say("B" if "Choices" in json.dumps(content) else "A pen.")

    with scripted(reply) as server:
        remote = ("--answerer-url", server["answerer_url"], "--answerer-model", server["answerer_model"])
        methods = evaluate(source, [MUG, DESK], "--baseline", *remote)["methods"]
    assert rows_of(out)[0]["text"] == "blue"
    for name in set(BASELINES) - {"flat"}:
        assert [row["text"] for row in rows_of(out, name)] == ["blue", "A pen."]
        assert methods[name]["shares"]["right_free_text"]["percent"] == 100
    assert pictures[-10:] == [0, 0, 4, 4, 8, 4, 3, 3, 1, 1]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [("I can't tell.", "UNKNOWN"), ("There is no mug.", "NO"), ("Yes, one.", "YES"), ("No parking", "NONE")],
)
def test_a_baseline_can_deny_or_refuse_too(text, verdict):
    assert baselines._verdict_of(text).name == verdict


def test_a_question_that_is_added_leaves_the_memory_whole(evaluate, run, source, out, caplog):
    evaluate(source, [MUG | {"at": 9000}])
    assert "1 questions have an `at` past the last frame" in caplog.text
    evaluate(source, [MUG | {"at": 9000}, VIEW])
    assert run("report", out, "--out", out.with_name("page.html"), "--json")["keyframes"] == 12


def test_finished_work_is_kept(evaluate, source, out, asked):
    evaluate(source, QUESTIONS, "--baseline", "flat")
    first = out.read_bytes()
    asked.clear()
    evaluate(source, QUESTIONS, "--baseline", "flat")
    assert out.read_bytes() == first
    assert list(evaluate(source, QUESTIONS, "--timeout", 99, "--baseline", "last-4")["methods"]) == [
        "shallowstream",
        "last-4",
        "flat",
    ]
    evaluate(source, [MUG | {"answer": 1}])
    assert rows_of(out)[0]["answer"] == 1
    assert asked == []

    # Other settings need other replies, and cost none of the earlier ones.
    before = out.read_bytes()
    result = evaluate(source, [MUG], "--max-evidence", 1)
    assert asked == [("shallowstream", MUG["question"])] and list(result["methods"]) == ["shallowstream"]
    assert (out.parent / result["earlier"][0]).read_bytes() == before
    evaluate(source, QUESTIONS)
    assert out.read_bytes() == first and len(asked) == 1


def test_a_question_that_ran_out_of_time_is_asked_again_with_more(evaluate, source, out, asked, monkeypatch):
    def endless(*_):
        while True:
            yield None

    with monkeypatch.context() as patch:
        patch.setattr(engine, "ask", endless)
        for _ in range(2):
            evaluate(source, [DESK], "--timeout", 0.05)
    assert (rows_of(out)[0]["outcome"], len(asked)) == ("refused", 1)
    evaluate(source, [DESK])
    assert "error" not in rows_of(out)[0] and len(asked) == 2


@pytest.mark.parametrize("options", [(), ("--glance-model", "none")], ids=["glance", "no glance"])
def test_order_subsets_and_interruptions_change_no_reply(evaluate, tmp_path, asked, options):
    """Each new view is blurred at first, so a question can come while it waits for a sharper frame."""
    rows = []
    for number in range(6):
        sharp = cv2.resize(picture(number, (40, 30)) // 64 * 64, (160, 120), interpolation=cv2.INTER_NEAREST)
        for step, view in enumerate([cv2.blur(sharp, (15, 15)), sharp, sharp]):
            rows.append(image(100 + 2 * number + step / 5, data=encoded(view, "PNG")))
    bag = write_mcap(tmp_path / "bag.mcap", rows)
    questions = [
        VIEW | {"at": 2.1},
        DESK | {"at": 4.1},
        VIEW | {"at": 6.1},
        MUG,
        {"question": "What did you see?"},
    ]
    questions += [{"question": "Did you see a van?"}, {"text": "a mug"}]

    evaluate(bag, questions, *options, out="whole")
    whole = replies(tmp_path / "whole")
    evaluate(bag, questions[::-1], *options, out="reversed")
    assert replies(tmp_path / "reversed") == whole
    evaluate(bag, questions[3::2], *options, out="subset")
    subset = replies(tmp_path / "subset")
    assert len(subset) == 2 and subset == {key: whole[key] for key in subset}

    asked.clear()
    asked.limit = 4
    assert "interrupted" in evaluate(bag, questions, *options, out="interrupted", status=130)
    evaluate(bag, questions, *options, out="interrupted")
    assert replies(tmp_path / "interrupted") == whole and len(asked) == len(questions)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"spans": [[NOON + 1, NOON + 2]]}, "is 3.0 s long; give seconds from its first frame"),
        ({"at": NOON + 1}, "has a stamp for `at`"),
        ({"recording": "round1"}, "give the one folder that holds it"),
        ({"choices": ["a", "b"], "answer": "c"}, "item 2: answer is 'c'"),
    ],
)
def test_a_label_that_cannot_be_used_is_refused_before_the_replay(evaluate, tmp_path, labels, message):
    write_bag(tmp_path / "bag.mcap", NOON, range(4))
    assert message in evaluate(tmp_path / "bag.mcap", [MUG, {"question": "Why?", **labels}], status=1)
    assert not list(tmp_path.glob("out*"))


def test_questions_name_their_recordings_and_the_models_load_once(evaluate, tmp_path, out, monkeypatch):
    site, loads, load = tmp_path / "site", [], engine.load_models
    monkeypatch.setattr(engine, "load_models", lambda *given: loads.append(1) or load(*given))
    write_bag(site / "first.mcap", NOON, range(3))
    write_bag(site / "second.mcap", NOON + 3600, range(10, 13))
    write_pictures(site / "pictures", range(20, 22))
    names = ["first.mcap", "second.mcap", ["first.mcap", "second.mcap"], ["first.mcap", "pictures"]]
    questions = [MUG | {"recording": each} for each in names]
    questions.append(questions[2] | {"at": 3600.5})
    evaluate(site, questions, "--baseline", "uniform")
    expected = [[0, 1, 2], [0, 1, 2], [0, 1, 2, 3600, 3601, 3602], [0, 1, 2, 2, 3], [0, 1, 2, 3600]]
    for method in ("", "uniform"):
        assert [
            sorted(round(hit["offset"]) for hit in row["ranked"]) for row in rows_of(out, method)
        ] == expected
    assert len(loads) == 1

    # A recording's replies do not depend on those that were replayed before it.
    evaluate(site / "first.mcap", site / "second.mcap", [MUG], out="alone")
    assert rows_of(tmp_path / "alone")[0]["ranked"] == rows_of(out)[2]["ranked"]
    assert "starts before" in evaluate(site / "second.mcap", site / "first.mcap", [MUG], status=1)
    assert "third.mcap does not exist" in evaluate(site, [MUG | {"recording": "third.mcap"}], status=1)


def test_each_ablation_turns_off_its_part_and_reports_its_cost(
    evaluate, tmp_path, out, tiny_model, monkeypatch
):
    monkeypatch.setattr(depths, "packaged_views", lambda: [(float(n), picture(n)) for n in range(8)])
    names = ("no-gate", "no-diversity", "no-glance", "no-glance+full-depth")
    source = write_pictures(tmp_path / "frames", [0, 1, 0, 1, 0, 1, 0, 1, 2, 3, 4, 5])
    scored = evaluate(source, [MUG, VIEW], *(word for name in names for word in ("--ablation", name)))
    assert [rows_of(out, name)[1]["retrieved"] for name in ("", "no-gate")] == [False, True]
    by_score = [hit["score"] for hit in rows_of(out, "no-diversity")[0]["ranked"]]
    assert by_score == sorted(by_score, reverse=True) != [hit["score"] for hit in rows_of(out)[0]["ranked"]]

    # An ablation is the same as a run with those settings.
    (fitted,) = user_profiles().glob("*-depth-full-*")
    layers = json.loads((tiny_model / "config.json").read_text())["text_config"]["num_hidden_layers"]
    assert Profile.from_bytes(fitted.read_bytes(), "").depth == layers
    evaluate(source, [MUG], "--glance-model", "none", "--profile", fitted, out="plain")
    full = rows_of(out, "no-glance+full-depth")[0]["ranked"]
    assert rows_of(tmp_path / "plain")[0]["ranked"] == full != rows_of(out, "no-glance")[0]["ranked"]
    for method in scored["methods"].values():
        assert all(method["cost"][name] > 0 for name in ("frame_ms", "first_token_ms", "peak_mb"))

    assert "is no ablation" in evaluate(source, [MUG], "--ablation", "no-brain", status=1)
    assert f"has {layers} layers" in evaluate(source, [MUG], "--ablation", "depth-99", status=1)


def test_a_method_gains_no_time_from_the_one_that_was_asked_before_it(evaluate, source, monkeypatch):
    texts, read = [], GlanceModel.read
    monkeypatch.setattr(GlanceModel, "read", lambda model, own: texts.append(own) or read(model, own))
    evaluate(source, [MUG], "--baseline", "flat")
    half = len(texts) // 2
    assert half and texts[:half] == texts[half:]


def test_ray_spreads_the_recordings_and_gives_the_same_replies(evaluate, tmp_path, out):
    pytest.importorskip("ray")
    for number in range(3):
        write_pictures(tmp_path / "site" / str(number), range(3 * number, 3 * number + 3))
    questions = [MUG | {"recording": str(number), "question": f"Mug {number}?"} for number in range(3)]
    evaluate(tmp_path / "site", questions, "--threads", 1, out="here")
    evaluate(tmp_path / "site", questions, "--threads", 1, "--ray", "local", "--workers", 2)
    assert replies(out) == replies(tmp_path / "here")
    assert cv2.imread(rows_of(out)[0]["evidence"][0]["image"]).shape == (120, 160, 3)


def test_results_that_have_lost_their_folder_are_not_overwritten_without_a_copy(evaluate, source, out):
    evaluate(source, [DESK])
    before = out.read_bytes()
    shutil.rmtree(f"{out}.run")
    (copy,) = evaluate(source, [DESK])["earlier"]
    assert (out.parent / copy).read_bytes() == before
