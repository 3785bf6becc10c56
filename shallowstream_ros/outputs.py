"""Writes the files that a user asks for: whole or not at all, for their owner alone, and over no other."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from shallowstream_ros.errors import InvalidError

_RECOGNISED_BYTES = 2**20


class Output:
    """A file to write once some work is done. Make it first: it refuses a path that holds anything else.

    `kind` names the file in that refusal, as in "a report". `recognise` is given the first MiB of a
    file that is already there, and says whether it is of that kind, and so may be replaced.
    """

    def __init__(self, path: Path, kind: str, recognise: Callable[[bytes], bool]) -> None:
        self.path = path.expanduser()
        self._kind = kind
        self._recognise = recognise
        self._check()

    def write(self, data: bytes) -> None:
        self._check()  # something else may have taken the name during the work
        if self._is_stream():
            self.path.write_bytes(data)
        else:
            write_private(self.path, data)

    def _is_stream(self) -> bool:
        """Whether it is a pipe or a terminal, such as /dev/stdout, where there is nothing to lose."""
        return self.path.is_fifo() or self.path.is_char_device()

    def _check(self) -> None:
        if self._is_stream():
            return
        if self.path.exists() and not self._is_replaceable():
            raise InvalidError(f"will not overwrite {self.path}, which is not {self._kind}")
        parents = Path(os.path.realpath(self.path)).parents
        folder = next(parent for parent in parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
            raise InvalidError(f"cannot write {self.path}: {folder} is not a folder that can be written")

    def _is_replaceable(self) -> bool:
        if not self.path.is_file():
            return False
        with self.path.open("rb") as file:
            start = file.read(_RECOGNISED_BYTES)
        return not start or self._recognise(start)


def write_beside_others(path: Path, data: bytes) -> Path:
    """Write a file, and return its path. If name.jpg holds something else, it is name-2.jpg, and so on."""
    chosen = path
    number = 1
    while os.path.lexists(chosen) and not _holds(chosen, data):
        number += 1
        chosen = path.with_stem(f"{path.stem}-{number}")
    write_private(chosen, data)
    return chosen


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def write_private(path: Path, data: bytes) -> None:
    """Put a file in place in one step, over whatever is there. For paths that the product itself owns."""
    path = Path(os.path.realpath(path))  # a link stays a link
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, partial = tempfile.mkstemp(prefix=".shallowstream-", dir=path.parent)  # its mode is 0600
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.replace(partial, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        Path(partial).unlink(missing_ok=True)
