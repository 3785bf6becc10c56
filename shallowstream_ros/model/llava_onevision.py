"""LLaVA-OneVision: a SigLIP tower, a projector pooled to 196 tokens a frame, and a Qwen2 decoder."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from shallowstream_ros.errors import ModelError
from shallowstream_ros.model.backbone import Embedding, Published
from shallowstream_ros.model.chat import Chat
from shallowstream_ros.model.compute import Compute, Linear
from shallowstream_ros.model.decoder import Decoder
from shallowstream_ros.model.shortcuts import Shortcuts
from shallowstream_ros.model.siglip import SiglipTower
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import Picture

_REQUIRED = {
    "vision_feature_layer": -1,
    "vision_feature_select_strategy": "full",
    "projector_hidden_act": "gelu",
}


class LlavaOneVision:
    """Frames are shown as one video: square, end to end, and closed by a learned newline vector."""

    published: Published | None = Published(depth=4, context_frames=128)

    def __init__(
        self, model: Any, chat: Chat, images: dict[str, Any], compute: Compute, shortcuts: Shortcuts | None
    ) -> None:
        for name, required in _REQUIRED.items():
            if (value := getattr(model.config, name)) != required:
                raise ModelError(f"the model's {name} is {value!r}; only {required!r} is supported")
        parts = model.model
        # Early releases of transformers 5 nest the tower one level deeper.
        tower = getattr(parts.vision_tower, "vision_model", parts.vision_tower)
        self.chat = chat
        self.decoder = Decoder(parts.language_model, model.lm_head, compute)
        self._tower = SiglipTower(
            tower, compute, shortcuts, images["image_mean"], images["image_std"], final_norm=False
        )
        self._up = Linear(compute, parts.multi_modal_projector.linear_1)
        self._out = Linear(compute, parts.multi_modal_projector.linear_2)
        self._newline = compute.keep(parts.image_newline)
        self._resample: int = images.get("resample", Image.Resampling.BICUBIC)

    def prepare(self, picture: Picture) -> Tensor:
        square = Image.fromarray(picture).resize((self._tower.size,) * 2, self._resample)
        return torch.from_numpy(np.array(square))

    def encode(self, pixels: Sequence[Tensor], cameras: Sequence[str] = ()) -> Steps[list[Embedding]]:
        patches = yield from self._tower.encode(pixels, cameras)  # [frames, patches, tower width]
        side, pooled_side = self._tower.side, (self._tower.side + 1) // 2
        hidden = functional.gelu(self._up(patches).float()).unflatten(1, (side, side)).permute(0, 3, 1, 2)
        # Pooling commutes with the projector's last layer, so that runs on a quarter of the vectors.
        pooled = functional.interpolate(hidden, size=(pooled_side, pooled_side), mode="bilinear")
        tokens = self._out(pooled.permute(0, 2, 3, 1).flatten(1, 2)).float()  # [frames, tokens, width]
        return [Embedding(frame[None], (pooled_side, pooled_side)) for frame in tokens]

    def forget(self) -> None:
        self._tower.forget()

    def lay_out(self, frames: Sequence[Embedding], text: str) -> list[int | Tensor | Embedding]:
        parts: list[int | Tensor | Embedding] = []
        for token in self.chat.turn(["video"] if frames else [], text):
            parts += [*frames, self._newline] if token == self.chat.special["<video>"] else [token]
        return parts

    def place(self, frame: Embedding) -> Tensor:
        return torch.arange(frame.tokens.shape[1]).expand(3, -1)
