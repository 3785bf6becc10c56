"""Fits the tensors of a profile to the states of some frames and questions."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

_KEY_WIDTH = 512


@dataclass(frozen=True)
class GateExample:
    text: str
    history: bool
    states: list[Tensor]
    named: Tensor  # for each token, whether it names something that a frame could show


def fit_centred(
    frames: Sequence[list[Tensor]], examples: Sequence[GateExample], depth: int
) -> dict[str, Tensor]:
    named = torch.cat([example.named for example in examples])
    seen = normalize(torch.cat([states[depth] for states in frames]), dim=-1)
    words = normalize(torch.cat([example.states[depth] for example in examples])[named], dim=-1)
    frame_mean, question_mean = seen.mean(0), words.mean(0)
    words = words - question_mean

    # Keys keep the directions in which frames and words vary most, turned at random so that every
    # dimension has the same spread, which 4-bit storage needs.
    width = min(_KEY_WIDTH, seen.shape[1])
    moments = _moment(normalize(seen - frame_mean, dim=-1)) + _moment(
        normalize(words @ _whitening(words), dim=-1)
    )
    turn = torch.linalg.qr(torch.randn(width, width, generator=torch.Generator().manual_seed(0)))[0]
    projection = torch.linalg.eigh(moments)[1][:, -width:] @ turn

    # Stretched, so that words that are clearly one thing or the other weigh exactly 1 or 0.
    middle = normalize(torch.cat([example.states[(depth + 1) // 2] for example in examples]), dim=-1)
    emphasis = ridge(middle, (named.float() - 0.2) / 0.6, 0.3)
    return {
        "frame_mean": frame_mean,
        "question_mean": question_mean,
        "projection": projection,
        "whitening": _whitening(words @ projection, float(words.square().mean())),
        "emphasis": emphasis,
    }


def _moment(x: Tensor) -> Tensor:
    return x.T @ x / len(x)


def _whitening(x: Tensor, floor: float | None = None) -> Tensor:
    """Return a matrix that turns down the directions common to many words, and leaves the rare ones."""
    values, vectors = torch.linalg.eigh(_moment(x))
    scaled: Tensor = vectors * (values.clamp(min=0) / (floor or values.mean()) + 1).rsqrt()
    return scaled.mm(vectors.T)


def ridge(x: Tensor, y: Tensor, penalty: float) -> Tensor:
    """Return a line's weights, with its intercept last."""
    centred = x - x.mean(0)
    weights = torch.linalg.solve(
        centred.T @ centred + penalty * torch.eye(x.shape[1]), centred.T @ (y - y.mean())
    )
    return torch.cat([weights, (y.mean() - x.mean(0) @ weights)[None]])
