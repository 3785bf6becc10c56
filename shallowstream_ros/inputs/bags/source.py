"""A bag as a source of frames."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.bags.parsing import parse
from shallowstream_ros.inputs.bags.parts import BagFiles
from shallowstream_ros.inputs.bags.recording import Recording
from shallowstream_ros.inputs.bags.storage import Damage
from shallowstream_ros.inputs.bags.topics import Topics
from shallowstream_ros.inputs.camera import CameraStream
from shallowstream_ros.inputs.detectors import UNPAIRED, Detectors
from shallowstream_ros.inputs.digests import MessageDigests, digest_of
from shallowstream_ros.inputs.files import fingerprint
from shallowstream_ros.inputs.names import is_static
from shallowstream_ros.inputs.pixels import refuse
from shallowstream_ros.inputs.records import (
    DETECTIONS_TYPE,
    INFO_TYPES,
    MAX_STAMP_NS,
    PATH_TYPE,
    POSE_TYPES,
    RANGE_TYPES,
    TF_TYPES,
    Calibration,
    CompressedImage,
    Detections,
    ImageRecord,
    Message,
    RangeRecord,
    UnreadPath,
)
from shallowstream_ros.inputs.rig import Rig
from shallowstream_ros.inputs.stamps import JUMP_NS
from shallowstream_ros.settings import Settings
from shallowstream_ros.types import SECOND, Frame

LOOK_AHEAD_NS = SECOND
"""How much log time a frame waits for its depth and its poses, within the next two limits."""
DETECTOR_LAG_NS = 3 * SECOND
"""The same in a bag with detections, which a slow detector logs long after their picture."""
MAX_WAITING_FRAMES = 64
MAX_WAITING_BYTES = 128 * 2**20

_MAX_LEADING_ZEROS = 300
_READ_TYPES = RANGE_TYPES | INFO_TYPES | POSE_TYPES | TF_TYPES | {PATH_TYPE, DETECTIONS_TYPE}
_log = logging.getLogger(__name__)


class BagSource:
    """The frames of a bag's cameras, with their poses, optics, depth and detections."""

    def __init__(self, path: Path, files: BagFiles, topics: Sequence[str], settings: Settings) -> None:
        self._recording = Recording(files)
        self._topics = chosen = Topics(self._recording, str(path))
        self._settings = settings
        self.cameras = chosen.cameras(topics)
        self.depths = chosen.depths(self.cameras, settings.depth_topics)
        """The depth and cloud topics of each camera that has any."""
        frames = settings.map_frame, settings.base_frame
        self.wiring = {
            name: chosen.poses(name, settings.pose_topic, settings.tf_topic, frames) for name in self.cameras
        }
        self.pose_topics = tuple(
            dict.fromkeys(name for item in self.wiring.values() for name in item.names())
        )
        self.trajectory_topic = (
            chosen.trajectory(settings.trajectory_topic) if settings.trajectory_topic else ""
        )
        images = {*self.cameras, *chain.from_iterable(self.depths.values())}
        self.topics = {*images, *chosen.calibrations(images), *self.pose_topics, self.trajectory_topic} - {""}
        """All that are read."""
        self.detection_topics = chosen.detections(settings.detection_topics)
        self.topics.update(self.detection_topics)
        counts = self._recording.counts
        self.frame_count: int | None = sum(counts[item] for item in counts if item.topic in self.wiring)
        self.fingerprint = fingerprint([file for file in files.paths if file.is_file()])

    def messages(self) -> Iterator[Message]:
        for entry in self._recording.read(self.topics):
            if entry[0].type_name in _READ_TYPES:
                yield parse(entry)

    def frames(self) -> Iterator[Frame]:
        detectors = Detectors(self.detection_topics, self._topics.frame_ids(self.cameras))
        rig, jumps = self._rig(detectors), _Jumps()
        waiting = _Waiting(DETECTOR_LAG_NS if self.detection_topics else LOOK_AHEAD_NS)
        depth_bytes: dict[str, int] = {}  # of each depth topic's newest image
        losses: dict[str, Damage] = {}  # for each camera that has had no frame since
        log_ns = 0
        for message, digest in self._with_digests():
            if isinstance(message, Damage):
                losses = dict.fromkeys(self.cameras, message)
                continue
            topic, record, log_ns = message.topic, message.record, message.log_ns
            if jumps.see(message):
                yield from waiting.drain()  # while their poses are still in the buffer
            if isinstance(record, list):
                rig.add_transforms(topic, message.type_name, record)
            elif isinstance(record, Calibration):
                rig.calibrations.add(topic, record)
            elif isinstance(record, UnreadPath):
                rig.add_path(topic, record)
            elif isinstance(record, Detections):
                detectors.add(topic, record)
            elif topic in rig.streams and isinstance(record, ImageRecord):
                stream = rig.streams[topic]
                frames = self._explained(stream.frames(record, log_ns, digest))
                if frames and topic in losses:
                    del losses[topic]
                    frames[0] = replace(frames[0], after_damage=True)
                size = stream.frame_bytes + sum(depth_bytes.get(name, 0) for name in stream.sight.pairings)
                waiting.add(frames, log_ns, size)
            else:
                depth_bytes[topic] = len(record.data)
                rig.add_depth(topic, record, log_ns)
            yield from waiting.due(log_ns) if self.pose_topics or self.detection_topics else waiting.drain()
        for stream in rig.streams.values():
            waiting.add(self._explained(stream.flush()), 0, 0)
        yield from waiting.drain()
        _warn_of_unused(detectors)
        if log_ns < self._recording.end_ns <= MAX_STAMP_NS:
            for camera, damage in losses.items():
                yield _lost_end(rig.streams[camera], self._recording.end_ns, damage)

    def _with_digests(self) -> Iterator[tuple[Message | Damage, int]]:
        """Yield each message, with its digest if it is a camera's."""
        for items in self._recording.read_by_file(self.topics):
            digests = {camera: MessageDigests(camera) for camera in self.cameras}
            for item in items:
                if isinstance(item, Damage):
                    yield item, 0
                elif item[0].type_name in _READ_TYPES:
                    message = parse(item)
                    digest = 0
                    if message.topic in digests and isinstance(message.record, ImageRecord):
                        digest = digests[message.topic].take(message.record, message.log_ns)
                    yield message, digest

    def _rig(self, detectors: Detectors) -> Rig:
        rig = Rig(self._settings, detectors)
        for name, topics in self.wiring.items():
            rig.add_camera(name, self.depths.get(name, ()), self._clock_offset(name))
            if topics.names():
                rig.wire(name, topics)
        return rig

    def _explained(self, frames: list[Frame]) -> list[Frame]:
        return [replace(frame, no_pose=partial(self._why_no_pose, frame.no_pose)) for frame in frames]

    def _why_no_pose(self, cause: str | Callable[[], str]) -> str:
        return (cause() if callable(cause) else self._topics.why_no_poses()) + self._topics.about_fixes

    def _clock_offset(self, topic: str) -> int:
        """Return the camera's clock minus the log's, if the camera ever tells its time near the start."""
        messages = chain(
            [self._topics.first_message(topic)], self._topics.first_messages(topic, _MAX_LEADING_ZEROS)
        )
        for message in messages:
            if isinstance(message.record, ImageRecord) and message.record.stamp_ns > 0:
                return message.record.stamp_ns - message.log_ns
        return 0


