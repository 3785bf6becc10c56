"""The two ways to turn shallow states into keys and match a question against them."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import normalize

from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.encoders.profile import Profile
from shallowstream_ros.model.backbone import Backbone
from shallowstream_ros.model.decoder import Decoder


class Scorer(Protocol):
    """`states` are those of `Shallow`. Keys and probes come back on the CPU."""

    width: int

    def keys(self, states: list[Tensor]) -> Tensor:
        """Return a frame's keys, [tokens, width]."""

    def probe(self, states: list[Tensor]) -> Probe:
        """Return what to match against keys for a question."""

    def emphasis(self, states: list[Tensor]) -> Tensor:
        """Return, from 0 to 1, how far each of a question's tokens names something to look for."""


def make_scorer(profile: Profile, backbone: Backbone) -> Scorer:
    return CentredScorer(profile) if profile.scorer == "centred" else VoteScorer(profile, backbone.decoder)


class CentredScorer:
    """Late interaction on the residual stream, with each modality's mean taken out.

    Without centring, each frame has a large score of its own that drowns the match.
    """

    def __init__(self, profile: Profile) -> None:
        self._tensors = profile.tensors
        self.width = profile.tensors["projection"].shape[1]

    def keys(self, states: list[Tensor]) -> Tensor:
        centred = normalize(states[-1].cpu(), dim=-1) - self._tensors["frame_mean"]
        projected = normalize(centred, dim=-1) @ self._tensors["projection"]
        return projected.div_(projected.norm(dim=-1, keepdim=True).clamp(min=1))

    def probe(self, states: list[Tensor]) -> Probe:
        centred = normalize(states[-1].cpu(), dim=-1) - self._tensors["question_mean"]
        vectors = normalize(centred @ self._tensors["projection"] @ self._tensors["whitening"], dim=-1)
        weights = self.emphasis(states)
        if weights.max() < 0.1:
            weights = torch.ones_like(weights)
        kept = weights.topk(min(int((weights >= 0.1).sum()), 32)).indices
        return Probe(vectors[kept], weights[kept] / weights[kept].sum())

    def emphasis(self, states: list[Tensor]) -> Tensor:
        line = self._tensors["emphasis"]
        return (normalize(states[len(states) // 2].cpu(), dim=-1) @ line[:-1] + line[-1]).clamp(0, 1)


class VoteScorer:
    """As published: in each shallow layer, the tokens that the question attends to most vote for a frame.

    Keys are taken before rotation, so that a frame's score does not depend on its age.
    """

    def __init__(self, profile: Profile, decoder: Decoder) -> None:
        self._decoder = decoder
        self._depth = profile.depth
        # Keys are standardised to survive 4 bits. Softmax ignores the shift; the scale moves to the query.
        self._mean, self._deviation = profile.tensors["key_mean"], profile.tensors["key_deviation"]
        self.width = len(self._mean)

    def keys(self, states: list[Tensor]) -> Tensor:
        return (attention_keys(self._decoder, states) - self._mean) / self._deviation

    def probe(self, states: list[Tensor]) -> Probe:
        decoder = self._decoder
        last = [decoder.queries_and_keys(layer, x[-1:])[0][0].cpu() for layer, x in enumerate(states[:-1])]
        # One row for each layer and head, non-zero only where that head's keys lie.
        groups = torch.stack(last).view(self._depth * decoder.key_heads, -1, decoder.head_width)
        vectors = torch.block_diag(*groups) * self._deviation * decoder.head_width**-0.5
        return Probe(vectors, torch.full((len(vectors),), 1 / len(vectors)), self._depth)

    def emphasis(self, states: list[Tensor]) -> Tensor:
        return torch.ones(len(states[0]))


def attention_keys(decoder: Decoder, states: list[Tensor]) -> Tensor:
    """Return every shallow layer's attention keys side by side, [tokens, layers * key heads * head width]."""
    keys = [decoder.queries_and_keys(layer, x)[1].flatten(1) for layer, x in enumerate(states[:-1])]
    return torch.cat(keys, dim=1).cpu()


def fit_vote(decoder: Decoder, frames: Sequence[list[Tensor]]) -> dict[str, Tensor]:
    """Return the vote scorer's tensors from the states of some frames."""
    keys = torch.cat([attention_keys(decoder, states) for states in frames])
    deviation = keys.std(0)
    return {"key_mean": keys.mean(0), "key_deviation": deviation.clamp(min=float(deviation.median()) / 4)}
