"""Named places, and which poses can be compared: those of one map, or of one run's odometry."""

import math
from collections.abc import Callable
from dataclasses import replace

from shallowstream_ros.corrections import is_reset
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.geometry import STOREY, Point
from shallowstream_ros.language.plan import NEAR_RADIUS
from shallowstream_ros.requests import MAX_PLACES, Place
from shallowstream_ros.settings import NEW_MAP, Settings
from shallowstream_ros.store import scopes
from shallowstream_ros.store.maps import Space, last_map, map_of
from shallowstream_ros.store.places import StoredPlace, load_places, remove_place, save_place
from shallowstream_ros.store.scopes import last_posed
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Evidence, NamedPlace, Pose, Sighting

_OTHER_FLOOR = 1e6  # metres for each metre of height, so that all on this floor is nearer than any on another


class Places:
    """`live_run` is for a node, and gives the run of the frames that are coming in, or 0 before the first."""

    def __init__(
        self, store: Store, settings: Callable[[], Settings], live_run: Callable[[], int] | None = None
    ) -> None:
        self._store = store
        self._settings = settings
        self._live_run = live_run
        self._map_frame = settings().map_frame.lstrip("/")

    def all(self) -> list[NamedPlace]:
        return [stored.place for stored in load_places(self._store)]

    def apply(self, request: Place, here: Pose | None) -> list[NamedPlace]:
        name = " ".join(request.name.split())
        if name:
            self._store.database.require_writable()
        old = self.named(name, exactly=True)
        if request.remove and old is None:
            raise InvalidError(f"name: there is no place '{name}'")
        if name and not request.remove:
            if (pose := request.pose or here) is None:
                raise InvalidError("the robot's pose is not known, so give the place's own")
            if old is None and len(self.all()) >= MAX_PLACES:
                raise InvalidError(f"there are {MAX_PLACES} places already, which is the limit")
            newest = last_posed(self._store)
            frame_id = pose.frame_id.lstrip("/") or (here.frame_id if here else self._map_frame)
            if here and frame_id not in (here.frame_id, self._map_frame):
                raise InvalidError(
                    f"the place is in '{frame_id}', but the robot's poses are in '{here.frame_id}'"
                )
            pose = Pose(frame_id, pose.position, pose.orientation if any(pose.orientation) else (0, 0, 0, 1))
            run = self._live_run() if self._live_run else newest.run if newest else 0
            run = 0 if frame_id == self._map_frame else run or self._next_run()
            place = NamedPlace(name, pose, request.radius or NEAR_RADIUS)
            # Numbers that the user read off the map are right already, whatever the robot learns later.
            follows = newest and not (request.pose and run == 0) and self._is_current(newest.run)
            save_place(self._store, StoredPlace(place, run, self._map_id()), newest if follows else None)
        # The table's own comparison knows the cases of ASCII letters only.
        if old and (request.remove or old.name.encode().lower() != name.encode().lower()):
            remove_place(self._store, old.name)
        return self.all()

    def named(self, words: str, exactly: bool = False) -> NamedPlace | None:
        def plain(name: str) -> str:
            return name.casefold() if exactly else name.casefold().removeprefix("the ")

        return next((place for place in self.all() if plain(place.name) == plain(words)), None)

    def required(self, words: str) -> str:
        """Return the name of the place that a request gives, or nothing if it gives none."""
        place = self.named(words.strip()) if words.strip() else None
        if words.strip() and place is None:
            raise InvalidError(f"place: there is no place '{words}'")
        return place.name if place else ""

    def name_at(self, pose: Pose | None, run: int) -> str:
        """Return the smallest place that holds a position, as a dock lies within a hall."""
        if pose is None:
            return ""
        space = self.space(pose, run)
        holding = [
            (stored.place.radius, distance, stored.place.name)
            for stored in load_places(self._store)
            if (distance := math.dist(stored.place.pose.position[:2], pose.position[:2]))
            <= stored.place.radius
            if self._space_of(stored) == space and abs(self._centre(stored)[2] - pose.position[2]) < STOREY
        ]
        return min(holding)[2] if holding else ""

    def on_floor(self, space: Space, height: float) -> list[NamedPlace]:
        return [
            stored.place
            for stored in load_places(self._store)
            if self._space_of(stored) == space and abs(self._centre(stored)[2] - height) < STOREY
        ]

    def holds_for(self, name: str, frame: Evidence) -> bool:
        """Tell whether a place's position compares with a frame's pose."""
        return frame.pose is not None and self._space_of(self._stored(name)) == self.space(
            frame.pose, frame.run
        )

    def holds(self, name: str, frame: Evidence, position: Point | None) -> bool:
        """Tell whether a thing that a frame shows is in a place. Without its position, the robot's counts."""
        if frame.pose is None or not self.holds_for(name, frame):
            return False
        stored = self._stored(name)
        centre = self._centre(stored)
        is_near = math.dist((position or frame.pose.position)[:2], centre[:2]) <= stored.place.radius
        return is_near and abs(centre[2] - frame.pose.position[2]) < STOREY

    def keyframes_in(self, name: str) -> list[int]:
        stored = self._stored(name)
        return scopes.around(self._store, self._space_of(stored), self._centre(stored), stored.place.radius)

    def keyframes_around(self, centre: Pose, run: int, radius: float) -> list[int]:
        """Return the keyframes that were taken near a pose of this run, on its floor."""
        return scopes.around(self._store, self.space(centre, run), centre.position, radius)

    def keyframes_near(self, x: float, y: float, radius: float) -> list[int] | None:
        """The point is in the frame of the newest pose, and on its floor. Returns None with no poses."""
        if (newest := last_posed(self._store)) is None or newest.pose is None:
            return None
        centre = Pose(newest.pose.frame_id, (x, y, newest.pose.position[2]))
        return self.keyframes_around(centre, newest.run, radius)

    def distance_from(self, near: Point | None) -> Callable[[Evidence, Point | None], float]:
        """Return a measure for ranking: from a point or the robot, to a position or to a frame's own."""
        robot = last_posed(self._store)

        def distance(frame: Evidence, position: Point | None) -> float:
            if not (frame.pose and robot and robot.pose and self.comparable(frame, robot.evidence())):
                return math.inf
            height = abs(frame.pose.position[2] - (near[2] if near and near[2] else robot.pose.position[2]))
            along = math.dist((position or frame.pose.position)[:2], (near or robot.pose.position)[:2])
            return along + (_OTHER_FLOOR * round(height) if height >= STOREY else 0.0)

        return distance

    def is_on_a_map(self, pose: Pose) -> bool:
        return pose.frame_id == self._map_frame

    def comparable(self, one: Evidence, other: Evidence) -> bool:
        if one.pose is None or other.pose is None:
            return False
        return self.space(one.pose, one.run) == self.space(other.pose, other.run)

    def space(self, pose: Pose, run: int) -> Space:
        """A run of 0 is that of a frame that has come in and is not stored."""
        if pose.frame_id != self._map_frame:
            return Space(pose.frame_id, run=run or self._next_run())
        return Space(pose.frame_id, map_of(self._store, run) if run else self._map_id())

    def without_position(self, sighting: Sighting, cause: str) -> Sighting:
        """Give a sighting the place and the goal of the pose that it was seen from."""
        frame = sighting.evidence
        no_goal = self.why_no_goal(frame)
        return replace(
            sighting,
            place=self.name_at(frame.pose, frame.run),
            goal=None if no_goal else frame.pose,
            no_goal=no_goal,
            no_position=cause,
        )

    def why_no_goal(self, frame: Evidence) -> str:
        """Say why the robot cannot drive to a frame's pose now, or nothing if it can."""
        if frame.pose is None:
            return "its frame has no pose"
        return self._why_stale(self.space(frame.pose, frame.run), "seen") if frame.run else ""

    def why_no_goal_at(self, name: str) -> str:
        """The same for a named place."""
        return self._why_stale(self._space_of(self._stored(name)), "named")

    def _why_stale(self, space: Space, verb: str) -> str:
        if space.frame_id == self._map_frame:
            now = self._map_id()
            return "" if space.map_id == now else f"it was {verb} in the map '{space.map_id}', not in '{now}'"
        if is_reset(space.frame_id):
            return f"it was {verb} in {space.frame_id}"
        if self._is_current(space.run):
            return ""
        before = f"it was {verb} in {space.frame_id} before a restart"
        if "odom" in space.frame_id.lower():
            return f"{before}, and that frame starts anew each time"
        return f"{before}; if that frame lasts, set map_frame to it"

    def _next_run(self) -> int:
        """Return the run that the first keyframe will start, for a place that is named before that."""
        return scopes.last_run_number(self._store) + 1

    def _is_current(self, run: int) -> bool:
        return run == (self._live_run() if self._live_run else scopes.last_run_beside(self._store, run))

    def _map_id(self) -> str:
        """Return the map that the robot is in."""
        setting = self._settings().map_id
        if setting not in ("", NEW_MAP):
            return setting
        if self._live_run and (run := self._live_run()):
            return map_of(self._store, run)
        return setting if setting and self._live_run else last_map(self._store)

    def _stored(self, name: str) -> StoredPlace:
        return next(stored for stored in load_places(self._store) if stored.place.name == name)

    def _space_of(self, stored: StoredPlace) -> Space:
        frame_id = stored.place.pose.frame_id
        if frame_id == self._map_frame:
            return Space(frame_id, stored.map_id)
        return Space(frame_id, run=stored.run or 1)  # format 2 has 0 for one that was named before any run

    def _centre(self, stored: StoredPlace) -> Point:
        """A place that was given no height is on the robot's floor, where the map has none at zero."""
        pose = stored.place.pose
        x, y, z = pose.position
        if z or scopes.any_at_height(self._store, pose.frame_id, 0.0):
            return x, y, z
        robot = last_posed(self._store)
        return x, y, robot.pose.position[2] if robot and robot.pose else 0.0
