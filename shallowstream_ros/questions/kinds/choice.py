"""Questions with choices. One is always picked, whatever the wording; the verdict says if it is a guess."""

from collections.abc import Callable
from dataclasses import replace

from shallowstream_ros.encoders.confidences import chance, logit_of
from shallowstream_ros.language import choices
from shallowstream_ros.language.plan import Kind, Tense
from shallowstream_ros.questions.present import present_frames
from shallowstream_ros.questions.request import Outcome, Request
from shallowstream_ros.questions.route import Route, best_matches
from shallowstream_ros.questions.showing import Shown, frames_to_show, in_time_order, loaded, with_others
from shallowstream_ros.steps import Steps
from shallowstream_ros.things.finder import Found
from shallowstream_ros.things.qualifiers import Wanted
from shallowstream_ros.things.second_look import UNCHECKED
from shallowstream_ros.types import Verdict

_WITH_A_VERDICT = (Kind.SEEN, Kind.STILL, Kind.ORDER)


def choose(
    request: Request, route: Route, answer: Callable[[Request, Route], Steps[Outcome]] | None
) -> Steps[Outcome]:
    """`answer` serves the question as free text. It is None if that could not use every word."""
    tools, options = request.tools, route.query.choices
    yes = choices.index_of(choices.YES, options)
    no = choices.index_of(choices.NO, options)
    unable = choices.index_of(choices.UNABLE, options)
    doubtful = bool(route.obstacle)
    if answer and route.plan.kind in _WITH_A_VERDICT and yes is not None and no is not None:
        outcome = yield from answer(request, route)
        index = {Verdict.YES: yes, Verdict.NO: no, Verdict.UNKNOWN: unable}.get(outcome.verdict)
        if index is not None:
            return replace(outcome, text=options[index], choice=index)
        doubtful = outcome.verdict == Verdict.UNKNOWN

    if route.retrieved and not route.plan.chinese and not route.scope.ids:
        route = replace(route, matches=(yield from best_matches(request, route)))
    wanted = _wanted(route)
    shown = yield from _to_show(request, route, wanted, may_decline=unable is not None)
    if not shown.frames:  # no camera is current, and a guess needs some picture
        doubtful = True
        shown = replace(shown, frames=tools.frames.present(route.scope.cameras, route.scope.sources))
    frames, seen = shown.frames[: route.most_frames], shown.found.seen
    doubtful = doubtful or seen < 0.5 or shown.outdated
    if doubtful and unable is not None:
        return Outcome(options[unable], Verdict.UNKNOWN, seen=seen, evidence=frames[:1], choice=unable)

    frames = yield from loaded(request, route, frames)
    question = route.plan.question or route.query.question
    index = yield from tools.answerer.choose(in_time_order(frames), question, options)
    request.say(options[index])
    if wanted and shown.found.closest is None:  # the second look was put off until the choice was made
        (look,) = yield from tools.lookup.looks_at(wanted.phrase, frames[:1])
        seen = chance(look.logit)
    if doubtful or seen < 0.5 or index == unable:
        return Outcome("", Verdict.UNKNOWN, seen=seen, evidence=frames, choice=index)
    return Outcome(
        text="",
        confidence=chance(tools.judge.logit("choice", {"look": logit_of(seen)})),
        seen=seen,
        evidence=frames,
        sightings=shown.found.sightings,
        subject=wanted.phrase if wanted else "",
        choice=index,
    )


def _wanted(route: Route) -> Wanted | None:
    """The reader may not know the wording, so the model's own reading of the subject comes first."""
    if route.matches and (subject := route.matches[0].subject):
        return Wanted(subject)
    return next(iter(route.wanted), None)


def _to_show(request: Request, route: Route, wanted: Wanted | None, may_decline: bool) -> Steps[Shown]:
    tools, plan = request.tools, route.plan
    in_any_order = not plan.order and plan.tense == Tense.PAST
    # Where a choice is made whatever the second look says, the best matches will do, and that look can wait.
    if route.retrieved and route.matches and wanted and in_any_order and not may_decline:
        text, hits = route.matches
        best = tools.finder.best_of(hits)
        frames = []
        if best:
            marked = tools.scoring.marked(text, best.evidence(dict(hits)[best.id]))
            frames = yield from with_others(request, route, marked)
        shown = Shown(frames, Found([], None, UNCHECKED))
    else:
        shown = yield from frames_to_show(request, route, wanted)
    if route.retrieved and route.unsure and route.most_frames > 1:  # the question may be about the present
        for now in present_frames(request, route)[:1]:
            if now.id not in [frame.id for frame in shown.frames]:
                return replace(shown, frames=[*shown.frames[: route.most_frames - 1], now])
    return shown
