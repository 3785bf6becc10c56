import json

import pytest
from evaluation.report.samples import frame, result, row

from shallowstream_ros.errors import InputError
from shallowstream_ros.evaluation.questions import Question, read_questions
from shallowstream_ros.evaluation.results import Result
from shallowstream_ros.evaluation.scores import score
from shallowstream_ros.requests import Find, Order
from shallowstream_ros.types import Verdict

LINE = '{"question": "Où?", "choices": ["a", 2], "answer": 1, "at": null, "clip": "x"}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_marks_line_ends_and_blank_lines_change_nothing(tmp_path, encoding):
    (path := tmp_path / "q").write_bytes(f"\r\n{LINE}\r\n\r\n{LINE}".encode(encoding))
    assert read_questions(path) == [Question(question="Où?", choices=("a", "2"), answer=1, clip="x")] * 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{oops", "not one JSON object"),
        ('{"at": 1}', "question: Field required"),
        ('{"question": ""}', "question is empty"),
        ('{"question": "a", "at": -1}', "at: "),
        ('{"question": "a", "choices": ["x"], "answer": 1}', "answer is 1"),
        ('{"question": "a", "choices": ["x", "y"], "answer": true}', "answer is true, but no one choice"),
        ('{"question": "a", "position": [2]}', "position must be"),
        ('{"question": "a", "spans": [[2, 1]]}', "a span ends before"),
        ('{"question": "a", "at": true}', "at: it must be a number"),
        ('{"question": "a", "choices": ["x", "y"], "answer": "C"}', "answer is 'C', which is not a choice's"),
        ('{"question": "a", "choices": ["x", "y"], "answer": "A. y"}', "answer is 'A. y', which is not"),
        (
            '{"question": "a", "choices": ["B", "A"], "answer": "A"}',
            "answer is 'A', which could mean 'B' or 'A'",
        ),
        ('{"question": "a", "choices": [1, 2, 3], "answer": 2}', "answer is 2, which could mean 2 or 3"),
        ('{"question": "a", "choices": ["x", "y"], "answer": [0, 1]}', "answer must name one choice"),
        ('{"question": "a", "choices": ["x", "y"], "accept": "x"}', "with choices, the right one is"),
        ('{"question": "a", "answer": "the"}', "the label 'the' has no word"),
        ('{"text": "a mug", "answer": "red"}', "text names a thing to find"),
        ('{"question": "a", "kind": "presnt"}', "kind: there is no kind 'presnt'; did you mean 'present'"),
        ('{"question": "a", "answers": ["x"]}', "there is no key 'answers'; did you mean 'answer'"),
        ('{"question": "a", "options": ["x", "y"], "gt": 1}', "there is no key 'gt'; did you mean 'answer'"),
        ('{"question": "a", "realtime": 4}', "there is no key 'realtime'; did you mean 'at'"),
        ('{"question": "a", "choices": ["x"], "Options": ["y"]}', "'Options' gives 'choices' a second time"),
        ('{"text": "a mug", "order": "last"}', "order is 'last'; give one of best, latest"),
        ('"a"', "it is not a JSON object"),
    ],
)
def test_a_bad_line_is_named_by_its_number(tmp_path, line, message):
    (path := tmp_path / "q").write_text(f"{LINE}\n\n{line}\n", encoding="utf-8")
    with pytest.raises(InputError, match=f"line 3: {message}"):
        read_questions(path)


@pytest.mark.parametrize("word", ["Unseen.", " UNSEEN\xa0", "\uff55\uff4e\uff53\uff45\uff45\uff4e"])
def test_a_keyword_is_read_however_it_is_typed(word):
    question = Question(question="a", kind=word, type=word)
    assert (question.kind, question.type) == ("unseen", "unseen")


@pytest.mark.parametrize(
    ("choices", "answer", "index"),
    [
        (["Yes", "No"], True, 0),
        (["Yes", "No"], False, 1),
        *(
            (["blue", "red"], answer, 1)
            for answer in ("B", "(b)", "B. Red", "Red", " red. ", "1", 1.0, ["red"])
        ),
        (["A. blue", "B. red"], "red", 1),
        ({"A": "blue", "B": "red"}, "B", 1),
        (["1", "2", "3"], "2", 1),
        (["1", "2", "3"], 2, 2),
        ([10, 20], 20, 1),
    ],
)
def test_an_answer_names_its_choice_in_any_plain_way(choices, answer, index):
    assert Question(question="a", choices=choices, answer=answer).answer == index


def test_other_spellings_of_keys_are_read_and_the_users_own_are_carried(tmp_path):
    own = {"question_id": 7, "recording_id": "x", "subject": "mug", "time": "noon", "at": None}
    lines = [
        {"question": "a", "options": ["x", "y"], "answer": 1, "span": [1, 2], **own},
        {"Question": "a", "Choices": ["x", "y"], "ANSWER ": 1, "spans": [[1, 2]], **own},
    ]
    (path := tmp_path / "q").write_text(json.dumps(lines))
    assert (
        read_questions(path)
        == [Question(question="a", choices=["x", "y"], answer=1, spans=[[1, 2]], **own)] * 2
    )


