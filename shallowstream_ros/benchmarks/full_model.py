"""The baselines that the speed benchmark runs, on transformers' own model class."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForImageTextToText

from shallowstream_ros.errors import ModelError
from shallowstream_ros.model.backbone import Backbone, Embedding
from shallowstream_ros.types import Picture

_CAPTION = "Describe the image in one sentence."
CAPTION_TOKENS = 24


class FullModel:
    """transformers' SmolVLM2, given the same pixels and tokens as the product: one tile a frame.

    Each frame is prefilled alone, which costs less than a stream in which it attends to earlier ones.
    """

    def __init__(self, folder: Path, backbone: Backbone, dtype: torch.dtype = torch.float32) -> None:
        loader: Any = AutoModelForImageTextToText
        self._model = loader.from_pretrained(folder, dtype=dtype, use_safetensors=True).requires_grad_(False)
        if self._model.config.model_type != "smolvlm":
            raise ModelError("the speed benchmark's baselines are written for SmolVLM2 models only")
        self._model.to(backbone.decoder.compute.device)
        self._backbone = backbone

    def tower_flops(self) -> float:
        vision = self._model.config.vision_config
        patches, width = (vision.image_size // vision.patch_size) ** 2, vision.hidden_size
        each = 4 * width**2 + 2 * width * vision.intermediate_size + 2 * patches * width
        return float(2 * vision.num_hidden_layers * patches * each)

    @torch.inference_mode()
    def prefill(self, picture: Picture, depth: int | None = None) -> None:
        """Run the tower, and the decoder to full depth or to `depth`. No logits are computed."""
        text = self._model.model.text_model
        layers, text.layers = text.layers, text.layers[:depth]
        try:
            self._model.model(**self._inputs([picture], "", frame_only=True), use_cache=True)
        finally:
            text.layers = layers

    def caption(self, picture: Picture) -> str:
        return self.generate([picture], _CAPTION, CAPTION_TOKENS)

    @torch.inference_mode()
    def features(self, pictures: Sequence[Picture]) -> Tensor:
        output = self._model.model.get_image_features(self._inputs(pictures, "")["pixel_values"])
        return torch.cat([frame.flatten(0, -2) for frame in output.pooler_output])

    @torch.inference_mode()
    def generate(
        self, pictures: Sequence[Picture], text: str, tokens: int, features: Tensor | None = None
    ) -> str:
        """Make exactly `tokens` tokens. With `features`, the tower does not run."""
        inputs = self._inputs(pictures, text)
        mask = torch.ones_like(inputs["input_ids"])
        if features is not None:
            embeddings = self._model.get_input_embeddings()(inputs["input_ids"])
            embeddings[inputs["input_ids"] == self._model.config.image_token_id] = features
            inputs = {"inputs_embeds": embeddings}
        output = self._model.generate(
            **inputs,
            attention_mask=mask,
            min_new_tokens=tokens,
            max_new_tokens=tokens,
            do_sample=False,
            use_cache=True,
        )
        return self._backbone.chat.text(output[0, -tokens:].tolist())

    def _inputs(self, pictures: Sequence[Picture], text: str, frame_only: bool = False) -> dict[str, Tensor]:
        config, device = self._model.config, self._model.device
        count = (
            config.vision_config.image_size // config.vision_config.patch_size // config.scale_factor
        ) ** 2
        ids: list[int] = []
        for part in self._backbone.lay_out([Embedding(torch.empty(0), (0, 0)) for _ in pictures], text):
            ids += [part] if isinstance(part, int) else [config.image_token_id] * count
            if frame_only and isinstance(part, Embedding):
                break
        inputs = {"input_ids": torch.tensor([ids], device=device)}
        if pictures:
            pixels = torch.stack([self._backbone.prepare(picture) for picture in pictures]).to(device)
            inputs["pixel_values"] = (pixels.permute(0, 3, 1, 2)[None] / 127.5 - 1).to(self._model.dtype)
        return inputs
