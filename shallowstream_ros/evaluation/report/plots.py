"""The geometry of the page's plots. The templates draw it as SVG."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from shallowstream_ros.evaluation.report.contents import Card, Report
from shallowstream_ros.evaluation.report.survey import Place, evenly
from shallowstream_ros.types import NamedPlace, Timing

MAX_MARKS = 400
MAP_SIZE = (560, 340)
_MAX_MAPS = 4
_SHADES = 24
_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)


@dataclass(frozen=True)
class Axis:
    """Carries values from `low` to `high` over to the drawing's coordinates from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low or 1.0)
        return round(self.start + share * (self.end - self.start), 2)

    def ticks(self, step: float = 0.0) -> list[float]:
        step = step or round_step(self.high - self.low)
        numbers = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [round(number * step, 9) for number in numbers]

    def time_ticks(self) -> list[float]:
        span = self.high - self.low
        return self.ticks(next((s for s in _TIME_STEPS if span <= 8 * s), 86400 * round_step(span / 86400)))


def round_step(span: float) -> float:
    """Return the least of 1, 2 or 5 times a power of ten that crosses a span in 7 steps."""
    power = 10.0 ** math.floor(math.log10(span / 7 or 1.0))
    return next(factor * power for factor in (1, 2, 5, 10) if span <= 7.001 * factor * power)


@dataclass
class Map:
    """Poses that can be compared with each other, seen from above."""

    name: str
    x: Axis
    y: Axis
    step: float
    """Metres between the grid's lines."""
    places: list[Place]
    marks: list[tuple[Card, Place]]
    goals: list[tuple[Place, Place]]
    """Where to stand for each thing that was found, and the thing's mark."""
    named: list[tuple[NamedPlace, Place]]
    strokes: list[tuple[float, list[Place]]] = field(default_factory=list)
    """Pieces of the path, each with how late it is, from 0 to 1."""


def maps(report: Report) -> list[Map]:
    """Return the fullest maps. Odometry starts anew in each run, so it gets one for each."""

    def name_of(place: Place) -> str:
        return place.frame if place.frame == report.map_frame else f"{place.frame}, run {place.run}"

    places, marks, goals, named = defaultdict(list), defaultdict(list), defaultdict(list), defaultdict(list)
    for one, run in report.survey.named if report.survey else ():
        centre = Place(one.pose.frame_id, run, 0.0, *one.pose.position[:2])
        named[name_of(centre)].append((one, centre))
    for place in report.survey.places if report.survey else ():
        places[name_of(place)].append(place)
    # Misses are drawn last, so that they lie on top.
    for card in sorted(report.cards, key=lambda card: card.result.mark == "miss")[-MAX_MARKS:]:
        for hit in card.result.evidence[:1]:
            if hit.pose:
                place = Place(hit.pose.frame_id, hit.run, hit.offset, *hit.pose.position[:2])
                for seen in card.result.sightings[:1]:
                    place = Place(place.frame, hit.run, hit.offset, *(seen.position or hit.pose.position)[:2])
                    if seen.goal:
                        goal = Place(place.frame, hit.run, hit.offset, *seen.goal.position[:2])
                        goals[name_of(place)].append((goal, place))
                marks[name_of(place)].append((card, place))
    names = sorted({*places, *marks}, key=lambda name: (-len(places[name]), name))
    return [_map(name, places[name], marks[name], goals[name], named[name]) for name in names[:_MAX_MAPS]]


def _map(
    name: str,
    places: list[Place],
    marks: list[tuple[Card, Place]],
    goals: list[tuple[Place, Place]],
    named: list[tuple[NamedPlace, Place]],
) -> Map:
    everywhere = [
        *places,
        *(place for _, place in marks),
        *(goal for goal, _ in goals),
        *(centre for _, centre in named),
    ]
    xs, ys, (width, height) = [p.x for p in everywhere], [p.y for p in everywhere], MAP_SIZE
    metres = 1.2 * max((max(xs) - min(xs)) / width, (max(ys) - min(ys)) / height, 1 / height)  # a pixel
    x, y = (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2
    across = Axis(x - metres * width / 2, x + metres * width / 2, 0, width)
    up = Axis(y - metres * height / 2, y + metres * height / 2, height, 0)
    drawn = Map(name, across, up, round_step(metres * height), places, marks, goals, named)
    for _, run in groupby(sorted(enumerate(places), key=lambda pair: pair[1].run), lambda pair: pair[1].run):
        for shade, group in groupby(pairwise(run), lambda leg: leg[0][0] * _SHADES // len(places)):
            legs = list(group)
            drawn.strokes.append((shade / (_SHADES - 1), [legs[0][0][1], *(leg[1][1] for leg in legs)]))
    return drawn


def stages(timing: Timing) -> dict[str, float]:
    """Split a question's time into stages that add up to its total."""
    parts = {
        "queue": timing.queue_ms,
        "gate": timing.gate_ms,
        "search": timing.search_ms,
        "prefill": timing.prefill_ms,
    }
    return {**parts, "decode": max(timing.total_ms - sum(parts.values()), 0.0)}


def cumulative(values: Sequence[float]) -> list[tuple[float, float]]:
    """Return values in rising order, each with the percentage that are no greater."""
    points = [(value, 100 * rank / len(values)) for rank, value in enumerate(sorted(values), 1)]
    return evenly(points, MAX_MARKS)
