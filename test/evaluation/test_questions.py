import pytest

from shallowstream_ros.errors import InputError
from shallowstream_ros.evaluation.questions import Question, read_questions
from shallowstream_ros.evaluation.scores import score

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


def test_true_and_false_pick_the_choice_that_says_so():
    assert [Question(question="a", choices=["Yes", "No"], answer=each).answer for each in (True, False)] == [
        0,
        1,
    ]


def test_scores_follow_their_definitions():
    def labelled(kind, *spans):
        return Question(question="q", choices=("a", "b"), answer=0, kind=kind, spans=spans)

    def row(ranked, choice, retrieved, seen):
        hits = [{"offset": offset} for offset in ranked]
        return {"ranked": hits, "choice": choice, "retrieved": retrieved, "seen": seen, "found": seen >= 0.5}

    scores = score(
        [
            labelled("past", (10, 12)),
            labelled("past", (20, 30)),
            labelled("present", (5, 6)),
            labelled("unseen"),
        ],
        [row([13.1, 9], 0, True, 0.9), row([31], 1, False, 0.3), row([], 0, False, 1), row([], 1, True, 0.4)],
    )
    percents = {name: share.percent for name, share in scores.shares.items()}
    assert (percents["recall@1"], percents["recall@4"], percents["short_recall@1"]) == (50, 100, 0)
    assert (percents["accuracy_past"], percents["accuracy_present"]) == (50, 100)
    assert (percents["gate_recall"], percents["gate_skip"], scores.seen_auroc) == (50, 100, 0.5)
    assert str(scores.shares["recall@1"]) == "50 (9-91)"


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
    def row(thing, robot):
        seen = [{"position": thing}] * bool(robot)
        frames = [{"offset": 0, "pose": {"position": robot}}] * bool(robot)
        return {
            "sightings": seen,
            "evidence": frames,
            "text": "",
            "found": bool(robot),
            "seen": 0.7 * bool(robot),
        }

    mug = Question(text="a mug", position=[1, 1, 1], radius=0.1)
    scores = score(
        [mug, mug, mug, mug, Question(text="a dog", position=None)],
        [
            row([1, 1.55, 1], [3, 1, 1]),
            row([1, 1, 1], [3, 1, 1]),
            row(None, [1, 1, 1]),
            row([1, 1.65, 1], [3, 1, 1]),
            row(None, None),
        ],
    )
    percents = {name: share.percent for name, share in scores.shares.items()}
    assert (percents["placed"], percents["placed_by_robot_pose"], percents["denied_when_unseen"]) == (
        50,
        25,
        100,
    )
