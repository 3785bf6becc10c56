"""The numbers by which a recorded frame is known again, whatever is added to its recording."""

import hashlib
import zlib
from collections import Counter
from pathlib import Path

from shallowstream_ros.inputs.records import ImageRecord
from shallowstream_ros.inputs.stamps import JUMP_NS

_BLOCK_BYTES = 2**20


def digest_of(*parts: str | int) -> int:
    """Return a signed 64-bit hash that is never 0. Memories store these, so the recipe must not change."""
    hashed = hashlib.blake2b(ascii(parts).encode(), digest_size=8).digest()
    return int.from_bytes(hashed, "little", signed=True) or 1


class PictureDigests:
    """For one folder's pictures, in their order. Names and places in the folder play no part."""

    def __init__(self) -> None:
        self._copies: Counter[int] = Counter()

    def take(self, path: Path) -> int:
        hashed = hashlib.sha256()
        try:
            with path.open("rb") as file:
                while block := file.read(_BLOCK_BYTES):
                    hashed.update(block)
        except OSError:
            hashed = hashlib.sha256()  # the frame is rejected, with the cause, when it is decoded
        content = digest_of(hashed.hexdigest())
        self._copies[content] += 1
        return digest_of("picture", content, self._copies[content])


class MessageDigests:
    """For one camera's messages in one file of a bag, so that the other files play no part."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._log_ns = 0
        self._restarts = 0  # a restarted simulator may send the same pixels at the same times again
        self._copies: Counter[int] = Counter()  # of the messages at the newest log time

    def take(self, record: ImageRecord, log_ns: int) -> int:
        if log_ns < self._log_ns - JUMP_NS:
            self._restarts += 1
        if log_ns != self._log_ns:
            self._copies.clear()
        self._log_ns = log_ns
        # The times tell nearly all frames apart, so a fast checksum of the pixels is enough.
        checksum = zlib.crc32(memoryview(record.data))  # type: ignore[arg-type, unused-ignore]
        content = digest_of(self._topic, log_ns, record.stamp_ns, len(record.data), checksum)
        self._copies[content] += 1
        return digest_of("message", content, self._restarts, self._copies[content])
