"""Observations, which are the truth, and the things that they make up.

A thing is its observations: its id is the number of the first, and it has no row of its own. So whatever
takes keyframes away takes all that was seen in them.
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from sqlite3 import Connection, Row

import numpy as np

from shallowstream_ros.boxes import Box
from shallowstream_ros.geometry import Point
from shallowstream_ros.rigid import Motion
from shallowstream_ros.store.images import DamagedImageError, decode_jpeg
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.schema import IN_LIST
from shallowstream_ros.store.store import Store, as_json
from shallowstream_ros.types import SECOND, Picture

PERSON = "person"
VISIT_NS = 15 * SECOND
"""A thing that goes unobserved for longer is seen anew. The detector passes over views that add little."""

_MOST_CROPS = 2  # of one thing
_EMPTY_VIEWS = 2  # of its spot, after which a thing has gone
_BOX = "box_left, box_top, box_right, box_bottom"


@dataclass(frozen=True)
class Crop:
    vector: bytes
    """The glance's, in int8."""
    name: str
    """The common name that it matches best. Empty if it shows no thing."""
    cosine: float
    """With that name."""
    jpeg: bytes = b""
    """Only one that is about to be stored carries it."""


@dataclass(frozen=True)
class Observation:
    """One box in one keyframe."""

    keyframe: Keyframe
    box: Box
    """In the upright picture."""
    label: str = ""
    score: float = 0.0
    """A detector's kind for it, and the chance that it gave. Without a detector, they are empty."""
    on_surface: bool = False
    """Whether the depth showed it standing free on a level surface."""
    position: Point | None = None
    size: tuple[float, float] = (0.0, 0.0)
    """The box's width and height in metres, at the position."""
    crop: Crop | None = None
    thing: int = 0
    number: int = 0

    @property
    def length(self) -> float:
        """Its longer side in metres, or 0 where there is no depth or the picture's edge cuts it."""
        return max(self.size) if self.position and not self.box.at_edge else 0.0

    @property
    def pixels(self) -> float:
        """The side of a square of as many of the camera's pixels."""
        return float(np.sqrt(self.box.area * self.keyframe.width * self.keyframe.height))


@dataclass(frozen=True)
class Track:
    """A thing, by some of its observations."""

    id: int
    observations: list[Observation]
    """In order of time."""
    crops: list[Observation]
    """Those that have a crop, oldest first, whether they are among the others or not."""
    empty_views: list[Keyframe]
    """The views of its spot without it, since the last of `observations`."""

    @property
    def last(self) -> Observation:
        return self.observations[-1]

    @property
    def gone(self) -> bool:
        return len(self.empty_views) >= _EMPTY_VIEWS

    @property
    def is_person(self) -> bool:
        return any(one.label == PERSON for one in self.observations)

    @cached_property
    def visits(self) -> list[list[Observation]]:
        visits = [[self.observations[0]]]
        for one in self.observations[1:]:
            if not in_one_visit(visits[-1][-1].keyframe, one.keyframe):
                visits.append([])
            visits[-1].append(one)
        return visits

    @cached_property
    def position(self) -> Point | None:
        return position_of([self.last] if self.is_person else self.visits[-1])

    @cached_property
    def size(self) -> tuple[float, float]:
        sizes = [one.size for one in _whole(self.visits[-1])] or [(0.0, 0.0)]
        width, height = np.median(sizes, 0).tolist()
        return width, height


def in_one_visit(one: Keyframe, other: Keyframe) -> bool:
    between_ns = max(one.offset_ns - other.end_ns, other.offset_ns - one.end_ns)
    return one.run == other.run and between_ns <= VISIT_NS


def position_of(observations: Sequence[Observation]) -> Point | None:
    if not (placed := _whole(observations)):
        return None
    x, y, z = np.median([one.position for one in placed if one.position], 0).tolist()
    return x, y, z


