"""Which keyframes a scope takes in."""

import json
import math
from collections.abc import Collection, Sequence
from typing import Any

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.geometry import STOREY, Point
from shallowstream_ros.requests import Scope
from shallowstream_ros.settings import names_camera
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.maps import MAP_OF_RUN, Space, last_map, map_of
from shallowstream_ros.store.members import SPAN, base_of
from shallowstream_ros.store.schema import END, IN_LIST
from shallowstream_ros.store.store import Store, as_json
from shallowstream_ros.types import SECOND

# Odometry starts from a new origin in each run, so its poses mean something only in the latest.
_LATEST_RUN = "run = (SELECT run FROM remembered ORDER BY offset_ns DESC LIMIT 1)"
_MOST_NAMED = 20


def select(store: Store, scope: Scope, map_frame: str, newest_ns: int | None = None) -> list[int]:
    """Return the ids in a scope, oldest first. `last_seconds` counts from `newest_ns`, or the store's end."""
    tests: list[tuple[Any, ...]] = [("1",)]
    if scope.cameras:
        named = [camera for camera in store.cameras() if wanted(scope.cameras, camera)]
        tests.append((f"camera {IN_LIST}", json.dumps(named)))
    if scope.sources:
        tests.append(_source_test(store, scope.sources))
    if scope.ids:
        tests.append((f"id {IN_LIST}", as_json(scope.ids)))
    if scope.start_ns:
        tests.append(("last_seen_ns >= ?", scope.start_ns))
    if scope.end_ns:
        tests.append(("stamp_ns <= ?", scope.end_ns))
    if scope.last_seconds:
        newest_ns = store.end()[0] if newest_ns is None else newest_ns
        tests.append((f"{END} >= ?", newest_ns - round(scope.last_seconds * SECOND)))
    if scope.radius:
        tests += _place_tests(store, scope, map_frame)
    return store.ids(
        " AND ".join(test[0] for test in tests), *(value for test in tests for value in test[1:])
    )


def during(store: Store, start: float, end: float) -> list[int]:
    """Return the keyframes that were in view between two places on the timeline, in seconds."""
    return store.ids(f"{END} >= ? AND offset_ns <= ?", start * SECOND, end * SECOND)


def around(store: Store, space: Space, centre: Point, radius: float) -> list[int]:
    """Return the keyframes taken within a radius along the floor that a point is on."""
    x, y, z = centre
    within = "(x - ?) * (x - ?) + (y - ?) * (y - ?) <= ? AND abs(z - ?) < ?"
    test, value = ("run = ?", space.run) if space.run else (f"{MAP_OF_RUN} = ?", space.map_id)
    return store.ids(
        f"pose_frame = ? AND {within} AND {test}", space.frame_id, x, x, y, y, radius**2, z, STOREY, value
    )


def any_at_height(store: Store, frame_id: str, z: float) -> bool:
    test = "SELECT 1 FROM remembered WHERE pose_frame = ? AND abs(z - ?) < ? LIMIT 1"
    return bool(store.database.rows(test, frame_id, z, STOREY))


def last_run_number(store: Store) -> int:
    """Return the highest that a run has had. No number is used twice."""
    return int(
        store.database.rows("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'runs'")[0][0]
    )


def last_run_beside(store: Store, run: int) -> int:
    """Return the run of the newest keyframe; in a fleet, of the member that has this run."""
    rows = store.database.rows(
        "SELECT run FROM remembered WHERE run BETWEEN ? AND ? ORDER BY offset_ns DESC LIMIT 1",
        *(base_of(run), base_of(run) + SPAN - 1),
    )
    return rows[0][0] if rows else 0


def near(store: Store, among: Sequence[int], frame: str, scope: Scope) -> list[int]:
    """Return those of these keyframes whose poses, in a coordinate frame, lie in a scope's sphere."""
    test, *values = _sphere_test(scope)
    return store.ids(f"id {IN_LIST} AND pose_frame = ? AND {test}", as_json(among), frame, *values)


def any_depth(store: Store) -> bool:
    return bool(store.database.rows("SELECT 1 FROM depths LIMIT 1"))


def last_posed(store: Store) -> Keyframe | None:
    rows = store.database.rows(
        "SELECT id FROM remembered WHERE pose_frame IS NOT NULL ORDER BY offset_ns DESC LIMIT 1"
    )
    return next(iter(store.keyframes([row[0] for row in rows])), None)


