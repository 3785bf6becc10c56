"""Keeps the states of things: which are to be checked in a new shot, and what follows from the checks."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from cachetools import LRUCache

from shallowstream_ros.boxes import Box
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.tracks import (
    Absence,
    Observation,
    Track,
    are_enough,
    best_view,
    in_one_visit,
    is_settled,
)
from shallowstream_ros.things.checking import Check, Checker, Finding
from shallowstream_ros.things.naming import name_of
from shallowstream_ros.things.revisits import apart
from shallowstream_ros.things.shots import Shot, Shots
from shallowstream_ros.types import SECOND

NEAR_NS = 5 * SECOND
"""Without positions, a shot is searched for the things that were observed so near to its earlier view."""

_MOST_CHECKS = 8  # in one shot
_MOST_UNCLEAR = 3  # checks of one stay in one visit
_SAME_SPOT = 0.3  # overlaps and shares of boxes
_HIDES = 0.4


class States:
    def __init__(self, checker: Checker, shots: Shots) -> None:
        self._checker = checker
        self._shots = shots
        self._unclear: LRUCache[int, tuple[Keyframe, int]] = LRUCache(1024)  # the last such check, by stay

    def check(
        self, known: Sequence[Track], shot: Shot, earlier: Sequence[Keyframe]
    ) -> Steps[dict[int, Check]]:
        """Look for known things at their spots, and return the checks by thing.

        `earlier` are the keyframes of other passes that show the same view.
        """
        checks: dict[int, Check] = {}
        for track in known:
            if len(checks) == _MOST_CHECKS:
                break
            one = _to_compare(track, shot, earlier)
            if one is None or self._has_given_up(track, shot.keyframe):
                continue
            source = self._shots.stored(one.keyframe)
            # Within a visit, the errors that lost a thing would also bury it, unless the camera stood still.
            is_recent = in_one_visit(track.last.keyframe, shot.keyframe) or track.is_person
            if source is None or (is_recent and not shot.is_still(source)):
                continue
            check = self._confirmed(track, one, shot)
            if check is None and name_of(track, self._checker.names):
                check = yield from self._checker.check(one, source, shot)
            if check:
                checks[track.id] = check
                self._count(track, shot.keyframe, check.finding != Finding.EMPTY)
        return checks

    def arrivals(
        self,
        seen: Sequence[Track],
        shot: Shot,
        earlier: Shot,
        checks: Collection[Check],
        hiders: Sequence[Box],
    ) -> Steps[list[Absence]]:
        """Look in an earlier shot for the things in this one that were first observed since.

        `checks` are those of the known things that this shot does not show, and `hiders` the boxes that
        the ones which have left had in the earlier shot.
        """
        replaced = [check.box for check in checks if check.finding == Finding.OTHER]
        absences = []
        for track in seen:
            stay = track.last.stay
            first = track.during(stay)[0].keyframe
            is_of_that_pass = in_one_visit(first, earlier.keyframe) and not in_one_visit(first, shot.keyframe)
            is_new = first.offset_ns > earlier.keyframe.offset_ns and not is_of_that_pass
            if (
                not is_new
                or track.is_person
                or not name_of(track, self._checker.names)
                or track.before(stay)
                or self._has_given_up(track, shot.keyframe)
            ):
                continue
            # The detector may not propose it again, so a second view is asked at once.
            for view in self._shots.with_neighbours(earlier):
                if view.keyframe.offset_ns >= first.offset_ns:
                    continue
                check = yield from self._checker.check(track.last, shot, view)
                was_empty = check is not None and (
                    check.finding == Finding.EMPTY
                    or (check.finding == Finding.OTHER and _overlaps(track.last.box, replaced))
                )
                if check and was_empty and not _is_hidden(check, hiders):
                    absences.append(Absence(stay, view.keyframe, check.box))
                elif view is earlier:
                    self._count(track, shot.keyframe, check is not None)
                    break
                if are_enough([one.keyframe for one in absences if one.stay == stay]):
                    break
        return absences

    def forget(self) -> None:
        self._unclear.clear()

    def _confirmed(self, track: Track, best: Observation, shot: Shot) -> Check | None:
        """Pixels match best in the view that was taken from nearest by."""
        views = [one for one in track.during(best.stay) if one.position and not one.box.at_edge]
        like = min(views, key=lambda one: sum(apart(one.keyframe, shot.keyframe)), default=None)
        source = like and self._shots.stored(like.keyframe)
        if not (like and source):
            return None
        return self._checker.confirm(replace(like, on_surface=best.on_surface), source, shot)

    def _has_given_up(self, track: Track, keyframe: Keyframe) -> bool:
        return self._times_unclear(track, keyframe) >= _MOST_UNCLEAR and not is_settled(keyframe)

    def _times_unclear(self, track: Track, keyframe: Keyframe) -> int:
        last, times = self._unclear.get(track.last.stay, (keyframe, 0))
        return times if in_one_visit(last, keyframe) else 0

    def _count(self, track: Track, keyframe: Keyframe, is_unclear: bool) -> None:
        if is_unclear:
            self._unclear[track.last.stay] = keyframe, self._times_unclear(track, keyframe) + 1


def departures(
    missed: Sequence[tuple[Track, Check]],
    seen: Sequence[Track],
    arrivals: Sequence[Absence],
    keyframe: Keyframe,
) -> list[Absence]:
    """Return the absences of the things that were checked and not observed. `seen` are those that were."""
    come = {one.stay for one in arrivals}
    hiders = [
        one.last.box for one in seen if one.is_person or one.last.stay in come or one.before(one.last.stay)
    ]
    absences = []
    for track, check in missed:
        since_ns = track.last.keyframe.offset_ns
        newer = [one for one in seen if one.during(one.last.stay)[0].keyframe.offset_ns > since_ns]
        is_replaced = check.finding == Finding.OTHER and _overlaps(check.box, [one.last.box for one in newer])
        if (check.finding == Finding.EMPTY or is_replaced) and not _is_hidden(check, hiders):
            absences.append(Absence(track.last.stay, keyframe, check.box))
    return absences


def mistaken(track: Track, keyframe: Keyframe) -> list[Absence]:
    """Return the absences that are belied by a thing's being observed again, in this keyframe."""
    later = [one for one in track.absences if one.stay == track.last.stay and one.later]
    had_gone = track.gone and not in_one_visit(later[0].keyframe, keyframe)
    return [] if had_gone else [one for one in later if one.keyframe.offset_ns <= keyframe.offset_ns]


