"""rosbag2's SQLite files, of any version."""

import logging
import shutil
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from pathlib import Path

from shallowstream_ros.inputs.bags.storage import Channel, Entry, LogClock, full_type_name

MAGIC = b"SQLite format 3\0"

_log = logging.getLogger(__name__)


class SqliteFile:
    """Opens the database as immutable, so that SQLite writes nothing beside it.

    `scratch` makes an empty temporary folder.
    """

    def __init__(self, path: Path, scratch: Callable[[], Path]) -> None:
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
                key: Channel(name, full_type_name(kind), form) for key, name, kind, form in rows
            }
            self.counts = Counter(dict.fromkeys(self._channels.values(), 0))
            self._order = "id"
            self._last_id = -1
            try:
                self._survey(database)
            except sqlite3.DatabaseError:
                _log.warning("%s is cut short; reading the messages before the cut", path.name)

    def read(self, topics: Collection[str]) -> Iterator[Entry]:
        wanted = [key for key, channel in self._channels.items() if channel.topic in topics]
        query = (
            f"SELECT id, topic_id, timestamp FROM messages WHERE topic_id IN ({','.join('?' * len(wanted))})"
            f" AND +id <= ? ORDER BY {self._order}"
        )
        with closing(self._connect()) as database:
            for row, key, log_ns in database.execute(query, (*wanted, self._last_id)):
                # Fetched apart, so that a sort never has to hold the images.
                (data,) = database.execute("SELECT data FROM messages WHERE id = ?", (row,)).fetchone()
                yield self._channels[key], log_ns, data

    def _survey(self, database: sqlite3.Connection) -> None:
        """Count the messages and choose their order."""
        clock = LogClock()
        for row, key, log_ns in database.execute("SELECT id, topic_id, timestamp FROM messages ORDER BY id"):
            if key in self._channels:
                self.counts[self._channels[key]] += 1
                clock.see(key, log_ns)
            self._last_id = row
        if not clock.restarted:
            self._order = "timestamp, id"

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._uri, uri=True, check_same_thread=False)
        database.execute("PRAGMA writable_schema = ON")  # lets SQLite open a file shorter than it declares
        return database
