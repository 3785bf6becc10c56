"""MCAP files, whole or cut short."""

import heapq
import io
import struct
import zlib
from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.summary import Summary

from shallowstream_ros.inputs.bags.storage import Channel, Damage, Entry, LogClock, full_type_name
from shallowstream_ros.inputs.bags.unpacking import MAX_UNPACKED_BYTES, LimitError, unpack_chunk

MAGIC = b"\x89MCAP0\r\n"
MAX_CHUNK_RECORDS = 1_000_000

_PREFIX = struct.Struct("<BQ")  # a record's opcode and length
_FOOTER = struct.Struct("<Q20x")  # where the summary starts, and the rest of the file
_MESSAGE_BYTES = 256  # what a waiting message takes besides its data
_DAMAGE = (struct.error, KeyError, ValueError, OverflowError, RuntimeError, EndOfFile, zstandard.ZstdError)


class McapFile:
    """Reads through the file's index where it has one, and from its start otherwise.

    Chunks are opened here, since the mcap library unpacks one to its end whatever size it declares, and
    drops one that is cut, and with it the last seconds before a power loss.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._channels: dict[int, Channel] = {}
        self._chunks: list[records.ChunkIndex] = []  # by log time; none if the file must be scanned
        self.counts: Counter[Channel] = Counter()
        self.cut = False
        self.end_ns = 0
        with suppress(Exception), path.open("rb") as file:  # a cut file has anything in its footer's place
            if _summary_holds_no_chunk(file) and (summary := SeekingReader(file).get_summary()):
                self._take_summary(file, summary)
        if not self._channels:
            self._count_by_scanning()

    def read(self, topics: Collection[str]) -> Iterator[Entry | Damage]:
        if self._chunks:
            yield from self._read_in_order(
                {key for key, item in self._channels.items() if item.topic in topics}
            )
            return
        try:
            yield from (entry for entry in self._scan() if entry[0].topic in topics)
        except _DAMAGE as error:
            if not self.cut:
                yield Damage(_cause(error))

    def _read_in_order(self, wanted: set[int]) -> Iterator[Entry | Damage]:
        """Merge the chunks by log time. Each is opened when its first message may be the next."""
        closed = deque(chunk for chunk in self._chunks if _may_hold(chunk, wanted))
        waiting: list[tuple[int, int, int, records.Message]] = []  # by log time, chunk and place in it
        held = 0
        with self._path.open("rb") as file:
            while closed or waiting:
                due = bool(closed) and (not waiting or _start(closed[0]) <= waiting[0][:2])
                # Past the limit, order gives way to memory.
                if not due or held > MAX_UNPACKED_BYTES:
                    message = heapq.heappop(waiting)[-1]
                    held -= len(message.data) + _MESSAGE_BYTES
                    yield self._channels[message.channel_id], message.log_time, message.data
                    continue
                chunk = closed.popleft()
                try:
                    messages = self._messages_in(file, chunk, wanted)
                except _DAMAGE as error:
                    yield Damage(_cause(error))
                    continue
                for place, message in enumerate(messages):
                    heapq.heappush(waiting, (message.log_time, chunk.chunk_start_offset, place, message))
                    held += len(message.data) + _MESSAGE_BYTES

    def _messages_in(
        self, file: BinaryIO, index: records.ChunkIndex, wanted: set[int]
    ) -> list[records.Message]:
        size = self._path.stat().st_size
        file.seek(min(index.chunk_start_offset, size))
        opcode, body = next(_records(file, size), (0, b""))
        if opcode != Opcode.CHUNK:
            raise ValueError("a chunk is not where the index says")
        return [
            records.Message.read(_stream(inner), len(inner))
            for opcode, inner in _chunk_records(body, may_be_cut=False)
            if opcode == Opcode.MESSAGE and int.from_bytes(inner[:2], "little") in wanted
        ]

    def _take_summary(self, file: BinaryIO, summary: Summary) -> None:
        if summary.statistics is None:
            return
        channels = {key: _channel(item, summary.schemas) for key, item in summary.channels.items()}
        chunks = sorted(summary.chunk_indexes, key=lambda chunk: chunk.chunk_start_offset)
        clock = LogClock()
        for chunk in chunks:
            for channel_id, offset in chunk.message_index_offsets.items():
                file.seek(offset + _PREFIX.size)
                index = records.MessageIndex.read(ReadDataStream(file))
                for log_ns, _ in sorted(index.records, key=lambda item: item[1]):
                    clock.see(channel_id, log_ns)
        counts = summary.statistics.channel_message_counts
        if not counts or not counts.keys() <= channels.keys():
            return
        for key, channel in channels.items():
            self.counts[channel] += counts.get(key, 0)
        self._channels = channels
        self.end_ns = summary.statistics.message_end_time
        if chunks and chunks[0].message_index_offsets and not clock.restarted:
            self._chunks = sorted({chunk.chunk_start_offset: chunk for chunk in chunks}.values(), key=_start)

    def _count_by_scanning(self) -> None:
        try:
            for channel, _, _ in self._scan():
                self.counts[channel] += 1
        except _DAMAGE:
            self.cut = True
        self.counts.update(dict.fromkeys(self._channels.values(), 0))

    def _scan(self) -> Iterator[Entry]:
        """Yield every message as written. Raise one of `_DAMAGE` where the data stops making sense."""
        schemas: dict[int, records.Schema] = {}
        for opcode, body in self._all_records():
            if opcode == Opcode.SCHEMA:
                schema = records.Schema.read(_stream(body))
                schemas[schema.id] = schema
            elif opcode == Opcode.CHANNEL:
                channel = records.Channel.read(_stream(body))
                self._channels[channel.id] = _channel(channel, schemas)
            elif opcode == Opcode.MESSAGE:
                message = records.Message.read(_stream(body), len(body))
                yield self._channels[message.channel_id], message.log_time, message.data
            elif opcode in (Opcode.DATA_END, Opcode.FOOTER):
                return
        raise EndOfFile

    def _all_records(self) -> Iterator[tuple[int, bytes]]:
        with self._path.open("rb") as file:
            file.seek(len(MAGIC))
            for opcode, body in _records(file, self._path.stat().st_size):
                if opcode == Opcode.CHUNK:
                    yield from _chunk_records(body, may_be_cut=True)
                else:
                    yield opcode, body


def _channel(channel: records.Channel, schemas: dict[int, records.Schema]) -> Channel:
    if not channel.schema_id:
        return Channel(channel.topic, "no type", channel.message_encoding)
    schema = schemas[channel.schema_id]
    if channel.message_encoding == "protobuf":
        return Channel(channel.topic, schema.name, "protobuf", schema=schema.data)
    definition = schema.data.decode(errors="replace")
    return Channel(channel.topic, full_type_name(schema.name), channel.message_encoding, definition)


def _start(chunk: records.ChunkIndex) -> tuple[int, int]:
    return chunk.message_start_time, chunk.chunk_start_offset


def _may_hold(chunk: records.ChunkIndex, channel_ids: set[int]) -> bool:
    return not chunk.message_index_offsets or not channel_ids.isdisjoint(chunk.message_index_offsets)


def _stream(body: bytes) -> ReadDataStream:
    return ReadDataStream(io.BytesIO(body))


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, ValueError | zstandard.ZstdError) else "a record cannot be read"


def _summary_holds_no_chunk(file: BinaryIO) -> bool:
    """A wrong offset in the footer would have the library unpack whatever it meets there."""
    size = file.seek(0, io.SEEK_END)
    file.seek(size - _FOOTER.size)
    (start,) = _FOOTER.unpack(file.read(_FOOTER.size))
    file.seek(start)
    clear = start > 0 and all(opcode != Opcode.CHUNK for opcode, _ in _records(file, size))
    file.seek(0)
    return clear


def _records(stream: BinaryIO, size: int) -> Iterator[tuple[int, bytes]]:
    """Yield each whole record's opcode and body, and what there is of a chunk that is cut."""
    while stream.tell() + _PREFIX.size <= size:
        opcode, length = _PREFIX.unpack(stream.read(_PREFIX.size))
        if opcode == 0:  # space that the file system allotted and nothing filled
            return
        body = stream.read(min(length, size - stream.tell()))
        if len(body) == length or opcode == Opcode.CHUNK:
            yield opcode, body


def _chunk_records(body: bytes, may_be_cut: bool) -> Iterator[tuple[int, bytes]]:
    """Yield the records in a chunk. One that `may_be_cut` gives what it has, and any other is checked."""
    chunk = records.Chunk.read(_stream(body))
    content = unpack_chunk(chunk.compression, chunk.uncompressed_size, chunk.data)
    if not may_be_cut and len(content) < chunk.uncompressed_size:
        raise ValueError("a chunk is shorter than it declares")
    if not may_be_cut and chunk.uncompressed_crc and zlib.crc32(content) != chunk.uncompressed_crc:
        raise ValueError("a chunk fails its checksum")
    for count, record in enumerate(_records(io.BytesIO(content), len(content))):
        if count == MAX_CHUNK_RECORDS:
            raise LimitError(f"a chunk holds more than the limit of {MAX_CHUNK_RECORDS:,} records")
        yield record
