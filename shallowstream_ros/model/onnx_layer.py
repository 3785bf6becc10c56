"""A SigLIP layer as one graph of ONNX Runtime, in the int8 scheme of `int8.py`.

A small model spends much of its time between torch's operators, which a graph saves.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shallowstream_ros.model.onnx_int8 import add_product
from shallowstream_ros.model.runtime import Graph
from shallowstream_ros.model.shortcuts import Merge
from shallowstream_ros.steps import Steps

AddProduct = Callable[[Graph, str, Tensor], str]


class OnnxLayer:
    def __init__(self, source: Any, heads: int) -> None:
        graph = Graph()
        outputs = add_layer(graph, graph.input(), graph.input(), source, heads, add_product)
        self._run = graph.compiled(outputs, torch.get_num_threads())
        self._heads = heads

    def __call__(
        self,
        x: Tensor,
        stored: Tensor | None = None,
        chosen: Tensor | None = None,
        merge: Merge | None = None,
    ) -> Steps[Tensor]:
        """As `siglip.Layer`, except that it merges no patches."""
        assert merge is None
        frames, _, width = x.shape
        others = torch.empty(2, frames, self._heads, 0, width // self._heads)
        if stored is not None:
            is_other = torch.ones(stored.shape[3], dtype=torch.bool)
            is_other[chosen] = False
            others = stored[:, :, :, is_other]
        y, keys_values = map(torch.from_numpy, self._run(x.contiguous().numpy(), others.numpy()))
        if stored is not None:
            stored[:, :, :, chosen] = keys_values
        yield None
        return y


def add_layer(graph: Graph, x: str, others: str, source: Any, heads: int, product: AddProduct) -> list[str]:
    """Run [frames, patches, width], which also attend to the keys and values in `others`.

    Return the output, and these patches' own keys and values, [2, frames, heads, patches, head width].
    """

    def linear(rows: str, *layers: Any) -> str:
        y = product(graph, rows, torch.cat([layer.weight for layer in layers]))
        return graph.apply("Add", y, torch.cat([layer.bias for layer in layers]).numpy())

    def norm(rows: str, layer: Any) -> str:
        return graph.apply(
            "LayerNormalization", rows, layer.weight.numpy(), layer.bias.numpy(), epsilon=layer.eps
        )

    attention, shape = source.self_attn, graph.apply("Shape", x)
    as_rows = np.array([-1, len(source.layer_norm1.weight)])
    by_head = graph.apply("Concat", graph.apply("Shape", x, end=2), np.array([3, heads, -1]), axis=0)
    rows = graph.apply("Reshape", x, as_rows)
    fused = linear(norm(rows, source.layer_norm1), attention.q_proj, attention.k_proj, attention.v_proj)
    fused = graph.apply("Reshape", fused, by_head)
    queries = graph.apply("Reshape", graph.apply("Gather", fused, np.int64(0), axis=2), shape)
    own = graph.apply(
        "Transpose", graph.apply("Gather", fused, np.array([1, 2]), axis=2), perm=[2, 0, 3, 1, 4]
    )
    both = graph.apply("Concat", others, own, axis=3)
    keys, values = (graph.apply("Gather", both, np.int64(part)) for part in range(2))
    mixed = graph.apply("MultiHeadAttention", queries, keys, values, num_heads=heads)
    rows = graph.apply("Add", rows, linear(graph.apply("Reshape", mixed, as_rows), attention.out_proj))
    hidden = graph.apply("FastGelu", linear(norm(rows, source.layer_norm2), source.mlp.fc1))
    return [graph.apply("Reshape", graph.apply("Add", rows, linear(hidden, source.mlp.fc2)), shape), own]
