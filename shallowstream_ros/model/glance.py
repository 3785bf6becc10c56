"""SigLIP 2, the small contrastive model that glances at every keyframe: both its sides, on our own layers."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import safetensors
import torch
from PIL import Image
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from shallowstream_ros.model.compute import Compute, Linear
from shallowstream_ros.model.shortcuts import Shortcuts
from shallowstream_ros.model.siglip import Norm, SiglipTower, layers_of
from shallowstream_ros.model.stored import Stored
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import Picture

WEIGHTS = "model.safetensors"
_WORDS = "text_model.embeddings.token_embedding.weight"  # half of the file; a text reads only a few rows
_DEFAULTS = {  # a config leaves out what is as in the base model
    "hidden_size": 768,
    "num_attention_heads": 12,
    "image_size": 224,
    "patch_size": 16,
    "hidden_act": "gelu_pytorch_tanh",
    "layer_norm_eps": 1e-6,
}


@dataclass(frozen=True)
class Glances:
    """Unit vectors on the CPU, which match a text's by their cosine. Cells and patches go row by row."""

    whole: Tensor  # [frames, width]
    cells: Tensor  # [frames, cells, width]; a cell is 2 x 2 patches
    patches: Tensor  # [frames, patches, width]


class GlanceModel:
    def __init__(
        self, folder: Path, images: dict[str, Any], compute: Compute, shortcuts: Shortcuts | None
    ) -> None:
        self.compute = compute
        self._weights = folder / WEIGHTS
        with open_sides(folder) as (vision, text):
            mean, deviation = images["image_mean"], images["image_std"]
            self.tower = SiglipTower(
                vision, compute, shortcuts, mean, deviation, final_norm=True, is_small=True
            )
            self.head = _Head(vision.head, compute, self.tower.side)
            self._text = _Text(text, compute)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.enable_truncation(self._text.length)
        self._tokenizer.enable_padding(
            length=self._text.length, pad_id=self._tokenizer.token_to_id("<pad>") or 0
        )
        self._resample: int = images.get("resample", Image.Resampling.BILINEAR)
        self.width: int = vision.config.hidden_size
        self.side = self.tower.side

    def prepare(self, picture: Picture) -> Tensor:
        """Resize a picture to uint8 [size, size, 3]. Any thread may call this."""
        # The checkpoint's own processor uses Pillow's filter. OpenCV's gives a cosine as low as 0.98 to that.
        square = Image.fromarray(picture).resize((self.tower.size,) * 2, self._resample, reducing_gap=3)
        return torch.from_numpy(np.array(square))

    def look(self, pixels: Sequence[Tensor], cameras: Sequence[str] = ()) -> Steps[Glances]:
        return self.head((yield from self.tower.encode(pixels, cameras, batch=True)))

    def summarise(self, pixels: Sequence[Tensor]) -> Steps[Tensor]:
        """Return only the pictures' own vectors, as plain SigLIP retrieval has them."""
        return self.head((yield from self.tower.encode(pixels, ())), parts=False).whole

    def read(self, texts: Sequence[str]) -> Steps[Tensor]:
        """Return a unit vector for each text, [texts, width]. Words past its 64 tokens are not read."""
        ids = [self._tokenizer.encode(" ".join(text.lower().split())).ids for text in texts]
        with safetensors.safe_open(self._weights, "pt") as file:
            table = file.get_slice(_WORDS)
            rows = {
                token: table[token : token + 1][0].float().clone()
                for token in {t for row in ids for t in row}
            }
        words = torch.stack([torch.stack([rows[token] for token in row]) for row in ids])
        return functional.normalize((yield from self._text(self.compute.upload(words))).float(), dim=-1).cpu()

    def forget(self) -> None:
        self.tower.forget()


@contextmanager
def open_sides(folder: Path) -> Iterator[tuple[Stored, Stored]]:
    """Yield a checkpoint's vision model and its text model."""
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    with safetensors.safe_open(folder / WEIGHTS, "pt") as file:
        vision, text = (
            Stored(file, f"{side}_model", SimpleNamespace(**_DEFAULTS | config[f"{side}_config"]))
            for side in ("vision", "text")
        )
        yield vision, text


class _Head:
    """The attention-pooling head, run over the whole picture, over each cell and over each patch alone."""

    def __init__(self, source: Any, compute: Compute, side: int) -> None:
        attention = source.attention
        self._heads: int = source.config.num_attention_heads
        weights, biases = attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3)
        # Its one query is fixed, so query and keys fold into a vector for each head.
        query = functional.linear(source.probe[0, 0], weights[0], biases[0]).view(self._heads, -1)
        keys = weights[1].view(self._heads, query.shape[1], -1)
        self._attention = compute.keep(torch.einsum("hd,hdw->wh", query, keys) * query.shape[1] ** -0.5)
        values = nn.Linear(1, 1, device="meta")
        values.weight, values.bias = nn.Parameter(weights[2], False), nn.Parameter(biases[2], False)
        self._values = Linear(compute, values)
        self._out = Linear(compute, attention.out_proj)
        self._norm = Norm(source.layernorm, compute)
        self._up = Linear(compute, source.mlp.fc1)
        self._down = Linear(compute, source.mlp.fc2)
        index = torch.arange(side * side)
        cell = index // side // 2 * ((side + 1) // 2) + index % side // 2
        inside = torch.cat([torch.ones(1, side * side, dtype=torch.bool), cell == cell.unique()[:, None]])
        self._masks = compute.keep(torch.where(inside, 0.0, -torch.inf))  # [1 + cells, patches]

    def __call__(self, patches: Tensor, parts: bool = True) -> Glances:
        """Pool [frames, patches, width]."""
        values = self._values(patches).float()
        logits = (patches @ self._attention).transpose(1, 2)[:, :, None] + self._masks[: None if parts else 1]
        pooled = logits.softmax(-1) @ values.unflatten(-1, (self._heads, -1)).transpose(1, 2)
        x = self._out(
            torch.cat([pooled.transpose(1, 2).flatten(2), values[:, : None if parts else 0]], dim=1)
        ).float()
        x = functional.normalize(x + self._down(self._up(self._norm(x), gelu=True)), dim=-1).cpu()
        return Glances(x[:, 0], x[:, 1 : len(self._masks)], x[:, len(self._masks) :])


class _Text:
    def __init__(self, source: Any, compute: Compute) -> None:
        self._places = compute.keep(source.embeddings.position_embedding.weight)
        self._layers = layers_of(source, compute, is_small=True)
        self._norm = Norm(source.final_layer_norm, compute)
        self._head = Linear(compute, source.head)
        self.length = len(self._places)

    def __call__(self, words: Tensor) -> Steps[Tensor]:
        """Turn [texts, length, width] into [texts, width]. It reads the padding too, and pools the last."""
        x = words + self._places
        for layer in self._layers:
            x = yield from layer(x)
        return self._head(self._norm(x[:, -1]))
