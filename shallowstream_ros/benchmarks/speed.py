"""The speed benchmark: the product and its baselines in turn, on the same frames and cores."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from pathlib import Path
from statistics import mean, median

import torch

from shallowstream_ros.answerers.prompts import choice_prompt
from shallowstream_ros.benchmarks.full_model import CAPTION_TOKENS, FullModel
from shallowstream_ros.benchmarks.llama_cpp import llama_cpp
from shallowstream_ros.benchmarks.runtimes import OURS, Run, bench_detector, bench_glance, glance_operations
from shallowstream_ros.benchmarks.scenes import still_scene
from shallowstream_ros.engine.memory import VisualMemory
from shallowstream_ros.errors import InputError, ModelError
from shallowstream_ros.evaluation.baselines import Siglip
from shallowstream_ros.evaluation.calibration import Track
from shallowstream_ros.evaluation.footage import each_second, with_offsets
from shallowstream_ros.model.backbone import Backbone
from shallowstream_ros.model.compute import Compute, Linear
from shallowstream_ros.model.generation import Generator
from shallowstream_ros.model.loading import DETECTOR_FAMILIES, GLANCE_FAMILIES, find_checkpoint
from shallowstream_ros.requests import Query, Retrieval
from shallowstream_ros.settings import DEFAULT_DETECTOR_MODEL, DEFAULT_GLANCE_MODEL, DEFAULT_MODEL, Settings
from shallowstream_ros.steps import finish
from shallowstream_ros.store.images import decode_jpeg
from shallowstream_ros.types import Answer, Frame, Picture

Footage = Callable[[], Iterable[Frame]]

PRODUCT = OURS
REFERENCE = "full depth, fp32"
LLAMA_CPP = "llama.cpp"
STILL = "still scene with noise"
_QUESTIONS = (
    Query("What colour was the vehicle?", ("red", "white", "black", "blue")),
    Query("What was on the table?", ("a cup", "a book", "a tool", "a plant")),
    Query("What was the person wearing?", ("a coat", "a uniform", "a T-shirt", "a dress")),
)
_STILL_SECONDS = 120
_CLIP = 10.0  # seconds of video in the end-to-end measure
_STAGES = (
    "change_gate",
    "prepare",
    "glance",
    "tower",
    "shallow_prefill",
    "detector",
    "crops",
    "reading",
    "store",
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Indexing:
    """The product on one piece of footage. Costs are for each second of one camera's video."""

    video_seconds: int
    keyframes: int
    cost_ms: float
    ratio: float
    stages_ms: dict[str, float]


@dataclass(frozen=True)
class Method:
    """One way of doing the whole job, on the first footage."""

    index_ms: float
    first_token_ms: float
    end_to_end_ms: float
    """Ten seconds of video, then a question's first token. For baselines, summed from the two above."""


@dataclass(frozen=True)
class Speed:
    """Every ratio is the reference's cost over the product's."""

    device: str
    threads: int
    precision: str
    indexing: dict[str, Indexing]
    lazy_indexing: dict[str, Indexing]
    """The same with `prefill: lazy`; empty without a glance model."""
    methods: dict[str, Method]
    index_ratio: float
    first_token_ratio: float
    end_to_end_ratio: float
    tokens_per_second: float
    reference_tokens_per_second: float
    tokens_ratio: float
    matrix_gflops: float
    """The machine's measured rate for one large matrix product, in the product's precision."""
    tower_share_of_matrix: float
    glance_share_of_matrix: float | None
    glance_runtimes: dict[str, Run]
    detector_runtimes: dict[str, Run]
    missing: list[str]
    """The peers that were not run, and why."""


