"""Reads things from the store."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import groupby
from sqlite3 import Row

from shallowstream_ros.boxes import Box
from shallowstream_ros.geometry import Point
from shallowstream_ros.rigid import Motion
from shallowstream_ros.store.images import DamagedImageError, decode_jpeg
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.lessons import load_lessons
from shallowstream_ros.store.schema import BOX, END, IN_LIST
from shallowstream_ros.store.store import Store, as_json
from shallowstream_ros.store.tracks import PERSON, Absence, Crop, Lesson, Observation, Track
from shallowstream_ros.types import Picture

FOREVER = 2**63 - 1
"""An offset that comes after every keyframe."""


def load_tracks(
    store: Store,
    things: Collection[int],
    allowed: Sequence[int] | None = None,
    most: int = 64,
    until_ns: int = FOREVER,
) -> list[Track]:
    """Return the things that `allowed` keyframes show, as they were known before the offset `until_ns`.

    Each has its `most` last observations, and the first few of each stay.
    """
    in_scope = "offset_ns < ?2" + ("" if allowed is None else " AND id IN (SELECT value FROM json_each(?4))")
    rows = store.database.rows(
        "SELECT *, in_scope AND (from_last <= ?1 OR from_first <= 3 OR data NOT NULL) AS wanted FROM ("
        " SELECT *, row_number() OVER (PARTITION BY thing, in_scope ORDER BY offset_ns DESC) AS from_last,"
        " row_number() OVER (PARTITION BY stay, in_scope ORDER BY offset_ns) AS from_first FROM ("
        f" SELECT observations.*, offset_ns, {in_scope} AS in_scope, doubts.cause NOT NULL AS doubted"
        " FROM observations CROSS JOIN remembered USING (id) LEFT JOIN doubts USING (run, camera)"
        " WHERE thing IN (SELECT value FROM json_each(?3)))) LEFT JOIN vectors USING (number)"
        " WHERE wanted OR data NOT NULL ORDER BY thing, offset_ns",
        *(most, until_ns, as_json(things)),
        *([] if allowed is None else [as_json(allowed)]),
    )
    keyframes = {one.id: one for one in store.keyframes(list({row["id"] for row in rows}))}
    rows = [row for row in rows if row["id"] in keyframes]  # another process may have forgotten some
    positions = positions_in_rows(rows, keyframes)
    absences = _absences(store, {row["stay"]: row["thing"] for row in rows}, until_ns)
    lessons = load_lessons(store, things)
    tracks = []
    for thing, own in groupby(rows, lambda row: row["thing"]):
        read = [(_observation(row, keyframes, positions), row["wanted"]) for row in own]
        observations = [one for one, wanted in read if wanted]
        crops = [one for one, _ in read if one.crop]
        if observations and crops:
            crops = [one for one in crops if one.stay == observations[-1].stay] or crops
            tracks.append(Track(thing, observations, crops, absences[thing], lessons.get(thing, Lesson())))
    return tracks


def crop_of(store: Store, thing: int, keyframe: int) -> Picture | None:
    """Return the picture of a thing that was cut from this keyframe's full pixels, if there is one."""
    number, _ = observation_in(store, thing, keyframe) or (0, None)
    with suppress(DamagedImageError):
        return decode_jpeg(jpeg) if number and (jpeg := stored_crop(store, number)) else None
    return None


def observation_in(store: Store, thing: int, keyframe: int) -> tuple[int, Box] | None:
    """Return the number and the box of a thing's observation in a keyframe."""
    rows = store.database.rows(
        f"SELECT number, {BOX} FROM observations WHERE thing = ? AND id = ?", thing, keyframe
    )
    return (rows[0][0], Box(*rows[0][1:])) if rows else None


def stored_crop(store: Store, number: int) -> bytes | None:
    owner, own = store.owner(number)
    rows = owner.database.rows("SELECT data FROM crops WHERE number = ?", own)
    return rows[0][0] if rows else None


def current_id(store: Store, thing: int) -> int:
    """A thing that has been joined to an older one goes by that one's id."""
    rows = store.database.rows("SELECT thing FROM observations WHERE number = ?", thing)
    return int(rows[0][0]) if rows else thing


def things_in(store: Store, ids: Sequence[int] | None) -> list[int]:
    """Return the things in some keyframes, or in all, the last seen first."""
    where, values = ("1", []) if ids is None else (f"id {IN_LIST}", [as_json(ids)])
    rows = store.database.rows(
        f"SELECT thing FROM observations JOIN remembered USING (id) WHERE {where}"
        " GROUP BY thing ORDER BY max(offset_ns) DESC, thing",
        *values,
    )
    return [row[0] for row in rows]


