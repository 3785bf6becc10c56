"""The few statistics that evaluations report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

_Z = 1.96  # standard errors in a 95% interval


@dataclass(frozen=True)
class Share:
    """A percentage of `count` questions, with its 95% Wilson interval."""

    percent: float
    low: float
    high: float
    count: int

    @classmethod
    def of(cls, outcomes: Sequence[bool]) -> "Share | None":
        if not outcomes:
            return None
        low, high = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
        return cls(100 * sum(outcomes) / len(outcomes), 100 * float(low), 100 * float(high), len(outcomes))

    def __str__(self) -> str:
        return f"{self.percent:.0f} ({self.low:.0f}-{self.high:.0f})"


@dataclass(frozen=True)
class Difference:
    """The points by which a second share lies above a first, on the same `count` questions."""

    points: float
    low: float
    high: float
    """With `low`, the 95% interval of Bonett and Price, which stays wide where few questions flip."""
    gained: int
    lost: int
    count: int
    p: float
    """Of McNemar's exact test."""

    @classmethod
    def of(cls, pairs: Sequence[tuple[bool, bool]]) -> "Difference":
        count = len(pairs)
        gained = pairs.count((False, True))
        lost = pairs.count((True, False))
        up = (gained + 1) / (count + 2)
        down = (lost + 1) / (count + 2)
        margin = _Z * math.sqrt((up + down - (up - down) ** 2) / (count + 2))
        return cls(
            points=100 * (gained - lost) / count,
            low=100 * max(up - down - margin, -1.0),
            high=100 * min(up - down + margin, 1.0),
            gained=gained,
            lost=lost,
            count=count,
            p=float(binomtest(gained, gained + lost).pvalue) if gained + lost else 1.0,
        )

    def __str__(self) -> str:
        return f"{round(self.points):+d} ({round(self.low):+d} to {round(self.high):+d})"


def auroc(positives: Sequence[float], negatives: Sequence[float]) -> float:
    """Return the chance that a positive scores above a negative, counting ties as half."""
    return float(np.sign(np.subtract.outer(positives, negatives)).mean() + 1) / 2
