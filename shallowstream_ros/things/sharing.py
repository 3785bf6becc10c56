"""Lets the robots of a fleet that are on one map share their things.

Each memory is compared with those that began before it. Things at one spot with one look are joined. Any
other is looked for at its spot in the other side's views, as one robot checks its own on a later round.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from scipy.spatial import KDTree

from shallowstream_ros.boxes import Box
from shallowstream_ros.geometry import Point
from shallowstream_ros.steps import Steps
from shallowstream_ros.store import observations, passes
from shallowstream_ros.store.fleet import FleetStore
from shallowstream_ros.store.fleet_files import FleetFile
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.maps import Space
from shallowstream_ros.store.members import SPAN
from shallowstream_ros.store.things import load_tracks, things_in
from shallowstream_ros.store.tracks import Absence, Observation, Track, are_enough, best_view, position_of
from shallowstream_ros.store.views import load_views
from shallowstream_ros.things.checking import Checker, Finding
from shallowstream_ros.things.joining import POSE_ERROR, SAME_AT_A_SPOT, spread
from shallowstream_ros.things.moves import with_moves
from shallowstream_ros.things.naming import name_of
from shallowstream_ros.things.revisits import SAME_VISIT, apart, is_within
from shallowstream_ros.things.seeing_past import REACH
from shallowstream_ros.things.shots import Shots
from shallowstream_ros.things.vectors import vector_of
from shallowstream_ros.types import SECOND

_MOST_VIEWS = 64  # near a spot, which are tried for whether they show it
_MOST_CHECKS = 5
_ONE_PASS_NS = 600 * SECOND
_NEIGHBOURS = 1.5  # metres, beyond which two things are not even compared


class _Found(NamedTuple):
    """What one view showed of a spot."""

    finding: Finding
    keyframe: int
    box: Box


class _Views:
    """Keyframes with poses in one space."""

    def __init__(self, keyframes: Sequence[Keyframe]) -> None:
        self.keyframes = keyframes
        self.tree = KDTree([keyframe.pose.position for keyframe in keyframes if keyframe.pose])

    def around(self, point: Point, radius: float) -> list[Keyframe]:
        near = (self.keyframes[at] for at in self.tree.query_ball_point(point, radius))
        return sorted(near, key=lambda keyframe: (keyframe.offset_ns, keyframe.id))


class Sharing:
    """What the checks found is kept in the fleet's folder, so each is made once."""

    def __init__(self, fleet: FleetStore, checker: Checker) -> None:
        self._fleet = fleet
        self._checker = checker
        self._found: dict[str, list[_Found]] = {}

    def catch_up(self) -> Steps[None]:
        fleet, catalogue = self._fleet, self._fleet.catalogue
        members = [member for member in catalogue.members.values() if member.info.depth_keyframes]
        if len(members) < 2 or catalogue.shared.issuperset(member.base for member in members):
            return
        file = FleetFile(fleet.folder, "checks", dict[str, list[_Found]])
        self._found = file.load() or {}
        known = len(self._found)
        earlier: defaultdict[Space, list[Keyframe]] = defaultdict(list)
        try:
            for member in sorted(members, key=lambda member: (member.shift_ns, member.name)):
                for space, own in self._on_maps(member.base).items():
                    if earlier[space] and member.base not in catalogue.shared:
                        with fleet.editing():
                            yield from self._share(_Views(own), _Views(earlier[space]))
                    earlier[space] += own
                catalogue.shared.add(member.base)
                yield None
        finally:
            if len(self._found) > known:
                file.save(self._found)

    def _on_maps(self, base: int) -> dict[Space, list[Keyframe]]:
        places = self._checker.places
        runs = defaultdict(list)
        for view in self._fleet.keyframes(passes.with_range(self._fleet, base, base + SPAN - 1)):
            if view.pose and places.is_on_a_map(view.pose):
                runs[view.run].append((view.pose, view))
        spaces: defaultdict[Space, list[Keyframe]] = defaultdict(list)
        for run, posed in runs.items():
            spaces[places.space(posed[0][0], run)] += [view for _, view in posed]
        return spaces

    def _share(self, ours: _Views, theirs: _Views) -> Steps[None]:
        distances, _ = ours.tree.query(theirs.tree.data, distance_upper_bound=2 * REACH)
        near = [view for view, metres in zip(theirs.keyframes, distances, strict=True) if metres < 2 * REACH]
        if not near:
            return
        old = self._things_in(near)
        new = {thing: track for thing, track in self._things_in(ours.keyframes).items() if thing not in old}
        at_one_spot = _at_one_spot(list(old.values()), list(new.values()))

        def join(one: Track, other: Track) -> None:
            if one.id in old and other.id in new:
                observations.join_stays(self._fleet, old.pop(one.id).last, new.pop(other.id).observations[0])

        for cosine, one, other in at_one_spot:
            if cosine >= SAME_AT_A_SPOT:
                join(one, other)
        shots = Shots(self._fleet)
        for own, others, views in ((old, new, ours), (new, old, theirs)):
            for track in list(own.values()):
                for later in (True, False):
                    found = yield from self._look(track, views, later, shots)
                    pairs = [(one, other) for _, one, other in at_one_spot if track.id in (one.id, other.id)]
                    rivals = [pair for pair in pairs if pair[0].id in others or pair[1].id in others]
                    if not any(one.finding == Finding.THERE for one in found):
                        self._note_absences(track, later, found, is_replaced=bool(rivals))
                    elif rivals:
                        join(*rivals[0])
                        break
        with_moves(self._fleet, self._checker.names, [*old, *new])
        self._note_revisits(ours, theirs)

    def _things_in(self, views: Sequence[Keyframe]) -> dict[int, Track]:
        tracks = load_tracks(self._fleet, things_in(self._fleet, [view.id for view in views]))
        return {
            track.id: track
            for track in tracks
            if track.position and not track.is_person and name_of(track, self._checker.names)
        }

    def _look(self, track: Track, views: _Views, later: bool, shots: Shots) -> Steps[list[_Found]]:
        """Check its last spot in the views since, or its first in those before."""
        stay = _stay(track, later)
        seen = [one for one in track.during(stay) if one.position]
        position = position_of(seen)
        if position is None or (track.gone if later else track.before(stay)):
            return []
        one = replace(best_view(seen), position=position, on_surface=any(one.on_surface for one in seen))
        near = [
            view
            for view in views.around(position, REACH)
            if (
                view.offset_ns > seen[-1].keyframe.end_ns
                if later
                else view.end_ns < seen[0].keyframe.offset_ns
            )
        ]
        alike = sorted(_last_pass(near), key=lambda view: sum(apart(view, one.keyframe)))[:_MOST_VIEWS]
        if not alike:
            return []
        asked = repr((one.number, one.keyframe.pose, position, [(view.id, view.pose) for view in alike]))
        key = hashlib.sha256(asked.encode()).hexdigest()[:32]
        if key not in self._found:
            self._found[key] = yield from self._check(one, position, alike, shots)
        return self._found[key]

    def _check(
        self, one: Observation, position: Point, views: Sequence[Keyframe], shots: Shots
    ) -> Steps[list[_Found]]:
        found: list[_Found] = []
        source = shots.stored(one.keyframe)
        checks = 0
        for view in views if source else ():
            yield None
            geometry = load_views(self._fleet, [view.id]).get(view.id)
            if not (source and geometry and geometry.project(position) and (shot := shots.stored(view))):
                continue
            check = self._checker.confirm(one, source, shot) or (
                yield from self._checker.check(one, source, shot)
            )
            checks += 1
            if check:
                found.append(_Found(check.finding, view.id, check.box))
            findings = [each.finding for each in found]
            if Finding.THERE in findings or findings.count(Finding.EMPTY) > 1 or checks == _MOST_CHECKS:
                break
        return found

    def _note_absences(self, track: Track, later: bool, found: Sequence[_Found], is_replaced: bool) -> None:
        """A spot that only looks different counts if the other robot has another thing there."""
        wanted = (Finding.EMPTY, Finding.OTHER) if is_replaced else (Finding.EMPTY,)
        boxes = {one.keyframe: one.box for one in found if one.finding in wanted}
        views = self._fleet.keyframes(list(boxes))
        if are_enough(views):
            absences = [Absence(_stay(track, later), view, boxes[view.id]) for view in views]
            observations.add_absences(self._fleet, absences)

    def _note_revisits(self, ours: _Views, theirs: _Views) -> None:
        """Pair each view with one of the last earlier pass."""
        for view in ours.keyframes:
            near = theirs.around(view.pose.position, SAME_VISIT.metres) if view.pose else []
            like = [
                one for one in near if one.offset_ns < view.offset_ns and is_within(one, view, SAME_VISIT)
            ]
            if like and not passes.compared_with(self._fleet, view.id):
                observations.add_revisit(
                    self._fleet, view, min(_last_pass(like), key=partial(_unlikeness, view))
                )


