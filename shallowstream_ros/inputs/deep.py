"""Picture files whose samples Pillow cannot read, or cuts to their high byte, which is nearly black."""

import re

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base as Tag

from shallowstream_ros.inputs.levels import Scale, stretched
from shallowstream_ros.inputs.pixels import check_size, convert
from shallowstream_ros.inputs.records import Bytes

_PPM_COMMENT = re.compile(rb"#[^\r\n]*")
_PPM_HEADER_BYTES = 4096
_UNSIGNED = 1  # a TIFF's sample format


def is_deep_tiff(data: bytes) -> bool:
    """Tell whether a TIFF is for `decode_deep`. Raises `FrameError` if it is too large."""
    tags = Image.Exif()  # which is laid out as a TIFF's header is
    tags.load(data)
    check_size(tags[Tag.ImageWidth], tags[Tag.ImageLength])
    check_size(tags.get(Tag.TileWidth, 1), tags.get(Tag.TileLength, 1))
    bits = np.max(tags.get(Tag.BitsPerSample, 1))
    unsigned_grey = (
        tags.get(Tag.SamplesPerPixel, 1) == 1 and np.max(tags.get(Tag.SampleFormat, _UNSIGNED)) == _UNSIGNED
    )
    return bool(bits > (16 if unsigned_grey else 8))


def is_deep_ppm(data: bytes) -> bool:
    """Tell whether a PPM is in colour and has two bytes a sample."""
    words = _PPM_COMMENT.sub(b" ", data[:_PPM_HEADER_BYTES]).split(maxsplit=4)
    return words[0] in (b"P3", b"P6") and int(words[3]) > 255


def decode_deep(data: Bytes, scale: Scale) -> NDArray[np.uint8]:
    """Return RGB or RGBA. The caller has checked the picture's size."""
    decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if decoded is None:
        raise ValueError("OpenCV cannot decode it")
    values = np.atleast_3d(decoded)
    grey = values.shape[2] == 1
    colours = values[..., 0] if grey else values[..., :3]
    if colours.dtype.kind in "iu" and colours.min() >= 0 and colours.max() < 2**16:
        levels = scale(colours.astype(np.uint16), grey)
    else:
        levels = stretched(colours)
    picture = convert(levels, cv2.COLOR_GRAY2RGB if grey else cv2.COLOR_BGR2RGB)
    if values.shape[2] == 4 and values.dtype == np.uint16:
        alpha = values[..., 3]
        # Data of 10 or 12 bits is opaque at its own highest value.
        return np.dstack([picture, cv2.convertScaleAbs(alpha, alpha=255 / max(int(alpha.max()), 1))])
    return picture
