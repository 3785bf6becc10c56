"""Refits the confidences from labelled questions: it asks them, and fits each line to how they turned out."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

from shallowstream_ros.encoders.confidences import Confidences, Line
from shallowstream_ros.errors import EmptyError
from shallowstream_ros.evaluation import free_text
from shallowstream_ros.evaluation.calibration import Track
from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.evaluation.statistics import auroc
from shallowstream_ros.language.reader import read
from shallowstream_ros.requests import Scope
from shallowstream_ros.store.scopes import during
from shallowstream_ros.things.judge import Judgement
from shallowstream_ros.types import Answer

if TYPE_CHECKING:
    from shallowstream_ros.engine.memory import VisualMemory

LOOKS = (
    "first_look",
    "crop_look",
    "verified_look",
    "keys_look",
    "setting_look",
    "thing_look",
    "standing_look",
)
REPLIES = ("found", "absent", "description", "yes_or_no", "choice", "count")
"""These lines weigh the looks' logits, so they are fitted after those lines, on a second round."""
LEAST_EXAMPLES = 10

_PRIOR_SPREAD = 1.0  # how far a weight is expected to lie from the one that it starts from
_FOLDS = 5


@dataclass(frozen=True)
class Example:
    question: str
    line: str
    signals: dict[str, float]
    label: bool
    """Whether the frame showed the thing, or the reply was right."""


@dataclass(frozen=True)
class Fit:
    line: Line
    held_out: list[tuple[float, bool]]
    """Each example's chance by a fit that left its question out, and its label."""

    @property
    def auroc(self) -> float:
        right = [chance for chance, label in self.held_out if label]
        return auroc(right, [chance for chance, label in self.held_out if not label])


def refit(
    memory: "VisualMemory", questions: Sequence[Question], track: Track
) -> tuple[Confidences, dict[str, Fit]]:
    """Start from the memory's present confidences. A line with too few examples stays as it is."""
    confidences = memory.engine.parts.judge.confidences
    fits: dict[str, Fit] = {}
    for names, title in ((LOOKS, "looks"), (REPLIES, "replies")):
        examples = collect(memory, confidences, track(questions, title))
        fits |= fit_lines(confidences, names, examples)
        confidences = with_fits(confidences, fits)
    return confidences, fits


def collect(memory: "VisualMemory", confidences: Confidences, questions: Iterable[Question]) -> list[Example]:
    """Ask each question with nothing withheld, so that a doubtful reply is labelled too."""
    judge = memory.engine.parts.judge
    before = replace(judge)
    judge.confidences = confidences.model_copy(update={"least_for_verdict": 0.0, "least_to_describe": 0.0})
    examples = []
    try:
        for question in questions:
            judgements: list[Judgement] = []
            judge.on_judgement = judgements.append
            if answer := _ask(memory, question):
                examples += _of_looks(question, judgements) + _of_reply(question, answer, judgements)
    finally:
        judge.confidences = before.confidences
        judge.on_judgement = before.on_judgement
    return examples


def fit_lines(start: Confidences, names: Sequence[str], examples: Sequence[Example]) -> dict[str, Fit]:
    fits = {}
    for name in names:
        own = [example for example in examples if example.line == name]
        if len(own) < LEAST_EXAMPLES or len({example.label for example in own}) < 2:
            continue
        questions = dict.fromkeys(example.question for example in own)
        folds = {question: number % _FOLDS for number, question in enumerate(questions)}
        held_out = []
        for fold in range(_FOLDS):
            line = _fitted(start.line(name), [one for one in own if folds[one.question] != fold])
            left_out = [one for one in own if folds[one.question] == fold]
            held_out += [(float(expit(line.logit(one.signals))), one.label) for one in left_out]
        fits[name] = Fit(_fitted(start.line(name), own), held_out)
    return fits


def fit_plain_verdict(line: Line, examples: Sequence[Example]) -> float:
    """Return the logit that serves a verified look best when only the sign of the answerer's is known."""
    own = [example for example in examples if example.line == "verified_look"]
    labels = np.array([example.label for example in own], float)

    def loss(size: float) -> float:
        plain = [one.signals | {"answerer": math.copysign(size, one.signals["answerer"])} for one in own]
        logits = np.array([line.logit(signals) for signals in plain])
        return float(np.logaddexp(0, logits).sum() - labels @ logits)

    return round(float(minimize_scalar(loss, bounds=(0.1, 10), method="bounded").x), 2)


def with_fits(confidences: Confidences, fits: dict[str, Fit]) -> Confidences:
    return confidences.model_copy(update={name: fit.line for name, fit in fits.items()})


def _fitted(start: Line, examples: Sequence[Example]) -> Line:
    """A logistic regression that is drawn towards `start`, so that a few labels move it only a little."""
    names = list(start.weights)
    rows = [[*(example.signals.get(name, 0.0) for name in names), 1.0] for example in examples]
    signals = np.array(rows).reshape(len(examples), len(names) + 1)
    labels = np.array([example.label for example in examples], float)
    prior = np.array([*start.weights.values(), start.constant])

    def loss(weights: NDArray[np.float64]) -> float:
        logits = signals @ weights
        surprise = np.logaddexp(0, logits).sum() - labels @ logits
        return float(surprise + np.square((weights - prior) / _PRIOR_SPREAD).sum() / 2)

    *weights, constant = minimize(loss, prior).x.round(3).tolist()
    return Line(weights=dict(zip(names, weights, strict=True)), constant=constant, examples=len(examples))


def _ask(memory: "VisualMemory", question: Question) -> Answer | None:
    query = question.query()
    if question.at is not None:
        store = memory.engine.parts.store
        so_far = store.keyframes(during(store, 0, question.at)[-1:])
        if not so_far:
            return None
        query = replace(query, scope=Scope(end_ns=so_far[0].stamp_ns))
    try:
        return memory.ask(query)
    except EmptyError:
        return None


def _of_looks(question: Question, judgements: list[Judgement]) -> list[Example]:
    """The labels say where the question's one thing is in view, and nothing of other things."""
    plan = read(question.question)
    if len(plan.things) != 1 or question.choices or not (question.spans or question.kind == "unseen"):
        return []
    qualified = bool(plan.things[0].anchor or plan.unknown_place or plan.quoted)
    examples = []
    for judgement in judgements:
        if judgement.offset is not None and qualified == (judgement.line == "setting_look"):
            shown = question.kind != "unseen" and question.shown_at(judgement.offset)
            # The labels do not say which thing in a frame is meant, so only the best match is judged.
            if judgement.signals.get("runner_up"):
                continue
            examples.append(Example(question.question, judgement.line, dict(judgement.signals), shown))
    return examples


def _of_reply(question: Question, answer: Answer, judgements: list[Judgement]) -> list[Example]:
    """A reply that rests on several judgements does not tell which of them was wrong."""
    own = [judgement for judgement in judgements if judgement.offset is None]
    checks = []
    if question.answer is not None:
        checks.append(answer.choice == question.answer)
    if free_text.judged(question):
        pose = answer.evidence[0].pose if answer.evidence else None
        position = pose.position if pose else None
        if question.finds:
            position = answer.sightings[0].position if answer.sightings else None
        checks.append(not free_text.faults(question, answer.text, answer.found, position))
    if len(own) == 1 and own[0].line in ("found", "absent") and question.spans:
        checks.append(answer.found and question.shown_at(answer.evidence[0].offset))
    if len(own) != 1 or not checks:
        return []
    return [Example(question.question, own[0].line, dict(own[0].signals), all(checks))]
