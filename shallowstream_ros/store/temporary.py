"""The folder of a memory that is kept only until exit."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX = "shallowstream-"
_MARK = "temporary"  # a folder that a user named alike does not have this file
_LOCK = "temporary.lock"


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX) as name,
        FileLock(Path(name, _LOCK), mode=0o600, thread_local=False),
    ):
        Path(name, _MARK).touch(mode=0o600)
        yield Path(name)


def remove_abandoned() -> None:
    """Remove the temporary memories of this user's processes that were killed."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # its process still holds the lock, or it is another user's
            if (folder / _MARK).exists():
                with FileLock(folder / _LOCK, timeout=0, mode=0o600):
                    shutil.rmtree(folder)
