"""What changed: this visit's view, beside the last one's from a like pose."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from shallowstream_ros.encoders.base import same_scene
from shallowstream_ros.questions.case import Case, Outcome, Toolkit
from shallowstream_ros.retrieval.selection import region_of
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.events import before
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.scopes import around
from shallowstream_ros.things.difference import difference
from shallowstream_ros.things.second_look import UNCHECKED
from shallowstream_ros.types import SECOND

_NEAR = 1.0  # metres
_TURNED = math.radians(30)
_AWAY_NS = 60 * SECOND  # with no frames for so long, the robot may have been anywhere
_LOOK_BACK = 512  # keyframes


def what_changed(tools: Toolkit, case: Case) -> Steps[Outcome]:
    store, replies = tools.store, case.replies
    newest = store.keyframes(case.allowed[-1:]) if case.allowed is not None else store.newest()
    if not newest:
        return case.refuse("no visit")
    now = max(newest, key=lambda keyframe: keyframe.end_ns)
    earlier = yield from _like_views(tools, now)
    if case.plan.times:  # "since noon" asks for the first view of that time, and a fixed camera has no visits
        inside = set(case.allowed or ())
        visit = [view for view in earlier if view.id in inside][-1:]
    else:
        visit = _last_visit(tools, now, earlier)
    if not visit:
        case.say(replies("no visit"))
        return Outcome([now.evidence()])
    then = min(visit, key=lambda view: sum(_apart(now, view)))
    tools.in_use.add(evidence := [now.evidence(), then.evidence()])
    ours, theirs = (store.picture(view.id) for view in (now, then))
    if ours is None or theirs is None or (boxes := difference(ours, theirs)) is None:
        case.say(replies("unlike"))
        return Outcome(evidence)
    case.say(replies("changed" if boxes else "same", replies.when(evidence[1], then.last_seen_ns)))
    if boxes:
        evidence = [
            replace(frame, region=region_of(box, frame)) for frame, box in zip(evidence, boxes, strict=True)
        ]
    return Outcome(evidence, UNCHECKED)


def _like_views(tools: Toolkit, now: Keyframe) -> Steps[list[Keyframe]]:
    """Return the camera's earlier views from a like pose, or else of the same scene, the latest first."""
    store, scoring, like = tools.store, tools.scoring, list[Keyframe]()
    if now.pose:
        near = around(store, now.pose, _NEAR, tools.places.run_of(now.pose, now.run))[::-1]
        for start in range(0, len(near), _LOOK_BACK):
            yield None
            views = (
                view
                for view in store.keyframes(near[start : start + _LOOK_BACK])
                if view.camera == now.camera
            )
            like += [
                view for view in views if view.offset_ns < now.offset_ns and _apart(now, view)[1] < _TURNED
            ]
        return like
    for view in store.keyframes(before(store, now)[:_LOOK_BACK]):
        yield None
        ours, theirs = scoring.descriptors([now.id, view.id])
        like += [view] * same_scene(float(ours @ theirs), scoring.profile.unrelated)
    return like


def _last_visit(tools: Toolkit, now: Keyframe, earlier: list[Keyframe]) -> list[Keyframe]:
    """A visit is a row of like views with no other between them."""
    visits, previous = [[now]], dict(pairwise([now.id, *before(tools.store, now)]))
    for view in earlier:
        last = visits[-1][-1]
        if (
            previous.get(last.id) == view.id
            and last.run == view.run
            and last.offset_ns - view.end_ns < _AWAY_NS
        ):
            visits[-1].append(view)
        elif len(visits) == 1:
            visits.append([view])
        else:
            break
    return visits[1] if len(visits) > 1 else []


def _apart(one: Keyframe, other: Keyframe) -> tuple[float, float]:
    """Return the metres and the radians between two poses."""
    if one.pose is None or other.pose is None:
        return 0.0, 0.0
    cosine = min(abs(float(np.dot(one.pose.orientation, other.pose.orientation))), 1.0)
    return math.dist(one.pose.position, other.pose.position), 2 * math.acos(cosine)
