"""Observations, which are the truth, and the things that they make up.

A thing is its observations: its id is the number of the first, and it has no row of its own. So whatever
takes keyframes away takes all that was seen in them. A stay is the part of them at one spot, with one look,
and is numbered likewise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shallowstream_ros.boxes import Box
from shallowstream_ros.geometry import Point
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.types import SECOND

PERSON = "person"
SIGN = "sign"
"""The label of a box that was made of a line of text."""
VISIT_NS = 15 * SECOND
"""A thing that goes unobserved for longer is seen anew. The detector passes over views that add little."""

_SETTLED_NS = 2 * SECOND


@dataclass(frozen=True)
class Crop:
    vector: bytes
    """The glance's, in int8."""
    name: str
    """The common name that it matches best. Empty if it shows no thing."""
    cosine: float
    """With that name."""
    jpeg: bytes = b""
    """Only one that is about to be stored carries it."""


@dataclass(frozen=True)
class Observation:
    """One box in one keyframe."""

    keyframe: Keyframe
    box: Box
    """In the upright picture."""
    label: str = ""
    score: float = 0.0
    """A detector's kind for it, and the chance that it gave. Without a detector, they are empty."""
    on_surface: bool = False
    """Whether the depth showed it standing free on a level surface."""
    position: Point | None = None
    size: tuple[float, float] = (0.0, 0.0)
    """The box's width and height in metres, at the position."""
    crop: Crop | None = None
    thing: int = 0
    stay: int = 0
    number: int = 0

    @property
    def length(self) -> float:
        """Its longer side in metres, or 0 where there is no depth or the picture's edge cuts it."""
        return max(self.size) if self.position and not self.box.at_edge else 0.0

    @property
    def pixels(self) -> float:
        """The side of a square of as many of the camera's pixels."""
        return float(np.sqrt(self.box.area * self.keyframe.width * self.keyframe.height))


@dataclass(frozen=True)
class Absence:
    """A clear view of a stay's spot, without the thing."""

    stay: int
    keyframe: Keyframe
    box: Box
    later: bool = True
    """Whether it comes after all of the stay's observations."""


@dataclass(frozen=True)
class Lesson:
    """What a user has said of a thing."""

    name: str = ""
    note: str = ""
    rejected: tuple[str, ...] = ()
    """The names that are not its own."""


@dataclass(frozen=True)
class Track:
    """A thing, by some of its observations."""

    id: int
    observations: list[Observation]
    """In order of time, as are the next two."""
    crops: list[Observation]
    """Those of its last stay that have a crop, whether they are among the others or not."""
    absences: list[Absence]
    lesson: Lesson = Lesson()

    @property
    def last(self) -> Observation:
        return self.observations[-1]

    @property
    def gone(self) -> bool:
        return bool(self.after(self.last.stay))

    @cached_property
    def is_person(self) -> bool:
        return any(one.label == PERSON for one in self.observations)

    @property
    def stands_free(self) -> bool:
        """Whether the depth has shown it, more than once, alone on a level surface."""
        return sum(one.on_surface for one in self.observations) > 1

    @cached_property
    def visits(self) -> list[list[Observation]]:
        visits = [[self.observations[0]]]
        for one in self.observations[1:]:
            before = visits[-1][-1]
            if one.stay != before.stay or not in_one_visit(before.keyframe, one.keyframe):
                visits.append([])
            visits[-1].append(one)
        return visits

    @cached_property
    def position(self) -> Point | None:
        return position_of([self.last] if self.is_person else self.visits[-1])

    @cached_property
    def size(self) -> tuple[float, float]:
        sizes = [one.size for one in _whole(self.visits[-1])] or [(0.0, 0.0)]
        width, height = np.median(sizes, 0).tolist()
        return width, height

    def during(self, stay: int) -> list[Observation]:
        return [one for one in self.observations if one.stay == stay]

    def before(self, stay: int) -> list[Absence]:
        """Return the views that show that it came to a stay's spot, if there are enough."""
        return _if_enough([one for one in self.absences if one.stay == stay and not one.later])

    def after(self, stay: int) -> list[Absence]:
        """Return the views that show that it left a stay's spot, if there are enough."""
        return _if_enough([one for one in self.absences if one.stay == stay and one.later])


def in_one_visit(one: Keyframe, other: Keyframe) -> bool:
    between_ns = max(one.offset_ns - other.end_ns, other.offset_ns - one.end_ns)
    return one.run == other.run and between_ns <= VISIT_NS


def is_settled(keyframe: Keyframe) -> bool:
    """Tell whether its view lasted: the camera stood still, and nothing moved in front of it."""
    return keyframe.last_seen_ns - keyframe.stamp_ns >= _SETTLED_NS


def are_enough(views: Sequence[Keyframe]) -> bool:
    """One passing view can mislead, so a change needs two, or one that lasted."""
    return len(views) > 1 or any(map(is_settled, views))


def position_of(observations: Sequence[Observation]) -> Point | None:
    if not (placed := _whole(observations)):
        return None
    x, y, z = np.median([one.position for one in placed if one.position], 0).tolist()
    return x, y, z


def best_view(observations: Sequence[Observation]) -> Observation:
    return max(observations, key=lambda one: (bool(one.crop), not one.box.at_edge, one.pixels))


def _if_enough(absences: list[Absence]) -> list[Absence]:
    return absences if are_enough([one.keyframe for one in absences]) else []


def _whole(observations: Sequence[Observation]) -> list[Observation]:
    """Return those with a position, and of those the ones that no edge cuts, if there are any."""
    placed = [one for one in observations if one.position]
    return [one for one in placed if not one.box.at_edge] or placed
