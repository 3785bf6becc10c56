"""The words that go to the model."""

from collections.abc import Sequence
from string import ascii_uppercase

from torch import Tensor

from shallowstream_ros.model.backbone import Embedding
from shallowstream_ros.model.generation import Generator
from shallowstream_ros.steps import Steps


def open_prompt(question: str) -> str:
    return f"{_one_line(question)}\nAnswer in one short sentence."


def choice_prompt(question: str, choices: Sequence[str]) -> str:
    listed = "".join(
        f"{letter}. {_one_line(choice)}\n" for letter, choice in zip(ascii_uppercase, choices, strict=False)
    )
    return f"Question: {_one_line(question)}\nChoices:\n{listed}Answer with the letter."


def yes_or_no_prompt(question: str) -> str:
    return f"{_one_line(question)} Answer yes or no."


def choose(
    generator: Generator, frames: Sequence[Embedding], question: str, choices: Sequence[str]
) -> Steps[Tensor]:
    """Return the logit of each choice's letter."""
    lead = f"{generator.chat.reply_gap()}Answer:"
    logits = yield from generator.prefill(frames, choice_prompt(question, choices), lead=lead)
    return logits[
        [generator.chat.plain(f" {letter}")[-1] for letter in ascii_uppercase[: len(choices)]]
    ].cpu()


def affirms(generator: Generator, frames: Sequence[Embedding], question: str) -> Steps[float]:
    """Return the whole model's logit of a yes against a no."""
    logits = yield from generator.prefill(frames, yes_or_no_prompt(question))
    yes, no = (
        logits[
            [generator.chat.plain(form)[0] for form in (word, f" {word}", word.lower(), f" {word.lower()}")]
        ]
        for word in ("Yes", "No")
    )
    return float(yes.logsumexp(0) - no.logsumexp(0))


def _one_line(text: str) -> str:
    """Plain spaces only, so that a line break in a choice cannot pass for another choice."""
    return " ".join(text.split())
