"""ROS 1 bag files."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from rosbags.interfaces import Connection
from rosbags.rosbag1 import Reader

from shallowstream_ros.inputs.bags.storage import Channel, Entry

MAGIC = b"#ROSBAG V"


class Ros1File:
    """Reads in log-time order, through the file's index."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.counts: Counter[Channel] = Counter()
        with Reader(path) as reader:
            for connection in reader.connections:
                self.counts[_channel(connection)] += connection.msgcount

    def read(self, topics: Collection[str]) -> Iterator[Entry]:
        with Reader(self._path) as reader:
            if wanted := [connection for connection in reader.connections if connection.topic in topics]:
                for connection, log_ns, data in reader.messages(wanted):
                    yield _channel(connection), log_ns, data


def _channel(connection: Connection) -> Channel:
    return Channel(connection.topic, connection.msgtype, "ros1", connection.msgdef.data)
