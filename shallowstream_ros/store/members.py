"""The memories in a fleet's folder: finding them, and reading any number with few files open."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from shallowstream_ros.store.database import FILE_NAME
from shallowstream_ros.store.store import Store

SPAN = 2**26
"""A fleet's id is its member's base, which is a multiple of this, plus the member's own id."""

_DEPTH = 3  # folders
_MOST_OPEN = 64


class Version(NamedTuple):
    """A member as it was at one time. Any write to it gives another."""

    folder: Path
    files: tuple[int, ...]


def base_of(key: int) -> int:
    return key - key % SPAN


def is_fleet(folder: Path) -> bool:
    """Tell whether a folder is no memory itself, and holds some."""
    return not os.path.exists(folder / FILE_NAME) and any(
        os.path.exists(found / FILE_NAME) for found in find_members(folder)
    )


def find_members(folder: Path) -> list[Path]:
    """Return the memories under a folder, and the folders that cannot be read, which may be memories too."""
    found, seen, level = [], set(), [folder]
    for depth in range(_DEPTH + 1):
        below = []
        for path in level:
            try:
                if (identity := (status := path.stat()).st_dev << 64 | status.st_ino) in seen:
                    continue
                seen.add(identity)
                with os.scandir(path) as listing:
                    entries = sorted(listing, key=lambda entry: entry.name)
                if depth and any(entry.name == FILE_NAME for entry in entries):
                    found.append(path)
                else:
                    below += [Path(e.path) for e in entries if e.is_dir() and not e.name.startswith(".")]
            except OSError:
                if depth and path.name != "lost+found":
                    found.append(path)
        level = below
    return sorted(found)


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
        if folder not in self._stores or self._stores[folder][0] != version:
            self.drop(folder)
            self._stores[folder] = version, Store(folder, read_only=True)
        self._open[folder] = store = self._stores[folder][1]
        return store

    def drop(self, folder: Path) -> None:
        self._open.pop(folder, None)
        if known := self._stores.pop(folder, None):
            known[1].database.close()

    def close(self) -> None:
        for folder in list(self._stores):
            self.drop(folder)
