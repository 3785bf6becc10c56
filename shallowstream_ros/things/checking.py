"""Looks at a thing's spot in another shot: by range where both have some, and otherwise by the picture."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from torch import Tensor

from shallowstream_ros.boxes import Box
from shallowstream_ros.encoders.glance import GlanceEncoder
from shallowstream_ros.encoders.names import Names, kinds
from shallowstream_ros.geometry import Point, View
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.tracks import Observation
from shallowstream_ros.things import seeing_past
from shallowstream_ros.things.alignment import found_near
from shallowstream_ros.things.naming import A_PERSON
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.shots import Shot

CROP_MARGIN = 1.3
"""A crop's side, against its box's."""

# Blurred crops all have high cosines, so what a crop loses of its match with the thing's name counts too.
_NAME_WEIGHT = 2.0
_SAME = 0.17  # of 1 less the cosine of two crops, plus that loss
_DIFFERENT = 0.24
_REPLACED = 0.32
_SAME_SIDE = math.radians(30)
_SEEN_PAST = 0.6  # shares: of a thing's own depth
_UNCHANGED = 0.04  # of its box's pixels, that may differ for it to be there
_CHANGED = 0.15  # and that must, for it to have gone
_COVERED = 0.35  # of its surroundings, that differ when something larger hides it
_WHOLLY_COVERED = 0.7
_IN_VIEW = 0.9  # of its box
_NEAR_ENOUGH = 0.7  # of its size in the picture that it is compared with
_IN_FRONT = 0.15  # metres
_LEAST_PIXELS = 20
_DARK = 25  # grey levels


class Finding(Enum):
    THERE = auto()
    EMPTY = auto()
    OTHER = auto()
    """By range something fills the spot, and it looks like something else."""
    UNCLEAR = auto()
    """It was looked at, and nothing follows."""


@dataclass(frozen=True)
class Check:
    finding: Finding
    box: Box
    """The spot, in the upright picture that was looked at."""
    by_range: bool = False


class _Spot(NamedTuple):
    """What range says of a thing's spot in another shot."""

    box: Box
    is_empty: bool
    is_alike: bool
    """Whether it is in plain view, from much the same side and distance."""


@dataclass(frozen=True)
class Checker:
    glance: GlanceEncoder
    names: Names
    places: Places

    def check(self, one: Observation, source: Shot, target: Shot) -> Steps[Check | None]:
        """`source` is the observation's shot. None means out of view, hidden, too far or too dark."""
        if not self._has_range(one, source, target):
            return (yield from self._by_picture(one, source, target))
        spot = _spot(one, source, target)
        if spot is None or not (spot.is_empty or spot.is_alike):
            return None
        unlikeness, _ = yield from self._compared(one, source, spot.box, target)
        if spot.is_empty:
            return Check(Finding.EMPTY if unlikeness > _SAME else Finding.UNCLEAR, spot.box, True)
        if unlikeness > _REPLACED:
            return Check(Finding.OTHER, spot.box, True)
        return Check(Finding.THERE if unlikeness < _SAME else Finding.UNCLEAR, spot.box, True)

    def confirm(self, one: Observation, source: Shot, target: Shot) -> Check | None:
        """Find a thing by its range and its very pixels, which takes no glance. None proves nothing."""
        spot = _spot(one, source, target) if self._has_range(one, source, target) else None
        if spot is None or spot.is_empty or not spot.is_alike:
            return None
        box = found_near(source.features, one.box, target.features, spot.box)
        return Check(Finding.THERE, box, True) if box else None

    def _has_range(self, one: Observation, source: Shot, target: Shot) -> bool:
        frames = source.keyframe.evidence(), target.keyframe.evidence()
        return bool(one.position and source.view and target.view) and self.places.comparable(*frames)

    def _by_picture(self, one: Observation, source: Shot, target: Shot) -> Steps[Check | None]:
        if (alignment := target.aligned(source)) is None:
            return None
        spot = alignment.moved(one.box)
        box = spot.clipped()
        is_as_near = _NEAR_ENOUGH**2 < box.area / one.box.area < _NEAR_ENOUGH**-3
        if spot.share_in(box) < _IN_VIEW or not is_as_near or not _is_clear(box, target):
            return None
        inside, around = alignment.changed(box)
        if alignment.is_still and inside < _UNCHANGED:
            return Check(Finding.THERE, box)
        shifted = None if alignment.is_still else alignment.found_near(one.box)
        # One dark blob passes for another, so where the spot has plainly changed, a glance must agree.
        if shifted and (
            inside <= _CHANGED or (yield from self._compared(one, source, shifted, target))[0] < _DIFFERENT
        ):
            return Check(Finding.THERE, shifted)
        if inside < _UNCHANGED or around > _WHOLLY_COVERED or not alignment.is_close(box):
            return None
        unlikeness, in_its_place = yield from self._compared(one, source, box, target)
        if in_its_place in kinds()[A_PERSON] or (in_its_place and around > _COVERED):
            return None
        if unlikeness > _DIFFERENT and inside > _CHANGED:
            return Check(Finding.EMPTY, box)
        return Check(Finding.THERE if unlikeness < _SAME else Finding.UNCLEAR, box)

    def _compared(self, one: Observation, source: Shot, box: Box, target: Shot) -> Steps[tuple[float, str]]:
        """Return how unlike the thing its spot now looks, and the likeliest name for what is there."""
        then, now = yield from self._vectors((one.box, source), (box, target))
        name, cosine = self.names.likeliest(then, one.length)
        loss = cosine - self.names.cosine(now, name, one.length) if name else 0.0
        return 1 - float(then @ now) + _NAME_WEIGHT * loss, self.names.likeliest(now, 0.0)[0]

    def _vectors(self, *spots: tuple[Box, Shot]) -> Steps[list[Tensor]]:
        vectors = []
        for box, shot in spots:
            if box not in shot.vectors:
                crop = box.squared(shot.picture, CROP_MARGIN).cut(shot.picture)
                (shot.vectors[box],) = yield from self.glance.crop_vectors([crop])
            vectors.append(shot.vectors[box])
        return vectors


