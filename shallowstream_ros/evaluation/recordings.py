"""The recordings that make one memory, on one timeline."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from shallowstream_ros.errors import InputError
from shallowstream_ros.evaluation.questions import SPAN_TOLERANCE, Question
from shallowstream_ros.ingest.clock import Clock, Moment
from shallowstream_ros.inputs.folder import FolderSource, image_files
from shallowstream_ros.inputs.listing import Listings
from shallowstream_ros.inputs.source import Source, open_recording
from shallowstream_ros.settings import Settings
from shallowstream_ros.types import SECOND, WALL_CLOCK_NS, Frame

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TimedFrame:
    offset: float
    """Seconds from the first frame of the first recording."""
    recording: int
    """Its recording's place among them."""
    frame: Frame
    moment: Moment


@dataclass(frozen=True)
class Recordings:
    """Plain data, so that a worker on another computer can open them."""

    paths: tuple[Path, ...]
    topics: tuple[str, ...]

    @classmethod
    def named(cls, names: Sequence[str], given: Sequence[Path], topics: Sequence[str]) -> "Recordings":
        """Return those that a question names in the folder that was given, or else all that were given."""
        if names and (len(given) > 1 or not given[0].is_dir()):
            raise InputError(
                f"a question names the recording {names[0]}, so give the one folder that holds it"
            )
        paths = [given[0] / name for name in names] or given
        return cls(tuple(path.absolute() for path in paths), tuple(topics))

    def __str__(self) -> str:
        return " and ".join(map(str, self.paths))

    def open(self, settings: Settings) -> list[Source]:
        sources = [self._open(path, settings) for path in self.paths]
        if len({source.fingerprint for source in sources}) < len(sources):
            raise InputError(f"{self} hold one recording twice")
        return sources

    def _open(self, path: Path, settings: Settings) -> Source:
        """A name such as `*-rgb.png` picks a folder's colour pictures from among its depth maps."""
        if "*" in path.name and path.parent.is_dir():
            pictures = [file for file in image_files(path.parent, Listings()) if file.match(path.name)]
            if pictures:
                return FolderSource(pictures)
        return open_recording(path, settings, self.topics)


def timed_frames(sources: Sequence[Source]) -> Iterator[TimedFrame]:
    """Yield every frame with the offset that a new memory gives it.

    A recording with a wall clock lies where it was recorded, and any other after the one before it.
    """
    zero_ns = None  # the wall clock's time at offset 0
    end_ns = 0
    last: Moment | None = None
    for place, source in enumerate(sources):
        clock = Clock(source.fingerprint)
        origin_ns = None
        for frame in source.frames():
            moment = clock.place(frame)
            if origin_ns is None:
                origin_ns = _origin_ns(clock, last, end_ns, zero_ns)
                if clock.wall_ns is not None:
                    zero_ns = clock.wall_ns - origin_ns
            end_ns = max(end_ns, origin_ns + moment.elapsed_ns)
            last = moment
            yield TimedFrame((origin_ns + moment.elapsed_ns) / SECOND, place, frame, moment)


def _origin_ns(clock: Clock, last: Moment | None, end_ns: int, zero_ns: int | None) -> int:
    if last is None:
        return 0
    if clock.wall_ns is not None and zero_ns is not None:
        return clock.wall_ns - zero_ns
    if clock.wall_ns is None and last.clock.wall_ns is None:  # a simulator's clock may have run on
        return end_ns + max(clock.first_stamp_ns - last.stamp_ns, 1)
    return end_ns + 1


def check_times(recordings: Recordings, sources: Sequence[Source], questions: Sequence[Question]) -> None:
    """Refuse a span or a time that cannot be meant for these recordings. It reads them through."""
    timed = [question for question in questions if question.spans or question.at is not None]
    if not timed:
        return
    length = 0.0
    first_stamp = None
    current = 0
    for each in timed_frames(sources):
        if first_stamp is None:
            first_stamp = each.frame.stamp_ns / SECOND
        if each.recording != current and each.offset < length:
            raise InputError(
                f"{recordings.paths[each.recording]} starts before {recordings.paths[current]} ends; "
                "with `at` or `spans`, name recordings that follow one another, in that order"
            )
        current = each.recording
        length = max(length, each.offset)
    if first_stamp is None:
        raise InputError(f"{recordings} has no frame")

    end = length + SPAN_TOLERANCE
    advice = f"{recordings} is {length:.1f} s long; give seconds from its first frame"
    for question in timed:
        for start, stop in question.spans:
            if start > end or stop < -SPAN_TOLERANCE:
                raise InputError(f"'{question.question}' has a span from {start:.1f} s, but {advice}")
        at = question.at or 0.0
        is_a_stamp = at >= WALL_CLOCK_NS / SECOND or first_stamp <= at <= first_stamp + end
        if at > end and is_a_stamp:
            raise InputError(f"'{question.question}' has a stamp for `at`, {at:.1f}, but {advice}")
    if late := sum((question.at or 0.0) > end for question in timed):
        logger.warning("%d questions have an `at` past the last frame, and are asked there: %s", late, advice)
