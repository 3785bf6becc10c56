"""Cuts one camera's keyframes into events, at scene changes and gaps in time."""

from dataclasses import dataclass, field

from torch import Tensor
from torch.nn.functional import normalize

from shallowstream_ros.encoders.shallow import descriptors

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
