"""The glance's tower and the detector on each runtime, on the same pictures and threads."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from shallowstream_ros.boxes import Box
from shallowstream_ros.model.compute import Compute
from shallowstream_ros.model.detr import Detected
from shallowstream_ros.model.glance import GlanceModel, open_sides
from shallowstream_ros.model.int8 import rounded_weight
from shallowstream_ros.model.loading import image_options, load_detector
from shallowstream_ros.model.onnx_int8 import add_product, add_rotation
from shallowstream_ros.model.onnx_layer import AddProduct, add_layer
from shallowstream_ros.model.runtime import Graph
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import finish
from shallowstream_ros.types import Picture

T = TypeVar("T")

OURS = "shallowstream"
_EXACT = "torch, fp32"
_ROUNDS = 3
_SURE = 0.8  # the chance that a box holds something, from which it must be found again
_SAME_BOX = 0.6


@dataclass(frozen=True)
class Run:
    ms: float
    agreement: float
    """With fp32: the glance's least cosine, or the share of the detector's sure boxes that it finds again."""


def bench_glance(folder: Path, compute: Compute, pictures: Sequence[Picture]) -> dict[str, Run]:
    """Each of ONNX Runtime's runs has the whole tower as one graph."""
    cpu, images = torch.device("cpu"), image_options(folder)
    computes = {
        OURS: compute.for_small_models(),
        _EXACT: Compute(cpu, torch.float32, exact=True),
    }
    models = {name: GlanceModel(folder, images, one, None) for name, one in computes.items()}
    exact = models[_EXACT]
    towers: dict[str, Callable[[Tensor], Tensor]] = {
        name: partial(_own, model) for name, model in models.items()
    }
    with open_sides(folder) as (vision, _):
        for scheme, linear in _SCHEMES.items():
            run = _tower_graph(vision, linear)
            towers[f"ONNX Runtime, {scheme}"] = partial(_through, run, exact)
    times, outputs = _in_turns(towers, [exact.prepare(picture) for picture in pictures])
    vectors = {name: exact.head(torch.cat(made), parts=False).whole for name, made in outputs.items()}
    return {name: Run(times[name], float((vectors[name] * vectors[_EXACT]).sum(1).min())) for name in towers}


def bench_detector(folder: Path, settings: Settings, pictures: Sequence[Picture]) -> dict[str, Run]:
    detectors = {
        OURS: load_detector(folder, settings),
        _EXACT: load_detector(folder, settings.replace(exact=True)),
    }
    times, outputs = _in_turns(
        {name: partial(_detected, one.detect) for name, one in detectors.items()}, pictures
    )
    return {name: Run(times[name], _found_again(outputs[_EXACT], outputs[name])) for name in detectors}


def glance_operations(folder: Path) -> float:
    """Return the multiplications and additions of one pass of the tower."""
    with open_sides(folder) as (vision, _):
        patches, width = vision.embeddings.position_embedding.weight.shape
        each = (
            4 * width**2 + 2 * layer.mlp.fc1.weight.numel() + 2 * patches * width
            for layer in vision.encoder.layers
        )
        return float(2 * patches * sum(each))


def _in_turns(
    methods: Mapping[str, Callable[[Any], T]], inputs: Sequence[Any]
) -> tuple[dict[str, float], dict[str, list[T]]]:
    """Return each one's median milliseconds, and its outputs. A change of speed falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in methods}
    outputs: dict[str, list[T]] = {}
    for _ in range(_ROUNDS):
        for name, method in methods.items():
            outputs[name] = []
            for one in inputs:
                start = time.perf_counter()
                outputs[name].append(method(one))
                times[name].append(1000 * (time.perf_counter() - start))
    return {name: median(taken) for name, taken in times.items()}, outputs


def _own(model: GlanceModel, pixels: Tensor) -> Tensor:
    return finish(model.tower.encode([pixels], ())).float().cpu()


def _through(run: Callable[[Any], Any], model: GlanceModel, pixels: Tensor) -> Tensor:
    return torch.from_numpy(run(model.tower.embedded(pixels[None]).numpy()))


def _detected(detect: Callable[[Picture], Any], picture: Picture) -> Detected:
    found: Detected = finish(detect(picture))
    return found


def _found_again(exact: Sequence[Detected], others: Sequence[Detected]) -> float:
    found = []
    for one, other in zip(exact, others, strict=True):
        offered = [Box(*box) for box in other.boxes[other.chances.sum(1) > 0.5].tolist()]
        for box in one.boxes[one.chances.sum(1) > _SURE].tolist():
            found.append(any(Box(*box).overlap(again) > _SAME_BOX for again in offered))
    return sum(found) / len(found) if found else 1.0


def _tower_graph(vision: Any, product: AddProduct) -> Callable[[Any], Any]:
    """It takes the embedded patches, [frames, patches, width]."""
    graph, heads, norm = Graph(), vision.config.num_attention_heads, vision.post_layernorm
    x, no_others = graph.input(), graph.input()
    for layer in vision.encoder.layers:
        x = add_layer(graph, x, no_others, layer, heads, product)[0]
    x = graph.apply("LayerNormalization", x, norm.weight.numpy(), norm.bias.numpy(), epsilon=norm.eps)
    run = graph.compiled([x], torch.get_num_threads())
    empty = np.empty((2, 1, heads, 0, vision.config.hidden_size // heads), np.float32)
    return lambda patches: run(patches, empty)[0]


def _in_fp32(graph: Graph, x: str, weight: Tensor) -> str:
    return graph.apply("MatMul", x, weight.T.numpy())


def _plainly_rounded(graph: Graph, x: str, weight: Tensor) -> str:
    scales = weight.abs().amax(1).clamp(min=1e-12) / 127
    return graph.apply("DynamicQuantizeMatMul", x, (weight.T / scales).round().char().numpy(), scales.numpy())


def _rotated_with_one_scale(graph: Graph, x: str, weight: Tensor) -> str:
    rotation, levels, scales = rounded_weight(weight)
    x = add_rotation(graph, x, rotation, weight.shape[1])
    return graph.apply("DynamicQuantizeMatMul", x, levels.T.numpy(), scales.numpy())


_SCHEMES: dict[str, AddProduct] = {
    "fp32": _in_fp32,
    "plain int8": _plainly_rounded,
    "int8 rotated, one scale a picture": _rotated_with_one_scale,
    "int8 rotated, one scale a patch": add_product,
}
