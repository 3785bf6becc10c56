"""Samples of footage, for calibration, baselines and benchmarks."""

from collections.abc import Iterable, Iterator

from shallowstream_ros.errors import FrameError
from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.ingest.clock import Clock
from shallowstream_ros.inputs.photographs import photographs, views
from shallowstream_ros.inputs.source import Source
from shallowstream_ros.pictures import shrink
from shallowstream_ros.settings import Settings
from shallowstream_ros.types import SECOND, Frame, Picture


def with_offsets(frames: Iterable[Frame]) -> Iterator[tuple[float, Frame]]:
    """Pair frames with their seconds from the first, as a new memory would count them."""
    clock = Clock()
    for frame in frames:
        yield clock.place(frame).elapsed_ns / SECOND, frame


def each_second(frames: Iterable[Frame], settings: Settings) -> Iterator[tuple[float, Candidate]]:
    """Decode one frame a second from each camera, changed or not."""
    clock, due = Clock(), dict[str, float]()
    for frame in frames:
        moment = clock.place(frame)
        if (offset := moment.elapsed_ns / SECOND) >= due.get(frame.camera, offset):
            try:
                view = Candidate(frame, moment, settings.rotation_of(frame.camera)).decode()
            except FrameError:
                continue
            due[frame.camera] = round(offset) + 0.99
            yield offset, view.turn_upright()


def sample_views(source: Source, settings: Settings, most: int) -> list[tuple[float, Picture]]:
    """Return up to `most` differing views with their offsets, evenly from the whole source."""
    kept: list[tuple[float, Picture]] = []
    last: dict[str, Candidate] = {}
    stride = changes = 1
    for offset, view in each_second(source.frames(), settings):
        camera = view.frame.camera
        if camera not in last or view.sketch.differs_from(last[camera].sketch):
            last[camera], changes = view, changes + 1
            if changes % stride == 0:
                kept.append((offset, shrink(view.picture, 768)))
            if len(kept) > most:
                kept, stride = kept[::2], 2 * stride
    return kept


def packaged_views() -> list[tuple[float, Picture]]:
    """Return sixty views of the packaged photographs, as if a second apart."""
    return [
        (float(n), view) for n, view in enumerate(v for photo in photographs().values() for v in views(photo))
    ]
