"""SmolVLM2: a SigLIP tower, a pixel shuffle to 64 tokens a frame, and a Llama decoder."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from shallowstream_ros.model.backbone import Embedding, Published
from shallowstream_ros.model.chat import Chat
from shallowstream_ros.model.compute import Compute, Linear
from shallowstream_ros.model.decoder import Decoder
from shallowstream_ros.model.shortcuts import Shortcuts
from shallowstream_ros.model.siglip import SiglipTower
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import Picture


class SmolVLM:
    """Each frame is one square image at the tower's own size, with no tiling."""

    published: Published | None = None

    def __init__(
        self, model: Any, chat: Chat, images: dict[str, Any], compute: Compute, shortcuts: Shortcuts | None
    ) -> None:
        parts = model.model
        self.chat = chat
        self.decoder = Decoder(parts.text_model, model.lm_head, compute)
        self._tower = SiglipTower(
            parts.vision_model, compute, shortcuts, images["image_mean"], images["image_std"], final_norm=True
        )
        self._connector = Linear(compute, parts.connector.modality_projection.proj)
        self._shuffle: int = model.config.scale_factor
        self._resample: int = images["resample"]

    def prepare(self, picture: Picture) -> Tensor:
        square = Image.fromarray(picture).resize((self._tower.size,) * 2, self._resample)
        return torch.from_numpy(np.array(square))

    def encode(self, pixels: Sequence[Tensor], cameras: Sequence[str] = ()) -> Steps[list[Embedding]]:
        patches = yield from self._tower.encode(pixels, cameras)
        side = self._tower.side // self._shuffle
        blocks = patches.view(len(pixels), side, self._shuffle, side, -1).transpose(2, 3)
        tokens = self._connector(blocks.reshape(len(pixels), side * side, -1)).float()
        return [Embedding(frame[None], (side, side)) for frame in tokens]

    def forget(self) -> None:
        self._tower.forget()

    def lay_out(self, frames: Sequence[Embedding], text: str) -> list[int | Tensor | Embedding]:
        special, waiting = self.chat.special, iter(frames)
        fence = special["<fake_token_around_image>"]
        parts: list[int | Tensor | Embedding] = []
        for token in self.chat.turn(["image"] * len(frames), text):
            parts += (
                [fence, special["<global-img>"], next(waiting), fence]
                if token == special["<image>"]
                else [token]
            )
        return parts

    def place(self, frame: Embedding) -> Tensor:
        return torch.arange(frame.tokens.shape[1]).expand(3, -1)
