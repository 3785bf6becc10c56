"""Lists things under their own likeliest names."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from shallowstream_ros.encoders.names import kinds
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import Track, load_tracks, things_in
from shallowstream_ros.things.judge import Judge
from shallowstream_ros.things.recognising import USUAL_COSINE, Match

_CHUNK = 128


class Listed(NamedTuple):
    match: Match
    """With the logit that its name is right."""
    name: str


def inventory(
    store: Store, judge: Judge, allowed: Sequence[int] | None, is_wanted: Callable[[Match], bool], count: int
) -> Steps[list[Listed]]:
    """Return up to `count` things, the last seen first."""
    ids = things_in(store, allowed)
    listed: list[Listed] = []
    for start in range(0, len(ids), _CHUNK):
        tracks = load_tracks(store, ids[start : start + _CHUNK], allowed)
        for track in sorted(tracks, key=lambda track: -track.last.keyframe.offset_ns):
            cosine = max(one.crop.cosine for one in track.crops if one.crop)
            match = Match(track, judge.confidences.thing_look.logit({"cosine": 100 * cosine - USUAL_COSINE}))
            if name_of(track) and _is_real(track) and is_wanted(match):
                listed.append(Listed(match, name_of(track)))
        if len(listed) >= count:
            break
        yield None
    return listed[:count]


def name_of(track: Track) -> str:
    """Return nothing for a box that holds no thing. A person is never more than that."""
    best = max((one.crop for one in track.crops if one.crop), key=lambda crop: crop.cosine)
    return "a person" if track.is_person or best.name in kinds()["a person"] else best.name


def _is_real(track: Track) -> bool:
    """A speck in one view's depth is no thing. One that a second view or a detector bears out is."""
    return len(track.observations) > 1 or track.last.score >= 0.7
