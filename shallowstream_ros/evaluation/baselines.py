"""Other ways to pick frames for the same answerer, from one frame a second."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby

import torch
from torch import Tensor

from shallowstream_ros.answerers.answerer import Answerer
from shallowstream_ros.evaluation.asking import RANKED, Reply, Task
from shallowstream_ros.evaluation.footage import each_second
from shallowstream_ros.evaluation.free_text import verdict_in
from shallowstream_ros.evaluation.journal import Row
from shallowstream_ros.evaluation.recordings import timed_frames
from shallowstream_ros.faults import Faults
from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.ingest.clock import Moment
from shallowstream_ros.ingest.locating import pose_of
from shallowstream_ros.inputs.compressed import decode_picture
from shallowstream_ros.inputs.source import Source
from shallowstream_ros.language.choices import UNABLE, index_of
from shallowstream_ros.model.loading import GLANCE_FAMILIES, find_checkpoint, load_glance
from shallowstream_ros.questions.stopwatch import Stopwatch
from shallowstream_ros.retrieval.frames import Unstored
from shallowstream_ros.retrieval.selection import spread
from shallowstream_ros.serialising import to_json
from shallowstream_ros.settings import DEFAULT_GLANCE_MODEL, NO_MODEL, Settings
from shallowstream_ros.steps import finish
from shallowstream_ros.store.images import encode_jpeg
from shallowstream_ros.types import SECOND, Evidence, Frame, Picture, Verdict

_LAST = 4
_DENIAL = re.compile(
    r"there (is|are|was|were)( no|n't| not)\b|(no,? )?i (do|did|can|could|have)( ?not|n?'t) see",
    re.IGNORECASE,
)


class Siglip:
    """SigLIP 2 alone, on the product's own layers and in its precision: one vector a picture, one a text."""

    def __init__(self, settings: Settings) -> None:
        name = (
            DEFAULT_GLANCE_MODEL if settings.glance_model.lower() in ("", NO_MODEL) else settings.glance_model
        )
        self._model = load_glance(find_checkpoint(name, GLANCE_FAMILIES), settings)

    def picture(self, picture: Picture) -> Tensor:
        return finish(self._model.summarise([self._model.prepare(picture)]))[0]

    def text(self, text: str) -> Tensor:
        return finish(self._model.read([text]))[0]


@dataclass(frozen=True)
class _Sample:
    evidence: Evidence
    jpeg: bytes
    moment: Moment

    def shown(self) -> Unstored:
        """Return it as an answerer takes a frame that no memory holds."""
        picture = decode_picture(self.jpeg)
        view = Candidate(Frame(self.evidence.camera, self.evidence.stamp_ns, picture), self.moment, 0)
        return Unstored(**vars(self.evidence), view=view.decode())


class Baselines:
    """Each baseline ranks the frames that came before a question, and shows the answerer its first few."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._siglip: Siglip | None = None

    def answer(self, answerer: Answerer, sources: Sequence[Source], tasks: Sequence[Task]) -> Iterator[Reply]:
        samples = list(self._samples(sources))
        vectors: list[Tensor] = []
        for task in tasks:
            visible = [place for place, sample in enumerate(samples) if sample.evidence.offset <= task.moment]
            if task.method.name == "siglip" and visible:
                self._siglip = self._siglip or Siglip(self._settings)
                vectors = vectors or [self._siglip.picture(decode_picture(sample.jpeg)) for sample in samples]
                matches = torch.stack(vectors)[visible] @ self._siglip.text(task.question.question)
                best = [samples[visible[place]] for place in matches.argsort(descending=True).tolist()]
                shown = best[: self._settings.max_evidence]
            else:
                shown = _pick(task, [samples[place] for place in visible])
                best = shown
            row = self._ask(answerer, task, shown)
            ranked = [to_json(sample.evidence) for sample in best[:RANKED]]
            row["ranked"] = None if task.method.name == "no-image" else ranked
            yield Reply(task, row)

    def _ask(self, answerer: Answerer, task: Task, shown: list[_Sample]) -> Row:
        question = task.question
        frames = [sample.shown() for sample in sorted(shown, key=lambda sample: sample.evidence.offset)]
        answerer.forget()  # a prompt that carries on from the last one's is rounded differently
        stopwatch = Stopwatch()
        choice = -1
        if question.choices:
            choice = finish(answerer.choose(frames, question.question, question.choices))
            text = question.choices[choice]
            verdict = Verdict.UNKNOWN if choice == index_of(UNABLE, question.choices) else Verdict.NONE
        else:
            words = f"Is there {question.question}?" if question.finds else question.question
            pieces: list[str] = []
            finish(answerer.generate(frames, words, self._settings.max_tokens, pieces.append))
            text = "".join(pieces).strip()
            verdict = _verdict_of(text)
        stopwatch.total("total_ms")
        return {
            "text": text,
            "choice": choice,
            "found": verdict not in (Verdict.NO, Verdict.UNKNOWN),
            "verdict": to_json(verdict),
            "evidence": [to_json(sample.evidence) for sample in shown],
            "timing": to_json(stopwatch.timing),
        }

    def _samples(self, sources: Sequence[Source]) -> Iterator[_Sample]:
        for recording, timed in groupby(timed_frames(sources), lambda each: each.recording):
            first = next(timed)
            frames = (each.frame for each in chain([first], timed))
            for _, view in each_second(frames, self._settings):
                keyframe = view.keyframe(recording, round(first.offset * SECOND), pose_of(view, Faults()))
                jpeg = encode_jpeg(view.picture, (1280, 10**6), qualities=(95,))
                yield _Sample(keyframe.evidence(), jpeg, view.moment)


def _verdict_of(text: str) -> Verdict:
    """A baseline has no second look, so only its words say whether it denies or cannot tell."""
    if index_of(UNABLE, [text]) is not None:
        return Verdict.UNKNOWN
    return Verdict.NO if _DENIAL.match(text) else verdict_in(text)


def _pick(task: Task, visible: list[_Sample]) -> list[_Sample]:
    if task.method.name == "last-4":
        return visible[::-1][:_LAST]
    if task.method.name == "uniform":
        return spread(visible, RANKED)
    if task.method.name == "right-frame" and task.question.spans:
        middle = sum(max(task.question.spans, key=lambda span: span[1] - span[0])) / 2
        return sorted(visible, key=lambda sample: abs(sample.evidence.offset - middle))[:1]
    return []
