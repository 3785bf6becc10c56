"""Synthetic footage, made from the packaged photographs and delivered as JPEG, as a camera would."""

from functools import partial

import cv2
import numpy as np

from shallowstream_ros.inputs.camera import decode_image
from shallowstream_ros.inputs.photographs import photographs
from shallowstream_ros.inputs.records import CompressedImage
from shallowstream_ros.store.images import encode_jpeg
from shallowstream_ros.types import SECOND, Frame, Picture

RATE = 5
_SIZE = (640, 480)
_NOISE = 4.0  # grey levels


def still_scene(seconds: int) -> list[Frame]:
    """A fixed camera on an unchanging scene, with fresh sensor noise in every frame."""
    scene = cv2.resize(photographs()["motorcycle"], _SIZE)
    noise = np.empty(scene.shape, np.int16)
    cv2.setRNGSeed(0)

    def noisy() -> Picture:
        cv2.randn(noise, np.zeros(3), np.full(3, _NOISE))
        return np.asarray((scene + noise).clip(0, 255), np.uint8)

    return [_frame(number, noisy()) for number in range(seconds * RATE)]


def panning(seconds_each: int) -> list[Frame]:
    """A camera that never stops moving, across one photograph after another."""
    frames: list[Frame] = []
    for photo in list(photographs().values())[:6]:
        wide = cv2.resize(photo, (_SIZE[0] * 3 // 2, _SIZE[1] * 3 // 2))
        for left in np.linspace(0, _SIZE[0] // 2, seconds_each * RATE).astype(int):
            frames.append(
                _frame(len(frames), np.array(wide[left // 2 :, left:][: _SIZE[1], : _SIZE[0]], np.uint8))
            )
    return frames


def _frame(number: int, picture: Picture) -> Frame:
    stamp_ns = number * SECOND // RATE
    data = np.frombuffer(encode_jpeg(picture, (max(_SIZE), 10**7), qualities=(90,)), np.uint8)
    return Frame("camera", stamp_ns, partial(decode_image, CompressedImage(stamp_ns, "camera", "jpeg", data)))
