"""The files of one bag, read as one stream."""

import logging
import resource
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.bags import mcap_file, ros1_file, sqlite_file
from shallowstream_ros.inputs.bags.parts import MAGICS, BagFiles
from shallowstream_ros.inputs.bags.storage import Channel, Damage, Entry, Storage
from shallowstream_ros.inputs.bags.unpacking import ZSTD_MAGIC, LimitError, unpack_file, zstd_start
from shallowstream_ros.inputs.files import first_bytes

_MANY_PARTS = 256  # a quarter of the open files that a process is usually allowed
_log = logging.getLogger(__name__)


class Recording:
    """Damage costs a warning and the messages that it hides, but not those of the other files."""

    def __init__(self, files: BagFiles) -> None:
        self._files: dict[Path, Storage | Damage] = {}
        self._reported: set[Path] = set()
        self.counts: Counter[Channel] = Counter()
        self.end_ns = files.end_ns
        """The last log time that the bag declares, or 0."""
        if sum(path.suffix == ".zstd" for path in files.paths) > _MANY_PARTS:  # each stays open, unpacked
            _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        failures = []
        for path in files.paths:
            file = self._files[path] = self._try_to_open(path)
            if isinstance(file, Damage):
                failures.append(file.cause)
                continue
            self.counts.update(file.counts)
            self.end_ns = max(self.end_ns, file.end_ns)
            if file.cut:
                self._reported.add(path)
                _log.warning("%s is cut short; reading the messages before the cut", path.name)
        if len(failures) == len(self._files):
            raise InputError(failures[0])
        for failure in failures:
            _log.warning("%s; going on without it", failure)

    def read(self, topics: Collection[str]) -> Iterator[Entry]:
        """Yield the messages of these topics, one file after another."""
        for items in self.read_by_file(topics):
            yield from (item for item in items if not isinstance(item, Damage))

    def read_by_file(self, topics: Collection[str]) -> Iterator[Iterator[Entry | Damage]]:
        """Yield each file's messages, with a `Damage` wherever some are lost."""
        for path, file in self._files.items():
            yield iter([file]) if isinstance(file, Damage) else self._read_file(path, file, topics)

    def _read_file(self, path: Path, file: Storage, topics: Collection[str]) -> Iterator[Entry | Damage]:
        wanted = any(count and channel.topic in topics for channel, count in file.counts.items())
        try:
            for item in file.read(topics) if wanted else ():
                if isinstance(item, Damage):
                    yield self._report(path, item.cause, "some of its messages are lost")
                else:
                    yield item
        except (OSError, LimitError) as error:
            raise InputError(f"cannot read {path}: {_reason(error)}") from error
        except Exception as error:
            yield self._report(path, _reason(error), "its later messages are lost")
        if file.cut:
            yield Damage(f"{path.name} is cut short")

    def _report(self, path: Path, reason: str, loss: str) -> Damage:
        damage = Damage(f"{path.name} is damaged ({reason})")
        if path not in self._reported:
            self._reported.add(path)
            _log.warning("%s; %s", damage.cause, loss)
        return damage

    def _try_to_open(self, path: Path) -> Storage | Damage:
        if not path.is_file():
            return Damage(f"{path.name} is listed in metadata.yaml and is missing")
        try:
            return self._open(path)
        except LimitError as error:
            raise InputError(f"cannot read {path}: {error}") from error
        except Exception as error:  # each format's library has its own errors, and lets others out
            return Damage(f"cannot read {path}: {_reason(error)}")

    def _open(self, path: Path) -> Storage:
        start = first_bytes(path)
        packed = start.startswith(ZSTD_MAGIC)
        if packed:
            start = zstd_start(path)
        if not start.startswith(MAGICS):
            raise InputError("it is not an MCAP, SQLite or ROS 1 bag" if start else "the file is empty")
        if packed:
            unpacked = unpack_file(path)
            weakref.finalize(self, unpacked.close)
            path = Path(f"/proc/self/fd/{unpacked.fileno()}")  # by which each reading opens it afresh
        if start.startswith(mcap_file.MAGIC):
            return mcap_file.McapFile(path)
        if start.startswith(sqlite_file.MAGIC):
            return sqlite_file.SqliteFile(path, self._scratch, unnamed=packed)
        return ros1_file.Ros1File(path)

    def _scratch(self) -> Path:
        """Make a temporary folder that lasts as long as this object."""
        folder = tempfile.mkdtemp(prefix="shallowstream-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)


def _reason(error: Exception) -> str:
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return " ".join(text.split()) or type(error).__name__
