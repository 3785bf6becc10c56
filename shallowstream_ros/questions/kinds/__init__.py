"""A handler for each kind of question. It says the reply, and returns what that rests on."""

from collections.abc import Callable

from shallowstream_ros.questions.case import Case, Outcome, Toolkit
from shallowstream_ros.questions.kinds import change, look, order, presence, summary, timing
from shallowstream_ros.questions.plan import Kind
from shallowstream_ros.steps import Steps

HANDLERS: dict[Kind, Callable[[Toolkit, Case], Steps[Outcome]]] = {
    Kind.SEEN: presence.seen,
    Kind.WHERE: presence.where,
    Kind.WHEREABOUTS: presence.whereabouts,
    Kind.WHEN: timing.when,
    Kind.DURATION: timing.duration,
    Kind.TIMES: timing.times,
    Kind.ORDER: order.which_first,
    Kind.BESIDE: order.beside,
    Kind.COUNT: look.count,
    Kind.LOOK: look.look,
    Kind.SUMMARY: summary.summarise,
    Kind.CHANGE: change.what_changed,
}
