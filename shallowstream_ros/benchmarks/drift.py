"""Measures how far the tower's shortcuts stray from a whole pass, keyframe after keyframe."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from shallowstream_ros.errors import InputError
from shallowstream_ros.model.backbone import Backbone
from shallowstream_ros.steps import finish
from shallowstream_ros.types import Picture

_PARTS = 4


@dataclass(frozen=True)
class Drift:
    """An error is the distance between the two outputs, over the length of the whole pass's."""

    keyframes: int
    error_by_quarter: list[float]
    worst_error: float
    step_between_keyframes: float
    """The mean of the same distance between one keyframe's whole pass and the next's, for scale."""


def measure_drift(backbone: Backbone, pictures: Iterable[Picture]) -> Drift:
    errors, steps, last = [], [], None
    for picture in pictures:
        pixels = [backbone.prepare(picture)]
        whole, short = (finish(backbone.encode(pixels, cameras))[0].tokens for cameras in ((), ("drift",)))
        errors.append(float((short - whole).norm() / whole.norm()))
        if last is not None and last.shape == whole.shape:
            steps.append(float((last - whole).norm() / whole.norm()))
        last = whole
    if len(errors) < _PARTS:
        raise InputError(f"measuring drift needs at least {_PARTS} seconds of footage")
    quarters = [float(part.mean()) for part in np.array_split(np.array(errors), _PARTS)]
    return Drift(len(errors), quarters, max(errors), float(np.mean(steps)))
