"""Finds what was read, by its words or by where it is. A sign is the lines that stand together in a view."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from shallowstream_ros.boxes import Box
from shallowstream_ros.encoders.confidences import chance
from shallowstream_ros.language.writing import Fit, fit
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.readings import Line, Reading, lines_in, lines_on, load_lines
from shallowstream_ros.store.schema import END
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.text_index import TextIndex
from shallowstream_ros.store.things import load_tracks, thing_of_stay
from shallowstream_ros.store.tracks import in_one_visit, position_of
from shallowstream_ros.things.finder import stamp_at
from shallowstream_ros.things.judge import Judge
from shallowstream_ros.things.sighted import evidence_of
from shallowstream_ros.types import SECOND, Evidence, Sighting

_MOST_CONSIDERED = 256
_MOST_SIGNS = 16  # that are put together, for words that no one line has
_SAME_VIEW_NS = 3 * SECOND
_BETWEEN_LINES = 0.5  # of a line's height, that is added around it to reach the next


@dataclass(frozen=True)
class Sign:
    lines: list[Line]
    """In reading order."""
    anchor: Line
    """The one that it was found by."""
    logit: float
    """That it says what was asked for, or else what was read."""

    @property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)


@dataclass(frozen=True)
class Signs:
    """Serves one request."""

    store: Store
    index: TextIndex
    judge: Judge

    def saying(self, words: str, allowed: Sequence[int] | None) -> Steps[list[Sign]]:
        """Return the lines that fit best, each as a sign by itself, or else the signs that do."""
        ids = yield from self.index.lines_like(words, _MOST_CONSIDERED if allowed is None else 2**31)
        if allowed is not None:
            inside = {line.id for line in lines_in(self.store, allowed)} if ids else set()
            ids = [line for line in ids if line in inside][:_MOST_CONSIDERED]
        ranks = {line: rank for rank, line in enumerate(ids)}
        lines = sorted(load_lines(self.store, ids), key=lambda line: ranks[line.id])
        fits = [(fit(words, line.text), [line], line) for line in lines]
        yield None
        if all(how != Fit.EXACT for how, _, _ in fits):
            signs = {
                tuple(one.id for one in sign.lines): sign for sign in map(self.around, lines[:_MOST_SIGNS])
            }
            wholes = [(fit(words, sign.text), sign.lines, sign.anchor) for sign in signs.values()]
            best_line = max((how for how, _, _ in fits), default=Fit.NONE)
            fits += [entry for entry in wholes if entry[0] > best_line]
        best = max((how for how, _, _ in fits), default=Fit.NONE)
        return [
            Sign(own, anchor, self._logit([anchor], best == Fit.LOOSE))
            for how, own, anchor in fits
            if how == best != Fit.NONE
        ]

    def around(self, line: Line) -> Sign:
        """Return the whole sign that a line is part of, from the view that shows most of it."""
        views = [one.keyframe.id for one in line.readings if in_one_visit(one.keyframe, line.last.keyframe)]
        others = lines_in(self.store, views)
        lines = max((_joined(line, others, view) for view in views), key=len)
        return Sign(lines, line, self._logit(lines, False))

    def within(self, keyframes: Sequence[int]) -> list[Sign]:
        """Return each sign that some keyframes show, once."""
        signs: list[Sign] = []
        for line in lines_in(self.store, keyframes):
            if all(line.id != other.id for sign in signs for other in sign.lines):
                signs.append(self.around(line))
        return signs

    def read_near(self, frame: Evidence) -> list[int]:
        """Only views that add something are read, so a frame's neighbours stand for it."""
        ends = frame.offset * SECOND - _SAME_VIEW_NS, frame.offset * SECOND + _SAME_VIEW_NS
        return self.store.ids(f"camera = ? AND {END} >= ? AND offset_ns <= ?", frame.camera, *ends)

    def on(self, stay: int) -> Sign | None:
        lines = sorted(
            lines_on(self.store, stay), key=lambda line: (line.best.keyframe.id, line.best.box.top)
        )
        return Sign(lines, lines[0], self._logit(lines, False)) if lines else None

    def sightings(self, sign: Sign, allowed: Sequence[int] | None) -> list[Sighting]:
        """Return one for each visit, in order of time. `Positions.complete` adds their places and goals."""
        inside = None if allowed is None else set(allowed)
        line = sign.anchor
        visits: list[list[Reading]] = []
        for one in line.readings:
            if inside is None or one.keyframe.id in inside:
                if not visits or not in_one_visit(visits[-1][-1].keyframe, one.keyframe):
                    visits.append([])
                visits[-1].append(one)
        return [self._sighting(visit, sign) for visit in visits]

    def _sighting(self, visit: list[Reading], sign: Sign) -> Sighting:
        agreeing = [one for one in visit if one in sign.anchor.agreeing]
        frame = evidence_of(max(agreeing or visit, key=lambda one: one.pixels))
        stay = max(one.stay for one in visit)
        thing = thing_of_stay(self.store, stay)
        left = [absence for track in load_tracks(self.store, [thing]) for absence in track.after(stay)]
        gone = bool(left) and left[-1].keyframe.offset_ns > sign.anchor.last.keyframe.offset_ns
        return Sighting(
            evidence=frame,
            start_ns=stamp_at(frame, visit[0].keyframe.offset_ns),
            end_ns=stamp_at(frame, visit[-1].keyframe.end_ns),
            confidence=chance(sign.logit),
            source=frame.source,
            position=position_of(visit),
            thing=thing,
            gone=gone,
            checked_ns=(left[-1] if gone else sign.anchor.last).keyframe.last_seen_ns,
        )

    def _logit(self, lines: Sequence[Line], is_loose: bool) -> float:
        signals = {
            "loose": float(is_loose),
            "doubt": max(1 - line.best.score for line in lines),
            "dissent": max(1 - len(line.agreeing) / len(line.readings) for line in lines),
        }
        return self.judge.confidences.reading.logit(signals)


def _joined(line: Line, others: Sequence[Line], view: int) -> list[Line]:
    """Return a line with all that touch it in one keyframe, and all that touch those, in reading order."""
    boxes = {other.id: one for other in others for one in other.readings if one.keyframe.id == view}
    reached = [line.id]
    for key in reached:
        reach = _reach(boxes[key])
        reached += [other for other in boxes if other not in reached and _reach(boxes[other]).share_in(reach)]
    rows: dict[int, int] = {}
    row, bottom = 0, -math.inf
    for key in sorted(reached, key=lambda key: boxes[key].box.centre[1]):
        if boxes[key].box.centre[1] > bottom:
            row, bottom = row + 1, boxes[key].box.bottom
        rows[key] = row
    return sorted(
        (one for one in others if one.id in rows), key=lambda one: (rows[one.id], boxes[one.id].box.left)
    )


def _reach(one: Reading) -> Box:
    box, down = one.box, _BETWEEN_LINES * one.box.height
    return Box(box.left - down / 2, box.top - down, box.right + down / 2, box.bottom + down)
