"""Erases keyframes from the disk, in steps that need little space and that any later writer can finish."""

import json
import time
from collections.abc import Collection

from shallowstream_ros.errors import StoreError
from shallowstream_ros.steps import Steps, sleep
from shallowstream_ros.store.store import Store, as_json

_LARGEST_STEP = 32  # keyframes
_PATIENCE = 5.0  # seconds for which a reader may hold the log
_APART_FROM_KEYFRAMES = ("runs", "progress", "digests", "gaps", "maps", "doubts", "places", "watches")


class Forgetting:
    """`hide` hides keyframes from every reader at once, and `erase` then overwrites them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._database = store.database

    @property
    def unfinished(self) -> bool:
        """Whether the file or its log may still hold something that was forgotten."""
        return self._store.meta("forgetting") is not None

    @property
    def deleting(self) -> bool:
        return bool(self._database.rows("SELECT 1 FROM forgotten LIMIT 1"))

    def hide(self, ids: Collection[int], everything: bool) -> None:
        """With `everything`, all that belongs to no keyframe goes too."""
        self._database.reserve.release()
        if ids:
            self._store.index_files.erase()
        self._database.empty_log()
        cameras = json.dumps(self.cameras())
        with self._database.transaction() as sql:
            sql.execute("INSERT INTO forgotten SELECT value FROM json_each(?)", (as_json(ids),))
            sql.execute("UPDATE watches SET evidence = 0 WHERE evidence IN (SELECT id FROM forgotten)")
            sql.execute("INSERT OR REPLACE INTO meta VALUES ('forgetting', ?)", (cameras,))
            sql.execute(
                "INSERT INTO meta VALUES ('forgettings', 1)"
                " ON CONFLICT (name) DO UPDATE SET value = value + 1"
            )
            if everything:
                for table in _APART_FROM_KEYFRAMES:
                    sql.execute(f"DELETE FROM {table}")
                sql.execute("DELETE FROM meta WHERE name IN ('thinned', 'corrections')")

    def erase(self, patience: float = _PATIENCE) -> Steps[None]:
        """Overwrite all that is marked. Raises `StoreError` if a reader keeps a copy of it in being."""
        database, step = self._database, 1
        database.reserve.release()
        while self.deleting:
            # Each step goes through the log, and frees the space for a larger next one.
            database.empty_log()
            with database.transaction() as sql:
                newest = "SELECT id FROM forgotten ORDER BY id DESC LIMIT ?"
                sql.execute(f"DELETE FROM keyframes WHERE id IN ({newest})", (step // 2 or 1,))
            database.empty_log()
            database.shrink()
            database.empty_log()
            step = min(step + 1, 2 * _LARGEST_STEP)
            yield None
        deadline = time.monotonic() + patience
        while not database.empty_log():
            if time.monotonic() >= deadline:
                raise StoreError(
                    f"a reader keeps erased data in the log in {database.folder}; close it and forget again"
                )
            yield from sleep(0.05)
        if not self.deleting:  # more may have been marked during a pause
            with database.transaction() as sql:
                sql.execute("DELETE FROM meta WHERE name = 'forgetting'")
            database.reserve.hold(database.size())

    def cameras(self) -> list[str]:
        """A camera whose last keyframe is being erased can still be named, to ask for that again."""
        return sorted({*self._store.cameras(), *json.loads(self._store.meta("forgetting", "[]"))})
