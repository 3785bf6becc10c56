"""Compares two sets of results, question by question."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shallowstream_ros.errors import InputError
from shallowstream_ros.evaluation.costs import Cost, cost_of
from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.evaluation.results import Result
from shallowstream_ros.evaluation.scores import in_order, measures
from shallowstream_ros.evaluation.statistics import Difference


@dataclass(frozen=True)
class Measure:
    """A share in each, as a percentage of the questions that count towards it in both."""

    first: float
    second: float
    difference: Difference


@dataclass(frozen=True)
class Flip:
    """A question that went one way in the first, and another in the second."""

    number: int
    """Its place in the first, from 1."""
    question: str
    outcomes: tuple[str, str]
    replies: tuple[str, str]


@dataclass(frozen=True)
class Comparison:
    paired: int
    unpaired: tuple[int, int]
    """The questions of each that the other lacks, or has other labels for."""
    settings: dict[str, tuple[Any, Any]]
    """Where the two runs differ."""
    measures: dict[str, Measure]
    costs: tuple[Cost | None, Cost | None]
    flipped: list[Flip]


def compare(first: Sequence[Result], second: Sequence[Result]) -> Comparison:
    waiting: dict[str, deque[Result]] = defaultdict(deque)
    for result in second:
        waiting[_identity(result)].append(result)
    paired = 0
    outcomes = defaultdict(list)
    flipped = []
    for number, one in enumerate(first, 1):
        if not waiting[_identity(one)]:
            continue
        other = waiting[_identity(one)].popleft()
        paired += 1
        before = measures(one)
        after = measures(other)
        for name in before.keys() & after.keys():
            outcomes[name].append((before[name], after[name]))
        if _outcome(one) != _outcome(other):
            replies = (one.error or one.text, other.error or other.text)
            flipped.append(Flip(number, one.question, (_outcome(one), _outcome(other)), replies))
    if not paired:
        raise InputError("the two have no question in common with the same recording, time and labels")
    return Comparison(
        paired=paired,
        unpaired=(len(first) - paired, len(second) - paired),
        settings=_settings(first[0], second[0]),
        measures={name: _measure(outcomes[name]) for name in in_order(outcomes)},
        costs=(cost_of(first), cost_of(second)),
        flipped=flipped,
    )


def _outcome(result: Result) -> str:
    """Tell apart all that moves a headline figure. With no label for its reply, that is its search."""
    if result.outcome == "refused" and result.correct:
        return "guessed right"
    recalled = (name for name, met in measures(result).items() if met and name.startswith("recall@"))
    return result.outcome or next(recalled, "not recalled")


def _identity(result: Result) -> str:
    return repr([getattr(result, name) for name in Question.model_fields])


def _measure(pairs: Sequence[tuple[bool, bool]]) -> Measure:
    return Measure(
        first=100 * sum(one for one, _ in pairs) / len(pairs),
        second=100 * sum(other for _, other in pairs) / len(pairs),
        difference=Difference.of(pairs),
    )


def _settings(one: Result, other: Result) -> dict[str, tuple[Any, Any]]:
    methods = {"method": (one.method, other.method)} if one.method != other.method else {}
    return methods | (one.run.differences(other.run) if one.run and other.run else {})
