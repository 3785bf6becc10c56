"""Frames and small helpers that the library's tests share."""

from functools import cache

import cv2
import numpy as np

from shallowstream_ros import Frame, Settings, VisualMemory
from shallowstream_ros.inputs.photographs import photographs
from shallowstream_ros.types import SECOND

START = 1000 * SECOND


def picture(number, size=(160, 120)):
    """A smooth, colourful picture that is unlike any other number's."""
    return cv2.resize(np.random.default_rng(number).integers(0, 256, (6, 8, 3), np.uint8), size)


@cache
def photo(name):
    return cv2.resize(photographs()[name], (640, 480))


def at(seconds, image, camera="/front", **more):
    """A frame at some seconds after START. A number stands for that `picture`."""
    return Frame(
        camera, START + round(seconds * SECOND), picture(image) if isinstance(image, int) else image, **more
    )


def changing(count, first=0, camera="/front"):
    """A different picture every second."""
    return [at(number, number, camera) for number in range(first, first + count)]


def open_memory(model, folder="", read_only=False, **settings):
    values = {"model": str(model), "memory_dir": str(folder), "device": "cpu", "max_tokens": 4, **settings}
    return VisualMemory(Settings(**values), read_only=read_only)


def offsets(result):
    return [round(evidence.offset, 3) for evidence in result.evidence]
