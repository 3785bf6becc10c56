"""The annotator of things: it proposes boxes, joins them to known things, and notes spots that are empty.

Its cost follows novelty. The detector runs only on a view that adds something, and a crop is glanced at
only for a thing that has come into view, or that is now seen much better.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from shallowstream_ros.boxes import Box
from shallowstream_ros.encoders.glance import GlanceEncoder
from shallowstream_ros.encoders.names import Names, rounded
from shallowstream_ros.geometry import View
from shallowstream_ros.ingest.annotating import Capture
from shallowstream_ros.metrics import Metrics
from shallowstream_ros.model.detr import Detr
from shallowstream_ros.steps import Steps
from shallowstream_ros.store import things
from shallowstream_ros.store.images import encode_jpeg
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import Crop, Observation, Track
from shallowstream_ros.store.views import load_views
from shallowstream_ros.things import joining, proposals
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.surfaces import REACH, Surfaces
from shallowstream_ros.types import Picture

_ADDS_SOMETHING = 0.75  # the novelty, summed over keyframes, from which the detector runs again
_MOST_CROPS = 12  # of one keyframe
_MOST_KNOWN = 256  # observations and crops, from which the things to join with are taken
_MARGIN = 1.3  # a crop's side, against its box's
_SHARP = 100  # pixels, from which a larger crop shows the glance no more
_MUCH_BETTER = 1.5
CROP_JPEG = (192, 6000)  # the longest side, and the most bytes


@dataclass(frozen=True)
class ThingModels:
    """The models that things are found with."""

    glance: GlanceEncoder
    names: Names
    detector: Detr | None


class Observer:
    def __init__(self, store: Store, places: Places, models: ThingModels, metrics: Metrics) -> None:
        self._store = store
        self._places = places
        self._models = models
        self._metrics = metrics
        self.forget()

    def annotate(self, keyframe: Keyframe, capture: Capture) -> Steps[None]:
        novelty = self._novelty.get((keyframe.run, keyframe.camera), math.inf) + keyframe.novelty
        found = []
        if capture.detections is not None:
            found, novelty = proposals.given(keyframe, capture.detections), 0.0
        elif self._models.detector and (novelty >= _ADDS_SOMETHING or keyframe.event == keyframe.id):
            detecting = proposals.detected(self._models.detector, keyframe, capture.picture)
            found, novelty = (yield from self._metrics.timed("detector", detecting)), 0.0
        view = load_views(self._store, [keyframe.id]).get(keyframe.id)
        surfaces = _surfaces(view, keyframe, capture.picture)
        if view and surfaces:
            found = proposals.with_standing(found, keyframe, surfaces.boxes)
            found = [proposals.placed(one, view) for one in found]
        yield None

        known = self._known(keyframe) if found or surfaces else []
        observations = yield from self._joined(found, known, capture.picture)
        things.add_observations(self._store, observations)
        if surfaces:
            seen = {one.thing for one in observations}
            missing = [
                track for track in known if track.id not in seen and _has_left(track, keyframe, surfaces)
            ]
            things.add_absences(self._store, keyframe, missing)
        self._novelty[keyframe.run, keyframe.camera] = novelty

    def forget(self) -> None:
        self._novelty: dict[tuple[int, str], float] = {}
        self.uncropped = things.uncropped(self._store)
        """Observations to crop anew, since their things' crops have gone with their keyframes."""

    def crop_again(self) -> Steps[None]:
        key, box = things.box_of(self._store, self.uncropped[-1]) or (0, None)
        picture = self._store.picture(key)
        if box and picture is not None:
            ((crop, _),) = yield from self._crops([(box, 0.0)], picture)
            things.add_crop(self._store, self.uncropped[-1], crop)
        self.uncropped.pop()

    def _known(self, keyframe: Keyframe) -> list[Track]:
        """Return the things that this keyframe may show again."""
        at_hand = things.things_at_hand(self._store, keyframe, 2 * REACH, _MOST_KNOWN)
        known = []
        for track in things.load_tracks(self._store, at_hand, most=4):
            last = track.last.keyframe
            if track.position and keyframe.pose:
                may_be_here = self._places.comparable(last.evidence(), keyframe.evidence())
            else:
                may_be_here = (last.run, last.camera) == (keyframe.run, keyframe.camera)
            if may_be_here:
                known.append(track)
        return known

    def _joined(
        self, found: list[Observation], known: list[Track], picture: Picture
    ) -> Steps[list[Observation]]:
        """Return the observations to keep, each with its thing, and with a crop where it is worth one."""
        pairs = joining.followed(dict(enumerate(found)), known)
        yield None
        unpaired = [at for at, one in enumerate(found) if at not in pairs and _may_start_a_thing(one)]
        better = [at for at, track in pairs.items() if _is_much_better(found[at], track)]
        chosen = [*unpaired, *better][:_MOST_CROPS]
        crops = dict(
            zip(
                chosen,
                (yield from self._crops([(found[at].box, found[at].length) for at in chosen], picture)),
                strict=True,
            )
        )
        followed = {track.id for track in pairs.values()}
        pairs |= joining.recognised(
            {at: found[at] for at in chosen if at not in pairs},
            {at: vector for at, (_, vector) in crops.items()},
            [track for track in known if track.id not in followed],
        )
        return [
            replace(one, thing=pairs[at].id if at in pairs else 0, crop=crops[at][0] if at in crops else None)
            for at, one in enumerate(found)
            if at in pairs or at in crops
        ]

    def _crops(
        self, boxes: Sequence[tuple[Box, float]], picture: Picture
    ) -> Steps[list[tuple[Crop, Tensor]]]:
        """Each box comes with its thing's length."""
        cuts = [box.squared(picture, _MARGIN).cut(picture) for box, _ in boxes]
        vectors = yield from self._models.glance.crop_vectors(cuts)
        crops = []
        for (_, length), cut, vector in zip(boxes, cuts, vectors, strict=True):
            name, cosine = self._models.names.likeliest(vector, length)
            crop = Crop(rounded(vector).numpy().tobytes(), name, cosine, encode_jpeg(cut, CROP_JPEG))
            crops.append((crop, vector))
        return crops


def _surfaces(view: View | None, keyframe: Keyframe, upright: Picture) -> Surfaces | None:
    if view is None or view.depth is None:
        return None
    return Surfaces(view, view.depth, np.ascontiguousarray(np.rot90(upright, keyframe.rotation // 90)))


def _may_start_a_thing(one: Observation) -> bool:
    """A part of a thing is hard to name, so one at the edge waits for a better view, unless it is plain."""
    return not one.box.at_edge or one.score >= 0.8


def _is_much_better(one: Observation, track: Track) -> bool:
    def quality(view: Observation) -> float:
        return min(view.pixels, _SHARP) * (0.5 if view.box.at_edge else 1.0)

    return quality(one) >= _MUCH_BETTER * quality(track.crops[-1])


def _has_left(track: Track, keyframe: Keyframe, surfaces: Surfaces) -> bool:
    """Only a later visit can tell. Within one, the same depth errors that lost the thing would bury it."""
    last = track.last.keyframe
    if track.gone or track.is_person or not track.position:
        return False
    if keyframe.offset_ns < last.offset_ns or things.in_one_visit(keyframe, last):
        return False
    stood_free = any(one.on_surface for one in track.observations)
    return surfaces.is_empty(track.position, max(track.size), stood_free)
