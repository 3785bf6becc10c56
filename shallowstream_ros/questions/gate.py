"""The retrieval gate: a logit, from the question alone, that history is needed."""

from torch import Tensor
from torch.nn.functional import normalize

from shallowstream_ros.encoders.profile import Profile
from shallowstream_ros.model.backbone import Backbone
from shallowstream_ros.model.generation import Generator
from shallowstream_ros.questions.prompts import choose
from shallowstream_ros.steps import Steps

_ROUTES = ("It needs only what the camera shows right now.", "It needs something that was seen earlier.")


class Gate:
    def __init__(self, profile: Profile, backbone: Backbone) -> None:
        self._profile = profile
        self._generator = Generator(backbone)

    def score(self, question: str, states: list[Tensor]) -> Steps[float]:
        """Return a score that is 0 or more where history is needed."""
        if self._profile.gate == "logit":
            return (yield from answer_logit(self._generator, question)) - self._profile.gate_threshold
        line = self._profile.tensors["gate"]
        return float(gate_features(states) @ line[:-1] + line[-1]) - self._profile.gate_threshold


def gate_features(states: list[Tensor]) -> Tensor:
    """Sum up a question's shallow states, which the search needs anyway, in one vector."""
    return normalize(normalize(states[-1], dim=-1).mean(0), dim=0).cpu()


def answer_logit(generator: Generator, question: str) -> Steps[float]:
    """The published gate: ask the whole model, and take the difference of its two answers' logits."""
    routing = f'A robot that is watching a video is asked: "{question}" What does the answer need?'
    now, history = (yield from choose(generator, [], routing, _ROUTES)).tolist()
    return float(history - now)
