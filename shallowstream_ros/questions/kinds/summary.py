"""What was seen: a line for each main scene."""

from shallowstream_ros.questions.looking import with_gaps
from shallowstream_ros.questions.request import Outcome, Request
from shallowstream_ros.questions.route import Route
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.things.second_look import UNCHECKED
from shallowstream_ros.types import Sighting

_LINES = 8


def summarise(request: Request, route: Route) -> Steps[Outcome]:
    tools, replies = request.tools, request.replies
    scenes, total = yield from _scenes(request, route)
    if not scenes:
        return with_gaps(request.cannot_tell("no frames"))
    evidence = [scene.evidence for scene in scenes]
    tools.in_use.add(evidence)
    request.start_looking()
    for scene in scenes:
        description = yield from tools.descriptions.of(scene.evidence)
        when = replies.when(scene.evidence, scene.start_ns)
        line = replies("event", when, replies.named(scene.place), description)
        request.say(f"\n{line}" if request.pieces else line)
    text = "\n" + replies("more events", len(scenes), total) if total > len(scenes) else ""
    outcome = Outcome(text, confidence=UNCHECKED, seen=UNCHECKED, evidence=evidence, sightings=scenes)
    return with_gaps(outcome)


def _scenes(request: Request, route: Route) -> Steps[tuple[list[Sighting], int]]:
    """Return the scenes to describe, and how many they were chosen from."""
    scenes, order = request.tools.scenes, route.plan.order
    chosen: list[Sighting] = []
    if route.moment is not None:
        for keyframe in scenes.nearest(route.allowed or [], route.moment):
            chosen += yield from scenes.visits([keyframe.id])
    elif order in (Order.EARLIEST, Order.LATEST):
        chosen = yield from scenes.events(route.allowed, order, 1)
    else:
        return (yield from scenes.main(route.allowed, route.query.max_evidence or _LINES))
    return chosen, len(chosen)
