"""An answerer on a server that speaks OpenAI's chat protocol. The model's thread never waits for it."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from string import ascii_uppercase

import numpy as np
from anyio.from_thread import start_blocking_portal

from shallowstream_ros.answerers import prompts
from shallowstream_ros.answerers.answerer import Written
from shallowstream_ros.answerers.chat import Chat, Reply, Token
from shallowstream_ros.errors import ModelError
from shallowstream_ros.faults import Faults
from shallowstream_ros.retrieval.frames import Frames
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import Steps, result_of
from shallowstream_ros.store.images import encode_jpeg
from shallowstream_ros.types import Evidence, Picture

_SUREST = 6.0  # a logit. A large model's go far beyond what its being right bears out
_SHORT_REPLY = 8  # tokens
_SLOW = 1.0  # seconds
_YES_OR_NO = re.compile(r"\W*(?:answer\W+)?(?:(yes\b|是)|no\b|否|不|没)", re.IGNORECASE)
# "A" and "I" are words too, but then no word such as "is" follows.
_LETTER = re.compile(r"\b(?:[B-HJ-Z]|[AI](?!'| (?!(?:is|seems|looks|matches|fits|or|and)\b)[a-z]))\b(?!-)")


class RemoteAnswerer:
    def __init__(self, settings: Settings, frames: Frames, faults: Faults, plain_verdict: float) -> None:
        """`plain_verdict` is the logit that a yes stands for, where the server gives no probabilities."""
        self._chat = Chat(settings.answerer_url, settings.answerer_model)
        self._frames = frames
        self._faults = faults
        self._plain_verdict = plain_verdict
        self._resources = ExitStack()
        self._portal = self._resources.enter_context(start_blocking_portal())

    def close(self) -> None:
        with self._resources:
            self._portal.call(self._chat.client.close)
            self._portal.call(self._portal.stop, True)

    def reads(self, text: str) -> bool:
        return True

    def load(self, frames: Sequence[Evidence]) -> Steps[list[Evidence]]:
        yield None
        return [frame for frame in frames if self._frames.picture(frame) is not None]

    def generate(
        self,
        frames: Sequence[Evidence],
        question: str,
        max_tokens: int,
        on_text: Callable[[str], None],
        crop: Picture | None = None,
    ) -> Steps[Written]:
        """Nothing is passed on before the reply has ended, since it may yet turn out to be thoughts."""
        reply = yield from self._ask(frames, crop, prompts.open_prompt(question), max_tokens)
        for word in re.findall(r"\s*\S+", reply.text):
            on_text(word)
        return Written([token.logprob for token in reply.tokens], reply.whole)

    def choose(self, frames: Sequence[Evidence], question: str, choices: Sequence[str]) -> Steps[int]:
        reply = yield from self._ask(frames, None, prompts.choice_prompt(question, choices), _SHORT_REPLY)
        named = {ascii_uppercase.index(letter) for letter in _LETTER.findall(reply.text)} & {
            *range(len(choices))
        }
        said = reply.text.strip(".*").casefold()
        named = named or {at for at, choice in enumerate(choices) if choice.strip().casefold() == said}
        if len(named) != 1:
            raise ModelError(f"{self._chat.name} gave {reply.text!r}, which is no choice's letter")
        return named.pop()

    def affirms(self, frames: Sequence[Evidence], question: str, crop: Picture | None = None) -> Steps[float]:
        reply = yield from self._ask(frames, crop, prompts.yes_or_no_prompt(question), _SHORT_REPLY)
        if (word := _YES_OR_NO.match(reply.text)) is None:
            raise ModelError(f"{self._chat.name} gave {reply.text!r}, which is neither yes nor no")
        for token in reply.tokens:
            if _YES_OR_NO.match(token.token) and len(token.top_logprobs or ()) > 1:
                return _logit_of_yes(token.top_logprobs or ())
        return self._plain_verdict if word[1] else -self._plain_verdict

    def forget(self) -> None:
        """It keeps nothing. What the server keeps is out of reach."""

    def _ask(
        self, frames: Sequence[Evidence], crop: Picture | None, prompt: str, max_tokens: int
    ) -> Steps[Reply]:
        jpegs = [frame.image for frame in self._frames.with_images(frames) if frame.image]
        jpegs += [] if crop is None else [encode_jpeg(crop)]
        name, start = self._chat.name, time.monotonic()
        task = self._portal.start_task_soon(self._chat.ask, jpegs, prompt, max_tokens)
        try:
            return (yield from result_of(task))
        except GeneratorExit:
            if (waited := time.monotonic() - start) >= _SLOW:
                self._faults.note(name, ModelError(f"{name} gave no reply in {waited:.0f} s"))
            raise
        finally:
            task.cancel()


def _logit_of_yes(likeliest: Sequence[Token]) -> float:
    """A word that is not among the likeliest tokens is at most as likely as the last of them."""
    least = min(token.logprob for token in likeliest)
    sides: dict[bool, list[float]] = {True: [], False: []}
    for token in likeliest:
        if word := _YES_OR_NO.match(token.token):
            sides[bool(word[1])].append(token.logprob)
    yes, no = (np.logaddexp.reduce(sides[side] or [least]) for side in (True, False))
    return float(np.clip(yes - no, -_SUREST, _SUREST))
