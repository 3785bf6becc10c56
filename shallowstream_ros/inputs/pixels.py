"""What every decoder shares: the size limit and the Bayer patterns."""

from typing import NoReturn

import cv2
import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.errors import FrameError
from shallowstream_ros.types import Picture

MAX_PIXELS = 64_000_000
"""The largest image that is decoded. An 8K frame has 33 million pixels."""
MAX_FILE_BYTES = 2**30
"""The largest picture file: that many pixels, each of four floats."""

TOO_LARGE = f"the image is larger than the limit of {MAX_PIXELS:,} pixels"
DEPTH = "the image is depth, and only colour and mono images can be indexed"

# OpenCV names a pattern by its second row and ROS by its first.
BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}


def check_size(width: int, height: int) -> None:
    if width <= 0 or height <= 0:
        raise FrameError("the image has zero width or height")
    if width * height > MAX_PIXELS:
        raise FrameError(TOO_LARGE)


def refuse(cause: str) -> NoReturn:
    """Stands in a frame for a part of it that cannot be had."""
    raise FrameError(cause)


def convert(values: NDArray[np.uint8], code: int) -> Picture:
    """Apply one of OpenCV's conversions to RGB."""
    return np.asarray(cv2.cvtColor(values, code), np.uint8)


def demosaic(mosaic: NDArray[np.uint8], pattern: str) -> Picture:
    """Turn a Bayer mosaic, [height, width], into RGB."""
    height, width = mosaic.shape
    if min(height, width) > 2:
        return convert(mosaic, BAYER[pattern])
    # OpenCV leaves an image black if it is all border.
    padded = convert(np.pad(mosaic, 2, mode="reflect"), BAYER[pattern])
    return np.ascontiguousarray(padded[2:-2, 2:-2])
