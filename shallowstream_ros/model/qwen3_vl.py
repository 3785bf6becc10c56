"""Qwen3-VL: a tower that keeps a frame's shape, DeepStack features, and a Qwen3 decoder."""

import math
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
from shallowstream_ros.model.siglip import Norm, attend
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import Picture

PIXEL_BUDGET = 512 * 512
"""The most pixels of a frame, which make 256 tokens. The checkpoints' own limit would allow 16,384."""


class Qwen3VL:
    """Each frame is one image, on a grid of tokens that follows its shape. The tower takes no shortcuts."""

    published: Published | None = Published(depth=5, context_frames=128)

    def __init__(
        self, model: Any, chat: Chat, images: dict[str, Any], compute: Compute, shortcuts: Shortcuts | None
    ) -> None:
        text = model.model.language_model
        self.chat = chat
        self.decoder = Decoder(text, model.lm_head, compute, _interleaved_axes(text.rotary_emb))
        self._tower = _Tower(model.model.visual, compute, images["image_mean"], images["image_std"])
        self._resample: int = images.get("resample", Image.Resampling.BICUBIC)
        # Despite their names, both of these "edges" count pixels.
        self._most_pixels: int = min(images.get("max_pixels") or images["size"]["longest_edge"], PIXEL_BUDGET)
        self._least_pixels: int = min(
            images.get("min_pixels") or images["size"]["shortest_edge"], self._most_pixels
        )

    def prepare(self, picture: Picture) -> Tensor:
        rows, columns = self._grid(picture.shape[0], picture.shape[1])
        size = (columns * self._tower.cell, rows * self._tower.cell)
        return torch.from_numpy(np.array(Image.fromarray(picture).resize(size, self._resample)))

    def encode(self, pixels: Sequence[Tensor], cameras: Sequence[str] = ()) -> Steps[list[Embedding]]:
        return self._tower.encode(pixels)

    def forget(self) -> None:
        """Its tower keeps nothing."""

    def lay_out(self, frames: Sequence[Embedding], text: str) -> list[int | Tensor | Embedding]:
        placeholder, waiting = self.chat.special["<|image_pad|>"], iter(frames)
        tokens = self.chat.turn(["image"] * len(frames), text)
        return [next(waiting) if token == placeholder else token for token in tokens]

    def place(self, frame: Embedding) -> Tensor:
        rows, columns = frame.grid
        index = torch.arange(rows * columns)
        return torch.stack([torch.zeros_like(index), index // columns, index % columns])

    def _grid(self, height: int, width: int) -> tuple[int, int]:
        """Return the rows and columns of tokens nearest to a picture's size and shape, within the budget."""
        cell, area = self._tower.cell, height * width
        rows, columns = round(height / cell), round(width / cell)
        if rows * columns * cell**2 > self._most_pixels:
            shrink = math.sqrt(area / self._most_pixels)
            rows, columns = int(height / shrink / cell), int(width / shrink / cell)
        elif rows * columns * cell**2 < self._least_pixels:
            grow = math.sqrt(self._least_pixels / area)
            rows, columns = math.ceil(height * grow / cell), math.ceil(width * grow / cell)
        # A sliver of a picture is still one token thick, so it must lose length instead.
        longest = self._most_pixels // cell**2
        return max(1, min(rows, longest)), max(1, min(columns, longest))


def _interleaved_axes(rotary: Any) -> Tensor:
    """Return each rotary frequency's axis: time, row and column take turns, and time has what is left."""
    if rotary.attention_scaling != 1:
        raise ModelError(f"the model's rope_type '{rotary.rope_type}' is not supported; use 'default'")
    index = torch.arange(len(rotary.inv_freq))
    return torch.where(index // 3 < torch.tensor(rotary.mrope_section)[index % 3], index % 3, 0)


class _Block:
    def __init__(self, source: Any, compute: Compute) -> None:
        self.attention_norm = Norm(source.norm1, compute)
        self.mlp_norm = Norm(source.norm2, compute)
        self.qkv = Linear(compute, source.attn.qkv)
        self.out = Linear(compute, source.attn.proj)
        self.up = Linear(compute, source.mlp.linear_fc1)
        self.down = Linear(compute, source.mlp.linear_fc2)


class _Merger:
    """Turns each cell's patches into one token: [patches, tower width] to [tokens, width]."""

    def __init__(self, source: Any, compute: Compute) -> None:
        self._norm = Norm(source.norm, compute)
        self._norm_width: int = source.norm.normalized_shape[
            0
        ]  # one patch's, or for DeepStack a whole cell's
        self._cell_width: int = source.linear_fc1.in_features
        self._up = Linear(compute, source.linear_fc1)
        self._out = Linear(compute, source.linear_fc2)

    def __call__(self, x: Tensor) -> Tensor:
        cells = self._norm(x.view(-1, self._norm_width)).view(-1, self._cell_width)
        return self._out(functional.gelu(self._up(cells))).float()


class _Tower:
    """Runs frames of any shapes as one sequence of patches, in which each frame attends only to itself.

    A cell is the square of patches that becomes one token. Patches are ordered cell by cell.
    """

    def __init__(
        self, source: Any, compute: Compute, mean: Sequence[float], deviation: Sequence[float]
    ) -> None:
        config = source.config
        if config.hidden_act != "gelu_pytorch_tanh":
            raise ModelError(f"the vision tower's activation '{config.hidden_act}' is not supported")
        self._patch: int = config.patch_size
        self._merge: int = config.spatial_merge_size
        self._heads: int = config.num_heads
        self._compute = compute
        self.cell = self._patch * self._merge  # in pixels
        self._mean = compute.keep(torch.tensor(mean) * 255)
        self._deviation = compute.keep(torch.tensor(deviation) * 255)
        # The model takes a still image as a clip of equal frames, so the kernel is summed over time.
        convolution = source.patch_embed.proj  # [tower width, 3, time, patch, patch]
        self._patch_weight = compute.keep(convolution.weight).sum(2).permute(0, 2, 3, 1).flatten(1)
        self._patch_bias = compute.keep(convolution.bias)
        side = math.isqrt(config.num_position_embeddings)
        self._places = compute.keep(source.pos_embed.weight).view(1, side, side, -1).permute(0, 3, 1, 2)
        count = config.hidden_size // self._heads // 4
        base = (getattr(config, "rope_parameters", None) or {}).get("rope_theta", 10_000.0)
        self._frequencies = compute.keep(base ** -(torch.arange(count) / count))
        self._blocks = [_Block(block, compute) for block in source.blocks]
        self._merger = _Merger(source.merger, compute)
        taps = zip(config.deepstack_visual_indexes, source.deepstack_merger_list, strict=True)
        self._deepstack = {index: _Merger(merger, compute) for index, merger in taps}

    def encode(self, pixels: Sequence[Tensor]) -> Steps[list[Embedding]]:
        """Encode uint8 [height, width, 3] frames whose sides are whole cells."""
        frames = [self._embed(self._compute.upload(frame)) for frame in pixels]
        lengths = [len(patches) for patches, _ in frames]
        x = torch.cat([patches for patches, _ in frames])  # [patches, tower width]
        angles = torch.cat([angles for _, angles in frames])  # [patches, head width / 2]
        cos, signed_sin = angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], 1)
        injected = []
        for index, block in enumerate(self._blocks):
            fused = (
                block.qkv(block.attention_norm(x)).view(1, len(x), 3, self._heads, -1).permute(2, 0, 3, 1, 4)
            )
            both = fused[:2]  # [2, 1, heads, patches, head width]
            both.copy_(both * cos + both.roll(angles.shape[1], -1) * signed_sin)
            mixed = [attend(part[0], part[1], part[2], None)[0] for part in fused.split(lengths, dim=3)]
            x = x + block.out(torch.cat(mixed, 1).transpose(0, 1).flatten(1))
            yield None
            x += block.down(block.up(block.mlp_norm(x), gelu=True))
            if index in self._deepstack:
                injected.append(self._deepstack[index](x))
            yield None
        tokens = torch.stack([self._merger(x), *injected])  # [1 + injected layers, tokens, width]
        grids = [(frame.shape[0] // self.cell, frame.shape[1] // self.cell) for frame in pixels]
        parts = tokens.split([rows * columns for rows, columns in grids], dim=1)
        return [Embedding(part.contiguous(), grid) for part, grid in zip(parts, grids, strict=True)]

    def _embed(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return a frame's inputs, [patches, tower width], and rotary angles, [patches, head width / 2]."""
        rows, columns = pixels.shape[0] // self._patch, pixels.shape[1] // self._patch
        scaled = ((pixels - self._mean) / self._deviation).reshape(rows, self._patch, columns, -1)
        x = functional.linear(scaled.transpose(1, 2).flatten(2), self._patch_weight, self._patch_bias)
        places = functional.interpolate(
            self._places, size=(rows, columns), mode="bilinear", align_corners=True
        )
        axes = [torch.arange(length, device=pixels.device) for length in (rows, columns)]
        angles = torch.stack(torch.meshgrid(*axes, indexing="ij"), -1)[..., None] * self._frequencies
        return self._by_cell(x + places[0].permute(1, 2, 0)), self._by_cell(angles.flatten(2))

    def _by_cell(self, grid: Tensor) -> Tensor:
        """Reorder [rows, columns, values] to [patches, values], so that each cell's patches are adjacent."""
        cells: Tensor = grid.unflatten(1, (-1, self._merge)).unflatten(0, (-1, self._merge))
        return cells.transpose(1, 2).flatten(0, 3)
