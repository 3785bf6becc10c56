"""The JPEG that is kept of each keyframe."""

from collections.abc import Sequence

import cv2
import simplejpeg

from shallowstream_ros.errors import StoreError
from shallowstream_ros.pictures import shrink
from shallowstream_ros.types import Picture

# The longest side in pixels, and the most bytes. With the default model's keys and embeddings, these
# keep a keyframe under 150 kB, and a cold one under 48 kB.
HOT = (640, 44_000)
COLD = (512, 19_000)


class DamagedImageError(StoreError):
    """A stored picture does not decode."""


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
