"""Pairs the messages of the robot's own detectors with their cameras and frames, whichever comes first."""

import weakref
from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from shallowstream_ros.inputs.names import closest, namespaces
from shallowstream_ros.inputs.pairing import MAX_GAP_NS
from shallowstream_ros.inputs.records import Detections
from shallowstream_ros.inputs.stamps import JUMP_NS
from shallowstream_ros.types import SECOND, Detection

UNPAIRED = f"no frame has a stamp within {MAX_GAP_NS / SECOND:g} s of theirs, or they come too late"

_MAX_EARLY = 64  # messages that are kept for one camera's frames yet to come
_MAX_OPEN = 256  # frames of one camera whose boxes may yet come


@dataclass
class Tally:
    """What has become of one topic's messages."""

    received: int = 0
    faulty: int = 0
    """Messages that were passed over, in whole or in part."""
    fault: str = ""
    """The cause, for the last of those."""
    asked: int = 0
    """Frames whose boxes were asked for."""
    paired: int = 0
    """Those of them that had a message of this topic."""


@dataclass(eq=False)
class Found:
    """One frame, and each topic's nearest message so far. Calling it, from any thread, gives the boxes."""

    stamp_ns: int
    tallies: Mapping[str, Tally]
    nearest: dict[str, Detections] = field(default_factory=dict)

    def offer(self, topic: str, message: Detections) -> None:
        gap_ns = abs(message.stamp_ns - self.stamp_ns)
        best = self.nearest.get(topic)
        if gap_ns <= MAX_GAP_NS and (best is None or gap_ns < abs(best.stamp_ns - self.stamp_ns)):
            self.nearest = {**self.nearest, topic: message}

    def __call__(self) -> tuple[Detection, ...] | None:
        nearest = self.nearest
        for topic, tally in self.tallies.items():
            tally.asked += 1
            tally.paired += topic in nearest
        if not nearest:
            return None
        return tuple(box for topic in sorted(nearest) for box in nearest[topic].boxes or ())


class _Camera:
    def __init__(self, frame_id: str = "") -> None:
        self.frame_id = frame_id
        self.stamp_ns = 0
        self.named_by: set[str] = set()
        """The topics that have given its frame_id, so that any other which they give is another camera's."""
        self.early: deque[tuple[str, Detections]] = deque(maxlen=_MAX_EARLY)
        self.open: deque[weakref.ref[Found]] = deque(maxlen=_MAX_OPEN)


class Detectors:
    """Feed it from one thread at a time."""

    def __init__(self, topics: Collection[str], frame_ids: Mapping[str, str]) -> None:
        """`frame_ids` has every camera, also any that is not read, with its frame_id if that is known yet."""
        self.tallies = {topic: Tally() for topic in topics}
        self._cameras = {name: _Camera(frame_id) for name, frame_id in frame_ids.items()}

    def add_frame(self, name: str, stamp_ns: int, frame_id: str) -> Found | None:
        """A frame whose stamp is zero, or that of the last frame, cannot be told from others."""
        camera = self._cameras[name]
        camera.frame_id = frame_id.lstrip("/")
        if stamp_ns <= 0 or stamp_ns == camera.stamp_ns:
            return None
        if stamp_ns < camera.stamp_ns - JUMP_NS:  # stamps will come again, for other pictures
            camera.early.clear()
            camera.open.clear()
        camera.stamp_ns = stamp_ns
        found = Found(stamp_ns, self.tallies)
        for topic, message in camera.early:
            found.offer(topic, message)
        camera.open.append(weakref.ref(found))
        return found

    def add(self, topic: str, message: Detections) -> None:
        fault = message.fault
        names = [] if message.boxes is None else self._cameras_of(topic, message.frame_id)
        if message.boxes is not None and not names:
            fault = f"no camera is known by the frame_id '{message.frame_id}'; give the header of the image"
        tally = self.tallies[topic]
        tally.received += 1
        if fault:
            tally.faulty += 1
            tally.fault = fault
        for name in names:
            camera = self._cameras[name]
            camera.early.append((topic, message))
            for reference in camera.open:
                if found := reference():
                    found.offer(topic, message)

    def _cameras_of(self, topic: str, frame_id: str) -> list[str]:
        """Go by the frame_id, and else by the topic's name if that leaves no doubt."""
        if named := [name for name, one in self._cameras.items() if frame_id and one.frame_id == frame_id]:
            nearest = closest(topic, named)
            for name in nearest:
                self._cameras[name].named_by.add(topic)
            return nearest
        nearest = closest(topic, self._cameras)
        if len(nearest) != 1:
            return []
        camera = self._cameras[nearest[0]]
        if not frame_id or (camera.stamp_ns and not camera.frame_id):
            return nearest
        folder = namespaces(nearest[0])[0]
        is_beside = folder != "/" and folder in namespaces(topic)
        return nearest if is_beside and topic not in camera.named_by else []
