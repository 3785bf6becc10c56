"""Questions that need a look: the answerer sees the best frame, a crop of it, and others that may help."""

import re

from shallowstream_ros.errors import EmptyError
from shallowstream_ros.questions.case import Case, Outcome, Toolkit, check_frames
from shallowstream_ros.requests import Order
from shallowstream_ros.retrieval.selection import around_region, spread
from shallowstream_ros.steps import Steps
from shallowstream_ros.things.finder import MOST_CHECKED, Found
from shallowstream_ros.things.second_look import CROP
from shallowstream_ros.types import Evidence

_PRESENT_TENSE = re.compile(r"^(?!.*\b(was|were|did|had|saw)\b).*(\b(is|are|does)|'s)\b", re.IGNORECASE)

Shown = tuple[list[Evidence], float]
"""Frames for the answerer, the best first, and the chance that they show the thing."""


def count(tools: Toolkit, case: Case) -> Steps[Outcome]:
    """Things at different positions are counted by those. Within one view, only the answerer can count."""
    if case.retrieved and case.plan.thing and not case.query.scope.ids and tools.positions.has_depth():
        things = (yield from case.find(tools, Order.NEAREST, MOST_CHECKED)).sightings
        if len(things) > 1 and all(thing.position for thing in things):
            case.say(case.replies("things", len(things)))
            case.say(" ".join(case.replies.sighting(thing) for thing in things))
            return Outcome([thing.evidence for thing in things], min(thing.confidence for thing in things))
    return (yield from look(tools, case))


def look(tools: Toolkit, case: Case) -> Steps[Outcome]:
    plan, answerer = case.plan, tools.answerer
    if case.query.choices:
        return (yield from _choose(tools, case))
    if not answerer.reads(plan.question):
        return case.refuse("language")
    if case.retrieved and not (plan.thing or case.narrowed or case.unsure):
        return case.refuse("which")
    evidence, seen = yield from _to_show(tools, case, plan.thing)
    if evidence and seen < 0.5:
        case.say(case.replies("not seen" if case.retrieved else "not in view"))
        return Outcome(evidence[:1], seen)
    evidence = yield from _loaded(tools, case, evidence)
    picture = tools.frames.picture(evidence[0]) if evidence[0].region.width and case.retrieved else None
    crop = None if picture is None else around_region(evidence[0], CROP).cut(picture)
    max_tokens = case.query.max_tokens or case.settings.max_tokens
    yield from answerer.generate(_in_order(evidence), plan.question, max_tokens, case.say, crop)
    return Outcome(evidence, seen)


def _choose(tools: Toolkit, case: Case) -> Steps[Outcome]:
    """It is answered whatever its wording, so the model's own reading names its thing."""
    query, plan = case.query, case.plan
    name = (case.text.subject if case.text and not plan.chinese else "") or plan.thing
    # A choice is made whatever the second look says, so where the best matches will do, that look waits.
    at_once = case.retrieved and case.hits and not (plan.order or plan.chinese or query.scope.ids)
    if at_once:
        evidence = yield from _best_matches(tools, case)
    else:
        evidence, seen = yield from _to_show(tools, case, name)
    evidence = yield from _loaded(tools, case, evidence)
    choice = yield from tools.answerer.choose(_in_order(evidence), plan.question, query.choices)
    case.say(query.choices[choice])
    if at_once:
        _, seen = yield from check_frames(tools, evidence[:1], name)
    return Outcome(evidence, seen, choice)


def _to_show(tools: Toolkit, case: Case, name: str) -> Steps[Shown]:
    if case.retrieved and name and not case.query.scope.ids:
        return _the_past(tools, case, name)
    if case.retrieved and (case.narrowed or case.query.choices):
        ids = tools.store.ids() if case.allowed is None else case.allowed
        if case.moment is None:
            chosen = tools.store.keyframes(spread(ids, case.most_frames)[::-1])
        else:
            chosen = tools.scenes.nearest(ids, case.moment)
        return check_frames(tools, [keyframe.evidence() for keyframe in chosen], name)
    return _the_present(tools, case, name)


def _loaded(tools: Toolkit, case: Case, evidence: list[Evidence]) -> Steps[list[Evidence]]:
    tools.in_use.add(evidence)
    case.start_looking()
    if not (evidence := (yield from tools.answerer.load(evidence))):
        reason = "no frame has arrived yet" if case.query.scope.unlimited else "the scope holds no frame"
        raise EmptyError(f"there is nothing to answer from: {reason}")
    return evidence


def _in_order(evidence: list[Evidence]) -> list[Evidence]:
    return sorted(evidence, key=lambda frame: frame.offset)


def _the_present(tools: Toolkit, case: Case, name: str) -> Steps[Shown]:
    if case.narrowed:
        frames = [last.evidence(recent=True) for last in tools.store.keyframes((case.allowed or [])[-1:])]
    else:
        frames = case.present(tools)
    frames, seen = yield from check_frames(tools, frames, name)
    return frames[: case.most_frames], seen


def _the_past(tools: Toolkit, case: Case, name: str) -> Steps[Shown]:
    plan = case.plan
    order = plan.order or (Order.LATEST if _PRESENT_TENSE.search(plan.question) else Order.BEST)
    ranked = (case.text, case.hits) if case.text and case.hits and not plan.chinese else None
    # "What drink was on the table?" may hardly show a table, so the fuller name is tried too.
    fuller = ranked[0].subject if ranked and name.split()[-1] in ranked[0].subject.split()[1:] else name
    found = Found([], None, -1.0)
    for words in [name] if fuller in name else [name, fuller]:
        if not found.sightings:
            thing = yield from tools.second_look.target(words)
            tried = yield from tools.finder.sightings(
                thing, case.allowed, order, 1, case.settings.search_budget, ranked
            )
            found = max(found, tried, key=lambda found: found.seen)
    if found.sightings:
        return (yield from _gathered(tools, case, found.sightings[0].evidence)), found.sightings[0].confidence
    if not case.narrowed and (found.closest is None or case.unsure):
        now, seen = yield from _the_present(tools, case, name)
        if now and (seen >= 0.5 or found.closest is None):
            return now[:1], seen
    return (yield from _gathered(tools, case, found.closest)) if found.closest else [], found.seen


def _best_matches(tools: Toolkit, case: Case) -> Steps[list[Evidence]]:
    if not (case.hits and case.text and (best := tools.finder.best_of(case.hits))):
        return []
    return (
        yield from _gathered(
            tools, case, tools.scoring.marked(case.text, best.evidence(dict(case.hits)[best.id]))
        )
    )


def _gathered(tools: Toolkit, case: Case, best: Evidence) -> Steps[list[Evidence]]:
    """Add the other frames that may help, and for a choice whose time is unclear, the present one."""
    count, patient = case.most_frames, bool(case.query.max_evidence)
    evidence = yield from tools.gatherer.gather(
        best, case.text, case.hits or [], min(case.plan.relations, default=""), case.allowed, count, patient
    )
    if case.query.choices and case.unsure and count > 1:
        for now in case.present(tools)[:1]:
            if now.id not in [frame.id for frame in evidence]:
                return [*evidence[: count - 1], now]
    return evidence
