"""Which of two things came first, and what came before or after a thing."""

from shallowstream_ros.language.replies import offset_at
from shallowstream_ros.questions.case import Case, Outcome, Toolkit
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import Sighting

_TOGETHER = 0.5  # seconds


def which_first(tools: Toolkit, case: Case) -> Steps[Outcome]:
    plan, replies = case.plan, case.replies
    if len(plan.things) < 2:
        return case.refuse("which")
    last = plan.order == Order.LATEST and not plan.relations
    seen: list[tuple[float, str, str, Sighting]] = []
    for name in plan.things:
        found = yield from case.find(tools, Order.LATEST if last else Order.EARLIEST, name=name)
        if not found.sightings:
            return case.deny(found, "not seen thing", name)
        sighting = found.sightings[0]
        stamp_ns = sighting.end_ns if last else sighting.start_ns
        seen.append(
            (
                offset_at(sighting.evidence, stamp_ns),
                name,
                replies.when(sighting.evidence, stamp_ns),
                sighting,
            )
        )
    lead = seen[1][0] - seen[0][0]
    one, other = sorted(seen, key=lambda entry: entry[0], reverse=last)
    if abs(lead) < _TOGETHER:
        case.say(replies("together", one[2]))
    else:
        if len(plan.relations) == 1:
            case.say(replies("agree" if (lead > 0) == ("before" in plan.relations) else "disagree"))
        case.say(replies("last" if last else "first", *one[1:3], *other[1:3]))
    return Outcome([one[3].evidence, other[3].evidence], min(one[3].confidence, other[3].confidence))


def beside(tools: Toolkit, case: Case) -> Steps[Outcome]:
    found = yield from case.find(tools, case.plan.order)
    if not found.sightings:
        return case.deny(found)
    sighting, side = found.sightings[0], "before" if "before" in case.plan.relations else "after"
    # Frames that only say what "that" is are no limit on what lay beside it.
    scene = yield from tools.scenes.beside(
        sighting, side == "after", case.allowed if case.plan.thing else None
    )
    if scene is None:
        case.say(case.replies(f"nothing {side}"))
        return Outcome([sighting.evidence])
    case.start_looking()
    description = yield from tools.descriptions.of(scene.evidence)
    case.say(case.replies(side, case.replies.when(scene.evidence, scene.start_ns), description))
    return Outcome([scene.evidence, sighting.evidence], sighting.confidence)
