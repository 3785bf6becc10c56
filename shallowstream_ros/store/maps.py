"""Which map each run was in, and so which poses can be compared."""

from typing import NamedTuple

from shallowstream_ros.settings import DEFAULT_MAP
from shallowstream_ros.store.store import Store

MAP_OF_RUN = f"coalesce((SELECT name FROM maps WHERE maps.run = remembered.run), '{DEFAULT_MAP}')"


class Space(NamedTuple):
    """Poses compare within one space: the map's frame in one map, or any other frame in one run."""

    frame_id: str
    map_id: str = ""
    run: int = 0


def map_of(store: Store, run: int) -> str:
    rows = store.database.rows("SELECT name FROM maps WHERE run = ?", run)
    return rows[0][0] if rows else DEFAULT_MAP


def runs_in(store: Store, map_id: str) -> tuple[int, ...]:
    rows = store.database.rows(
        f"SELECT run FROM runs LEFT JOIN maps USING (run) WHERE coalesce(name, '{DEFAULT_MAP}') = ?"
        " ORDER BY 1",
        map_id,
    )
    return tuple(row[0] for row in rows)


def last_map(store: Store) -> str:
    """Return the map of the newest keyframe that has a pose."""
    rows = store.database.rows(
        f"SELECT {MAP_OF_RUN} FROM remembered WHERE pose_frame IS NOT NULL ORDER BY offset_ns DESC LIMIT 1"
    )
    return rows[0][0] if rows else DEFAULT_MAP


def set_map(store: Store, run: int, name: str, replace: bool) -> None:
    with store.database.transaction() as sql:
        sql.execute(f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO maps VALUES (?, ?)", (run, name))
