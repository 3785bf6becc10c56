"""One camera's messages to frames, for live topics and bags alike."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.compressed import decode_compressed
from shallowstream_ros.inputs.depth import decode_depth, holds_depth
from shallowstream_ros.inputs.levels import Levels, Scale, to_8_bits
from shallowstream_ros.inputs.names import info_topics
from shallowstream_ros.inputs.optics import mount_of, optics_of, same_lens
from shallowstream_ros.inputs.packets import Decoded, Header, PacketDecoder, video_codec
from shallowstream_ros.inputs.pairing import MAX_GAP_NS, Pair, Pairing
from shallowstream_ros.inputs.pixels import DEPTH
from shallowstream_ros.inputs.poses import Lens, PoseBuffer
from shallowstream_ros.inputs.raw import decode_raw
from shallowstream_ros.inputs.records import Calibration, ImageRecord, RawImage
from shallowstream_ros.inputs.stamps import StampRepair
from shallowstream_ros.inputs.transports import encoding_of, unpacked
from shallowstream_ros.types import SECOND, Depth, Frame, Optics, Picture, Pose

_log = logging.getLogger(__name__)


def decode_image(record: ImageRecord, topic: str = "", scale: Scale = to_8_bits) -> Picture:
    """Return the contiguous RGB picture of a record that is not a video packet, or raise `FrameError`."""
    if holds_depth(record, topic, named=bool(topic)):
        raise FrameError(DEPTH)
    record = unpacked(record)
    grey = encoding_of(record) == "16uc1"
    if isinstance(record, RawImage):
        return decode_raw(replace(record, encoding="mono16") if grey else record, scale)
    return decode_compressed(replace(record, format="mono16") if grey else record, scale)


class CameraStream:
    """Repairs stamps, and defers decoding and every look-up. Feed it from one thread at a time."""

    def __init__(
        self,
        name: str,
        poses: PoseBuffer | None = None,
        clock_offset_ns: int = 0,
        depth_topics: Sequence[str] = (),
    ) -> None:
        self.name = name
        self.poses = poses
        self.depth_topics = tuple(depth_topics)
        self.pairing = Pairing()
        self.calibrations: dict[str, Calibration] = {}
        """The newest of the camera's own topic, and of each of its depth topics."""
        self.lens = Lens("", name)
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
        if self.poses is None:
            return frame
        if self._stamps.jumps != jumps:
            self.poses.rewind(frame.stamp_ns)
            self.pairing.rewind()
        info = self.calibrations.get(self.name)
        self.lens = lens = Lens((header.frame_id or (info.frame_id if info else "")).lstrip("/"), self.name)
        self.poses.follow(lens)
        capture_ns, jumps = self._stamps.capture_ns, self._stamps.jumps
        pair = None
        if self.depth_topics:
            pair = self.pairing.add_frame(header.stamp_ns, lens.frame_id, header.received_ns)
        return replace(
            frame,
            pose=partial(self._pose, lens, capture_ns, jumps),
            optics=partial(self._optics, lens, capture_ns, jumps, info),
            depth=partial(self._depth, pair) if pair else None,
            no_pose=partial(self._why_no_pose, lens, capture_ns, jumps),
        )

    def _buffer(self, jumps: int) -> PoseBuffer | None:
        """After a clock jump, the buffer's poses are not those of the frames from before it."""
        return self.poses if jumps == self._stamps.jumps else None

    def _pose(self, lens: Lens, capture_ns: int, jumps: int) -> Pose | None:
        if (poses := self._buffer(jumps)) is None:
            return None
        pose = poses.lookup(capture_ns, lens)
        if pose and not self._guess_checked:
            self._guess_checked = True
            if poses.is_guess(lens):
                _log.warning(
                    "%s: its robot is known by name alone, since %s", self.name, poses.why_no_mount(lens)
                )
        return pose

    def _why_no_pose(self, lens: Lens, capture_ns: int, jumps: int) -> str:
        poses = self._buffer(jumps)
        return (
            poses.why_no_pose(capture_ns, lens) if poses else "the camera's clock went back just afterwards"
        )

    def _optics(self, lens: Lens, capture_ns: int, jumps: int, info: Calibration | None) -> Optics | None:
        if (poses := self._buffer(jumps)) is None:
            return None
        # Aligned depth has the colour camera's calibration.
        others = (item for item in list(self.calibrations.values()) if item.frame_id == lens.frame_id)
        if (info := info or self.calibrations.get(self.name) or next(others, None)) is None:
            raise FrameError(f"no calibration has come on {info_topics(self.name)[0]}")
        return optics_of(info, self.name, mount_of(poses, lens, capture_ns))

    def _depth(self, pair: Pair) -> Depth:
        if (depth := pair.depth) is None:
            topics = ", ".join(self.depth_topics)
            if not self.pairing.heard:
                raise FrameError(f"nothing has come on {topics}")
            raise FrameError(f"{topics} had no image within {MAX_GAP_NS / SECOND:g} s of the frame's stamp")
        advice = "turn on the driver's alignment of depth to colour"
        other = depth.record.frame_id.lstrip("/")
        if other and other != pair.frame_id and not self._coincide(pair.frame_id, other, pair.stamp_ns):
            raise FrameError(f"{depth.topic} is not aligned: it is in {other}, not {pair.frame_id}; {advice}")
        own, its = self.calibrations.get(self.name), self.calibrations.get(depth.topic)
        if own and its and not same_lens(own, its):
            raise FrameError(f"{depth.topic} is not aligned: it has another field of view; {advice}")
        return decode_depth(depth.record)

    def _coincide(self, frame: str, other: str, stamp_ns: int) -> bool:
        motion = self.poses.between(frame, other, stamp_ns) if self.poses else None
        return bool(motion and np.linalg.norm(motion.position) < 0.002 and motion.rotation.magnitude() < 0.01)
