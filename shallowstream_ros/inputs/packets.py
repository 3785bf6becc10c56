"""Video packets from a topic to decoded frames."""

import re
from dataclasses import dataclass
from typing import Any, cast

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.compressed import is_depth, picture_format
from shallowstream_ros.inputs.levels import Scale, to_8_bits
from shallowstream_ros.inputs.pixels import MAX_PIXELS, check_size, convert
from shallowstream_ros.inputs.records import CompressedImage
from shallowstream_ros.inputs.transports import is_packed
from shallowstream_ros.types import Picture

MAX_WAIT = 300
"""Packets that may go by without a picture before each further one counts as a rejected frame."""

_MAX_DELAY = 64
_MAX_PARAMETER_BYTES = 4096
_START_CODES = (b"\0\0\1", b"\0\0\0\1")
_LABELS = {"hevc": "hevc", "265": "hevc", "264": "h264", "vp9": "vp9", "vp8": "vp8", "av1": "av1"}
# What only a keyframe of each codec starts with: a parameter set, a sequence header or a sync code.
_KEYFRAMES = re.compile(
    rb"(?=\0\0\0?\x01).*?\0\0\x01(?:(?P<h264>[\x27\x47\x67])|(?P<hevc>[\x40\x42]\x01))"
    rb"|(?P<vp9>[\x80-\xbf]\x49\x83\x42)|(?P<vp8>...\x9d\x01\x2a)|(?P<av1>\x12\0\x0a|\x0a[\x08-\x20]\0\0)",
    re.DOTALL,
)
_DECODERS = {"av1": "libdav1d"}  # FFmpeg's own needs a GPU


@dataclass(frozen=True)
class Header:
    """What a frame takes from its message, besides the pixels."""

    stamp_ns: int
    frame_id: str
    received_ns: int
    digest: int


@dataclass(frozen=True)
class Decoded:
    """A packet's header, with its frame or with the reason why it has none."""

    header: Header
    result: av.VideoFrame | str

    @property
    def size(self) -> int:
        """The bytes that the decoded frame takes."""
        return 0 if isinstance(self.result, str) else sum(plane.buffer_size for plane in self.result.planes)

    def picture(self) -> Picture:
        if isinstance(self.result, str):
            raise FrameError(self.result)
        return frame_picture(self.result)


def frame_picture(frame: av.VideoFrame, quarter_turns: int = 0, scale: Scale = to_8_bits) -> Picture:
    """Convert a frame to RGB and turn it anticlockwise."""
    check_size(frame.width, frame.height)
    try:
        # A frame's own reformatter cannot be shared between threads.
        if frame.format.name.startswith("gray16"):
            pixels = convert(scale(frame.to_ndarray(), True), cv2.COLOR_GRAY2RGB)
        else:
            pixels = np.asarray(VideoReformatter().reformat(frame, format="rgb24").to_ndarray(), np.uint8)
    except (av.FFmpegError, ValueError) as error:
        raise FrameError("the video's pixel format cannot be converted to RGB") from error
    return np.ascontiguousarray(np.rot90(pixels, quarter_turns), np.uint8)


def video_codec(record: CompressedImage, current: str | None = None) -> str | None:
    """Return FFmpeg's name for the codec, or None if the record is not a video packet.

    A keyframe's bytes decide. Other packets are taken for the stream's `current` codec, or by their label.
    """
    if picture_format(record.data) or is_depth(record) or is_packed(record):
        return None
    start = bytes(record.data[:_MAX_PARAMETER_BYTES])
    if keyframe := _KEYFRAMES.match(start):
        return keyframe.lastgroup
    named = next((codec for word, codec in _LABELS.items() if word in record.format.lower()), None)
    unnamed = "h264" if start.startswith(_START_CODES) else "av1" if start.startswith(b"\x12\0") else None
    return current or named or unnamed


class PacketDecoder:
    """Decodes one stream. It must be given every packet, in order."""

    def __init__(self, codec: str) -> None:
        self.codec = codec
        self._context = cast(av.VideoCodecContext, av.CodecContext.create(_DECODERS.get(codec, codec), "r"))
        self._context.options = {"max_pixels": str(MAX_PIXELS), "max_frame_delay": "1"}
        self._headers: dict[int, Header] = {}  # by packet number
        self._count = 0
        self._waited = 0
        self._started = False
        self._parameters = b""

    def decode(self, record: CompressedImage, header: Header) -> list[Decoded]:
        """Return the frames that this packet completes: none before the first keyframe."""
        if len(record.data) == 0:  # to FFmpeg this would end the stream
            return [Decoded(header, "the video packet is empty")]
        data, self._parameters = self._parameters + bytes(record.data), b""
        if self._only_parameters(data):
            self._parameters = data
            return []
        packet = av.Packet(len(data))  # FFmpeg reads past the end, so it needs its own padded buffer
        packet.update(data)
        packet.pts = self._count = self._count + 1
        self._headers[self._count] = header
        self._headers.pop(self._count - _MAX_DELAY, None)
        try:
            frames = self._finish(packet)
        except av.FFmpegError:
            if self._started:
                return [Decoded(header, f"the {self.codec} packet is damaged")]
            frames = []
        self._waited = 0 if frames else self._waited + 1
        if self._waited > MAX_WAIT:
            return [Decoded(header, f"the {self.codec} stream has no keyframe that can be decoded")]
        return frames

    def flush(self) -> list[Decoded]:
        """End the stream, and return the frames that the decoder held back."""
        try:
            return self._finish(None)
        except av.FFmpegError:
            return []

    def _finish(self, packet: "av.Packet[Any] | None") -> list[Decoded]:
        finished = []
        for frame in self._context.decode(packet):
            # The H.264 decoder waits for a whole picture by itself, also in streams without keyframes.
            self._started = self._started or self.codec == "h264" or bool(frame.key_frame)
            if self._started and (header := self._headers.get(frame.pts or self._count)):
                finished.append(Decoded(header, frame))
        return finished

    def _only_parameters(self, data: bytes) -> bool:
        """Tell whether a packet has headers and no picture, which FFmpeg would take for damage."""
        if (
            self.codec not in ("h264", "hevc")
            or len(data) > _MAX_PARAMETER_BYTES
            or not data.startswith(_START_CODES)
        ):
            return False
        units = [unit[0] for unit in re.findall(rb"\x00\x00\x01(.)", data, re.DOTALL)]
        return all(unit & 31 > 5 if self.codec == "h264" else unit >> 1 > 31 for unit in units)
