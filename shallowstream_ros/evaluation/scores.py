"""Scores an evaluation's results against the questions' labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np

from shallowstream_ros.evaluation import free_text
from shallowstream_ros.evaluation.journal import Row
from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.evaluation.statistics import Share, auroc
from shallowstream_ros.metrics import Percentiles

_DEPTHS = (1, 4, 8)
_SURE = 0.9
_BANDS = (0.0, 0.3, 0.5, 0.7, _SURE, 1.0)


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


def score(questions: Sequence[Question], rows: Sequence[Row]) -> Scores:
    pairs = list(zip(questions, rows, strict=True))
    past = [(q, row) for q, row in pairs if q.kind in ("past", None)]
    present = [(q, row) for q, row in pairs if q.kind == "present"]
    findable = [(q, row) for q, row in past if q.spans and "ranked" in row]

    outcomes: dict[str, list[bool]] = {}
    for prefix, group in (("", findable), ("short_", [pair for pair in findable if pair[0].short])):
        for depth in _DEPTHS:
            outcomes[f"{prefix}recall@{depth}"] = [
                any(q.shown_at(hit["offset"]) for hit in row["ranked"][:depth]) for q, row in group
            ]
    for name, group in (("past", past), ("present", present)):
        outcomes[f"accuracy_{name}"] = [row["choice"] == q.answer for q, row in group if q.answer is not None]
    outcomes["gate_recall"] = [row["retrieved"] for q, row in past if q.kind and "retrieved" in row]
    outcomes["gate_skip"] = [not row["retrieved"] for _, row in present if "retrieved" in row]
    seen = [row for q, row in past if q.spans and "seen" in row]
    unseen = [row for q, row in pairs if q.kind == "unseen" and "seen" in row]
    outcomes["found_when_seen"] = [row["found"] for row in seen]
    outcomes["denied_when_unseen"] = [not row["found"] for row in unseen]

    free = [(q, row) for q, row in pairs if free_text.judged(q) and "text" in row]
    for q, row in free:
        for name, outcome in _free_text_outcomes(q, row).items():
            outcomes.setdefault(name, []).append(outcome)
    things = [(q, row) for q, row in free if q.finds and q.position and "sightings" in row]
    outcomes["placed"] = [free_text.placed(q, _position(row)) for q, row in things]
    outcomes["placed_by_robot_pose"] = [free_text.placed(q, _robot_position(row)) for q, row in things]
    places = [
        free_text.place_error(q, _position(row))
        for q, row in free
        if free_text.asks_place(q) and row["found"]
    ]
    places = [metres for metres in places if math.isfinite(metres)]

    timings = [row["timing"] for row in rows if "timing" in row and "error" not in row]
    return Scores(
        shares={name: share for name, results in outcomes.items() if (share := Share.of(results))},
        seen_auroc=auroc([r["seen"] for r in seen], [r["seen"] for r in unseen]) if seen and unseen else None,
        latencies={
            stage: Percentiles(*np.percentile([timing[stage] for timing in timings], [50, 95, 100]).tolist())
            for stage in (timings[0] if timings else ())
        },
        errors=sum("error" in row for row in rows),
        place_error_m=median(places) if places else None,
        reliability=_reliability(pairs),
    )


def _free_text_outcomes(question: Question, row: Row) -> dict[str, bool]:
    """A reply is right, refused or false."""
    refused = "error" in row or free_text.refused(row)
    right = not free_text.faults(question, row["text"], row["found"], _position(row), refused)
    sure = row.get("confidence", row["seen"]) >= _SURE  # older results have no confidence
    outcomes = {}
    if not question.finds:
        outcomes["right_free_text"] = right
        outcomes["refused_free_text"] = refused
        outcomes["false_free_text"] = not (right or refused)
        outcomes["sure_free_text"] = sure
    if question.type:
        outcomes[f"right_type {question.type}"] = right
    if sure:
        outcomes["right_when_sure"] = right
    return outcomes


def _position(row: Row) -> list[float] | None:
    """A find gives the thing's own position, and a question the robot's."""
    if row.get("finds") and "sightings" in row:
        return next((sighting["position"] for sighting in row["sightings"]), None)
    return _robot_position(row)


def _robot_position(row: Row) -> list[float] | None:
    pose = row["evidence"][0].get("pose") if row["evidence"] else None
    return pose["position"] if pose else None


def _reliability(pairs: Sequence[tuple[Question, Row]]) -> list[Band]:
    outcomes = [
        (row["seen"], q.kind != "unseen" and any(q.shown_at(hit["offset"]) for hit in row["evidence"]))
        for q, row in pairs
        if "evidence" in row
        and "error" not in row
        and (q.kind == "unseen" or (q.spans and q.kind != "present"))
    ]
    bands = []
    for low, high in pairwise(_BANDS):
        if share := Share.of([shown for seen, shown in outcomes if low <= seen < high or seen == high == 1]):
            bands.append(Band(low, high, share))
    return bands
