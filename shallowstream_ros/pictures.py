"""Scaling pictures."""

import cv2
import numpy as np

from shallowstream_ros.types import Picture


def shrink(picture: Picture, longest: int) -> Picture:
    """Scale a picture down, if need be, to fit a square."""
    height, width = picture.shape[:2]
    if (scale := longest / max(height, width)) >= 1:
        return picture
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.uint8)
