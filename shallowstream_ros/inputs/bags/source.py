"""A bag as a source of frames."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from shallowstream_ros.inputs.bags.parsing import parse
from shallowstream_ros.inputs.bags.recording import Recording
from shallowstream_ros.inputs.bags.topics import Topics, is_static
from shallowstream_ros.inputs.camera import CameraStream
from shallowstream_ros.inputs.files import fingerprint
from shallowstream_ros.inputs.poses import PoseBuffer
from shallowstream_ros.inputs.records import IMAGE_TYPES, POSE_TYPES, TF_TYPES, Message
from shallowstream_ros.inputs.stamps import JUMP_NS
from shallowstream_ros.types import SECOND, Frame

LOOK_AHEAD_NS = SECOND
"""How much log time a frame waits for the poses around its stamp, within the next two limits."""
MAX_WAITING_FRAMES = 64
MAX_WAITING_BYTES = 128 * 2**20

_MAX_LEADING_ZEROS = 300
_READ_TYPES = IMAGE_TYPES | POSE_TYPES | TF_TYPES


class BagSource:
    """The frames of a bag's cameras, with the robot's poses."""

    def __init__(
        self,
        path: Path,
        files: list[Path],
        topics: Sequence[str],
        pose_topic: str,
        map_frame: str,
        base_frame: str,
    ) -> None:
        self._recording = Recording(files)
        self._topics = Topics(self._recording, str(path))
        self._frames = map_frame, base_frame
        self.cameras = self._topics.cameras(topics)
        self.pose_topics = self._topics.poses(pose_topic, map_frame, base_frame)
        counts = self._recording.counts
        self.frame_count: int | None = sum(counts[item] for item in counts if item.topic in self.cameras)
        self.fingerprint = fingerprint(files)

    def messages(self) -> Iterator[Message]:
        for entry in self._recording.read({*self.cameras, *self.pose_topics}):
            if entry[0].type_name in _READ_TYPES:
                yield parse(entry)

    def frames(self) -> Iterator[Frame]:
        poses = PoseBuffer(*self._frames)
        streams = {name: CameraStream(name, poses, self._clock_offset(name)) for name in self.cameras}
        waiting, jumps = _Waiting(), _Jumps()
        for message in self.messages():
            if jumps.see(message):
                yield from waiting.drain()  # while their poses are still in the buffer
            if not isinstance(message.record, list):
                frames = streams[message.topic].frames(message.record, message.log_ns)
                waiting.add(frames, message.log_ns, len(message.record.data))
            elif message.type_name in TF_TYPES:
                for transform in message.record:
                    poses.add_transform(transform, is_static(message.topic))
            else:
                for transform in message.record:
                    poses.add_pose(transform)
            yield from waiting.due(message.log_ns) if self.pose_topics else waiting.drain()
        for stream in streams.values():
            waiting.add(stream.flush(), 0, 0)
        yield from waiting.drain()

    def _clock_offset(self, topic: str) -> int:
        """Return the camera's clock minus the log's, if the camera ever tells its time near the start."""
        for message in self._topics.first_messages(topic, _MAX_LEADING_ZEROS):
            if not isinstance(message.record, list) and message.record.stamp_ns > 0:
                return message.record.stamp_ns - message.log_ns
        return 0


class _Waiting:
    """Frames whose poses may yet be later in the bag."""

    def __init__(self) -> None:
        self._queue: deque[tuple[Frame, int, int]] = deque()
        self._bytes = 0

    def add(self, frames: list[Frame], log_ns: int, size: int) -> None:
        self._queue.extend((frame, log_ns, size) for frame in frames)
        self._bytes += size * len(frames)

    def due(self, log_ns: int) -> Iterator[Frame]:
        while self._queue and (
            abs(log_ns - self._queue[0][1]) > LOOK_AHEAD_NS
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
        return replace(frame, pose=frame.locate())


class _Jumps:
    """Notices the first message after a clock jump, on any topic."""

    def __init__(self) -> None:
        self._last_ns: dict[tuple[str, str], int] = {}

    def see(self, message: Message) -> bool:
        if isinstance(message.record, list):
            moving = [] if is_static(message.topic) else message.record
            stamps = {(message.topic, item.child): item.stamp_ns for item in moving if item.stamp_ns > 0}
        else:
            stamps = {(message.topic, ""): message.record.stamp_ns} if message.record.stamp_ns > 0 else {}
        jumped = any(stamp_ns < self._last_ns.get(key, 0) - JUMP_NS for key, stamp_ns in stamps.items())
        if jumped:
            self._last_ns.clear()  # the other topics are about to show the same jump
        self._last_ns.update(stamps)
        return jumped
