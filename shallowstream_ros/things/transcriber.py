"""The annotator of text: it reads views that add something, and joins each line to its earlier readings."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from shallowstream_ros.ingest.annotating import Capture, Novelty
from shallowstream_ros.language.writing import are_alike, is_identifier, key_of
from shallowstream_ros.metrics import Metrics
from shallowstream_ros.model.ocr import QUICK, THOROUGH, Ocr, Printed
from shallowstream_ros.steps import Steps
from shallowstream_ros.store import readings, things
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.readings import Line, Reading
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.tracks import Track, are_enough, in_one_visit, is_settled
from shallowstream_ros.things import proposals
from shallowstream_ros.things.changes import Transition, latest_change
from shallowstream_ros.things.cropping import Cropper
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.rewriting import note_rewritten
from shallowstream_ros.things.shots import Shot, Shots

_ADDS_SOMETHING = 0.6  # the novelty, summed over keyframes, from which a view is read
_ADDS_TO_A_SETTLED_VIEW = 0.02
_WELL_READ = 0.95
_REACH = 6.0  # metres, here and below
_SAME_SPOT = 0.2
_SAME_BOX = 0.4
_MOST_KNOWN = 512  # readings
_LARGEST_BEARER = 0.6  # of the picture. A larger box holds the whole scene


class Transcriber:
    """`on_read` is given each keyframe that was read, and the signs whose text it shows to have changed."""

    def __init__(
        self,
        store: Store,
        places: Places,
        ocr: Ocr,
        cropper: Cropper,
        metrics: Metrics,
        on_read: Callable[[Keyframe, list[Transition]], None],
    ) -> None:
        self._store = store
        self._places = places
        self._ocr = ocr
        self._cropper = cropper
        self._metrics = metrics
        self._on_read = on_read
        self._shots = Shots(store)
        self._novelty = Novelty()

    def annotate(self, keyframe: Keyframe, capture: Capture) -> Steps[None]:
        least = _ADDS_TO_A_SETTLED_VIEW if is_settled(keyframe) else _ADDS_SOMETHING
        if self._novelty.up_to(keyframe) >= least:
            shot = self._shots.of(keyframe, capture.picture)
            found = yield from self._metrics.timed("reading", self._read(shot))
            if found:
                bearers = things.load_tracks(
                    self._store, things.things_in(self._store, [keyframe.id]), [keyframe.id]
                )
                readings.add_readings(self._store, keyframe, [_attached(one, bearers) for one in found])
            self._novelty.spend(keyframe)
        elif not is_settled(keyframe) or self._novelty.up_to(keyframe):
            return
        self._on_read(keyframe, (yield from self._rewritten(keyframe)))

    def forget(self) -> None:
        self._shots.forget()
        self._novelty.forget()

    def _read(self, shot: Shot) -> Steps[list[Reading]]:
        """The quick look decides. Only text that is not known already gets the thorough one."""
        codes = yield from self._ocr.codes(shot.picture)
        quick = yield from self._ocr.lines(shot.picture, QUICK)
        if quick is None and not codes:
            return []
        known = readings.lines_at_hand(self._store, shot.keyframe, _REACH, _MOST_KNOWN)
        found = self._joined([*codes, *(quick or ())], known, shot)
        well_read = {line.id for line in known if line.best.score >= _WELL_READ}
        is_known = bool(quick) and all(one.line in well_read for one in found)
        if quick is None or is_known or max(shot.picture.shape[:2]) <= QUICK:
            return found
        thorough = yield from self._ocr.lines(shot.picture, THOROUGH)
        return self._joined([*codes, *(thorough or quick)], known, shot)

    def _joined(self, printed: Sequence[Printed], known: Sequence[Line], shot: Shot) -> list[Reading]:
        # The picture's edge would make B-4 of B-46.
        whole = [one for one in printed if one.code or not (one.box.at_edge and is_identifier(one.text))]
        found = [Reading(shot.keyframe, one.box, one.code, one.score, text=one.text) for one in whole]
        found = proposals.placed(found, shot.view)
        misfits = [(self._misfit(one, line), at, line.id) for at, one in enumerate(found) for line in known]
        taken = set()
        for _, at, line in sorted(entry for entry in misfits if math.isfinite(entry[0])):
            if not found[at].line and line not in taken:
                found[at] = replace(found[at], line=line)
                taken.add(line)
        return found

    def _misfit(self, one: Reading, line: Line) -> float:
        """Readings that differ vote only where they are surely of one line. D-16 may be next door to D-15."""
        last = line.last
        if one.label != last.label:
            return math.inf
        is_in_view = in_one_visit(one.keyframe, last.keyframe) and one.keyframe.camera == last.keyframe.camera
        away = self._metres_apart(one, line)
        if away > _SAME_SPOT if math.isfinite(away) else not is_in_view:
            return math.inf
        nearness = away if math.isfinite(away) else math.dist(one.box.centre, last.box.centre)
        if key_of(one.text) == key_of(line.text):
            return nearness
        may_be_misread = not (one.label or is_identifier(one.text + line.text)) or (
            is_in_view and away < max(one.size) / 2 and not is_settled(last.keyframe) and not one.label
        )
        return 2 + nearness if may_be_misread and are_alike(one.text, line.text) else math.inf

    def _metres_apart(self, one: Reading, line: Line) -> float:
        frames = one.keyframe.evidence(), line.last.keyframe.evidence()
        if one.position and line.position and self._places.comparable(*frames):
            return math.dist(one.position, line.position)
        return math.inf

    def _rewritten(self, keyframe: Keyframe) -> Steps[list[Transition]]:
        """Note each line that has been read well where another was before, and is no longer."""
        here = readings.lines_in(self._store, [keyframe.id])
        new = [
            line for line in here if _is_well_read(line) and in_one_visit(line.readings[0].keyframe, keyframe)
        ]
        known = readings.lines_at_hand(self._store, keyframe, _REACH, _MOST_KNOWN) if new else []
        changed = set()
        for line in new:
            first_ns = line.readings[0].keyframe.offset_ns
            earlier = [
                old
                for old in known
                if old.last.keyframe.offset_ns < first_ns and self._is_in_its_place(line, old)
            ]
            old = max(earlier, key=lambda old: old.last.keyframe.offset_ns, default=None)
            if old and _is_well_read(old) and _differ(line.text, old.text):
                changed.add((yield from note_rewritten(self._store, self._cropper, old, line)))
        tracks = things.load_tracks(self._store, changed - {0})
        return [change for track in tracks if (change := latest_change(track, self._cropper.names))]

    def _is_in_its_place(self, new: Line, old: Line) -> bool:
        if new.last.label != old.last.label:
            return False
        if new.last.box.overlap(old.last.box) > _SAME_BOX and is_settled(old.last.keyframe):
            now, then = (self._shots.stored(line.last.keyframe) for line in (new, old))
            if now and then and now.is_still(then):
                return True
        is_later_visit = not in_one_visit(new.readings[0].keyframe, old.last.keyframe)
        if not (
            is_later_visit
            and new.position
            and old.position
            and self._metres_apart(new.last, old) < _SAME_SPOT
        ):
            return False
        return abs(new.position[2] - old.position[2]) < new.last.size[1] / 2  # not the line above or below


def _is_well_read(line: Line) -> bool:
    return line.best.score >= _WELL_READ and are_enough([one.keyframe for one in line.agreeing])


def _differ(one: str, other: str) -> bool:
    """A part of a text is no other text: the rest may have been hidden."""
    shorter, longer = sorted([key_of(one), key_of(other)], key=len)
    return shorter not in longer


def _attached(one: Reading, bearers: Sequence[Track]) -> Reading:
    """Put a line on the smallest thing that holds it."""
    holding = [
        seen
        for seen in (track.last for track in bearers)
        if one.box.share_in(seen.box) > 0.8
        and seen.box.area < _LARGEST_BEARER
        and not (one.position and seen.position and math.dist(one.position, seen.position) > max(seen.size))
    ]
    return replace(one, stay=min(holding, key=lambda seen: seen.box.area).stay) if holding else one
