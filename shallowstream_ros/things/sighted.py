"""Turns things into the sightings that replies give, and joins those with what the frames show."""

from collections.abc import Sequence
from dataclasses import replace

from shallowstream_ros.encoders.confidences import chance
from shallowstream_ros.language.replies import offset_at
from shallowstream_ros.retrieval.selection import region_of
from shallowstream_ros.store.tracks import Absence, Observation, Track, best_view, position_of
from shallowstream_ros.things.changes import takes_the_place_of
from shallowstream_ros.things.finder import APART_NS, stamp_at
from shallowstream_ros.things.recognising import Match
from shallowstream_ros.types import SECOND, Evidence, Sighting


def sightings_of(match: Match) -> list[Sighting]:
    """Return one for each visit, in order of time. `Positions.complete` adds their places and goals."""
    track = match.track
    sightings = []
    for visit in track.visits:
        frame = evidence_of(best_view(visit))
        end_ns = stamp_at(frame, max(one.keyframe.end_ns for one in visit))
        sighting = Sighting(
            evidence=frame,
            start_ns=stamp_at(frame, visit[0].keyframe.offset_ns),
            end_ns=end_ns,
            confidence=chance(match.logit),
            source=frame.source,
            position=position_of(visit[-1:] if track.is_person else visit),
            thing=track.id,
            gone=left_in(track, visit[0].stay) is not None,
            checked_ns=(left_in(track, visit[0].stay) or track.last).keyframe.last_seen_ns,
        )
        sightings.append(sighting)
    return sightings


def evidence_of(one: Observation | Absence) -> Evidence:
    frame = one.keyframe.evidence()
    return replace(frame, region=region_of(one.box, frame))


def left_in(track: Track, stay: int) -> Absence | None:
    """Return the last view that shows a stay's spot without the thing. One that was altered has not left."""
    absences = track.after(stay)
    return None if not absences or takes_the_place_of(track.observations, absences) else absences[-1]


def span_of(sighting: Sighting) -> tuple[float, float]:
    """Return its start and its end as offsets."""
    return offset_at(sighting.evidence, sighting.start_ns), offset_at(sighting.evidence, sighting.end_ns)


def at_one_time(one: Sighting, other: Sighting) -> bool:
    (start, end), (other_start, other_end) = span_of(one), span_of(other)
    return one.source == other.source and max(start - other_end, other_start - end) < APART_NS / SECOND


def joined_in_time(sightings: Sequence[Sighting]) -> list[Sighting]:
    """Make one of each run of sightings that follow on each other, with the frame of the surest."""
    joined: list[Sighting] = []
    for sighting in sorted(sightings, key=lambda one: (one.source, span_of(one))):
        if joined and at_one_time(joined[-1], sighting):
            both = joined.pop(), sighting
            best = max(both, key=lambda one: one.confidence)
            start = min(span_of(one)[0] for one in both)
            end = max(span_of(one)[1] for one in both)
            start_ns, end_ns = (stamp_at(best.evidence, round(offset * SECOND)) for offset in (start, end))
            sighting = replace(best, start_ns=start_ns, end_ns=end_ns)
        joined.append(sighting)
    return joined
