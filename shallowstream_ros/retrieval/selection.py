"""Chooses evidence among the hits, and marks the part of each frame that matched."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shallowstream_ros.boxes import Box
from shallowstream_ros.encoders.base import same_scene
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.types import SECOND, Evidence, Region

T = TypeVar("T")

_VARIETY = 0.1
_RELEVANT = 0.9  # of the best score; a weaker hit only distracts the model
_MOMENT_NS = 6 * SECOND
_FINER = 4


def region_of(box: Box, frame: Evidence) -> Region:
    """Turn a part of the upright picture into the camera's pixels."""
    left, top, right, bottom = box.turned(-frame.rotation)
    x, y = round(left * frame.width), round(top * frame.height)
    return Region(x, y, max(round(right * frame.width) - x, 1), max(round(bottom * frame.height) - y, 1))


def box_of(frame: Evidence) -> Box:
    """Return a frame's region as a part of its upright picture."""
    at = frame.region
    corners = at.x_offset, at.y_offset, at.x_offset + at.width, at.y_offset + at.height
    return Box(*np.divide(corners, [frame.width, frame.height] * 2).tolist()).turned(frame.rotation)


def around_region(frame: Evidence, side: float) -> Box:
    """Return a part of the upright picture, with this share of each side, around the frame's region."""
    region = frame.region
    x, y = (
        (region.x_offset + region.width / 2) / frame.width,
        (region.y_offset + region.height / 2) / frame.height,
    )
    left, top = (min(max(centre - side / 2, 0), 1 - side) for centre in (x, y))
    return Box(left, top, left + side, top + side).turned(frame.rotation)


def diverse(scores: Sequence[float], descriptors: Tensor, count: int, varied: bool = True) -> list[int]:
    """Keep the first hit, then add those that are relevant and, if `varied`, unlike those already chosen."""
    variety = _VARIETY if varied else 0.0
    relevance = 1 + (torch.tensor(scores) - scores[0]) / max(abs(scores[0]), 1e-9)
    open_to_choice = relevance >= _RELEVANT
    chosen = [0]
    while len(chosen) < count:
        open_to_choice[chosen[-1]] = False
        if not open_to_choice.any():
            break
        worth = relevance - variety * (descriptors @ descriptors[chosen].T).amax(1)
        chosen.append(int(worth.masked_fill(~open_to_choice, -torch.inf).argmax()))
    return chosen


def spread(items: Sequence[T], count: int) -> list[T]:
    """Return up to `count` items at even steps, with the last one always among them."""
    places = np.linspace(len(items) - 1, 0, min(count, len(items))).round().astype(int)
    return [items[place] for place in places[::-1]]


def distinct_first(
    ranked: Sequence[Keyframe], describe: Callable[[list[int]], Tensor], unrelated: float, count: int
) -> list[int]:
    """Return `count` ids in their order, but with each that repeats an earlier one's moment at the back."""
    summary = cache(lambda key: describe([key])[0])

    def repeats(frame: Keyframe, kept: Keyframe) -> bool:
        if (frame.source, frame.camera) != (kept.source, kept.camera):
            return False
        if abs(frame.offset_ns - kept.offset_ns) >= _MOMENT_NS:
            return False
        if frame.event == kept.event:
            return True
        ours, theirs = summary(frame.id), summary(kept.id)
        return ours.shape == theirs.shape and same_scene(float(ours @ theirs), unrelated)

    distinct: list[Keyframe] = []
    repeated: list[Keyframe] = []
    for frame in ranked:
        if len(distinct) < count:
            (repeated if any(repeats(frame, kept) for kept in distinct) else distinct).append(frame)
    return [frame.id for frame in (*distinct, *repeated)][:count]


def matching_region(heat: NDArray[np.float32], frame: Evidence) -> Region:
    """Box the warm part of a grid over the upright picture, in the camera's pixels, centred on its peak."""
    # A single patch of background can carry the whole picture's meaning, which its neighbours even out.
    smooth = np.ascontiguousarray(np.rot90(heat + cv2.blur(heat, (3, 3)), frame.rotation // 90))
    fine = cv2.resize(smooth, None, fx=_FINER, fy=_FINER, interpolation=cv2.INTER_CUBIC)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(
        (fine >= (fine.max() + np.median(fine)) / 2).astype(np.uint8)
    )
    row, column = np.unravel_index(fine.argmax(), fine.shape)
    across, down = boxes[labels[row, column], 2:4].tolist()

    def span(peak: int, extent: int, cells: int, pixels: int) -> tuple[int, int]:
        centre = (peak + 0.5) / cells * pixels
        half = min(extent / cells * pixels / 2, centre, pixels - centre)
        return round(centre - half), max(1, round(centre + half) - round(centre - half))

    x, width = span(int(column), across, fine.shape[1], frame.width)
    y, height = span(int(row), down, fine.shape[0], frame.height)
    return Region(x, y, width, height)
