"""Named places: giving names, and telling which place a position is in."""

import math
from collections.abc import Callable

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.geometry import Point
from shallowstream_ros.language.plan import NEAR_RADIUS
from shallowstream_ros.requests import MAX_PLACES, Place
from shallowstream_ros.store.places import load_places, remove_place, save_place
from shallowstream_ros.store.scopes import around, last_posed
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Evidence, NamedPlace, Pose


class Places:
    """Odometry starts anew in each run, so a place outside the map's frame holds for one run only."""

    def __init__(self, store: Store, map_frame: str) -> None:
        self._store = store
        self._map_frame = map_frame.lstrip("/")

    def all(self) -> list[NamedPlace]:
        return [place for place, _ in load_places(self._store)]

    def apply(self, request: Place, here: Pose | None) -> list[NamedPlace]:
        name = " ".join(request.name.split())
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
            run = 0 if frame_id == self._map_frame or newest is None else newest.run
            save_place(self._store, NamedPlace(name, pose, request.radius or NEAR_RADIUS), run)
        # The table's own comparison knows the cases of ASCII letters only.
        if old and (request.remove or old.name.encode().lower() != name.encode().lower()):
            remove_place(self._store, old.name)
        return self.all()

    def named(self, words: str, exactly: bool = False) -> NamedPlace | None:
        def plain(name: str) -> str:
            return name.casefold() if exactly else name.casefold().removeprefix("the ")

        return next((place for place in self.all() if plain(place.name) == plain(words)), None)

    def name_at(self, pose: Pose | None, run: int) -> str:
        """Return the smallest place that holds a position, as a dock lies within a hall."""
        holding = [
            (place.radius, distance, place.name)
            for place, its_run in load_places(self._store)
            if pose and place.pose.frame_id == pose.frame_id and its_run in (0, run)
            if (distance := math.dist(place.pose.position[:2], pose.position[:2])) <= place.radius
        ]
        return min(holding)[2] if holding else ""

    def holds_for(self, name: str, frame: Evidence) -> bool:
        """Tell whether a place's position compares with a frame's pose."""
        place, run = next(pair for pair in load_places(self._store) if pair[0].name == name)
        return frame.pose is not None and frame.pose.frame_id == place.pose.frame_id and run in (0, frame.run)

    def keyframes_in(self, name: str) -> list[int]:
        place, run = next(pair for pair in load_places(self._store) if pair[0].name == name)
        return around(self._store, place.pose, place.radius, run)

    def keyframes_near(self, x: float, y: float, radius: float) -> list[int] | None:
        """The point is in the frame of the newest pose. Returns None for a memory with no poses."""
        if (newest := last_posed(self._store)) is None or newest.pose is None:
            return None
        return around(
            self._store, Pose(newest.pose.frame_id, (x, y, 0)), radius, self.run_of(newest.pose, newest.run)
        )

    def distance_from(self, near: Point | None) -> Callable[[Evidence, Point | None], float]:
        """Measure along the floor from a point, or from the robot, to a position or to a frame's own."""
        robot = last_posed(self._store)

        def distance(frame: Evidence, position: Point | None) -> float:
            if not (frame.pose and robot and robot.pose and self.comparable(frame, robot.evidence())):
                return math.inf
            return math.dist((position or frame.pose.position)[:2], (near or robot.pose.position)[:2])

        return distance

    def comparable(self, one: Evidence, other: Evidence) -> bool:
        if one.pose is None or other.pose is None or one.pose.frame_id != other.pose.frame_id:
            return False
        return self.run_of(one.pose, one.run) in (0, other.run)

    def run_of(self, pose: Pose, run: int) -> int:
        """Return the run within which a pose compares with others, or 0 for all runs."""
        return 0 if pose.frame_id == self._map_frame else run
