"""What was seen: a line for each main scene."""

from shallowstream_ros.questions.case import Case, Outcome, Toolkit
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.things.second_look import UNCHECKED

_LINES = 8


def summarise(tools: Toolkit, case: Case) -> Steps[Outcome]:
    scenes, replies, order = tools.scenes, case.replies, case.plan.order
    if case.moment is not None:
        chosen = []
        for keyframe in scenes.nearest(case.allowed or [], case.moment):
            chosen += yield from scenes.visits([keyframe.id])
        total = len(chosen)
    elif order in (Order.EARLIEST, Order.LATEST):
        chosen, total = scenes.events(case.allowed, order, 1), 1
    else:
        chosen, total = yield from scenes.main(case.allowed, case.query.max_evidence or _LINES)
    if not chosen:
        return case.refuse("no frames")
    tools.in_use.add([scene.evidence for scene in chosen])
    case.start_looking()
    for number, scene in enumerate(chosen):
        description = yield from tools.descriptions.of(scene.evidence)
        when = replies.when(scene.evidence, scene.start_ns)
        case.say("\n" * bool(number) + replies("event", when, replies.named(scene.place), description))
    if total > len(chosen):
        case.say("\n" + replies("more events", len(chosen), total))
    return Outcome([scene.evidence for scene in chosen], UNCHECKED)
