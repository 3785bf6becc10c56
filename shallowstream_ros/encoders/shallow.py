"""The shallow encoder: the vision tower, and then the first layers of the language model."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from shallowstream_ros.encoders.base import Encoded, Probe
from shallowstream_ros.encoders.profile import Profile
from shallowstream_ros.encoders.scorers import make_scorer
from shallowstream_ros.metrics import Metrics
from shallowstream_ros.model.backbone import Backbone
from shallowstream_ros.model.prefill import Shallow
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import Picture

_NAMED = 0.5  # of the greatest emphasis: from here a token counts as naming something
_FAINTEST = 0.3


@dataclass(frozen=True)
class Reading:
    """What the shallow layers made of some text."""

    states: list[Tensor]
    probe: Probe
    subject: str
    """The words that name something to look for; empty for a question such as "what did you see?"."""


class ShallowEncoder:
    name = "shallow"

    def __init__(self, backbone: Backbone, profile: Profile, context_frames: int, metrics: Metrics) -> None:
        self._backbone = backbone
        self._layers = Shallow(backbone, profile.depth, context_frames)
        self._scorer = make_scorer(profile, backbone)
        self._metrics = metrics
        self.profile = profile
        self.width = self._scorer.width
        self.indexed = profile.scorer == "centred"
        self.unrelated = profile.unrelated

    def prepare(self, picture: Picture) -> Tensor:
        return self._backbone.prepare(picture)

    def encode(self, pixels: Sequence[Tensor], cameras: Sequence[str] = ()) -> Steps[list[Encoded]]:
        embeddings = yield from self._metrics.timed("tower", self._backbone.encode(pixels, cameras))
        encoded = []
        for place, embedding in enumerate(embeddings):
            prefill = self._layers.frame(embedding, cameras[place] if cameras else None)
            states = yield from self._metrics.timed("shallow_prefill", prefill)
            encoded.append(Encoded(self._scorer.keys(states), embedding))
        return encoded

    def probe(self, text: str) -> Steps[Probe]:
        return (yield from self.read(text)).probe

    def read(self, text: str) -> Steps[Reading]:
        text = as_typed(text)
        states = yield from self._layers.question(text)
        weights = self._scorer.emphasis(states).tolist()
        bar = max(_NAMED * max(weights), _FAINTEST)
        spans = self._backbone.chat.spans(text)
        named = [span for span, weight in zip(spans, weights, strict=True) if weight >= bar]
        subject = ""
        if named:
            # From the first named word to the last, whole.
            start, end = text.rfind(" ", 0, named[0][0] + 1), f"{text} ".find(" ", named[-1][1])
            subject = text[max(start, 0) : end].strip(" ?.!,")
        return Reading(states, self._scorer.probe(states), subject)

    def forget(self) -> None:
        self._layers.clear_windows()
        self._backbone.forget()


def as_typed(text: str) -> str:
    """Spell text as the model met it in training: after a space, on one line, and not in capitals."""
    text = " ".join(text.split())
    return f" {text.lower() if text.isupper() else text}"
