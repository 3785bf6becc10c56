"""Reads print with RapidOCR, and barcodes with zxing-cpp. Both run on a thread of their own."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from shallowstream_ros.boxes import Box
from shallowstream_ros.model.runtime import onnx_runtime
from shallowstream_ros.pictures import shrink
from shallowstream_ros.steps import Steps, T, result_of
from shallowstream_ros.types import Picture

QUICK, THOROUGH = 640, 1280
"""The longest sides at which lines are looked for. Each is then read from the picture's own pixels."""

_MOST_LINES = 100
_LEAST_SCORE = 0.7
_LEAST_SIDE = 32
_SHAPES = "一二三十丨口日目田回"  # what the reader makes of bare edges, frames and shelves
# The other kinds have no check digit, or a weak one, so stripes can pass for them.
_SQUARES = "QRCode,DataMatrix,Aztec,PDF417"
_BARS = "EAN13,UPCA,Code128"
_SETTINGS = {
    "Global.log_level": "error",
    "Global.use_cls": False,
    "Det.limit_type": "max",
    "Det.limit_side_len": THOROUGH,
    "Det.thresh": 0.2,  # low, since a line that is no text is found out when it is read
    "Det.box_thresh": 0.3,
}


class Printed(NamedTuple):
    box: Box
    text: str
    score: float
    code: str = ""
    """The kind of barcode that held it. Empty for print."""


class Ocr:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "reading")

    def lines(self, picture: Picture, side: int) -> Steps[list[Printed] | None]:
        """Return None if nothing in it even looks like text."""
        return self._aside(lambda: self._lines(picture, side))

    def codes(self, picture: Picture) -> Steps[list[Printed]]:
        return self._aside(lambda: _codes(picture))

    def _aside(self, work: Callable[[], T]) -> Steps[T]:
        return (yield from result_of(self._thread.submit(work)))

    @cached_property
    def _engine(self) -> Any:
        onnx_runtime()
        from rapidocr import RapidOCR

        threads = {"EngineConfig.onnxruntime.intra_op_num_threads": torch.get_num_threads()}
        return RapidOCR(params=_SETTINGS | threads)

    def _lines(self, picture: Picture, side: int) -> list[Printed] | None:
        small = shrink(picture, side)
        if min(small.shape[:2]) < _LEAST_SIDE:
            return None
        found = self._engine(cv2.cvtColor(small, cv2.COLOR_RGB2BGR), use_det=True, use_rec=False)
        if found.boxes is None:
            return None
        outlines = found.boxes * np.divide(picture.shape[1::-1], small.shape[1::-1])
        lines = []
        for outline in sorted(outlines.astype(np.float32), key=cv2.contourArea, reverse=True)[:_MOST_LINES]:
            read = self._engine(_straightened(picture, outline), use_det=False, use_rec=True)
            for text, score in zip(read.txts or (), read.scores or (), strict=True):
                if score >= _LEAST_SCORE and any(letter.isalnum() for letter in text.strip(_SHAPES)):
                    lines.append(Printed(_box_around(outline.tolist(), picture), text.strip(), float(score)))
        return lines


def _straightened(picture: Picture, outline: NDArray[np.float32]) -> NDArray[Any]:
    """Cut out a line, whose corners go clockwise from its top left, as BGR. An upright one is laid down."""
    width, height = (max(round(float(np.linalg.norm(outline[0] - outline[at]))), 2) for at in (1, 3))
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    matrix = cv2.getPerspectiveTransform(outline, corners)
    line = cv2.warpPerspective(picture, matrix, (width, height), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
    return cv2.cvtColor(np.rot90(line) if height > 1.5 * width else line, cv2.COLOR_RGB2BGR)


def _codes(picture: Picture) -> list[Printed]:
    """Bars are scanned along rows and columns only, so they are also looked for in a turned copy."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    height, width = grey.shape
    side = round((width + height) / 2**0.5)
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), 45, 1)
    turn[:, 2] += (side - width) / 2, (side - height) / 2
    turned = cv2.warpAffine(grey, turn, (side, side), flags=cv2.INTER_CUBIC)
    codes: list[Printed] = []
    for copy, back, kinds in (
        (grey, np.eye(2, 3), f"{_SQUARES},{_BARS}"),
        (turned, cv2.invertAffineTransform(turn), _BARS),
    ):
        for text, kind, corners in _scanned(copy, kinds):
            # Bars that are barely resolved can be misread with a right check digit, but hardly twice alike.
            part = _box_around(corners.tolist(), copy).grown(0.3).clipped().cut(copy)
            larger = cv2.resize(part, None, fx=1.7, fy=1.7, interpolation=cv2.INTER_CUBIC)
            is_sure = kind in _SQUARES.split(",") or text in [
                again for again, _, _ in _scanned(larger, _BARS)
            ]
            box = _box_around((corners @ back[:, :2].T + back[:, 2]).tolist(), picture)
            if is_sure and not any(
                other.text == text and other.box.grown(0.5).overlap(box) for other in codes
            ):
                codes.append(Printed(box, text, 1.0, kind))
    return codes


def _scanned(grey: NDArray[Any], kinds: str) -> list[tuple[str, str, NDArray[Any]]]:
    """Return each code's text, its kind and its corners."""
    import zxingcpp

    found = []
    for code in zxingcpp.read_barcodes(grey, zxingcpp.barcode_formats_from_str(kinds)):
        at = code.position
        corners = [(one.x, one.y) for one in (at.top_left, at.top_right, at.bottom_right, at.bottom_left)]
        found.append((code.text, code.format.name, np.array(corners)))
    return found


def _box_around(corners: Sequence[Sequence[float]], picture: NDArray[Any]) -> Box:
    ends = np.array([np.min(corners, 0), np.max(corners, 0) + 1]) / picture.shape[1::-1]
    return Box(*ends.ravel().tolist()).clipped()
