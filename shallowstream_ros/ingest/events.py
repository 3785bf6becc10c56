"""Cuts each camera's keyframes into events, at scene changes and gaps in time."""

from collections.abc import Collection
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from torch import Tensor
from torch.nn.functional import normalize

from shallowstream_ros.encoders.base import descriptors, same_scene
from shallowstream_ros.ingest.clock import Stretch

LONGEST = 16


@dataclass
class OpenEvent:
    """The event that a camera's next keyframe may join."""

    ids: list[int] = field(default_factory=list)
    last_keys: Tensor | None = None

    def novelty(self, keys: Tensor) -> float:
        """Judge by the least familiar tokens, so that one small new object makes a frame distinctive."""
        if self.last_keys is None:
            return 1.0
        familiar = (normalize(keys, dim=-1) @ normalize(self.last_keys, dim=-1).T).amax(1)
        return max(0.0, 1 - float(familiar.topk(min(4, len(familiar)), largest=False).values.mean()))

    def ends_before(self, keys: Tensor, unrelated: float) -> bool:
        """Tell whether a keyframe starts a new event. `unrelated` is the profile's."""
        if self.last_keys is None or len(self.ids) >= LONGEST:
            return True
        return not same_scene(float(descriptors(keys) @ descriptors(self.last_keys)), unrelated)


class Events:
    """An event never crosses a gap or a step of the clock, so each stretch has its own open one."""

    def __init__(self, unrelated: float) -> None:
        self._unrelated = unrelated
        self._open: WeakKeyDictionary[Stretch, OpenEvent] = WeakKeyDictionary()

    def judge(self, stretch: Stretch, keys: Tensor) -> tuple[int, float]:
        """Return the event that a keyframe joins, or 0 for a new one, and the keyframe's novelty."""
        event = self._open.get(stretch, OpenEvent())
        return 0 if event.ends_before(keys, self._unrelated) else event.ids[0], event.novelty(keys)

    def add(self, stretch: Stretch, key: int, event: int, keys: Tensor) -> None:
        self._open[stretch] = OpenEvent([*self._open[stretch].ids, key] if event else [key], keys)

    def forget(self, ids: Collection[int]) -> None:
        for stretch, event in list(self._open.items()):
            if event.ids[-1] in ids:
                del self._open[stretch]
