"""Finds the keyframe of an earlier pass that a new one is compared with: by pose, or by look and order."""

from shallowstream_ros.retrieval.scoring import Scoring
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.events import following
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.tracks import VISIT_NS, in_one_visit
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.revisits import SAME_VISIT, apart, is_within
from shallowstream_ros.things.shots import Shot, Shots

_MOST_NEAR = 512  # keyframes
_ONWARDS = 6  # keyframes after the last that was paired, among which the next is looked for
_MOST_ALIGNED = 3
_SEARCHED = 48  # more than one visit has of a view


class EarlierViews:
    def __init__(self, store: Store, places: Places, scoring: Scoring, shots: Shots) -> None:
        self._store = store
        self._places = places
        self._scoring = scoring
        self._shots = shots
        self._paired: dict[str, tuple[int, int]] = {}  # by camera: the last that was found, and misses since

    def of(self, shot: Shot) -> Steps[Shot | None]:
        """Without depth, the two pictures must line up."""
        keyframe = shot.keyframe
        candidates = self._by_pose(keyframe)[:_MOST_ALIGNED]
        # Odometry starts anew in each run, so only the look can pair two of them.
        if not (keyframe.pose and (candidates or self._places.is_on_a_map(keyframe.pose))):
            candidates = yield from self._by_look(keyframe)
        shots = filter(None, map(self._shots.stored, candidates))
        aligned = []
        for other in shots:
            if (
                shot.view
                and other.view
                and self._places.comparable(keyframe.evidence(), other.keyframe.evidence())
            ):
                return other
            if alignment := shot.aligned(other):
                aligned.append((alignment.fit(), other))
            yield None
        _, best = max(aligned, key=lambda pair: pair[0], default=(0.0, None))
        last, misses = self._paired.get(keyframe.camera, (0, 0))
        if best:
            self._paired[keyframe.camera] = best.keyframe.id, 0
        elif misses < _ONWARDS:
            self._paired[keyframe.camera] = last, misses + 1
        else:
            del self._paired[keyframe.camera]
        return best

    def _by_pose(self, keyframe: Keyframe) -> list[Keyframe]:
        """Return the like views of the latest pass, the most alike first."""
        if keyframe.pose is None:
            return []
        ids = self._places.keyframes_around(keyframe.pose, keyframe.run, SAME_VISIT.metres)
        like = [
            view
            for view in self._store.keyframes(ids[-_MOST_NEAR:])
            if _is_earlier(view, keyframe) and is_within(view, keyframe, SAME_VISIT)
        ]
        latest = [view for view in reversed(like) if in_one_visit(view, like[-1])]
        return sorted(latest, key=lambda view: round(sum(apart(view, keyframe)), 2))

    def _by_look(self, keyframe: Keyframe) -> Steps[list[Keyframe]]:
        """A robot goes on as it did before, so what followed the last paired view is always tried."""
        ids = yield from self._scoring.like(keyframe.id, _SEARCHED)
        onwards = []
        for last in self._store.keyframes([self._paired.get(keyframe.camera, (0, 0))[0]]):
            onwards = [last, *following(self._store, last, True, _ONWARDS)]
        views = [view for view in {*self._store.keyframes(ids), *onwards} if _is_earlier(view, keyframe)]
        cosines = self._scoring.same_scene_cosines(keyframe.id, [view.id for view in views])
        like = sorted((view for view in views if view.id in cosines), key=lambda view: -cosines[view.id])
        latest = max(like[: 2 * _MOST_ALIGNED], key=lambda view: view.offset_ns, default=None)
        like = [view for view in like if latest and view.run == latest.run][:_MOST_ALIGNED]
        # A large change makes a view look like another scene.
        return list(dict.fromkeys([*like, *(view for view in onwards[1::2] if _is_earlier(view, keyframe))]))


def _is_earlier(view: Keyframe, keyframe: Keyframe) -> bool:
    lead_ns = keyframe.offset_ns - view.offset_ns
    return view.camera == keyframe.camera and lead_ns > (VISIT_NS if view.run == keyframe.run else 0)
