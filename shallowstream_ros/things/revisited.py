"""How much of what was seen before a time has been looked at again since."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from shallowstream_ros.steps import Steps
from shallowstream_ros.store import passes
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.things.places import Places
from shallowstream_ros.types import SECOND

_ALIKE_NS = 2 * SECOND  # a camera's keyframes that are so near show much the same
_MOST_VIEWS = 2000  # that are looked at, spread over them all
_LEAST_STRETCH = 0.03  # the share of the views, from which a part of the route with no name is told of


@dataclass(frozen=True)
class Revisited:
    share: float
    places: list[str]
    """The named places of which most views were not seen again."""
    stretches: list[tuple[Keyframe, Keyframe]]
    """The first and the last view of each other part of the route that was not."""


def revisited(store: Store, places: Places, earlier: Sequence[int], later: Sequence[int]) -> Steps[Revisited]:
    """Both are keyframes, oldest first. A view was seen again if a chain of comparisons links the two."""
    origins: dict[int, int] = {}
    for key, other in passes.comparisons(store, earlier[0]) if earlier else ():
        origins[key] = origins.get(other, other)
    reached = {origins.get(key, key) for key in later}
    linked = defaultdict(list)
    for view in store.keyframes([key for key in earlier if origins.get(key, key) in reached]):
        linked[view.camera].append(view.offset_ns)
    yield None

    def is_seen_again(view: Keyframe) -> bool:
        offsets = linked[view.camera]
        at = bisect_left(offsets, view.offset_ns - _ALIKE_NS)
        return at < len(offsets) and offsets[at] <= view.offset_ns + _ALIKE_NS

    views = store.keyframes(earlier[:: len(earlier) // _MOST_VIEWS + 1])
    missed = {view.id for view in views if not is_seen_again(view)}
    names = []
    told = set()
    for place in places.all() if missed else ():
        inside = {view.id for view in views}.intersection(places.keyframes_in(place.name))
        if 2 * len(inside & missed) > len(inside):
            names.append(place.name)
            told |= inside
        yield None
    untold, stretches = missed - told, []
    by_camera = sorted(views, key=lambda view: view.camera)
    for (_, is_untold), own in groupby(by_camera, lambda view: (view.camera, view.id in untold)):
        stretch = list(own)
        if is_untold and len(stretch) >= _LEAST_STRETCH * len(views):
            stretches.append((stretch[0], stretch[-1]))
    return Revisited(1 - len(missed) / len(views) if views else 0.0, names, stretches)
