"""One camera's messages to frames, for live topics and bags alike."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from shallowstream_ros.corrections import Anchor
from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.calibrations import Calibrations
from shallowstream_ros.inputs.compressed import decode_compressed, picture_format
from shallowstream_ros.inputs.depth import holds_depth
from shallowstream_ros.inputs.detectors import Detectors
from shallowstream_ros.inputs.levels import Levels, Scale, to_8_bits
from shallowstream_ros.inputs.packets import Decoded, Header, PacketDecoder, video_codec
from shallowstream_ros.inputs.pixels import DEPTH
from shallowstream_ros.inputs.poses import PoseBuffer
from shallowstream_ros.inputs.raw import decode_raw
from shallowstream_ros.inputs.records import CompressedImage, ImageRecord, RawImage
from shallowstream_ros.inputs.sight import Sight, Snapshot
from shallowstream_ros.inputs.stamps import StampRepair
from shallowstream_ros.inputs.transports import encoding_of, unpacked
from shallowstream_ros.settings import Settings
from shallowstream_ros.types import Depth, Frame, Optics, Picture, Pose

_log = logging.getLogger(__name__)


def decode_image(record: ImageRecord, topic: str = "", scale: Scale = to_8_bits) -> Picture:
    """Return the contiguous RGB picture of a record that is not a video packet, or raise `FrameError`."""
    if holds_depth(record, topic, named=bool(topic)):
        raise FrameError(DEPTH)
    record = unpacked(record)
    grey = encoding_of(record) == "16uc1"
    if isinstance(record, RawImage):
        if picture_format(record.data) == "JPEG":  # as usb_cam's raw_mjpeg sends, under any encoding
            with suppress(FrameError):  # pixels can start as a JPEG does
                return decode_compressed(CompressedImage(record.stamp_ns, record.frame_id, "", record.data))
        return decode_raw(replace(record, encoding="mono16") if grey else record, scale)
    return decode_compressed(replace(record, format="mono16") if grey else record, scale)


class CameraStream:
    """Repairs stamps, and defers decoding and every look-up. Feed it from one thread at a time."""

    def __init__(
        self, name: str, poses: PoseBuffer | None = None, clock_offset_ns: int = 0, sight: Sight | None = None
    ) -> None:
        self.name = name
        self.poses = poses
        self.sight = sight or Sight(name, (), Calibrations(), Settings())
        self.detectors: Detectors | None = None
        self.snapshot: Snapshot | None = None
        """That of the newest frame."""
        self.frame_bytes = 0
        """What the newest frame's pixels take: its message's size, or for video its decoded size."""
        self._stamps = StampRepair(clock_offset_ns)
        self._decoder: PacketDecoder | None = None
        self._levels = Levels()
        self._guess_checked = False

    def frames(self, record: ImageRecord, received_ns: int, digest: int = 0) -> list[Frame]:
        """Return one frame for an image, and any number for a video packet.

        Bad data gives a frame whose image raises `FrameError`.
        """
        header = Header(record.stamp_ns, record.frame_id, received_ns, digest)
        current = self._decoder.codec if self._decoder else None
        if isinstance(record, RawImage) or (codec := video_codec(record, current)) is None:
            scale = partial(self._levels.scale, record.stamp_ns or received_ns)
            image = partial(decode_image, record, self.name, scale)
            self.frame_bytes = len(record.data)
            return [self._frame(header, image)]
        if self._decoder is None or self._decoder.codec != codec:
            self._decoder = PacketDecoder(codec)
        return self._video_frames(self._decoder.decode(record, header))

    def flush(self) -> list[Frame]:
        """Return the frames that a video decoder still holds at the end of a recording."""
        decoder, self._decoder = self._decoder, None
        return self._video_frames(decoder.flush()) if decoder else []

    def _video_frames(self, decoded: list[Decoded]) -> list[Frame]:
        self.frame_bytes = max((item.size for item in decoded), default=0)
        return [self._frame(item.header, item.picture) for item in decoded]

    def _frame(self, header: Header, image: Callable[[], Picture]) -> Frame:
        jumps = self._stamps.jumps
        frame = Frame(
            camera=self.name,
            stamp_ns=self._stamps.repair(header.stamp_ns, header.received_ns),
            image=image,
            frame_id=header.frame_id,
            received_ns=header.received_ns,
            digest=header.digest,
        )
        if self.detectors:
            found = self.detectors.add_frame(self.name, header.stamp_ns, header.frame_id)
            frame = replace(frame, detections=found)
        if self.poses is None:
            return frame
        if self._stamps.jumps != jumps:
            self.poses.rewind(frame.stamp_ns)
            for pairing in self.sight.pairings.values():
                pairing.rewind()
        stamps_ns = self._stamps.capture_ns, header.stamp_ns, header.received_ns
        self.snapshot = snapshot = self.sight.snapshot(self.poses, header.frame_id, *stamps_ns)
        jumps = self._stamps.jumps
        return replace(
            frame,
            pose=partial(self._pose, snapshot, jumps),
            anchor=partial(self._anchor, snapshot, jumps),
            optics=partial(self._optics, snapshot, jumps),
            depth=partial(self._depth, snapshot, jumps) if snapshot.pairs else None,
            rotation=partial(self.sight.rotation, snapshot),
            no_pose=partial(self._why_no_pose, snapshot, jumps),
        )

    def _is_stale(self, jumps: int) -> bool:
        """After a clock jump, the buffer's poses are not those of the frames from before it."""
        return jumps != self._stamps.jumps

    def _pose(self, snapshot: Snapshot, jumps: int) -> Pose | None:
        if self._is_stale(jumps):
            return None
        pose = snapshot.poses.lookup(snapshot.stamp_ns, snapshot.lens)
        if pose and not self._guess_checked:
            self._guess_checked = True
            if snapshot.poses.is_guess(snapshot.lens):
                cause = snapshot.poses.why_no_mount(snapshot.lens)
                _log.warning("%s: its robot is known by name alone, since %s", self.name, cause)
        return pose

    def _why_no_pose(self, snapshot: Snapshot, jumps: int) -> str:
        if self._is_stale(jumps):
            return "the camera's clock went back just afterwards"
        return snapshot.poses.why_no_pose(snapshot.stamp_ns, snapshot.lens)

    def _anchor(self, snapshot: Snapshot, jumps: int) -> Anchor | None:
        return None if self._is_stale(jumps) else snapshot.poses.anchor(snapshot.stamp_ns, snapshot.lens)

    def _optics(self, snapshot: Snapshot, jumps: int) -> Optics | None:
        return None if self._is_stale(jumps) else self.sight.optics(snapshot)

    def _depth(self, snapshot: Snapshot, jumps: int) -> Depth | None:
        return None if self._is_stale(jumps) else self.sight.depth(snapshot)
