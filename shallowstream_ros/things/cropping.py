"""Makes observations of boxes: it joins them to known things, and crops those that are worth a glance."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from shallowstream_ros.boxes import Box
from shallowstream_ros.encoders.glance import GlanceEncoder
from shallowstream_ros.encoders.names import Names, rounded
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.images import encode_jpeg
from shallowstream_ros.store.tracks import Crop, Observation, Track
from shallowstream_ros.things import joining
from shallowstream_ros.things.checking import CROP_MARGIN, Check, Finding
from shallowstream_ros.types import Picture

CROP_JPEG = (192, 6000)
"""The longest side, and the most bytes."""

_MOST_CROPS = 32  # of one keyframe
_SHARP = 100  # pixels, from which a larger crop shows the glance no more
_MUCH_BETTER = 1.5
_PLAIN = 0.8  # a detector's score


@dataclass(frozen=True)
class Cropper:
    glance: GlanceEncoder
    names: Names

    def joined(
        self,
        found: Sequence[Observation],
        known: Sequence[Track],
        expected: Mapping[int, Box],
        checks: Mapping[int, Check],
        picture: Picture,
        differing: Collection[Box] = (),
    ) -> Steps[list[Observation]]:
        """Return the observations to keep, each with its thing. `differing` may start one even at an edge."""
        there = {thing for thing, check in checks.items() if check.finding == Finding.THERE}
        unlike = {thing for thing, check in checks.items() if check.finding in (Finding.EMPTY, Finding.OTHER)}
        in_view = [track for track in known if track.id not in unlike and not track.gone]
        pairs = joining.followed(dict(enumerate(found)), in_view, expected, there)
        yield None
        # A part of a thing is hard to name, so one at the edge waits for a better view, unless it is plain.
        unpaired = [
            at
            for at, one in enumerate(found)
            if at not in pairs and (not one.box.at_edge or one.score >= _PLAIN or one.box in differing)
        ]
        better = [at for at, track in pairs.items() if _is_much_better(found[at], track)]
        cropped = [*unpaired, *better][:_MOST_CROPS]
        made = yield from self._crops([(found[at].box, found[at].length) for at in cropped], picture)
        crops = {at: crop for at, (crop, _) in zip(cropped, made, strict=True)}
        vectors = {at: vector for at, (_, vector) in zip(cropped, made, strict=True)}
        followed = {track.id for track in pairs.values()}
        pairs |= joining.recognised(
            {at: found[at] for at in crops if at not in pairs},
            vectors,
            [track for track in known if track.id not in followed],
            expected,
            unlike,
        )
        observations = []
        for at, one in enumerate(found):
            if track := pairs.get(at):
                # A crop that was only made to recognise it must not push out a better one.
                crop = crops.get(at) if _quality(one) >= _quality(track.crops[-1]) else None
                observations.append(replace(one, thing=track.id, stay=track.last.stay, crop=crop))
            elif at in crops:
                observations.append(replace(one, crop=crops[at]))
        return observations

    def crop(self, box: Box, length: float, picture: Picture) -> Steps[tuple[Crop, Tensor]]:
        """`length` is the thing's, or 0."""
        return (yield from self._crops([(box, length)], picture))[0]

    def _crops(
        self, boxes: Sequence[tuple[Box, float]], picture: Picture
    ) -> Steps[list[tuple[Crop, Tensor]]]:
        """Each box comes with its thing's length. A GPU takes them in one batch."""
        cuts = [box.squared(picture, CROP_MARGIN).cut(picture) for box, _ in boxes]
        vectors = yield from self.glance.crop_vectors(cuts)
        made = []
        for (_, length), cut, vector in zip(boxes, cuts, vectors, strict=True):
            name, cosine = self.names.likeliest(vector, length)
            made.append(
                (Crop(rounded(vector).numpy().tobytes(), name, cosine, encode_jpeg(cut, CROP_JPEG)), vector)
            )
        return made


def _quality(one: Observation) -> float:
    return min(one.pixels, _SHARP) * (0.5 if one.box.at_edge else 1.0)


def _is_much_better(one: Observation, track: Track) -> bool:
    return _quality(one) >= _MUCH_BETTER * _quality(track.crops[-1])
