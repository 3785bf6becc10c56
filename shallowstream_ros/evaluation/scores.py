"""Scores an evaluation's results against the questions' labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shallowstream_ros.evaluation.journal import Row
from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.evaluation.statistics import Share, auroc
from shallowstream_ros.metrics import Percentiles

_DEPTHS = (1, 4, 8)


@dataclass(frozen=True)
class Scores:
    """One method's measures. One for which there are no labels is absent."""

    shares: dict[str, Share]
    seen_auroc: float | None
    latencies: dict[str, Percentiles]
    errors: int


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

    timings = [row["timing"] for row in rows if "timing" in row and "error" not in row]
    return Scores(
        shares={name: share for name, results in outcomes.items() if (share := Share.of(results))},
        seen_auroc=auroc([r["seen"] for r in seen], [r["seen"] for r in unseen]) if seen and unseen else None,
        latencies={
            stage: Percentiles(*np.percentile([timing[stage] for timing in timings], [50, 95, 100]).tolist())
            for stage in (timings[0] if timings else ())
        },
        errors=sum("error" in row for row in rows),
    )
