"""Picks out the changes that have only just become known, so that each is announced once."""

from collections import deque
from collections.abc import Sequence

from shallowstream_ros.encoders.names import Names
from shallowstream_ros.store.tracks import Track
from shallowstream_ros.things.changes import Transition, is_told_by, latest_change
from shallowstream_ros.types import ChangeKind

_REMEMBERED = 64


class News:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._told: deque[Transition] = deque(maxlen=_REMEMBERED)

    def among(self, tracks: Sequence[Track], before: Sequence[Track]) -> list[Transition]:
        """`before` are things as they were before the keyframe that has just been searched."""
        old = {track.id: track for track in before}
        news = []
        for track in tracks:
            change = latest_change(track, self._names) if track.absences else None
            if change is None:
                continue
            last = latest_change(old[track.id], self._names) if track.id in old else None
            is_old = last is not None and _gist(last) == _gist(change)
            others = [one for one in self._told if one.track.id != track.id]
            if not (is_old or any(is_told_by(change, one, self._names) for one in others)):
                news.append(change)
                self._told.append(change)
        return news


def _gist(change: Transition) -> tuple[ChangeKind, int, bool]:
    return change.kind, change.track.last.stay, change.track.gone
