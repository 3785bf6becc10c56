"""Names the map that each new run is in."""

import math
from uuid import uuid4

from shallowstream_ros.corrections import is_zero
from shallowstream_ros.rigid import Motion
from shallowstream_ros.settings import NEW_MAP
from shallowstream_ros.store.maps import last_map, map_of, set_map
from shallowstream_ros.store.scopes import last_posed
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.views import Whereabouts

_AT_ORIGIN = 0.5  # metres, here and below
_ELSEWHERE = 2.0


class MapNames:
    """Serves one recording, or one spell of live input."""

    def __init__(self, store: Store, live: bool) -> None:
        self.current = ""
        self._store = store
        self._setting = ""
        self._runs: set[int] = set()
        last = last_posed(store) if live else None
        self._left_at = last.pose if last else None  # until the first pose in its frame has been seen

    def follow(self, setting: str) -> bool:
        """Take the value of `map_id` that a frame came under. Returns whether the robot has changed maps."""
        before = self.current
        if setting != self._setting or not before:
            self.current = _unique() if setting == NEW_MAP else setting or before or last_map(self._store)
            self._setting = setting
        return before not in ("", self.current)

    def note(self, run: int, whereabouts: Whereabouts) -> None:
        """A recording that is read again keeps its map, unless it is given a name."""
        if not self._setting and self._starts_afresh(whereabouts):
            self.current = _unique()
            for earlier in self._runs:
                set_map(self._store, earlier, self.current, replace=True)
        if run not in self._runs:
            set_map(self._store, run, self.current, replace=self._setting not in ("", NEW_MAP))
            self.current = map_of(self._store, run)
            self._runs.add(run)

    def forget_runs(self) -> None:
        self._runs.clear()

    def _starts_afresh(self, whereabouts: Whereabouts) -> bool:
        """SLAM puts a new map exactly on the odometry, so a robot that was left elsewhere is at 0, 0."""
        pose, anchor, left_at = whereabouts.pose, whereabouts.anchor, self._left_at
        if not (pose and anchor and left_at and pose.frame_id == left_at.frame_id != anchor.trail.frame_id):
            return False
        self._left_at = None
        fix = Motion.of(pose) @ Motion.from_rows(anchor.odometry).inverse()
        at_origin = math.hypot(*pose.position) < _AT_ORIGIN
        return is_zero(fix) and at_origin and math.hypot(*left_at.position) > _ELSEWHERE


def _unique() -> str:
    return f"{NEW_MAP}-{uuid4().hex[:8]}"
