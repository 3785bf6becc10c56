"""The retrieval gate: a logit that history is needed, from a question's wording and from what matches it."""

from torch import Tensor
from torch.nn.functional import normalize

from shallowstream_ros.answerers.prompts import choose
from shallowstream_ros.encoders.profile import Profile
from shallowstream_ros.model.backbone import Backbone
from shallowstream_ros.model.generation import Generator
from shallowstream_ros.steps import Steps

_ROUTES = ("It needs only what the camera shows right now.", "It needs something that was seen earlier.")
MOST_SWAY = 2.5
"""What matches moves the score by no more than this, so that plain wording decides by itself."""
_LEANING = 0.5  # towards history: a wrong "no" costs the answer, and a wrong "yes" only time


class Gate:
    def __init__(self, profile: Profile, backbone: Backbone) -> None:
        self._profile = profile
        self._generator = Generator(backbone)

    def score(self, question: str, states: list[Tensor]) -> Steps[float]:
        """Judge by the wording alone. The score is 0 or more where history is needed."""
        if self._profile.gate == "logit":
            return (yield from answer_logit(self._generator, question)) - self._profile.gate_threshold
        line = self._profile.tensors["gate"]
        return float(gate_features(states) @ line[:-1] + line[-1]) - self._profile.gate_threshold


def sway(now: float, best: float) -> float:
    """Return what the evidence adds to the score, from the `seen` logits of the present view and of history.

    History is wanted as far as it matches better than the present does, and as far as the present lacks it.
    """
    return min(max(best - 2 * now + _LEANING, -MOST_SWAY), MOST_SWAY)


def gate_features(states: list[Tensor]) -> Tensor:
    """Sum up a question's shallow states, which the search needs anyway, in one vector."""
    return normalize(normalize(states[-1], dim=-1).mean(0), dim=0).cpu()


def answer_logit(generator: Generator, question: str) -> Steps[float]:
    """The published gate: ask the whole model, and take the difference of its two answers' logits."""
    routing = f'A robot that is watching a video is asked: "{question}" What does the answer need?'
    now, history = (yield from choose(generator, [], routing, _ROUTES)).tolist()
    return float(history - now)
