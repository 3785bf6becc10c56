"""Questions that need a look: the answerer sees the best frame, a crop of it, and others that may help."""

from dataclasses import replace
from functools import partial

from shallowstream_ros.answerers.repetition import without_loops
from shallowstream_ros.encoders.confidences import chance, logit_of
from shallowstream_ros.language.plan import Kind, Tense
from shallowstream_ros.questions.describing import describe
from shallowstream_ros.questions.looking import deny, first_wanted
from shallowstream_ros.questions.present import no_present, silent_camera
from shallowstream_ros.questions.request import Outcome, Request
from shallowstream_ros.questions.route import Route
from shallowstream_ros.questions.showing import Shown, frames_to_show, in_time_order, loaded
from shallowstream_ros.retrieval.selection import around_region
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.things import crop_of
from shallowstream_ros.things.qualifiers import Wanted
from shallowstream_ros.things.second_look import CROP, UNCHECKED
from shallowstream_ros.types import Picture, Verdict

_NO_LANDMARK = -1.5  # under this logit, a frame lacks what the question places its thing by


def look(request: Request, route: Route) -> Steps[Outcome]:
    tools, plan, wanted = request.tools, route.plan, first_wanted(route)
    if not tools.answerer.reads(plan.question):
        return request.cannot_tell("language")
    if wanted is None and route.retrieved and not route.narrowed:
        if plan.tense == Tense.PAST and not route.unsure:
            return request.cannot_tell("which")
        route = replace(route, retrieved=False)
    shown = yield from frames_to_show(request, route, wanted)
    if refusal := (yield from _without_a_picture(request, route, wanted, shown)):
        return refusal

    # Things in several frames would be counted together.
    frames = yield from loaded(request, route, shown.frames[:1] if plan.kind == Kind.COUNT else shown.frames)
    outcome = Outcome(
        "",
        seen=shown.found.seen,
        evidence=frames,
        sightings=shown.found.sightings,
        subject=wanted.phrase if wanted else "",
    )
    if plan.yes_or_no:
        return (yield from _yes_or_no(request, route, outcome))
    if wanted is None and plan.kind == Kind.LOOK:
        return (yield from _describe_the_view(request, route, outcome))
    return (yield from _describe(request, route, outcome))


def action(request: Request, route: Route) -> Steps[Outcome]:
    """One picture can show what a thing is doing, but not what it did."""
    if route.plan.tense == Tense.PAST:
        return request.cannot_tell("cannot action")
    return (yield from look(request, route))


def _without_a_picture(
    request: Request, route: Route, wanted: Wanted | None, shown: Shown
) -> Steps[Outcome | None]:
    """Return the reply if there is no frame that shows what the question is about."""
    replies, found = request.replies, shown.found
    if not shown.frames and not route.retrieved and not route.open_to_history:
        return no_present(request, route)
    if wanted is None:
        return None if shown.frames else no_present(request, route)
    if shown.outdated:
        last = replies.sighting(found.sightings[0], "last seen")
        return request.cannot_tell("unclear since", last, evidence=shown.frames, seen=found.seen)
    if found.seen < 0.5 and (route.retrieved or route.open_to_history):
        return deny(request, replace(route, retrieved=True), wanted, found)
    if found.seen < 0.5:
        text = replies("not in view", replies("now" if replies.has_clock else "last frame"))
        return silent_camera(request, route) or deny(request, route, wanted, found, text)
    if wanted.landmarks:
        logit = yield from request.tools.qualifiers.weakest(wanted.landmarks, shown.frames[0])
        if logit < _NO_LANDMARK:
            return deny(request, route, wanted, replace(found, closest=shown.frames[0], unconfirmed=True))
    return None


def _yes_or_no(request: Request, route: Route, outcome: Outcome) -> Steps[Outcome]:
    """The answerer's leaning is one signal, and becomes a verdict only if the fitted line trusts it."""
    tools, replies, frames = request.tools, request.replies, list(outcome.evidence)
    lean = yield from tools.answerer.affirms(frames[:1], route.plan.question, _crop(request, route, outcome))
    signals = {"look": logit_of(outcome.seen), "for_yes": max(lean, 0.0), "for_no": max(-lean, 0.0)}
    confidence = chance(tools.judge.logit("yes_or_no", signals))
    if confidence < tools.judge.confidences.least_for_verdict:
        return _not_made_out(request, outcome)
    text = replies("agree" if lean > 0 else "disagree")
    text += replies("as seen", replies.when(frames[0], frames[0].last_seen_ns))
    verdict = Verdict.YES if lean > 0 else Verdict.NO
    return replace(outcome, text=text, verdict=verdict, confidence=confidence, evidence=frames[:1])


def _describe(request: Request, route: Route, outcome: Outcome) -> Steps[Outcome]:
    """The words are held back until they have been weighed."""
    tools, frames = request.tools, list(outcome.evidence)
    counting = route.plan.kind == Kind.COUNT
    description = yield from describe(
        tools,
        in_time_order(frames),
        None if counting else _crop(request, route, outcome),
        route.plan.question,
        route.query.max_tokens or request.settings.max_tokens,
        counting,
    )
    if description is None:
        return _not_made_out(request, outcome)
    confidence = chance(
        tools.judge.logit("description", {"look": logit_of(outcome.seen), **description.signals})
    )
    if confidence < tools.judge.confidences.least_to_describe:
        return _not_made_out(request, outcome)
    return replace(outcome, text=description.text, confidence=confidence)


def _describe_the_view(request: Request, route: Route, outcome: Outcome) -> Steps[Outcome]:
    """A description of a whole view has no one fact to weigh, so it is passed on as it is written."""
    max_tokens = route.query.max_tokens or request.settings.max_tokens
    frames = in_time_order(list(outcome.evidence))
    generate = partial(request.tools.answerer.generate, frames, route.plan.question, max_tokens)
    yield from without_loops(generate, request.say)
    return replace(outcome, confidence=UNCHECKED)


def _crop(request: Request, route: Route, outcome: Outcome) -> Picture | None:
    """A question about the present goes without, since a crop costs it another pass of the tower."""
    frame = outcome.evidence[0]
    for sighting in outcome.sightings[:1]:
        if (crop := crop_of(request.tools.store, sighting.thing, frame.id)) is not None:
            return crop
    picture = request.tools.frames.picture(frame) if frame.region.width and route.retrieved else None
    return None if picture is None else around_region(frame, CROP).cut(picture)


def _not_made_out(request: Request, outcome: Outcome) -> Outcome:
    return replace(outcome, text=request.cannot_tell("not made out").text, verdict=Verdict.UNKNOWN)
