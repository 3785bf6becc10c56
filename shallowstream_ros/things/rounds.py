"""Cuts a memory into rounds, each one pass over the route.

A round ends with its recording, at a long pause, or when the robot is back on ground that it has covered.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import accumulate, product
from sqlite3 import Row
from typing import NamedTuple

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.geometry import STOREY
from shallowstream_ros.steps import Steps
from shallowstream_ros.store import passes
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import FOREVER
from shallowstream_ros.types import SECOND

_PAUSE_NS = 600 * SECOND
_STEP = 0.5  # metres, here and below. It is also the side of a cell of covered ground
_LEAST_LOOP = 8.0
_LEAST_AGAIN = 3.0  # for which the robot must be back on covered ground
_SHARE_AGAIN = 0.2  # the same, of the round so far, since a route may use one corridor twice
_HEADINGS = 8
_PAGE = 2048  # keyframes between two pauses


class RoundEnds(NamedTuple):
    """A round's ends on the timeline."""

    start_ns: int
    end_ns: int


@dataclass
class _Drive:
    """One run's way through the present round."""

    position: tuple[float, float]
    moved_ns: int
    travelled: float = 0.0
    covered: dict[tuple[int, ...], float] = field(default_factory=dict)
    """How far it had come when it first was in each cell, facing each way."""
    back: tuple[int, float] | None = None
    """The offset at which it came back to covered ground, and how far it had come."""


class RoundFinder:
    """It keeps the rounds that have long ended, for as long as their keyframes stay as they are."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._rounds: list[RoundEnds] = []
        self._digests: tuple[object, object] = (None, None)

    def all(self) -> Steps[list[RoundEnds]]:
        before, since = self._digests_for(self._rounds)
        if (before, since) == self._digests:
            return self._rounds
        ended: list[RoundEnds] = []
        since_ns = -FOREVER
        # A round's start is known only once it is under way, so the last two are found again.
        if len(self._rounds) > 2 and before == self._digests[0]:
            ended, since_ns = self._rounds[:-2], self._rounds[-2].start_ns
        rounds = ended + (yield from _rounds_since(self._store, since_ns))
        # Keyframes may have come during the pauses, so the later digest is the one from before them.
        self._digests = (
            (before, since) if rounds[:-1] == self._rounds[:-1] else (self._digests_for(rounds)[0], None)
        )
        self._rounds = rounds
        return rounds

    def span(self, number: int) -> Steps[tuple[int, int]]:
        """Return the offset at which a round starts, and that at which the next does."""
        starts = [one.start_ns for one in (yield from self.all())]
        if number > len(starts):
            raise InvalidError(f"round: there is no round {number}; the memory has {len(starts)}")
        return starts[number - 1], [*starts, FOREVER][number]

    def _digests_for(self, rounds: list[RoundEnds]) -> tuple[object, object]:
        """Return one of the keyframes before the last round, and one of the rest."""
        store, last_ns = self._store, rounds[-1].start_ns if rounds else 0
        before = store.renumberings, passes.route_digest(store, -FOREVER, last_ns)
        return before, passes.route_digest(store, last_ns, FOREVER)


def _rounds_since(store: Store, since_ns: int) -> Steps[list[RoundEnds]]:
    rows = passes.route(store, since_ns)
    if not rows:
        return []
    thinned = passes.thinned_spans(store)
    run_ends = {row["run"]: row["offset_ns"] for row in rows}
    offsets = [row["offset_ns"] for row in rows]
    running = list(accumulate((run_ends[row["run"]] for row in rows), max))  # to the end of the runs so far
    starts = offsets[:1]
    drives: dict[int, _Drive] = {}
    at = 1
    while at < len(rows):
        if at % _PAGE == 0:
            yield None
        last_ns, offset_ns = offsets[at - 1 : at + 1]
        is_pause = offset_ns - last_ns > _PAUSE_NS and not any(
            start < offset_ns and start + length > last_ns for start, length in thinned
        )
        start_ns = offset_ns if is_pause or offset_ns > running[at - 1] else _drive_on(drives, rows[at])
        if start_ns is not None and start_ns > starts[-1]:
            starts.append(start_ns)
            drives.clear()
            at = bisect_left(offsets, start_ns)  # a lap is known only once it is well under way
        at += 1

    ends = dict.fromkeys(starts, 0)
    remaining = starts.copy()
    for row in reversed(rows):
        if row["offset_ns"] < remaining[-1]:
            remaining.pop()
        ends[remaining[-1]] = max(ends[remaining[-1]], row["end_ns"])
    return [RoundEnds(start, end) for start, end in ends.items()]


def _drive_on(drives: dict[int, _Drive], row: Row) -> int | None:
    """Follow a pose, and return the offset at which a new round began, if this shows that one has."""
    if row["x"] is None or not all(math.isfinite(row[name] or 0.0) for name in ("x", "y", "z", "qz", "qw")):
        return None
    position, offset_ns = (row["x"], row["y"] or 0.0), row["offset_ns"]
    drive = drives.setdefault(row["run"], _Drive(position, offset_ns))
    step = math.dist(position, drive.position)
    if step < _STEP:
        return None
    if offset_ns - drive.moved_ns > _PAUSE_NS and drive.travelled and step < _LEAST_AGAIN:  # it was parked
        return int(offset_ns)
    drive.position, drive.moved_ns = position, offset_ns
    drive.travelled += step
    heading = round(math.atan2(row["qz"] or 0.0, row["qw"] or 0.0) / math.pi * _HEADINGS)
    x, y, floor = round(position[0] / _STEP), round(position[1] / _STEP), round((row["z"] or 0.0) / STOREY)
    first = drive.covered.get((x, y, floor, heading % _HEADINGS), math.inf)
    drive.back = (
        (drive.back or (offset_ns, drive.travelled)) if drive.travelled - first >= _LEAST_LOOP else None
    )
    for across, along, turn in product((-1, 0, 1), repeat=3):
        drive.covered.setdefault(
            (x + across, y + along, floor, (heading + turn) % _HEADINGS), drive.travelled
        )
    if drive.back and drive.travelled - drive.back[1] >= max(_LEAST_AGAIN, _SHARE_AGAIN * drive.back[1]):
        return drive.back[0]
    return None
