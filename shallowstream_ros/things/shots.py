"""Keyframes with their pixels and their depth, as the search for things compares them."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from cachetools import LRUCache
from torch import Tensor

from shallowstream_ros.boxes import Box
from shallowstream_ros.geometry import View
from shallowstream_ros.store.events import following
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.tracks import in_one_visit
from shallowstream_ros.store.views import load_views
from shallowstream_ros.things.alignment import Alignment, Features, align
from shallowstream_ros.things.revisits import Tolerance, is_within
from shallowstream_ros.things.surfaces import Surfaces
from shallowstream_ros.types import Picture

_KEPT = 12
_ALIGNMENTS = 6
_SAME_POSE = Tolerance(0.02, math.radians(1))


class Shot:
    def __init__(self, keyframe: Keyframe, picture: Picture, view: View | None, features: Features) -> None:
        self.keyframe = keyframe
        self.picture = picture
        """Upright."""
        self.view = view if view and view.depth is not None else None
        """None without depth."""
        self.vectors: dict[Box, Tensor] = {}
        """Of the crops that have been glanced at."""
        self.features = features
        self._alignments: LRUCache[int, Alignment | None] = LRUCache(_ALIGNMENTS)

    @cached_property
    def surfaces(self) -> Surfaces | None:
        if self.view is None or self.view.depth is None:
            return None
        as_taken = np.ascontiguousarray(np.rot90(self.picture, self.keyframe.rotation // 90))
        return Surfaces(self.view, self.view.depth, as_taken)

    def aligned(self, source: "Shot") -> Alignment | None:
        """Lay another shot over this one."""
        if source.keyframe.id not in self._alignments:
            self._alignments[source.keyframe.id] = align(
                source.features, self.features, self.has_pose_of(source.keyframe)
            )
        return self._alignments[source.keyframe.id]

    def has_pose_of(self, other: Keyframe) -> bool:
        return other.camera == self.keyframe.camera and is_within(self.keyframe, other, _SAME_POSE)

    def is_still(self, source: "Shot") -> bool:
        """Tell whether the camera stood just as it did for another shot."""
        if self.keyframe.pose and source.keyframe.pose and not self.has_pose_of(source.keyframe):
            return False
        alignment = self.aligned(source)
        return bool(alignment and alignment.is_still)


class Shots:
    """Keeps the pictures of the last few. A pose is read anew each time, since it may have been corrected."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._kept: LRUCache[int, Shot] = LRUCache(_KEPT)
        self._features: LRUCache[int, Features] = LRUCache(2 * _KEPT)

    def of(self, keyframe: Keyframe, picture: Picture) -> Shot:
        features = self._features[keyframe.id] = self._features.get(keyframe.id) or Features(picture)
        return Shot(keyframe, picture, load_views(self._store, [keyframe.id]).get(keyframe.id), features)

    def stored(self, keyframe: Keyframe) -> Shot | None:
        """Return None if its picture has gone, or is damaged."""
        shot = self._kept.get(keyframe.id)
        if shot is None or shot.keyframe != keyframe:
            if (picture := self._store.picture(keyframe.id)) is None:
                return None
            shot = self._kept[keyframe.id] = self.of(keyframe, picture)
        return shot

    def with_neighbours(self, shot: Shot) -> Iterator[Shot]:
        """Yield a shot, and then the next and the previous of its visit."""
        yield shot
        for later in (True, False):
            for keyframe in following(self._store, shot.keyframe, later, 1):
                if in_one_visit(keyframe, shot.keyframe) and (neighbour := self.stored(keyframe)):
                    yield neighbour

    def forget(self) -> None:
        self._kept.clear()
        self._features.clear()
