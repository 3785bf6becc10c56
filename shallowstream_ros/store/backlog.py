"""The keyframes that have not had their shallow prefill yet."""

from collections.abc import Iterable

from shallowstream_ros.store.schema import IN_LIST
from shallowstream_ros.store.store import Store, as_json


def waiting(store: Store, most: int, distinct: bool, in_order: bool = False) -> list[int]:
    """Return the next few: the distinct views only, or any. The most novel come first, or the earliest."""
    rows = store.database.rows(
        f"SELECT id FROM backlog WHERE {'stand_in = 0 AND' * distinct} id NOT IN (SELECT id FROM forgotten)"
        f" ORDER BY {'id' if in_order else 'novelty DESC'} LIMIT ?",
        most,
    )
    return [row[0] for row in rows]


def stand_ins(store: Store, ids: Iterable[int]) -> dict[int, int]:
    """For those of these keyframes that wait, return the earlier one of the same view, or 0 for none."""
    rows = store.database.rows(f"SELECT id, stand_in FROM backlog WHERE id {IN_LIST}", as_json(ids))
    return {row[0]: row[1] for row in rows}


def give_up(store: Store, key: int) -> None:
    with store.database.transaction() as sql:
        sql.execute("DELETE FROM backlog WHERE id = ?", (key,))
        sql.execute("DELETE FROM pending WHERE id = ?", (key,))


def let_stand_in(store: Store, key: int, earlier: int) -> None:
    """Let an earlier keyframe's prefill serve for a view of ground that is as it was."""
    with store.database.transaction() as sql:
        stand_in = stand_ins(store, [earlier]).get(earlier) or earlier
        sql.execute("UPDATE backlog SET stand_in = ? WHERE id = ? AND stand_in = 0", (stand_in, key))


def last_id(store: Store) -> int:
    return int(store.database.rows("SELECT coalesce(max(id), 0) FROM keyframes")[0][0])


def first_unannotated(store: Store, after: int) -> int | None:
    rows = store.database.rows("SELECT id FROM unannotated WHERE id > ? ORDER BY id LIMIT 1", after)
    return rows[0][0] if rows else None


def note_annotated(store: Store, key: int) -> None:
    with store.database.transaction() as sql:
        sql.execute("DELETE FROM unannotated WHERE id = ?", (key,))
