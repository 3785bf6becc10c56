"""Serves a question: reads it, routes it, and hands it to its kind's handler if that can use every word."""

from dataclasses import dataclass, replace

from shallowstream_ros.errors import EmptyError
from shallowstream_ros.language.plan import Kind, Plan
from shallowstream_ros.language.reader import read
from shallowstream_ros.language.replies import Replies
from shallowstream_ros.questions.gate import Gate
from shallowstream_ros.questions.kinds import HANDLERS, choice, leftover
from shallowstream_ros.questions.looking import with_gaps
from shallowstream_ros.questions.request import Outcome, Progress, Request
from shallowstream_ros.questions.route import Route, gated, scoped
from shallowstream_ros.questions.stopwatch import Stopwatch
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.requests import Query, Retrieval
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.lessons import taught_names
from shallowstream_ros.types import Answer, Verdict

_OF_THE_VIEW = (Kind.WHERE, Kind.SUMMARY, Kind.OTHER)  # with no history, these are about what is in view


@dataclass(frozen=True)
class Context:
    """What one question is answered within."""

    allowed: list[int] | None
    """The ids in its scope, oldest first, or None for all."""
    settings: Settings
    now: float
    """The offset from which ages count."""
    has_clock: bool
    """Whether that is a node's present. A folder has only its last frame to count from."""
    stopwatch: Stopwatch
    progress: Progress


def ask(tools: Toolkit, gate: Gate, query: Query, context: Context) -> Steps[Answer]:
    store, allowed = tools.store, context.allowed
    context.progress("searching", "")
    if allowed == [] and not replace(query.scope, cameras=()).unlimited:
        raise EmptyError("there is nothing to answer from: the scope holds no frame")
    newest = [] if store.cameras() else tools.frames.newest(query.scope.cameras)
    if not store.cameras() and not newest:
        raise EmptyError("there is nothing to answer from: no frame has arrived yet")

    places = [place.name for place in tools.places.all()]
    cameras = store.cameras() or [frame.camera for frame in newest]
    plan = _as_meant(read(query.question, places, cameras, query.subject, taught_names(store)), query)
    replies = Replies(plan.chinese, context.now, context.has_clock, len(store.sources(named=True)) > 1)
    request = Request(tools, context.settings, replies, context.stopwatch, context.progress)
    unread = leftover(plan)
    route = yield from scoped(request, query, plan, allowed)
    if query.choices or not (unread or route.obstacle):
        route = yield from gated(request, route, gate)
    request.stopwatch.lap("gate_ms")

    if query.choices:
        outcome = yield from choice.choose(request, route, None if unread else _answer)
    elif unread:
        outcome = _refusal(request, plan, unread)
    else:
        outcome = yield from _answer(request, route)
    left_out = store.left_out()
    text = outcome.text
    if not query.choices:
        text += replies.gaps(route.coverage.gaps if outcome.names_gaps else ())
        text += replies.ending(len(left_out))
    if text or not request.pieces:
        request.say(text)

    evidence = tools.frames.for_reply(outcome.evidence, query.include_images)
    sightings = tools.frames.sightings_for_reply(outcome.sightings, include_images=False)
    request.stopwatch.total("total_ms")
    return Answer(
        text="".join(request.pieces),
        choice=outcome.choice,
        retrieved=route.retrieved or any(not frame.recent for frame in evidence),
        gate_score=route.gate_score,
        found=outcome.seen >= 0.5 and outcome.verdict != Verdict.UNKNOWN,
        seen=outcome.seen,
        indexed_until_ns=store.end()[1],
        evidence=evidence,
        timing=request.stopwatch.timing,
        left_out=left_out,
        verdict=outcome.verdict,
        confidence=outcome.confidence,
        understood=_understood(replies, plan),
        unread=() if query.choices else unread,  # with choices, the answerer gets every word
        sightings=sightings,
        pending=tools.gaps.pending(),
        gaps=route.coverage.gaps,
        subject=outcome.subject,
    )


def _as_meant(plan: Plan, query: Query) -> Plan:
    """A caller who rules out history, or gives the frames, wants those to be looked at."""
    if query.retrieval == Retrieval.NEVER and plan.kind in _OF_THE_VIEW:
        return replace(plan, kind=Kind.LOOK)
    if query.scope.ids and plan.kind == Kind.OTHER:
        return replace(plan, kind=Kind.LOOK)
    return plan


def _answer(request: Request, route: Route) -> Steps[Outcome]:
    plan = route.plan
    handler = HANDLERS.get(plan.kind)
    if handler is None:
        return request.cannot_tell(f"cannot {plan.kind.name.lower()}")
    if route.obstacle:
        return with_gaps(request.cannot_tell(*route.obstacle))
    if handler.needs_history and not route.retrieved:
        return request.cannot_tell("no history")
    return (yield from handler.answer(request, route))


def _refusal(request: Request, plan: Plan, unread: tuple[str, ...]) -> Outcome:
    """Name the words that could not be used, and say what could be answered instead."""
    replies = request.replies
    if plan.kind not in HANDLERS and plan.kind != Kind.OTHER:
        return request.cannot_tell(f"cannot {plan.kind.name.lower()}")
    if unread == (plan.unknown_place,):
        refusal = request.cannot_tell("unknown place", plan.unknown_place)
    else:
        refusal = request.cannot_tell("unread", ", ".join(f"'{words}'" for words in unread))
    instead = _understood(replies, plan)
    offer = replies("instead", instead) if instead else replies("can do")
    return replace(refusal, text=refusal.text + offer)


def _understood(replies: Replies, plan: Plan) -> str:
    """Put into words the part of a question that its handler honours."""
    if plan.kind not in HANDLERS:
        return ""
    names = [f"{thing.name} {thing.anchor}".strip() for thing in plan.things]
    both = plan.every or plan.kind == Kind.ORDER
    things = replies("and" if both else "or").join(names) or replies("the view")
    scopes = [replies.named(place) for place in plan.places]
    scopes += [replies("during", words) for words in plan.times]
    scopes += [replies("through", camera) for camera in plan.cameras]
    if plan.near:
        scopes.append(replies("near", *plan.near))
    return replies(f"asks {plan.kind.name.lower()}", things) + "".join(scopes)
