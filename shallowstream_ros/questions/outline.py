"""Serves the requests that need no model: the rounds, the route and a keyframe's picture."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from shallowstream_ros.errors import EmptyError
from shallowstream_ros.geometry import STOREY
from shallowstream_ros.requests import GetImage
from shallowstream_ros.retrieval.selection import spread
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.gaps import load_gaps
from shallowstream_ros.store.images import decode_jpeg, encode_jpeg
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.maps import Space, runs_in
from shallowstream_ros.store.passes import stamp_at
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import FOREVER, observation_in, stored_crop
from shallowstream_ros.things.checking import CROP_MARGIN
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.rounds import RoundFinder
from shallowstream_ros.types import SECOND, Gap, Level, Pose, Round, RouteResult, Waypoint

MAX_WAYPOINTS = 1000


@dataclass(frozen=True)
class Outline:
    store: Store
    places: Places
    rounds: RoundFinder

    def list_rounds(self) -> Steps[list[Round]]:
        rounds = []
        for number, (start_ns, end_ns) in enumerate((yield from self.rounds.all()), 1):
            stamp_ns, length_ns = stamp_at(self.store, start_ns), end_ns - start_ns
            rounds.append(
                Round(number, stamp_ns, stamp_ns + length_ns, start_ns / SECOND, length_ns / SECOND)
            )
        return rounds

    def route(self, allowed: list[int] | None, number: int) -> Steps[RouteResult]:
        """`number` is that of a round, or 0 for all."""
        span = (yield from self.rounds.span(number)) if number else (-FOREVER, FOREVER)
        ids = self.store.ids("offset_ns >= ? AND offset_ns < ?", *span)
        if allowed is not None:
            ids = list(filter(set(allowed).__contains__, ids))
        keyframes = self.store.keyframes(spread(ids, MAX_WAYPOINTS))
        levels, level_of = self._levels(keyframes)
        return RouteResult(
            waypoints=tuple(_waypoint(keyframe, level_of.get(keyframe.id, -1)) for keyframe in keyframes),
            keyframes=len(ids),
            levels=tuple(levels),
            gaps=tuple(_among(load_gaps(self.store.database), keyframes)),
            left_out=self.store.left_out(),
        )

    def image(self, request: GetImage) -> bytes:
        store, key = self.store, request.id
        jpeg = store.blobs("images", [key]).get(key) if store.keyframes([key]) else None
        if jpeg is None:
            raise EmptyError(f"there is no frame {key}; it may have been forgotten or thinned out")
        if not request.thing:
            return jpeg
        if (observation := observation_in(store, request.thing, key)) is None:
            raise EmptyError(f"frame {key} does not show thing {request.thing}")
        number, box = observation
        if crop := stored_crop(store, number):
            return crop
        picture = decode_jpeg(jpeg)
        return encode_jpeg(box.squared(picture, CROP_MARGIN).cut(picture))

    def _levels(self, keyframes: Sequence[Keyframe]) -> tuple[list[Level], dict[int, int]]:
        """Return the floors that these keyframes are on, and by id the index of each one's."""
        tracks = defaultdict(list)
        for keyframe in keyframes:
            if keyframe.pose:
                tracks[keyframe.pose.frame_id, keyframe.run].append((keyframe.pose, keyframe))
        spaces: defaultdict[Space, list[tuple[float, Keyframe]]] = defaultdict(list)
        for (_, run), posed in tracks.items():
            spaces[self.places.space(posed[0][0], run)] += [(pose.position[2], own) for pose, own in posed]
        levels: list[Level] = []
        level_of: dict[int, int] = {}
        for space, remaining in spaces.items():
            while remaining:
                lowest = min(height for height, _ in remaining)
                floor = [keyframe for height, keyframe in remaining if height - lowest < STOREY]
                remaining = [(height, own) for height, own in remaining if height - lowest >= STOREY]
                level_of |= {keyframe.id: len(levels) for keyframe in floor}
                runs = {keyframe.run for keyframe in floor}.union(runs_in(self.store, space.map_id))
                level = Level(
                    frame_id=space.frame_id,
                    map_id=space.map_id,
                    height=lowest,
                    runs=tuple(sorted(runs)),
                    current=not self.places.why_no_goal(floor[-1].evidence()),
                    places=tuple(self.places.on_floor(space, lowest)),
                )
                levels.append(level)
        return levels, level_of


def _waypoint(keyframe: Keyframe, level: int) -> Waypoint:
    pose = keyframe.pose or Pose("", (0, 0, 0))
    qx, qy, qz, qw = pose.orientation
    return Waypoint(
        id=keyframe.id,
        run=keyframe.run,
        camera=keyframe.camera,
        stamp_ns=keyframe.stamp_ns,
        offset=keyframe.offset_ns / SECOND,
        level=level,
        x=pose.position[0],
        y=pose.position[1],
        heading=math.atan2(2 * (qw * qz + qx * qy), 1 - 2 * (qy * qy + qz * qz)),
    )


def _among(gaps: Sequence[Gap], keyframes: Sequence[Keyframe]) -> list[Gap]:
    """Return the gaps of these keyframes' cameras that touch their time."""
    if not keyframes:
        return []
    cameras = {keyframe.camera for keyframe in keyframes}
    start, end = keyframes[0].offset_ns / SECOND, keyframes[-1].end_ns / SECOND
    return [
        gap
        for gap in gaps
        if gap.camera in cameras
        and gap.offset <= end
        and gap.offset + (gap.end_ns - gap.start_ns) / SECOND >= start
    ]
