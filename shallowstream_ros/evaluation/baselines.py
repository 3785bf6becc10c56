"""Other ways to pick frames for the same model, from one frame a second."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from shallowstream_ros.answerers.prompts import choose
from shallowstream_ros.evaluation.footage import each_second
from shallowstream_ros.evaluation.journal import Row
from shallowstream_ros.evaluation.questions import Question
from shallowstream_ros.evaluation.replay import RANKED, asked_at
from shallowstream_ros.model.backbone import Backbone, Embedding
from shallowstream_ros.model.generation import Generator
from shallowstream_ros.model.loading import GLANCE_FAMILIES, find_checkpoint, load_glance
from shallowstream_ros.retrieval.selection import spread
from shallowstream_ros.settings import DEFAULT_GLANCE_MODEL, NO_GLANCE, Settings
from shallowstream_ros.steps import finish
from shallowstream_ros.store.images import decode_jpeg, encode_jpeg
from shallowstream_ros.types import Frame, Picture


class Siglip:
    """SigLIP 2 alone, on the product's own layers and in its precision: one vector a picture, one a text."""

    def __init__(self, settings: Settings) -> None:
        name = (
            DEFAULT_GLANCE_MODEL
            if settings.glance_model.lower() in ("", NO_GLANCE)
            else settings.glance_model
        )
        self._model = load_glance(find_checkpoint(name, GLANCE_FAMILIES), settings)

    def picture(self, picture: Picture) -> Tensor:
        return finish(self._model.summarise([self._model.prepare(picture)]))[0]

    def text(self, text: str) -> Tensor:
        return finish(self._model.read([text]))[0]


class Baselines:
    """Each baseline ranks the frames that came before a question, and shows the model its first few."""

    def __init__(self, backbone: Backbone, frames: Iterable[Frame], settings: Settings) -> None:
        self._backbone = backbone
        self._generator = Generator(backbone)
        self._settings = settings
        self._evidence = settings.max_evidence
        self._offsets: list[float] = []
        self._jpegs: list[bytes] = []
        for offset, view in each_second(frames, settings):
            self._offsets.append(offset)
            self._jpegs.append(encode_jpeg(view.picture, (1280, 10**6), qualities=(95,)))
        self._embed: Callable[[int], Embedding] = lru_cache(512)(self._run_tower)
        self._siglip: tuple[Siglip, Tensor] | None = None

    def answer(self, method: str, question: Question) -> Row:
        visible = [place for place, offset in enumerate(self._offsets) if offset <= asked_at(question) + 1e-6]
        ranked, shown = self._pick(method, question, visible)
        row: Row = {"choice": -1}
        if method != "no-image":
            row["ranked"] = [{"offset": self._offsets[place]} for place in ranked[:RANKED]]
        if question.choices:
            frames = [self._embed(place) for place in sorted(ranked[:shown])]
            row["choice"] = int(
                finish(choose(self._generator, frames, question.question, question.choices)).argmax()
            )
        return row

    def _pick(self, method: str, question: Question, visible: list[int]) -> tuple[Sequence[int], int]:
        if method == "last-4":
            return visible[::-1][:4], 4
        if method == "uniform":
            return spread(visible, RANKED), RANKED
        if method == "siglip" and visible:
            if self._siglip is None:
                siglip = Siglip(self._settings)
                self._siglip = (
                    siglip,
                    torch.stack([siglip.picture(decode_jpeg(jpeg)) for jpeg in self._jpegs]),
                )
            siglip, vectors = self._siglip
            best = (vectors[visible] @ siglip.text(question.question)).argsort(descending=True)
            return [visible[place] for place in best.tolist()], self._evidence
        if method == "right-frame" and question.spans:
            middle = sum(max(question.spans, key=lambda span: span[1] - span[0])) / 2
            return sorted(visible, key=lambda place: abs(self._offsets[place] - middle))[:1], 1
        return [], 0

    def _run_tower(self, place: int) -> Embedding:
        return finish(self._backbone.encode([self._backbone.prepare(decode_jpeg(self._jpegs[place]))]))[0]
