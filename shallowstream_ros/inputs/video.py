"""A video file as a source of frames."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av
from av.container import InputContainer

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.files import fingerprint
from shallowstream_ros.inputs.packets import frame_picture
from shallowstream_ros.inputs.pixels import MAX_PIXELS
from shallowstream_ros.inputs.raw import raw_messages
from shallowstream_ros.inputs.records import Message
from shallowstream_ros.types import SECOND, Frame

CAMERA = "video"

_TEXT_FORMATS = ("tty", "bin")  # FFmpeg would play a text file as a film of a terminal
_DEFAULT_RATE = 25
_log = logging.getLogger(__name__)


class VideoSource:
    """The first video stream, upright, with stamps that count from its first frame."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.cameras: tuple[str, ...] = (CAMERA,)
        with self._open() as container:
            self.frame_count: int | None = container.streams.video[0].frames or None
            if next(self._decode(container), None) is None:
                raise InputError(f"{path} has no video frame that can be decoded")
        self.fingerprint = fingerprint([path])

    def frames(self) -> Iterator[Frame]:
        with self._open() as container:
            stream = container.streams.video[0]
            period_ns = round(SECOND / (stream.guessed_rate or _DEFAULT_RATE))
            origin_ns, stamp_ns, turns = None, -period_ns, 0
            for frame in self._decode(container):
                turns = round(frame.rotation / 90) or turns  # some streams say it once
                expected_ns = stamp_ns + period_ns
                if frame.pts is None or stream.time_base is None:
                    stamp_ns = expected_ns
                else:
                    time_ns = round(frame.pts * stream.time_base * SECOND)
                    if origin_ns is None or time_ns - origin_ns <= stamp_ns:  # joined files start again
                        origin_ns = time_ns - expected_ns
                    stamp_ns = time_ns - origin_ns
                yield Frame(CAMERA, stamp_ns, partial(frame_picture, frame, turns))

    def messages(self) -> Iterator[Message]:
        return raw_messages(self.frames())

    def _open(self) -> InputContainer:
        refusal = f"{self._path} is not a bag, a video or an image"
        try:
            # A playlist must not make FFmpeg reach for the network.
            options = {"protocol_whitelist": "file"}
            container = av.open(str(self._path.resolve()), options=options, metadata_errors="replace")
        except av.FFmpegError as error:
            raise InputError(f"{refusal} that can be read: {error.strerror}") from error
        streams = container.streams.video
        if container.format.name in _TEXT_FORMATS or not streams or streams[0].codec_context is None:
            container.close()
            raise InputError(refusal)
        streams[0].codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        return container

    def _decode(self, container: InputContainer) -> Iterator[av.VideoFrame]:
        damaged = False
        try:
            for packet in container.demux(container.streams.video[0]):
                try:
                    yield from packet.decode()
                except av.FFmpegError:
                    damaged = True
        except av.FFmpegError:
            damaged = True
        if damaged:
            _log.warning("%s is cut short or damaged; some of its frames are lost", self._path.name)
