"""What folders hold, in natural order, each listed once."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)*)")
_QUIET_SECONDS = 2


@dataclass(frozen=True)
class Listing:
    """All that is not hidden. `entries` has the files, the folders and anything else, such as a dead link."""

    entries: list[Path]
    files: list[Path]
    folders: set[Path]


class Listings(dict[Path, Listing]):
    """Lists a folder when it is first asked for. Make a new one for each job, since folders change."""

    def __missing__(self, folder: Path) -> Listing:
        with os.scandir(folder) as found:
            visible = (entry for entry in found if not entry.name.startswith("."))
            ordered = sorted((natural_key(entry.name), entry) for entry in with_progress(visible, "listing"))
        listing = self[folder] = Listing([], [], set())
        for _, entry in ordered:
            path = folder / entry.name
            listing.entries.append(path)
            # Only a link needs a look at the disk. Path forgives one that loops, and DirEntry does not.
            target = path if entry.is_symlink() else entry
            if target.is_file():
                listing.files.append(path)
            elif target.is_dir():
                listing.folders.add(path)
        return listing


def natural_key(name: str) -> tuple[tuple[tuple[int | Decimal, ...] | str, ...], str]:
    """Sort 2.jpg before 10.jpg, and 1.25.jpg before 1.5.jpg."""
    parts = _NUMBER.split(name.casefold())
    return tuple(_numbers(part) if index % 2 else part for index, part in enumerate(parts)), name


def with_progress(files: Iterable[T], description: str) -> Iterable[T]:
    """Show a bar on a terminal, once the work has taken long enough for someone to wonder."""
    bar: Iterable[T] = tqdm(
        files, description, unit=" files", leave=False, disable=None, delay=_QUIET_SECONDS
    )
    return bar


def _numbers(digits: str) -> tuple[int | Decimal, ...]:
    """With several dots it is a date or a version, and no fraction."""
    if digits.count(".") == 1:
        return (Decimal(digits),)
    return tuple(map(int, digits.split(".")))
