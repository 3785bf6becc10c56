"""The boxes in a keyframe that may hold things, from a detector and the depth, with their positions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from shallowstream_ros.boxes import Box
from shallowstream_ros.encoders.names import usual_lengths
from shallowstream_ros.geometry import View
from shallowstream_ros.language.naming import with_article
from shallowstream_ros.lenses import directions
from shallowstream_ros.model.detr import Detr
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.tracks import PERSON, Observation
from shallowstream_ros.types import Detection, Picture

Seen = TypeVar("Seen", bound=Observation)

_LEAST_SCORE = 0.5
_SAME_BOX = 0.6  # the overlap from which two of a detector's boxes hold one thing
_SAME_OUTLINE = 0.3  # the same, for a detector's box and the depth's
_LEAST_PIXELS = 12  # a side
_MOST_BOXES = 64
_MOST_PARTS = 4
_TOO_SMALL = 4  # times, for the kind that the detector gave it
_FARTHEST = 8.0  # metres


def detected(detector: Detr, keyframe: Keyframe, picture: Picture) -> Steps[list[Observation]]:
    """A box counts by the chance that it holds anything, since the detector knows only a few kinds."""
    boxes, chances = yield from detector.detect(picture)
    found = []
    for box, row in zip(boxes.tolist(), chances, strict=True):
        if row.sum() >= _LEAST_SCORE:
            found.append(
                Observation(keyframe, Box(*box), detector.kinds[int(row.argmax())], float(row.max()))
            )
    return _distinct(found)


def given(keyframe: Keyframe, detections: Sequence[Detection]) -> list[Observation]:
    """Take the boxes of the robot's own detector, which has applied its own threshold."""
    found = []
    for one in detections:
        left, top, width, height = (
            one.region.x_offset,
            one.region.y_offset,
            one.region.width,
            one.region.height,
        )
        corners = np.divide([left, top, left + width, top + height], [keyframe.width, keyframe.height] * 2)
        box = Box(*corners.clip(0, 1).tolist()).turned(keyframe.rotation)
        score = min(max(one.score, 0.0), 1.0) if math.isfinite(one.score) else 0.0
        found.append(Observation(keyframe, box, " ".join(one.label.lower().replace("_", " ").split()), score))
    return _distinct(found)


def with_standing(found: list[Observation], keyframe: Keyframe, standing: Sequence[Box]) -> list[Observation]:
    """Add what the depth proposes, unless it is a detected thing, a part of one, or several together."""
    found, added = list(found), []
    for box in (box.turned(keyframe.rotation) for box in standing):
        alike = [at for at, one in enumerate(found) if one.box.overlap(box) >= _SAME_OUTLINE]
        for at in alike:
            found[at] = replace(found[at], on_surface=True)
        holds = any(one.box.share_in(box) > 0.8 for one in found)
        is_part = any(box.share_in(one.box) > 0.8 and box.area > one.box.area / 8 for one in found)
        if not (alike or holds or is_part or box.at_edge):
            added.append(Observation(keyframe, box, on_surface=True))
    return found + added


def with_differing(found: list[Observation], keyframe: Keyframe, parts: Sequence[Box]) -> list[Observation]:
    """Add the parts that differ from another view, unless a box that is about as large holds them already."""
    added = [
        Observation(keyframe, part)
        for part in parts[:_MOST_PARTS]
        if not any(_explains(one, part) for one in found)
    ]
    return found + added


def besides(found: list[Observation], stored: Sequence[Observation]) -> list[Observation]:
    """Leave out what an earlier search of the same keyframe has found."""
    return [one for one in found if all(one.box.overlap(other.box) < _SAME_OUTLINE for other in stored)]


def placed(found: list[Seen], view: View | None) -> list[Seen]:
    return [_placed(one, view) for one in found] if view else found


def _placed(one: Seen, view: View) -> Seen:
    """Give it the position of the nearer part of its middle, since the rest of a box is often background."""
    if view.depth is None:
        return one
    box, optics, (rows, columns) = one.box.turned(-one.keyframe.rotation), view.optics, view.depth.shape
    (x, y), across, down = box.centre, box.width / 4, box.height / 4
    middle = view.depth[
        int((y - down) * rows) : math.ceil((y + down) * rows),
        int((x - across) * columns) : math.ceil((x + across) * columns),
    ]
    known = middle[middle <= _FARTHEST]
    ray = directions(optics, x * optics.width - 0.5, y * optics.height - 0.5)
    if known.size <= middle.size / 5 or ray[2] < 0.01:
        return one
    depth = float(np.quantile(known, 0.35))
    size = box.width * optics.width / optics.fx * depth, box.height * optics.height / optics.fy * depth
    ahead, beside, above = view.motion.apply(ray * depth / ray[2]).tolist()
    upright = size[::-1] if one.keyframe.rotation % 180 else size
    if max(size) < usual_lengths().get(with_article(one.label or "thing"), 0.0) / _TOO_SMALL:
        one = replace(one, label="", score=min(one.score, _LEAST_SCORE))  # a drill is no person
    return replace(one, position=(ahead, beside, above), size=upright)


def _explains(one: Observation, part: Box) -> bool:
    """A person also explains what lies beside them, such as a shadow, unless that is far larger."""
    box = one.box
    if one.label == PERSON and box.overlap(part) and box.area > part.area / 4:
        return True
    return box.overlap(part) >= _SAME_OUTLINE or (part.share_in(box) > 0.6 and part.area > box.area / 8)


def _distinct(found: list[Observation]) -> list[Observation]:
    kept: list[Observation] = []
    for one in sorted(found, key=lambda one: -one.score):
        is_new = all(one.box.overlap(other.box) < _SAME_BOX for other in kept)
        if one.box.width > 0 and one.box.height > 0 and one.pixels >= _LEAST_PIXELS and is_new:
            kept.append(one)
        if len(kept) == _MOST_BOXES:
            break
    return kept
