"""The words that go to the model, and the words that are put around its reply."""

from collections.abc import Sequence
from string import ascii_uppercase

from torch import Tensor

from shallowstream_ros.model.backbone import Embedding
from shallowstream_ros.model.generation import Generator
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.keyframe import end_of
from shallowstream_ros.types import Evidence

NOT_SEEN = "I have not seen that."


def open_prompt(question: str) -> str:
    return f"{_one_line(question)}\nAnswer in one short sentence."


def choice_prompt(question: str, choices: Sequence[str]) -> str:
    listed = "".join(
        f"{letter}. {_one_line(choice)}\n" for letter, choice in zip(ascii_uppercase, choices, strict=False)
    )
    return f"Question: {_one_line(question)}\nChoices:\n{listed}Answer with the letter."


def choose(
    generator: Generator, frames: Sequence[Embedding], question: str, choices: Sequence[str]
) -> Steps[Tensor]:
    """Return the logit of each choice's letter."""
    lead = f"{generator.chat.reply_gap()}Answer:"
    logits = yield from generator.prefill(frames, choice_prompt(question, choices), lead=lead)
    return logits[
        [generator.chat.plain(f" {letter}")[-1] for letter in ascii_uppercase[: len(choices)]]
    ].cpu()


def shows(generator: Generator, frames: Sequence[Embedding], thing: str) -> Steps[float]:
    """Return the whole model's logit that the frames show something."""
    logits = yield from generator.prefill(frames, f"Does the image show {thing}? Answer yes or no.")
    yes, no = (
        logits[
            [generator.chat.plain(form)[0] for form in (word, f" {word}", word.lower(), f" {word.lower()}")]
        ]
        for word in ("Yes", "No")
    )
    return float(yes.logsumexp(0) - no.logsumexp(0))


def sighting(evidence: Evidence, now_offset: float, has_clock: bool) -> str:
    """Say when and where a frame was seen, from its stamp and pose. With no clock, say what "ago" means."""
    seconds = now_offset - end_of(evidence)
    when = "just now"
    for unit, length in (("s", 1), ("min", 60), ("h", 3600), ("days", 86400)):
        if seconds >= 2 * length:
            when = f"{round(seconds / length)} {unit} ago"
    pose = evidence.pose
    where = f", from x={pose.position[0]:.1f}, y={pose.position[1]:.1f} in {pose.frame_id}" if pose else ""
    return f"Seen {when}{where}." + ("" if has_clock else " Times count from the last recorded frame.")


def _one_line(text: str) -> str:
    """Plain spaces only, so that a line break in a choice cannot pass for another choice."""
    return " ".join(text.split())