def _last_pass(views: Sequence[Keyframe]) -> list[Keyframe]:
    return [view for view in views if views[-1].offset_ns - view.offset_ns < _ONE_PASS_NS]


def _unlikeness(one: Keyframe, other: Keyframe) -> tuple[int, float]:
    """Two robots' cameras are taken to look the same way if their names differ least."""
    return len(set(one.camera.split("/")) ^ set(other.camera.split("/"))), sum(apart(one, other))


def _stay(track: Track, last: bool) -> int:
    return track.observations[-1 if last else 0].stay


def _at_one_spot(old: Sequence[Track], new: Sequence[Track]) -> list[tuple[float, Track, Track]]:
    """Pair where old things were last with where new ones were first. The most alike come first."""
    if not old:
        return []
    spots = KDTree([track.position for track in old])
    pairs = []
    for other in new:
        seen = other.during(_stay(other, last=False))
        if position := position_of(seen):
            first = replace(best_view([one for one in seen if one.position]), position=position)
            for one in (old[at] for at in spots.query_ball_point(position, _NEIGHBOURS)):
                if spread(first, one, POSE_ERROR) < 1:
                    cosines = [float(vector_of(a) @ vector_of(b)) for a in one.crops for b in other.crops]
                    pairs.append((max(cosines), one, other))
    return sorted(pairs, key=lambda pair: -pair[0])
