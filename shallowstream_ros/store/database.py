"""The memory folder's SQLite database: its version, its one writer, and its errors."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from shallowstream_ros.errors import StoreError
from shallowstream_ros.store.reserve import Reserve
from shallowstream_ros.store.schema import APPLICATION_ID, FORMAT_VERSION, MIGRATIONS, as_current

FILE_NAME = "memory.sqlite3"
LOCK_NAME = "writer.lock"


class Database:
    """Threads take turns at it. After a fault it reconnects, so it recovers when the cause goes."""

    def __init__(self, folder: Path, read_only: bool) -> None:
        self.folder = folder
        self.read_only = read_only
        self.version = 0
        """The file's own format, which for a reader may be an older one."""
        self.reserve = Reserve(folder)
        self._path = folder / FILE_NAME
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._turn = threading.RLock()
        self._lock = FileLock(folder / LOCK_NAME, mode=0o600, thread_local=False)
        try:
            with self._explained():
                if read_only:
                    require_memory(folder)
                else:
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    self._lock.acquire(timeout=0)
                    self._path.touch(mode=0o600)
                    self.reserve.release()  # on a full disk, opening needs it
                self._connected()
        except StoreError:
            self.close()
            raise

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._explained():
            return self._connected().execute(sql, values).fetchall()

    def require_writable(self) -> None:
        if self.read_only:
            raise StoreError(f"the memory in {self.folder} was opened read-only")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        self.require_writable()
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

    def empty_log(self) -> bool:
        """Move the write-ahead log into the file and empty it. Returns False if a reader still needs it."""
        with self._explained():
            connection = self._connected()
            connection.execute("PRAGMA busy_timeout = 0")
            busy = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            connection.execute("PRAGMA busy_timeout = 5000")
        return not busy

    def follow_migration(self) -> None:
        """Let a reader of an older format notice that a writer has brought the file up to date."""
        if self.version < FORMAT_VERSION and self.rows("PRAGMA user_version")[0][0] != self.version:
            self._disconnect()
            self.rows("SELECT 1")

    def close(self) -> None:
        if self._lock.is_locked and self._connection is not None:
            with suppress(StoreError):
                size = self.size()
                self.reserve.release()
                self._disconnect()
                self.reserve.hold(size, writing=False)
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
                "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -16384;"
            )
            self._migrate(self._connection)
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
        if tables and owner != APPLICATION_ID:
            raise StoreError(f"{self._path} is some other program's database")
        if version > FORMAT_VERSION:
            raise StoreError(
                f"the memory in {self.folder} has format {version}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade shallowstream_ros"
            )
        if self.read_only:
            if not tables:
                raise StoreError(f"there is no memory in {self.folder} yet")
            connection.executescript(as_current(version))
            self.version = version
            return
        if not tables:
            connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;")
        if version < FORMAT_VERSION:
            marks = f"PRAGMA user_version = {FORMAT_VERSION}; PRAGMA application_id = {APPLICATION_ID};"
            connection.executescript(f"BEGIN IMMEDIATE; {''.join(MIGRATIONS[version:])} {marks} COMMIT;")
        self.version = FORMAT_VERSION

    @contextmanager
    def _explained(self) -> Iterator[None]:
        self._turn.acquire()
        try:
            yield
        except Timeout:
            raise StoreError(
                f"another process is writing the memory in {self.folder}; stop it first"
            ) from None
        except StoreError:
            self._disconnect()
            raise
        except (sqlite3.Error, OSError) as error:
            self._disconnect()
            cause = error.strerror if isinstance(error, OSError) else str(error)
            if type(error) is sqlite3.DatabaseError:
                # A backup put beside the old log would have that log replayed over it.
                cause = (
                    f"it is damaged ({cause}); stop its writer, move the whole folder away, and put your "
                    f"backup into a new, empty folder of the same name, as {FILE_NAME}"
                )
            raise StoreError(f"cannot use the memory in {self.folder}: {cause}") from error
        finally:
            self._turn.release()


def require_memory(folder: Path) -> None:
    if not (folder / FILE_NAME).is_file():
        raise StoreError(f"there is no memory in {folder}; make one with `shallowstream index`")
