"""Reading an evaluation's output, and judging each question."""

import json

import pytest
from evaluation.report.samples import frame, row

from shallowstream_ros.errors import InputError
from shallowstream_ros.evaluation.results import Result, read_results

CHOICE = {"choices": ["red", "blue"], "answer": 0}
AT_20 = {"spans": [[20, 25]]}


@pytest.mark.parametrize(
    ("labels", "changes", "verdict", "faults"),
    [
        ({}, {}, "unlabelled", []),
        (CHOICE, {"choice": 0}, "right", []),
        (CHOICE, {"choice": 1}, "miss", ["wrong answer"]),
        (AT_20, {}, "right", []),
        (AT_20, {"found": False}, "miss", ["seen but denied"]),
        ({"spans": [[50, 55]]}, {}, "miss", ["wrong frames"]),
        ({"spans": [[50, 55]], **CHOICE}, {"choice": 0}, "right", ["wrong frames"]),
        ({"kind": "past"}, {"retrieved": False}, "miss", ["history not searched"]),
        ({"kind": "present", "spans": [[50, 55]]}, {"retrieved": False}, "unlabelled", []),
        ({"kind": "unseen"}, {}, "miss", ["unseen but found"]),
        ({"kind": "unseen"}, {"found": False}, "right", []),
    ],
)
def test_verdicts(labels, changes, verdict, faults):
    result = Result.model_validate(row(evidence=[frame(1), frame(3)], labels=labels, **changes))
    assert (result.mark, result.faults) == (verdict, faults)


def test_a_refusal_is_a_miss_and_the_rank_counts_from_one():
    result = Result.model_validate({**row(evidence=[frame(1), frame(3)], labels=AT_20), "error": "busy"})
    assert (result.mark, result.faults, result.rank) == ("miss", ["refused"], 2)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\n", "holds no results"),
        (b"\xff\xd8\xff", r"line 1: .*\(not JSON .*not UTF-8\)"),
        (b"[]", "line 1: not a result of `shallowstream eval`"),
        (json.dumps(row()).encode() + b'\n{"question": "Why?"}', r"line 2: .*\(text: Field required\)"),
    ],
    ids=["empty", "binary", "list", "questions"],
)
def test_another_file_is_refused_by_its_line(tmp_path, data, message):
    (tmp_path / "out").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_results(tmp_path / "out")
