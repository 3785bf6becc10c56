"""One camera's messages to frames, for live topics and bags alike."""

from collections.abc import Callable
from functools import partial

from shallowstream_ros.inputs.compressed import decode_compressed
from shallowstream_ros.inputs.packets import Decoded, PacketDecoder, video_codec
from shallowstream_ros.inputs.pixels import MAX_PIXELS
from shallowstream_ros.inputs.poses import PoseBuffer
from shallowstream_ros.inputs.raw import decode_raw
from shallowstream_ros.inputs.records import ImageRecord, RawImage
from shallowstream_ros.inputs.stamps import StampRepair
from shallowstream_ros.types import Frame, Picture, Pose

__all__ = ["MAX_PIXELS", "CameraStream", "decode_image"]


def decode_image(record: ImageRecord) -> Picture:
    """Return the contiguous RGB picture of a record that is not a video packet, or raise `FrameError`."""
    return decode_raw(record) if isinstance(record, RawImage) else decode_compressed(record)


class CameraStream:
    """Repairs stamps and defers decoding and pose look-up. Feed it from one thread at a time."""

    def __init__(self, name: str, poses: PoseBuffer | None = None, clock_offset_ns: int = 0) -> None:
        self.name = name
        self._poses = poses
        self._stamps = StampRepair(clock_offset_ns)
        self._decoder: PacketDecoder | None = None

    def frames(self, record: ImageRecord, received_ns: int) -> list[Frame]:
        """Return one frame for an image, and any number for a video packet.

        Bad data gives a frame whose image raises `FrameError`.
        """
        if isinstance(record, RawImage) or (codec := video_codec(record)) is None:
            return [self._frame(record.stamp_ns, record.frame_id, received_ns, partial(decode_image, record))]
        if self._decoder is None or self._decoder.codec != codec:
            self._decoder = PacketDecoder(codec)
        return self._video_frames(self._decoder.decode(record, received_ns))

    def flush(self) -> list[Frame]:
        """Return the frames that a video decoder still holds at the end of a recording."""
        decoder, self._decoder = self._decoder, None
        return self._video_frames(decoder.flush()) if decoder else []

    def _video_frames(self, decoded: list[Decoded]) -> list[Frame]:
        return [self._frame(item.stamp_ns, item.frame_id, item.received_ns, item.picture) for item in decoded]

    def _frame(self, stamp_ns: int, frame_id: str, received_ns: int, image: Callable[[], Picture]) -> Frame:
        jumps = self._stamps.jumps
        stamp_ns = self._stamps.repair(stamp_ns, received_ns)
        if self._poses is None:
            return Frame(self.name, stamp_ns, image, frame_id, None, received_ns)
        if self._stamps.jumps != jumps:
            self._poses.rewind(stamp_ns)
        pose = partial(self._locate, self._poses, self._stamps.capture_ns, self._stamps.jumps)
        return Frame(self.name, stamp_ns, image, frame_id, pose, received_ns)

    def _locate(self, poses: PoseBuffer, capture_ns: int, jumps: int) -> Pose | None:
        """After a clock jump, the buffer's poses are not those of the frames from before it."""
        return poses.lookup(capture_ns) if jumps == self._stamps.jumps else None
