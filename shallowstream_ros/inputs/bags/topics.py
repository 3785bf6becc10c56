"""Which of a bag's topics are the cameras, and which give each one's depth and pose."""

import logging
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

from shallowstream_ros.errors import FrameError, InputError
from shallowstream_ros.inputs.bags.parsing import ENCODINGS, parse, why_unreadable
from shallowstream_ros.inputs.bags.recording import Recording
from shallowstream_ros.inputs.bags.storage import Channel
from shallowstream_ros.inputs.camera import CameraStream
from shallowstream_ros.inputs.depth import holds_depth
from shallowstream_ros.inputs.mounting import is_world
from shallowstream_ros.inputs.names import (
    closest,
    content_of,
    kinship,
    may_describe,
    namespaces,
    of_a_twin,
    twin_prefixes,
    without_transport,
)
from shallowstream_ros.inputs.packets import MAX_WAIT
from shallowstream_ros.inputs.poses import PoseBuffer, only_fixes
from shallowstream_ros.inputs.records import (
    CLOUD_TYPE,
    DETECTIONS_TYPE,
    FIX_TYPE,
    IMAGE_TYPES,
    INFO_TYPES,
    ODOMETRY_TYPE,
    PATH_TYPE,
    POSE_TYPES,
    RANGE_TYPES,
    TF_TYPES,
    CompressedImage,
    ImageRecord,
    Message,
    RangeRecord,
)
from shallowstream_ros.inputs.rig import PoseTopics
from shallowstream_ros.inputs.tree import Lens
from shallowstream_ros.settings import NO_MODEL, names_camera

MAX_CAMERAS = 256

_NOT_THE_ROBOT = re.compile(r"goal|initial_?pose|target|setpoint|waypoint|marker|aruco|object", re.IGNORECASE)
_NOT_A_SCAN = re.compile(r"map|voxel|grid|feature|marker|cluster|particle|landmark", re.IGNORECASE)
_MAX_SENSORS = 4  # of range, for one camera
_TF = re.compile(r"(^|/)tf(_static)?$")
_MAX_TF_PROBE = 5000
_TRIED_FRAMES = 5
_TELLING_BYTES = 256
_log = logging.getLogger(__name__)


