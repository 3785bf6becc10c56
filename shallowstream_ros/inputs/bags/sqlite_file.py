"""rosbag2's SQLite files, of any version."""

import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, nullcontext, suppress
from pathlib import Path

import apsw

from shallowstream_ros.inputs.bags.storage import Channel, Entry, LogClock, full_type_name
from shallowstream_ros.inputs.bags.unnamed_database import VFS_NAME

MAGIC = b"SQLite format 3\0"


class SqliteFile:
    """Opens the database as immutable, so that SQLite writes nothing beside it.

    The standard library's sqlite3 reads a row ahead, and so would lose the last one before a cut.
    `scratch` makes an empty temporary folder. `unnamed` says that the path is one in /proc/self/fd.
    """

    def __init__(self, path: Path, scratch: Callable[[], Path], unnamed: bool) -> None:
        if unnamed:
            self._uri = f"{path.as_uri()}?immutable=1&vfs={VFS_NAME}"
        else:
            self._uri = f"{path.resolve().as_uri()}?immutable=1"
        journal = path.with_name(f"{path.name}-wal")
        if journal.is_file() and journal.stat().st_size:
            # A killed recorder leaves its last messages in the journal, and replaying that writes.
            copy = scratch() / "bag.db3"
            shutil.copyfile(path, copy)
            shutil.copyfile(journal, f"{copy}-wal")
            self._uri = copy.as_uri()
        with closing(self._connect()) as database:
            rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
            self._channels = {
                key: Channel(str(name), full_type_name(str(kind)), str(form))
                for key, name, kind, form in rows
            }
            self.counts = Counter(dict.fromkeys(self._channels.values(), 0))
            self._order = "id"
            self.cut = False
            self.end_ns = 0
            try:
                self._survey(database)
            except apsw.CorruptError:
                self.cut = True

    def read(self, topics: Collection[str]) -> Iterator[Entry]:
        wanted = [key for key, channel in self._channels.items() if channel.topic in topics]
        query = (
            f"SELECT id, topic_id, timestamp FROM messages WHERE topic_id IN ({','.join('?' * len(wanted))})"
            f" ORDER BY {self._order}"
        )
        reported = suppress(apsw.CorruptError) if self.cut else nullcontext()
        with closing(self._connect()) as database, reported:
            for row, key, log_ns in database.execute(query, wanted):
                # Fetched apart, so that a sort never has to hold the images.
                data = database.execute("SELECT data FROM messages WHERE id = ?", (row,)).get
                yield self._channels[key], log_ns, data

    def _survey(self, database: apsw.Connection) -> None:
        """Count the messages and choose their order."""
        clock = LogClock()
        for key, log_ns in database.execute("SELECT topic_id, timestamp FROM messages ORDER BY id"):
            if key in self._channels:
                self.counts[self._channels[key]] += 1
                clock.see(key, log_ns)
        if not clock.restarted:
            self._order = "timestamp, id"

    def _connect(self) -> apsw.Connection:
        database = apsw.Connection(self._uri, flags=apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)
        database.execute("PRAGMA writable_schema = ON")  # lets SQLite open a file shorter than it declares
        return database
