"""The real keys and questions that the index benchmark starts from."""

from collections.abc import Iterable, Sequence

from torch import Tensor

from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.engine.memory import VisualMemory
from shallowstream_ros.errors import InputError, ModelError
from shallowstream_ros.evaluation.footage import packaged_views
from shallowstream_ros.inputs.photographs import photographs
from shallowstream_ros.retrieval.selection import spread
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import finish
from shallowstream_ros.types import SECOND, Frame

_MOST_FRAMES = 512
_PHRASINGS = ("{}", "Where did you see the {}?", "What colour was the {}?", "What was next to the {}?")


def real_keys(
    frames: Iterable[Frame] | None, questions: Sequence[str], settings: Settings
) -> tuple[Tensor, list[Probe], float]:
    """Index footage, by default the packaged photographs. Returns keys, probes and seconds a keyframe."""
    if frames is None:
        frames = [Frame("camera", round(offset * SECOND), view) for offset, view in packaged_views()]
    questions = questions or [phrasing.format(name) for name in photographs() for phrasing in _PHRASINGS]
    with VisualMemory(settings) as memory:
        if not memory.engine.parts.models.encoders[0].indexed:
            raise ModelError("this model's profile scores by vote, which uses no index; calibrate it first")
        report = memory.index(frames)
        if not report.frames_indexed:
            raise InputError("the source has no usable frame")
        keys = (
            memory.engine.parts.histories[0]
            .codes(spread(memory.engine.parts.store.ids(), _MOST_FRAMES))
            .unpack()
        )
        texts = [finish(memory.engine.parts.scoring.read(question)) for question in questions]
        probes = [text.glance or text.reading.probe for text in texts if text.reading]
    return keys, probes, report.seconds / report.frames_indexed
