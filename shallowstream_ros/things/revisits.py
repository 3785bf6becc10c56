"""Other views of the same spot, and what they say of a thing that was seen there."""

import math
from dataclasses import dataclass, replace

import numpy as np

from shallowstream_ros.encoders.base import same_scene
from shallowstream_ros.language.replies import offset_at
from shallowstream_ros.retrieval.frames import FramesInUse
from shallowstream_ros.retrieval.scoring import Scoring
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.events import before, following
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.positions import Positions
from shallowstream_ros.things.second_look import SURE, Look, SecondLook, Target
from shallowstream_ros.types import SECOND, Evidence, Sighting

_CHUNK = 512
_MOST_WITHOUT_POSES = 512  # keyframes that are compared by their looks


@dataclass(frozen=True)
class Tolerance:
    """How far apart two poses may be, for their views to count as alike."""

    metres: float
    radians: float


SAME_VISIT = Tolerance(1.0, math.radians(30))
"""Near enough for two pictures to be lined up."""
SAME_VIEW = Tolerance(0.3, math.radians(10))
"""Near enough that what was in one picture should be in the other."""


@dataclass(frozen=True)
class Revisits:
    """Serves one request."""

    store: Store
    scoring: Scoring
    second_look: SecondLook
    positions: Positions
    places: Places
    in_use: FramesInUse

    def like_views(self, frame: Keyframe, later: bool, tolerance: Tolerance) -> Steps[list[Keyframe]]:
        """Return the camera's later views from a like pose, or its earlier ones, the latest first.

        Without a pose, they are those that show the same scene.
        """
        like = []
        if frame.pose:
            ids = self.places.keyframes_around(frame.pose, frame.run, tolerance.metres)
            for start in range(0, len(ids), _CHUNK):
                yield None
                for view in self.store.keyframes(ids[start : start + _CHUNK]):
                    lead_ns = view.offset_ns - frame.offset_ns
                    _, radians = apart(frame, view)
                    on_that_side = lead_ns > 0 if later else lead_ns < 0
                    if on_that_side and view.camera == frame.camera and radians < tolerance.radians:
                        like.append(view)
            return like[::-1]
        if later:
            views = following(self.store, frame, True, _MOST_WITHOUT_POSES)[::-1]
        else:
            views = self.store.keyframes(before(self.store, frame)[:_MOST_WITHOUT_POSES])
        for view in views:
            yield None
            ours, theirs = self.scoring.descriptors([frame.id, view.id])
            if same_scene(float(ours @ theirs), self.scoring.profile.unrelated):
                like.append(view)
        return like

    def last_look(self, sighting: Sighting, target: Target) -> Steps[Look | None]:
        """Look for a thing in the newest view of its spot. None means that it has had none since."""
        if empty := (yield from self.positions.gone_in(sighting, target)):
            return Look(-SURE, empty)
        end_offset_ns = offset_at(sighting.evidence, sighting.end_ns) * SECOND
        for seen in self.store.keyframes([sighting.evidence.id]):
            views = yield from self.like_views(seen, True, SAME_VIEW)
            if views and views[0].offset_ns > end_offset_ns:
                self.in_use.add([views[0].evidence()])
                look = yield from self.second_look.check(target, views[0].evidence())
                # Depth would have shown the spot to be empty, so the thing is rather hidden than gone.
                return look._replace(logit=max(look.logit, -SURE / 2)) if sighting.position else look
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


def apart(one: Keyframe, other: Keyframe) -> tuple[float, float]:
    """Return the metres and the radians between two poses."""
    if one.pose is None or other.pose is None:
        return 0.0, 0.0
    cosine = min(abs(float(np.dot(one.pose.orientation, other.pose.orientation))), 1.0)
    return math.dist(one.pose.position, other.pose.position), 2 * math.acos(cosine)
