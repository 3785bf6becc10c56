"""Keeps a memory within its size budget. Apart from forgetting, this is the one place that gives up data."""

from shallowstream_ros.store.images import COLD, encode_jpeg
from shallowstream_ros.store.schema import END, IN_LIST
from shallowstream_ros.store.store import Store, as_json

_REDUNDANT = 0.15  # the novelty below which a keyframe adds nothing to the one before it
_SPARED = 4  # the newest keyframes, and each camera's last, are never touched
_BEFORE = "(SELECT id FROM remembered WHERE camera = ? AND offset_ns < ? ORDER BY offset_ns DESC LIMIT 1)"
_AFTER = "(SELECT id FROM remembered WHERE camera = ? AND offset_ns > ? ORDER BY offset_ns LIMIT 1)"


class Retention:
    """Merges redundant keyframes, then takes old ones' embeddings, and last thins the distinctive ones.

    The newer half of the keyframes is never merged or thinned.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._database = store.database
        self._plan: list[tuple[str, int]] = []

    def step(self, budget: int) -> bool:
        """Free a little space. Returns False if nothing need or can be done."""
        if self._store.size() <= budget:
            return False
        # Choosing reads every row, so one choice serves for a two-hundredth of the memory.
        self._plan = self._plan or self._choose()[::-1]
        if not self._plan:
            return False
        action, key = self._plan.pop()
        if action == "cool":
            self._cool(key)
        else:
            self._remove(key, merge=action == "merge")
        self._database.shrink()
        return True

    def _choose(self) -> list[tuple[str, int]]:
        count = self._database.rows("SELECT count(*) FROM remembered")[0][0]
        spared = as_json(keyframe.id for keyframe in self._store.newest())

        def among(newest: int, test: str, order: str = "offset_ns") -> list[int]:
            """Return some keyframes that pass a test, leaving out so many of the newest."""
            edge = "SELECT offset_ns FROM remembered ORDER BY offset_ns DESC LIMIT 1 OFFSET ?"
            rows = self._database.rows(
                f"SELECT id FROM remembered WHERE offset_ns <= ({edge}) AND id NOT {IN_LIST} AND {test}"
                f" ORDER BY {order} LIMIT ?",
                *(newest, spared, count // 200 + 1),
            )
            return [row[0] for row in rows]

        whole = max(_SPARED, count // 2)
        if ids := among(whole, f"novelty < {_REDUNDANT}"):
            return [("merge", key) for key in _apart(ids)]
        # The plus sign makes SQLite list the embeddings from their small index, and not probe their table.
        if ids := among(_SPARED, "id IN (SELECT +id FROM embeddings UNION ALL SELECT id FROM backlog)"):
            return [("cool", key) for key in ids]
        # Value is novelty over the fourth root of age: the old thins first, yet none of it vanishes.
        value = f"novelty * novelty * novelty * novelty / ({self._store.end()[0]} - ({END}) + 60e9)"
        return [("thin", key) for key in _apart(among(whole, "1", value))]

    def _cool(self, key: int) -> None:
        jpeg = self._store.blobs("images", [key]).get(key, b"")
        if (picture := self._store.picture(key)) is not None and len(jpeg) > COLD[1]:
            jpeg = encode_jpeg(picture, COLD)
        with self._database.transaction() as sql:
            sql.execute("DELETE FROM embeddings WHERE id = ?", (key,))
            sql.execute("DELETE FROM backlog WHERE id = ?", (key,))
            sql.execute(
                "DELETE FROM keys_shallow WHERE id = (SELECT id FROM keys_glance WHERE id = ?)", (key,)
            )
            sql.execute("UPDATE images SET data = ? WHERE id = ?", (jpeg, key))

    def _remove(self, key: int, merge: bool) -> None:
        """The next keyframe inherits the novelty, so that thinning spreads out and leaves no long hole."""
        for gone in self._store.keyframes([key]):
            place = (gone.camera, gone.offset_ns)
            with self._database.transaction() as sql:
                if merge:
                    # Only a view on the same stretch of the same clock can be said to have lasted.
                    sql.execute(
                        f"UPDATE keyframes SET last_seen_ns = ? WHERE id = {_BEFORE}"
                        " AND run = ? AND offset_ns - stamp_ns = ?",
                        (gone.last_seen_ns, *place, gone.run, gone.offset_ns - gone.stamp_ns),
                    )
                inherit = f"UPDATE keyframes SET novelty = novelty + ? WHERE id = {_AFTER}"
                sql.execute(inherit, (gone.novelty, *place))
                sql.execute("DELETE FROM keyframes WHERE id = ?", (key,))
                sql.execute(
                    "INSERT INTO meta VALUES ('thinned', 1)"
                    " ON CONFLICT (name) DO UPDATE SET value = value + 1"
                )


def _apart(ids: list[int]) -> list[int]:
    """Leave out a keyframe that came straight after another of these, since it is to inherit from that."""
    chosen = set(ids)
    return [key for key in ids if key - 1 not in chosen]