def _to_compare(track: Track, shot: Shot, earlier: Sequence[Keyframe]) -> Observation | None:
    """Return the observation of a thing that a shot could be compared with."""
    keyframe, last = shot.keyframe, track.last
    if track.gone or last.keyframe.offset_ns >= keyframe.offset_ns:
        return None
    if is_settled(keyframe) and last.keyframe.camera == keyframe.camera and last.keyframe.run == keyframe.run:
        return last
    if in_one_visit(last.keyframe, keyframe) or track.is_person:
        return None
    if track.position and shot.view:
        if not shot.view.project(track.position):
            return None
        stood_free = any(one.on_surface for one in track.visits[-1])
        best = best_view([one for one in track.during(last.stay) if one.position])
        return replace(best, on_surface=stood_free, position=track.position)
    for view in earlier:
        nearest = min(track.during(last.stay), key=lambda one: abs(one.keyframe.offset_ns - view.offset_ns))
        if abs(nearest.keyframe.offset_ns - view.offset_ns) <= NEAR_NS:
            return nearest
    return None


def _is_hidden(check: Check, hiders: Sequence[Box]) -> bool:
    """Without range, of two things the nearer is the one whose foot is lower in the picture."""
    box = check.box
    return not check.by_range and any(
        box.share_in(other) > _HIDES and other.bottom > box.bottom + box.height / 10 for other in hiders
    )


def _overlaps(box: Box, others: Sequence[Box]) -> bool:
    return any(box.overlap(other) > _SAME_SPOT for other in others)
