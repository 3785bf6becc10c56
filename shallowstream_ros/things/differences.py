"""The parts in which two shots of one view differ. They propose what no detector has a kind for."""

from shallowstream_ros.boxes import Box
from shallowstream_ros.store.tracks import Track, is_settled
from shallowstream_ros.things.alignment import Alignment
from shallowstream_ros.things.checking import box_at
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.seeing_past import parts_seen_past
from shallowstream_ros.things.shots import Shot, Shots
from shallowstream_ros.things.states import NEAR_NS

_LEAST_AREA, _MOST_AREA = 0.01, 0.2  # shares of the picture
_AS_SHARP = 0.7


def between(now: Shot, then: Shot, places: Places) -> tuple[list[Box], list[Box]]:
    """Return the parts of each that the other lacks."""
    if now.view and then.view and places.comparable(now.keyframe.evidence(), then.keyframe.evidence()):
        new = [box.turned(now.keyframe.rotation) for box in parts_seen_past(now.view, then.view)]
        old = [box.turned(then.keyframe.rotation) for box in parts_seen_past(then.view, now.view)]
        return new, old
    forwards, backwards = now.aligned(then), then.aligned(now)
    if not (forwards and backwards):
        return [], []
    if forwards.is_still:  # between settled views, what differs has come to stay
        regions = forwards.regions() if is_settled(now.keyframe) and is_settled(then.keyframe) else []
        outlines = [(box, forwards.outline(box), backwards.outline(box)) for box in regions]
        new = [box for box, ours, theirs in outlines if ours >= _AS_SHARP * theirs]
        return new, [box for box, ours, theirs in outlines if theirs >= _AS_SHARP * ours]
    return _not_by_parallax(forwards, backwards), _not_by_parallax(backwards, forwards)


def _not_by_parallax(alignment: Alignment, reverse: Alignment) -> list[Box]:
    """Return the largest part of the target that differs, if it stands alone and has not merely shifted."""
    for box in alignment.regions()[:1]:
        inside, around = alignment.changed(box)
        stands_alone = _LEAST_AREA < box.area < _MOST_AREA and not box.at_edge and around < inside / 4
        is_a_thing = alignment.outline(box) >= reverse.outline(reverse.moved(box).clipped()) * _AS_SHARP
        if stands_alone and is_a_thing and alignment.is_close(box) and not reverse.found_near(box):
            return [box]
    return []


def box_in(track: Track, shot: Shot, shots: Shots) -> Box | None:
    """Return where a known thing was in an earlier shot, if it was in view."""
    for one in track.observations:
        if one.keyframe.id == shot.keyframe.id:
            return one.box
    if track.position and shot.view:
        pixel = shot.view.project(track.position)
        return box_at(shot.view, pixel, track.size, shot.keyframe.rotation) if pixel else None
    nearest = min(track.observations, key=lambda one: abs(one.keyframe.offset_ns - shot.keyframe.offset_ns))
    away_ns = nearest.keyframe.offset_ns - shot.keyframe.offset_ns
    source = (
        shots.stored(nearest.keyframe)
        if abs(away_ns) <= NEAR_NS or (away_ns < 0 and is_settled(shot.keyframe))
        else None
    )
    alignment = shot.aligned(source) if source else None
    return alignment.moved(nearest.box) if alignment else None
