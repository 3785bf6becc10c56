import json

import pytest
from evaluation.report.samples import frame, result, row, write_evaluation

from shallowstream_ros.evaluation import free_text
from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.evaluation.report.contents import read_report
from shallowstream_ros.evaluation.report.page import render
from shallowstream_ros.evaluation.scores import score
from shallowstream_ros.types import Verdict


@pytest.mark.parametrize(
    ("labels", "text", "fault"),
    [
        ({"accept": ["red", "pink"]}, "It was RED.", None),
        ({"accept": "red"}, "It was covered.", "wrong answer"),
        ({"accept": ["open"], "reject": ["is closed"]}, "The open door is closed.", "wrong answer"),
        ({"accept": [2]}, "Two of them.", None),
        ({"accept": [2]}, "Seen from x=2.5.", "wrong answer"),
        ({"accept": ["看到了"], "reject": ["没有"]}, "我看到了黄瓜", None),
        ({"accept": ["有"], "reject": ["没有"]}, "没有", "wrong answer"),
        ({"answer": "A red van"}, "The van was red.", None),
        ({"answer": "A red van"}, "A blue van.", "wrong answer"),
        ({"answer": ["sofa", "couch"]}, "On the couch.", None),
        ({"answer": True}, "No.", "wrong answer"),
        ({"answer": 0}, "Zero.", None),
        ({"position": [10, 1]}, "", None),
        ({"position": [10, 1], "radius": 0.5}, "", "wrong place"),
        ({"position": [50, 0], "accept": ["red"]}, "red", None),
        ({"kind": "unseen"}, "", "unseen but found"),
    ],
)
def test_an_answer_that_found_something_is_judged_by_its_labels(labels, text, fault):
    question = Question.model_validate({"question": "q", **labels})
    assert free_text.judged(question)
    assert free_text.faults(question, text, True, (10.0, 0.0, 5.0)) == [fault] * bool(fault)


def test_a_denial_is_right_only_for_a_thing_never_seen():
    assert free_text.faults(Question(question="q", accept="seen"), "I have not seen that.", False, None)
    assert not free_text.faults(Question(question="q", kind="unseen"), "I have not seen that.", False, None)


@pytest.mark.parametrize("label", ["No", "no.", False, "false", 0, "None", "No, it's full", ["no"]])
def test_a_denial_is_right_where_the_label_is_a_no(label):
    denial = {"text": "No, I have not seen that.", "found": False, "verdict": Verdict.NO}
    assent = {"text": "Yes. Seen 2 h ago, with no pose.", "verdict": Verdict.YES}
    outcomes = [result(labels={"answer": label}, **reply).outcome for reply in (denial, assent)]
    assert outcomes == ["right", "false"]


@pytest.mark.parametrize(
    ("label", "right", "wrong"),
    [
        ("A", ["A", "It says A.", "Gate A is open."], ["A red van.", "It is a van.", "B"]),
        ("-5", ["-5", "It reads \u22125.", "Minus five."], ["5", "D-5", "-50"]),
        (2.0, ["Two", "2", "I counted 2. Seen 3 h ago."], ["2.5", "I counted 3. Seen 2 h ago."]),
        (20, ["Twenty."], ["Twenty-one."]),
        (34, ["Thirty four of them."], ["Thirty"]),
        (1000, ["1,000 of them."], ["1", "100"]),
        (True, ["Yes.", "是的。"], ["No, the sign says yes."]),
        ("No parking", ["It says NO PARKING."], ["No.", "Parking."]),
    ],
)
def test_letters_and_numbers_are_read_as_meant(label, right, wrong):
    outcomes = {text: result(labels={"answer": label}, text=text).outcome for text in right + wrong}
    assert outcomes == dict.fromkeys(right, "right") | dict.fromkeys(wrong, "false")


def test_count_and_within_are_labels():
    assert [result(labels={"count": 2}, text=text).outcome for text in ("Two.", "3")] == ["right", "false"]
    mug = Question(text="a mug", position=[0, 0, 0], within=0.25)
    assert [free_text.placed(mug, (x, 0, 0)) for x in (0.2, 0.3)] == [True, False]


def test_a_reply_is_right_refused_or_false_and_sureness_is_its_confidence():
    cannot = {"text": "I cannot tell", "found": False, "verdict": Verdict.UNKNOWN}
    results = [
        result(labels={"accept": "red"}, confidence=0.95),
        result(labels={"accept": "blue"}, confidence=0.95),
        result(labels={"accept": "red"}, confidence=0.6),
        result(labels={"answer": "No"}, **cannot),
        result(labels={"kind": "unseen"}, **cannot),
    ]
    assert [each.outcome for each in results] == ["right", "false", "right", "refused", "refused"]
    shares = score(results).shares
    assert shares["denied_when_unseen"].percent == 0
    names = ["right_free_text", "refused_free_text", "false_free_text", "sure_free_text", "right_when_sure"]
    assert [shares[name].percent for name in names] == [40, 40, 20, 40, 50]


def test_unknown_keys_are_carried_and_none_is_overwritten():
    written = row(labels={"clip": "hall", "seen": "by Ann"})
    assert (written["clip"], written["label_seen"], written["seen"]) == ("hall", "by Ann", 0.9)


def test_the_report_scores_each_type_and_calls_a_wrong_answer_wrong(tmp_path):
    spans, sure = [[20, 25]], {"evidence": [frame(3)], "confidence": 0.9}
    cases = [
        {"labels": {"type": "colour", "answer": "blue", "spans": spans}, **sure},
        {"labels": {"type": "Colour ", "answer": "red", "spans": spans}, **sure},
        {
            "labels": {"type": "where", "position": [6, 4], "spans": spans},
            "evidence": [frame(3)],
            "seen": 0.6,
        },
        {"labels": {"type": "<b>", "kind": "unseen"}, "evidence": [frame(1)], "found": False, "seen": 0.1},
    ]
    out = write_evaluation(tmp_path / "out.jsonl", cases)
    assert json.loads(out.read_text().splitlines()[0])["reference"] == "blue"
    report = read_report(out)
    assert [card.result.mark for card in report.cards] == ["miss", "right", "miss", "right"]
    right = {name: share.percent for name, share in report.scores.shares.items() if name.startswith("right")}
    assert right == {
        "right_free_text": 50,
        "right_type colour": 50,
        "right_type where": 0,
        "right_type <b>": 100,
        "right_when_sure": 50,
    }
    assert report.scores.place_error_m == 3
    assert [(b.low, b.shown.percent, b.shown.count) for b in report.scores.reliability] == [
        (0, 0, 1),
        (0.5, 100, 1),
        (0.9, 100, 2),
    ]
    page = render(report)
    assert all(
        part in page for part in ('id="reliability"', "expected blue", "3.0 m from the place", "&lt;b&gt;")
    )
