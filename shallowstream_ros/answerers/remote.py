"""An answerer on a server that speaks OpenAI's chat protocol. The model's thread never waits for it."""

import base64
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from string import ascii_uppercase
from typing import Any

from anyio.from_thread import start_blocking_portal

from shallowstream_ros.answerers import prompts
from shallowstream_ros.answerers.server import connect, key_for
from shallowstream_ros.errors import ModelError
from shallowstream_ros.faults import Faults, first_line
from shallowstream_ros.retrieval.frames import Frames
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import Steps, result_of
from shallowstream_ros.store.images import encode_jpeg
from shallowstream_ros.types import Evidence, Picture

_VERDICT = 6.0  # the logit that a yes stands for, since many servers give no probabilities
_SHORT_REPLY = 8  # tokens
_SLOW = 1.0  # seconds
_Link = Future["tuple[str, _Link] | None"]


class RemoteAnswerer:
    def __init__(self, settings: Settings, frames: Frames, faults: Faults) -> None:
        self._name = f"the answerer at {settings.answerer_url}"
        self._model = settings.answerer_model
        self._frames = frames
        self._faults = faults
        self._key = key_for(settings.answerer_url)
        self._client = connect(settings.answerer_url)
        self._resources = ExitStack()
        self._portal = self._resources.enter_context(start_blocking_portal())

    def close(self) -> None:
        with self._resources:
            self._portal.call(self._client.close)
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
    ) -> Steps[None]:
        yield from self._chat(frames, crop, prompts.open_prompt(question), max_tokens, on_text)

    def choose(self, frames: Sequence[Evidence], question: str, choices: Sequence[str]) -> Steps[int]:
        reply = yield from self._chat(frames, None, prompts.choice_prompt(question, choices), _SHORT_REPLY)
        if letter := re.search(rf"\b[A-{ascii_uppercase[len(choices) - 1]}]\b(?! [a-z])", reply):
            return ascii_uppercase.index(letter[0])
        raise ModelError(f"{self._name} gave {reply!r}, which is no choice's letter")

    def affirms(self, frames: Sequence[Evidence], question: str, crop: Picture | None = None) -> Steps[float]:
        reply = yield from self._chat(frames, crop, prompts.yes_or_no_prompt(question), _SHORT_REPLY)
        if word := re.match(r"\W*(?:(yes\b|是)|no\b|否|不|没)", reply, re.IGNORECASE):
            return _VERDICT if word[1] else -_VERDICT
        raise ModelError(f"{self._name} gave {reply!r}, which is neither yes nor no")

    def forget(self) -> None:
        """It keeps nothing. What the server keeps is out of reach."""

    def _chat(
        self,
        frames: Sequence[Evidence],
        crop: Picture | None,
        prompt: str,
        max_tokens: int,
        on_text: Callable[[str], None] = lambda piece: None,
    ) -> Steps[str]:
        jpegs = [frame.image for frame in self._frames.with_images(frames) if frame.image]
        content: list[Any] = [
            {
                "type": "image_url",
                "image_url": {"url": f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"},
            }
            for jpeg in (*jpegs, *([] if crop is None else [encode_jpeg(crop)]))
        ]
        link: _Link = Future()
        task = self._portal.start_task_soon(
            self._stream, [*content, {"type": "text", "text": prompt}], max_tokens, link
        )
        reply, start = "", time.monotonic()
        try:
            while arrived := (yield from result_of(link)):
                piece, link = arrived
                if piece := piece if reply else piece.lstrip():
                    reply += piece
                    on_text(piece)
        except GeneratorExit:
            if not reply and (waited := time.monotonic() - start) >= _SLOW:
                self._faults.note(self._name, ModelError(f"{self._name} gave no reply in {waited:.0f} s"))
            raise
        finally:
            task.cancel()
        if not reply:
            raise ModelError(f"{self._name} gave an empty reply; is {self._model!r} a vision model?")
        return reply

    async def _stream(self, content: list[Any], max_tokens: int, link: _Link) -> None:
        """Hand on each piece of text together with the future of the next."""
        try:
            stream = await self._client.chat.completions.create(
                model=self._model,
                messages=[{"role": "user", "content": content}],
                max_tokens=max_tokens,
                temperature=0,
                stream=True,
            )
            async with stream:
                async for chunk in stream:
                    if chunk.choices and (piece := chunk.choices[0].delta.content):
                        following: _Link = Future()
                        link.set_result((piece, following))
                        link = following
            link.set_result(None)
        except Exception as error:
            cause = first_line(error).replace(self._key, "[the key]") if self._key else first_line(error)
            link.set_exception(ModelError(f"{self._name} failed: {cause[:300]}"))
