"""What the cameras show now. A node has a clock, and so can tell a dead camera; a folder cannot."""

from shallowstream_ros.questions.request import Outcome, Request
from shallowstream_ros.questions.route import Route
from shallowstream_ros.retrieval.frames import CURRENT
from shallowstream_ros.store.gaps import SILENT
from shallowstream_ros.store.keyframe import end_of
from shallowstream_ros.types import SECOND, Evidence


def present_frames(request: Request, route: Route) -> list[Evidence]:
    """Return the current frames in the scope, the newest first.

    For a caller who gives a time or frames, the present is the last of those.
    """
    tools, plan = request.tools, route.plan
    frames = tools.frames.present(route.scope.cameras, route.scope.sources)
    frames = [frame for frame in frames if is_current(request, end_of(frame))]
    if plan.places or plan.near:  # a camera shows the place if its last keyframe was taken there
        inside = set(route.allowed or ())
        there = {(last.source, last.camera) for last in tools.store.newest() if last.id in inside}
        frames = [frame for frame in frames if (frame.source, frame.camera) in there]
    elif route.narrowed:
        frames = [last.evidence(recent=True) for last in tools.store.keyframes((route.allowed or [])[-1:])]
    tools.in_use.add(frames)
    return frames


def is_current(request: Request, offset: float) -> bool:
    return request.replies.now - offset <= CURRENT


def no_present(request: Request, route: Route) -> Outcome:
    """Say why there is no current frame."""
    frames = request.tools.frames.newest(route.scope.cameras, route.scope.sources)
    if not frames:
        return request.cannot_tell("no frames")
    if is_current(request, end_of(frames[0])):
        return request.cannot_tell("not there now")
    return _silent(request, frames[0])


def silent_camera(request: Request, route: Route) -> Outcome | None:
    """Say so if a camera that was running has fallen silent, since the thing may be in front of that one."""
    if route.narrowed or not request.replies.has_clock:
        return None
    tools, scope = request.tools, route.scope
    lately_ns = (request.replies.now - 1) * SECOND
    silent = {gap.camera for gap in tools.gaps.within(lately_ns) if gap.cause == SILENT}
    for frame in tools.frames.newest(scope.cameras, scope.sources):
        if frame.camera in silent and not is_current(request, end_of(frame)):
            return _silent(request, frame)
    return None


def _silent(request: Request, last: Evidence) -> Outcome:
    return request.cannot_tell("silent", last.camera, request.replies.when(last, last.last_seen_ns))
