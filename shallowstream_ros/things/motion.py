"""The robot's own motion, from its keyframes' poses: how far it went, where it stood, and how it turned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from shallowstream_ros.steps import Steps
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import SECOND, Pose

SHORTEST_STOP = 3.0
"""Seconds."""
LEAST_TURN = math.radians(30)

_JITTER = 0.1  # metres by which the pose of a robot that stands still may wander
_JITTER_ANGLE = math.radians(5)
_CREEPING = 0.2  # metres a second; a view that lasted while the robot went faster was no stop
_CHUNK = 512


class Waypoint(NamedTuple):
    """A keyframe's place on the floor. Times are offsets on the timeline."""

    id: int
    start_offset_ns: int
    end_offset_ns: int
    position: tuple[float, float]
    heading: float


Track = list[Waypoint]
"""Waypoints in order of time, whose poses compare: they are of one run and in one coordinate frame."""


@dataclass(frozen=True)
class Manoeuvre:
    """A stop or a turn."""

    id: int
    """The keyframe at which it began."""
    start_offset_ns: int
    end_offset_ns: int
    angle: float = 0.0
    """Radians turned to the left."""


def load_tracks(store: Store, ids: Sequence[int]) -> Steps[list[Track]]:
    tracks: dict[tuple[int, str], Track] = {}
    for start in range(0, len(ids), _CHUNK):
        yield None
        for keyframe in store.keyframes(ids[start : start + _CHUNK]):
            if pose := keyframe.pose:
                tracks.setdefault((keyframe.run, pose.frame_id), []).append(_waypoint(keyframe, pose))
    return list(tracks.values())


def length_of(track: Track) -> float:
    """Return the metres along straight lines between the waypoints, which is a little short on a curve."""
    metres = 0.0
    counted = track[0]
    for waypoint in track:
        step = math.dist(counted.position, waypoint.position)
        if step > _JITTER:
            metres += step
            counted = waypoint
    return metres


def stops_in(track: Track) -> list[Manoeuvre]:
    stops = []
    first = track[0]
    end_offset_ns = first.start_offset_ns
    for waypoint, following in zip(track, [*track[1:], None], strict=True):
        moved = math.dist(first.position, waypoint.position) > _JITTER
        if moved or abs(_turn(first, waypoint)) > _JITTER_ANGLE:
            stops.append(Manoeuvre(first.id, first.start_offset_ns, end_offset_ns))
            first = waypoint
            end_offset_ns = waypoint.start_offset_ns
        # A still view makes no keyframes, but nor does a blank corridor. The next pose tells them apart.
        seconds = (waypoint.end_offset_ns - waypoint.start_offset_ns) / SECOND
        stood = following is None or math.dist(waypoint.position, following.position) <= _CREEPING * seconds
        end_offset_ns = max(end_offset_ns, waypoint.end_offset_ns if stood else waypoint.start_offset_ns)
    stops.append(Manoeuvre(first.id, first.start_offset_ns, end_offset_ns))
    return [stop for stop in stops if stop.end_offset_ns - stop.start_offset_ns >= SHORTEST_STOP * SECOND]


def turns_in(track: Track) -> list[Manoeuvre]:
    """A turn goes on for as long as the heading keeps changing in one direction."""
    turns: list[Manoeuvre] = []
    turning = False
    for one, other in pairwise(track):
        angle = _turn(one, other)
        if abs(angle) < _JITTER_ANGLE:
            # Two cameras' keyframes of one moment say nothing of whether the turn has ended.
            turning = turning and other.start_offset_ns - one.start_offset_ns < SECOND / 2
        elif turning and angle * turns[-1].angle > 0:
            turns[-1] = replace(turns[-1], end_offset_ns=other.start_offset_ns, angle=turns[-1].angle + angle)
        else:
            start_offset_ns = min(one.end_offset_ns, other.start_offset_ns)
            turns.append(Manoeuvre(one.id, start_offset_ns, other.start_offset_ns, angle))
            turning = True
    return [turn for turn in turns if abs(turn.angle) >= LEAST_TURN]


def _waypoint(keyframe: Keyframe, pose: Pose) -> Waypoint:
    x, y, z, w = pose.orientation
    heading = math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    return Waypoint(keyframe.id, keyframe.offset_ns, keyframe.end_ns, pose.position[:2], heading)


def _turn(one: Waypoint, other: Waypoint) -> float:
    return math.remainder(other.heading - one.heading, math.tau)
