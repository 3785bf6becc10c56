"""The algebra of rigid motions, for one or for many at once.

SciPy's rotations cannot serve: they fail while another thread imports torch, as one does when a node starts.
"""

from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shallowstream_ros.types import Pose

Floats: TypeAlias = NDArray[np.float64]

_CONJUGATE = np.array([-1.0, -1.0, -1.0, 1.0])


class Placed(Protocol):
    @property
    def position(self) -> tuple[float, float, float]: ...

    @property
    def orientation(self) -> tuple[float, float, float, float]: ...


@dataclass(frozen=True, eq=False)
class Motion:
    """A rotation, then a translation. With a leading axis, it is that many motions."""

    position: Floats  # [3] or [n, 3]
    orientation: Floats  # unit quaternions as x, y, z, w: [4] or [n, 4]

    @classmethod
    def of(cls, placed: Placed) -> "Motion":
        return cls.from_rows([*placed.position, *placed.orientation])

    @classmethod
    def from_rows(cls, rows: ArrayLike) -> "Motion":
        """Read positions followed by quaternions of any length. One of zeros means no rotation."""
        values = np.array(rows, float)
        orientation = values[..., 3:]
        orientation[..., 3] += ~orientation.any(-1)
        return cls(values[..., :3], _unit(orientation))

    @classmethod
    def none(cls) -> "Motion":
        return cls(np.zeros(3), np.array([0.0, 0.0, 0.0, 1.0]))

    def __getitem__(self, index: Any) -> "Motion":
        return Motion(self.position[index], self.orientation[index])

    def __matmul__(self, inner: "Motion") -> "Motion":
        (x, y, z, w), (a, b, c, d) = self.orientation.T, inner.orientation.T
        product = [
            w * a + x * d + y * c - z * b,
            w * b - x * c + y * d + z * a,
            w * c + x * b - y * a + z * d,
            w * d - x * a - y * b - z * c,
        ]
        return Motion(self.apply(inner.position), np.array(product).T)

    def rows(self) -> Floats:
        return np.concatenate([self.position, self.orientation], -1)

    def pose(self, frame_id: str) -> Pose:
        return Pose(frame_id, tuple(self.position.tolist()), tuple(self.orientation.tolist()))

    def turn(self, vectors: ArrayLike) -> Floats:
        (x, y, z, w), (a, b, c) = self.orientation.T, np.asarray(vectors).T
        i, j, k = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
        return np.array([a + w * i + y * k - z * j, b + w * j + z * i - x * k, c + w * k + x * j - y * i]).T

    def apply(self, points: ArrayLike) -> Floats:
        return self.turn(points) + self.position

    def inverse(self) -> "Motion":
        back = Motion(self.position, self.orientation * _CONJUGATE)
        return Motion(-back.turn(self.position), back.orientation)

    def toward(self, other: "Motion", share: ArrayLike) -> "Motion":
        """Interpolate along the straight line and the shortest arc."""
        share = np.asarray(share)[..., None]
        cosine = (self.orientation * other.orientation).sum(-1, keepdims=True)
        arc = np.maximum(np.arccos(np.minimum(np.abs(cosine), 1.0)), 1e-9)
        nearer = np.where(cosine < 0, -other.orientation, other.orientation)
        orientation = np.sin((1 - share) * arc) * self.orientation + np.sin(share * arc) * nearer
        return Motion(self.position + share * (other.position - self.position), _unit(orientation))

    def apart(self, other: "Motion") -> tuple[Any, Any]:
        """Return the metres and the radians between two motions."""
        cosine = np.minimum(np.abs((self.orientation * other.orientation).sum(-1)), 1.0)
        return np.linalg.norm(self.position - other.position, axis=-1), 2 * np.arccos(cosine)


BODY_TO_OPTICAL = Motion(np.zeros(3), np.array([-0.5, 0.5, -0.5, 0.5]))
"""REP 103: where the axes with z forward and y down are, in those with x forward and z up."""


def between_samples(stamps_ns: NDArray[Any], samples: Motion, wanted_ns: NDArray[Any]) -> Motion:
    """Interpolate samples that are in order of time. The first and the last hold outside them."""
    place = np.interp(wanted_ns, stamps_ns, np.arange(len(stamps_ns)))
    before = place.astype(int)
    return samples[before].toward(samples[np.minimum(before + 1, len(stamps_ns) - 1)], place - before)


def _unit(quaternions: Floats) -> Floats:
    return np.asarray(quaternions / np.sqrt((quaternions * quaternions).sum(-1, keepdims=True)))
