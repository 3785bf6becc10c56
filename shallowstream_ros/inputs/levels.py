"""Deeper pictures to 8 bits, by their content and steadily over time."""

import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.types import SECOND

Scale: TypeAlias = Callable[[NDArray[Any], bool], NDArray[np.uint8]]
"""Takes 8- or 16-bit values, and whether they are grey, which alone may be stretched."""

_OUTLIERS = 0.01  # of the pixels, at each end
_SAMPLES = 10_000
_BAND_ROWS = 256
_MOST_GAIN = 24  # over the sensor's range: 27 K for hundredths of a kelvin, so that noise stays small
_SLACK = 4  # how many times wider than the content a window may stay
_PATIENCE_NS = 10 * SECOND  # for which it may be wider still


class Levels:
    """One camera's window of values. It widens at once and narrows late, so a still scene stays still."""

    def __init__(self) -> None:
        self._window: tuple[float, float] | None = None
        self._suited_ns = 0  # when the window last suited the content
        self._lock = threading.Lock()

    def scale(self, stamp_ns: int, values: NDArray[Any], grey: bool) -> NDArray[np.uint8]:
        if values.dtype == np.uint8:
            return values
        step = max(int((values.size / _SAMPLES) ** 0.5), 1) | 1  # odd, to meet each colour of a mosaic
        samples = np.sort(values[::step, ::step], axis=None)
        outliers = int(_OUTLIERS * samples.size)
        with self._lock:
            low, high = self._follow(stamp_ns, int(samples[outliers]), int(samples[-1 - outliers]), grey)
        table = ((np.arange(2**16) - low) * (256 / (high - low))).clip(0, 255).astype(np.uint8)
        return table.take(values)

    def _follow(self, stamp_ns: int, least: int, most: int, grey: bool) -> tuple[float, float]:
        fresh = _window(least, most, grey)
        low, high = self._window or fresh
        if least < low or most >= high:
            low, high = min(low, fresh[0]), max(high, fresh[1])
        if high - low <= _SLACK * (fresh[1] - fresh[0]):
            self._suited_ns = stamp_ns
        elif abs(stamp_ns - self._suited_ns) > _PATIENCE_NS:
            (low, high), self._suited_ns = fresh, stamp_ns
        self._window = low, high
        return self._window


def to_8_bits(values: NDArray[Any], grey: bool) -> NDArray[np.uint8]:
    """Scale a picture that stands alone."""
    return Levels().scale(0, values, grey)


def stretched(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Spread numbers that have no agreed range over 0 to 255. NaN and infinity are black."""
    finite = np.isfinite(values)
    result = np.zeros(values.shape, np.uint8)
    if not finite.any():
        return result
    known = values[finite]
    low = float(known.min()) / 2  # halves, so that their difference cannot overflow
    span = float(known.max()) / 2 - low or 1.0
    for top in range(0, len(values), _BAND_ROWS):  # in bands, since doubles of a large picture are huge
        rows = slice(top, top + _BAND_ROWS)
        halves = values[rows][finite[rows]].astype(np.float64) / 2
        result[rows][finite[rows]] = np.rint((halves - low) / span * 255)
    return result


def _window(least: int, most: int, grey: bool) -> tuple[float, float]:
    """Return the least of 10, 12, 14 and 16 bits that holds the content, or less if that is mostly empty."""
    bits = max(most.bit_length(), 10)
    full, span = 2 ** (bits + bits % 2), most - least
    if not grey or span * _SLACK >= full:
        return 0.0, float(full)
    width = max(1.25 * span, full / _MOST_GAIN)
    low = least - (width - span) * least / (full - span)  # so a flat picture keeps its brightness
    return low, low + width
