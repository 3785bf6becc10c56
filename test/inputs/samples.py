"""Pictures, packets and transforms with known content."""

import io
import math
from fractions import Fraction

import av
import numpy as np
from PIL import Image

from shallowstream_ros.inputs.records import RawImage, Transform
from shallowstream_ros.types import SECOND

COLOUR = (200, 60, 30)


def ns(seconds):
    return round(seconds * SECOND)


def noise(height=6, width=10):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def flat(colour=COLOUR, height=16, width=32):
    return np.full((height, width, 3), colour, np.uint8)


def mosaic(pattern, colour=COLOUR, size=8):
    cell = np.array([colour["rgb".index(letter)] for letter in pattern], np.uint8).reshape(2, 2)
    return np.tile(cell, (size // 2, size // 2))


def distance(picture, expected):
    return np.abs(picture.astype(int) - expected).max()


def raw(values, encoding, padding=0, stamp_ns=1):
    rows = np.frombuffer(values.tobytes(), np.uint8).reshape(len(values), -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    height, width = values.shape[:2]
    is_bigendian = values.dtype.byteorder == ">"
    return RawImage(stamp_ns, "lens", encoding, width, height, rows.shape[1], is_bigendian, rows.tobytes())


def encoded(values, kind="JPEG", **options):
    buffer = io.BytesIO()
    Image.fromarray(values).save(buffer, kind, **options)
    return buffer.getvalue()


def grey_frame(index):
    """Return a video frame whose brightness is eight times its number."""
    frame = av.VideoFrame.from_ndarray(flat(8 * index, 48, 64), format="rgb24")
    frame.pts = index
    return frame


def frame_number(frame):
    return round(frame.picture().mean() / 8)


def video_packets(count=20, codec="libx264", b_frames=0):
    """Return (frame number, bytes) in decoding order, with a keyframe every ten."""
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = 64, 48, "yuv420p", Fraction(1, 10)
    settings = f"keyint=10:min-keyint=10:scenecut=0:bframes={b_frames}:b-adapt=0:qp=10"
    encoder.options = {"x264-params": settings, "x265-params": f"{settings}:log-level=none:repeat-headers=1"}
    packets = [packet for index in range(count) for packet in encoder.encode(grey_frame(index))]
    return [(packet.pts, bytes(packet)) for packet in packets + encoder.encode(None)]


def transform(seconds, parent="map", child="base_link", x=0.0, y=0.0, yaw=0.0):
    half = math.radians(yaw) / 2
    return Transform(ns(seconds), parent, child, (x, y, 0.0), (0.0, 0.0, math.sin(half), math.cos(half)))
