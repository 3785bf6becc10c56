"""A handler for each kind of question, and the roles of words that it can honour."""

from collections.abc import Callable
from dataclasses import dataclass

from shallowstream_ros.language.plan import Kind, Plan, Role, Tense
from shallowstream_ros.questions.kinds import (
    change,
    counting,
    look,
    motion,
    order,
    presence,
    reading,
    still,
    summary,
    timing,
)
from shallowstream_ros.questions.request import Outcome, Request
from shallowstream_ros.questions.route import Route
from shallowstream_ros.steps import Steps


@dataclass(frozen=True)
class Handler:
    answer: Callable[[Request, Route], Steps[Outcome]]
    roles: frozenset[Role]
    needs_history: bool = True


_ALWAYS = frozenset({Role.FILLER, Role.ASKING, Role.TENSE})
_SCOPED = _ALWAYS | {Role.TIME, Role.PLACE, Role.CAMERA}
_OF_A_THING = _SCOPED | {Role.NAME, Role.ANCHOR, Role.QUOTED, Role.ORDER}
_OF_A_PICTURE = _OF_A_THING | {Role.DETAIL}  # the answerer is given these words as they are

HANDLERS = {
    Kind.SEEN: Handler(presence.seen, _OF_A_THING | {Role.QUANTIFIER, Role.NEGATION}, needs_history=False),
    Kind.WHERE: Handler(presence.where, _OF_A_THING | {Role.QUANTIFIER}),
    Kind.STILL: Handler(still.still, _OF_A_THING - {Role.ORDER, Role.TIME}),
    Kind.WHEN: Handler(timing.when, _OF_A_THING),
    Kind.DURATION: Handler(timing.duration, _OF_A_THING),
    Kind.TIMES: Handler(timing.times, _OF_A_THING - {Role.ORDER}),
    Kind.ORDER: Handler(order.which_first, _OF_A_THING - {Role.QUOTED}),
    Kind.BESIDE: Handler(order.beside, _OF_A_THING),
    Kind.COUNT: Handler(counting.count, _OF_A_PICTURE, needs_history=False),
    Kind.INVENTORY: Handler(
        counting.list_what_is_there, _SCOPED | {Role.NAME, Role.ANCHOR}, needs_history=False
    ),
    Kind.LOOK: Handler(look.look, _OF_A_PICTURE, needs_history=False),
    Kind.READ: Handler(reading.read, _OF_A_PICTURE, needs_history=False),
    Kind.ACTION: Handler(look.action, _OF_A_PICTURE, needs_history=False),
    Kind.SUMMARY: Handler(summary.summarise, _SCOPED | {Role.ORDER}),
    Kind.CHANGE: Handler(change.what_changed, _SCOPED | {Role.NAME}),
    Kind.WHEREABOUTS: Handler(motion.whereabouts, _SCOPED, needs_history=False),
    Kind.DISTANCE: Handler(motion.distance, _OF_A_THING),
    Kind.TRAVELLED: Handler(motion.travelled, _ALWAYS | {Role.TIME}),
    Kind.STOPPED: Handler(motion.stopped, _ALWAYS | {Role.TIME, Role.ORDER}),
    Kind.TURNED: Handler(motion.turned, _OF_A_THING - {Role.PLACE, Role.CAMERA}),
}


def leftover(plan: Plan) -> tuple[str, ...]:
    """Return the words that could change the answer, and that the plan's handler cannot use."""
    if plan.kind not in HANDLERS:
        return plan.having(Role.UNREAD)
    roles = set(HANDLERS[plan.kind].roles)
    if len(plan.things) < 2:  # "all the doors" needs every door to be known
        roles.discard(Role.QUANTIFIER)
    if any(thing.lacks for thing in plan.things):  # no look tells who in a picture lacks a thing
        roles.discard(Role.NEGATION)
    words = [word.text for word in plan.words if word.role not in roles]
    # A place with no name can only be recognised around a thing, as its setting.
    if plan.unknown_place and not plan.things and Role.PLACE in roles:
        words.append(plan.unknown_place)
    return tuple(words)


def refused_by_wording(plan: Plan) -> bool:
    """Tell whether a question gets "I cannot tell" whatever the memory holds."""
    if plan.kind not in HANDLERS or leftover(plan):
        return True
    return plan.kind == Kind.ACTION and plan.tense == Tense.PAST