def _warn_of_unused(detectors: Detectors) -> None:
    for topic, tally in detectors.tallies.items():
        if tally.faulty:
            counts = f"{tally.faulty} of {tally.received}"
            _log.warning("%s: boxes are passed over in %s messages: %s", topic, counts, tally.fault)
        elif not tally.paired:
            _log.warning("%s: its boxes are not used: they are another camera's, %s", topic, UNPAIRED)


def _lost_end(stream: CameraStream, end_ns: int, damage: Damage) -> Frame:
    """Return a frame with no picture at the bag's declared end, which marks how far the loss reaches."""
    (timed,) = stream.frames(CompressedImage(0, "", "", b""), end_ns)  # for the stamp on the camera's clock
    return Frame(
        camera=stream.name,
        stamp_ns=timed.stamp_ns,
        image=partial(refuse, damage.cause),
        received_ns=end_ns,
        digest=digest_of("lost end", stream.name, end_ns),
        after_damage=True,
    )


class _Waiting:
    """Frames whose poses or detections may yet be later in the bag."""

    def __init__(self, look_ahead_ns: int) -> None:
        self._look_ahead_ns = look_ahead_ns
        self._queue: deque[tuple[Frame, int, int]] = deque()
        self._bytes = 0

    def add(self, frames: list[Frame], log_ns: int, size: int) -> None:
        self._queue.extend((frame, log_ns, size) for frame in frames)
        self._bytes += size * len(frames)

    def due(self, log_ns: int) -> Iterator[Frame]:
        while self._queue and (
            abs(log_ns - self._queue[0][1]) > self._look_ahead_ns
            or len(self._queue) > MAX_WAITING_FRAMES
            or self._bytes > MAX_WAITING_BYTES
        ):
            yield self._pop()

    def drain(self) -> Iterator[Frame]:
        while self._queue:
            yield self._pop()

    def _pop(self) -> Frame:
        frame, _, size = self._queue.popleft()
        self._bytes -= size
        if callable(frame.detections):
            frame = replace(frame, detections=frame.detections())
        return _looked_up(frame)


def _looked_up(frame: Frame) -> Frame:
    """Fix what comes from tf, whose buffer moves on. Depth stays to be decoded, like the picture."""
    if (pose := frame.locate()) is None:
        cause = frame.no_pose() if callable(frame.no_pose) else frame.no_pose
        return replace(frame, pose=None, optics=None, anchor=None, no_pose=cause)
    anchor = frame.anchor() if callable(frame.anchor) else frame.anchor
    try:
        optics = frame.optics() if callable(frame.optics) else frame.optics
    except FrameError as error:
        return replace(frame, pose=pose, anchor=anchor, optics=partial(refuse, str(error)), no_pose="")
    return replace(frame, pose=pose, anchor=anchor, optics=optics, no_pose="")


class _Jumps:
    """Notices the first message after a clock jump, on any topic."""

    def __init__(self) -> None:
        self._last_ns: dict[tuple[str, str], int] = {}

    def see(self, message: Message) -> bool:
        if isinstance(message.record, list):
            moving = [] if is_static(message.topic) else message.record
            stamps = {(message.topic, item.child): item.stamp_ns for item in moving if item.stamp_ns > 0}
        elif isinstance(message.record, RangeRecord):
            stamps = {(message.topic, ""): message.record.stamp_ns} if message.record.stamp_ns > 0 else {}
        else:
            return False
        jumped = any(stamp_ns < self._last_ns.get(key, 0) - JUMP_NS for key, stamp_ns in stamps.items())
        if jumped:
            self._last_ns.clear()  # the other topics are about to show the same jump
        self._last_ns.update(stamps)
        return jumped
