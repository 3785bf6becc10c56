"""A video file as a source of frames."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.digests import digest_of
from shallowstream_ros.inputs.files import fingerprint, first_bytes
from shallowstream_ros.inputs.levels import Levels
from shallowstream_ros.inputs.packets import frame_picture
from shallowstream_ros.inputs.pixels import MAX_PIXELS, refuse
from shallowstream_ros.inputs.raw import raw_messages
from shallowstream_ros.inputs.records import Message
from shallowstream_ros.types import SECOND, Frame

CAMERA = "video"

_TEXT_FORMATS = ("tty", "bin")  # FFmpeg would play a text file as a film of a terminal
_HEIC = (b"ftypheic", b"ftypheix", b"ftypmif1")  # of which FFmpeg would give one tile
_DEFAULT_RATE = 25
_log = logging.getLogger(__name__)


def _films(container: InputContainer) -> list[av.VideoStream]:
    """Return the video streams, without cover pictures."""
    return [item for item in container.streams.video if not item.disposition & Disposition.attached_pic]


class VideoSource:
    """The first video stream, upright, with stamps that count from its first frame."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.cameras: tuple[str, ...] = (CAMERA,)
        with self._open() as container:
            first, *others = _films(container)
            self.frame_count: int | None = first.frames or None
            if others:
                advice = f"split the others off with `ffmpeg -i FILE -map 0:{others[0].index} -c copy OUT`"
                _log.warning(
                    "%s has %d video streams; reading only the first: %s", path, len(others) + 1, advice
                )
            if all(frame is None for frame in self._decode(container)):
                raise InputError(f"{path} has no video frame that can be decoded")
        self.fingerprint = fingerprint([path])

    def frames(self) -> Iterator[Frame]:
        with self._open() as container:
            stream, levels = _films(container)[0], Levels()
            period_ns = round(SECOND / (stream.guessed_rate or _DEFAULT_RATE))
            origin_ns, stamp_ns, turns = None, -period_ns, 0
            number, damaged, after_damage = 0, False, False
            for frame in self._decode(container):
                if frame is None:
                    damaged = after_damage = True
                    continue
                turns = round(frame.rotation / 90) or turns  # some streams say it once
                expected_ns = stamp_ns + period_ns
                if frame.pts is None or stream.time_base is None:
                    stamp_ns = expected_ns
                else:
                    time_ns = round(frame.pts * stream.time_base * SECOND)
                    if origin_ns is None or time_ns - origin_ns <= stamp_ns:  # joined files start again
                        origin_ns = time_ns - expected_ns
                    stamp_ns = time_ns - origin_ns
                image = partial(frame_picture, frame, turns, partial(levels.scale, stamp_ns))
                digest = digest_of("video", self.fingerprint, number)
                yield Frame(CAMERA, stamp_ns, image, digest=digest, after_damage=after_damage)
                number += 1
                after_damage = False
            end_ns = round((stream.duration or 0) * (stream.time_base or 0) * SECOND) - period_ns
        if damaged:
            cause = f"{self._path.name} is cut short or damaged"
            _log.warning("%s; some of its frames are lost", cause)
            if end_ns > stamp_ns + period_ns // 2:  # a frame with no picture marks how far the loss reaches
                digest = digest_of("lost end", self.fingerprint)
                yield Frame(CAMERA, end_ns, partial(refuse, cause), digest=digest, after_damage=True)

    def messages(self) -> Iterator[Message]:
        return raw_messages(self.frames())

    def _open(self) -> InputContainer:
        refusal = f"{self._path} is not a bag, a video or an image"
        if first_bytes(self._path)[4:12] in _HEIC:
            raise InputError(f"{self._path} is a HEIC photograph, which cannot be read; convert it to JPEG")
        try:
            # A playlist must not make FFmpeg reach for the network.
            options = {"protocol_whitelist": "file"}
            container = av.open(str(self._path.resolve()), options=options, metadata_errors="replace")
        except av.FFmpegError as error:
            raise InputError(f"{refusal} that can be read: {error.strerror}") from error
        streams = _films(container)
        if container.format.name in _TEXT_FORMATS or not streams or streams[0].codec_context is None:
            container.close()
            raise InputError(refusal)
        streams[0].codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        return container

    def _decode(self, container: InputContainer) -> Iterator[av.VideoFrame | None]:
        """Yield each frame, and None wherever some are lost."""
        try:
            for packet in container.demux(_films(container)[0]):
                try:
                    yield from packet.decode()
                except av.FFmpegError:
                    yield None
        except av.FFmpegError:
            yield None
