"""Which of a bag's topics are the cameras and which give the pose."""

import logging
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.bags.parsing import ENCODINGS, parse
from shallowstream_ros.inputs.bags.recording import Recording
from shallowstream_ros.inputs.bags.storage import Channel
from shallowstream_ros.inputs.compressed import is_depth
from shallowstream_ros.inputs.poses import PoseBuffer
from shallowstream_ros.inputs.records import IMAGE_TYPES, POSE_TYPES, TF_TYPES, Message, RawImage
from shallowstream_ros.settings import names_camera

_TRANSPORT = re.compile(r"/(compressed|compressedDepth|ffmpeg|foxglove|h264|h265|zstd)$")
_NOT_THE_ROBOT = re.compile(r"goal|initial_?pose|target|setpoint|waypoint|marker|aruco|object", re.IGNORECASE)
_MAX_TF_PROBE = 5000
_log = logging.getLogger(__name__)


def is_static(topic: str) -> bool:
    """Tell whether a tf topic holds fixed transforms."""
    return topic.endswith("tf_static")


class Topics:
    """Chooses among a bag's topics. Each refusal lists them all, with their types."""

    def __init__(self, recording: Recording, name: str) -> None:
        self._recording = recording
        self._name = name
        self._counts = recording.counts

    def cameras(self, names: Sequence[str]) -> tuple[str, ...]:
        """Return the named topics, or else every colour and mono camera."""
        if names:
            return tuple(dict.fromkeys(self._named_camera(name) for name in names))
        depth, best = [], dict[str, Channel]()
        # Of one camera's transports, take the one with most frames: raw images are often throttled.
        for channel in sorted(self._usable(IMAGE_TYPES), key=lambda item: (-self._counts[item], item.topic)):
            if self._holds_depth(channel.topic):
                depth.append(channel.topic)
            else:
                best.setdefault(_TRANSPORT.sub("", channel.topic), channel)
        if not best:
            raise self._refusal(f"has no camera topic{', only depth' if depth else ''}")
        return tuple(sorted(channel.topic for channel in best.values()))

    def poses(self, name: str, map_frame: str, base_frame: str) -> tuple[str, ...]:
        """Return the named pose topic, or else the tf topics, or else the likeliest pose topic."""
        if name:
            return (self._named(name, POSE_TYPES, "a pose").topic,)
        tf = self._tf_topics()
        candidates = [item for item in self._usable(POSE_TYPES) if not _NOT_THE_ROBOT.search(item.topic)]
        if not candidates or self._places_robot(tf, PoseBuffer(map_frame, base_frame)):
            return tf
        best = min(candidates, key=lambda c: ("Odometry" not in c.type_name, -self._counts[c], c.topic))
        _log.info("taking the robot's pose from %s", best.topic)
        return (best.topic,)

    def first_messages(self, topic: str, count: int) -> Iterator[Message]:
        return map(parse, islice(self._recording.read({topic}), count))

    def _usable(self, types: Collection[str]) -> list[Channel]:
        return [
            channel
            for channel, count in self._counts.items()
            if count and channel.type_name in types and channel.encoding in ENCODINGS
        ]

    def _named(self, name: str, types: Collection[str], kind: str) -> Channel:
        matches = [item for item in self._counts if item.topic.strip("/") == name.strip("/")]
        matches = matches or [item for item in self._counts if names_camera(name, item.topic)]
        matches = (
            matches
            or [
                item
                for item in self._usable(types)
                if _TRANSPORT.sub("", item.topic).strip("/") == name.strip("/")
            ][:1]
        )
        if not matches:
            raise self._refusal(f"has no topic {name}")
        if len({item.topic for item in matches}) > 1:
            raise self._refusal(f"has more than one topic that ends in {name}")
        channel = max(matches, key=lambda item: (item.type_name in types, self._counts[item]))
        if channel.type_name not in types:
            raise self._refusal(f"has {channel.topic}, which is not {kind} topic")
        if channel.encoding not in ENCODINGS:
            raise self._refusal(
                f"has {channel.topic} in the {channel.encoding} encoding, which cannot be read"
            )
        if not self._counts[channel]:
            raise self._refusal(f"has no messages on {channel.topic}")
        return channel

    def _named_camera(self, name: str) -> str:
        topic = self._named(name, IMAGE_TYPES, "a camera").topic
        if self._holds_depth(topic):
            raise InputError(f"{topic} is depth, and only colour and mono images can be indexed")
        return topic

    def _holds_depth(self, topic: str) -> bool:
        for message in self.first_messages(topic, 1):
            record = message.record
            if not isinstance(record, list):
                label = record.encoding if isinstance(record, RawImage) else record.format
                return is_depth(record) or (label.lower().startswith("mono16") and "/depth" in topic)
        return False

    def _tf_topics(self) -> tuple[str, ...]:
        """Return one namespace's tf and tf_static, since each robot's tree uses the same frame names."""
        topics = {
            item.topic for item in self._usable(TF_TYPES) if re.search(r"(^|/)tf(_static)?$", item.topic)
        }
        chosen = min(topics, key=lambda topic: (is_static(topic), len(topic), topic), default="")
        return tuple(sorted(topics & {chosen, f"{chosen}_static"}))

    def _places_robot(self, topics: Collection[str], poses: PoseBuffer) -> bool:
        for entry in islice(self._recording.read(topics), _MAX_TF_PROBE):
            message = parse(entry)
            if isinstance(message.record, list) and message.record:
                for transform in message.record:
                    poses.add_transform(transform, is_static(message.topic))
                if poses.lookup(message.record[0].stamp_ns):
                    return True
        return False

    def _refusal(self, fault: str) -> InputError:
        listed = sorted({_described(channel, count) for channel, count in self._counts.items()})
        listing = f"its topics are {', '.join(listed)}" if listed else "it has no topics at all"
        return InputError(f"{self._name} {fault}; {listing}")


def _described(channel: Channel, count: int) -> str:
    notes = [
        channel.type_name,
        "" if channel.encoding in ENCODINGS else channel.encoding,
        "" if count else "empty",
    ]
    return f"{channel.topic} ({', '.join(filter(None, notes))})"