def test_scores_follow_their_definitions():
    def case(kind, spans, ranked, choice, retrieved, seen):
        labels = {"choices": ["a", "b"], "answer": 0, "kind": kind, "spans": spans}
        written = row(
            0, None, [frame(1)], labels, choice=choice, retrieved=retrieved, seen=seen, found=seen >= 0.5
        )
        hits = [written["evidence"][0] | {"offset": offset} for offset in ranked]
        return Result.model_validate(written | {"ranked": hits})

    scores = score(
        [
            case("past", [(10, 12)], [13.1, 9], 0, True, 0.9),
            case("past", [(20, 30)], [31], 1, False, 0.3),
            case("present", [(5, 6)], [], 0, False, 1),
            case("unseen", [], [], 1, True, 0.4),
        ]
    )
    percents = {name: share.percent for name, share in scores.shares.items()}
    assert (percents["recall@1"], percents["recall@4"], percents["short_recall@1"]) == (50, 100, 0)
    assert (percents["accuracy_past"], percents["accuracy_present"]) == (50, 100)
    assert (percents["gate_recall"], percents["gate_skip"], scores.seen_auroc) == (50, 100, 0.5)
    assert str(scores.shares["recall@1"]) == "50 (9-91)"


def test_questions_with_choices_get_a_figure_for_each_type():
    def case(name, choice, verdict=Verdict.NONE):
        return result(
            labels={"choices": ["a", "b"], "answer": 0, "type": name}, choice=choice, verdict=verdict
        )

    scores = score(
        [case("colour", 0), case("colour", 1), case("count", 1, Verdict.UNKNOWN), case("count", 1), result()]
    )
    assert {name: share.percent for name, share in scores.shares.items()} == {
        "accuracy_past": 25,
        "right_choices": 25,
        "refused_choices": 25,
        "false_choices": 50,
        "right_type colour": 50,
        "right_type count": 0,
    }
    assert scores.unlabelled == 1


def test_a_lucky_guess_counts_towards_accuracy_and_is_still_a_refusal():
    def guess(choice, answer):
        labels = {"choices": ["red", "blue", "Unable to answer"], "answer": answer}
        return result(labels=labels, choice=choice, verdict=Verdict.UNKNOWN)

    results = [guess(0, 0), guess(0, 1), guess(2, 1), guess(2, 2)]
    assert [each.outcome for each in results] == ["refused", "refused", "refused", "right"]
    shares = score(results).shares
    assert [shares[name].percent for name in ("accuracy_past", "right_choices")] == [50, 25]


def test_a_find_with_spans_is_right_if_its_first_sighting_is_in_one():
    def outcome(*numbers):
        written = row(evidence=map(frame, numbers), found=bool(numbers))
        return Result.model_validate(written | Question(text="a sign", spans=[20, 25]).model_dump()).outcome

    assert [outcome(3, 1), outcome(1, 3), outcome()] == ["right", "false", "false"]


def test_a_find_has_its_order():
    assert Question(text="a mug", order="Latest").find() == Find("a mug", order=Order.LATEST)
    assert Question(question="Which?", order=3).carried("order") == 3


def test_one_json_array_is_read_like_lines(tmp_path):
    (path := tmp_path / "q").write_text(f"[\n  {LINE},\n  {LINE}\n]\n", encoding="utf-8-sig")
    assert read_questions(path) == [Question(question="Où?", choices=("a", "2"), answer=1, clip="x")] * 2
    for text, message in (
        (f'[{LINE}, {{"at": 1}}]', "item 2: question"),
        (f"[\n{LINE}\n{LINE}]", "line 3: not a JSON array"),
    ):
        path.write_text(text, encoding="utf-8")
        with pytest.raises(InputError, match=message):
            read_questions(path)


def test_things_to_find_are_scored_by_their_own_position_beside_the_robots():
    def case(question, thing, robot):
        written = row(evidence=[frame(1)] if robot else [], found=bool(robot), seen=0.7 if robot else 0.0)
        if robot:
            written["evidence"][0]["pose"]["position"] = robot
            written["sightings"] = [{"position": thing, "goal": None}]
        return Result.model_validate(written | question.model_dump())

    mug = Question(text="a mug", position=[1, 1, 1], radius=0.1)
    scores = score(
        [
            case(mug, [1, 1.55, 1], [3, 1, 1]),
            case(mug, [1, 1, 1], [3, 1, 1]),
            case(mug, None, [1, 1, 1]),
            case(mug, [1, 1.65, 1], [3, 1, 1]),
            case(Question(text="a dog", position=None), None, None),
        ]
    )
    percents = {name: share.percent for name, share in scores.shares.items()}
    assert (percents["placed"], percents["placed_by_robot_pose"], percents["denied_when_unseen"]) == (
        50,
        25,
        100,
    )
