"""The language model's layers, shared by every family: Llama, Qwen2 and Qwen3 differ only in options."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from shallowstream_ros.model.compute import Compute, DecodingLinear, Linear
from shallowstream_ros.steps import Steps


@dataclass(frozen=True)
class Prompt:
    """A sequence that is ready for the decoder."""

    embeddings: (
        Tensor  # [1 + injected layers, tokens, width]; the extra ones are added after layers 0, 1, ...
    )
    positions: Tensor  # [3, tokens] on the CPU: time, row and column, which are equal for text
    names: tuple[Hashable, ...]  # one for each token; equal names at equal places mean equal inputs

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, part: slice) -> "Prompt":
        return Prompt(self.embeddings[:, part], self.positions[:, part], self.names[part])

    def shifted(self, distance: int) -> "Prompt":
        return Prompt(self.embeddings, self.positions + distance, self.names)


class Cache:
    """Preallocated keys and values: [layers, 2, key heads, capacity, head width], filled to `length`."""

    def __init__(self, data: Tensor, length: int = 0) -> None:
        self.data = data
        self.length = length

    def reserve(self, capacity: int) -> None:
        if capacity > self.data.shape[3]:
            self.data = functional.pad(self.data, (0, 0, 0, capacity - self.data.shape[3]))


class _Layer:
    def __init__(self, source: Any, compute: Compute) -> None:
        attention, mlp = source.self_attn, source.mlp
        self.attention_norm = compute.keep(source.input_layernorm.weight)
        self.mlp_norm = compute.keep(source.post_attention_layernorm.weight)
        self.head_norms = [compute.keep(n.weight) for name, n in attention.named_children() if "norm" in name]
        self.qkv = DecodingLinear(compute, attention.q_proj, attention.k_proj, attention.v_proj)
        self.out = DecodingLinear(compute, attention.o_proj)
        self.gate_up = DecodingLinear(compute, mlp.gate_proj, mlp.up_proj)
        self.down = DecodingLinear(compute, mlp.down_proj)


class Decoder:
    """Runs a prompt through as many layers as asked. The residual stream stays in fp32."""

    def __init__(
        self, source: Any, head: torch.nn.Linear, compute: Compute, axes: Tensor | None = None
    ) -> None:
        """Take the weights of a transformers text model, freeing its layers one by one.

        `axes` says which of the three position axes turns each rotary frequency; by default, time.
        """
        config = source.config
        self.compute = compute
        self.width: int = config.hidden_size
        self.heads: int = config.num_attention_heads
        self.key_heads: int = config.num_key_value_heads
        self.head_width: int = source.layers[0].self_attn.head_dim
        self.context_length: int = config.max_position_embeddings
        self._eps: float = config.rms_norm_eps
        # Any weight that is not copied keeps the checkpoint's whole file mapped, and resident.
        table: Tensor = source.embed_tokens.weight.detach()
        is_narrow = all(torch.equal(rows.bfloat16().to(rows.dtype), rows) for rows in table.split(4096))
        self._table = table.to(compute.device, torch.bfloat16 if is_narrow else compute.dtype, copy=True)
        self._frequencies = source.rotary_emb.inv_freq.double().cpu()
        self._axes = torch.zeros(len(self._frequencies), dtype=torch.long) if axes is None else axes
        self._norm = compute.keep(source.norm.weight)
        self._head = Linear(compute, head)
        self.layers = [_Layer(source.layers.pop(0), compute) for _ in range(len(source.layers))]

    def embed(self, tokens: list[int]) -> Tensor:
        return self._table[self.compute.upload(torch.tensor(tokens, dtype=torch.long))].float()

    def new_cache(self, capacity: int, depth: int | None = None) -> Cache:
        shape = (depth or len(self.layers), 2, self.key_heads, capacity, self.head_width)
        return Cache(torch.empty(shape, dtype=self.compute.dtype, device=self.compute.device))

    def forward(self, prompt: Prompt, cache: Cache) -> Steps[list[Tensor]]:
        """Append a prompt to a cache, running only the layers that the cache has room for.

        Returns the residual stream, [tokens, width], before the first layer and after each one.
        """
        start, end = cache.length, cache.length + len(prompt)
        rotation = self._rotation(prompt.positions)
        mask = None
        if len(prompt) > 1:
            mask = torch.ones(len(prompt), end, dtype=torch.bool, device=self.compute.device).tril(start)
        states = [prompt.embeddings[0]]
        for index, (layer, stored) in enumerate(zip(self.layers, cache.data, strict=False)):
            x = states[-1]
            queries_keys, values = self._project(layer, x)
            queries_keys = _rotate(queries_keys, *rotation).to(stored.dtype)
            stored[0, :, start:end] = queries_keys[self.heads :]
            stored[1, :, start:end] = values
            mixed = self._attend(queries_keys[: self.heads], stored[0, :, :end], stored[1, :, :end], mask)
            x = x + layer.out(mixed.transpose(0, 1).flatten(1))
            gate, up = layer.gate_up(self._normalise(x, layer.mlp_norm)).chunk(2, dim=-1)
            x = x + layer.down(functional.silu(gate) * up)
            if index + 1 < len(prompt.embeddings):
                x = x + prompt.embeddings[index + 1]
            states.append(x)
            if len(prompt) > 1:
                yield None
        cache.length = end
        return states

    def logits(self, states: list[Tensor]) -> Tensor:
        """Return the next token's logits, [vocabulary], from a full-depth pass."""
        return self._head(self._normalise(states[-1][-1:], self._norm))[0].float()

    def queries_and_keys(self, index: int, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return a layer's queries and keys before rotation, each [tokens, its heads, head width]."""
        both = self._project(self.layers[index], x)[0].transpose(0, 1).float()
        return both[:, : self.heads], both[:, self.heads :]

    def _project(self, layer: _Layer, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return queries with keys, then values, each [heads, tokens, head width]."""
        fused = layer.qkv(self._normalise(x, layer.attention_norm))
        fused = fused.view(len(x), -1, self.head_width).transpose(0, 1)
        both, values = fused[: -self.key_heads], fused[-self.key_heads :]
        if layer.head_norms:
            parts = zip(both.float().split([self.heads, self.key_heads]), layer.head_norms, strict=True)
            both = torch.cat([self._normalise(part, weight) for part, weight in parts])
        return both, values

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
        # The query heads that share a key head are laid end to end, so keys are never repeated.
        grouped = queries.reshape(1, self.key_heads, -1, self.head_width)
        if mask is not None:
            mask = mask.repeat(self.heads // self.key_heads, 1)
        mixed = functional.scaled_dot_product_attention(grouped, keys[None], values[None], attn_mask=mask)
        return mixed.reshape(queries.shape)

    def _normalise(self, x: Tensor, weight: Tensor) -> Tensor:
        return functional.rms_norm(x, weight.shape, weight, self._eps)

    def _rotation(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        # In fp64, since a stream's positions rise for days.
        angles = positions[self._axes].T * self._frequencies  # [tokens, head width / 2]
        cos, sin = angles.cos().float(), angles.sin().float()
        return self.compute.upload(torch.cat([cos, cos], -1)), self.compute.upload(torch.cat([-sin, sin], -1))


def _rotate(x: Tensor, cos: Tensor, signed_sin: Tensor) -> Tensor:
    return torch.addcmul(x * cos, x.roll(x.shape[-1] // 2, -1), signed_sin)