def bench_speed(
    footage: Mapping[str, Footage],
    settings: Settings,
    samples: int,
    track: Track,
    gguf: tuple[Path, Path] | None,
) -> Speed:
    """A baseline costs the same for every frame, so it is timed on `samples` of them.

    `gguf` is the model and its projector for llama.cpp.
    """
    missing = [] if gguf else [f"{LLAMA_CPP}: give --llama-cpp"]
    first = next(iter(footage.values()))
    pictures = _sample(first, samples, settings)
    still = still_scene(_STILL_SECONDS)
    with VisualMemory(settings) as memory:
        models = memory.engine.parts.models
        compute, clock = models.compute, _Clock(models.compute)
        folder = find_checkpoint(settings.model or DEFAULT_MODEL)
        full = FullModel(folder, models.backbone)
        pixels = [models.backbone.prepare(pictures[0])]
        tower_ms = clock.typical(lambda _: finish(models.backbone.encode(pixels)), range(3))
        index_ms = {REFERENCE: clock.typical(full.prefill, track(pictures, REFERENCE))}

        memory.index(
            islice(first(), 1), "warm-up"
        )  # the detector and the reader get ready at their first use
        sources, lazy_indexing = {**footage, STILL: lambda: still}, {}
        if models.glance:
            memory.shared.settings = settings.replace(prefill="lazy")
            lazy_indexing = _index_each(memory, sources, index_ms[REFERENCE], track)
            memory.shared.settings = settings
        indexing = _index_each(memory, sources, index_ms[REFERENCE], track)
        index_ms[PRODUCT] = next(iter(indexing.values())).cost_ms

        for query in _QUESTIONS:  # compiles the kernels, and prefills any evidence that still waited
            _ask(memory, query)
        answers = [_ask(memory, query) for query in _QUESTIONS]
        ask_ms = {PRODUCT: mean(answer.timing.first_token_ms for answer in answers)}
        cases = [
            (
                choice_prompt(query.question, query.choices),
                [decode_jpeg(e.image or b"") for e in answer.evidence],
            )
            for query, answer in zip(_QUESTIONS, answers, strict=True)
        ]
        ask_ms[REFERENCE] = clock.average(
            lambda case: full.generate(case[1], case[0], 1), track(cases, "answers")
        )
        rates = _decoding_rates(memory, full, pictures[0], clock)

        name = "depth cut alone"
        index_ms[name] = clock.typical(lambda p: full.prefill(p, models.profile.depth), track(pictures, name))
        stored = [(shown, text, 1, full.features(shown)) for text, shown in cases]
        ask_ms[name] = clock.average(lambda arguments: full.generate(*arguments), stored)
        name = "a caption for each frame"
        captions: list[str] = []
        index_ms[name] = clock.average(lambda p: captions.append(full.caption(p)), track(pictures[:3], name))
        ask_ms[name] = clock.average(
            lambda case: full.generate([], "\n".join([*captions, case[0]]), 1), cases
        )
        if siglip := _siglip(settings):
            name = "SigLIP 2 alone"
            index_ms[name] = clock.typical(siglip.picture, pictures)
            ask_ms[name] = (
                clock.typical(siglip.text, [query.question for query in _QUESTIONS]) + ask_ms[REFERENCE]
            )
        if compute.dtype != torch.float32:
            name, full = (
                f"full depth, {compute.precision}",
                FullModel(folder, models.backbone, compute.dtype),
            )
            index_ms[name] = clock.typical(full.prefill, track(pictures, name))
            ask_ms[name] = clock.average(lambda case: full.generate(case[1], case[0], 1), cases)

        if gguf:
            index_ms[LLAMA_CPP], ask_ms[LLAMA_CPP] = _on_llama_cpp(
                gguf, models.backbone, pictures, cases, clock
            )

        whole_ms = {name: _CLIP * index_ms[name] + ask_ms[name] for name in index_ms}
        # A full-depth stream has its frames in its cache already, so its question is counted as free.
        for name in whole_ms.keys() & {REFERENCE, LLAMA_CPP}:
            whole_ms[name] -= ask_ms[name]
        whole_ms[PRODUCT] = _end_to_end(memory, first)
        peak = _matrix_rate(compute, clock)
        glances, glance_share, detectors = {}, None, {}
        if models.glance:
            glance_folder = find_checkpoint(settings.glance_model or DEFAULT_GLANCE_MODEL, GLANCE_FAMILIES)
            glances = bench_glance(glance_folder, compute, pictures)
            glance_share = (
                glance_operations(glance_folder)
                / glances[OURS].ms
                / 1e6
                / _matrix_rate(compute.for_small_models(), clock)
            )
        if models.detector:
            name = settings.detector_model or DEFAULT_DETECTOR_MODEL
            detectors = bench_detector(find_checkpoint(name, DETECTOR_FAMILIES), settings, pictures)
        return Speed(
            *(str(compute.device), torch.get_num_threads(), compute.precision, indexing, lazy_indexing),
            methods={name: Method(index_ms[name], ask_ms[name], whole_ms[name]) for name in index_ms},
            index_ratio=index_ms[REFERENCE] / index_ms[PRODUCT],
            first_token_ratio=ask_ms[REFERENCE] / ask_ms[PRODUCT],
            end_to_end_ratio=whole_ms[REFERENCE] / whole_ms[PRODUCT],
            tokens_per_second=rates[0],
            reference_tokens_per_second=rates[1],
            tokens_ratio=rates[0] / rates[1],
            matrix_gflops=peak,
            tower_share_of_matrix=full.tower_flops() / tower_ms / 1e6 / peak,
            glance_share_of_matrix=glance_share,
            glance_runtimes=glances,
            detector_runtimes=detectors,
            missing=missing,
        )


