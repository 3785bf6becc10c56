"""Writes what the search for things has found. A keyframe may have been forgotten while it was searched."""

from collections.abc import Iterable, Sequence
from sqlite3 import Connection

from shallowstream_ros.rigid import Motion
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.schema import BOX
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.tracks import Absence, Crop, Observation

_MOST_CROPS = 2  # of one stay


def add_observations(store: Store, observations: Iterable[Observation]) -> list[int]:
    """Return their things. One whose `thing` is 0 starts a thing, and one whose `stay` is 0 the first."""
    with store.database.transaction() as sql:
        return [_add(sql, one) for one in observations if is_remembered(sql, one.keyframe)]


def add_absences(store: Store, absences: Iterable[Absence]) -> None:
    with store.database.transaction() as sql:
        for one in absences:
            if is_remembered(sql, one.keyframe):
                row = one.stay, one.keyframe.id, *one.box
                sql.execute("INSERT OR IGNORE INTO absences VALUES (?, ?, ?, ?, ?, ?)", row)


def remove_absences(store: Store, absences: Iterable[Absence]) -> None:
    with store.database.transaction() as sql:
        rows = [(one.stay, one.keyframe.id) for one in absences]
        sql.executemany("DELETE FROM absences WHERE stay = ? AND id = ?", rows)


def add_crop(store: Store, number: int, crop: Crop) -> None:
    """The observation takes a new number, since readers of the vectors look only for higher ones."""
    with store.database.transaction() as sql:
        copied = sql.execute(
            f"INSERT INTO observations SELECT NULL, id, thing, stay, {BOX}, label, score, on_surface,"
            " ahead, beside, above, breadth, tallness FROM observations WHERE number = ?",
            (number,),
        )
        if copied.rowcount:
            sql.execute("DELETE FROM observations WHERE number = ?", (number,))
            _put_crop(sql, copied.lastrowid or 0, crop)


def merge_things(store: Store, earlier: int, later: int) -> None:
    """Make the later thing a further stay of the earlier. At most one of them may have a lesson."""
    with store.database.transaction() as sql:
        for table in ("observations", "lessons"):
            sql.execute(f"UPDATE {table} SET thing = ? WHERE thing = ?", (earlier, later))


def join_stays(store: Store, earlier: Observation, later: Observation) -> None:
    """Make one thing of two that different robots saw at one spot. The earlier's lesson comes first."""
    with store.database.transaction() as sql:
        for table in ("observations", "lessons"):
            sql.execute(
                f"UPDATE OR IGNORE {table} SET thing = ? WHERE thing = ?", (earlier.thing, later.thing)
            )
        for table in ("observations", "readings", "absences"):
            sql.execute(f"UPDATE OR IGNORE {table} SET stay = ? WHERE stay = ?", (earlier.stay, later.stay))


def continue_thing(store: Store, thing: int, stay: int, new_stay: int, since_ns: int) -> None:
    """Make a new thing the next stay of an old one, with all that was seen of that since an offset."""
    with store.database.transaction() as sql:
        sql.execute("UPDATE observations SET thing = ? WHERE stay = ?", (thing, new_stay))
        for table in ("observations", "readings"):
            sql.execute(
                f"UPDATE {table} SET stay = ? WHERE stay = ?"
                f" AND (SELECT offset_ns FROM keyframes WHERE id = {table}.id) >= ?",
                (new_stay, stay, since_ns),
            )


def add_revisit(store: Store, keyframe: Keyframe, earlier: Keyframe) -> None:
    """Record that a keyframe was compared with an earlier one of the same view."""
    with store.database.transaction() as sql:
        if is_remembered(sql, keyframe) and is_remembered(sql, earlier):
            sql.execute("INSERT OR REPLACE INTO revisits VALUES (?, ?)", (keyframe.id, earlier.id))


def is_remembered(sql: Connection, keyframe: Keyframe) -> bool:
    return bool(sql.execute("SELECT 1 FROM remembered WHERE id = ?", (keyframe.id,)).fetchone())


def in_robot_frame(one: Observation) -> Sequence[float | None]:
    if one.position and one.keyframe.pose:
        return list(Motion.of(one.keyframe.pose).inverse().apply(one.position).tolist())
    return [None] * 3


def _add(sql: Connection, one: Observation) -> int:
    point = in_robot_frame(one)
    stay = one.stay or one.thing
    values = (
        one.keyframe.id,
        one.thing,
        stay,
        *one.box,
        one.label,
        one.score,
        one.on_surface,
        *point,
        *one.size,
    )
    number = (
        sql.execute(f"INSERT INTO observations VALUES (NULL{', ?' * len(values)})", values).lastrowid or 0
    )
    if not one.thing:
        sql.execute("UPDATE observations SET thing = number, stay = number WHERE number = ?", (number,))
    if one.crop:
        _put_crop(sql, number, one.crop)
        older = sql.execute(
            "SELECT number FROM observations CROSS JOIN vectors USING (number) WHERE stay = ?"
            " ORDER BY number DESC LIMIT -1 OFFSET ?",
            (stay, _MOST_CROPS),
        ).fetchall()
        for table in ("vectors", "crops"):
            sql.executemany(f"DELETE FROM {table} WHERE number = ?", older)
    return one.thing or number


def _put_crop(sql: Connection, number: int, crop: Crop) -> None:
    sql.execute("INSERT INTO vectors VALUES (?, ?, ?, ?)", (number, crop.name, crop.cosine, crop.vector))
    sql.execute("INSERT INTO crops VALUES (?, ?)", (number, crop.jpeg))
