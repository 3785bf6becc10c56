"""Decides, once, what a question is answered from: which frames, and whether history is needed."""

from dataclasses import dataclass, field, replace

from shallowstream_ros.index.history import Hits
from shallowstream_ros.ingest.clock import GAP_NS
from shallowstream_ros.language.naming import plain_name
from shallowstream_ros.language.plan import Kind, Plan, Tense
from shallowstream_ros.language.times import Span, UnknownTimeError, names_a_round, span_of
from shallowstream_ros.questions.coverage import Coverage, coverage_of
from shallowstream_ros.questions.gate import MOST_SWAY, Gate, sway
from shallowstream_ros.questions.request import Request
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.requests import Query, Retrieval, Scope
from shallowstream_ros.retrieval.frames import CURRENT
from shallowstream_ros.retrieval.scoring import Text
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.scopes import during, in_view, select, wanted
from shallowstream_ros.store.timeline import wall_at_zero
from shallowstream_ros.things.finder import POOL
from shallowstream_ros.things.qualifiers import Wanted
from shallowstream_ros.types import SECOND

_PLAIN = MOST_SWAY + 1  # the gate's score where the plan or the caller has settled the matter
_UNSURE_GATE = 1.0  # wording that scores below this may be about the present
_OF_EITHER_TIME = (Kind.SEEN, Kind.COUNT, Kind.LOOK, Kind.READ, Kind.ACTION)
_OF_ONE_SIGHTING = (Kind.LOOK, Kind.READ, Kind.WHEN, Kind.BESIDE)
_OF_A_PLACE = (Kind.WHERE, Kind.DISTANCE)


@dataclass(frozen=True)
class Route:
    query: Query
    plan: Plan
    scope: Scope
    """The query's, with the cameras that its words name."""
    allowed: list[int] | None
    """The ids that its scope and its words leave, oldest first, or None for all."""
    most_frames: int
    """That the answerer is shown."""
    narrowed: bool = False
    """Whether its scope or its words name a time, a place or frames."""
    moment: float | None = None
    """The offset that its words point at."""
    span: Span = field(default_factory=Span)
    """The time that its words name."""
    coverage: Coverage = field(default_factory=Coverage)
    obstacle: tuple[str, ...] = ()
    """Why the scope in its words cannot be used, as a sentence of `Replies` and its values."""
    retrieved: bool = True
    gate_score: float = _PLAIN
    unsure: bool = False
    """Whether its wording could be about the present as well as the past."""
    matches: tuple[Text, Hits] | None = None
    """The whole question and its best hits, where the gate has searched for them."""

    @property
    def open_to_history(self) -> bool:
        """Whether history may be searched for a thing that is not in view, though the gate passed it over."""
        query = self.query
        return query.retrieval == Retrieval.AUTO and self.plan.tense != Tense.NOW and not query.choices

    @property
    def wanted(self) -> list[Wanted]:
        return [Wanted.of(thing, self.plan) for thing in self.plan.things]


def scoped(request: Request, query: Query, plan: Plan, allowed: list[int] | None) -> Steps[Route]:
    """Return a route within the part of the query's scope that its words name."""
    tools, scope = request.tools, query.scope
    if scope.ids and _follows_the_thing(query, plan):
        scope = replace(scope, ids=())
        allowed = None if scope.unlimited else select(tools.store, scope, request.settings.map_frame)
    narrowed = not replace(scope, cameras=(), sources=()).unlimited
    route = Route(query, plan, scope, allowed, query.max_evidence or request.settings.max_evidence, narrowed)

    zero_ns = wall_at_zero(tools.store)
    rounds = (yield from _rounds(request)) if names_a_round(plan.times) else []
    try:
        span = span_of(plan.times, request.replies.now, None if zero_ns is None else zero_ns / 1e9, rounds)
    except UnknownTimeError as error:
        obstacle = ("no such round", str(error), str(len(rounds))) if rounds else ("no clock", str(error))
        return replace(route, obstacle=obstacle)
    limits = _place_limits(tools, plan)
    if limits is None:
        return replace(route, obstacle=("no pose",))
    if plan.times:
        limits.append(during(tools.store, span.start, span.end))
    narrowed = narrowed or bool(limits)
    if plan.cameras:
        cameras = [camera for camera in plan.cameras if wanted(scope.cameras, camera)]
        if not cameras:
            return replace(route, obstacle=("no frames",))
        scope = replace(scope, cameras=cameras)
        limits.append(select(tools.store, Scope(cameras=cameras), request.settings.map_frame))
    for limit in limits:
        inside = set(limit)
        allowed = limit if allowed is None else [key for key in allowed if key in inside]

    coverage = yield from coverage_of(tools, scope, Span(span.start, span.end))
    if narrowed and not allowed:
        return replace(route, coverage=coverage, obstacle=("no frames",))
    return replace(
        route,
        scope=scope,
        allowed=allowed,
        narrowed=narrowed,
        moment=span.moment,
        span=span,
        coverage=coverage,
    )


