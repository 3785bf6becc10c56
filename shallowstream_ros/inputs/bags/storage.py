"""What every bag file offers, whatever its format."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from shallowstream_ros.inputs.stamps import JUMP_NS


@dataclass(frozen=True)
class Channel:
    """A topic, and how its messages are written. `encoding` is cdr, ros1, json or protobuf, if it is read."""

    topic: str
    type_name: str
    encoding: str
    definition: str = field(default="", compare=False, repr=False)
    schema: bytes = field(default=b"", compare=False, repr=False)
    """The definition of a Protobuf type, which is not text."""


Entry: TypeAlias = tuple[Channel, int, bytes]
"""A message's channel, log time and serialised bytes."""


@dataclass(frozen=True)
class Damage:
    """Stands among the messages where some could not be read."""

    cause: str


class Storage(Protocol):
    """One file of a bag. Both opening and reading may fail with the errors of the format's library."""

    counts: Counter[Channel]
    """The number of messages on each channel."""
    cut: bool
    """Whether the file ends before it should, as after a power loss."""
    end_ns: int
    """The last log time that the file's index declares, or 0."""

    def read(self, topics: Collection[str]) -> Iterator[Entry | Damage]:
        """Yield the messages of these topics."""


class LogClock:
    """Watches log times, in the order in which they were written, for a clock that was restarted.

    Sorting by log time mends a bag that was written one topic after another, but would shuffle
    together the runs of a restarted simulator. Only in the latter does one topic's time go back.
    """

    def __init__(self) -> None:
        self._last_ns: dict[int, int] = {}
        self.restarted = False

    def see(self, channel_id: int, log_ns: int) -> None:
        self.restarted = self.restarted or log_ns < self._last_ns.get(channel_id, log_ns) - JUMP_NS
        self._last_ns[channel_id] = log_ns


def full_type_name(name: str) -> str:
    """Spell ROS 1's sensor_msgs/Image as sensor_msgs/msg/Image."""
    return name.replace("/", "/msg/") if name.count("/") == 1 else name
