"""The annotator of things: it checks the known ones at their spots, proposes boxes, and joins the two.

Its cost follows novelty. The detector runs only on a view that adds something, and seldom on ground that
the depth shows to be as it was. A crop is glanced at only for a thing that has come into view, or that is
now seen much better.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from shallowstream_ros.boxes import Box
from shallowstream_ros.encoders.glance import GlanceEncoder
from shallowstream_ros.encoders.names import Names
from shallowstream_ros.ingest.annotating import Capture, Novelty
from shallowstream_ros.metrics import Metrics
from shallowstream_ros.model.detr import Detr
from shallowstream_ros.retrieval.scoring import Scoring
from shallowstream_ros.steps import Steps
from shallowstream_ros.store import backlog, observations, things
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.passes import compared_with
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.tracks import Observation, Track, in_one_visit, is_settled
from shallowstream_ros.things import differences, moves, proposals, states
from shallowstream_ros.things.changes import Transition
from shallowstream_ros.things.checking import Check, Checker, Finding
from shallowstream_ros.things.cropping import Cropper
from shallowstream_ros.things.earlier import EarlierViews
from shallowstream_ros.things.news import News
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.shots import Shot, Shots
from shallowstream_ros.things.surfaces import REACH

# The novelty, summed over keyframes, from which the detector runs again.
_ADDS_SOMETHING = 0.75
_ADDS_TO_KNOWN_GROUND = 5.0
_ADDS_TO_A_SETTLED_VIEW = 0.15
_MOST_KNOWN = 256  # observations and crops, from which the things to join with are taken
_PASSES = 3  # that are searched for the things of a view
_FOLLOWED_VIEWS = 2  # the last keyframes with observations, whose boxes are carried into a new one


@dataclass(frozen=True)
class ThingModels:
    """The models that things are found with."""

    glance: GlanceEncoder
    names: Names
    detector: Detr | None


@dataclass(frozen=True)
class Searched:
    """What has come of one keyframe."""

    keyframe: Keyframe
    thoroughly: bool
    """Whether every source of boxes looked at it, so that a thing with no observation was not in view."""
    changes: list[Transition]
    any_gone: bool
    """Whether a known thing was missed in it, be that only a person."""


class Observer:
    def __init__(
        self,
        store: Store,
        places: Places,
        scoring: Scoring,
        models: ThingModels,
        metrics: Metrics,
        on_searched: Callable[[Searched], None],
    ) -> None:
        self._store = store
        self._places = places
        self._models = models
        self._metrics = metrics
        self._on_searched = on_searched
        self._shots = Shots(store)
        self._cropper = Cropper(models.glance, models.names)
        self._earlier = EarlierViews(store, places, scoring, self._shots)
        self._states = states.States(Checker(models.glance, models.names, places), self._shots)
        self.forget()

    def forget(self) -> None:
        self.uncropped = things.uncropped(self._store)
        """Observations to crop anew, since their things' crops have gone with their keyframes."""
        self._novelty = Novelty()
        self._settled: dict[str, int] = {}  # each camera's last keyframe whose view lasted
        self._news = News(self._models.names)
        self._shots.forget()
        self._states.forget()

    def crop_again(self) -> Steps[None]:
        key, box = things.box_of(self._store, self.uncropped[-1]) or (0, None)
        if box and (picture := self._store.picture(key)) is not None:
            crop, _ = yield from self._cropper.crop(box, 0.0, picture)
            observations.add_crop(self._store, self.uncropped[-1], crop)
        self.uncropped.pop()

    def annotate(self, keyframe: Keyframe, capture: Capture) -> Steps[None]:
        novelty = self._novelty.up_to(keyframe)
        shot = self._shots.of(keyframe, capture.picture)
        has_boxes = self._models.detector or shot.view or capture.detections is not None
        if not (has_boxes or things.last_number(self._store)):  # a memory of frames alone
            self._on_searched(Searched(keyframe, True, [], False))
            return
        earlier = yield from self._earlier_view(shot)
        passes = self._passes(earlier.keyframe) if earlier else []
        known = self._known(keyframe, passes)
        new_parts: list[Box] = []
        if earlier:
            new_parts, old_parts = differences.between(shot, earlier, self._places)
            if old_parts and (yield from self._add_belatedly(old_parts, earlier, known)):
                known = self._known(keyframe, passes)
        checks = yield from self._states.check(known, shot, passes)

        # Where something has changed, only the detector can tell whether that is a person passing.
        doubted = any(check.finding == Finding.EMPTY and not check.by_range for check in checks.values())
        is_due = novelty >= _least_novelty(shot, earlier) or (novelty > 0 and bool(doubted or new_parts))
        found = []
        if capture.detections is not None:
            found, is_due = proposals.given(keyframe, capture.detections), True
        elif self._models.detector and is_due:
            detecting = proposals.detected(self._models.detector, keyframe, capture.picture)
            found = yield from self._metrics.timed("detector", detecting)
        if shot.surfaces:
            found = proposals.with_standing(found, keyframe, shot.surfaces.boxes)
        stored = [track.last for track in known if track.last.keyframe.id == keyframe.id]
        found = proposals.with_differing([*stored, *found], keyframe, new_parts)[len(stored) :]
        found = proposals.placed(proposals.besides(found, stored), shot.view)
        yield None

        expected = self._carried(known, shot) if found else {}
        expected |= {thing: check.box for thing, check in checks.items()}
        kept = yield from self._cropper.joined(found, known, expected, checks, capture.picture, new_parts)
        changes = yield from self._keep(kept, known, checks, shot, earlier)
        if is_due:
            self._novelty.spend(keyframe)
        if is_settled(keyframe):
            self._settled[keyframe.camera] = keyframe.id
        any_gone = any(check.finding == Finding.EMPTY for check in checks.values())
        self._on_searched(Searched(keyframe, is_due or not self._models.detector, changes, any_gone))

    def _keep(
        self,
        kept: list[Observation],
        known: Sequence[Track],
        checks: dict[int, Check],
        shot: Shot,
        earlier: Shot | None,
    ) -> Steps[list[Transition]]:
        """Store the observations and what the checks have shown, and return the changes that are new."""
        store, keyframe = self._store, shot.keyframe
        missed = []
        for track in known:
            check = checks.get(track.id)
            if any(one.thing == track.id for one in kept):
                observations.remove_absences(store, states.mistaken(track, keyframe))
            elif check and check.finding == Finding.THERE:
                observations.remove_absences(store, states.mistaken(track, keyframe))
                kept.append(_confirmed(track, check, keyframe))
            elif check:
                missed.append((track, check))
        observations.add_observations(store, kept)
        in_view = things.load_tracks(store, things.things_in(store, [keyframe.id]), most=4)
        seen = [track for track in in_view if track.last.keyframe.id == keyframe.id]
        arrivals = []
        if earlier:
            left = [track for track in known if track.gone] + [track for track, _ in missed]
            hiders = [
                box
                for track in left
                if not shot.view and (box := differences.box_in(track, earlier, self._shots))
            ]
            arrivals = yield from self._states.arrivals(
                seen, shot, earlier, [check for _, check in missed], hiders
            )
            observations.add_revisit(store, keyframe, earlier.keyframe)
        observations.add_absences(store, [*arrivals, *states.departures(missed, seen, arrivals, keyframe)])
        if earlier and shot.view and not (arrivals or missed):
            backlog.let_stand_in(store, keyframe.id, earlier.keyframe.id)
        touched = [track.id for track in [*seen, *(track for track, _ in missed)]]
        return self._news.among(moves.with_moves(store, self._models.names, touched), known)

    def _earlier_view(self, shot: Shot) -> Steps[Shot | None]:
        """A camera that stands still is compared with its last settled view, however recent that is."""
        settled = self._settled.get(shot.keyframe.camera, 0) if is_settled(shot.keyframe) else 0
        for last in self._store.keyframes([settled]):
            if last.id != shot.keyframe.id and (before := self._shots.stored(last)) and shot.is_still(before):
                return before
        return (yield from self._earlier.of(shot))

    def _passes(self, earlier: Keyframe) -> list[Keyframe]:
        """Return an earlier view, and those that it was compared with in its turn."""
        ids = [earlier.id]
        for _ in range(_PASSES - 1):
            ids += compared_with(self._store, ids[-1])
        return self._store.keyframes(ids)

    def _known(self, keyframe: Keyframe, passes: Sequence[Keyframe]) -> list[Track]:
        """Return the things that this keyframe may show again."""
        near = []
        for view in passes:
            ends = view.offset_ns - states.NEAR_NS, view.offset_ns + states.NEAR_NS
            near += self._store.ids("camera = ? AND offset_ns BETWEEN ? AND ?", view.camera, *ends)
        of_the_view = things.things_in(self._store, near) if near else []
        known = things.load_tracks(self._store, of_the_view)
        at_hand = things.things_at_hand(self._store, keyframe, 2 * REACH, _MOST_KNOWN).difference(of_the_view)
        for track in things.load_tracks(self._store, at_hand, most=8):
            last = track.last.keyframe
            if (last.run, last.camera) == (keyframe.run, keyframe.camera) or track.position:
                known.append(track)
        return [track if self._is_placed_for(track, keyframe) else _unplaced(track) for track in known]

    def _is_placed_for(self, track: Track, keyframe: Keyframe) -> bool:
        return not track.position or self._places.comparable(
            track.last.keyframe.evidence(), keyframe.evidence()
        )

    def _carried(self, known: Sequence[Track], shot: Shot) -> dict[int, Box]:
        """Return where the things without positions that were observed just now should be in a new shot."""
        recent = [
            track
            for track in known
            if in_one_visit(track.last.keyframe, shot.keyframe)
            and track.last.keyframe.camera == shot.keyframe.camera
            and not (track.position and shot.view)
        ]
        views = sorted({track.last.keyframe for track in recent}, key=lambda view: -view.offset_ns)
        expected = {}
        for view in views[:_FOLLOWED_VIEWS]:
            source = self._shots.stored(view)
            alignment = source and shot.aligned(source)
            for track in recent:
                if track.last.keyframe == view and (alignment or view.event == shot.keyframe.event):
                    box = track.last.box
                    expected[track.id] = alignment.moved(box).clipped() if alignment else box
        return expected

    def _add_belatedly(self, parts: list[Box], earlier: Shot, known: Sequence[Track]) -> Steps[bool]:
        """Make things of what an earlier view had and this one lacks, where no known thing explains it."""
        explained = [
            replace(track.last, box=box)
            for track in known
            if (box := differences.box_in(track, earlier, self._shots))
        ]
        found = proposals.with_differing(explained, earlier.keyframe, parts)[len(explained) :]
        added = []
        for one in proposals.placed(found, earlier.view):
            crop, _ = yield from self._cropper.crop(one.box, one.length, earlier.picture)
            added.append(replace(one, crop=crop))
        return bool(observations.add_observations(self._store, added))


def _least_novelty(shot: Shot, earlier: Shot | None) -> float:
    if is_settled(shot.keyframe):
        return _ADDS_TO_A_SETTLED_VIEW
    if earlier and earlier.view and shot.view:
        return _ADDS_TO_KNOWN_GROUND
    return _ADDS_SOMETHING


def _confirmed(track: Track, check: Check, keyframe: Keyframe) -> Observation:
    """Return an observation for a thing that a check has found, and that nothing proposed."""
    position = track.position if check.by_range else None
    return replace(
        track.last, keyframe=keyframe, box=check.box, position=position, size=track.size, crop=None
    )


def _unplaced(track: Track) -> Track:
    """A position from another map, or from another run's odometry, says nothing here."""
    return replace(track, observations=[replace(one, position=None) for one in track.observations])
