"""A rectangle that keeps its meaning at any size of its picture."""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.types import Picture

Value = TypeVar("Value", bound=np.generic)

_EDGE = 0.006


class Box(NamedTuple):
    """A part of a picture, in shares of its width and height."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def at_edge(self) -> bool:
        """Whether the picture's edge may cut off a part of what it holds."""
        return min(self.left, self.top, 1 - self.right, 1 - self.bottom) < _EDGE

    def share_in(self, other: "Box") -> float:
        """Return the share of its area that lies in another."""
        across = min(self.right, other.right) - max(self.left, other.left)
        down = min(self.bottom, other.bottom) - max(self.top, other.top)
        return max(across, 0) * max(down, 0) / max(self.area, 1e-9)

    def overlap(self, other: "Box") -> float:
        """Return their intersection over their union."""
        shared = self.share_in(other) * self.area
        return shared / max(self.area + other.area - shared, 1e-9)

    def grown(self, share: float) -> "Box":
        """Return it with this share of its size added on every side."""
        across, down = share * self.width, share * self.height
        return Box(self.left - across, self.top - down, self.right + across, self.bottom + down)

    def clipped(self) -> "Box":
        """Return the part of it that is in the picture."""
        return Box(*(min(max(edge, 0.0), 1.0) for edge in self))

    def squared(self, picture: Picture, margin: float) -> "Box":
        """Return a square of the picture around it, `margin` times as large, or as much of that as fits."""
        rows, columns = picture.shape[:2]
        side = margin * max(self.width * columns, self.height * rows)
        width, height = min(side / columns, 1.0), min(side / rows, 1.0)
        left = min(max(self.centre[0] - width / 2, 0.0), 1 - width)
        top = min(max(self.centre[1] - height / 2, 0.0), 1 - height)
        return Box(left, top, left + width, top + height)

    def turned(self, degrees: int) -> "Box":
        """Return where it lies once the picture has been turned clockwise."""
        box = self
        for _ in range(degrees % 360 // 90):
            box = Box(1 - box.bottom, box.left, 1 - box.top, box.right)
        return box

    def cut(self, picture: NDArray[Value]) -> NDArray[Value]:
        height, width = picture.shape[:2]
        left, top = min(int(self.left * width), width - 1), min(int(self.top * height), height - 1)
        right, bottom = max(round(self.right * width), left + 1), max(round(self.bottom * height), top + 1)
        return np.ascontiguousarray(picture[top:bottom, left:right])
