"""Serves a question: plans it, narrows its scope by its words, and hands it to its kind's handler."""

from dataclasses import dataclass, replace

from shallowstream_ros.errors import EmptyError
from shallowstream_ros.ingest.clock import GAP_NS
from shallowstream_ros.language.replies import Replies
from shallowstream_ros.questions.case import Case, Outcome, Progress, Toolkit
from shallowstream_ros.questions.gate import MOST_SWAY, Gate, sway
from shallowstream_ros.questions.kinds import HANDLERS
from shallowstream_ros.questions.plan import Kind, plan_of
from shallowstream_ros.questions.stopwatch import Stopwatch
from shallowstream_ros.questions.times import UnknownTimeError, span_of
from shallowstream_ros.requests import Query, Retrieval
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.scopes import during, in_view
from shallowstream_ros.store.timeline import wall_at_zero
from shallowstream_ros.things.finder import POOL
from shallowstream_ros.types import Answer

_UNSURE_GATE = 1.0  # wording that scores below this may be about the present
_EITHER_TIME = (Kind.SEEN, Kind.COUNT, Kind.LOOK)  # the other kinds are about history by their nature
_OF_A_THING = (Kind.SEEN, Kind.WHERE, Kind.WHEN, Kind.DURATION, Kind.TIMES, Kind.BESIDE)


@dataclass(frozen=True)
class Context:
    """What one question is answered within."""

    allowed: list[int] | None
    """The ids in its scope, oldest first, or None for all."""
    settings: Settings
    now: float
    """The offset from which ages count."""
    has_clock: bool
    """Whether that is the node's present, or only the last frame."""
    stopwatch: Stopwatch
    progress: Progress


class Asking:
    def __init__(self, tools: Toolkit, gate: Gate) -> None:
        self._tools = tools
        self._gate = gate

    def ask(self, query: Query, context: Context) -> Steps[Answer]:
        tools, stopwatch = self._tools, context.stopwatch
        context.progress("searching", "")
        narrowed = not replace(query.scope, cameras=()).unlimited
        if context.allowed == [] and narrowed:
            raise EmptyError("there is nothing to answer from: the scope holds no frame")
        if not tools.store.cameras() and not tools.frames.present(query.scope.cameras):
            raise EmptyError("there is nothing to answer from: no frame has arrived yet")
        plan = plan_of(query.question, [place.name for place in tools.places.all()])
        several = len(tools.store.sources(named=True)) > 1
        replies = Replies(plan.chinese, context.now, context.has_clock, several)
        case = Case(
            query, plan, context.settings, replies, stopwatch, context.progress, context.allowed, narrowed
        )
        refusal, kind = self._narrow(case), _kind_of(case)
        if refusal and query.choices:
            raise EmptyError(f"there is nothing to answer from: {refusal}")
        score = yield from self._route(case, kind)

        if refusal:
            case.say(refusal)
            outcome = Outcome()
        elif kind == Kind.OTHER:
            outcome = case.refuse("cannot")
        elif kind in _OF_A_THING and not plan.thing and not case.narrowed:
            outcome = case.refuse("which")
        else:
            outcome = yield from HANDLERS[kind](tools, case)
        left_out = tools.store.left_out()
        if (ending := replies.ending(0 if query.choices else len(left_out))) or not case.pieces:
            case.say(ending)

        shown = tools.frames.for_reply(outcome.evidence, query.include_images)
        stopwatch.total("total_ms")
        return Answer(
            *("".join(case.pieces), outcome.choice, case.retrieved, score, outcome.seen >= 0.5, outcome.seen),
            *(tools.store.end()[1], shown, stopwatch.timing, left_out),
        )

    def _narrow(self, case: Case) -> str:
        """Keep the part of the scope that the words name. Returns the reply, if that leaves nothing."""
        store, places, plan = self._tools.store, self._tools.places, case.plan
        parts = [places.keyframes_in(plan.place)] if plan.place else []
        if plan.near:
            if (near := places.keyframes_near(*plan.near)) is None:
                return case.replies("no pose")
            parts.append(near)
        if plan.times and case.query.retrieval != Retrieval.NEVER:
            zero_ns = wall_at_zero(store)
            try:
                span = span_of(plan.times, case.replies.now, None if zero_ns is None else zero_ns / 1e9)
            except (UnknownTimeError, OverflowError, ValueError):
                return case.replies("no clock", " ".join(plan.times))
            case.moment = span.moment
            parts.append(during(store, span.start, span.end))
        for part in parts:
            inside = set(part)
            case.allowed = part if case.allowed is None else [key for key in case.allowed if key in inside]
            case.narrowed = True
        return case.replies("no frames") if parts and not case.allowed else ""

    def _route(self, case: Case, kind: Kind) -> Steps[float]:
        """Decide whether history is needed, and return the gate's score."""
        scoring, query, question = self._tools.scoring, case.query, case.plan.question or case.query.question
        reading = yield from scoring.read_shallow(question)
        score = yield from self._gate.score(question, reading.states)
        weighed = query.retrieval == Retrieval.AUTO and not case.narrowed and kind in _EITHER_TIME
        if not question.isascii() and case.plan.chinese:  # the gate's probe knows English only
            score = -MOST_SWAY - 1 if "现在" in question else MOST_SWAY + 1
        case.retrieved = query.retrieval != Retrieval.NEVER and (not weighed or score >= -MOST_SWAY)
        case.unsure = weighed and -MOST_SWAY <= score < _UNSURE_GATE
        case.stopwatch.lap("gate_ms")
        swayed = weighed and abs(score) <= MOST_SWAY
        if case.retrieved and reading.subject and (swayed or kind in (Kind.LOOK, Kind.COUNT)):
            case.text = yield from scoring.with_glance(question, reading)
            budget = case.settings.search_budget
            case.hits = yield from scoring.search(
                case.text, max(POOL, 2 * case.most_frames), budget, case.allowed
            )
        if swayed:
            score += yield from self._sway(case)
            case.retrieved = score >= 0
        return score

    def _sway(self, case: Case) -> Steps[float]:
        """Only a glance tells a thing's presence well enough to overrule the wording."""
        scoring, text = self._tools.scoring, case.text
        newest = in_view(self._tools.store, case.query.scope.cameras, GAP_NS)
        if text is None or text.glance is None or not case.hits or not newest:
            return 0.0
        best, *now = yield from scoring.scores(text, [case.hits[0][0], *(last.id for last in newest)])
        return sway(scoring.seen_logit(max(now)), scoring.seen_logit(max(best, *now)))


def _kind_of(case: Case) -> Kind:
    """A caller who gives choices, or says which frames to look at, gets a look."""
    query, plan = case.query, case.plan
    if query.choices or (plan.kind == Kind.OTHER and query.scope.ids):
        return Kind.LOOK
    if query.retrieval == Retrieval.NEVER and not (plan.kind == Kind.SEEN and plan.thing):
        return Kind.LOOK
    return plan.kind
