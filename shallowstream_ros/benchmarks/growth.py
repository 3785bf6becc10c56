"""How the time of each kind of request, and of a frame at the size budget, grows with the memory."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from shallowstream_ros.benchmarks.long_memory import fill, film
from shallowstream_ros.engine.memory import VisualMemory
from shallowstream_ros.evaluation.report.contents import read_report
from shallowstream_ros.requests import Find, Order, Query, Scope, Search
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.budget import MIB
from shallowstream_ros.store.temporary import temporary_folder

FRAME = "a frame at the budget"

_REPEATS = 3


@dataclass(frozen=True)
class Growth:
    sizes: tuple[int, int]
    """Keyframes in the smaller memory and in the larger."""
    milliseconds: dict[str, list[float]]
    """For each kind of work, its time at each size."""
    ratios: dict[str, float]


def bench_growth(settings: Settings, sizes: tuple[int, int], frames: int) -> Growth:
    """Make a memory of each size."""
    milliseconds: dict[str, list[float]] = {}
    for size in sizes:
        with temporary_folder() as folder:
            own = settings.replace(memory_dir=str(folder), prefill="lazy", when_full="thin", timeout=3600)
            with VisualMemory(own) as memory:
                fill(memory, size)
                for name, request in _requests(memory, folder, size).items():
                    milliseconds.setdefault(name, []).append(median_ms(request))
                milliseconds.setdefault(FRAME, []).append(_frame_ms(memory, size, frames))
    ratios = {name: large / small for name, (small, large) in milliseconds.items()}
    return Growth(sizes, milliseconds, ratios)


def _requests(memory: VisualMemory, folder: Path, size: int) -> dict[str, Callable[[], object]]:
    newer_half = Scope(last_seconds=size / 2)
    doomed = iter(range(size // 2, size))
    return {
        "search": lambda: memory.search("a motorcycle"),
        "search in a scope": lambda: memory.search(Search("a motorcycle", newer_half)),
        "search with no text": lambda: memory.search(Search(order=Order.LATEST)),
        "find": lambda: memory.find("a motorcycle"),
        "find the nearest": lambda: memory.find(Find("a motorcycle", order=Order.NEAREST)),
        "find with no text": lambda: memory.find(Find()),
        "whether": lambda: memory.ask("Did you see a giraffe?"),
        "where": lambda: memory.ask("Where did you last see the motorcycle?"),
        "how often": lambda: memory.ask("How many times did you see the motorcycle?"),
        "which first": lambda: memory.ask("Did you see the cat before the motorcycle?"),
        "what came after": lambda: memory.ask("What did you see after the motorcycle?"),
        "a description": lambda: memory.ask("What colour was the motorcycle?"),
        "a choice": lambda: memory.ask(Query("What colour was the motorcycle?", ["red", "blue"])),
        "a summary": lambda: memory.ask("What have you seen?"),
        "what changed": lambda: memory.ask("What has changed here?"),
        "how far driven": lambda: memory.ask("How far have you driven?"),
        "info": memory.info,
        "report": lambda: read_report(folder),
        "forget a keyframe": lambda: memory.forget(Scope(ids=[next(doomed)])),
    }


def median_ms(request: Callable[[], object]) -> float:
    times = []
    for _ in range(_REPEATS):
        start = time.perf_counter()
        request()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def _frame_ms(memory: VisualMemory, size: int, frames: int) -> float:
    """Return the mean, so that work which is done only now and then counts too."""
    memory.index([])
    memory.thin(max(memory.info().size_bytes / MIB, 1))
    report = memory.index(film(size, frames))
    return 1000 * report.seconds / report.frames_indexed
