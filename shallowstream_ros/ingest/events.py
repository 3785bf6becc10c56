"""Cuts each camera's keyframes into events, at scene changes and gaps in time."""

from collections.abc import Collection
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from torch import Tensor
from torch.nn.functional import normalize

from shallowstream_ros.encoders.base import descriptors
from shallowstream_ros.ingest.clock import Stretch

SHORTEST = 2
LONGEST = 16
_SCENE_CHANGE = 0.5  # where 0 is the same view and 1 an unrelated one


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
        distance = (1 - float(descriptors(keys) @ descriptors(self.last_keys))) / max(1 - unrelated, 1e-3)
        return len(self.ids) >= SHORTEST and distance > _SCENE_CHANGE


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
