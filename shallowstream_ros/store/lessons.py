"""What users have taught about things. A lesson lasts until the last observation of its thing has gone."""

import json
from collections.abc import Collection

from shallowstream_ros.store.schema import IN_LIST
from shallowstream_ros.store.store import Store, as_json
from shallowstream_ros.store.tracks import Lesson


def load_lessons(store: Store, things: Collection[int] | None = None) -> dict[int, Lesson]:
    where, values = ("1", []) if things is None else (f"thing {IN_LIST}", [as_json(things)])
    rows = store.database.rows(f"SELECT thing, name, note, rejected FROM lessons WHERE {where}", *values)
    return {thing: Lesson(name, note, tuple(json.loads(rejected))) for thing, name, note, rejected in rows}


def save_lesson(store: Store, thing: int, lesson: Lesson) -> None:
    with store.database.transaction() as sql:
        sql.execute("DELETE FROM lessons WHERE thing = ?", (thing,))
        if lesson != Lesson():
            row = thing, lesson.name, lesson.note, json.dumps(lesson.rejected)
            sql.execute("INSERT INTO lessons VALUES (?, ?, ?, ?)", row)


def taught_names(store: Store) -> list[str]:
    return [row[0] for row in store.database.rows("SELECT DISTINCT name FROM lessons WHERE name != ''")]
