"""The scheme of `int8.py` on ONNX Runtime's kernels, for processors that torch has none for."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import torch
from torch import Tensor

from shallowstream_ros.model.int8 import ZERO, rounded_weight
from shallowstream_ros.model.runtime import Graph

_FEWEST_ROWS = 16  # that are worth a thread


class OnnxProduct:
    """Each row is rounded by itself, so threads can share the rows out.

    Sessions with threads of their own would not do: a model has hundreds of these.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        graph = Graph()
        y = add_product(graph, graph.input(), weight)
        self._run = graph.compiled([y if bias is None else graph.apply("Add", y, bias.numpy())], threads=1)

    def __call__(self, x: Tensor, gelu: bool) -> Tensor:
        rows = x.reshape(-1, x.shape[-1]).numpy()
        threads = max(1, min(torch.get_num_threads(), len(rows) // _FEWEST_ROWS))
        own, *others = np.array_split(rows, threads)
        running = [_helpers().submit(self._run, part) for part in others]
        y = torch.from_numpy(np.concatenate([self._run(own)[0], *(part.result()[0] for part in running)]))
        if gelu:
            torch.ops.aten.gelu_(y)
        return y.view(*x.shape[:-1], y.shape[-1])


def add_product(graph: Graph, x: str, weight: Tensor) -> str:
    """Multiply [rows, inputs] by [outputs, inputs], and return the result's name."""
    rotation, levels, scales = rounded_weight(weight)
    x = add_rotation(graph, x, rotation, weight.shape[1])
    most = graph.apply("Max", graph.apply("ReduceMax", graph.apply("Abs", x), axes=[1]), np.float32(1e-12))
    step, zero = np.float32(1 / 127), np.uint8(ZERO)
    x = graph.apply("QuantizeLinear", graph.apply("Div", x, most), step, zero)
    y = graph.apply("MatMulIntegerToFloat", x, levels.T.numpy(), step, scales.numpy(), zero)
    return graph.apply("Mul", y, most)


def add_rotation(graph: Graph, x: str, rotation: Tensor, width: int) -> str:
    blocks = graph.apply("Reshape", x, np.array([-1, len(rotation)]))
    return graph.apply("Reshape", graph.apply("MatMul", blocks, rotation.numpy()), np.array([-1, width]))


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="multiplying")
