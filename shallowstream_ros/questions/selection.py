"""Chooses evidence among the hits, and marks the part of each frame that matched."""

from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np
import torch
from torch import Tensor

from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.types import Evidence, Region

T = TypeVar("T")

_VARIETY = 0.1
_RELEVANT = 0.9  # of the best score; a weaker hit only distracts the model


def diverse(scores: Sequence[float], descriptors: Tensor, count: int) -> list[int]:
    """Keep the first hit, then add those that are relevant and unlike the ones already chosen."""
    relevance = 1 + (torch.tensor(scores) - scores[0]) / max(abs(scores[0]), 1e-9)
    open_to_choice = relevance >= _RELEVANT
    chosen = [0]
    while len(chosen) < count:
        open_to_choice[chosen[-1]] = False
        if not open_to_choice.any():
            break
        worth = relevance - _VARIETY * (descriptors @ descriptors[chosen].T).amax(1)
        chosen.append(int(worth.masked_fill(~open_to_choice, -torch.inf).argmax()))
    return chosen


def spread(items: Sequence[T], count: int) -> list[T]:
    """Return up to `count` items at even steps, with the last one always among them."""
    places = np.linspace(len(items) - 1, 0, min(count, len(items))).round().astype(int)
    return [items[place] for place in places[::-1]]


def matching_region(probe: Probe, keys: Tensor, grid: tuple[int, int], frame: Evidence) -> Region:
    """Box the connected tokens around the best-matching one, in the camera's own pixels."""
    heat = (keys[: grid[0] * grid[1]] @ probe.vectors.T @ probe.weights).view(grid).numpy()
    # Single tokens of background often carry the whole picture's meaning, and smoothing evens them out.
    heat = cv2.GaussianBlur(heat, (3, 3), 0.8, borderType=cv2.BORDER_REFLECT)
    heat = np.rot90(heat, frame.rotation // 90)
    warm = heat >= (heat.max() + np.median(heat)) / 2
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(warm, np.uint8))
    left, top, across, down = boxes[labels.ravel()[heat.argmax()], :4].tolist()
    rows, columns = heat.shape
    x, y = left * frame.width // columns, top * frame.height // rows
    right, bottom = -(-(left + across) * frame.width // columns), -(-(top + down) * frame.height // rows)
    return Region(x, y, right - x, bottom - y)