def _spot(one: Observation, source: Shot, target: Shot) -> _Spot | None:
    position, size = one.position, max(one.size)
    assert position and source.view and target.view and target.surfaces
    then, now = source.view.project(position), target.view.project(position)
    if then is None or now is None or now[2] > seeing_past.REACH:
        return None
    whole = box_at(target.view, now, one.size, target.keyframe.rotation)
    box = whole.clipped()
    if not _is_clear(box, target):
        return None
    as_taken = one.box.turned(-source.keyframe.rotation)
    is_empty = target.surfaces.is_empty(position, size, one.on_surface) or (
        seeing_past.share_seen_past(source.view, target.view, as_taken, then[2], size) > _SEEN_PAST
    )
    clearance = target.view.clearance(position, box.width * target.view.optics.width / 4)
    is_alike = (
        clearance is not None
        and clearance > -_IN_FRONT - size / 2
        and _angle(source.view, target.view, position) < _SAME_SIDE
        and then[2] > _NEAR_ENOUGH * now[2]
        and whole.share_in(box) > _IN_VIEW
    )
    return _Spot(box, is_empty, is_alike)


def box_at(view: View, pixel: tuple[float, float, float], size: tuple[float, float], rotation: int) -> Box:
    """Return the upright box of a thing of this size, at a pixel and a depth."""
    (u, v, depth), optics = pixel, view.optics
    width, height = size[::-1] if rotation % 180 else size
    across, down = width / 2 * optics.fx / depth, height / 2 * optics.fy / depth
    corners = np.divide([u - across, v - down, u + across, v + down], [optics.width, optics.height] * 2)
    return Box(*corners.tolist()).turned(rotation)


def _is_clear(box: Box, shot: Shot) -> bool:
    side = max(box.width * shot.keyframe.width, box.height * shot.keyframe.height)
    return side >= _LEAST_PIXELS and box.squared(shot.picture, 2.0).cut(shot.picture).mean() > _DARK


def _angle(one: View, other: View, position: Point) -> float:
    """Return the radians between the directions from which two views see a position."""
    first, second = (view.motion.position - position for view in (one, other))
    return math.atan2(float(np.linalg.norm(np.cross(first, second))), float(first @ second))