def load_tracks(
    store: Store, things: Collection[int], allowed: Sequence[int] | None = None, most: int = 64
) -> list[Track]:
    """Return the things that `allowed` keyframes show, each with its first and `most` last observations."""
    in_scope = "1" if allowed is None else f"id {IN_LIST}"
    rows = store.database.rows(
        "SELECT *, in_scope AND (from_last <= ? OR from_first = 1 OR data NOT NULL) AS wanted FROM ("
        " SELECT *, row_number() OVER (PARTITION BY thing, in_scope ORDER BY offset_ns DESC) AS from_last,"
        " row_number() OVER (PARTITION BY thing, in_scope ORDER BY offset_ns) AS from_first FROM ("
        f" SELECT observations.*, offset_ns, {in_scope} AS in_scope, doubts.cause NOT NULL AS doubted"
        " FROM observations CROSS JOIN remembered USING (id) LEFT JOIN doubts USING (run, camera)"
        f" WHERE thing {IN_LIST})) LEFT JOIN vectors USING (number)"
        " WHERE wanted OR data NOT NULL ORDER BY thing, offset_ns",
        most,
        *([] if allowed is None else [as_json(allowed)]),
        as_json(things),
    )
    keyframes = {one.id: one for one in store.keyframes(list({row["id"] for row in rows}))}
    rows = [row for row in rows if row["id"] in keyframes]  # another process may have forgotten some
    positions = _positions(rows, keyframes)
    empty_views = _empty_views(store, [row["number"] for row in rows])
    tracks = []
    for thing, own in groupby(rows, lambda row: row["thing"]):
        read = [(_observation(row, keyframes, positions), row["wanted"]) for row in own]
        observations = [one for one, wanted in read if wanted]
        crops = [one for one, _ in read if one.crop]
        if observations and crops:
            tracks.append(Track(thing, observations, crops, empty_views.get(observations[-1].number, [])))
    return tracks


def add_observations(store: Store, observations: Iterable[Observation]) -> None:
    """One whose `thing` is 0 starts a thing."""
    with store.database.transaction() as sql:
        for one in observations:
            if sql.execute("SELECT 1 FROM remembered WHERE id = ?", (one.keyframe.id,)).fetchone():
                _add(sql, one)


def add_absences(store: Store, keyframe: Keyframe, tracks: Iterable[Track]) -> None:
    """Record that a keyframe shows these things' spots without them."""
    with store.database.transaction() as sql:
        sql.executemany(
            "INSERT OR IGNORE INTO absences SELECT number, remembered.id FROM observations, remembered"
            " WHERE number = ? AND remembered.id = ?",
            [(track.last.number, keyframe.id) for track in tracks],
        )


def crop_of(store: Store, thing: int, keyframe: int) -> Picture | None:
    """Return the picture of a thing that was cut from this keyframe's full pixels, if there is one."""
    rows = store.database.rows(
        "SELECT data FROM observations CROSS JOIN crops USING (number) WHERE thing = ? AND id = ?",
        thing,
        keyframe,
    )
    with suppress(DamagedImageError):
        return decode_jpeg(rows[0][0]) if rows else None
    return None


def things_in(store: Store, ids: Sequence[int] | None) -> list[int]:
    """Return the things in some keyframes, or in all, the last seen first."""
    where, values = ("1", []) if ids is None else (f"id {IN_LIST}", [as_json(ids)])
    rows = store.database.rows(
        f"SELECT thing FROM observations JOIN remembered USING (id) WHERE {where}"
        " GROUP BY thing ORDER BY max(offset_ns) DESC, thing",
        *values,
    )
    return [row[0] for row in rows]


def things_at_hand(store: Store, keyframe: Keyframe, reach: float, most: int) -> set[int]:
    """Return those that were observed last, and those that were cropped from within reach of a keyframe."""
    rows = store.database.rows("SELECT thing FROM observations ORDER BY number DESC LIMIT ?", most)
    if pose := keyframe.pose:
        rows += store.database.rows(
            "SELECT thing FROM vectors CROSS JOIN observations USING (number) CROSS JOIN keyframes USING (id)"
            " WHERE ahead NOT NULL AND label != ?1 AND pose_frame = ?2 AND max(abs(x - ?3), abs(y - ?4)) < ?5"
            " ORDER BY number DESC LIMIT ?6",
            *(PERSON, pose.frame_id, *pose.position[:2], reach, most),
        )
    return {row[0] for row in rows}


def uncropped(store: Store) -> list[int]:
    """Return the last observation of each thing whose crops have gone with their keyframes."""
    rows = store.database.rows(
        "SELECT max(number) FROM observations JOIN remembered USING (id) LEFT JOIN vectors USING (number)"
        " GROUP BY thing HAVING count(cosine) = 0"
    )
    return [row[0] for row in rows]


