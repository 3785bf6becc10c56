"""The files in which copies of the search indexes are kept, one for each encoder."""

import hashlib
import io
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.errors import StoreError

Arrays = Mapping[str, NDArray[Any]]

_CHECKSUM_BYTES = 32  # at the end of the file. The archive's own checksums leave out its headers.


class IndexFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def encoders(self) -> list[str]:
        return [path.stem.removeprefix("index-") for path in self._folder.glob("index-*.npz")]

    def size(self) -> int:
        with suppress(FileNotFoundError):  # the writer has just removed one
            return sum(path.stat().st_size for path in self._folder.glob("index-*.npz"))
        return 0

    def read(self, encoder: str) -> Arrays | None:
        """Return None for a copy that is missing, or that fails its checksum."""
        try:
            data = self._path(encoder).read_bytes()
        except OSError:
            return None
        archive = memoryview(data)[:-_CHECKSUM_BYTES]
        if _checksum(archive) != data[-_CHECKSUM_BYTES:]:
            return None
        with np.load(io.BytesIO(archive)) as arrays:
            return dict(arrays)

    def write(self, encoder: str, arrays: Arrays) -> None:
        """Replace a copy in one step, or raise `OSError` and leave the old one."""
        partial = self._path(encoder).with_suffix(".partial")
        try:
            archive = io.BytesIO()
            np.savez(archive, **dict[str, Any](arrays))
            partial.touch(mode=0o600)
            with partial.open("wb") as file:
                file.write(archive.getbuffer())
                file.write(_checksum(archive.getbuffer()))
            partial.replace(self._path(encoder))
        finally:
            partial.unlink(missing_ok=True)

    def erase(self, encoder: str = "*") -> None:
        """Overwrite and remove an encoder's copy, or every one."""
        try:
            for ending in ("npz", "partial"):
                for path in self._folder.glob(f"index-{encoder}.{ending}"):
                    with suppress(OSError), path.open("r+b") as file:  # some full disks refuse even this
                        file.write(bytes(path.stat().st_size))
                        file.flush()
                        os.fsync(file.fileno())
                    path.unlink()
        except OSError as error:
            raise StoreError(f"cannot erase {error.filename}: {error.strerror}") from error

    def _path(self, encoder: str) -> Path:
        return self._folder / f"index-{encoder}.npz"


def _checksum(archive: memoryview) -> bytes:
    return hashlib.sha256(archive).digest()