def thing_of_stay(store: Store, stay: int) -> int:
    """Return 0 if there is no such stay."""
    rows = store.database.rows("SELECT thing FROM observations WHERE stay = ? LIMIT 1", stay)
    return int(rows[0][0]) if rows else 0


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


def things_with_absences(store: Store, since_ns: int) -> list[int]:
    """Return those that may have changed since an offset: they have an absence, and news since then."""
    rows = store.database.rows(
        "SELECT DISTINCT thing FROM (SELECT stay, max(offset_ns) AS absent_ns"
        " FROM absences CROSS JOIN remembered USING (id) GROUP BY stay)"
        " CROSS JOIN observations USING (stay) CROSS JOIN remembered USING (id)"
        f" WHERE max(absent_ns, {END}) >= ? ORDER BY thing",
        since_ns,
    )
    return [row[0] for row in rows]


def vectors_after(store: Store, number: int, width: int, most: int) -> list[Row]:
    """Return the crops of the observations after one: each one's number, thing, label, cosine and vector."""
    return store.database.rows(
        "SELECT number, thing, label, cosine, data FROM vectors CROSS JOIN observations USING (number)"
        " WHERE number > ? AND length(data) = ? ORDER BY number LIMIT ?",
        *(number, width, most),
    )


def last_number(store: Store) -> int:
    """Return that of the newest observation, or 0."""
    return int(store.database.rows("SELECT coalesce(max(number), 0) FROM observations")[0][0])


def uncropped(store: Store) -> list[int]:
    """Return the last observation of each thing whose crops have gone with their keyframes."""
    rows = store.database.rows(
        "SELECT max(number) FROM observations JOIN remembered USING (id) LEFT JOIN vectors USING (number)"
        " GROUP BY thing HAVING count(cosine) = 0"
    )
    return [row[0] for row in rows]


def box_of(store: Store, number: int) -> tuple[int, Box] | None:
    """Return an observation's keyframe and box, if it still exists."""
    rows = store.database.rows(f"SELECT id, {BOX} FROM observations WHERE number = ?", number)
    return (rows[0][0], Box(*rows[0][1:])) if rows else None


def positions_in_rows(rows: Sequence[Row], keyframes: dict[int, Keyframe]) -> dict[int, Point]:
    """Put observations into the world by their keyframes' present poses, and return them by number."""
    numbers, poses, points = [], [], []
    for row in rows:
        if (pose := keyframes[row["id"]].pose) and row["ahead"] is not None and not row["doubted"]:
            numbers.append(row["number"])
            poses.append([*pose.position, *pose.orientation])
            points.append([row["ahead"], row["beside"], row["above"]])
    in_world = Motion.from_rows(poses).apply(points).tolist() if numbers else []
    return {number: (x, y, z) for number, (x, y, z) in zip(numbers, in_world, strict=True)}


def _absences(store: Store, things: dict[int, int], until_ns: int) -> defaultdict[int, list[Absence]]:
    """`things` gives each stay's thing. The absences are returned by thing."""
    rows = store.database.rows(
        "SELECT absences.*, offset_ns > (SELECT max(offset_ns) FROM observations CROSS JOIN remembered"
        " USING (id) WHERE stay = absences.stay AND offset_ns < ?1) AS later"
        " FROM absences CROSS JOIN remembered USING (id)"
        " WHERE stay IN (SELECT value FROM json_each(?2)) AND offset_ns < ?1 ORDER BY offset_ns",
        *(until_ns, as_json(things)),
    )
    keyframes = {one.id: one for one in store.keyframes([row["id"] for row in rows])}
    absences = defaultdict(list)
    for row in rows:
        if keyframe := keyframes.get(row["id"]):
            absences[things[row["stay"]]].append(
                Absence(row["stay"], keyframe, box_in_row(row), bool(row["later"]))
            )
    return absences


def _observation(row: Row, keyframes: dict[int, Keyframe], positions: dict[int, Point]) -> Observation:
    return Observation(
        keyframe=keyframes[row["id"]],
        box=box_in_row(row),
        label=row["label"],
        score=row["score"],
        on_surface=bool(row["on_surface"]),
        position=positions.get(row["number"]),
        size=(row["breadth"], row["tallness"]),
        crop=None if row["data"] is None else Crop(row["data"], row["name"], row["cosine"]),
        thing=row["thing"],
        stay=row["stay"],
        number=row["number"],
    )


def box_in_row(row: Row) -> Box:
    return Box(row["box_left"], row["box_top"], row["box_right"], row["box_bottom"])
