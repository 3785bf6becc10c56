"""The index at scale, beside a flat scan and FAISS, on synthetic video made from real keys."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean, median
from typing import TypeVar

import numpy as np
import psutil
import torch
from torch import Tensor

from shallowstream_ros.benchmarks.index.baselines import FaissSearch, FlatScan
from shallowstream_ros.benchmarks.index.data import ENCODER, KeyFile, choose_planted, synthetic_events
from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.index.history import History, Hits
from shallowstream_ros.steps import finish
from shallowstream_ros.store.store import Store

T = TypeVar("T")

_RESULTS = 8
_FAISS_LISTS = (8, 64)


@dataclass(frozen=True)
class Searches:
    """One method at one size. Each recall is a share of what the flat scan has in its top 8."""

    method: str
    search_ms: float  # the median
    planted_recall: float | None  # of the planted frames there; None if there are none
    recall_at_1: float  # of its best keyframe, planted or not
    recall_at_8: float
    score_ratio: float  # the best score found, over the flat scan's


@dataclass(frozen=True)
class AtSize:
    keyframes: int
    planted_hits: int  # pairs of a question and a planted frame in the flat scan's top 8
    flat_ms: float
    index: Searches
    faiss: list[Searches]  # empty if it is not installed
    faiss_mib: float | None
    upkeep_ms_per_keyframe: float
    upkeep_call_p99_ms: float
    reader_over_writer: float  # a read-only search's time, over the writer's
    rebuild_s: float  # to build the index from the store
    open_s: float  # to open the memory read-only and finish a first search, with no model


@dataclass(frozen=True)
class IndexBench:
    """The first seven figures are for the largest size."""

    speedup_over_flat: float
    planted_recall: float | None
    growth_10x: float | None  # of search time, for ten times the keyframes; None with one size
    upkeep_share: float  # of the time that indexing takes
    resident_mib: float  # the process's growth while the index was built and searched
    reader_over_writer: float
    open_over_rebuild: float
    budget: int
    questions: int
    planted_frames: int
    threads: int
    sizes: list[AtSize]
    synthetic: bool = True


def bench_index(
    keys: Tensor,
    probes: list[Probe],
    sizes: Sequence[int] = (10_000, 100_000),
    *,
    seconds_per_keyframe: float,
    budget: int = 512,
    progress: Callable[[str], None] = lambda _: None,
) -> IndexBench:
    """Measure on the CPU. `keys` are real, [frames, tokens, width], and `progress` is told of each stage.

    `seconds_per_keyframe` is what the model takes to index one keyframe.
    """
    keys = keys.float().cpu()
    planted, others = choose_planted(keys, probes)
    if not sizes or min(sizes) < 32 * len(planted):
        raise InvalidError(f"each size must be at least {32 * len(planted)} keyframes")
    needed, free = 1.2 * max(sizes) * keys[0].numel(), psutil.virtual_memory().available
    if needed > free:
        raise InvalidError(
            f"a flat scan of {max(sizes)} keyframes needs {needed / 2**30:.1f} GiB of memory, "
            f"and {free / 2**30:.1f} are free; choose smaller sizes"
        )
    # Largest first, so that its resident memory cannot hide in what an earlier run freed.
    runs = [
        _measure(keys[planted], keys[others], probes, size, budget, progress)
        for size in sorted(set(sizes), reverse=True)
    ]
    (large, resident_mib), (small, _) = runs[0], runs[-1]
    decades = float(np.log10(large.keyframes / small.keyframes))
    return IndexBench(
        speedup_over_flat=large.flat_ms / large.index.search_ms,
        planted_recall=large.index.planted_recall,
        growth_10x=(large.index.search_ms / small.index.search_ms) ** (1 / decades) if decades else None,
        upkeep_share=large.upkeep_ms_per_keyframe
        / (large.upkeep_ms_per_keyframe + 1e3 * seconds_per_keyframe),
        resident_mib=resident_mib,
        reader_over_writer=large.reader_over_writer,
        open_over_rebuild=large.open_s / large.rebuild_s,
        budget=budget,
        questions=len(probes),
        planted_frames=len(planted),
        threads=torch.get_num_threads(),
        sizes=[figures for figures, _ in reversed(runs)],
    )


def _measure(
    planted: Tensor,
    others: Tensor,
    probes: list[Probe],
    size: int,
    budget: int,
    progress: Callable[[str], None],
) -> tuple[AtSize, float]:
    """Return the figures for one size, and the resident MiB that its index took."""
    process = psutil.Process()
    with tempfile.TemporaryDirectory() as folder, closing(KeyFile(Path(folder), others.shape[2])) as file:
        progress(f"{size} keyframes: making keys")
        targets = set()
        for frames, is_planted in synthetic_events(planted, others, size):
            ids = file.append(frames)
            if is_planted:
                targets.add(ids[0])

        progress(f"{size} keyframes: grafting")
        resident, start = process.memory_info().rss, time.perf_counter()
        writer = _history(file.store, file.width)
        calls = list(_upkeep_ms(writer))
        rebuild_s = time.perf_counter() - start
        found, search_ms = _timed(partial(_search, writer, budget), probes)
        resident = max(0, process.memory_info().rss - resident)

        progress(f"{size} keyframes: a reader")
        start = time.perf_counter()
        with Store(file.folder, read_only=True) as store:
            reader = _history(store, file.width)
            _search(reader, budget, probes[0])
            open_s = time.perf_counter() - start
            # In turns, so that a change in the machine's speed falls on both alike.
            turns = [
                [_timed(partial(_search, h, budget), probes)[1] for h in (reader, writer)] for _ in range(3)
            ]

        progress(f"{size} keyframes: flat scan")
        leaders, flat_ms = _timed(partial(FlatScan(file).search, count=4 * _RESULTS), probes)
        truth = [file.rescore(probe, ids, _RESULTS) for probe, ids in zip(probes, leaders, strict=True)]
        judge = partial(_judge, truth, targets)

        baselines, faiss_mib = [], None
        if find_spec("faiss"):
            progress(f"{size} keyframes: FAISS")
            faiss = FaissSearch(file)
            faiss_mib = faiss.bytes / 2**20
            for lists in _FAISS_LISTS:
                search = partial(faiss.search, count=_RESULTS, budget=budget or size, lists=lists)
                baselines.append(judge(f"{faiss.name}, nprobe {lists}", *_timed(search, probes)))
    figures = AtSize(
        keyframes=size,
        planted_hits=sum(id in targets for hits in truth for id, _ in hits),
        flat_ms=flat_ms,
        index=judge("index", found, search_ms),
        faiss=baselines,
        faiss_mib=faiss_mib,
        upkeep_ms_per_keyframe=sum(calls) / size,
        upkeep_call_p99_ms=float(np.quantile(calls, 0.99)),
        reader_over_writer=median(read / written for read, written in turns),
        rebuild_s=rebuild_s,
        open_s=open_s,
    )
    return figures, resident / 2**20


def _history(store: Store, width: int) -> History:
    return History(store, ENCODER, width, indexed=True, device=torch.device("cpu"))


def _search(history: History, budget: int, probe: Probe) -> Hits:
    """Search as the engine does, first following the store."""
    history.catch_up()
    return finish(history.search(probe, _RESULTS, budget, None))


def _upkeep_ms(history: History) -> Iterator[float]:
    """Build the index and save it, as the engine's loop does, and time each call."""
    while history.busy:
        start = time.perf_counter()
        history.upkeep()
        yield (time.perf_counter() - start) * 1e3


def _timed(search: Callable[[Probe], T], probes: list[Probe]) -> tuple[list[T], float]:
    """Ask each question once, after one warm-up, and return the results and the median milliseconds."""
    search(replace(probes[0], vectors=-probes[0].vectors))
    results, times = [], []
    for probe in probes:
        start = time.perf_counter()
        results.append(search(replace(probe)))
        times.append((time.perf_counter() - start) * 1e3)
    return results, median(times)


def _judge(
    truth: list[Hits], planted: set[int], method: str, found: list[Hits], search_ms: float
) -> Searches:
    pairs = [(dict(wanted), dict(hits)) for wanted, hits in zip(truth, found, strict=True)]
    planted_found = [id in hits for wanted, hits in pairs for id in wanted if id in planted]
    return Searches(
        method=method,
        search_ms=search_ms,
        planted_recall=fmean(planted_found) if planted_found else None,
        recall_at_1=fmean(next(iter(wanted)) in hits for wanted, hits in pairs),
        recall_at_8=fmean(id in hits for wanted, hits in pairs for id in wanted),
        score_ratio=fmean(max(hits.values(), default=0) / max(wanted.values()) for wanted, hits in pairs),
    )
