"""The size budget. The memory keeps it, so that a later writer need not be told it again."""

import shutil
from pathlib import Path

import psutil

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.store.store import Store

MIB = 2**20
_PER_BYTE_OF_RAM = 2  # the index and the requests take RAM for each keyframe, though far less than disk


def default_budget(folder: Path, size: int = 0) -> int:
    """Return the bytes for a memory that was given no budget. It is never less than its `size`."""
    existing = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    room = size + shutil.disk_usage(existing).free
    return max(size, MIB, min(room // 2, _PER_BYTE_OF_RAM * int(psutil.virtual_memory().total)))


class Budget:
    """The budget of a memory that is open for writing. `max_size_mb` is the setting: 0 keeps its own."""

    def __init__(self, store: Store, max_size_mb: float = 0.0) -> None:
        self._store = store
        self._setting = 0.0
        self.bytes: int = store.meta("chosen_budget") or default_budget(store.folder, store.size())
        self.follow(max_size_mb)

    @property
    def exceeded(self) -> bool:
        return self._store.size() > self.bytes

    def follow(self, max_size_mb: float) -> None:
        """Take a new value of the setting. One that would give up history at once is refused."""
        if not max_size_mb or max_size_mb == self._setting:
            return
        wanted = round(max_size_mb * MIB)
        size = self._store.size()
        # A full memory is a little over its budget, and may still be opened with that budget.
        if wanted < min(size, self.bytes):
            raise InvalidError(
                f"max_size_mb is {max_size_mb:g}, but the memory in {self._store.folder} already holds "
                f"{size / MIB:.1f} MiB; raise it, or give up history with `shallowstream thin`"
            )
        self.choose(wanted)
        self._setting = max_size_mb

    def choose(self, budget: int) -> None:
        if budget != self._store.meta("chosen_budget"):
            self._store.set_meta("chosen_budget", budget)
        self.bytes = budget

    def note_default(self) -> None:
        """Write down a default budget for `info`. The next writer works it out afresh."""
        if not self._store.meta("chosen_budget"):
            self._store.set_meta("default_budget", self.bytes)
