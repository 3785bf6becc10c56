"""What changed: the last view, beside the one from a like pose on the visit before."""

from dataclasses import replace
from itertools import pairwise

from shallowstream_ros.questions.request import Outcome, Request
from shallowstream_ros.questions.route import Route
from shallowstream_ros.retrieval.selection import region_of
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.events import before
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.things.difference import difference
from shallowstream_ros.things.revisits import SAME_VISIT, apart
from shallowstream_ros.things.second_look import UNCHECKED
from shallowstream_ros.types import SECOND

_AWAY_NS = 60 * SECOND  # with no frames for so long, the robot may have been anywhere


def what_changed(request: Request, route: Route) -> Steps[Outcome]:
    tools, replies, store = request.tools, request.replies, request.tools.store
    newest = store.newest() if route.allowed is None else store.keyframes(route.allowed[-1:])
    if not newest:
        return request.cannot_tell("no visit")
    now = max(newest, key=lambda keyframe: keyframe.end_ns)
    earlier = yield from tools.revisits.like_views(now, False, SAME_VISIT)
    if route.plan.times:  # "since noon" asks for the first view of that time; a fixed camera has no visits
        inside = set(route.allowed or ())
        visit = [view for view in earlier if view.id in inside][-1:]
    else:
        visit = _last_visit(store, now, earlier)
    if not visit:
        return request.cannot_tell("no visit", evidence=[now.evidence()])
    then = min(visit, key=lambda view: sum(apart(now, view)))
    evidence = [now.evidence(), then.evidence()]
    tools.in_use.add(evidence)
    ours, theirs = store.picture(now.id), store.picture(then.id)
    if ours is None or theirs is None or (boxes := difference(ours, theirs)) is None:
        return request.cannot_tell("unlike", evidence=evidence)
    text = replies("changed" if boxes else "same", replies.when(evidence[1], then.last_seen_ns))
    text += replies("one view", replies.when(evidence[0], now.last_seen_ns))
    if boxes:
        evidence = [
            replace(frame, region=region_of(box, frame)) for frame, box in zip(evidence, boxes, strict=True)
        ]
    return Outcome(text, confidence=UNCHECKED, seen=UNCHECKED, evidence=evidence)


def _last_visit(store: Store, now: Keyframe, earlier: list[Keyframe]) -> list[Keyframe]:
    """Return the visit before that of `now`. A visit is a row of like views with no other between them."""
    previous = dict(pairwise([now.id, *before(store, now)]))
    visits = [[now]]
    for view in earlier:
        last = visits[-1][-1]
        adjoins = previous.get(last.id) == view.id and last.run == view.run
        if adjoins and last.offset_ns - view.end_ns < _AWAY_NS:
            visits[-1].append(view)
        elif len(visits) == 1:
            visits.append([view])
        else:
            break
    return visits[1] if len(visits) > 1 else []