def covers(scope: Scope, frame: Keyframe, newest_ns: int) -> bool:
    """Apply `select`'s tests to a frame that is not stored."""
    if scope.ids or not wanted(scope.cameras, frame.camera):
        return False
    if not from_source(scope.sources, frame.source):
        return False
    if frame.last_seen_ns < scope.start_ns or frame.stamp_ns > (scope.end_ns or math.inf):
        return False
    if scope.last_seconds and newest_ns - frame.end_ns > scope.last_seconds * SECOND:
        return False
    if not scope.radius:
        return True
    if frame.pose is None or scope.near_frame.lstrip("/") not in ("", frame.pose.frame_id):
        return False
    return math.dist(frame.pose.position, scope.near) <= scope.radius


def wanted(names: Sequence[str], camera: str) -> bool:
    """Tell whether a user's list of cameras takes this one in. An empty list takes in all."""
    return not names or any(names_camera(name, camera) for name in names)


def from_source(names: Sequence[str], source: str) -> bool:
    """Tell whether a user's list of sources takes this one in, by its name or by a folder that it is in."""
    return not names or any(f"{source.strip('/')}/".startswith(f"{name.strip('/')}/") for name in names)


def in_view(store: Store, cameras: Sequence[str], within_ns: int) -> list[Keyframe]:
    """Return the last keyframe of each of these cameras, but for any that stopped well before the rest."""
    newest = [last for last in store.newest() if wanted(cameras, last.camera)]
    end_ns = max((last.end_ns for last in newest), default=0)
    return [last for last in newest if end_ns - last.end_ns <= within_ns]


def check_cameras(scope: Scope, known: Collection[str]) -> None:
    """Refuse a misspelt camera, which would otherwise just match nothing."""
    for name in scope.cameras:
        if known and not any(names_camera(name, camera) for camera in known):
            listed = ", ".join(sorted(set(known)))
            raise InvalidError(f"scope.cameras names '{name}', but the cameras are {listed}")


def check_sources(scope: Scope, known: Sequence[str]) -> None:
    for name in scope.sources:
        if not any(from_source([name], source) for source in known):
            listed = ", ".join(known[:_MOST_NAMED]) + ", and more" * (len(known) > _MOST_NAMED)
            there = f"the sources are {listed}" if known else "no keyframe has a source"
            raise InvalidError(f"scope.sources names '{name}', but {there}")


def posed(store: Store, limit: int, map_frame: str) -> list[Keyframe]:
    """Return keyframes, spread over the memory, whose poses still mean something."""
    in_map = f"pose_frame = ? AND {MAP_OF_RUN} = ?"
    ids = store.ids(
        f"{in_map} OR (pose_frame IS NOT NULL AND {_LATEST_RUN})", map_frame.lstrip("/"), last_map(store)
    )
    return store.keyframes(ids[:: len(ids) // (limit + 1) + 1][:limit])


def _source_test(store: Store, names: Sequence[str]) -> tuple[str, str]:
    named = [source for source in store.sources() if from_source(names, source)]
    return f"run IN (SELECT run FROM runs WHERE source {IN_LIST})", json.dumps(named)


def _place_tests(store: Store, scope: Scope, map_frame: str) -> list[tuple[Any, ...]]:
    newest, latest_run = last_posed(store), (_LATEST_RUN,)
    if scope.sources:  # each robot has its own odometry
        test, named = _source_test(store, scope.sources)
        newest = next(
            iter(store.keyframes(store.ids(f"pose_frame IS NOT NULL AND {test}", named)[-1:])), None
        )
        latest_run = (f"run = {newest.run if newest else 0}",)
    frame = scope.near_frame.lstrip("/") or (newest.pose.frame_id if newest and newest.pose else "")
    same_map = (f"{MAP_OF_RUN} = ?", map_of(store, newest.run if newest else 0))
    in_map = frame == map_frame.lstrip("/")
    return [("pose_frame = ?", frame), _sphere_test(scope), same_map if in_map else latest_run]


def _sphere_test(scope: Scope) -> tuple[Any, ...]:
    x, y, z = scope.near
    distance = "(x - ?) * (x - ?) + (y - ?) * (y - ?) + (z - ?) * (z - ?) <= ?"
    return distance, x, x, y, y, z, z, scope.radius**2
