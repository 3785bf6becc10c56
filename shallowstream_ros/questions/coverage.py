"""How much of a request's scope the memory lacks. "Not seen" holds only for the rest."""

import math
from dataclasses import dataclass, replace

from shallowstream_ros.language.times import Span
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.requests import Scope
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.events import list_events
from shallowstream_ros.store.gaps import SILENT
from shallowstream_ros.store.scopes import during, from_source, wanted
from shallowstream_ros.types import SECOND, Gap

MUCH = 0.25
"""With this share of a scope missing, the memory cannot tell whether a thing was there."""


@dataclass(frozen=True)
class Coverage:
    gaps: tuple[Gap, ...] = ()
    missing: float = 0.0
    """The share of the scope's time that lies in them."""


def coverage_of(tools: Toolkit, scope: Scope, span: Span) -> Steps[Coverage]:
    """`span` is the time that a question's words name. A gap has no pose, so a place leaves none out."""
    if scope.ids:
        return Coverage()
    if scope.last_seconds:
        span = replace(span, start=max(span.start, tools.store.end()[0] / SECOND - scope.last_seconds))
    timed = span != Span() or scope.start_ns or scope.end_ns

    gaps = []
    missing = 0.0
    for gap in tools.gaps.within(span.start * SECOND, span.end * SECOND, scope.cameras, scope.sources):
        inside = _seconds_inside(gap.offset, gap.start_ns, gap.end_ns, scope, span)
        if inside >= 0:
            gaps.append(gap)
        # A robot that was switched off saw nothing then, which matters only to a question about that time.
        if inside > 0 and (timed or gap.cause != SILENT):
            missing += gap.missing * inside * SECOND / (gap.end_ns - gap.start_ns)
    if not missing:
        return Coverage(tuple(gaps))

    events = yield from list_events(tools.store, during(tools.store, span.start, span.end))
    kept = 0.0
    for event in events:
        yield None
        if wanted(scope.cameras, event.camera) and from_source(scope.sources, event.source):
            for first in tools.store.keyframes([event.first]):
                # Its last keyframe stands for the second until another would have been due.
                end_ns = first.stamp_ns + event.end_ns - first.offset_ns + SECOND
                kept += max(_seconds_inside(first.offset_ns / SECOND, first.stamp_ns, end_ns, scope, span), 0)
    return Coverage(tuple(gaps), missing / (missing + kept))


def _seconds_inside(offset: float, start_ns: int, end_ns: int, scope: Scope, span: Span) -> float:
    """Return how much of the time between two stamps is in the scope; negative if none is.

    `offset` is the first stamp's place on the timeline.
    """
    length = (end_ns - start_ns) / SECOND
    start = max(0, span.start - offset, (scope.start_ns - start_ns) / SECOND)
    end = min(length, span.end - offset, ((scope.end_ns or math.inf) - start_ns) / SECOND)
    return end - start
