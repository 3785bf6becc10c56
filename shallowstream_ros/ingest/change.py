"""The test that picks keyframes: has any part of the view really changed?"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.types import Picture

_CELLS = 64  # a side; a 3x3 patch of cells is a fifth of a percent of the view
_VISIBLE = 12.0  # grey levels
_GAINS = (0.6, 1.7)  # exposure changes past these, such as a light going out, count as changes
_MOST_SHIFT = 40.0
_MOST_BANDING = 15.0


@dataclass(frozen=True)
class Sketch:
    """A frame, averaged down far enough that sensor noise is gone."""

    cells: NDArray[np.float32]  # [rows, columns, 3]
    clipped: NDArray[np.bool_]  # the cells that hold a blown highlight
    sharpness: float

    @classmethod
    def of(cls, picture: Picture) -> "Sketch":
        # Sampling and then averaging whole blocks is several times faster than one general area resize.
        sampled = cv2.resize(picture, (4 * _CELLS, 4 * _CELLS), interpolation=cv2.INTER_LINEAR)
        cells = cv2.resize(sampled, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA).astype(np.float32)
        edges = cv2.Laplacian(cv2.cvtColor(sampled, cv2.COLOR_RGB2GRAY), cv2.CV_16S)
        highlights = cv2.threshold(sampled, 245, 255, cv2.THRESH_BINARY)[1]
        clipped = cv2.resize(highlights, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA) > 0
        return cls(cells, clipped, float(cv2.meanStdDev(edges)[1][0, 0]))

    def differs_from(self, reference: "Sketch") -> bool:
        """Look for a local change that exposure, flicker and noise do not explain."""
        old, new = reference.cells, self.cells
        expected = _exposed_like(old, new)
        # A cell with a blown highlight follows the exposure only in part.
        partly = new.clip(np.minimum(old, expected), np.maximum(old, expected))
        residual = new - np.where(self.clipped | reference.clipped, partly, expected)
        # Mains flicker under a rolling shutter shifts whole rows by a little.
        banding = np.median(residual[:, ::4, 1], axis=1).clip(-_MOST_BANDING, _MOST_BANDING)
        local = np.abs(cv2.blur(residual - banding[:, None, None], (3, 3)))
        noise = min(float(np.median(local[::4, ::4])), 3.0)
        return float(local.max()) > _VISIBLE + 3 * noise


def _exposed_like(old: NDArray[np.float32], new: NDArray[np.float32]) -> NDArray[np.float32]:
    """Give `old` the gain and black level that fit `new` best, judged where neither is clipped."""
    x, y = old[::2, ::2].ravel(), new[::2, ::2].ravel()
    usable = (np.minimum(x, y) > 3) & (np.maximum(x, y) < 245)
    if usable.sum() < 32:
        return old
    x, y = x[usable], y[usable]
    centred = x - x.mean()
    # The prior of a plain gain decides where the view is too flat to tell a gain from a shift.
    prior = 4.0 * len(x)
    gain = np.clip((centred @ y + prior * y.mean() / x.mean()) / (centred @ centred + prior), *_GAINS)
    shift = np.clip(y.mean() - gain * x.mean(), -_MOST_SHIFT, _MOST_SHIFT)
    return (old * np.float32(gain) + np.float32(shift)).clip(0, 255)
