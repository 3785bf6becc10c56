"""Keeps a memory within its size budget. Apart from forgetting, this is the one place that gives up data."""

from shallowstream_ros.store.images import COLD, decode_jpeg, encode_jpeg
from shallowstream_ros.store.store import END, Store

_REDUNDANT = 0.15  # the novelty below which a keyframe adds nothing to the one before it
_SPARED = 4  # the newest keyframes, and each camera's last, are never touched
_CANDIDATES = f"""
    id <= (SELECT id FROM keyframes ORDER BY id DESC LIMIT 1 OFFSET {_SPARED})
    AND id < (SELECT max(id) FROM keyframes same WHERE same.camera = keyframes.camera)
"""


class Compressor:
    """Merges redundant keyframes, then takes old ones' embeddings, and last thins the distinctive ones."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._distinctive_until = 0  # no keyframe up to this id is redundant
        self._plan: list[int] = []

    def step(self, budget: int) -> list[int] | None:
        """Free a little space and return the ids removed, or None if nothing need or can be done."""
        database = self._store.database
        if database.size() <= budget:
            return None
        redundant = (
            f"SELECT id FROM keyframes WHERE id > ? AND novelty < ? AND {_CANDIDATES} ORDER BY id LIMIT 1"
        )
        oldest_hot = (
            f"SELECT id FROM embeddings CROSS JOIN keyframes USING (id) WHERE {_CANDIDATES}"
            " ORDER BY embeddings.id LIMIT 1"
        )
        if rows := database.rows(redundant, self._distinctive_until, _REDUNDANT):
            removed = self._remove(rows[0][0], merge=True)
        elif rows := database.rows(oldest_hot):
            self._cool(rows[0][0])
            self._distinctive_until, removed = rows[0][0], []
        elif victim := self._least_valuable():
            removed = self._remove(victim, merge=False)
        else:
            return None
        database.shrink()
        return removed

    def _cool(self, key: int) -> None:
        jpeg = self._store.blobs("images", [key])[key]
        if len(jpeg) > COLD[1]:
            jpeg = encode_jpeg(decode_jpeg(jpeg), COLD)
        with self._store.database.transaction() as sql:
            sql.execute("DELETE FROM embeddings WHERE id = ?", (key,))
            sql.execute("UPDATE images SET data = ? WHERE id = ?", (jpeg, key))

    def _least_valuable(self) -> int | None:
        """Value is novelty over the fourth root of age: the old thins first, yet none of it vanishes."""
        if not self._plan:
            # Ranking reads every row, so one ranking serves for a few hundredths of the memory.
            rows = self._store.database.rows(
                f"SELECT id FROM keyframes WHERE {_CANDIDATES}"
                f" ORDER BY novelty * novelty * novelty * novelty / (? - ({END}) + 60e9)"
                " LIMIT (SELECT count(*) / 200 + 1 FROM keyframes)",
                self._store.end()[0],
            )
            ids = {row[0] for row in rows}
            self._plan = [key for key in ids if key - 1 not in ids]
        return self._plan.pop() if self._plan else None

    def _remove(self, key: int, merge: bool) -> list[int]:
        """The next keyframe inherits the novelty, so that thinning spreads out and leaves no long hole."""
        for keyframe in self._store.keyframes([key]):
            gone = keyframe.evidence
            before = "(SELECT max(id) FROM keyframes WHERE camera = ? AND id < ?)"
            after = "(SELECT min(id) FROM keyframes WHERE camera = ? AND id > ?)"
            with self._store.database.transaction() as sql:
                if merge:
                    sql.execute(
                        f"UPDATE keyframes SET last_seen_ns = ? WHERE id = {before} AND run = ?",
                        (gone.last_seen_ns, gone.camera, key, gone.run),
                    )
                inherit = f"UPDATE keyframes SET novelty = novelty + ? WHERE id = {after}"
                sql.execute(inherit, (keyframe.novelty, gone.camera, key))
                sql.execute("DELETE FROM keyframes WHERE id = ?", (key,))
                sql.execute(
                    "INSERT INTO meta VALUES ('thinned', 1)"
                    " ON CONFLICT (name) DO UPDATE SET value = value + 1"
                )
        return [key]
