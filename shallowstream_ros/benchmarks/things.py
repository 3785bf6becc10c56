"""How long a search of many things takes, and how much disk one thing takes."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from shallowstream_ros.boxes import Box
from shallowstream_ros.encoders.names import levels, rounded
from shallowstream_ros.evaluation.footage import packaged_views
from shallowstream_ros.steps import finish
from shallowstream_ros.store.backlog import last_id
from shallowstream_ros.store.images import encode_jpeg
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.observations import add_observations
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.temporary import temporary_folder
from shallowstream_ros.store.things import last_number, load_tracks, things_in, vectors_after
from shallowstream_ros.store.tracks import Crop, Observation
from shallowstream_ros.things.cropping import CROP_JPEG
from shallowstream_ros.things.vectors import Vectors
from shallowstream_ros.types import SECOND, Pose

_WIDTH = 768  # of the default glance's vectors
_CROPS = 2
_OBSERVATIONS = 12
_IN_VIEW = 20  # things that share their keyframes
_MATCHING = {"rare": _IN_VIEW, "common": 12 * _IN_VIEW}  # how many things each name means
_COSINE = 0.5  # of a crop with its own name, which chance does not reach
_SHORTFALL = 0.2
_REPEATS = 7
_WEIGHED = 300  # things, over which the database's pages are shared out
_BOX = Box(0.25, 0.25, 0.75, 0.75)


@dataclass(frozen=True)
class Searched:
    """Medians, for one name."""

    found: int
    scoring_ms: float
    search_ms: float
    """Scoring every crop, and loading the things that match."""
    baseline_ms: float
    """The same, with the vectors read from the database and scored by NumPy."""
    ratio: float
    agrees: bool
    """Whether both found the same things."""


@dataclass(frozen=True)
class ThingCosts:
    things: int
    threads: int
    loading_ms: float
    """The first scoring, which reads the vectors into RAM."""
    searches: dict[str, Searched]
    bytes_per_thing: int
    """With two crops of photographs, their vectors, a dozen observations, and the indexes."""


def bench_things(count: int) -> ThingCosts:
    """Things that no name means are never loaded, so they have only the observations of their crops."""
    generator = torch.Generator().manual_seed(0)
    texts = normalize(torch.randn(len(_MATCHING), 1, _WIDTH, generator=generator), dim=-1)
    with temporary_folder() as folder, Store(folder, read_only=False) as store:
        for text, matching in zip(texts, _MATCHING.values(), strict=True):
            _add(store, _crops(matching, generator, text), placed=True)
        for start in range(sum(_MATCHING.values()), count, 1000):
            _add(store, _crops(min(count - start, 1000), generator), placed=False)
        vectors = Vectors(store, _WIDTH)
        loading_ms = _ms(lambda: finish(vectors.close_to(texts[0], _SHORTFALL, ["mug"])))
        searches = {name: _search(store, vectors, text) for name, text in zip(_MATCHING, texts, strict=True)}
        stored = len(things_in(store, None))
    return ThingCosts(stored, torch.get_num_threads(), loading_ms, searches, _bytes_per_thing(generator))


def _search(store: Store, vectors: Vectors, text: Tensor) -> Searched:
    def scored() -> set[int]:
        return set(finish(vectors.close_to(text, _SHORTFALL, ["mug"])))

    def timed(scoring: Callable[[], set[int]], repeats: int) -> float:
        return median(_ms(lambda: load_tracks(store, scoring())) for _ in range(repeats))

    plain = partial(_scanned, store, text)
    search_ms, baseline_ms = timed(scored, _REPEATS), timed(plain, 3)
    return Searched(
        found=len(load_tracks(store, scored())),
        scoring_ms=median(_ms(scored) for _ in range(_REPEATS)),
        search_ms=search_ms,
        baseline_ms=baseline_ms,
        ratio=baseline_ms / search_ms,
        agrees=scored() == plain(),
    )


def _scanned(store: Store, text: Tensor) -> set[int]:
    rows = vectors_after(store, 0, _WIDTH, last_number(store))
    _, things, _, cosines, data = zip(*rows, strict=True)
    crops = np.frombuffer(b"".join(data), np.int8).reshape(len(rows), _WIDTH)
    leads = crops @ text[0].numpy() / levels(_WIDTH) - cosines
    return set(np.array(things)[leads > -_SHORTFALL].tolist())


def _bytes_per_thing(generator: torch.Generator) -> int:
    jpegs = [encode_jpeg(_BOX.squared(view, 1.0).cut(view), CROP_JPEG) for _, view in packaged_views()]
    crops = [replace(crop, jpeg=jpegs[n % len(jpegs)]) for n, crop in enumerate(_crops(_WEIGHED, generator))]
    with temporary_folder() as folder, Store(folder, read_only=False) as store:
        observations = list(_observations(store, crops, placed=True))
        before = store.size()
        add_observations(store, observations)
        return (store.size() - before) // _WEIGHED


def _crops(things: int, generator: torch.Generator, text: Tensor | None = None) -> list[Crop]:
    """Return each thing's crops, one thing after another. They match `text`, or else nothing."""
    vectors = normalize(torch.randn(things * _CROPS, _WIDTH, generator=generator), dim=-1)
    if text is not None:
        vectors = normalize(_COSINE * text + (1 - _COSINE**2) ** 0.5 * vectors, dim=-1)
    return [Crop(row.tobytes(), "a bottle", _COSINE) for row in rounded(vectors).numpy()]


def _add(store: Store, crops: Sequence[Crop], placed: bool) -> None:
    add_observations(store, list(_observations(store, crops, placed)))


def _observations(store: Store, crops: Sequence[Crop], placed: bool) -> Iterator[Observation]:
    """Add keyframes to the store, and yield what is seen in them. A thing's id is its first's number."""
    thing = last_number(store) + 1
    views = _OBSERVATIONS if placed else _CROPS
    keyframes: list[Keyframe] = []
    for n in range(len(crops) // _CROPS):
        if not keyframes or (placed and n % _IN_VIEW == 0):
            keyframes = [_keyframe(store) for _ in range(views)]
        position = (float(n), 1.5, 0.8) if placed else None
        for view, keyframe in enumerate(keyframes):
            crop = crops[n * _CROPS + view] if view < _CROPS else None
            yield Observation(keyframe, _BOX, "bottle", 0.9, placed, position, (0.1, 0.2), crop, thing)
        thing += views


def _keyframe(store: Store) -> Keyframe:
    stamp_ns = (last_id(store) + 1) * SECOND
    pose = Pose("map", (stamp_ns / SECOND, 0.0, 0.0))
    keyframe = Keyframe(1, "/camera", "lens", 1280, 720, 0, stamp_ns, stamp_ns, stamp_ns, pose)
    return replace(keyframe, id=store.add(keyframe, {}))


def _ms(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)