def gated(request: Request, route: Route, gate: Gate) -> Steps[Route]:
    """Decide whether history is needed. The gate does where the caller and the wording leave it open."""
    query, plan = route.query, route.plan
    either = plan.kind in _OF_EITHER_TIME or bool(query.choices)
    by_wording = query.retrieval == Retrieval.AUTO and either
    if query.retrieval == Retrieval.NEVER or (by_wording and plan.tense == Tense.NOW):
        return replace(route, retrieved=False, gate_score=-_PLAIN)
    of_the_past = bool(plan.things) and plan.tense == Tense.PAST and not query.choices
    if not by_wording or route.narrowed or of_the_past or plan.chinese:  # the gate knows only English
        return route

    scoring, question = request.tools.scoring, plan.question or query.question
    reading = yield from scoring.read_shallow(question)
    score = yield from gate.score(question, reading.states)
    route = replace(route, unsure=-MOST_SWAY <= score < _UNSURE_GATE)
    if abs(score) <= MOST_SWAY and (plan.things or query.choices):
        matches = yield from best_matches(request, route)
        route = replace(route, matches=matches)
        score += yield from _sway(request.tools, route.scope, *matches)
    return replace(route, retrieved=score >= 0, gate_score=score)


def best_matches(request: Request, route: Route) -> Steps[tuple[Text, Hits]]:
    """Search for the whole question, all of whose words help to tell which frame it is about."""
    if route.matches:
        return route.matches
    scoring, plan = request.tools.scoring, route.plan
    question = plan.question or route.query.question
    reading = yield from scoring.read_shallow(question)
    if not route.query.choices:  # with choices, the wording may be any, so the model's reading is the guide
        reading = replace(reading, subject=route.wanted[0].phrase)
    text = yield from scoring.with_glance(question, reading)
    count = max(POOL, 2 * route.most_frames)
    return text, (yield from scoring.search(text, count, request.settings.search_budget, route.allowed))


def _rounds(request: Request) -> Steps[list[Span]]:
    """A round that has one keyframe still has a length. While frames come, the last has no end."""
    rounds = yield from request.tools.rounds.all()
    spans = [Span(one.start_ns / SECOND - 1e-6, one.end_ns / SECOND + 1e-6) for one in rounds]
    if spans and request.replies.has_clock and request.replies.now - spans[-1].end < CURRENT:
        spans[-1] = Span(spans[-1].start)
    return spans


def _follows_the_thing(query: Query, plan: Plan) -> bool:
    """Tell whether a follow-up is about its subject wherever it was seen, or only in the given frames."""
    if not (query.subject and plan.things and plan.things[0].name == plain_name(query.subject)):
        return False
    has_own_scope = plan.order or plan.times or plan.places or plan.near or plan.cameras
    return bool(has_own_scope) or plan.tense != Tense.PAST or plan.kind not in _OF_ONE_SIGHTING


def _place_limits(tools: Toolkit, plan: Plan) -> list[list[int]] | None:
    """Return the keyframes of each place that limits a question, or None for a point with no poses."""
    is_the_subject = plan.kind in _OF_A_PLACE and not plan.things
    limits = [] if is_the_subject else [tools.places.keyframes_in(name) for name in plan.places]
    if plan.near:
        near = tools.places.keyframes_near(*plan.near)
        if near is None:
            return None
        limits.append(near)
    return limits


def _sway(tools: Toolkit, scope: Scope, text: Text, hits: Hits) -> Steps[float]:
    """Only a glance tells a thing's presence well enough to overrule the wording."""
    newest = in_view(tools.store, scope.cameras, GAP_NS)
    if text.glance is None or not text.subject or not hits or not newest:
        return 0.0
    best, *now = yield from tools.scoring.scores(text, [hits[0][0], *(last.id for last in newest)])
    return sway(tools.scoring.seen_logit(max(now)), tools.scoring.seen_logit(max(best, *now)))
