"""What changed, in words: the things that came, went or moved, and what was not looked at again."""

import math
from statistics import mean

from shallowstream_ros.language.naming import with_article
from shallowstream_ros.language.replies import Replies
from shallowstream_ros.questions.changes import change_of, compare, not_revisited
from shallowstream_ros.questions.looking import first_wanted
from shallowstream_ros.questions.request import Outcome, Request
from shallowstream_ros.questions.route import Route
from shallowstream_ros.requests import Scope
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.scopes import select
from shallowstream_ros.store.things import FOREVER
from shallowstream_ros.things.second_look import UNCHECKED
from shallowstream_ros.types import SECOND, Change, ChangeKind, Evidence, Pose, Verdict

_MOST_TOLD = 16
_ENOUGH = 0.25  # the share of the earlier views that must have been seen again, to say "no change"
_ALL = 0.97


def what_changed(request: Request, route: Route) -> Steps[Outcome]:
    tools, replies, plan, span = request.tools, request.replies, route.plan, route.span
    if tools.recogniser is None:
        return request.cannot_tell("no things")
    if plan.unknown_place:
        return request.cannot_tell("unknown place", plan.unknown_place)
    since_ns = round(span.start * SECOND) if math.isfinite(span.start) else None
    until_ns = round(span.end * SECOND) + 1 if math.isfinite(span.end) else FOREVER
    allowed = route.allowed if route.narrowed and not plan.times else None
    if plan.near and plan.times:
        allowed = tools.places.keyframes_near(*plan.near)
    elif allowed is None and (route.scope.cameras or route.scope.sources):
        scope = Scope(cameras=route.scope.cameras, sources=route.scope.sources)
        allowed = select(tools.store, scope, request.settings.map_frame)
    comparison = yield from compare(tools, since_ns, until_ns, allowed, plan.places)
    found = [one for one in comparison.changes if not plan.changes or one.kind in plan.changes]

    if wanted := first_wanted(route):
        matches = (yield from tools.recogniser.matches(wanted.name, None)).passed
        found = [one for one in found if any(match.track.id == one.track.id for match in matches)]
        if not found and not any(one.track.last.keyframe.offset_ns >= comparison.since_ns for one in matches):
            return request.cannot_tell("not checked" if matches else "never there", wanted.name)
    share = comparison.revisited.share
    if not found and not comparison.has_earlier:
        return request.cannot_tell("no round")
    missed = "; ".join(not_revisited(comparison.revisited, replies))
    coverage = (
        replies("looked at all" if share >= _ALL else "looked at", share) if comparison.has_earlier else ""
    )
    coverage += replies("not looked at", missed) if missed else ""
    if pending := tools.store.count_unannotated():
        coverage += replies("still searching", pending)
    if not found and share < _ENOUGH and not wanted:
        return request.cannot_tell("little revisited", coverage)

    changes = [change_of(tools, one) for one in found[:_MOST_TOLD]]
    if not changes:
        confidence = share * tools.judge.confidences.least_for_verdict
        return Outcome(replies("no change") + coverage, Verdict.NONE, confidence, UNCHECKED)
    words = "; ".join(_in_words(change, replies) for change in changes)
    text = replies("changes", len(found), words[0].upper() + words[1:])
    if len(found) > len(changes):
        text += replies("more changes", len(found) - len(changes))
    return Outcome(
        text + coverage,
        confidence=mean(change.confidence for change in changes),
        seen=max(change.confidence for change in changes),
        evidence=[frame for change in changes for frame in (change.after, change.before)][
            : 2 * route.most_frames
        ],
        sightings=[change.thing.sighting for change in changes],
    )


def _in_words(change: Change, replies: Replies) -> str:
    def spot(frame: Evidence, position: tuple[float, float, float] | None) -> str:
        return replies.point(Pose(frame.pose.frame_id, position)) if frame.pose and position else ""

    name = change.thing.name if change.thing.taught else with_article(change.thing.name)
    old, new = spot(change.before, change.old_position), spot(change.after, change.new_position)
    if change.kind == ChangeKind.MOVED and old and new:
        where = replies("from to", old, new)
    elif old or new:
        where = replies("at spot", new or old)
    else:
        where = replies("noticed", replies.when(change.after, change.after.stamp_ns))
    return replies(f"has {change.kind.name.lower()}", name) + where + replies.named(change.place)
