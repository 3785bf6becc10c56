"""The few statistics that evaluations report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest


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


def auroc(positives: Sequence[float], negatives: Sequence[float]) -> float:
    """Return the chance that a positive scores above a negative, counting ties as half."""
    return float(np.sign(np.subtract.outer(positives, negatives)).mean() + 1) / 2
