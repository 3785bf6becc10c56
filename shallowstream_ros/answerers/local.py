"""The indexing model at full depth, as an answerer."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from cachetools import LRUCache

from shallowstream_ros.answerers import prompts
from shallowstream_ros.answerers.answerer import Written
from shallowstream_ros.model.backbone import Backbone, Embedding
from shallowstream_ros.model.generation import Generator
from shallowstream_ros.requests import MAX_EVIDENCE
from shallowstream_ros.retrieval.frames import Frames
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.codecs import stored_embedding
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Evidence, Picture

_KEPT_EMBEDDINGS = 2 * MAX_EVIDENCE
_FIRST_CJK = 0x3400


class LocalAnswerer:
    """It runs the tower only on a frame with no stored embedding.

    It never stores one itself: which keyframes have one sways the choice of evidence, so a reply would
    then depend on the questions before it.
    """

    def __init__(self, backbone: Backbone, store: Store, frames: Frames, reuse: bool) -> None:
        """`reuse` says that the tower keeps each camera's last frame, whose patches a live view may share."""
        self.generator = Generator(backbone)
        self._reuse = reuse
        self._backbone = backbone
        self._store = store
        self._frames = frames
        self._computed: LRUCache[Hashable, Embedding] = LRUCache(_KEPT_EMBEDDINGS)

    def reads(self, text: str) -> bool:
        """A model whose tokenizer has to spell a script byte by byte has hardly met it."""
        letters = "".join(letter for letter in text if ord(letter) >= _FIRST_CJK and letter.isalpha())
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
    ) -> Steps[Written]:
        shown = yield from self._embeddings(frames, crop)
        logits = yield from self.generator.prefill(shown, prompts.open_prompt(question), room=max_tokens)
        log_probabilities: list[float] = []
        yield from self.generator.decode(logits, max_tokens, on_text, log_probabilities.append)
        return Written(log_probabilities, whole=len(log_probabilities) < max_tokens)

    def choose(self, frames: Sequence[Evidence], question: str, choices: Sequence[str]) -> Steps[int]:
        shown = yield from self._embeddings(frames)
        return int((yield from prompts.choose(self.generator, shown, question, choices)).argmax())

    def affirms(self, frames: Sequence[Evidence], question: str, crop: Picture | None = None) -> Steps[float]:
        shown = yield from self._embeddings(frames, crop)
        return (yield from prompts.affirms(self.generator, shown, question)) if shown else 0.0

    def forget(self) -> None:
        self._computed.clear()
        self.generator.clear()

    def _embeddings(self, frames: Sequence[Evidence], crop: Picture | None = None) -> Steps[list[Embedding]]:
        embeddings = []
        for frame in frames:
            if embedding := (yield from self._embed(frame)):
                embeddings.append(embedding)
        if crop is not None:
            embeddings.append((yield from self._encode(crop, hashlib.sha256(crop.tobytes()).digest())))
        return embeddings

    def _embed(self, frame: Evidence) -> Steps[Embedding | None]:
        """Return None for a keyframe that has gone, or whose picture is damaged."""
        for keyframe in self._store.keyframes([frame.id]):
            tokens = stored_embedding(self._store, keyframe, self._backbone.decoder.width)
            if tokens is not None:
                return Embedding(tokens, keyframe.grid, keyframe.id)
        picture = self._frames.picture(frame)
        if picture is None:
            return None
        name = (frame.id, frame.run, frame.camera, frame.stamp_ns)
        return (
            yield from self._encode(picture, name, [frame.camera] if self._reuse and not frame.id else [])
        )

    def _encode(self, picture: Picture, name: Hashable, cameras: Sequence[str] = ()) -> Steps[Embedding]:
        if name not in self._computed:
            (embedding,) = yield from self._backbone.encode([self._backbone.prepare(picture)], cameras)
            self._computed[name] = replace(embedding, name=name)
        return self._computed[name]
