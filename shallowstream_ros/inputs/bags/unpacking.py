"""Decompression that stops at the declared size, or at a limit, however small the compressed data is."""

import bz2
import io
import shutil
import tempfile
from pathlib import Path
from typing import IO

import lz4.frame
import zstandard

from shallowstream_ros.errors import InputError

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAX_UNPACKED_BYTES = 512 * 2**20
"""Of one chunk or message. An 8K frame of raw colour has 100 MB."""
MAX_SHARE_OF_DISK = 0.9
"""Of the free room in TMPDIR, that one unpacked file may take."""

_BLOCK_BYTES = 4 * 2**20
_ZSTD_HEADER_BYTES = 18


class LimitError(InputError):
    """A bag is past a stated limit. Unlike damage, this is not read around."""


def unpack_chunk(compression: str, size: int, data: bytes) -> bytes:
    """Return as much of a chunk as there is. Raises `ValueError` if it holds more than `size` says."""
    if compression in ("", "none"):
        return data
    if size > MAX_UNPACKED_BYTES:
        raise _too_large("a chunk")
    if compression == "zstd":
        content = _read_zstd(data, size + 1)
    elif compression == "lz4":
        content = bytes(lz4.frame.LZ4FrameDecompressor().decompress(data, max_length=size + 1))
    elif compression == "bz2":
        try:
            content = bz2.BZ2Decompressor().decompress(data, size + 1)
        except OSError as error:  # which would pass for a fault of the disk
            raise ValueError("a chunk is not bz2 data") from error
    else:
        raise ValueError(f"the compression {compression[:40]!r} is unknown")
    if len(content) > size:
        raise ValueError(f"a chunk unpacks to more than the {size:,} bytes that it declares")
    return content


def unpack_message(data: bytes, topic: str) -> bytes:
    """Return a message that rosbag2 has compressed on its own."""
    if zstandard.frame_content_size(data) <= MAX_UNPACKED_BYTES:  # it is -1 where it is not declared
        content = _read_zstd(data, MAX_UNPACKED_BYTES + 1)
        if len(content) <= MAX_UNPACKED_BYTES:
            return content
    raise _too_large(f"a message on {topic}")


def zstd_start(path: Path) -> bytes:
    """Return the first bytes of what a zstd file holds."""
    with path.open("rb") as source:
        return zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True).read(16)


def unpack_file(path: Path) -> IO[bytes]:
    """Unpack a zstd file into one that has no name, and so goes with the process however that ends."""
    folder = tempfile.gettempdir()
    room = int(MAX_SHARE_OF_DISK * shutil.disk_usage(folder).free)
    refusal = LimitError(
        f"it unpacks to more than the limit of {MAX_SHARE_OF_DISK:.0%} of the free room in {folder}; "
        "set TMPDIR to a folder with more"
    )
    target = tempfile.TemporaryFile()  # noqa: SIM115, since the caller keeps it open
    try:
        with path.open("rb") as source:
            if zstandard.frame_content_size(source.read(_ZSTD_HEADER_BYTES)) > room:
                raise refusal
            source.seek(0)
            reader = zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True)
            while block := reader.read(_BLOCK_BYTES):
                if target.tell() + len(block) > room:
                    raise refusal
                target.write(block)
        target.flush()
    except BaseException:
        target.close()
        raise
    return target


def _read_zstd(data: bytes, most: int) -> bytes:
    """Read in blocks, so that memory follows what is there and not what is allowed."""
    reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
    content = io.BytesIO()
    while block := reader.read(min(_BLOCK_BYTES, most - content.tell())):
        content.write(block)
    return content.getvalue()


def _too_large(what: str) -> LimitError:
    return LimitError(f"{what} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MiB")
