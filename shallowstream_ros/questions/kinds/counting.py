"""How many things there are, and which. Where the things do not tell, the answerer looks at a frame."""

import math
from collections import Counter
from dataclasses import replace

from shallowstream_ros.encoders.confidences import chance
from shallowstream_ros.language.plan import Kind, Relation, Role, Tense
from shallowstream_ros.questions.kinds.look import look
from shallowstream_ros.questions.kinds.summary import summarise
from shallowstream_ros.questions.listing import end_of_scope
from shallowstream_ros.questions.looking import first_wanted, with_gaps
from shallowstream_ros.questions.present import present_frames
from shallowstream_ros.questions.request import Outcome, Request
from shallowstream_ros.questions.route import Route
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.things import FOREVER
from shallowstream_ros.store.tracks import in_one_visit
from shallowstream_ros.things.qualifiers import Wanted
from shallowstream_ros.things.recognising import Match, Recogniser
from shallowstream_ros.things.sighted import evidence_of, sightings_of
from shallowstream_ros.types import Sighting, Verdict

_MOST_LISTED = 64
_MOST_LOCATED = 16  # of the things that are counted or listed, which the reply gives as sightings
_SURE_NAME = 1.0  # the logit from which a list names a thing
_DISPUTED = -1.5


def count(request: Request, route: Route) -> Steps[Outcome]:
    recogniser, wanted, plan = request.tools.recogniser, first_wanted(route), route.plan
    by_name_alone = len(plan.things) == 1 and not (plan.having(Role.DETAIL) or plan.quoted)
    if recogniser and wanted and by_name_alone:
        counted = yield from _count_things(request, route, recogniser, wanted)
        if counted:
            return counted
    outcome = yield from look(request, route)
    if outcome.verdict == Verdict.NONE and route.retrieved:
        return replace(outcome, text=outcome.text + request.replies("one picture"))
    return outcome


def list_what_is_there(request: Request, route: Route) -> Steps[Outcome]:
    tools, replies, support = request.tools, request.replies, first_wanted(route)
    if tools.recogniser is None or not (support or route.narrowed) or route.plan.tense == Tense.NOW:
        return (yield from _without_things(request, route))
    allowed = route.allowed
    supports: list[Match] = []
    if support:
        supports = (yield from tools.recogniser.matches(support.name, allowed, Order.LATEST)).passed
        if support.setting:
            related = tools.recogniser.related(supports, support.relation, support.landmarks, allowed)
            supports = (yield from related) or []
        allowed = list({one.keyframe.id for match in supports for one in match.track.visits[-1]})
    listed = yield from tools.inventory.latest(
        allowed, lambda track: not track.gone, _MOST_LISTED, _until_ns(request, route)
    )
    if support:
        on_it = yield from tools.recogniser.related(
            [one.match for one in listed], Relation.ON, [support.name], allowed
        )
        listed = [one for one in listed if any(one.match.track.id == match.track.id for match in on_it or ())]
    named = [one for one in listed if one.match.logit >= _SURE_NAME]
    if not named:
        return (yield from _without_things(request, route))
    names = Counter(one.name for one in named)
    words = [name if times == 1 else replies("several", name, times) for name, times in names.items()]
    text = replies("list", ", ".join(words))
    if len(listed) > len(named):
        text += replies("unnamed", len(listed) - len(named))
    sightings = _located(request, [one.match for one in named])
    confidence = sum(chance(one.match.logit) for one in named) / len(named)
    return _outcome(text + replies("list is partial"), confidence, sightings, route)


def _without_things(request: Request, route: Route) -> Steps[Outcome]:
    if first_wanted(route) is None and route.plan.tense != Tense.NOW:
        return (
            (yield from summarise(request, route)) if route.narrowed else request.cannot_tell("which place")
        )
    outcome = yield from look(request, replace(route, plan=replace(route.plan, kind=Kind.LOOK)))
    if outcome.verdict == Verdict.NO and not route.plan.yes_or_no:  # which would read as "nothing is there"
        return request.cannot_tell("no support", seen=outcome.seen)
    return outcome


