"""Has the answerer describe a thing, and measures what tells a right description from a wrong one."""

from dataclasses import dataclass
from functools import partial

from shallowstream_ros.answerers.repetition import without_loops
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import Evidence, Picture


@dataclass(frozen=True)
class Description:
    text: str
    signals: dict[str, float]


def describe(
    tools: Toolkit,
    frames: list[Evidence],
    crop: Picture | None,
    question: str,
    max_tokens: int,
    counting: bool,
) -> Steps[Description | None]:
    """Return None for words that cannot be relied on at all."""
    pieces: list[str] = []
    generate = partial(tools.answerer.generate, frames, question, max_tokens)
    written = yield from without_loops(lambda send: generate(send, crop), pieces.append)
    text = "".join(pieces)
    if written is None or not text:
        return None
    signals = {
        "least_word": min(written.log_probabilities, default=0.0),
        "unscored": float(not written.log_probabilities),  # a server need not give them
        "counting": float(counting),
        # The model reads a gauge or a clock as whichever number is printed on it, and is sure of that.
        "number": float(not counting and any(letter.isdigit() for letter in text)),
    }
    return Description(text, signals)
