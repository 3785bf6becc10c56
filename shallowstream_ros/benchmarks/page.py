"""How long each view of the page takes to open on a node with a large memory, and what an open page costs."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import psutil

from shallowstream_ros.benchmarks.long_memory import ROUND, fill
from shallowstream_ros.boxes import Box
from shallowstream_ros.encoders.names import Names, rounded
from shallowstream_ros.engine.memory import VisualMemory
from shallowstream_ros.errors import ModelError
from shallowstream_ros.inputs.photographs import photographs
from shallowstream_ros.ros.tools.process import NodeProcess, loopback
from shallowstream_ros.settings import NO_MODEL, Settings
from shallowstream_ros.store import observations
from shallowstream_ros.store.images import encode_jpeg
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.temporary import temporary_folder
from shallowstream_ros.store.things import last_number
from shallowstream_ros.store.tracks import Absence, Crop, Observation
from shallowstream_ros.things.cropping import CROP_JPEG
from shallowstream_ros.web.driving import chromium, serving, wait_until_shown

_VIEWS = ("ask", "map", "things", "changes")
_OPENINGS = 4
_OBSERVATIONS = 6  # of each thing
_GONE = 8  # one in so many things is found gone on the next round
_BOX = Box(0.3, 0.3, 0.6, 0.7)


@dataclass(frozen=True)
class Opening:
    """From asking for its address until all its data and the pictures in sight have come."""

    first_ms: float
    again_ms: float


@dataclass(frozen=True)
class PageCosts:
    keyframes: int
    things: int
    views: dict[str, Opening]
    node_percent: float
    """Of one core, with no page open."""
    added_percent: float


def bench_page(
    settings: Settings, keyframes: int, things: int, seconds: float, progress: Callable[[str], None]
) -> PageCosts:
    with chromium() as browser, temporary_folder() as folder, loopback():
        progress("making the memory")
        own = settings.replace(
            memory_dir=str(folder), prefill="lazy", detector_model=NO_MODEL, read_text=False
        )
        with VisualMemory(own) as memory:
            if (names := memory.engine.parts.models.names) is None:
                raise ModelError("this benchmark needs a glance model that has been calibrated")
            fill(memory, keyframes, with_depth=True)
            _add_things(memory.engine.parts.store, names, things)
            info = memory.info()
        progress("opening the page")
        with NodeProcess(own.model_dump(exclude_defaults=True)) as node:
            node.wait_until_ready()
            process = psutil.Process(node.process.pid)
            _percent(process, seconds)  # in which it settles
            alone = _percent(process, seconds)
            with serving("--node", node.name) as address:
                time.sleep(2)  # a client's first call waits until it is a second old
                views = {view: _open(browser, f"{address}#/{view}") for view in _VIEWS}
                page = browser.new_page()
                page.goto(f"{address}#/map")
                wait_until_shown(page)
                watched = _percent(process, seconds)
    return PageCosts(info.keyframes, info.things, views, alone, watched - alone)


def _open(browser: Any, address: str) -> Opening:
    times = []
    for _ in range(_OPENINGS):
        with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
            page = context.new_page()
            start = time.perf_counter()
            page.goto(address)
            wait_until_shown(page)
            times.append(1000 * (time.perf_counter() - start))
    return Opening(times[0], statistics.median(times[1:]))


def _percent(process: psutil.Process, seconds: float) -> float:
    return float(process.cpu_percent(seconds))


def _add_things(store: Store, names: Names, count: int) -> None:
    """Spread things evenly over the keyframes, and pair each keyframe with that of the round before."""
    keyframes = store.keyframes(store.ids())
    random = np.random.default_rng(0)
    jpegs = [encode_jpeg(photograph, CROP_JPEG) for photograph in photographs().values()]
    vectors = rounded(names.vectors).numpy()
    thing = last_number(store) + 1
    seen, absences = [], []
    for number in range(count):
        first = number * (len(keyframes) - _OBSERVATIONS) // count
        views = keyframes[first : first + _OBSERVATIONS]
        assert views[0].pose
        x, y, z = np.add(views[0].pose.position, random.uniform((1, -2, 0.2), (3, 2, 1.5))).tolist()
        kind = int(random.integers(len(vectors)))
        crop = Crop(vectors[kind].tobytes(), names.names[kind], 1.0, jpegs[number % len(jpegs)])
        one = Observation(views[0], _BOX, "", 0.9, True, (x, y, z), (0.1, 0.2), crop, thing)
        seen += [one, *(replace(one, keyframe=view, crop=None) for view in views[1:])]
        if number % _GONE == 0:
            absences += [Absence(thing, view, _BOX) for view in keyframes[first + ROUND : first + ROUND + 2]]
        thing += len(views)
    observations.add_observations(store, seen)
    observations.add_absences(store, absences)
    for earlier, keyframe in zip(keyframes, keyframes[ROUND:], strict=False):
        observations.add_revisit(store, keyframe, earlier)
