"""Moves stored keyframes and places as their robots' localisers correct the past."""

import time
from dataclasses import dataclass, field

from shallowstream_ros.corrections import Anchor, Trail
from shallowstream_ros.inputs.records import MAX_STAMP_NS
from shallowstream_ros.store.anchors import correct, save_anchor
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.maps import map_of
from shallowstream_ros.store.store import Store

_MOST_TRAILS = 1024
_REST = 10  # times the length of one round, before the next, so that frames and questions go on


@dataclass
class _Followed:
    runs: set[int] = field(default_factory=set)
    cameras: set[str] = field(default_factory=set)
    done_ns: int = MAX_STAMP_NS
    """Corrections up to this stamp have been applied to all of its keyframes."""


class Corrector:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._followed: dict[Trail, _Followed] = {}
        self._rested = 0.0

    def follow(self, keyframe: Keyframe, anchor: Anchor) -> None:
        """Take note of a keyframe that has just been given its pose as measured."""
        save_anchor(self._store, keyframe.id, anchor)
        followed = self._followed.setdefault(anchor.trail, _Followed())
        followed.runs.add(keyframe.run)
        followed.cameras.add(keyframe.camera)
        followed.done_ns = min(followed.done_ns, anchor.stamp_ns)

    def update(self, map_id: str, patient: bool) -> None:
        """Apply what is new, to the runs in this map: a robot that changes maps jumps, and its past does not.

        While `patient`, it may wait, after a round that took long.
        """
        start = time.monotonic()
        if patient and start < self._rested:
            return
        for trail, followed in self._followed.items():
            if due := [one for one in trail.corrections() if one.stamp_ns > followed.done_ns]:
                runs = [run for run in followed.runs if map_of(self._store, run) == map_id]
                correct(self._store, runs, followed.cameras, due)
                followed.done_ns = due[-1].stamp_ns
        self._followed = dict(list(self._followed.items())[-_MOST_TRAILS:])
        self._rested = time.monotonic() + _REST * (time.monotonic() - start)
