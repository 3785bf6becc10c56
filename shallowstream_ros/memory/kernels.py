"""Late-interaction scoring of stored keys."""

from dataclasses import dataclass

import torch
from torch import Tensor

from shallowstream_ros.memory.codes import Codes

BEST_MATCHES = 4


@dataclass(frozen=True)
class Probe:
    """A question, as vectors to match against keys."""

    vectors: Tensor  # fp32 [question tokens, width] on the CPU, none longer than 1
    weights: Tensor  # [question tokens], positive and summing to 1


def late_interaction(probe: Probe, codes: Codes, device: torch.device) -> Tensor:
    """Score frames: the weighted mean, over question tokens, of each one's best few matches in a frame.

    The work is done on `device`; the scores, [frames], come back on the CPU.
    """
    matches = codes.unpack() @ probe.vectors.T  # [frames, tokens, question tokens]
    matches.masked_fill_(codes.scales[..., None] == 0, -torch.inf)
    return matches.topk(BEST_MATCHES, dim=1).values.mean(1) @ probe.weights
