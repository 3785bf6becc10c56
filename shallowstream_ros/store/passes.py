"""The robot's passes over its route: where it went, and which earlier one each view was compared with."""

from sqlite3 import Row

from shallowstream_ros.store.gaps import THINNED
from shallowstream_ros.store.schema import END
from shallowstream_ros.store.store import Store


def route(store: Store, since_ns: int) -> list[Row]:
    """Return the run, times and pose of each keyframe from an offset on, in order of time."""
    return store.database.rows(
        f"SELECT run, offset_ns, {END} AS end_ns, x, y, z, qz, qw FROM remembered"
        " WHERE offset_ns >= ? ORDER BY offset_ns",
        since_ns,
    )


def route_digest(store: Store, start_ns: int, end_ns: int) -> tuple[float, ...]:
    """Return numbers that change if any keyframe between two offsets comes, goes, lasts longer or moves."""
    rows = store.database.rows(
        "SELECT count(*), total(last_seen_ns - stamp_ns), total(x + 2 * y + 3 * z) FROM remembered"
        " WHERE offset_ns >= ? AND offset_ns < ?",
        *(start_ns, end_ns),
    )
    return tuple(rows[0])


def stamp_at(store: Store, offset_ns: int) -> int:
    """Return the stamp of the first keyframe from an offset on, or 0."""
    first = "SELECT stamp_ns FROM remembered WHERE offset_ns >= ? ORDER BY offset_ns LIMIT 1"
    return next((row[0] for row in store.database.rows(first, offset_ns)), 0)


def with_range(store: Store, first_id: int, last_id: int) -> list[int]:
    """Return the keyframes between two ids that have a pose and depth which is not in doubt."""
    return store.ids(
        "id BETWEEN ? AND ? AND pose_frame NOT NULL AND id IN (SELECT id FROM depths)"
        " AND (run, camera) NOT IN (SELECT run, camera FROM doubts)",
        *(first_id, last_id),
    )


def thinned_spans(store: Store) -> list[Row]:
    return store.database.rows("SELECT offset_ns, length_ns FROM gaps WHERE cause = ?", THINNED)


def comparisons(store: Store, first: int) -> list[Row]:
    """Return the id of each keyframe from one on, with that of its earlier view, in order of time."""
    return store.database.rows(
        "SELECT id, earlier FROM keyframes CROSS JOIN revisits USING (id)"
        " WHERE offset_ns >= (SELECT offset_ns FROM keyframes WHERE id = ?) ORDER BY offset_ns",
        first,
    )


def compared_with(store: Store, key: int) -> list[int]:
    """Return a keyframe's earlier view, if it has one."""
    return [row[0] for row in store.database.rows("SELECT earlier FROM revisits WHERE id = ?", key)]


def compared_with_any(store: Store, camera: str, start_ns: int, end_ns: int) -> list[int]:
    """Return the keyframes whose earlier views are a camera's from between two offsets."""
    return store.ids(
        "id IN (SELECT id FROM revisits WHERE earlier IN (SELECT id FROM keyframes"
        " WHERE camera = ? AND offset_ns BETWEEN ? AND ?))",
        *(camera, start_ns, end_ns),
    )
