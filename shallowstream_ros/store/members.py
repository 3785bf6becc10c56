"""The memories in a fleet's folder: finding them, and reading any number with few files open."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from shallowstream_ros.store.database import FILE_NAME
from shallowstream_ros.store.store import Store

SPAN = 2**26
"""A fleet's id is its member's base, which is a multiple of this, plus the member's own id."""

_NEAR = 3  # folders
_MOST_OPEN = 64


class Version(NamedTuple):
    """A member as it was at one time. Any write to it gives another."""

    folder: Path
    files: tuple[int, ...]


def base_of(key: int) -> int:
    return key - key % SPAN


def is_fleet(folder: Path) -> bool:
    """Tell whether a folder is no memory itself, and has one not far below it."""
    return not os.path.exists(folder / FILE_NAME) and any(
        os.path.exists(found / FILE_NAME) for found in _walk(folder, _NEAR)
    )


def find_members(folder: Path) -> list[Path]:
    """Return the memories under a folder, and the folders that cannot be read, which may be memories too."""
    return sorted(_walk(folder, math.inf), key=str)


def _walk(folder: Path, deepest: float) -> Iterator[Path]:
    """A memory inside another counts too. A link to a folder is followed only near the top."""
    seen, level, depth = set(), [str(folder)], 0
    while level and depth <= deepest:
        below = []
        for path in level:
            try:
                status = os.stat(path)
                if (status.st_dev, status.st_ino) in seen:
                    continue
                seen.add((status.st_dev, status.st_ino))
                with os.scandir(path) as listing:
                    entries = list(listing)
                below += [
                    entry.path
                    for entry in entries
                    if entry.is_dir(follow_symlinks=depth < _NEAR) and not entry.name.startswith(".")
                ]
                is_member = any(entry.name == FILE_NAME for entry in entries)
            except OSError:
                is_member = os.path.basename(path) != "lost+found"
            if depth and is_member:
                yield Path(path)
        level, depth = sorted(below), depth + 1


def version_of(folder: Path) -> Version:
    files: list[int] = []
    for ending in ("", "-wal", "-journal"):
        with suppress(OSError):
            status = os.stat(f"{folder}/{FILE_NAME}{ending}")
            if status.st_size:  # a reader makes an empty log
                files += status.st_ino, status.st_size, status.st_mtime_ns
    return Version(folder, tuple(files))


class _OpenStores(LRUCache[Path, Store]):
    def popitem(self) -> tuple[Path, Store]:
        folder, store = super().popitem()
        store.database.close()
        return folder, store


class Readers:
    """Members' stores. One that has not been asked for lately closes its files until it is used again."""

    def __init__(self) -> None:
        self._stores: dict[Path, tuple[Version, Store]] = {}
        self._open = _OpenStores(_MOST_OPEN)

    def get(self, version: Version) -> Store:
        folder = version.folder
        known, store = self._stores.get(folder) or (version, Store(folder, read_only=True))
        if known != version:
            store.database.close()  # its file may have been replaced. It connects again when it is used
        self._stores[folder] = version, store
        self._open[folder] = store
        return store

    def drop(self, folder: Path) -> None:
        self._open.pop(folder, None)
        if known := self._stores.pop(folder, None):
            known[1].database.close()

    def close(self) -> None:
        for folder in list(self._stores):
            self.drop(folder)
