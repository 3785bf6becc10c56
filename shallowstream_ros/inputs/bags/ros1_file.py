"""ROS 1 bag files."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from rosbags.interfaces import Connection
from rosbags.rosbag1 import Reader
from rosbags.rosbag1.reader import Chunk, Header

from shallowstream_ros.inputs.bags.storage import Channel, Entry
from shallowstream_ros.inputs.bags.unpacking import unpack_chunk

MAGIC = b"#ROSBAG V"


class _BoundedReader(Reader):
    """The library unpacks a chunk to its end, whatever size its header declares."""

    def read_chunk(self) -> Chunk:
        assert self.bio
        start = self.bio.tell()
        header = Header.read(self.bio)
        self.bio.seek(start)
        unpack = partial(unpack_chunk, header.get_string("compression"), header.get_uint32("size"))
        return super().read_chunk()._replace(decompressor=unpack)


class Ros1File:
    """Reads in log-time order, through the file's index."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.counts: Counter[Channel] = Counter()
        self.cut = False  # such a file has no index, and does not open
        with _BoundedReader(path) as reader:
            self.end_ns = reader.end_time
            for connection in reader.connections:
                self.counts[_channel(connection)] += connection.msgcount

    def read(self, topics: Collection[str]) -> Iterator[Entry]:
        with _BoundedReader(self._path) as reader:
            if wanted := [connection for connection in reader.connections if connection.topic in topics]:
                for connection, log_ns, data in reader.messages(wanted):
                    yield _channel(connection), log_ns, data


def _channel(connection: Connection) -> Channel:
    return Channel(connection.topic, connection.msgtype, "ros1", connection.msgdef.data)
