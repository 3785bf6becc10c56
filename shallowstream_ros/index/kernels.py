"""Late-interaction scoring of stored keys."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
import torch
from torch import Tensor

from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.index.products import Bytes, Floats, product, quantise
from shallowstream_ros.store.codecs import Codes, decode_keys, encode_keys

FEWEST_KEYS = 4
"""Every real frame has at least this many."""

_CACHED_BYTES = 1 << 19  # of keys unpacked at a time, so that they stay in the core's cache

_log = logging.getLogger(__name__)


@lru_cache(8)
def digits_of(probe: Probe) -> tuple[Bytes, Floats]:
    """Return its vectors in int8, then what that rounding lost: [2 * question tokens, width], and scales."""
    vectors = probe.vectors.numpy()
    high, high_scales = quantise(vectors)
    low, low_scales = quantise(vectors - high * high_scales[:, None])
    return np.concatenate([high, low]), np.concatenate([high_scales, low_scales])


def late_interaction(probe: Probe, codes: Codes, device: torch.device) -> Tensor:
    """Score frames: the weighted mean, over question tokens, of each one's best few matches in a frame.

    The work is done on `device`; the scores, [frames], come back on the CPU. A frame with fewer than
    `probe.best` tokens of non-zero scale, such as one that has gone from the store, scores -inf.
    """
    if codes.scales.shape[1] < probe.best or not len(codes.scales):
        return torch.full((len(codes.scales),), -torch.inf)
    if device.type == "cpu":
        return _score_in_integers(probe, codes)
    return _scorer(device, codes.width)(probe, codes, device)


def warm_up(device: torch.device, width: int) -> None:
    """Choose, compile and check the kernel now, so that the first question does not wait for it."""
    probe, codes = _sample(width)
    for best in (1, probe.best):
        late_interaction(replace(probe, best=best), codes, device)


def pool_matches(matches: Floats, weights: Floats, best: int) -> Floats:
    """Reduce [question tokens, frames, tokens], which is overwritten, to a score for each frame."""
    if best == 1:
        matches = matches.max(-1, keepdims=True)
    matches.sort(axis=-1)  # vectorised in NumPy, and several times faster than torch.topk
    scores: Floats = np.einsum("qfb,q->f", matches[..., -best:], weights / best)
    return scores


def score_in_torch(probe: Probe, codes: Codes, device: torch.device) -> Tensor:
    """The plain definition, which runs on any device."""
    codes = Codes(codes.packed.to(device), codes.scales.to(device))
    matches = codes.unpack() @ probe.vectors.to(device).T  # [frames, tokens, question tokens]
    matches.masked_fill_(codes.scales[..., None] == 0, -torch.inf)
    return matches.topk(probe.best, dim=1).values.mean(1).cpu() @ probe.weights


def _score_in_integers(probe: Probe, codes: Codes) -> Tensor:
    frames, tokens = codes.scales.shape
    digits, units = digits_of(probe)
    step = max(1, _CACHED_BYTES // (tokens * codes.width))
    parts = [product(digits, codes.nibbles(slice(at, at + step))) for at in range(0, frames, step)]
    dots = np.concatenate(parts, axis=1)  # [2 * question tokens, frames * tokens]
    dots -= 7.5 * digits.sum(1, dtype=np.float32, keepdims=True)
    dots *= units[:, None]
    high, low = dots.reshape(2, -1, frames, tokens)
    scales = codes.scales.numpy()
    matches = (high + low) * scales
    matches[:, scales == 0] = -np.inf
    return torch.from_numpy(pool_matches(matches, probe.weights.numpy(), probe.best))


@cache
def _scorer(device: torch.device, width: int) -> Callable[[Probe, Codes, torch.device], Tensor]:
    """Return the Triton kernel if it runs on this device and agrees with torch there."""
    if device.type != "cuda":
        return score_in_torch
    probe, codes = _sample(width)
    try:
        from shallowstream_ros.index.triton_kernel import score_in_triton

        for tried in (probe, replace(probe, best=1)):
            scores = score_in_triton(tried, codes, device)
            torch.testing.assert_close(scores, score_in_torch(tried, codes, device), atol=1e-3, rtol=0)
    except Exception as error:  # Triton's failures, from import to launch, share no narrower type
        _log.warning("Scoring with torch, since the Triton kernel is not usable on %s: %s", device, error)
        return score_in_torch
    return score_in_triton


def _sample(width: int) -> tuple[Probe, Codes]:
    """A question, and frames of unequal lengths."""
    vectors = torch.randn(130, width, generator=torch.Generator().manual_seed(0))
    vectors /= vectors.norm(dim=1, keepdim=True)
    stored = [encode_keys(vectors[-tokens:]) for tokens in (128, 64, 37, FEWEST_KEYS)]
    return Probe(vectors[:5], torch.arange(1, 6) / 15), decode_keys(stored, width)
