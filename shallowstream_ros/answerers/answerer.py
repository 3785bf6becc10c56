"""What an answerer must provide: whatever looks at frames and writes words about them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from shallowstream_ros.steps import Steps
from shallowstream_ros.types import Evidence, Picture


class Written(NamedTuple):
    """What is known of a reply in words, beside its text."""

    log_probabilities: list[float]
    """Each token's. Empty if the answerer gives none."""
    whole: bool
    """Whether the model ended it, and no limit cut it off."""


class Answerer(Protocol):
    """Frames are given in order of time. A step may wait for I/O, and then holds nothing else up."""

    def reads(self, text: str) -> bool:
        """Tell whether it knows a text's language."""

    def load(self, frames: Sequence[Evidence]) -> Steps[list[Evidence]]:
        """Get frames ready, and return those that can still be looked at."""

    def generate(
        self,
        frames: Sequence[Evidence],
        question: str,
        max_tokens: int,
        on_text: Callable[[str], None],
        crop: Picture | None = None,
    ) -> Steps[Written]:
        """Answer in words, passing on each piece. `crop` is a closer view, which is shown last."""

    def choose(self, frames: Sequence[Evidence], question: str, choices: Sequence[str]) -> Steps[int]:
        """Return the index of the best choice."""

    def affirms(self, frames: Sequence[Evidence], question: str, crop: Picture | None = None) -> Steps[float]:
        """Return the logit of a yes against a no."""

    def forget(self) -> None:
        """Keep nothing of the frames seen so far."""
