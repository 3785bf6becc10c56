"""What a model family must provide. Indexing, search and decoding are written once, against this."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from torch import Tensor

from shallowstream_ros.model.chat import Chat
from shallowstream_ros.model.decoder import Decoder
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import Picture


@dataclass(frozen=True)
class Embedding:
    """The vision tower's output for one frame: all that the decoder needs to see it again."""

    tokens: Tensor  # [1 + injected layers, rows * columns, width], fp32, row by row
    grid: tuple[int, int]  # rows, columns
    name: Hashable = field(default_factory=object)  # equal names promise equal tokens


@dataclass(frozen=True)
class Published:
    """The settings that the method was published with, which serve until a model is calibrated."""

    depth: int
    context_frames: int


class Backbone(Protocol):
    """One family of vision-language models."""

    @property
    def decoder(self) -> Decoder: ...

    @property
    def chat(self) -> Chat: ...

    @property
    def published(self) -> Published | None:
        """None for a family on which the published method fails, and which therefore needs a profile."""

    def prepare(self, picture: Picture) -> Tensor:
        """Resize a picture for the tower, to uint8 [height, width, 3]. Any thread may call this."""

    def encode(self, pixels: Sequence[Tensor], cameras: Sequence[str] = ()) -> Steps[list[Embedding]]:
        """Run the tower on prepared frames, pausing between layers.

        With `cameras`, one for each frame, the tower may take shortcuts, such as reusing
        its work on that camera's last frame.
        """

    def forget(self) -> None:
        """Keep nothing of the frames encoded so far."""

    def lay_out(self, frames: Sequence[Embedding], text: str) -> list[int | Tensor | Embedding]:
        """Return a user's turn and the start of the reply, as token ids, single vectors and frames."""

    def place(self, frame: Embedding) -> Tensor:
        """Return the rotary positions of a frame's tokens, [3, tokens], counted from the frame's start."""
