"""Where a sighted thing is, where to stand to see it, and whether it has since gone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shallowstream_ros.geometry import Point, View, centre_of
from shallowstream_ros.language.replies import offset_at
from shallowstream_ros.retrieval.frames import FramesInUse
from shallowstream_ros.retrieval.scoring import Scoring
from shallowstream_ros.retrieval.selection import around_region, region_of
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.scopes import any_depth
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import load_tracks
from shallowstream_ros.store.views import load_views, why_no_depth
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.second_look import CROP, SecondLook, Target
from shallowstream_ros.types import SECOND, Evidence, Pose, Region, Sighting

_VIEWS = 6  # of a sighting, that vote on the position
_CHECKED_VOTE = 1.5  # for the frame that had the second look; the others have less with each rank
_AGREE = 0.4  # metres, here and below
_SAME_THING = 0.75
_STANDOFF = 0.7
_SIGHT = 2.5  # from how far any view may tell that a thing has gone
_HIDDEN = 0.25  # how far in front of a position a surface must be to hide it
_SEEN_PAST = 0.1
_LATER_VIEWS = 64
_AGREEING_VIEWS = 2  # the last views of a spot, which must all lack the thing
_ABSENT = -1.5  # the logit of a crop without the thing
_PLAINLY_ABSENT = -3.0
_GONE = "it has gone from there"


@dataclass(frozen=True)
class Positions:
    """Serves one request."""

    store: Store
    scoring: Scoring
    second_look: SecondLook
    places: Places
    in_use: FramesInUse

    def has_depth(self) -> bool:
        return any_depth(self.store)

    def locate(self, sighting: Sighting, target: Target, keyframes: Sequence[Keyframe]) -> Steps[Sighting]:
        """Fill in the position, goal and place. `keyframes` are the sighting's, the best match first."""
        best = sighting.evidence
        if best.pose is None:
            return self.places.without_position(sighting, "its frame has no pose")
        if not best.id:
            return self.places.without_position(sighting, "its frame is not indexed yet")
        others = [
            k.evidence()
            for k in keyframes
            if k.id != best.id and k.run == best.run and k.pose and k.pose.frame_id == best.pose.frame_id
        ]
        frames = [best, *others[: 4 * _VIEWS]]
        views = load_views(self.store, [frame.id for frame in frames])
        with_depth = [frame for frame in frames if frame.id in views and views[frame.id].depth is not None]
        votes = []
        for rank, frame in enumerate(with_depth[:_VIEWS]):
            yield None
            marked = frame if frame is best else self.scoring.marked(target.text, frame)
            if marked.region.width and (point := views[frame.id].place(marked.region)):
                votes.append((point, _CHECKED_VOTE if frame is best else 0.9**rank))
        return self.complete(replace(sighting, position=_agreed(votes) if votes else None), views)

    def complete(self, sighting: Sighting, views: dict[int, View] | None = None) -> Sighting:
        """Fill in the goal and the place of a sighting that has its position, or why it has none."""
        best, position = sighting.evidence, sighting.position
        if best.pose is None:
            return self.places.without_position(sighting, "its frame has no pose")
        views = views or load_views(self.store, [best.id])
        with_depth = any(view.depth is not None for view in views.values())
        no_goal = _GONE if sighting.gone else self.places.why_no_goal(best)
        goal = None if no_goal else _goal(best, best.pose, position, views)
        no_position = ""
        if position is None:
            lacking = (
                "no range is known where it is in the picture" if with_depth else "its camera gives no depth"
            )
            no_position = why_no_depth(self.store, best) or lacking
        return replace(
            sighting,
            no_position=no_position,
            goal=goal,
            no_goal=no_goal,
            goal_distance=math.dist(goal.position[:2], position[:2]) if goal and position else 0.0,
            place=self.places.name_at(_on_floor(position, best.pose), best.run),
        )

    def nearest_first(
        self, sightings: Sequence[Sighting], target: Target, near: Point | None
    ) -> Steps[list[Sighting]]:
        """Return the last sighting of each thing, by distance from a point or from the robot.

        Things that have gone are left out. If all have, the latest is returned, marked as gone.
        """
        things: list[Sighting] = []
        for sighting in sorted(sightings, key=lambda sighting: -sighting.evidence.offset):
            if not any(self._same_thing(sighting, later) for later in things):
                things.append(sighting)
        remaining, gone = [], []
        for sighting in things:
            if empty := (yield from self.gone_in(sighting, target)):
                gone.append(as_gone(sighting, empty))
            else:
                remaining.append(sighting)
        distance = self.places.distance_from(near)
        return sorted(remaining, key=lambda seen: distance(seen.evidence, seen.position)) or gone[:1]

    def gone_in(self, sighting: Sighting, target: Target) -> Steps[Evidence | None]:
        """Return the latest frame that shows the position without the thing, if the last views agree."""
        seen, position = sighting.evidence, sighting.position
        if sighting.thing:  # its spot was checked as each view came
            for track in load_tracks(self.store, [sighting.thing], [seen.id]) if sighting.gone else ():
                for absence in track.after(track.last.stay)[-1:]:
                    empty_frame = absence.keyframe.evidence()
                    return replace(empty_frame, region=region_of(absence.box, empty_frame))
            return None
        if position is None or seen.pose is None:
            return None
        reach = max(_SIGHT, math.dist(position[:2], seen.pose.position[:2]))
        near = self.places.keyframes_around(_on_floor(position, seen.pose), seen.run, reach)
        end_offset_ns = offset_at(seen, sighting.end_ns) * SECOND
        later = [
            keyframe
            for keyframe in self.store.keyframes(near[-_LATER_VIEWS:])
            if keyframe.offset_ns > end_offset_ns + SECOND
        ]
        empty: list[Evidence] = []
        for keyframe in reversed(later):
            yield None
            view = load_views(self.store, [keyframe.id]).get(keyframe.id)
            if view is None or (pixel := view.project(position)) is None:
                continue
            u, v, _ = pixel
            clearance = view.clearance(position, keyframe.width / 50)
            inside = 0.1 < u / keyframe.width < 0.9 and 0.1 < v / keyframe.height < 0.9
            if (
                not inside
                or clearance is None
                or clearance < -_HIDDEN
                or (picture := self.store.picture(keyframe.id)) is None
            ):
                continue
            side = min(keyframe.width, keyframe.height) // 10
            frame = replace(
                keyframe.evidence(), region=Region(round(u) - side // 2, round(v) - side // 2, side, side)
            )
            self.in_use.add([frame])
            logit = yield from self.second_look.check_part(target, picture, around_region(frame, CROP))
            if logit > (_ABSENT if clearance > _SEEN_PAST else _PLAINLY_ABSENT):
                return None
            empty.append(frame)
            if len(empty) == _AGREEING_VIEWS:
                break
        return empty[0] if empty else None

    def _same_thing(self, one: Sighting, other: Sighting) -> bool:
        if not (one.position and other.position and self.places.comparable(one.evidence, other.evidence)):
            return False
        return math.dist(one.position, other.position) <= _SAME_THING


def as_gone(sighting: Sighting, empty: Evidence) -> Sighting:
    """Mark a sighting whose spot a later frame shows without it. There is then nothing to drive to."""
    return replace(
        sighting, gone=True, checked_ns=empty.last_seen_ns, goal=None, no_goal=_GONE, goal_distance=0.0
    )


def _on_floor(position: Point | None, robot: Pose) -> Pose:
    """A thing is on the floor from which it was seen, however high its shelf."""
    return Pose(robot.frame_id, (*position[:2], robot.position[2])) if position else robot


def _agreed(votes: Sequence[tuple[Point, float]]) -> Point:
    """Return the mean of the points around the one that has most support, so that no one view decides."""
    points, weights = np.array([point for point, _ in votes]), np.array([weight for _, weight in votes])
    near = np.linalg.norm(points[:, None] - points, axis=-1) <= _AGREE
    x, y, z = np.average(points, 0, weights * near[(near @ weights).argmax()]).tolist()
    return x, y, z


def _goal(best: Evidence, held: Pose, position: Point | None, views: dict[int, View]) -> Pose:
    """Only a pose from which the thing was in view will do: a nearer one may be behind a wall."""
    if position:
        poses = [view.robot for view in views.values() if view.project(position)] or [held]
        held = min(poses, key=lambda pose: abs(math.dist(pose.position[:2], position[:2]) - _STANDOFF))
        towards = position[0] - held.position[0], position[1] - held.position[1]
    elif best.id in views and best.region.width:
        towards = views[best.id].ray(*centre_of(best.region))[1][:2]
    else:
        return held
    half = math.atan2(towards[1], towards[0]) / 2
    return Pose(held.frame_id, held.position, (0.0, 0.0, math.sin(half), math.cos(half)))