def box_of(store: Store, number: int) -> tuple[int, Box] | None:
    """Return an observation's keyframe and box, if it still exists."""
    rows = store.database.rows(f"SELECT id, {_BOX} FROM observations WHERE number = ?", number)
    return (rows[0][0], Box(*rows[0][1:])) if rows else None


def add_crop(store: Store, number: int, crop: Crop) -> None:
    """The observation takes a new number, since readers of the vectors look only for higher ones."""
    with store.database.transaction() as sql:
        copied = sql.execute(
            f"INSERT INTO observations SELECT NULL, id, thing, {_BOX}, label, score, on_surface,"
            " ahead, beside, above, breadth, tallness FROM observations WHERE number = ?",
            (number,),
        )
        if copied.rowcount:
            sql.execute("UPDATE absences SET number = ? WHERE number = ?", (copied.lastrowid, number))
            sql.execute("DELETE FROM observations WHERE number = ?", (number,))
            _put_crop(sql, copied.lastrowid or 0, crop)


def _add(sql: Connection, one: Observation) -> None:
    point: Sequence[float | None] = [None] * 3
    if one.position and one.keyframe.pose:
        point = Motion.of(one.keyframe.pose).inverse().apply(one.position).tolist()
    values = (one.keyframe.id, one.thing, *one.box, one.label, one.score, one.on_surface, *point, *one.size)
    number = sql.execute(f"INSERT INTO observations VALUES (NULL{', ?' * len(values)})", values).lastrowid
    sql.execute("UPDATE observations SET thing = number WHERE number = ? AND thing = 0", (number,))
    if one.crop:
        _put_crop(sql, number or 0, one.crop)
        older = sql.execute(
            "SELECT number FROM observations CROSS JOIN vectors USING (number) WHERE thing = ?"
            " ORDER BY number DESC LIMIT -1 OFFSET ?",
            (one.thing, _MOST_CROPS),
        ).fetchall()
        for table in ("vectors", "crops"):
            sql.executemany(f"DELETE FROM {table} WHERE number = ?", older)


def _put_crop(sql: Connection, number: int, crop: Crop) -> None:
    sql.execute("INSERT INTO vectors VALUES (?, ?, ?, ?)", (number, crop.name, crop.cosine, crop.vector))
    sql.execute("INSERT INTO crops VALUES (?, ?)", (number, crop.jpeg))


def _whole(observations: Sequence[Observation]) -> list[Observation]:
    """Return those with a position, and of those the ones that no edge cuts, if there are any."""
    placed = [one for one in observations if one.position]
    return [one for one in placed if not one.box.at_edge] or placed


def _positions(rows: Sequence[Row], keyframes: dict[int, Keyframe]) -> dict[int, Point]:
    """Put observations into the world by their keyframes' present poses, and return them by number."""
    numbers, poses, points = [], [], []
    for row in rows:
        if (pose := keyframes[row["id"]].pose) and row["ahead"] is not None and not row["doubted"]:
            numbers.append(row["number"])
            poses.append([*pose.position, *pose.orientation])
            points.append([row["ahead"], row["beside"], row["above"]])
    in_world = Motion.from_rows(poses).apply(points).tolist() if numbers else []
    return {number: (x, y, z) for number, (x, y, z) in zip(numbers, in_world, strict=True)}


def _empty_views(store: Store, numbers: Sequence[int]) -> dict[int, list[Keyframe]]:
    rows = store.database.rows(f"SELECT number, id FROM absences WHERE number {IN_LIST}", as_json(numbers))
    return {
        number: store.keyframes(store.in_order(row["id"] for row in own))
        for number, own in groupby(sorted(rows, key=lambda row: row["number"]), lambda row: row["number"])
    }


def _observation(row: Row, keyframes: dict[int, Keyframe], positions: dict[int, Point]) -> Observation:
    return Observation(
        keyframe=keyframes[row["id"]],
        box=Box(row["box_left"], row["box_top"], row["box_right"], row["box_bottom"]),
        label=row["label"],
        score=row["score"],
        on_surface=bool(row["on_surface"]),
        position=positions.get(row["number"]),
        size=(row["breadth"], row["tallness"]),
        crop=None if row["data"] is None else Crop(row["data"], row["name"], row["cosine"]),
        thing=row["thing"],
        number=row["number"],
    )
