"""Other views of the same spot, and what they say of a thing that was seen there."""

import math
from dataclasses import dataclass, replace

import numpy as np

from shallowstream_ros.boxes import Box
from shallowstream_ros.language.replies import offset_at
from shallowstream_ros.retrieval.frames import FramesInUse
from shallowstream_ros.retrieval.scoring import Scoring
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.events import following
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.passes import compared_with_any
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.tracks import in_one_visit
from shallowstream_ros.things.alignment import Alignment, Features, align
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.positions import Positions
from shallowstream_ros.things.second_look import SURE, Look, SecondLook, Target
from shallowstream_ros.types import SECOND, Evidence, Sighting

_CHUNK = 512
_MOST_ALIGNED = 4
_ALIKE_NS = 2 * SECOND
_MIDDLE = Box(0.2, 0.2, 0.8, 0.8)
_SAME_FRAMING = 0.7  # the overlap of two pictures' middles
_MOST_WITHOUT_POSES = 512  # keyframes that are compared by their looks


@dataclass(frozen=True)
class Tolerance:
    """How far apart two poses may be, for their views to count as alike."""

    metres: float
    radians: float


SAME_VISIT = Tolerance(1.0, math.radians(30))
"""Near enough for two pictures to be lined up."""
_SAME_VIEW = Tolerance(0.3, math.radians(10))  # what was in one picture should be in the other


@dataclass(frozen=True)
class Revisits:
    """Serves one request."""

    store: Store
    scoring: Scoring
    second_look: SecondLook
    positions: Positions
    places: Places
    in_use: FramesInUse

    def later_views(self, frame: Keyframe) -> Steps[list[Keyframe]]:
        """Return the camera's later views from a like pose, the latest first.

        Without a pose, it is only the latest that shows the same.
        """
        like = []
        if frame.pose:
            ids = self.places.keyframes_around(frame.pose, frame.run, _SAME_VIEW.metres)
            for start in range(0, len(ids), _CHUNK):
                yield None
                for view in self.store.keyframes(ids[start : start + _CHUNK]):
                    is_later = view.offset_ns > frame.offset_ns and view.camera == frame.camera
                    if is_later and is_within(frame, view, _SAME_VIEW):
                        like.append(view)
            return like[::-1]
        views = following(self.store, frame, True, _MOST_WITHOUT_POSES)[::-1]
        cosines = self.scoring.same_scene_cosines(frame.id, [view.id for view in views])
        alike = [view for view in views if view.id in cosines]
        best = sorted(alike, key=lambda view: -cosines[view.id])[:_MOST_ALIGNED]
        paired = compared_with_any(
            self.store, frame.camera, frame.offset_ns - _ALIKE_NS, frame.offset_ns + _ALIKE_NS
        )
        candidates = {*alike[:_MOST_ALIGNED], *best, *self.store.keyframes(paired[-2 * _MOST_ALIGNED :])}
        if (picture := self.store.picture(frame.id)) is None:
            return []
        features = Features(picture)
        # One corridor looks much the same all along, so the pictures must line up.
        for view in sorted(candidates, key=lambda view: -view.offset_ns):
            yield None
            other = self.store.picture(view.id)
            alignment = None if other is None else align(features, Features(other))
            if alignment and (
                alignment.is_still or (_frames_alike(alignment) and not in_one_visit(frame, view))
            ):
                return [view]
        return []

    def last_look(self, sighting: Sighting, target: Target) -> Steps[Look | None]:
        """Look for a thing in the newest view of its spot. None means that it has had none since."""
        if empty := (yield from self.positions.gone_in(sighting, target)):
            return Look(-SURE, empty)
        end_offset_ns = offset_at(sighting.evidence, sighting.end_ns) * SECOND
        for seen in self.store.keyframes([sighting.evidence.id]):
            views = yield from self.later_views(seen)
            if views and views[0].offset_ns > end_offset_ns:
                self.in_use.add([views[0].evidence()])
                look = yield from self.second_look.check(target, views[0].evidence())
                # A check would have found the spot empty, so the thing is rather hidden than gone.
                is_checked = sighting.position or sighting.thing
                return look._replace(logit=max(look.logit, -SURE / 2)) if is_checked else look
        return None

    def last_frame(self, sighting: Sighting, target: Target) -> Evidence:
        """Return the last frame of a sighting, with the thing marked."""
        best = sighting.evidence
        if best.last_seen_ns >= sighting.end_ns:
            return best
        last = self.store.ids(
            "camera = ? AND run = ? AND stamp_ns BETWEEN ? AND ?",
            best.camera,
            best.run,
            best.stamp_ns,
            sighting.end_ns,
        )
        for keyframe in self.store.keyframes(last[-1:]):
            return self.scoring.marked(target.text, replace(keyframe.evidence(), score=best.score))
        return best


def _frames_alike(alignment: Alignment) -> bool:
    return alignment.is_close() and alignment.moved(_MIDDLE).overlap(_MIDDLE) > _SAME_FRAMING


def apart(one: Keyframe, other: Keyframe) -> tuple[float, float]:
    """Return the metres and the radians between two poses."""
    if one.pose is None or other.pose is None:
        return math.inf, math.inf
    cosine = min(abs(float(np.dot(one.pose.orientation, other.pose.orientation))), 1.0)
    return math.dist(one.pose.position, other.pose.position), 2 * math.acos(cosine)


def is_within(one: Keyframe, other: Keyframe, tolerance: Tolerance) -> bool:
    metres, radians = apart(one, other)
    return metres <= tolerance.metres and radians <= tolerance.radians
