"""Disk space that is held back, because erasing from a database takes space before it frees any."""

import os
from contextlib import suppress
from pathlib import Path

_LEAST = 2**17
_MOST = 2**24
_FOR_THE_LOG = 2**21  # what a writer's log may hold when the disk fills up, and must move into the file
_BLOCK = 2**16


def reserve_for(database_bytes: int) -> int:
    """Return the bytes that a closed memory holds back: enough to erase its largest keyframe."""
    return min(_LEAST + database_bytes // 16, _MOST)


class Reserve:
    """A file of noise, which a file system cannot compress away."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "reserve"

    def hold(self, database_bytes: int, writing: bool = True) -> None:
        """Take what is missing, as far as the disk has it."""
        wanted = reserve_for(database_bytes) + writing * _FOR_THE_LOG
        with suppress(OSError):
            self._path.touch(mode=0o600)
            with self._path.open("ab", buffering=0) as file:
                while (missing := wanted - file.tell()) > 0:
                    file.write(os.urandom(min(missing, _BLOCK)))

    def release(self) -> None:
        with suppress(OSError):
            self._path.unlink()
