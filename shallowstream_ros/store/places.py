"""The named places."""

from typing import NamedTuple

from shallowstream_ros.settings import DEFAULT_MAP
from shallowstream_ros.store.anchors import anchor_place
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import NamedPlace, Pose

PLACES = f"SELECT places.*, coalesce(map, '{DEFAULT_MAP}') FROM places LEFT JOIN place_maps USING (name)"


class StoredPlace(NamedTuple):
    place: NamedPlace
    run: int
    """That whose odometry it was named in, or 0 if it was named in the map."""
    map_id: str


def load_places(store: Store) -> list[StoredPlace]:
    rows = store.database.rows(f"{PLACES} ORDER BY name")
    return [
        StoredPlace(NamedPlace(name, Pose(frame_id, (x, y, z), (qx, qy, qz, qw)), radius), run, map_id)
        for name, frame_id, x, y, z, qx, qy, qz, qw, radius, run, map_id in rows
    ]


def save_place(store: Store, stored: StoredPlace, beside: Keyframe | None = None) -> None:
    """With a keyframe that it is `beside`, it follows the corrections of that keyframe's pose."""
    place, run, map_id = stored
    row = (place.name, place.pose.frame_id, *place.pose.position, *place.pose.orientation, place.radius, run)
    with store.database.transaction() as sql:
        sql.execute("DELETE FROM places WHERE name = ?", (place.name,))
        sql.execute("INSERT INTO places VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        sql.execute("INSERT INTO place_maps VALUES (?, ?)", (place.name, map_id))
        if beside:
            anchor_place(sql, place.name, place.pose, beside)


def remove_place(store: Store, name: str) -> None:
    with store.database.transaction() as sql:
        sql.execute("DELETE FROM places WHERE name = ?", (name,))
