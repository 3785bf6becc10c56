"""Depth images to distances, as REP 118 and compressed_depth_image_transport define them."""

import io
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.compressed import is_depth, picture_format
from shallowstream_ros.inputs.names import content_of
from shallowstream_ros.inputs.pixels import check_size
from shallowstream_ros.inputs.raw import DEPTH_ENCODINGS, rows_of
from shallowstream_ros.inputs.records import Bytes, CompressedImage, ImageRecord, RawImage
from shallowstream_ros.inputs.transports import encoding_of, unpacked
from shallowstream_ros.types import Depth

_WORDS = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4", "64fc1": "f8"}
_HEADER = struct.Struct("<iff")  # of compressedDepth: a format, and the two terms of the inverse depth
_RVL_SIZE = struct.Struct("<II")


def holds_depth(record: ImageRecord, topic: str, named: bool) -> bool:
    """Tell depth from a camera. `named` says that the user has named the topic as a camera.

    Depth and thermal cameras both send 16UC1 and mono16, so for those the topic's name comes first.
    """
    encoding, content = encoding_of(record), content_of(topic)
    if encoding not in ("16uc1", "mono16") or "compresseddepth" in getattr(record, "format", "").lower():
        return is_depth(record) or encoding in DEPTH_ENCODINGS
    if named and encoding == "mono16" and "depth" not in topic.lower():
        return False
    return content != "picture" if content else encoding == "16uc1" and not named


def decode_depth(record: ImageRecord) -> Depth:
    """Return whole millimetres or metres, or raise `FrameError`."""
    record = unpacked(record)
    if isinstance(record, RawImage):
        return _decode_raw(record)
    try:
        return _decode_compressed(record)
    except FrameError:
        raise
    except Exception as error:  # Pillow's parsers fail on bad data with errors of many types
        raise FrameError("the depth image is cut short or damaged") from error


def _decode_raw(image: RawImage) -> Depth:
    if (word := _WORDS.get(image.encoding.strip().lower())) is None:
        raise FrameError(f"the encoding {image.encoding[:40]!r} is not depth, which is 16UC1 or 32FC1")
    check_size(image.width, image.height)
    dtype = np.dtype(f"{'>' if image.is_bigendian else '<'}{word}")
    return rows_of(image, image.height, image.width * dtype.itemsize).view(dtype)


def _decode_compressed(image: CompressedImage) -> Depth:
    if picture_format(image.data):
        return _decode_picture(image.data)
    _, scale, shift = _HEADER.unpack(bytes(image.data[: _HEADER.size]))
    body = image.data[_HEADER.size :]
    values = _decode_picture(body) if picture_format(body) else _decode_rvl(bytes(body))
    if not image.format.strip().lower().startswith("32f"):
        return values
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(values, scale / (values.astype(np.float32) - shift), np.float32("nan"))


def _decode_picture(data: Bytes) -> Depth:
    with Image.open(io.BytesIO(bytes(data)), formats=[picture_format(data) or ""]) as opened:
        check_size(*opened.size)
        if not opened.mode.startswith(("I", "F")):
            raise FrameError(f"the depth is an 8-bit {opened.format}, which holds no distances")
        opened.load()  # NumPy 1.21 would swallow the error of a cut file
        return np.asarray(opened)


def _decode_rvl(data: bytes) -> Depth:
    """Wilson's RVL (2017): the lengths of runs of zeros and of values, and each value as a difference."""
    width, height = _RVL_SIZE.unpack_from(data)
    check_size(width, height)
    # No pixel takes over four bytes with its runs' lengths, so the size bounds the work.
    numbers = _varints(data[_RVL_SIZE.size :][: 4 * width * height + 8])
    is_value, runs = np.ones(len(numbers), bool), []
    position = pixels = 0
    while pixels < width * height:
        zeros, count = numbers[position : position + 2].tolist()
        is_value[position : position + 2] = False
        runs += [zeros, count]
        position, pixels = position + 2 + count, pixels + zeros + count
    if pixels != width * height:
        raise ValueError("the runs overshoot")
    folded = numbers[:position][is_value[:position]]
    depth = np.zeros(pixels, np.uint16)
    depth[np.repeat(np.arange(len(runs)) % 2 == 1, runs)] = np.cumsum((folded >> 1) ^ -(folded & 1))
    return depth.reshape(height, width)


def _varints(data: bytes) -> NDArray[Any]:
    """Read numbers of three bits a nibble, lowest first. A nibble's top bit says that more follow."""
    octets = np.frombuffer(data, "<u4", len(data) // 4).astype(">u4").view(np.uint8)
    nibbles = np.column_stack([octets >> 4, octets & 15]).ravel()
    ends = np.flatnonzero(nibbles < 8) + 1
    lengths = np.diff(ends, prepend=0)
    places = np.arange(ends[-1]) - np.repeat(ends - lengths, lengths)
    if lengths.max() > 11:
        raise ValueError("a number is too long")
    return np.add.reduceat((nibbles[: ends[-1]] & 7).astype(np.int64) << 3 * places, ends - lengths)
