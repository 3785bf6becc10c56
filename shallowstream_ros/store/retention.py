"""Keeps a memory within its size budget. Apart from forgetting, this is the one place that gives up data."""

from collections import deque

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.budget import MIB, Budget
from shallowstream_ros.store.gaps import THINNED, Span, add_gap
from shallowstream_ros.store.images import COLD, encode_jpeg
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.schema import END, IN_LIST
from shallowstream_ros.store.store import Store, as_json
from shallowstream_ros.types import SECOND

_REDUNDANT = 0.15  # the novelty below which a keyframe adds nothing to the one before it
_SPARED = 4  # the newest keyframes, and each camera's last, are never touched
_SURVEYS = 200  # A survey reads every row, so it serves for this fraction of the keyframes.
_NEXT_SOON_NS = 3 * SECOND  # a view is taken to last until its camera's next keyframe, if that is so near
_BEFORE = "(SELECT id FROM remembered WHERE camera = ? AND offset_ns < ? ORDER BY offset_ns DESC LIMIT 1)"
_AFTER = "(SELECT id FROM remembered WHERE camera = ? AND offset_ns > ? ORDER BY offset_ns LIMIT 1)"
_CROPPED = "SELECT id FROM vectors CROSS JOIN observations USING (number)"
# Absences go after crops, or a thing that has gone would seem to be there again.
_READ = "SELECT max(id) FROM readings GROUP BY line"
_NEED = f"max(id IN ({_CROPPED} UNION {_READ}), 2 * (id IN (SELECT id FROM absences)))"
_TAUGHT = (
    "SELECT id FROM lessons CROSS JOIN observations USING (thing) CROSS JOIN vectors USING (number) UNION"
    " SELECT absences.id FROM lessons CROSS JOIN observations USING (thing) CROSS JOIN absences USING (stay)"
)


class Retention:
    """Merges redundant keyframes, then takes old ones' embeddings, and last thins the distinctive ones.

    The newer half of the keyframes is never merged or thinned, and those that things rest on go last.
    Those that a taught thing rests on never go. A step's cost does not grow with the memory.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._database = store.database
        self._batch = 0
        self._steps_to_survey = 0
        self._to_merge: deque[int] = deque()
        self._to_cool: deque[int] = deque()
        self._to_thin: deque[int] = deque()

    def thin(self, budget: Budget, max_size_mb: float) -> Steps[int]:
        """Lower the budget on request, and keep to it. Returns the number of keyframes that went."""
        if not 1 <= max_size_mb <= 1e9:
            raise InvalidError(f"max_size_mb must be between 1 and 1e9, not {max_size_mb:g}")
        before: int = self._store.meta("thinned", 0)
        budget.choose(round(max_size_mb * MIB))
        while self.step(budget.bytes):
            yield None
        return int(self._store.meta("thinned", 0)) - before

    def step(self, budget: int) -> bool:
        """Free a little space. Returns False if nothing need or can be done."""
        if self._store.size() <= budget:
            return False
        if self._steps_to_survey <= 0 or not self._free_some():
            self._survey()
            if not self._free_some():
                return False
        self._steps_to_survey -= 1
        self._database.shrink()
        return True

    def _free_some(self) -> bool:
        if self._to_merge:
            self._remove(self._to_merge.popleft(), merge=True)
            return True
        if not self._to_cool:
            self._to_cool.extend(self._oldest_hot())
        if self._to_cool:
            self._cool(self._to_cool.popleft())
            return True
        if self._to_thin:
            self._remove(self._to_thin.popleft(), merge=False)
            return True
        return False

    def _survey(self) -> None:
        """Choose the next keyframes of the older half to merge and to thin."""
        count = self._database.rows("SELECT count(*) FROM remembered")[0][0]
        self._batch = count // _SURVEYS + 1
        self._steps_to_survey = self._batch
        older = f"FROM remembered WHERE {_older_than(max(_SPARED, count // 2))}"
        # Value is novelty over the fourth root of age: the old thins first, yet none of it vanishes.
        value = f"novelty * novelty * novelty * novelty / ({self._store.end()[0]} - ({END}) + 60e9)"
        redundant = f"novelty < {_REDUNDANT} AND NOT {_NEED}"
        self._to_merge = _apart(self._chosen(f"{older} AND {redundant} ORDER BY offset_ns"))
        self._to_thin = _apart(self._chosen(f"{older} AND id NOT IN ({_TAUGHT}) ORDER BY {_NEED}, {value}"))

    def _oldest_hot(self) -> list[int]:
        # CROSS JOIN makes SQLite start from the hot keyframes, which in a full memory are few.
        return self._chosen(
            "FROM (SELECT id FROM embeddings UNION SELECT id FROM backlog EXCEPT SELECT id FROM pending)"
            f" CROSS JOIN remembered USING (id) WHERE {_older_than(_SPARED)} ORDER BY offset_ns"
        )

    def _chosen(self, clauses: str) -> list[int]:
        spared = as_json(keyframe.id for keyframe in self._store.newest())
        return [row[0] for row in self._database.rows(f"SELECT id {clauses} LIMIT ?", spared, self._batch)]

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
            gap = self._gap_without(gone)
            with self._database.transaction() as sql:
                merged = False
                # It may have inherited novelty since it was chosen.
                if merge and gone.novelty < _REDUNDANT:
                    # Only a view on the same stretch of the same clock can be said to have lasted.
                    extended = sql.execute(
                        f"UPDATE keyframes SET last_seen_ns = ? WHERE id = {_BEFORE}"
                        " AND run = ? AND offset_ns - stamp_ns = ?",
                        (gone.last_seen_ns, *place, gone.run, gone.offset_ns - gone.stamp_ns),
                    )
                    merged = extended.rowcount > 0
                if not merged:
                    add_gap(sql, gap)
                inherit = f"UPDATE keyframes SET novelty = novelty + ? WHERE id = {_AFTER}"
                sql.execute(inherit, (gone.novelty, *place))
                sql.execute("DELETE FROM keyframes WHERE id = ?", (key,))
                sql.execute(
                    "INSERT INTO meta VALUES ('thinned', 1)"
                    " ON CONFLICT (name) DO UPDATE SET value = value + 1"
                )

    def _gap_without(self, gone: Keyframe) -> Span:
        rows = self._database.rows(
            f"SELECT offset_ns FROM keyframes WHERE id = {_AFTER}", gone.camera, gone.offset_ns
        )
        end_ns = rows[0][0] if rows and rows[0][0] - gone.end_ns <= _NEXT_SOON_NS else gone.end_ns + SECOND
        length_ns = max(end_ns, gone.end_ns) - gone.offset_ns
        return Span(gone.run, gone.camera, THINNED, gone.stamp_ns, gone.offset_ns, length_ns, length_ns)


def _older_than(newest: int) -> str:
    """Return the test that leaves out so many of the newest keyframes, and a list of others."""
    edge = f"SELECT offset_ns FROM remembered ORDER BY offset_ns DESC LIMIT 1 OFFSET {newest}"
    return f"offset_ns <= ({edge}) AND id NOT {IN_LIST}"


def _apart(ids: list[int]) -> deque[int]:
    """Leave out a keyframe that is next to an earlier one of these, since one inherits from the other."""
    chosen: dict[int, None] = {}
    for key in ids:
        if key - 1 not in chosen and key + 1 not in chosen:
            chosen[key] = None
    return deque(chosen)
