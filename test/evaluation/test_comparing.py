import json

import numpy as np
import pytest
from evaluation.report.samples import frame, result, row

from shallowstream_ros.evaluation.comparing import compare
from shallowstream_ros.evaluation.statistics import Difference
from shallowstream_ros.types import Verdict


def write(path, replies):
    """`replies` are changes to a right reply, by the question's number."""
    rows = [
        row(labels={"question": f"Colour {number}?", "accept": "red"}, **changes)
        for number, changes in replies.items()
    ]
    path.write_text("".join(f"{json.dumps(each)}\n" for each in rows))
    return path


def test_questions_are_paired_in_any_order_and_the_flipped_are_listed(run, tmp_path):
    wrong, unknown = {"text": "blue"}, {"text": "I cannot tell", "verdict": Verdict.UNKNOWN}
    first = write(tmp_path / "a", {1: {}, 2: wrong, 3: wrong, 4: wrong, 5: {}, 6: {}})
    second = write(tmp_path / "b", {5: {}, 4: unknown, 3: {}, 2: {}, 1: wrong})
    compared = run("compare", first, second, "--json")
    right = compared["measures"]["right_free_text"]
    assert (right["first"], right["second"], compared["unpaired"]) == (40, 60, [1, 0])
    assert [right["difference"][name] for name in ("points", "gained", "lost")] == [20, 2, 1]
    assert [(flip["number"], *flip["outcomes"]) for flip in compared["flipped"]] == [
        (1, "right", "false"),
        (2, "false", "right"),
        (3, "false", "right"),
        (4, "false", "refused"),
    ]
    printed = run("compare", first, second)
    assert all(part in printed for part in ("+20 (-47 to +76)", "refused: I cannot tell", "1 of A, 0 of B"))
    assert "no question in common" in run("compare", first, write(tmp_path / "c", {9: {}}), status=1)


def test_a_guess_or_a_search_that_moves_a_figure_is_a_flip():
    def results(choice, shown):
        guess = {"choices": ["a", "b"], "answer": 0}
        return [
            result(labels=guess, choice=choice, verdict=Verdict.UNKNOWN),
            result(labels={"spans": [[20, 25]]}, evidence=[frame(1), frame(shown)]),
        ]

    flipped = compare(results(0, 3), results(1, 5)).flipped
    assert [flip.outcomes for flip in flipped] == [("guessed right", "refused"), ("recall@4", "not recalled")]


@pytest.mark.parametrize(("gain", "loss"), [(0.02, 0.02), (0.15, 0.05), (0.3, 0.0)])
def test_the_paired_interval_holds_the_true_difference(gain, loss):
    held = []
    for gained, lost, same in np.random.default_rng(0).multinomial(63, [gain, loss, 1 - gain - loss], 200):
        change = Difference.of([(False, True)] * gained + [(True, False)] * lost + [(True, True)] * same)
        held.append(change.low <= 100 * (gain - loss) <= change.high)
    assert np.mean(held) >= 0.92


def test_pairing_tells_a_small_steady_gain_from_chance():
    change = Difference.of([(False, True)] * 8 + [(True, True)] * 46 + [(False, False)] * 46)
    assert 0 < change.low < change.points == 8 < change.high < 15
    assert change.p == pytest.approx(2 / 2**8)
