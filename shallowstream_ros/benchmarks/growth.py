"""How the time of each kind of request, and of a frame at the size budget, grows with the memory."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch

from shallowstream_ros.engine.memory import VisualMemory
from shallowstream_ros.evaluation.report.contents import read_report
from shallowstream_ros.inputs.photographs import photographs
from shallowstream_ros.requests import Find, Order, Query, Scope, Search
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.budget import MIB
from shallowstream_ros.store.codecs import encode_keys, stored_keys
from shallowstream_ros.store.images import COLD, encode_jpeg
from shallowstream_ros.store.schema import keys_table
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.temporary import temporary_folder
from shallowstream_ros.types import SECOND, Frame, Picture, Pose

FRAME = "a frame at the budget"

_CAMERA = "/camera"
_EVENT = 4  # keyframes
_NOISE = 0.3  # of a key's length, so that no two keyframes are the same
_ROUND = 600  # keyframes, after which the robot is back where it began
_REPEATS = 3


@dataclass(frozen=True)
class Growth:
    sizes: tuple[int, int]
    """Keyframes in the smaller memory and in the larger."""
    milliseconds: dict[str, list[float]]
    """For each kind of work, its time at each size."""
    ratios: dict[str, float]


def bench_growth(settings: Settings, sizes: tuple[int, int], frames: int) -> Growth:
    """Make a memory of each size. Its keyframes are cold, as nearly all in a full memory are."""
    pictures = [np.asarray(cv2.resize(shot, (640, 480)), np.uint8) for shot in photographs().values()]
    milliseconds: dict[str, list[float]] = {}
    for size in sizes:
        with temporary_folder() as folder:
            own = settings.replace(memory_dir=str(folder), prefill="lazy", when_full="thin", timeout=3600)
            with VisualMemory(own) as memory:
                memory.index(_film(pictures, 0, len(pictures)))
                encoder = memory.engine.parts.models.encoders[0]
                _fill(memory.engine.parts.store, encoder.name, encoder.width, size)
                memory.index([])  # which waits until the index has caught up
                for name, request in _requests(memory, folder, size).items():
                    milliseconds.setdefault(name, []).append(_median_ms(request))
                milliseconds.setdefault(FRAME, []).append(_frame_ms(memory, pictures, size, frames))
    ratios = {name: large / small for name, (small, large) in milliseconds.items()}
    return Growth(sizes, milliseconds, ratios)


def _film(pictures: Sequence[Picture], first: int, count: int) -> Iterator[Frame]:
    for second in range(first, first + count):
        picture = pictures[second % len(pictures)]
        yield Frame(_CAMERA, (second + 1) * SECOND, picture, pose=_pose(second))


def _pose(second: int) -> Pose:
    angle = math.tau * second / _ROUND
    return Pose("map", (50 * math.cos(angle), 50 * math.sin(angle), 0.0))


def _fill(store: Store, encoder: str, width: int, size: int) -> None:
    """Add noisy copies of the keyframes that a memory has, one a second, until it has `size`."""
    random = torch.Generator().manual_seed(0)
    table = keys_table(encoder)
    originals = store.keyframes(store.ids())
    ids = [keyframe.id for keyframe in originals]
    keys = stored_keys(store, table, ids, width).unpack()
    jpegs = {key: encode_jpeg(picture, COLD) for key in ids if (picture := store.picture(key)) is not None}
    event = 0
    for second in range(len(originals), size):
        which = second // _EVENT % len(originals)
        noise = torch.randn(keys[which].shape, generator=random) * keys[which].std() * _NOISE
        copy = replace(
            originals[which],
            stamp_ns=(second + 1) * SECOND,
            last_seen_ns=(second + 1) * SECOND,
            offset_ns=second * SECOND,
            pose=_pose(second),
            event=event if second % _EVENT else 0,
            novelty=0.2 + 0.5 * float(torch.rand((), generator=random)),
        )
        new = store.add(copy, {table: encode_keys(keys[which] + noise), "images": jpegs[ids[which]]})
        event = copy.event or new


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
        "report": lambda: read_report(folder, "map"),
        "forget a keyframe": lambda: memory.forget(Scope(ids=[next(doomed)])),
    }


def _median_ms(request: Callable[[], object]) -> float:
    times = []
    for _ in range(_REPEATS):
        start = time.perf_counter()
        request()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def _frame_ms(memory: VisualMemory, pictures: Sequence[Picture], size: int, frames: int) -> float:
    """Return the mean, so that work which is done only now and then counts too."""
    memory.index([])
    memory.thin(max(memory.info().size_bytes / MIB, 1))
    report = memory.index(_film(pictures, size, frames))
    return 1000 * report.seconds / report.frames_indexed
