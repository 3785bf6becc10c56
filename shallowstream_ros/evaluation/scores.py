"""Scores an evaluation's results against the questions' labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from statistics import median
from typing import get_args

import numpy as np

from shallowstream_ros.evaluation import free_text
from shallowstream_ros.evaluation.costs import Cost, cost_of
from shallowstream_ros.evaluation.results import Outcome, Result
from shallowstream_ros.evaluation.statistics import Share, auroc
from shallowstream_ros.metrics import Percentiles

_DEPTHS = (1, 4, 8)
_SURE = 0.9
_BANDS = (0.0, 0.3, 0.5, 0.7, _SURE, 1.0)
_ORDER = (
    *("recall", "short_recall", "accuracy", "right_choices", "refused_choices", "false_choices"),
    *("gate", "found", "denied"),
    *("right_free_text", "refused_free_text", "false_free_text", "sure_free_text", "right_when_sure"),
    *("right_finds", "refused_finds", "false_finds", "placed", "right_type", "inventory", "changes"),
)


@dataclass(frozen=True)
class Band:
    """The answers whose `seen` lay in a range, and how often their evidence did show the thing."""

    low: float
    high: float
    shown: Share


@dataclass(frozen=True)
class Scores:
    """One method's measures. One for which there are no labels is absent."""

    shares: dict[str, Share]
    seen_auroc: float | None
    latencies: dict[str, Percentiles]
    errors: int
    place_error_m: float | None
    """The median, over the answers to where that found something and had a pose."""
    reliability: list[Band]
    unlabelled: int
    """The questions that count towards no measure of being right."""
    cost: Cost | None


def score(results: Sequence[Result]) -> Scores:
    outcomes = defaultdict(list)
    for result in results:
        for name, outcome in measures(result).items():
            outcomes[name].append(outcome)
        for name, each_thing in result.list_outcomes.items():
            outcomes[name].extend(each_thing)
    seen = [result.seen for result in results if result.findable and result.seen is not None]
    unseen = [result.seen for result in results if result.kind == "unseen" and result.seen is not None]
    places = [result.place_error for result in results if result.found and result.place_error is not None]
    timings = [asdict(result.timing) for result in results if not (result.error or result.lists)]
    return Scores(
        shares={name: share for name in in_order(outcomes) if (share := Share.of(outcomes[name]))},
        seen_auroc=auroc(seen, unseen) if seen and unseen else None,
        latencies={
            stage: Percentiles(*np.percentile([timing[stage] for timing in timings], [50, 95, 100]).tolist())
            for stage in (timings[0] if timings else ())
        },
        errors=sum(bool(result.error) for result in results),
        place_error_m=median(places) if places else None,
        reliability=_reliability(results),
        unlabelled=sum(
            result.outcome is None and not (result.findable or result.lists) for result in results
        ),
        cost=cost_of(results),
    )


def measures(result: Result) -> dict[str, bool]:
    """Return how one question counts towards each share that it has the labels for."""
    counts = {}
    if result.findable and result.ranked is not None:
        for depth in _DEPTHS:
            counts[f"recall@{depth}"] = result.rank is not None and result.rank <= depth
            if result.short:
                counts[f"short_recall@{depth}"] = counts[f"recall@{depth}"]
    if result.answer is not None:
        counts[f"accuracy_{result.kind or 'past'}"] = bool(result.correct)
    if result.retrieved is not None and result.kind == "past":
        counts["gate_recall"] = result.retrieved
    if result.retrieved is not None and result.kind == "present":
        counts["gate_skip"] = not result.retrieved
    if result.seen is not None and result.findable:
        counts["found_when_seen"] = result.found
    if result.seen is not None and result.kind == "unseen":
        counts["denied_when_unseen"] = not (result.found or result.refused)
    if result.finds and result.position and result.seen is not None:
        counts["placed"] = free_text.placed(result, result.given_position)
        counts["placed_by_robot_pose"] = free_text.placed(result, result.robot_position)
    return counts | _of_the_reply(result)


def in_order(names: Iterable[str]) -> list[str]:
    """Sort the names of measures as the tables show them."""

    def place(name: str) -> tuple[int, str]:
        return next(place for place, start in enumerate(_ORDER) if name.startswith(start)), name

    return sorted(names, key=place)


def _of_the_reply(result: Result) -> dict[str, bool]:
    outcome = result.outcome
    if outcome is None:
        return {}
    group = "choices" if result.choices else "finds" if result.finds else "free_text"
    counts = {f"{each}_{group}": outcome == each for each in get_args(Outcome)}
    if result.type:
        counts[f"right_type {result.type}"] = bool(result.correct)
    confidence = result.seen if result.confidence is None else result.confidence  # as in older results
    if confidence is not None and not result.choices:
        if not result.finds:
            counts["sure_free_text"] = confidence >= _SURE
        if confidence >= _SURE:
            counts["right_when_sure"] = outcome == "right"
    return counts


def _reliability(results: Sequence[Result]) -> list[Band]:
    outcomes = [
        (result.seen, result.findable and any(result.shown_at(hit.offset) for hit in result.evidence))
        for result in results
        if result.seen is not None and not result.error and (result.findable or result.kind == "unseen")
    ]
    bands = []
    for low, high in pairwise(_BANDS):
        if share := Share.of([shown for seen, shown in outcomes if low <= seen < high or seen == high == 1]):
            bands.append(Band(low, high, share))
    return bands
