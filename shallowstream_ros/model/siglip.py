"""The SigLIP vision tower, run layer by layer, with the shortcuts of `shortcuts.py`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from shallowstream_ros.errors import ModelError
from shallowstream_ros.model.compute import Compute, Linear
from shallowstream_ros.model.onnx_layer import OnnxLayer
from shallowstream_ros.model.shortcuts import Merge, PatchCache, Shortcuts
from shallowstream_ros.steps import Steps


class Norm:
    def __init__(self, source: nn.LayerNorm, compute: Compute) -> None:
        self._weight, self._bias, self._eps = (
            compute.keep(source.weight),
            compute.keep(source.bias),
            source.eps,
        )

    def __call__(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, self._weight.shape, self._weight, self._bias, self._eps)


class Layer:
    def __init__(self, source: Any, heads: int, compute: Compute) -> None:
        attention = source.self_attn
        self._heads = heads
        self._attention_norm = Norm(source.layer_norm1, compute)
        self._mlp_norm = Norm(source.layer_norm2, compute)
        self._qkv = Linear(compute, attention.q_proj, attention.k_proj, attention.v_proj)
        self._out = Linear(compute, attention.out_proj)
        self._up = Linear(compute, source.mlp.fc1)
        self._down = Linear(compute, source.mlp.fc2)

    def __call__(
        self,
        x: Tensor,
        stored: Tensor | None = None,
        chosen: Tensor | None = None,
        merge: Merge | None = None,
    ) -> Steps[Tensor]:
        """Run [frames, patches, width], the `chosen` of those whose keys and values are `stored`."""
        fused = self._qkv(self._attention_norm(x)).unflatten(-1, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        queries, keys, values = fused  # each [frames, heads, patches, head width]
        if stored is not None:
            stored[:, :, :, chosen] = merge.spread(fused[1:]) if merge else fused[1:]
            if not merge:
                keys, values = stored
        mixed = attend(queries, keys, values, merge.log_sizes if merge else None)
        x = x + self._out(mixed.transpose(1, 2).flatten(2))
        yield None
        x += self._down(self._up(self._mlp_norm(x), gelu=True))
        yield None
        return x


def layers_of(source: Any, compute: Compute, is_small: bool) -> list[Layer | OnnxLayer]:
    """Return an encoder's layers. With few patches or words, a graph is the faster way to int8."""
    heads = source.config.num_attention_heads
    return [
        OnnxLayer(layer, heads) if is_small and compute.int8 else Layer(layer, heads, compute)
        for layer in source.encoder.layers
    ]


