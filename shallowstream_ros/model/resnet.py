"""A ResNet of bottleneck blocks under timm's names, in torch or in int8 on ONNX Runtime."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shallowstream_ros.model.compute import Compute
from shallowstream_ros.model.runtime import Floats, Graph
from shallowstream_ros.steps import Steps, result_of

_EPSILON = 1e-5
_PIXELS = "pixels"


class _Operation(NamedTuple):
    """A convolution, if there is a weight of its name; or else a sum of two inputs, or a pooling of one."""

    name: str
    inputs: tuple[str, ...]
    stride: int = 1
    relu: bool = True


class ResNet:
    def __init__(self, weights: Mapping[str, Tensor], compute: Compute) -> None:
        names = [name.removesuffix(".weight") for name, weight in weights.items() if weight.ndim == 4]
        self.convolutions = {name: _folded(weights, name, compute) for name in names}
        self.operations = list(_operations(names))

    def __call__(self, pixels: Tensor) -> Steps[Tensor]:
        """Turn [1, 3, height, width] into [1, channels, rows, columns]."""
        for name, value in self.values(pixels):  # noqa: B007 - the last value is the result
            if name not in self.convolutions:
                yield None
        return value

    def values(self, pixels: Tensor) -> Iterator[tuple[str, Tensor]]:
        """Yield the result of each operation."""
        live = {_PIXELS: pixels.to(self.convolutions["conv1"][0].dtype)}
        for name, inputs, stride, relu in self.operations:
            x = live[inputs[0]]
            if name in self.convolutions:
                weight, bias = self.convolutions[name]
                y = functional.conv2d(x, weight, bias, stride, padding=weight.shape[-1] // 2)
            else:
                y = x + live[inputs[1]] if len(inputs) == 2 else functional.max_pool2d(x, 3, stride, 1)
                live.clear()
            live[name] = y.relu_() if relu else y
            yield name, y


class Int8ResNet:
    """Each layer's levels are fixed from its values on some sample pictures, when it is first run."""

    def __init__(self, source: ResNet, samples: Iterable[Tensor], compute: Compute) -> None:
        self._thread = ThreadPoolExecutor(1, "detecting")
        self._unprepared: tuple[ResNet, Iterable[Tensor]] | None = source, samples
        self._most_level = 63 if compute.sums_in_16_bits else 127
        self._run: Callable[[Floats], list[Floats]]

    def __call__(self, pixels: Tensor) -> Steps[Tensor]:
        """One run cannot be paused, so it has a thread of its own."""
        if self._unprepared:
            source, samples = self._unprepared
            ranges = yield from _ranges(source, samples)
            graph, output = _graph(source, ranges, self._most_level)
            self._run = yield from result_of(
                self._thread.submit(graph.compiled, [output], torch.get_num_threads())
            )
            self._unprepared = None
        (features,) = yield from result_of(self._thread.submit(self._run, pixels.contiguous().numpy()))
        return torch.from_numpy(features)


def _operations(convolutions: list[str]) -> Iterator[_Operation]:
    yield _Operation("conv1", (_PIXELS,), stride=2)
    yield _Operation("pool", ("conv1",), stride=2)
    last = "pool"
    for stage in range(1, 5):
        number = 0
        while f"layer{stage}.{number}.conv1" in convolutions:
            block = f"layer{stage}.{number}"
            stride = 2 if stage > 1 and number == 0 else 1
            yield _Operation(f"{block}.conv1", (last,))
            yield _Operation(f"{block}.conv2", (f"{block}.conv1",), stride)
            yield _Operation(f"{block}.conv3", (f"{block}.conv2",), relu=False)
            if number == 0:
                yield _Operation(f"{block}.downsample.0", (last,), stride, relu=False)
                last = f"{block}.downsample.0"
            yield _Operation(block, (f"{block}.conv3", last))
            last = block
            number += 1


def _ranges(source: ResNet, samples: Iterable[Tensor]) -> Steps[dict[str, tuple[float, float]]]:
    """Return the least and the most of each operation's results."""
    ranges: dict[str, tuple[float, float]] = {}
    for pixels in samples:
        for name, value in [(_PIXELS, pixels), *source.values(pixels)]:
            low, high = ranges.get(name, (0.0, 1e-6))
            least, most = value.permute(0, 2, 3, 1).aminmax()
            ranges[name] = min(low, float(least)), max(high, float(most))
        yield None
    return ranges


def _graph(source: ResNet, ranges: Mapping[str, tuple[float, float]], most_level: int) -> tuple[Graph, str]:
    """A ReLU needs no operator, since the levels of its result start at 0."""
    levels = {}  # the size of one, and the level that stands for 0
    for name, (low, high) in ranges.items():
        levels[name] = np.float32((high - low) / 255), np.uint8(round(-low / (high - low) * 255))
    graph = Graph()
    values = {_PIXELS: graph.apply("QuantizeLinear", graph.input(), *levels[_PIXELS])}
    for name, inputs, stride, _ in source.operations:
        operands = [part for one in inputs for part in (values[one], *levels[one])]
        if name in source.convolutions:
            weight, bias = (tensor.numpy() for tensor in source.convolutions[name])
            scales = np.abs(weight).max((1, 2, 3)).clip(1e-6) / np.float32(most_level)
            values[name] = graph.apply(
                "QLinearConv",
                *operands,
                np.rint(weight / scales[:, None, None, None]).astype(np.int8),
                scales,
                np.zeros(len(scales), np.int8),
                *levels[name],
                np.rint(bias / scales / levels[inputs[0]][0]).clip(-(2**30), 2**30).astype(np.int32),
                strides=[stride] * 2,
                pads=[weight.shape[-1] // 2] * 4,
            )
        elif len(inputs) == 2:
            values[name] = graph.apply("QLinearAdd", *operands, *levels[name])
        else:
            values[name] = graph.apply(
                "MaxPool", operands[0], kernel_shape=[3, 3], strides=[stride] * 2, pads=[1] * 4
            )
            levels[name] = levels[inputs[0]]
    last = source.operations[-1].name
    return graph, graph.apply("DequantizeLinear", values[last], *levels[last])


def _folded(weights: Mapping[str, Tensor], name: str, compute: Compute) -> tuple[Tensor, Tensor]:
    """Return a convolution's weight and bias, with the batch norm that follows it folded in."""
    norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
    scale = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + _EPSILON).sqrt()
    weight = weights[f"{name}.weight"] * scale[:, None, None, None]
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
    return (
        weight.to(compute.device, compute.dtype, memory_format=torch.channels_last),
        bias.to(compute.device, compute.dtype),
    )
