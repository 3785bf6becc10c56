"""Listing and fingerprinting the files of a source."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

_HASHED_BYTES = 16 * 2**20
_BLOCK_BYTES = 4096
_MAX_BLOCKS = 256


def natural_files(folder: Path) -> list[Path]:
    """Return a folder's visible files, with 2.jpg before 10.jpg."""

    def order(path: Path) -> tuple[list[int | str], str]:
        parts = re.split(r"([0-9]+)", path.name.casefold())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name

    visible = (path for path in folder.iterdir() if not path.name.startswith(".") and path.is_file())
    return sorted(visible, key=order)


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def fingerprint(paths: Sequence[Path]) -> str:
    """Hash each file's size, and blocks spread from its first byte to its last."""
    digest = hashlib.sha256()
    blocks = min(max(_HASHED_BYTES // _BLOCK_BYTES // len(paths), 4), _MAX_BLOCKS)
    for path in paths:
        size = path.stat().st_size
        digest.update(size.to_bytes(8, "little"))
        with path.open("rb", buffering=0) as file:
            if size <= blocks * _BLOCK_BYTES:
                digest.update(file.read())
                continue
            for block in range(blocks):
                file.seek((size - _BLOCK_BYTES) * block // (blocks - 1))
                digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()[:32]
