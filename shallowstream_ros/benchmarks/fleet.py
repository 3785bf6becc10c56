"""What a second worker gains in indexing, and what a fleet costs to search as it grows."""

import gc
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from uuid import uuid4

import numpy as np
import psutil
import torch
from PIL import Image
from torch import Tensor

from shallowstream_ros.benchmarks.growth import median_ms
from shallowstream_ros.benchmarks.index.data import ENCODER, KeyFile, synthetic_events
from shallowstream_ros.benchmarks.long_memory import fill
from shallowstream_ros.benchmarks.scenes import RATE, panning
from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.engine import heap
from shallowstream_ros.engine.memory import VisualMemory
from shallowstream_ros.errors import InputError, InvalidError
from shallowstream_ros.fleet.cluster import LOCAL
from shallowstream_ros.fleet.indexing import index_fleet
from shallowstream_ros.fleet.shards import RayShards
from shallowstream_ros.fleet.worker import Recording
from shallowstream_ros.index.fleet import FleetHistory
from shallowstream_ros.index.history import History
from shallowstream_ros.index.shard import Shard
from shallowstream_ros.requests import MAX_TIMEOUT, Query, Scope
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import finish
from shallowstream_ros.store.fleet import FleetStore
from shallowstream_ros.store.staging import publish
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.temporary import temporary_folder
from shallowstream_ros.types import SECOND

SMALL = 32
LARGE = 10_000
"""Keyframes in each memory: of a fleet in one process, and of one over actors."""

_CPU = torch.device("cpu")
_SEARCHES = 5
_HITS = 64  # as a question asks for
_PROFILE_BYTES = 1_600_000  # the default model's, which opening reads from each memory
_ACTOR_BYTES = 2**29
_QUESTION = "Where did you last see the motorcycle?"


@dataclass(frozen=True)
class FleetIndexing:
    """Each list has the figure for one worker, and then for two. Each has one thread."""

    speedup: float
    speedup_once_loaded: float
    """From the first recording's start, which leaves out starting Ray and loading the models."""
    seconds: list[float]
    recordings: int
    keyframes: int


@dataclass(frozen=True)
class FleetSearching:
    memories: int
    keyframes: int
    actors: int
    open_s: float
    search_ms: float
    """The median, from a probe to the best hits. It includes looking for memories that have changed."""
    resident_mib: float
    """This process's growth."""
    actors_mib: float
    """The actors' whole size, with Python and torch."""
    index_mib: float
    """The saved indexes."""


@dataclass(frozen=True)
class FleetScoping:
    memories: int
    first_opening_s: float
    reopening_s: float
    """Without the models, as is the first."""
    first_question_ms: float
    """On the fleet. It includes copying that memory's rows and loading its index."""
    question_ms: float
    alone_ms: float
    """The same question, on that memory by itself."""
    ratio: float


def bench_scoping(
    settings: Settings, memories: int, keyframes: int, progress: Callable[[str], None]
) -> FleetScoping:
    """The memory that is asked about has so many keyframes, a second apart. The others are small."""
    settings = settings.replace(prefill="lazy", timeout=MAX_TIMEOUT)
    with temporary_folder() as folder:
        progress(f"making {memories} memories")
        fleet = folder / "fleet"
        with VisualMemory(settings.replace(memory_dir=str(folder / "small"))) as small:
            fill(small, 0)
        models = small.models
        with VisualMemory(
            settings.replace(memory_dir=str(fleet / "asked"), source="asked"), models=models
        ) as asked:
            fill(asked, keyframes)
        for number in range(1, memories):
            with Store(shutil.copytree(folder / "small", fleet / f"robot{number}"), read_only=False) as store:
                store.set_meta("uuid", uuid4().hex)
        progress("opening them")
        openings = []
        for _ in range(2):
            start = time.perf_counter()
            with FleetStore(fleet, scope=None) as opened:
                openings.append(time.perf_counter() - start)
                count = len(opened.members)
        query = Query(_QUESTION, scope=Scope(sources=["asked"], start_ns=1, end_ns=3600 * SECOND))
        with (
            VisualMemory(
                settings.replace(memory_dir=str(fleet / "asked")), read_only=True, models=models
            ) as alone,
            VisualMemory(settings.replace(memory_dir=str(fleet)), read_only=True, models=models) as together,
        ):
            alone.ask(query)  # which loads the large model
            start = time.perf_counter()
            together.ask(query)
            first_ms = 1000 * (time.perf_counter() - start)
            question_ms, alone_ms = (median_ms(partial(memory.ask, query)) for memory in (together, alone))
    return FleetScoping(
        count, openings[0], openings[1], first_ms, question_ms, alone_ms, question_ms / alone_ms
    )


