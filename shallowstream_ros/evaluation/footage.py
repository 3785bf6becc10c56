"""Samples of footage, for calibration, baselines and benchmarks."""

from collections.abc import Iterable, Iterator

from shallowstream_ros.errors import FrameError
from shallowstream_ros.ingest.clock import Epoch, Timeline
from shallowstream_ros.ingest.picker import Arrival, View, look, upright
from shallowstream_ros.inputs.photographs import photographs, views
from shallowstream_ros.inputs.source import Source
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.images import shrink
from shallowstream_ros.types import SECOND, Frame, Picture


def with_offsets(frames: Iterable[Frame]) -> Iterator[tuple[float, Frame]]:
    """Pair frames with their seconds from the first, as a new memory would count them."""
    timeline, starts_ns, last = Timeline(), {0: 0}, None
    for frame in frames:
        epoch, elapsed_ns = timeline.place(frame.camera, frame.stamp_ns)
        if last and epoch.number not in starts_ns:
            starts_ns[epoch.number] = starts_ns[last.number] + last.elapsed_ns + 1
        last = epoch
        yield (starts_ns[epoch.number] + elapsed_ns) / SECOND, frame


def each_second(frames: Iterable[Frame], settings: Settings) -> Iterator[tuple[float, View]]:
    """Decode one frame a second from each camera, changed or not."""
    due: dict[str, float] = {}
    for offset, frame in with_offsets(frames):
        if offset >= due.get(frame.camera, offset):
            try:
                view = look(Arrival(frame, Epoch("", 0, 0), 0, 0), settings.rotation_of(frame.camera))
            except FrameError:
                continue
            due[frame.camera] = round(offset) + 0.99
            yield offset, upright(view)


def sample_views(source: Source, settings: Settings, most: int) -> list[tuple[float, Picture]]:
    """Return up to `most` differing views with their offsets, evenly from the whole source."""
    kept: list[tuple[float, Picture]] = []
    last: dict[str, View] = {}
    stride = changes = 1
    for offset, view in each_second(source.frames(), settings):
        camera = view.arrival.frame.camera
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
