"""What an encoder must provide. Storing and searching keys is written once, against this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor
from torch.nn.functional import normalize

from shallowstream_ros.model.backbone import Embedding
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import Picture


@dataclass(frozen=True, eq=False)
class Probe:
    """A text, as vectors to match against keys."""

    vectors: Tensor  # fp32 [question tokens, width] on the CPU, none longer than 1
    weights: Tensor  # [question tokens], positive and summing to 1
    voting_layers: int = 0
    """If not 0, the vectors are so many layers' attention heads, and score by the published vote."""
    best: int = 4
    """Each vector's score in a frame is the mean of so many of its best matches."""
    bias: float = 0.0
    """What was taken out of every key would have added this to every score."""


@dataclass(frozen=True)
class Encoded:
    """What an encoder made of one frame."""

    keys: Tensor  # fp32 [tokens, width] on the CPU
    embedding: Embedding | None = None
    summary: Tensor | None = None  # a unit vector for the whole picture
    patches: Tensor | None = None  # [patches, width]: finer than the keys, and in the same space


class Encoder(Protocol):
    name: str
    """The store keeps its keys under this name."""
    width: int
    indexed: bool
    """Whether the tree can search its keys. If not, every search is a flat scan."""
    unrelated: float
    """The usual cosine between the descriptors of two unrelated frames."""

    def prepare(self, picture: Picture) -> Tensor:
        """Resize a picture for `encode`. Any thread may call this."""

    def encode(self, pixels: Sequence[Tensor], cameras: Sequence[str] = ()) -> Steps[list[Encoded]]:
        """With `cameras`, one for each frame, work on their last frames may be reused."""

    def probe(self, text: str) -> Steps[Probe]:
        """Return what to match against keys to find this."""

    def forget(self) -> None:
        """Keep nothing of the frames seen so far."""


def descriptors(keys: Tensor) -> Tensor:
    """Sum up [..., tokens, width] in one unit vector a frame, to tell how alike two frames are."""
    return normalize(keys.sum(-2), dim=-1)


def same_scene(cosine: float, unrelated: float) -> bool:
    """Tell whether two frames' descriptors are more like those of one view than those of unrelated ones."""
    return cosine >= (1 + unrelated) / 2
