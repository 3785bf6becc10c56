"""What is written on a thing, or beside it. It is quoted from the reader, and never asked of the model."""

import math
from dataclasses import replace

from shallowstream_ros.encoders.confidences import chance
from shallowstream_ros.language.plan import Relation, Tense
from shallowstream_ros.language.writing import is_a_sign
from shallowstream_ros.questions.looking import deny, find, first_wanted
from shallowstream_ros.questions.present import present_frames
from shallowstream_ros.questions.request import Outcome, Request
from shallowstream_ros.questions.route import Route
from shallowstream_ros.requests import Order
from shallowstream_ros.retrieval.selection import box_of
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.readings import last_read
from shallowstream_ros.store.things import load_tracks
from shallowstream_ros.things.qualifiers import Wanted
from shallowstream_ros.things.signs import Sign
from shallowstream_ros.types import Sighting

_NEAR = 1.2  # metres along the floor, within which a sign is a thing's
_ONE_SPOT = 0.2
_NEAR_IN_A_PICTURE = 0.35
_MOST_SIGNS = 4
_MOST_VIEWS = 64


def read(request: Request, route: Route) -> Steps[Outcome]:
    tools, wanted = request.tools, first_wanted(route)
    order = route.plan.order or Order.LATEST
    if wanted and wanted.quoted:
        found = yield from tools.signs.saying(wanted.quoted, route.allowed)
        latest = sorted(found, key=lambda sign: sign.anchor.last.keyframe.offset_ns)[-1:]
        return _quoted(request, [tools.signs.around(sign.anchor) for sign in latest])
    if wanted is None or (is_a_sign(wanted.name) and not wanted.setting):
        views = last_read(tools.store, route.allowed)
        if route.plan.tense == Tense.NOW:
            views = [key for frame in present_frames(request, route) for key in tools.signs.read_near(frame)]
        return _quoted(request, tools.signs.within(views)[:_MOST_SIGNS])

    # In "the label on the box" and "the sign above the door", it is the other thing that can be found.
    by_landmark = is_a_sign(wanted.name) and len(wanted.landmarks) == 1
    bearer = Wanted(wanted.landmarks[0]) if by_landmark else wanted
    found_bearer = yield from find(request, route, bearer, order)
    if not found_bearer.sightings:
        return deny(request, route, bearer, replace(found_bearer, unconfirmed=False))
    sighting = found_bearer.sightings[0]
    if by_landmark and wanted.relation not in (Relation.ON, Relation.IN, Relation.OTHER):
        sign = sign_by(request, sighting, wanted.relation, _NEAR)
    else:
        sign = _sign_on(request, sighting)
    outcome = _quoted(request, [sign] if sign else [], sighting)
    return replace(outcome, subject=bearer.phrase)


def sign_by(request: Request, sighting: Sighting, relation: Relation, reach: float) -> Sign | None:
    """Return the nearest sign that stands so to a thing: by positions, or else in the thing's own frame."""
    tools, frame = request.tools, sighting.evidence
    if sighting.position and frame.pose:
        views = tools.places.keyframes_around(frame.pose, frame.run, 2 * reach + 1)[-_MOST_VIEWS:]
    else:
        views = [frame.id]
    nearest: list[tuple[float, Sign]] = []
    for sign in tools.signs.within(views):
        spot = sign.anchor.position
        if sighting.position and spot and relation not in (Relation.LEFT, Relation.RIGHT):
            away, rise = math.dist(spot[:2], sighting.position[:2]) / reach, spot[2] - sighting.position[2]
            across = 0.0
        elif boxes := [one.box for one in sign.anchor.readings if one.keyframe.id == frame.id]:
            (x, y), (own_x, own_y) = boxes[0].centre, box_of(frame).centre
            away, rise, across = math.hypot(x - own_x, y - own_y) / _NEAR_IN_A_PICTURE, own_y - y, x - own_x
        else:
            continue
        sides = {Relation.ABOVE: rise, Relation.UNDER: -rise, Relation.RIGHT: across, Relation.LEFT: -across}
        if away <= 1 and sides.get(relation, 1) > 0 and not _is_a_label(request, sign, sighting):
            nearest.append((away, sign))
    # Two rounds may have read one sign in two ways.
    least = min((away for away, _ in nearest), default=0.0) + _ONE_SPOT / reach
    signs = [sign for away, sign in sorted(nearest, key=lambda pair: pair[0]) if away <= least]
    return max(signs, key=lambda sign: sign.anchor.last.keyframe.run, default=None)


def _is_a_label(request: Request, sign: Sign, sighting: Sighting) -> bool:
    """Tell whether it is on the thing itself, or on one that stands about, or has since been replaced."""
    for seen in request.tools.signs.sightings(sign, None)[-1:]:
        tracks = load_tracks(request.tools.store, [seen.thing])
        stands = any(track.stands_free for track in tracks)
        return seen.gone or stands or (seen.thing == sighting.thing != 0)
    return False


def _sign_on(request: Request, sighting: Sighting) -> Sign | None:
    tools, frame = request.tools, sighting.evidence
    for track in load_tracks(tools.store, [sighting.thing], [frame.id]):
        return tools.signs.on(track.last.stay)
    region = box_of(frame).grown(0.5)
    signs = tools.signs.within(tools.signs.read_near(frame))
    inside = [sign for sign in signs if any(one.box.share_in(region) > 0.5 for one in sign.anchor.readings)]
    return inside[0] if len(inside) == 1 else None


def _quoted(request: Request, signs: list[Sign], bearer: Sighting | None = None) -> Outcome:
    tools, replies = request.tools, request.replies
    shown = [(sign, visits[-1]) for sign in signs if (visits := tools.signs.sightings(sign, None))]
    confidence = min((chance(sign.logit) for sign, _ in shown), default=0.0)
    confidence *= tools.lookup.chance_right(bearer) if bearer else 1.0
    if not shown:
        return request.cannot_tell("nothing read", evidence=[bearer.evidence] if bearer else [])
    sightings = [tools.positions.complete(sighting) for _, sighting in shown]
    evidence = [sighting.evidence for sighting in sightings]
    tools.in_use.add(evidence)
    if any(chance(sign.logit) < tools.judge.confidences.least_for_verdict for sign, _ in shown):
        return request.cannot_tell("not made out", evidence=evidence)
    text = replies("says", replies("and").join(replies("quotation", sign.text) for sign, _ in shown))
    return Outcome(
        text + replies.sighting(sightings[0]),
        confidence=confidence,
        seen=sightings[0].confidence,
        evidence=evidence,
        sightings=sightings,
    )