class Topics:
    """Chooses among a bag's topics. Each refusal lists them all, with their types."""

    def __init__(self, recording: Recording, name: str) -> None:
        self._recording = recording
        self._name = name
        self._counts = recording.counts

    def cameras(self, names: Sequence[str]) -> tuple[str, ...]:
        """Return the named topics, or else every colour and mono camera."""
        if len(names) > MAX_CAMERAS:
            raise InputError(f"more topics are named than the limit of {MAX_CAMERAS} cameras")
        if names:
            return tuple(dict.fromkeys(self._named_camera(name) for name in names))
        transports: dict[str, list[str]] = {}
        for topic in self._pictures:
            transports.setdefault(without_transport(topic), []).append(topic)
        if len(transports) > MAX_CAMERAS:
            raise InputError(
                f"{self._name} has {len(transports)} cameras, more than the limit of {MAX_CAMERAS}; "
                "name those to read with --topic"
            )
        images = [item for item, count in self._counts.items() if count and item.type_name in IMAGE_TYPES]
        unread = sorted(f"{item.topic}: {cause}" for item in images if (cause := why_unreadable(item)))
        unread += [
            f"{topic}: it is taken for depth; if it is a camera, name it with --topic"
            for topic in self._images
            if self._holds_depth(topic) and not self._holds_depth(topic, named=True)
        ]
        if not transports:
            refusal = self._refusal(f"has no camera topic{', only depth' if self._images else ''}")
            raise InputError("; ".join([str(refusal), *unread]))
        for cause in unread:
            _log.warning("not indexing %s", cause)
        return tuple(sorted(map(self._best, transports.values())))

    def depths(self, cameras: Sequence[str], names: Sequence[str]) -> dict[str, tuple[str, ...]]:
        """Return the range topics of each camera that has any: of those named, or else of all."""
        if names:
            named = dict.fromkeys(self._named(name, RANGE_TYPES, "a depth").topic for name in names)
            found = {name: tuple(t for t in named if name in closest(t, cameras)) for name in cameras}
        else:
            everyone = {*cameras, *self._pictures}
            images = [t for t in self._images if t not in everyone and content_of(t) in ("depth", "")]
            near = {topic: closest(topic, everyone) for topic in images}
            found = {name: self._ranges(name, [t for t in images if name in near[t]]) for name in cameras}
        return {name: topics for name, topics in found.items() if topics}

    def calibrations(self, images: Collection[str]) -> set[str]:
        """Return the CameraInfo topics that may describe any of these."""
        infos = {channel.topic for channel in self._usable(INFO_TYPES)}
        return {info for info in infos if any(may_describe(info, image) for image in images)}

    def detections(self, names: Sequence[str]) -> tuple[str, ...]:
        """Return the named topics of the robot's own detectors, or else all of them."""
        if not names:
            return tuple(sorted({channel.topic for channel in self._usable({DETECTIONS_TYPE})}))
        named = (self._named(name, {DETECTIONS_TYPE}, "a detection") for name in names if name != NO_MODEL)
        return tuple(dict.fromkeys(channel.topic for channel in named))

    def frame_ids(self, cameras: Sequence[str]) -> dict[str, str]:
        """Return the frame_id of these cameras and of the bag's others, with one transport for each."""
        read = set(map(without_transport, cameras))
        others = {without_transport(t): t for t in self._pictures if without_transport(t) not in read}
        return {topic: self._frame_of(topic) for topic in (*cameras, *others.values())}

    def trajectory(self, name: str) -> str:
        return self._named(name, {PATH_TYPE}, "a path").topic

    def poses(self, camera: str, pose_topic: str, tf_topic: str, frames: tuple[str, str]) -> PoseTopics:
        """Return a camera's tf topics, and the named pose topic, or the likeliest if tf gives no pose."""
        tf = self._tf_topics(camera, tf_topic)
        twins = twin_prefixes(camera, self._pictures)
        candidates = [
            item
            for item in self._usable(POSE_TYPES)
            if not _NOT_THE_ROBOT.search(item.topic) and not of_a_twin(item.topic, camera, twins)
        ]
        if pose_topic:
            named = self._named(pose_topic, POSE_TYPES, "a pose")
            others = [c.topic for c in candidates if c.type_name == ODOMETRY_TYPE != named.type_name]
            return PoseTopics(*tf, named.topic, max(sorted(others), key=partial(kinship, camera), default=""))
        if not candidates or self._places_robot(
            tf, PoseBuffer(*frames), Lens(self._frame_of(camera), camera)
        ):
            return PoseTopics(*tf)
        best = min(
            candidates,
            key=lambda c: (
                "Odometry" not in c.type_name,
                -self._counts[c],
                -kinship(c.topic, camera),
                c.topic,
            ),
        )
        _log.info("taking the pose for %s from %s", camera, best.topic)
        return PoseTopics(*tf, best.topic)

    def why_no_poses(self) -> str:
        """Say why a camera has no pose topics at all."""
        if others := sorted({item.topic for item in self._usable(TF_TYPES | POSE_TYPES)}):
            return (
                f"none of {', '.join(others)} is known to be this camera's robot; set tf_topic or pose_topic"
            )
        return "the bag has no tf and no pose topic"

    @cached_property
    def about_fixes(self) -> str:
        """What to add to the cause of a missing pose, if there are satellite fixes and no odometry."""
        fixes = sorted({item.topic for item in self._usable({FIX_TYPE})})
        return only_fixes(fixes) if not self._usable(POSE_TYPES) else ""

    def first_message(self, topic: str) -> Message:
        """Return an image topic's first message, with no more of its data than says what it holds."""
        return self._firsts.get(topic) or Message(topic, "", 0, CompressedImage(0, "", "", b""))

    def first_messages(self, topic: str, count: int) -> Iterator[Message]:
        return map(parse, islice(self._recording.read({topic}), count))

    @cached_property
    def _images(self) -> list[str]:
        """The image topics, those with most frames first: raw images are often throttled."""
        channels = sorted(self._usable(IMAGE_TYPES), key=lambda item: (-self._counts[item], item.topic))
        return list(dict.fromkeys(channel.topic for channel in channels))

    @cached_property
    def _clouds(self) -> list[str]:
        channels = sorted(self._usable({CLOUD_TYPE}), key=lambda item: (-self._counts[item], item.topic))
        return [channel.topic for channel in channels if not _NOT_A_SCAN.search(channel.topic)]

    @cached_property
    def _pictures(self) -> list[str]:
        return [topic for topic in self._images if not self._holds_depth(topic)]

    @cached_property
    def _firsts(self) -> dict[str, Message]:
        """Found together, since a pass for each topic would open the same chunks again and again."""
        firsts: dict[str, Message] = {}
        sought = {*self._images, *self._clouds}
        while sought:
            repeats = 0
            for entry in self._recording.read(frozenset(sought)):
                topic = entry[0].topic
                if topic in sought:
                    sought.remove(topic)
                    firsts[topic] = _shortened(parse(entry))
                else:
                    repeats += 1
                # Once the topics already met keep coming, the rest are sought without them.
                if not sought or repeats > len(firsts):
                    break
            else:
                break  # damage hides the rest
        return firsts

    def _first(self, topic: str) -> ImageRecord:
        record = self.first_message(topic).record
        return record if isinstance(record, ImageRecord) else CompressedImage(0, "", "", b"")

    def _frame_of(self, topic: str) -> str:
        record = self.first_message(topic).record
        return record.frame_id.lstrip("/") if isinstance(record, RangeRecord) else ""

    def _ranges(self, camera: str, images: list[str]) -> tuple[str, ...]:
        """Return a depth image in the camera's frame, or else one of each sensor, or else their clouds."""
        candidates = sorted(images, key=lambda topic: not content_of(topic))
        if aligned := [topic for topic in candidates if self._frame_of(topic) == self._frame_of(camera)]:
            return (aligned[0],)
        if not images and self._clouds:
            twins = twin_prefixes(camera, self._pictures)
            candidates = [
                topic
                for topic in sorted(self._clouds, key=lambda topic: -kinship(topic, camera))
                if not is_world(self._frame_of(topic)) and not of_a_twin(topic, camera, twins)
            ]
        sensors: dict[str, str] = {}
        for topic in candidates:
            sensors.setdefault(self._frame_of(topic), topic)
        return tuple(sensors.values())[:_MAX_SENSORS]

    def _usable(self, types: Collection[str]) -> list[Channel]:
        return [
            channel
            for channel, count in self._counts.items()
            if count and channel.type_name in types and not why_unreadable(channel)
        ]

    def _named(self, name: str, types: Collection[str], kind: str) -> Channel:
        matches = [item for item in self._counts if item.topic.strip("/") == name.strip("/")]
        matches = matches or [item for item in self._counts if names_camera(name, item.topic)]
        matches = (
            matches
            or [
                item
                for item in self._usable(types)
                if without_transport(item.topic).strip("/") == name.strip("/")
            ][:1]
        )
        if not matches:
            raise self._refusal(f"has no topic {name}")
        if len({item.topic for item in matches}) > 1:
            raise self._refusal(f"has more than one topic that ends in {name}")
        channel = max(matches, key=lambda item: (item.type_name in types, self._counts[item]))
        if channel.type_name not in types:
            raise self._refusal(f"has {channel.topic}, which is not {kind} topic")
        if cause := why_unreadable(channel):
            raise self._refusal(f"has {channel.topic}, but {cause}")
        if not self._counts[channel]:
            raise self._refusal(f"has no messages on {channel.topic}")
        return channel

    def _named_camera(self, name: str) -> str:
        topic = self._named(name, IMAGE_TYPES, "a camera").topic
        if self._holds_depth(topic, named=True):
            raise InputError(f"{topic} is depth, and only colour and mono images can be indexed")
        return topic

    def _holds_depth(self, topic: str, named: bool = False) -> bool:
        return holds_depth(self._first(topic), topic, named)

    def _best(self, topics: list[str]) -> str:
        """Return the first of one camera's transports that gives a picture."""
        return next(filter(self._decodes, topics), topics[0]) if len(topics) > 1 else topics[0]

    def _decodes(self, topic: str) -> bool:
        stream = CameraStream(topic)
        records = (item.record for item in self.first_messages(topic, MAX_WAIT))
        frames = (f for item in records if isinstance(item, ImageRecord) for f in stream.frames(item, 0))
        for frame in islice(frames, _TRIED_FRAMES):
            with suppress(FrameError):
                return frame.picture().size > 0
        return False

    def _tf_topics(self, camera: str, name: str) -> tuple[str, str]:
        """Return one robot's tf and tf_static, since each robot's tree uses the same frame names."""
        found = {f"/{item.topic.lstrip('/')}": item.topic for item in self._usable(TF_TYPES)}
        if name:
            moving = self._named(name, TF_TYPES, "a tf").topic
            return moving, found.get(f"/{moving.lstrip('/')}_static") or found.get("/tf_static", "")
        spaces = namespaces(camera)
        others = {namespaces(topic)[0] for topic in found if _TF.search(topic)} - set(spaces)
        if len(others) == 1 and not any(others & set(namespaces(topic)) for topic in self._pictures):
            spaces += others
        moving, static = (
            next((found[space + leaf] for space in spaces if space + leaf in found), "")
            for leaf in ("tf", "tf_static")
        )
        return moving, found.get(f"/{moving.lstrip('/')}_static", static)

    def _places_robot(self, topics: tuple[str, str], poses: PoseBuffer, lens: Lens) -> bool:
        for entry in islice(self._recording.read(set(topics)), _MAX_TF_PROBE):
            message = parse(entry)
            if isinstance(message.record, list) and message.record:
                for transform in message.record:
                    poses.add_transform(transform, message.topic == topics[1])
                if poses.lookup(message.record[0].stamp_ns, lens):
                    return True
        return False

    def _refusal(self, fault: str) -> InputError:
        listed = sorted({_described(channel, count) for channel, count in self._counts.items()})
        listing = f"its topics are {', '.join(listed)}" if listed else "it has no topics at all"
        return InputError(f"{self._name} {fault}; {listing}")


def _shortened(message: Message) -> Message:
    if not isinstance(message.record, RangeRecord):
        return message
    return replace(message, record=replace(message.record, data=bytes(message.record.data[:_TELLING_BYTES])))


def _described(channel: Channel, count: int) -> str:
    notes = [
        channel.type_name,
        "" if channel.encoding in ENCODINGS else channel.encoding,
        "" if count else "empty",
    ]
    return f"{channel.topic} ({', '.join(filter(None, notes))})"