def _count_things(
    request: Request, route: Route, recogniser: Recogniser, wanted: Wanted
) -> Steps[Outcome | None]:
    tools, replies = request.tools, request.replies
    allowed = route.allowed
    # Only positions tell things apart across views, so without them "are there" is about the present view.
    if not route.retrieved and not (route.open_to_history and tools.positions.has_depth()):
        allowed = [frame.id for frame in present_frames(request, route)]
    matches = yield from recogniser.matches(wanted.name, allowed, Order.LATEST, _until_ns(request, route))
    considered = [match for match in matches.considered if not match.track.gone]
    if wanted.setting:
        related = yield from recogniser.related(considered, wanted.relation, wanted.landmarks, allowed)
        considered = related or []
    if not any(match.track.stands_free for match in considered):
        considered = _by_the_detector(considered) or considered
    passed = [match for match in considered if match.logit >= 0]
    if not passed or matches.partial:
        return None

    is_placed = all(match.track.position and not match.track.is_person for match in passed)
    frames = [match.track.last.keyframe.evidence() for match in passed]
    if is_placed and all(tools.places.comparable(frames[0], frame) for frame in frames):
        sightings, sentence = _located(request, passed), "count"
    else:
        key = _fullest_view(passed, route.plan.order or Order.LATEST)
        seen = {m.track.id: one for m in considered for one in m.track.observations if one.keyframe.id == key}
        considered = [match for match in considered if match.track.id in seen]
        passed = [match for match in considered if match.logit >= 0]
        sightings = [replace(one, evidence=evidence_of(seen[one.thing])) for one in _located(request, passed)]
        sentence = "count in a view"
    # The logarithm of the chance that each thing is rightly in or out.
    doubt = sum(math.log(chance(abs(match.logit))) for match in considered)
    confidence = chance(tools.judge.logit("count", {"doubt": doubt, "placed": float(sentence == "count")}))
    if confidence < tools.judge.confidences.least_for_verdict:
        evidence = [sighting.evidence for sighting in sightings[: route.most_frames]]
        return request.cannot_tell(
            "unsure count", len(passed), evidence=evidence, seen=chance(passed[0].logit)
        )
    latest = max(sightings, key=lambda sighting: sighting.evidence.offset)
    text = replies(sentence, len(passed), replies.when(latest.evidence, latest.evidence.last_seen_ns))
    outcome = replace(_outcome(text, confidence, sightings, route), subject=wanted.phrase)
    return with_gaps(outcome) if sentence == "count" else outcome


def _by_the_detector(matches: list[Match]) -> list[Match]:
    """Return those that the detector gave the name, as sure as it was, unless their crops speak against it.

    It counts a kind that it knows better than crops do: the crop of a plate also shows the cake on it.
    """
    return [
        replace(match, logit=match.detector_logit)
        for match in matches
        if match.detector_logit is not None and match.logit > _DISPUTED
    ]


def _until_ns(request: Request, route: Route) -> int:
    is_past = math.isfinite(route.span.end) or route.scope.end_ns
    return end_of_scope(request.tools, route.allowed) if is_past else FOREVER


def _fullest_view(matches: list[Match], order: Order) -> int:
    """Return the keyframe that shows most of these things, within the first or the last visit to any."""
    views = [one.keyframe for match in matches for one in match.track.observations]
    views.sort(key=lambda view: view.offset_ns, reverse=order != Order.EARLIEST)
    visit = views[:1]
    for view in views[1:]:
        if in_one_visit(view, visit[-1]):
            visit.append(view)
    return Counter(view.id for view in visit).most_common(1)[0][0]


def _located(request: Request, matches: list[Match]) -> list[Sighting]:
    return [request.tools.positions.complete(sightings_of(match)[-1]) for match in matches[:_MOST_LOCATED]]


def _outcome(text: str, confidence: float, sightings: list[Sighting], route: Route) -> Outcome:
    evidence = [sighting.evidence for sighting in sightings[: route.most_frames]]
    seen = max(sighting.confidence for sighting in sightings)
    return Outcome(text, confidence=confidence, seen=seen, evidence=evidence, sightings=sightings)
