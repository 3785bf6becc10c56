"""Reads from a memory what its report shows. However large the memory, what is kept is bounded."""

from dataclasses import dataclass

from shallowstream_ros.evaluation.report.pictures import SMALL, Thumbnail, thumbnail
from shallowstream_ros.questions.outline import Outline
from shallowstream_ros.retrieval.selection import spread
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import finish
from shallowstream_ros.store import overview
from shallowstream_ros.store.alerts import load_alerts
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import FOREVER
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.rounds import RoundFinder
from shallowstream_ros.types import SECOND, Alert, MemoryInfo, Round, RouteResult

MAX_EVENTS = 240
MAX_ALERTS = 100
LAST = -1
"""In place of a round's number. 0 means the whole memory."""


@dataclass(frozen=True)
class Event:
    """`start` and `end` are offsets. The picture is of the keyframe that brought most that was new."""

    id: int
    camera: str
    start: float
    end: float
    keyframes: int
    picture: Thumbnail | None


@dataclass(frozen=True)
class Survey:
    info: MemoryInfo
    round: Round | None
    """The one that the rest is about, if it is about one."""
    events: list[Event]
    event_count: int
    route: RouteResult
    alerts: list[Alert]
    """The latest first. There is one more than `MAX_ALERTS` if that leaves any out."""


def survey(store: Store, settings: Settings, number: int) -> Survey:
    outline = Outline(store, Places(store, lambda: settings), RoundFinder(store))
    rounds = finish(outline.list_rounds()) if number else []
    number = len(rounds) if number == LAST else number
    start_ns, end_ns = finish(outline.rounds.span(number)) if number else (-FOREVER, FOREVER)
    spans = [
        span
        for span in overview.events(store)
        if start_ns / SECOND <= span.end and span.start < end_ns / SECOND
    ]
    events = []
    for key, camera, start, end, count, cover in spread(spans, MAX_EVENTS):
        picture = thumbnail(store.blobs("images", [cover]).get(cover), SMALL)
        events.append(Event(key, camera, start, end, count, picture))
    return Survey(
        info=store.info(),
        round=rounds[number - 1] if number else None,
        events=events,
        event_count=len(spans),
        route=finish(outline.route(None, number)),
        alerts=load_alerts(store, MAX_ALERTS + 1, start_ns, end_ns - 1),
    )
