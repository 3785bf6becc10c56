"""Uncompressed images to RGB, and back."""

import array
import logging
import re
from collections.abc import Iterable, Iterator
from types import SimpleNamespace

import cv2
import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.levels import Scale, stretched, to_8_bits
from shallowstream_ros.inputs.pixels import BAYER, DEPTH, check_size, convert, demosaic
from shallowstream_ros.inputs.records import Message, RawImage
from shallowstream_ros.types import Frame, Picture

DEPTH_ENCODINGS = frozenset({"16uc1", "32fc1", "64fc1"})

_ALIASES = {
    "8uc1": "mono8",
    "8uc3": "bgr8",
    "8uc4": "bgra8",
    "16uc3": "bgr16",
    "16uc4": "bgra16",
    "yuv422": "uyvy",
    "yuv422_yuy2": "yuyv",
    "yuy2": "yuyv",
}
_PLAIN = re.compile(rf"(mono|rgba?|bgra?|bayer_(?:{'|'.join(BAYER)}))(8|16)")
_CHANNELS = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}
_PACKED_YUV = {"uyvy": cv2.COLOR_YUV2RGB_UYVY, "yuyv": cv2.COLOR_YUV2RGB_YUY2}
_PLANAR_YUV = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
# The encodings of sensor_msgs/image_encodings that are left for cv_bridge.
_BRIDGED = re.compile(r"(8u|8s|16u|16s|32s|32f|64f)c\d*|nv24")
_log = logging.getLogger(__name__)


def decode_raw(image: RawImage, scale: Scale = to_8_bits) -> Picture:
    """Return the picture, in memory of its own, or raise `FrameError`."""
    encoding = image.encoding.strip().lower()
    encoding = _ALIASES.get(encoding, encoding)
    if encoding in DEPTH_ENCODINGS:
        raise FrameError(DEPTH)
    check_size(image.width, image.height)
    if plain := _PLAIN.fullmatch(encoding):
        return _decode_plain(image, plain[1], int(plain[2]) // 8, scale)
    if encoding in _PACKED_YUV:
        if image.width % 2:
            raise FrameError(f"a {encoding} image must have an even width")
        pairs = rows_of(image, image.height, 2 * image.width).reshape(image.height, image.width, 2)
        return convert(pairs, _PACKED_YUV[encoding])
    if encoding in _PLANAR_YUV:
        if image.width % 2 or image.height % 2:
            raise FrameError(f"an {encoding} image must have an even width and height")
        return convert(_planes(image), _PLANAR_YUV[encoding])
    if _BRIDGED.fullmatch(encoding):
        return _decode_with_bridge(image)
    raise FrameError(f"the encoding {image.encoding[:40]!r} is unknown")


def raw_messages(frames: Iterable[Frame]) -> Iterator[Message]:
    """Yield each frame that decodes as an rgb8 message on a topic named for its camera."""
    reported = set()
    for frame in frames:
        try:
            picture = frame.picture()
        except FrameError as error:
            if str(error) not in reported:
                reported.add(str(error))
                _log.warning("leaving out a frame: %s", error)
            continue
        height, width, _ = picture.shape
        image = RawImage(
            frame.stamp_ns, frame.frame_id, "rgb8", width, height, 3 * width, False, picture.ravel()
        )
        yield Message(frame.camera, "sensor_msgs/msg/Image", frame.stamp_ns, image)


def rows_of(image: RawImage, count: int, length: int, step: int | None = None) -> NDArray[np.uint8]:
    """Return the image's bytes without the padding of its rows, [count, length]."""
    data = np.frombuffer(image.data, np.uint8)
    step = image.step if step is None else step
    if step < length:
        raise FrameError("the image's step is smaller than one row of pixels")
    if data.size < step * (count - 1) + length:
        raise FrameError("the image's data is shorter than its height and step require")
    return np.ascontiguousarray(np.ndarray((count, length), np.uint8, data, strides=(step, 1)))


def _planes(image: RawImage) -> NDArray[np.uint8]:
    """Return the luma rows, then the chroma rows. Some drivers count both planes in the step."""
    whole = image.step * 2 == image.width * 3 and len(image.data) == image.step * image.height
    return rows_of(image, image.height * 3 // 2, image.width, image.width if whole else image.step)


def _decode_plain(image: RawImage, layout: str, word_size: int, scale: Scale) -> Picture:
    channels = _CHANNELS.get(layout, 1)
    rows = rows_of(image, image.height, image.width * channels * word_size)
    words = rows.view(f"{'>' if image.is_bigendian else '<'}u{word_size}")
    values = words.reshape(image.height, image.width, channels)
    if channels == 1:
        grey = scale(values[..., 0], layout == "mono")
        if layout == "mono":
            return convert(grey, cv2.COLOR_GRAY2RGB)
        return demosaic(grey, layout.removeprefix("bayer_"))
    if word_size == 2:
        values = scale(values[..., :3], False)  # an opaque alpha would hide the data's bit depth
    if layout.startswith("bgr"):
        return convert(values, cv2.COLOR_BGR2RGB if values.shape[2] == 3 else cv2.COLOR_BGRA2RGB)
    return values.copy() if values.shape[2] == 3 else convert(values, cv2.COLOR_RGBA2RGB)


def _decode_with_bridge(image: RawImage) -> Picture:
    name = image.encoding[:40]
    try:
        from cv_bridge import CvBridge

        bridge = CvBridge()
    except Exception as error:  # a build for another NumPy fails with more than ImportError
        raise FrameError(f"the encoding {name!r} needs cv_bridge, which cannot be imported") from error
    encoding = name.strip().lower() if name.strip().lower() == "nv24" else name.strip().upper()
    try:
        dtype, channels = bridge.encoding_to_dtype_with_channels(encoding)
        # cv_bridge shears padded rows and cannot swap bytes under NumPy 2, so it is given neither.
        word = np.dtype(dtype).newbyteorder(">" if image.is_bigendian else "<")
        rows = rows_of(image, image.height, image.width * channels * word.itemsize)
        message = SimpleNamespace(
            encoding=encoding,
            width=image.width,
            height=image.height,
            step=rows.shape[1],
            is_bigendian=False,
            data=array.array("B", rows.view(word).astype(dtype).tobytes()),
        )
        values = bridge.imgmsg_to_cv2(message).reshape(image.height, image.width, channels)
    except FrameError:
        raise
    except Exception as error:
        raise FrameError(f"cv_bridge cannot decode the encoding {name!r}") from error
    if channels not in (1, 3, 4):
        raise FrameError(f"the encoding {name!r} is neither colour nor mono")
    return convert(stretched(values[..., :3]), cv2.COLOR_GRAY2RGB if channels == 1 else cv2.COLOR_BGR2RGB)
