"""Makes a model's profile from unlabelled pictures and the packaged, model-labelled questions."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from shallowstream_ros.encoders.base import descriptors
from shallowstream_ros.encoders.fitting import GateExample, fit_centred, ridge
from shallowstream_ros.encoders.profile import Profile
from shallowstream_ros.encoders.samples import packaged_questions
from shallowstream_ros.encoders.scorers import fit_vote, make_scorer
from shallowstream_ros.encoders.shallow import as_typed
from shallowstream_ros.errors import InputError
from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.evaluation.statistics import auroc
from shallowstream_ros.index.flat import scan
from shallowstream_ros.model.backbone import Backbone
from shallowstream_ros.model.generation import Generator
from shallowstream_ros.model.prefill import Shallow
from shallowstream_ros.questions.gate import answer_logit, gate_features
from shallowstream_ros.steps import finish
from shallowstream_ros.store.codecs import decode_keys, encode_keys
from shallowstream_ros.types import Picture

Track = Callable[[Sequence[Any], str], Iterable[Any]]
"""Wraps a list, with a description of the work, in a progress bar."""

_GATE_RECALL = 0.98
_FOLDS = 5
_ROUTING_SAMPLE = 8  # the full model routes one question in this many, to compare the two gates
_CLEAR_WIN = 3  # labelled questions; a smaller lead over the default is noise


@dataclass(frozen=True)
class Calibration:
    """A profile, and the gate's figures on the packaged questions, each held out from its fit."""

    profile: Profile
    gate_recall: float
    gate_skip: float


def calibrate(
    backbone: Backbone,
    name: str,
    identity: str,
    pictures: Sequence[tuple[float, Picture]],
    labelled: Sequence[Question] = (),
    track: Track = lambda items, _: items,
    depth: int = 0,
) -> Calibration:
    """Fit a profile to pictures and their offsets. Questions with spans also choose the depth and scorer.

    `depth` is the one to start from; 0 means a quarter of the layers.
    """
    if len(pictures) < 8:
        raise InputError(f"calibration needs at least 8 different views, and the source has {len(pictures)}")
    layers = len(backbone.decoder.layers)
    depths = [depth or max(2, layers // 4)]
    if labelled := [question for question in labelled if question.spans and question.kind in ("past", None)]:
        depths += [max(2, layers // 8), max(2, 3 * layers // 8)]
    shallow = Shallow(backbone, max(depths))
    frames = []
    for _, picture in track(pictures, "pictures"):
        embedding = finish(backbone.encode([backbone.prepare(picture)]))[0]
        frames.append([state.cpu() for state in finish(shallow.frame(embedding))])
    examples = [_example(backbone, shallow, *line) for line in track(packaged_questions(), "questions")]

    blank = Profile(name, identity, depths[0], 0, "centred", "probe")
    options = [replace(blank, depth=each, tensors=fit_centred(frames, examples, each)) for each in depths]
    profile = options[0]
    if labelled:
        device = backbone.decoder.compute.device
        shallower = [[state.to(device) for state in states[: depths[1] + 1]] for states in frames]
        options.append(
            replace(blank, depth=depths[1], scorer="vote", tensors=fit_vote(backbone.decoder, shallower))
        )
        asked = [finish(shallow.question(as_typed(question.question))) for question in labelled]
        hits = []
        for option in options:
            best = _scores(backbone, option, frames, asked)[0].topk(4).indices.tolist()
            hits.append(
                sum(
                    any(q.shown_at(pictures[i][0]) for i in row)
                    for q, row in zip(labelled, best, strict=True)
                )
            )
        if max(hits) >= hits[0] + _CLEAR_WIN:
            profile = options[hits.index(max(hits))]
    return _fit_gate(backbone, _fit_levels(backbone, profile, frames, examples), examples, track)


def _example(backbone: Backbone, shallow: Shallow, line: str, history: bool) -> GateExample:
    pieces = re.split(r"[][]", as_typed(line))
    text = "".join(pieces)
    inside = [place % 2 == 1 for place, piece in enumerate(pieces) for _ in piece]
    named = torch.tensor([any(inside[start:end]) for start, end in backbone.chat.spans(text)])
    return GateExample(
        text.strip(), history, [state.cpu() for state in finish(shallow.question(text))], named
    )


def _fit_levels(
    backbone: Backbone, profile: Profile, frames: Sequence[list[Tensor]], examples: Sequence[GateExample]
) -> Profile:
    """Measure chance: almost none of the things that the packaged questions name is in a given picture."""
    asked = [example.states for example in examples if example.history and example.named.any()]
    scores, keys = _scores(backbone, profile, frames, asked)
    summary = descriptors(torch.stack([frame.mean(0, keepdim=True) for frame in keys]))
    profile = replace(profile, unrelated=min(0.9, float((summary @ summary.T).median())))
    if profile.scorer == "vote":
        return profile  # votes are shares, which say nothing of whether a thing is there at all
    return replace(profile, seen_score=float(scores.quantile(0.97)), seen_spread=float(scores.std()))


def _fit_gate(
    backbone: Backbone, profile: Profile, examples: Sequence[GateExample], track: Track
) -> Calibration:
    features = torch.stack([gate_features(example.states[: profile.depth + 1]) for example in examples])
    history = torch.tensor([example.history for example in examples])
    target = history * 8.0 - 4.0  # so that the line's output reads as a logit
    scores = torch.empty(len(examples))
    for fold in range(_FOLDS):
        held = torch.arange(len(examples)) % _FOLDS == fold
        line = ridge(features[~held], target[~held], 0.03)
        scores[held] = features[held] @ line[:-1] + line[-1]
    profile = replace(profile, tensors={**profile.tensors, "gate": ridge(features, target, 0.03)})

    def routed(some: Sequence[GateExample]) -> Tensor:
        generator = Generator(backbone)
        return torch.tensor(
            [finish(answer_logit(generator, example.text)) for example in track(some, "gate")]
        )

    def separation(values: Tensor) -> float:
        sampled = history[::_ROUTING_SAMPLE]
        return auroc(values[sampled].tolist(), values[~sampled].tolist())

    # The published gate costs a full pass for every question, so it must be clearly better.
    if separation(routed(examples[::_ROUTING_SAMPLE])) > separation(scores[::_ROUTING_SAMPLE]) + 0.02:
        profile, scores = replace(profile, gate="logit"), routed(examples)
    threshold = float(scores[history].quantile(1 - _GATE_RECALL, interpolation="lower"))
    recall, skip = (
        (scores[history] >= threshold).float().mean(),
        (scores[~history] < threshold).float().mean(),
    )
    return Calibration(replace(profile, gate_threshold=threshold), float(recall), float(skip))


def _scores(
    backbone: Backbone, profile: Profile, frames: Sequence[list[Tensor]], questions: Sequence[list[Tensor]]
) -> tuple[Tensor, list[Tensor]]:
    """Return [questions, frames], scored as a memory would, and the frames' keys."""
    scorer, device = make_scorer(profile, backbone), backbone.decoder.compute.device

    def cut(states: list[Tensor]) -> list[Tensor]:
        return [state.to(device) for state in states[: profile.depth + 1]]

    keys = [scorer.keys(cut(states)) for states in frames]
    stored = [encode_keys(frame) for frame in keys]
    rows = [
        finish(
            scan(
                scorer.probe(cut(q)),
                range(len(keys)),
                lambda ids: decode_keys([stored[i] for i in ids], scorer.width),
                device,
            )
        )
        for q in questions
    ]
    return torch.stack(rows), keys