class _Clock:
    def __init__(self, compute: Compute) -> None:
        self._device = compute.device

    def typical(self, work: Callable[..., object], items: Iterable[object]) -> float:
        """Return the median milliseconds, which leaves out a slow first run."""
        return median(self._time(work, item) for item in items)

    def average(self, work: Callable[..., object], items: Iterable[object]) -> float:
        return mean(self._time(work, item) for item in items)

    def _time(self, work: Callable[..., object], item: object) -> float:
        start = time.perf_counter()
        work(item)
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)
        return (time.perf_counter() - start) * 1000


def _sample(footage: Footage, count: int, settings: Settings) -> list[Picture]:
    pictures = [
        view.picture for _, (_, view) in zip(range(count), each_second(footage(), settings), strict=False)
    ]
    if not pictures:
        raise InputError("the source has no usable frame")
    return (pictures * count)[:count]


def _index_each(
    memory: VisualMemory, sources: Mapping[str, Footage], reference_ms: float, track: Track
) -> dict[str, Indexing]:
    """The first source is indexed last, and stays in the memory."""
    results = {}
    for name, frames in track(list(sources.items())[::-1], "indexing"):
        memory.forget(everything=True)
        results[name] = _index(memory, name, frames, reference_ms)
    return dict(reversed(results.items()))


def _index(memory: VisualMemory, name: str, footage: Footage, reference_ms: float) -> Indexing:
    seconds = len({(frame.camera, int(offset)) for offset, frame in with_offsets(footage())})
    totals = memory.shared.metrics.seconds
    before = {stage: totals[stage] for stage in _STAGES}
    report = memory.index(footage(), name)
    cost_ms = 1000 * report.seconds / seconds
    stages = {stage: 1000 * (totals[stage] - before[stage]) / seconds for stage in _STAGES}
    return Indexing(seconds, report.frames_indexed, cost_ms, reference_ms / cost_ms, stages)


def _ask(memory: VisualMemory, query: Query) -> Answer:
    """Answer from history, reusing nothing from the question before."""
    memory.engine.parts.answerer.forget()
    if glance := memory.engine.parts.models.glance:
        glance.forget()
    return memory.ask(replace(query, retrieval=Retrieval.ALWAYS, include_images=True))


def _decoding_rates(
    memory: VisualMemory, full: FullModel, picture: Picture, clock: _Clock
) -> tuple[float, float]:
    text, tokens = "Describe the image in great detail.", 2 * CAPTION_TOKENS
    frames = finish(
        memory.engine.parts.models.backbone.encode([memory.engine.parts.models.backbone.prepare(picture)])
    )
    generator = Generator(memory.engine.parts.models.backbone)
    logits = finish(generator.prefill(frames, text, room=tokens))
    made: list[int] = []
    ours = clock.typical(
        lambda _: made.extend(finish(generator.decode(logits, tokens, lambda _: None))),
        [0],
    )
    features = full.features([picture])
    short, long = (
        clock.typical(lambda n: full.generate([picture], text, n, features), [n]) for n in (1, tokens)
    )
    return 1000 * (len(made) - (len(made) == tokens)) / ours, 1000 * (tokens - 1) / (long - short)


def _on_llama_cpp(
    gguf: tuple[Path, Path],
    backbone: Backbone,
    pictures: Sequence[Picture],
    cases: Sequence[tuple[str, Sequence[Picture]]],
    clock: _Clock,
) -> tuple[float, float]:
    """Return the milliseconds for a frame, and for a first token.

    It encodes each picture as tiles and again as a whole, and is charged for only one of those passes.
    """
    squares = [backbone.prepare(picture).numpy() for picture in pictures]
    asked = [([backbone.prepare(one).numpy() for one in shown], text) for text, shown in cases]
    (embedding,) = finish(backbone.encode([backbone.prepare(pictures[0])]))
    with llama_cpp(*gguf) as server:
        passes = max(1, server.first_token(squares[:1], "") // embedding.tokens.shape[1])
        frame_ms = clock.typical(lambda square: server.first_token([square], ""), squares)
        return frame_ms / passes, clock.average(lambda case: server.first_token(*case), asked) / passes


def _end_to_end(memory: VisualMemory, footage: Footage) -> float:
    memory.forget(everything=True)
    clip = (frame for _, frame in takewhile(lambda pair: pair[0] < _CLIP, with_offsets(footage())))
    return 1000 * memory.index(clip, "clip").seconds + _ask(memory, _QUESTIONS[0]).timing.first_token_ms


def _matrix_rate(compute: Compute, clock: _Clock) -> float:
    side = 8192 if compute.device.type == "cuda" else 2048
    layer = Linear(compute, torch.nn.Linear(side, side))
    inputs: Sequence[object] = [torch.randn(side, side).to(compute.device, compute.dtype)] * 7
    return 2 * side**3 / clock.typical(layer, inputs) / 1e6


def _siglip(settings: Settings) -> Siglip | None:
    try:
        return Siglip(settings)
    except ModelError as error:
        logger.warning("leaving SigLIP out: %s", error)
        return None
