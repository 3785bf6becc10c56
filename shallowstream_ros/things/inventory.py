"""Lists things under their own likeliest names."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from shallowstream_ros.encoders.names import Names
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import FOREVER, load_tracks, things_in
from shallowstream_ros.store.tracks import Lesson, Track, are_enough
from shallowstream_ros.things.joining import are_one
from shallowstream_ros.things.judge import Judge
from shallowstream_ros.things.naming import likeliest, name_given
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.recognising import USUAL_COSINE, Match, line_for
from shallowstream_ros.things.second_look import SUREST
from shallowstream_ros.things.vectors import look_of

_CHUNK = 32  # things
_PAGE = 256  # keyframes
_NEIGHBOURS = 128  # in the list, that a thing is compared with
_ALIKE = 0.8  # the cosine of two crops
_PLAIN = 0.7  # a detector's score


class Listed(NamedTuple):
    match: Match
    """With the logit that its name is right."""
    name: str


@dataclass(frozen=True)
class Inventory:
    store: Store
    names: Names
    judge: Judge
    places: Places

    def latest(
        self,
        allowed: Sequence[int] | None,
        is_wanted: Callable[[Track], bool],
        count: int,
        until_ns: int = FOREVER,
    ) -> Steps[list[Listed]]:
        """Return up to `count` things, the last seen first."""
        listed: list[Listed] = []
        for ids in _latest_first(self.store, allowed):
            tracks = load_tracks(self.store, ids, allowed, until_ns=until_ns)
            for track in sorted(tracks, key=lambda track: -track.last.keyframe.offset_ns):
                one = self.named(track) if _is_real(track) and is_wanted(track) else None
                if one and one.name and not any(self._repeats(one, other) for other in listed[-_NEIGHBOURS:]):
                    listed.append(one)
                if len(listed) == count:
                    return listed
                yield None
        return listed

    def _repeats(self, one: Listed, other: Listed) -> bool:
        """Tell whether a thing is another, seen from a new side or placed a little differently."""
        track, known = one.match.track, other.match.track
        if not are_one(track, known) or track.lesson != Lesson() or track.gone != known.gone:
            return False
        is_alike = one.name == other.name or float(look_of(track) @ look_of(known)) > _ALIKE
        return is_alike and self.places.comparable(
            track.last.keyframe.evidence(), known.last.keyframe.evidence()
        )

    def named(self, track: Track) -> Listed:
        common, cosine = likeliest(track, self.names)
        logit = self.judge.confidences.line(line_for(track)).logit({"cosine": 100 * cosine - USUAL_COSINE})
        return Listed(Match(track, SUREST if track.lesson.name else logit), name_given(track, common))


def _latest_first(store: Store, allowed: Sequence[int] | None) -> Iterator[list[int]]:
    """Yield the things of some keyframes, a few at a time, so that a short list reads little."""
    keyframes = store.ids() if allowed is None else store.in_order(allowed)
    given: set[int] = set()
    for end in range(len(keyframes), 0, -_PAGE):
        things = [
            thing for thing in things_in(store, keyframes[max(end - _PAGE, 0) : end]) if thing not in given
        ]
        given.update(things)
        for start in range(0, len(things), _CHUNK):
            yield things[start : start + _CHUNK]


def _is_real(track: Track) -> bool:
    """A speck in one view's depth is no thing. One that a second view or a detector bears out is."""
    views = [one.keyframe for one in track.observations]
    return are_enough(views) or track.last.score >= _PLAIN or track.gone or bool(track.lesson.name)
