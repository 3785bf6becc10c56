"""Reading and fingerprinting the files of a source."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.listing import with_progress

_MIB = 2**20
_HASHED_BYTES = 16 * _MIB
_BLOCK_BYTES = 4096
_MAX_BLOCKS = 256


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the system's errors at a path into `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror or error}") from error


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def read_limited(path: Path, limit: int) -> bytes:
    """Return all of a file or a pipe, or raise `InputError` if it holds more than `limit` bytes."""
    with explained(path), path.open("rb") as file:
        if path.stat().st_size <= limit:
            # A pipe has no size. Blocks keep a small file from taking the whole limit in memory.
            blocks = list(islice(iter(partial(file.read, _MIB), b""), limit // _MIB + 1))
            if sum(map(len, blocks)) <= limit:
                return b"".join(blocks)
    raise InputError(f"{path} is larger than the limit of {limit // _MIB:,} MiB")


def fingerprint(paths: Sequence[Path]) -> str:
    """Hash each file's size, and blocks spread from its first byte to its last."""
    digest = hashlib.sha256()
    blocks = min(max(_HASHED_BYTES // _BLOCK_BYTES // len(paths), 4), _MAX_BLOCKS)
    for path in with_progress(paths, "recognising"):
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
