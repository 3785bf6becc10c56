"""Whatever looks at frames and writes words about them."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Protocol

from shallowstream_ros.answerers import prompts
from shallowstream_ros.ingest.backlog import Backlog
from shallowstream_ros.model.backbone import Backbone, Embedding
from shallowstream_ros.model.generation import Generator
from shallowstream_ros.requests import MAX_EVIDENCE
from shallowstream_ros.retrieval.frames import Frames
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.backlog import stand_ins
from shallowstream_ros.store.codecs import decode_embedding
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Evidence, Picture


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
    ) -> Steps[None]:
        """Answer in words, passing on each piece. `crop` is a closer view, which is shown last."""

    def choose(self, frames: Sequence[Evidence], question: str, choices: Sequence[str]) -> Steps[int]:
        """Return the index of the best choice."""

    def verify(self, frames: Sequence[Evidence], thing: str) -> Steps[float]:
        """Return the logit that the frames show something."""

    def forget(self) -> None:
        """Keep nothing of the frames seen so far."""


class LocalAnswerer:
    """The indexing model at full depth. It runs the tower only on a frame with no stored embedding."""

    def __init__(
        self, backbone: Backbone, store: Store, frames: Frames, backlog: Backlog, reuse: bool
    ) -> None:
        """`reuse` says that the tower keeps each camera's last frame, whose patches a live view may share."""
        self._reuse = reuse
        self.generator = Generator(backbone)
        self._backbone = backbone
        self._store = store
        self._frames = frames
        self._backlog = backlog
        self._computed: OrderedDict[Hashable, Embedding] = OrderedDict()

    def reads(self, text: str) -> bool:
        """A model whose tokenizer has to spell a script byte by byte has hardly met it."""
        letters = "".join(letter for letter in text if ord(letter) >= 0x3400 and letter.isalpha())
        return len(self._backbone.chat.plain(letters)) <= len(letters)

    def load(self, frames: Sequence[Evidence]) -> Steps[list[Evidence]]:
        loaded = []
        for frame in frames:
            if (yield from self._embed(frame)):
                loaded.append(frame)
        return loaded

    def generate(
        self,
        frames: Sequence[Evidence],
        question: str,
        max_tokens: int,
        on_text: Callable[[str], None],
        crop: Picture | None = None,
    ) -> Steps[None]:
        shown = yield from self._embeddings(frames, crop)
        logits = yield from self.generator.prefill(shown, prompts.open_prompt(question), room=max_tokens)
        yield from self.generator.decode(logits, max_tokens, on_text)

    def choose(self, frames: Sequence[Evidence], question: str, choices: Sequence[str]) -> Steps[int]:
        shown = yield from self._embeddings(frames)
        return int((yield from prompts.choose(self.generator, shown, question, choices)).argmax())

    def verify(self, frames: Sequence[Evidence], thing: str) -> Steps[float]:
        shown = yield from self._embeddings(frames)
        return (yield from prompts.shows(self.generator, shown, thing)) if shown else -math.inf

    def forget(self) -> None:
        self._computed.clear()
        self.generator.clear()

    def _embeddings(self, frames: Sequence[Evidence], crop: Picture | None = None) -> Steps[list[Embedding]]:
        embeddings = []
        for frame in frames:
            if embedding := (yield from self._embed(frame)):
                embeddings.append(embedding)
        if crop is not None:
            embeddings += yield from self._backbone.encode([self._backbone.prepare(crop)])
        return embeddings

    def _stored(self, key: int) -> Embedding | None:
        for keyframe in self._store.keyframes([key]):
            if stored := self._store.blobs("embeddings", [key]).get(key):
                tokens = decode_embedding(stored, math.prod(keyframe.grid), self._backbone.decoder.width)
                return Embedding(tokens, keyframe.grid, key)
        return None

    def _embed(self, frame: Evidence) -> Steps[Embedding | None]:
        backbone, name = self._backbone, (frame.id, frame.run, frame.camera, frame.stamp_ns)
        if frame.id and not self._store.keyframes([frame.id]):
            return None
        if name in self._computed:
            return self._computed[name]
        if stored := self._stored(frame.id):
            return stored
        if stand_ins(self._store, [frame.id]):
            embedding = yield from self._backlog.prefill(frame.id)
            if stored := self._stored(frame.id):  # rounded as it will be for the next question
                return stored
        elif (picture := self._frames.picture(frame)) is not None:
            embedding = (
                yield from backbone.encode(
                    [backbone.prepare(picture)], [frame.camera] if self._reuse and not frame.id else []
                )
            )[0]
        else:
            embedding = None
        if embedding is None:
            return None
        self._computed[name] = replace(embedding, name=name)
        if len(self._computed) > MAX_EVIDENCE:
            self._computed.popitem(last=False)
        return self._computed[name]
