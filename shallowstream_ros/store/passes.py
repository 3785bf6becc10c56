"""The robot's passes over its route: where it went, and which earlier one each view was compared with."""

from sqlite3 import Row

from shallowstream_ros.store.gaps import THINNED
from shallowstream_ros.store.schema import END
from shallowstream_ros.store.store import Store


def route(store: Store) -> list[Row]:
    """Return each keyframe's run, times and pose, in order of time."""
    return store.database.rows(
        f"SELECT run, offset_ns, {END} AS end_ns, x, y, z, qz, qw FROM remembered ORDER BY offset_ns"
    )


def thinned_spans(store: Store) -> list[Row]:
    return store.database.rows("SELECT offset_ns, length_ns FROM gaps WHERE cause = ?", THINNED)


def comparisons(store: Store) -> list[Row]:
    """Return each keyframe's id with that of its earlier view, in order of time."""
    return store.database.rows(
        "SELECT id, earlier FROM revisits CROSS JOIN keyframes USING (id) ORDER BY offset_ns"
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
