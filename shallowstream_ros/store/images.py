"""The JPEG that is kept of each keyframe."""

from collections.abc import Sequence

import cv2
import numpy as np
import simplejpeg

from shallowstream_ros.errors import StoreError
from shallowstream_ros.types import Picture

# The longest side in pixels, and the most bytes. With the default model's keys and embeddings, these
# keep a keyframe under 150 kB, and a cold one under 48 kB.
HOT = (640, 44_000)
COLD = (512, 19_000)


class DamagedImageError(StoreError):
    """A stored picture does not decode."""


def shrink(picture: Picture, longest: int) -> Picture:
    """Scale a picture down, if need be, to fit a square."""
    height, width = picture.shape[:2]
    if (scale := longest / max(height, width)) >= 1:
        return picture
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.uint8)


def encode_jpeg(
    picture: Picture, limits: tuple[int, int] = HOT, qualities: Sequence[int] = (80, 65, 50, 35)
) -> bytes:
    """Return the best JPEG within the limits: quality gives way first, and then size."""
    longest, most = limits
    while True:
        bgr = cv2.cvtColor(shrink(picture, longest), cv2.COLOR_RGB2BGR)
        for quality in qualities:
            data = cv2.imencode(
                ".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
            )[1]
            if len(data) <= most:
                return data.tobytes()
        longest = longest * 4 // 5


def decode_jpeg(data: bytes) -> Picture:
    try:
        height, width, _, _ = simplejpeg.decode_jpeg_header(data)
        if max(height, width) > HOT[0]:
            raise ValueError("its header claims a size that is never stored")
        picture: Picture = simplejpeg.decode_jpeg(data, strict=True)
    except (ValueError, KeyError):
        raise DamagedImageError("the memory is damaged: a stored image does not decode") from None
    return picture
