"""Where one recording, or one spell of live input, lies on the memory's timeline."""

from shallowstream_ros.store.gaps import PENDING, SILENT
from shallowstream_ros.store.schema import END, IN_LIST
from shallowstream_ros.store.store import Store, as_json
from shallowstream_ros.types import SECOND


class Placement:
    """Its frames come with times from its own start, and `origin_ns` is the offset of that start.

    `wall_ns` is always the wall clock's time at that start, or None while that is not known. A recording
    with one lies where it was recorded. Anything else, and live input, lies after all that is stored.
    """

    def __init__(self, store: Store, recording: str = "") -> None:
        self.recording = recording
        self._store = store
        self._runs: dict[int, int] = {}  # by the clock's epoch
        self._origin_ns: int | None = None
        self._wall_ns: int | None = None
        known = "SELECT * FROM runs WHERE recording = ? AND recording != '' ORDER BY epoch DESC"
        for row in store.database.rows(known, recording):
            self._runs[row["epoch"]] = row["run"]
            self._origin_ns, self._wall_ns = row["offset_ns"], row["wall_ns"]

    def origin_ns(self, first_stamp_ns: int, wall_ns: int | None) -> int:
        """Return where its start lies; before its first keyframe, where it would."""
        return self._fit(first_stamp_ns, wall_ns) if self._origin_ns is None else self._origin_ns

    def known_run(self, epoch: int) -> int:
        """Return an epoch's run, or 0 if it has no keyframe yet."""
        return self._runs.get(epoch, 0)

    def run(self, epoch: int, source: str) -> int:
        """Return an epoch's run, made if need be. Call `settle` first."""
        if epoch not in self._runs:
            values = (self.recording, epoch, self._origin_ns, source, self._wall_ns)
            with self._store.database.transaction() as sql:
                run = sql.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?)", values).lastrowid or 0
            self._runs[epoch] = run
        return self._runs[epoch]

    def start_anew(self) -> None:
        """Give what comes from now on runs of its own. The earlier ones stay, under no epoch."""
        self._runs = {-run: run for run in self._runs.values()}

    @property
    def last_run(self) -> int:
        return max(self._runs.values(), default=0)

    def settle(self, first_stamp_ns: int, wall_ns: int | None) -> None:
        """Fix where it lies. When the true time has become known, move what is stored of it there."""
        told = wall_ns is not None and (self._wall_ns is None or abs(wall_ns - self._wall_ns) > SECOND)
        if self._origin_ns is not None and not told:
            return
        origin_ns, mine = self._fit(first_stamp_ns, wall_ns), as_json(self._runs.values())
        with self._store.database.transaction() as sql:
            for table in ("keyframes", "runs", "gaps"):
                move = f"UPDATE {table} SET offset_ns = offset_ns + ?"
                if self._origin_ns is not None:
                    sql.execute(f"{move} WHERE run {IN_LIST}", (origin_ns - self._origin_ns, mine))
                if origin_ns < 0:  # offsets count from the earliest frame, which this now is
                    sql.execute(move, (-origin_ns,))
            sql.execute(f"UPDATE runs SET wall_ns = ? WHERE run {IN_LIST}", (wall_ns, mine))
        self._origin_ns, self._wall_ns = max(origin_ns, 0), wall_ns

    def move(self, camera: str, ids: tuple[int, int], shift_ns: int) -> None:
        """Put a camera's keyframes, from one id to another, at stamp + `shift_ns` from the start."""
        with self._store.database.transaction() as sql:
            sql.execute(
                "UPDATE keyframes SET offset_ns = stamp_ns + ? WHERE camera = ? AND id BETWEEN ? AND ?",
                ((self._origin_ns or 0) + shift_ns, camera, *ids),
            )
            # What looked like a silence before them was their clock's jump.
            sql.execute(
                "DELETE FROM gaps WHERE camera = ? AND cause = ?"
                " AND stamp_ns + length_ns = (SELECT stamp_ns FROM keyframes WHERE id = ?)",
                (camera, SILENT, ids[0]),
            )

    @property
    def begun(self) -> bool:
        """Whether any keyframe has fixed where it lies."""
        return bool(self._runs)

    def resume(self) -> None:
        """Take back the gaps that an interrupted reading left, since they are now to be read."""
        with self._store.database.transaction() as sql:
            runs = as_json(self._runs.values())
            sql.execute(f"DELETE FROM gaps WHERE cause = ? AND run {IN_LIST}", (PENDING, runs))

    def forget_runs(self) -> None:
        """Take note that the store's runs have been erased."""
        self._runs.clear()

    def _fit(self, first_stamp_ns: int, wall_ns: int | None) -> int:
        mine = as_json(self._runs.values())
        rows = self._store.database.rows(
            f"SELECT {END}, last_seen_ns, (SELECT wall_ns FROM runs WHERE runs.run = remembered.run)"
            f" FROM remembered WHERE run NOT {IN_LIST} ORDER BY 1 DESC LIMIT 1",
            mine,
        )
        if not rows:
            return self._origin_ns or 0
        end_ns, last_stamp_ns, last_wall_ns = rows[0]
        if wall_ns is not None and (zero_ns := wall_at_zero(self._store, mine)) is not None:
            return wall_ns - zero_ns if self.recording else int(max(wall_ns - zero_ns, end_ns + 1))
        # With no wall clock on either side, the same clock may have run on, as a simulator's does.
        ran_on_ns = first_stamp_ns - last_stamp_ns if wall_ns is None and last_wall_ns is None else 0
        return int(end_ns + max(ran_on_ns, 1))


def wall_at_zero(store: Store, except_runs: str = "[]") -> int | None:
    """Return the wall clock's time at offset 0, by the latest run that knew the time."""
    rows = store.database.rows(
        f"SELECT wall_ns - offset_ns FROM runs WHERE wall_ns IS NOT NULL AND run NOT {IN_LIST}"
        " ORDER BY offset_ns DESC LIMIT 1",
        except_runs,
    )
    return rows[0][0] if rows else None
