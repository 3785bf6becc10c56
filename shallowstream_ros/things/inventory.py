"""Lists things under their own likeliest names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from shallowstream_ros.encoders.names import Names
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import FOREVER, load_tracks, things_in
from shallowstream_ros.store.tracks import Lesson, Track, are_enough
from shallowstream_ros.things.joining import are_one
from shallowstream_ros.things.judge import Judge
from shallowstream_ros.things.naming import likeliest, name_of
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.recognising import USUAL_COSINE, Match, line_for
from shallowstream_ros.things.second_look import SUREST
from shallowstream_ros.things.vectors import look_of

_CHUNK = 128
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
        ids = things_in(self.store, allowed)
        listed: list[Listed] = []
        for start in range(0, len(ids), _CHUNK):
            tracks = load_tracks(self.store, ids[start : start + _CHUNK], allowed, until_ns=until_ns)
            for track in sorted(tracks, key=lambda track: -track.last.keyframe.offset_ns):
                is_due = _is_real(track) and is_wanted(track) and name_of(track, self.names)
                if is_due and not any(self._repeats(track, other.match.track) for other in listed[-_CHUNK:]):
                    listed.append(self.named(track))
                yield None
            if len(listed) >= count:
                break
        return listed[:count]

    def _repeats(self, track: Track, other: Track) -> bool:
        """Tell whether a thing is another, seen from a new side or placed a little differently."""
        if track.lesson != Lesson() or track.gone != other.gone or not are_one(track, other):
            return False
        is_alike = float(look_of(track) @ look_of(other)) > _ALIKE or name_of(track, self.names) == name_of(
            other, self.names
        )
        return is_alike and self.places.comparable(
            track.last.keyframe.evidence(), other.last.keyframe.evidence()
        )

    def named(self, track: Track) -> Listed:
        _, cosine = likeliest(track, self.names)
        logit = self.judge.confidences.line(line_for(track)).logit({"cosine": 100 * cosine - USUAL_COSINE})
        return Listed(Match(track, SUREST if track.lesson.name else logit), name_of(track, self.names))


def _is_real(track: Track) -> bool:
    """A speck in one view's depth is no thing. One that a second view or a detector bears out is."""
    views = [one.keyframe for one in track.observations]
    return are_enough(views) or track.last.score >= _PLAIN or track.gone or bool(track.lesson.name)