def bench_indexing(
    sources: Sequence[Path], settings: Settings, progress: Callable[[str], None]
) -> FleetIndexing:
    """With no sources, it makes eight recordings of a moving camera."""
    seconds, loaded, keyframes = [], [], 0
    with tempfile.TemporaryDirectory() as name:
        recordings = [Recording(path, path.name) for path in sources or _made_up(Path(name))]
        if len(recordings) < 2:
            raise InvalidError("two workers need at least two recordings")
        for workers in (1, 2):
            progress(f"indexing with {workers} workers")
            start, spans, keyframes = time.perf_counter(), [], 0
            folder = Path(name, f"fleet{workers}")
            for outcome in index_fleet(recordings, folder, settings.replace(threads=1), (), workers, LOCAL):
                if outcome.report is None:
                    raise InputError(outcome.failure or f"{outcome.recording.path} is a copy of another")
                spans.append((time.perf_counter() - outcome.report.seconds, time.perf_counter()))
                keyframes += outcome.report.frames_indexed
            seconds.append(spans[-1][1] - start)
            loaded.append(spans[-1][1] - min(spans)[0])
    return FleetIndexing(seconds[0] / seconds[1], loaded[0] / loaded[1], seconds, len(recordings), keyframes)


def bench_searching(
    keys: Tensor,
    probes: Sequence[Probe],
    sizes: Sequence[int],
    each: int,
    actors: int,
    budget: int,
    progress: Callable[[str], None],
) -> list[FleetSearching]:
    """Search fleets of so many memories. All are links to one of synthetic keys, so no disk is waited for."""
    with tempfile.TemporaryDirectory() as name:
        progress(f"making a memory of {each} keyframes")
        memory, results = _synthetic(Path(name), keys.float().cpu(), each), []
        index_bytes = sum(path.stat().st_size for path in memory.glob("*.npz"))
        needed, free = (
            1.2 * index_bytes * max(sizes) + actors * _ACTOR_BYTES,
            psutil.virtual_memory().available,
        )
        if needed > free:
            raise InvalidError(
                f"{max(sizes) * each} keyframes need {needed / 2**30:.1f} GiB of memory, "
                f"and {free / 2**30:.1f} are free; choose fewer"
            )
        for size in sorted(sizes):
            progress(f"searching {size} memories")
            fleet = Path(name, f"fleet{size}")
            for number in range(size):
                shutil.copytree(memory, fleet / f"robot{number}", copy_function=os.link, dirs_exist_ok=True)
            results.append(_search(fleet, probes, actors, budget, index_bytes * size))
    return results


def _search(
    folder: Path, probes: Sequence[Probe], actors: int, budget: int, index_bytes: int
) -> FleetSearching:
    process = psutil.Process()
    with ExitStack() as stack:
        searcher = stack.enter_context(RayShards(LOCAL, actors).open() if actors else closing(Shard(_CPU)))
        gc.collect()  # or what an earlier stage left would be freed during this one
        heap.trim()
        before, start = process.memory_info().rss, time.perf_counter()
        store = stack.enter_context(FleetStore(folder, every=True))  # or its copies would count as one
        history = FleetHistory(store, searcher, ENCODER, probes[0].vectors.shape[1], _CPU, first=True)
        open_s, times = time.perf_counter() - start, []
        for probe in probes[:_SEARCHES]:
            start = time.perf_counter()
            store.refresh()
            finish(history.search(probe, _HITS, budget, None))
            times.append(1e3 * (time.perf_counter() - start))
            if left_out := store.left_out():
                raise InputError(f"the search left out {left_out[0]}")
        heap.trim()
        theirs = [
            child.memory_info().rss
            for child in process.children(recursive=True)
            if "".join(child.cmdline()).startswith("ray::_Actor")
        ]
        return FleetSearching(
            *(len(store.members), len(history), actors, open_s, statistics.median(times)),
            *((process.memory_info().rss - before) / 2**20, sum(theirs) / 2**20, index_bytes / 2**20),
        )


def _synthetic(folder: Path, keys: Tensor, size: int) -> Path:
    with closing(KeyFile(folder / "written", keys.shape[2])) as file:
        file.store.adopt(ENCODER, "synthetic", bytes(_PROFILE_BYTES))
        for frames, _ in synthetic_events(keys[:0], keys, size):
            file.append(frames)
        history = History(file.store, ENCODER, file.width, True, _CPU)
        while history.busy:
            history.upkeep()
        history.save()
    publish(file.folder, folder / "memory")
    return folder / "memory"


def _made_up(folder: Path) -> list[Path]:
    pictures = [frame.picture() for frame in panning(4)[::RATE]]
    paths = [folder / f"recording{number}" for number in range(8)]
    for number, path in enumerate(paths):
        path.mkdir()
        for place, picture in enumerate(pictures):
            Image.fromarray(np.roll(picture, 8 * number, axis=0)).save(path / f"{place}.jpg", quality=90)
    return paths
