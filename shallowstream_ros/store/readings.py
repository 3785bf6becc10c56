"""What was read in keyframes. The readings of one line of text share the number of the first."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from shallowstream_ros.geometry import Point
from shallowstream_ros.language.writing import key_of
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.observations import in_robot_frame, is_remembered
from shallowstream_ros.store.schema import IN_LIST
from shallowstream_ros.store.store import Store, as_json
from shallowstream_ros.store.things import box_in_row, positions_in_rows
from shallowstream_ros.store.tracks import Observation, position_of

_MOST_READINGS = 32  # of one line, that are loaded


@dataclass(frozen=True)
class Reading(Observation):
    """One line in one keyframe. `stay` is that of the thing that it is on, and `label` a barcode's kind."""

    text: str = ""
    line: int = 0


@dataclass(frozen=True)
class Line:
    id: int
    readings: list[Reading]
    """In order of time."""

    @cached_property
    def agreeing(self) -> list[Reading]:
        """The readings that have won the vote. A surer and larger one counts more."""
        votes: Counter[str] = Counter()
        for one in self.readings:
            votes[key_of(one.text)] += round(100 * one.score**4 * one.pixels)
        ((key, _),) = votes.most_common(1)
        return [one for one in self.readings if key_of(one.text) == key]

    @property
    def best(self) -> Reading:
        return max(self.agreeing, key=lambda one: (round(one.score, 2), one.pixels))

    @property
    def last(self) -> Reading:
        return self.readings[-1]

    @property
    def text(self) -> str:
        return self.best.text

    @cached_property
    def position(self) -> Point | None:
        return position_of([one for one in self.readings if one.keyframe.run == self.last.keyframe.run])


def load_lines(store: Store, lines: Collection[int]) -> list[Line]:
    rows = store.database.rows(
        "SELECT * FROM (SELECT readings.*, offset_ns, doubts.cause NOT NULL AS doubted,"
        " row_number() OVER (PARTITION BY line ORDER BY offset_ns DESC) AS from_last,"
        " row_number() OVER (PARTITION BY line ORDER BY offset_ns) AS from_first"
        " FROM readings CROSS JOIN remembered USING (id) LEFT JOIN doubts USING (run, camera)"
        f" WHERE line {IN_LIST}) WHERE from_last <= ? OR from_first = 1 ORDER BY line, offset_ns",
        *(as_json(lines), _MOST_READINGS),
    )
    keyframes = {one.id: one for one in store.keyframes(list({row["id"] for row in rows}))}
    rows = [row for row in rows if row["id"] in keyframes]  # another process may have forgotten some
    positions = positions_in_rows(rows, keyframes)
    readings = [
        Reading(
            keyframe=keyframes[row["id"]],
            box=box_in_row(row),
            label=row["code"],
            score=row["score"],
            position=positions.get(row["number"]),
            size=(row["breadth"], row["tallness"]),
            stay=row["stay"],
            number=row["number"],
            text=row["text"],
            line=row["line"],
        )
        for row in rows
    ]
    return [Line(line, list(own)) for line, own in groupby(readings, lambda one: one.line)]


def lines_in(store: Store, ids: Sequence[int]) -> list[Line]:
    return _lines_where(store, f"id {IN_LIST}", as_json(ids))


def lines_on(store: Store, stay: int) -> list[Line]:
    return _lines_where(store, "stay = ? AND stay != 0", stay)


def lines_at_hand(store: Store, keyframe: Keyframe, reach: float, most: int) -> list[Line]:
    """Return those that were read last, and those that were read from within reach of a keyframe."""
    rows = store.database.rows("SELECT line FROM readings ORDER BY number DESC LIMIT ?", most)
    if pose := keyframe.pose:
        rows += store.database.rows(
            "SELECT line FROM readings CROSS JOIN keyframes USING (id)"
            " WHERE pose_frame = ?1 AND max(abs(x - ?2), abs(y - ?3)) < ?4 ORDER BY number DESC LIMIT ?5",
            *(pose.frame_id, *pose.position[:2], reach, most),
        )
    return load_lines(store, {row[0] for row in rows})


def last_read(store: Store, allowed: Sequence[int] | None) -> list[int]:
    """Return the last keyframe in which anything was read, if there is one."""
    where, values = ("1", []) if allowed is None else (f"id {IN_LIST}", [as_json(allowed)])
    return store.ids(f"id IN (SELECT id FROM readings) AND {where}", *values)[-1:]


def add_readings(store: Store, keyframe: Keyframe, readings: Iterable[Reading]) -> None:
    """They take the place of any that the keyframe has. One whose `line` is 0 starts a line."""
    with store.database.transaction() as sql:
        sql.execute("DELETE FROM readings WHERE id = ?", (keyframe.id,))
        for one in readings if is_remembered(sql, keyframe) else ():
            what = one.text, one.label, one.score
            values = keyframe.id, one.line, one.stay, *one.box, *what, *in_robot_frame(one), *one.size
            number = sql.execute(f"INSERT INTO readings VALUES (NULL{', ?' * len(values)})", values).lastrowid
            sql.execute("UPDATE readings SET line = number WHERE number = ? AND line = 0", (number,))


def attach(store: Store, line: int, stay: int) -> None:
    with store.database.transaction() as sql:
        sql.execute("UPDATE readings SET stay = ? WHERE line = ?", (stay, line))


def _lines_where(store: Store, where: str, value: object) -> list[Line]:
    rows = store.database.rows(f"SELECT DISTINCT line FROM readings WHERE {where}", value)
    return load_lines(store, [row[0] for row in rows]) if rows else []