class SiglipTower:
    """Turns square pictures into one vector for each patch."""

    def __init__(
        self,
        source: Any,
        compute: Compute,
        shortcuts: Shortcuts | None,
        mean: Sequence[float],
        deviation: Sequence[float],
        final_norm: bool,
        is_small: bool = False,
    ) -> None:
        config = source.config
        if config.hidden_act != "gelu_pytorch_tanh":
            raise ModelError(f"the vision tower's activation '{config.hidden_act}' is not supported")
        self.size: int = config.image_size
        self.side: int = config.image_size // config.patch_size
        self._patch: int = config.patch_size
        self._heads: int = config.num_attention_heads
        self._compute = compute
        self._shortcuts = shortcuts
        self._caches: dict[str, PatchCache] = {}
        self._mean = compute.keep(torch.tensor(mean) * 255).repeat(self._patch**2)
        self._deviation = compute.keep(torch.tensor(deviation) * 255).repeat(self._patch**2)
        convolution = source.embeddings.patch_embedding
        self._patch_weight = compute.keep(convolution.weight.permute(0, 2, 3, 1).flatten(1))
        self._patch_bias = compute.keep(source.embeddings.position_embedding.weight + convolution.bias)
        self._layers = layers_of(source, compute, is_small)
        self._final_norm = Norm(source.post_layernorm, compute) if final_norm else nn.Identity()

    def encode(self, pixels: Sequence[Tensor], cameras: Sequence[str], batch: bool = False) -> Steps[Tensor]:
        """Return [frames, patches, width] for uint8 [size, size, 3] frames. `batch` runs them as one."""
        frames = self._compute.upload(torch.stack(list(pixels)))
        if self._compute.device.type != "cpu" or (batch and len(pixels) > 1):
            # A GPU gains more from one batch than from shortcuts, whose shapes need a synchronisation.
            return self._final_norm((yield from self._run(self.embedded(frames))))
        outputs = []
        for index, frame in enumerate(frames.split(1)):
            if cameras and self._shortcuts:
                patches = self._cut(frame)[0]
                outputs.append(
                    (yield from self._run_with_shortcuts(patches, cameras[index], self._shortcuts))
                )
            else:
                outputs.append((yield from self._run(self.embedded(frame)))[0])
        return self._final_norm(torch.stack(outputs))

    def embedded(self, pixels: Tensor) -> Tensor:
        """Turn [frames, size, size, 3] into the first layer's input."""
        return self._embed(self._cut(pixels)) + self._patch_bias

    def forget(self) -> None:
        self._caches.clear()

    def _run_with_shortcuts(self, patches: Tensor, camera: str, shortcuts: Shortcuts) -> Steps[Tensor]:
        # The cache is put back only at the end, so a pass that fails half-way leaves none behind.
        cache = self._caches.pop(camera, None)
        cache = cache or PatchCache(len(self._layers), self._heads, self._patch_bias, self._compute)
        patches = cache.steady(patches, shortcuts)
        chosen = cache.choose(patches, shortcuts)
        x = self._embed(patches[None, chosen]) + self._patch_bias[chosen]
        share = shortcuts.merged_share if len(chosen) == len(patches) else 0.0
        cache.output[chosen] = (yield from self._run(x, cache, chosen, share))[0]
        self._caches[camera] = cache
        return cache.output

    def _run(
        self,
        x: Tensor,
        cache: PatchCache | None = None,
        chosen: Tensor | None = None,
        merged_share: float = 0.0,
    ) -> Steps[Tensor]:
        """Run [frames, patches, width]. With a cache, these patches also attend to its other ones."""
        merge = None
        for index, layer in enumerate(self._layers):
            if index == 1 and merged_share:
                merge = Merge(x[0], self.side, merged_share)
                x = merge.join(x)
            x = yield from layer(x, None if cache is None else cache.keys_values[index], chosen, merge)
        return merge.spread(x) if merge else x

    def _cut(self, pixels: Tensor) -> Tensor:
        """Cut [frames, size, size, 3] into [frames, patches, values]."""
        side, patch = self.side, self._patch
        grid = pixels[:, : side * patch, : side * patch].reshape(-1, side, patch, side, patch * 3)
        return grid.transpose(2, 3).reshape(len(pixels), side * side, -1)

    def _embed(self, patches: Tensor) -> Tensor:
        return functional.linear((patches - self._mean) / self._deviation, self._patch_weight)


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> Tensor:
    bias = None if bias is None else bias.to(queries.dtype)[None]
    if queries.is_cuda or queries.dtype == torch.float32:
        return functional.scaled_dot_product_attention(queries, keys, values, attn_mask=bias)
    if len(queries) > 1:
        frames = zip(queries.split(1), keys.split(1), values.split(1), strict=True)
        return torch.cat([attend(*frame, None) for frame in frames])
    # torch's fused CPU kernel misses the bf16 instructions of some processors, which plain products use.
    # One head at a time, the scores stay in the processor's cache.
    queries = queries[0] * queries.shape[-1] ** -0.5
    mixed = torch.empty(queries.shape, dtype=queries.dtype)
    for head, query in enumerate(queries):
        scores = query @ keys[0, head].T
        torch.mm(
            (scores if bias is None else scores.add_(bias)).softmax(-1), values[0, head], out=mixed[head]
        )
    return mixed[None]
