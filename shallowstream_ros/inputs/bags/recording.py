"""The files of one bag, read as one stream. They are trusted over metadata.yaml, which may be wrong."""

import logging
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path, PurePosixPath

import yaml
import zstandard

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.bags import mcap_file, ros1_file, sqlite_file
from shallowstream_ros.inputs.bags.storage import Channel, Entry, Storage
from shallowstream_ros.inputs.files import first_bytes, natural_files

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

_MAGICS = (mcap_file.MAGIC, sqlite_file.MAGIC, ros1_file.MAGIC, ZSTD_MAGIC)
_SUFFIXES = (".mcap", ".db3", ".bag", ".mcap.zstd", ".db3.zstd")
_log = logging.getLogger(__name__)


def bag_files(path: Path) -> list[Path]:
    """Return the storage files of the bag at this path, in order, or none if it is not a bag."""
    if path.name == "metadata.yaml":
        path = path.parent
    if not path.is_dir():
        return [path] if path.name.endswith(_SUFFIXES) or first_bytes(path).startswith(_MAGICS) else []
    found = {file.name: file for file in natural_files(path) if file.name.endswith(_SUFFIXES)}
    listed = _listed_files(path / "metadata.yaml")
    if present := [found[name] for name in listed if name in found]:
        for name in (name for name in listed if name not in found):
            _log.warning("%s is listed in metadata.yaml and is missing", name)
        return present
    # `ros2 bag play` leaves a decompressed copy beside a compressed file.
    return [file for name, file in found.items() if not (name.endswith(".zstd") and name[:-5] in found)]


def _listed_files(metadata: Path) -> list[str]:
    try:
        information = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]
        return [PurePosixPath(name).name for name in information["relative_file_paths"]]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return []


class Recording:
    """A damaged file costs a warning and its own messages from the damage on, but not the other files'."""

    def __init__(self, paths: list[Path]) -> None:
        self._files: dict[Path, Storage] = {}
        self._reported: set[Path] = set()
        self.counts: Counter[Channel] = Counter()
        failures = []
        for path in paths:
            try:
                self._files[path] = self._open(path)
                self.counts.update(self._files[path].counts)
            except Exception as error:  # each format's library has its own errors, and lets others out
                failures.append(f"cannot read {path}: {_reason(error)}")
        if not self._files:
            raise InputError(failures[0])
        for failure in failures:
            _log.warning("%s; going on without it", failure)

    def read(self, topics: Collection[str]) -> Iterator[Entry]:
        """Yield the messages of these topics, one file after another."""
        return chain.from_iterable(self.read_by_file(topics))

    def read_by_file(self, topics: Collection[str]) -> Iterator[Iterator[Entry]]:
        for path, file in self._files.items():
            if any(count and channel.topic in topics for channel, count in file.counts.items()):
                yield self._read_file(path, topics)

    def _read_file(self, path: Path, topics: Collection[str]) -> Iterator[Entry]:
        try:
            yield from self._files[path].read(topics)
        except OSError as error:
            raise InputError(f"cannot read {path}: {_reason(error)}") from error
        except Exception as error:
            if path not in self._reported:
                self._reported.add(path)
                _log.warning("%s is damaged (%s); its later messages are lost", path.name, _reason(error))

    def _open(self, path: Path) -> Storage:
        start = first_bytes(path)
        if start.startswith(ZSTD_MAGIC):
            unpacked = self._scratch() / path.stem
            with path.open("rb") as source, unpacked.open("wb") as target:
                zstandard.ZstdDecompressor().copy_stream(source, target)
            path, start = unpacked, first_bytes(unpacked)
        if start.startswith(mcap_file.MAGIC):
            return mcap_file.McapFile(path)
        if start.startswith(sqlite_file.MAGIC):
            return sqlite_file.SqliteFile(path, self._scratch)
        if start.startswith(ros1_file.MAGIC):
            return ros1_file.Ros1File(path)
        raise InputError("it is not an MCAP, SQLite or ROS 1 bag" if start else "the file is empty")

    def _scratch(self) -> Path:
        """Make a temporary folder that lasts as long as this object."""
        folder = tempfile.mkdtemp(prefix="shallowstream-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)


def _reason(error: Exception) -> str:
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return " ".join(text.split()) or type(error).__name__
