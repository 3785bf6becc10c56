"""DETR with a ResNet, the detector that proposes boxes. It runs block by block, so a question can cut in."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from shallowstream_ros.inputs.photographs import photographs
from shallowstream_ros.model.compute import Compute
from shallowstream_ros.model.resnet import Int8ResNet, ResNet
from shallowstream_ros.model.siglip import attend
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import Picture

_LONGER_SIDE = 800
_SAMPLE_SIDE = 256
_RESNET = "model.backbone.conv_encoder.model."
_MEAN = (0.485, 0.456, 0.406)  # ImageNet's, as is the next
_DEVIATION = (0.229, 0.224, 0.225)
_EPSILON = 1e-5


class Detected(NamedTuple):
    """What each of the model's queries found, on the CPU."""

    boxes: Tensor  # [queries, 4]: left, top, right and bottom, in shares of the picture
    chances: Tensor  # [queries, kinds]. What they lack of 1 is the chance that the box holds nothing


class Detr:
    def __init__(self, folder: Path, compute: Compute) -> None:
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        self.kinds = [config["id2label"][str(number)] for number in range(len(config["id2label"]))]
        self._heads: int = config["encoder_attention_heads"]
        self._depths: tuple[int, int] = config["encoder_layers"], config["decoder_layers"]
        self._compute = compute
        weights = load_file(folder / "model.safetensors")
        if f"{_RESNET}layer1.0.conv3.weight" not in weights or config.get("dilation"):
            raise ValueError("its backbone is not a plain ResNet-50 or ResNet-101, under timm's names")
        own = {
            name.removeprefix(_RESNET): weight for name, weight in weights.items() if name.startswith(_RESNET)
        }
        self._resnet: Callable[[Tensor], Steps[Tensor]]
        if compute.device.type == "cpu" and not compute.exact:
            source = ResNet(own, replace(compute, dtype=torch.float32))
            self._resnet = Int8ResNet(source, _sample_pixels(), compute)
        else:
            self._resnet = ResNet(own, compute)
        self._weights = {
            name: compute.keep(weight) for name, weight in weights.items() if not name.startswith(_RESNET)
        }

    def detect(self, picture: Picture) -> Steps[Detected]:
        pixels = self._compute.upload(_pixels(picture, _LONGER_SIDE))
        features = yield from self._resnet(pixels)  # [1, channels, rows, columns]
        memory = self._linear("model.input_projection", features.float().flatten(2).transpose(1, 2))
        places = self._compute.keep(_sine_places(features.shape[2], features.shape[3], memory.shape[-1]))
        for number in range(self._depths[0]):
            layer = f"model.encoder.layers.{number}"
            memory = self._attention(f"{layer}.self_attn", memory, places, memory, places)
            memory = self._feed_forward(layer, memory)
            yield None

        queries = self._weights["model.query_position_embeddings.weight"]
        x = torch.zeros_like(queries)[None]
        for number in range(self._depths[1]):
            layer = f"model.decoder.layers.{number}"
            x = self._attention(f"{layer}.self_attn", x, queries, x, queries)
            x = self._attention(f"{layer}.encoder_attn", x, queries, memory, places)
            x = self._feed_forward(layer, x)
            yield None
        x = self._norm("model.decoder.layernorm", x[0])
        chances = self._linear("class_labels_classifier", x).softmax(-1)[:, :-1]
        for number in range(2):
            x = self._linear(f"bbox_predictor.layers.{number}", x).relu()
        centres, sizes = self._linear("bbox_predictor.layers.2", x).sigmoid().chunk(2, -1)
        boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], -1).clamp(0, 1)
        return Detected(boxes.cpu(), chances.cpu())

    def _attention(self, name: str, x: Tensor, places: Tensor, other: Tensor, other_places: Tensor) -> Tensor:
        """Let [1, tokens, width] attend to others. Places are added to queries and keys alone."""
        inputs = {"q_proj": x + places, "k_proj": other + other_places, "v_proj": other}
        queries, keys, values = (
            self._linear(f"{name}.{part}", given).unflatten(-1, (self._heads, -1)).transpose(1, 2)
            for part, given in inputs.items()
        )
        mixed = attend(queries, keys, values, None).transpose(1, 2).flatten(2)
        return self._norm(f"{name}_layer_norm", x + self._linear(f"{name}.out_proj", mixed))

    def _feed_forward(self, layer: str, x: Tensor) -> Tensor:
        added = self._linear(f"{layer}.fc2", self._linear(f"{layer}.fc1", x).relu_())
        return self._norm(f"{layer}.final_layer_norm", x + added)

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, self._weights[f"{name}.weight"].flatten(1), self._weights[f"{name}.bias"])

    def _norm(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return functional.layer_norm(x, weight.shape, weight, bias, _EPSILON)


def _pixels(picture: Picture, longer_side: int) -> Tensor:
    scale = longer_side / max(picture.shape[:2])
    size = max(round(picture.shape[1] * scale), 1), max(round(picture.shape[0] * scale), 1)
    resized = cv2.resize(picture, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    pixels = (torch.from_numpy(resized) / 255 - torch.tensor(_MEAN)) / torch.tensor(_DEVIATION)
    return pixels[None].permute(0, 3, 1, 2)


def _sample_pixels() -> Iterator[Tensor]:
    for picture in photographs().values():
        yield _pixels(picture, _SAMPLE_SIDE)


def _sine_places(rows: int, columns: int, width: int) -> Tensor:
    """Return [rows * columns, width]: waves of each cell's row, and then of its column."""
    periods = 10_000 ** (torch.arange(width // 4) / (width // 4))
    halves = []
    for count in (rows, columns):
        angles = (torch.arange(1, count + 1) / count * 2 * math.pi)[:, None] / periods
        halves.append(torch.stack([angles.sin(), angles.cos()], -1).flatten(1))
    down = halves[0][:, None].expand(-1, columns, -1)
    across = halves[1][None].expand(rows, -1, -1)
    return torch.cat([down, across], -1).flatten(0, 1)
