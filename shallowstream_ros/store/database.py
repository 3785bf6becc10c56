"""The memory folder's SQLite database: its schema and version, its one writer, and its errors."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from shallowstream_ros.errors import StoreError

FILE_NAME = "memory.sqlite3"
FORMAT_VERSION = 1
_APPLICATION_ID = 0x5353524D

# Each script takes the format from its index to the next version. A released script never changes.
_MIGRATIONS = [
    """
    CREATE TABLE meta (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
    CREATE TABLE profile (data BLOB NOT NULL);
    CREATE TABLE runs (
        run INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, epoch INTEGER NOT NULL,
        offset_ns INTEGER NOT NULL);
    CREATE TABLE progress (
        source TEXT, camera TEXT, frames INTEGER NOT NULL, PRIMARY KEY (source, camera)) WITHOUT ROWID;
    CREATE TABLE keyframes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, event INTEGER NOT NULL,
        camera TEXT NOT NULL, frame_id TEXT NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL,
        rotation INTEGER NOT NULL, stamp_ns INTEGER NOT NULL, last_seen_ns INTEGER NOT NULL,
        offset_ns INTEGER NOT NULL, pose_frame TEXT, x REAL, y REAL, z REAL,
        qx REAL, qy REAL, qz REAL, qw REAL,
        grid_rows INTEGER NOT NULL, grid_columns INTEGER NOT NULL, novelty REAL NOT NULL);
    CREATE INDEX by_camera ON keyframes (camera, id);
    CREATE INDEX by_end ON keyframes (offset_ns + (last_seen_ns - stamp_ns));
    CREATE TABLE keys (id INTEGER PRIMARY KEY REFERENCES keyframes ON DELETE CASCADE, data BLOB NOT NULL);
    CREATE TABLE images (id INTEGER PRIMARY KEY REFERENCES keyframes ON DELETE CASCADE, data BLOB NOT NULL);
    CREATE TABLE embeddings (
        id INTEGER PRIMARY KEY REFERENCES keyframes ON DELETE CASCADE, data BLOB NOT NULL);
    CREATE TABLE watches (
        name TEXT PRIMARY KEY, condition TEXT NOT NULL, cameras TEXT NOT NULL, min_duration REAL NOT NULL,
        active INTEGER NOT NULL, confidence REAL NOT NULL, evidence INTEGER NOT NULL);
    """
]


class Database:
    """One thread uses it at a time. After a fault it reconnects, so it recovers when the cause goes."""

    def __init__(self, folder: Path, read_only: bool) -> None:
        self.folder = folder
        self.read_only = read_only
        self._path = folder / FILE_NAME
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._lock = FileLock(folder / "writer.lock", mode=0o600, thread_local=False)
        try:
            with self._explained():
                if read_only:
                    require_memory(folder)
                else:
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    self._lock.acquire(timeout=0)
                    self._path.touch(mode=0o600)
                self._migrate(self._connected())
        except StoreError:
            self.close()
            raise

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._explained():
            return self._connected().execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        if self.read_only:
            raise StoreError(f"the memory in {self.folder} was opened read-only")
        with self._explained():
            connection = self._connected()
            if self._path.stat().st_ino != self._inode:
                raise sqlite3.OperationalError("the file was replaced while in use")
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield connection

    def size(self) -> int:
        """Return the bytes that the database's contents take."""
        sql = (
            "SELECT (page_count - freelist_count) * page_size"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        return int(self.rows(sql)[0][0])

    def shrink(self) -> None:
        """Give free pages back to the file system."""
        with self._explained():
            self._connected().executescript("PRAGMA incremental_vacuum")

    def scrub(self) -> None:
        """Leave no copy of deleted rows in the file or in its write-ahead log."""
        self.shrink()
        if self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise StoreError(
                f"a reader keeps erased data in the log in {self.folder}; close it and forget again"
            )

    def close(self) -> None:
        self._disconnect()
        self._lock.release()

    def _connected(self) -> sqlite3.Connection:
        if self._connection is None:
            mode = "ro" if self.read_only else "rw"
            if self.read_only and not os.access(self.folder, os.W_OK) and not any(self.folder.glob("*-wal")):
                mode += "&immutable=1"  # a reader cannot make the log's index on a read-only disk
            uri = f"{self._path.resolve().as_uri()}?mode={mode}"
            self._connection = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
            self._connection.row_factory = sqlite3.Row
            self._inode = self._path.stat().st_ino
            self._connection.executescript(
                "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL;"
                "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 1048576;"
            )
        return self._connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            with suppress(sqlite3.Error):
                self._connection.close()
            self._connection = None

    def _migrate(self, connection: sqlite3.Connection) -> None:
        version, owner, tables = connection.execute(
            "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        if tables and owner != _APPLICATION_ID:
            raise StoreError(f"{self._path} is some other program's database")
        if version > FORMAT_VERSION:
            raise StoreError(
                f"the memory in {self.folder} has format {version}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade shallowstream_ros"
            )
        if self.read_only:
            if not tables:
                raise StoreError(f"there is no memory in {self.folder} yet")
            return
        if not tables:
            connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;")
        for number, script in enumerate(_MIGRATIONS[version:], version + 1):
            marks = f"PRAGMA user_version = {number}; PRAGMA application_id = {_APPLICATION_ID};"
            connection.executescript(f"BEGIN IMMEDIATE; {script} {marks} COMMIT;")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Timeout:
            raise StoreError(
                f"another process is writing the memory in {self.folder}; stop it first"
            ) from None
        except (sqlite3.Error, OSError) as error:
            self._disconnect()
            cause = error.strerror if isinstance(error, OSError) else str(error)
            if type(error) is sqlite3.DatabaseError:
                cause = f"it is damaged ({cause}); restore {FILE_NAME} from a copy, or use another folder"
            raise StoreError(f"cannot use the memory in {self.folder}: {cause}") from error


def require_memory(folder: Path) -> None:
    if not (folder / FILE_NAME).is_file():
        raise StoreError(f"there is no memory in {folder}; make one with `shallowstream index`")
