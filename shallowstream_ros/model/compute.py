"""Where and in what precision the model runs, and the matrix products that suit that choice."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from shallowstream_ros.errors import ModelError
from shallowstream_ros.faults import first_line
from shallowstream_ros.model.int8 import Int8Product, int8_works
from shallowstream_ros.model.onnx_int8 import OnnxProduct
from shallowstream_ros.model.private import works

_NAMES = {torch.float32: "fp32", torch.bfloat16: "bf16", torch.float16: "fp16"}

_SIGNS_OF_A_GPU = (Path("/dev/nvidia0"), Path("/etc/nv_tegra_release"))

_log = logging.getLogger(__name__)


class Product(Protocol):
    """A runtime's linear layer in int8. Every model here runs on these, so a new runtime is one file."""

    def __call__(self, x: Tensor, gelu: bool) -> Tensor:
        """Apply the layer to fp32 [..., inputs], and then GELU if asked."""


@dataclass(frozen=True)
class Compute:
    """A device, the type of its matrix products, and whether approximations are allowed."""

    device: torch.device
    dtype: torch.dtype
    exact: bool

    @classmethod
    def choose(cls, device: str, exact: bool) -> "Compute":
        """Pick the fastest precision that the device has hardware for; fp32 if `exact`."""
        if device == "auto":
            device = "cuda" if _has_usable_gpu() else "cpu"
        target = torch.device(device)
        if target.type == "cpu":
            # oneDNN also offers bf16 where it only emulates it, which is slower than fp32.
            native = _cpu_flags() & {"avx512_bf16", "amx_bf16"} and _packing_works(torch.bfloat16)
            half = torch.bfloat16 if native else torch.float32
        elif (target.index or 0) < torch.cuda.device_count():
            if fault := gpu_fault(target):
                raise ModelError(f"{fault}; install a torch built for this GPU, or set device to cpu or auto")
            half = torch.bfloat16 if torch.cuda.get_device_capability(target)[0] >= 8 else torch.float16
        else:
            raise ModelError(
                f"torch {torch.__version__} finds no device '{device}'; set device to cpu or auto"
            )
        return cls(target, torch.float32 if exact else half, exact)

    def for_small_models(self) -> "Compute":
        """On a CPU they run faster in int8 even where there is bf16."""
        return replace(self, dtype=torch.float32) if self.device.type == "cpu" else self

    @property
    def x86(self) -> bool:
        """Whether this is an x86 processor with AVX2."""
        return self.device.type == "cpu" and "avx2" in _cpu_flags()

    @property
    def sums_in_16_bits(self) -> bool:
        """Whether int8 kernels add each two neighbouring products in 16 bits, as x86 does without VNNI."""
        return self.x86 and not _cpu_flags() & {"avx512_vnni", "avx_vnni"}

    @property
    def onednn(self) -> bool:
        """Whether oneDNN's x86 kernels serve this device."""
        return self.x86 and _packing_works(torch.float32)

    @property
    def wants_int8(self) -> bool:
        """Whether oneDNN's int8 is allowed, and would pay. Beside bf16, rounding takes back the gain."""
        return self.onednn and self.dtype == torch.float32 and not self.exact

    @property
    def product(self) -> Callable[[Tensor, Tensor | None], Product] | None:
        """What makes an int8 layer of a weight and a bias, if linear layers run in int8."""
        if self.wants_int8 and int8_works():
            return Int8Product
        is_arm = self.device.type == "cpu" and "asimd" in _cpu_flags()
        return OnnxProduct if is_arm and not self.exact else None

    @property
    def int8(self) -> bool:
        return self.product is not None

    @property
    def precision(self) -> str:
        """The name of the type that linear layers run in."""
        return "int8" if self.int8 else _NAMES[self.dtype]

    def bytes_in_use(self) -> int:
        """Return the GPU memory that tensors hold."""
        return torch.cuda.memory_allocated(self.device) if self.device.type == "cuda" else 0

    def upload(self, tensor: Tensor) -> Tensor:
        """Copy a tensor to the device, through pinned memory and without waiting for the GPU."""
        if tensor.device.type == self.device.type:
            return tensor
        return tensor.pin_memory().to(self.device, non_blocking=True)

    def keep(self, weight: Tensor) -> Tensor:
        """Return a small weight, such as a norm's, in fp32 on the device."""
        return weight.detach().to(self.device, torch.float32, copy=True)


def gpu_fault(device: torch.device) -> str:
    """Return why torch cannot compute on a GPU, or nothing. It lists even one that it lacks kernels for."""
    try:
        ones = torch.ones(8, 8, device=device)
        (ones @ ones).sum().item()
    except Exception as error:  # CUDA's failures have had several types
        return f"torch {torch.__version__} cannot run on {device}: {first_line(error)}"
    return ""


@cache
def why_no_gpu() -> str:
    """Say why this machine's GPU cannot be used, if it has one. With too old a driver, torch lists none."""
    has_one = torch.cuda.is_available() or any(path.exists() for path in _SIGNS_OF_A_GPU)
    return gpu_fault(torch.device("cuda")) if has_one else ""


@cache
def _has_usable_gpu() -> bool:
    if fault := why_no_gpu():
        _log.warning("Using the CPU, since %s", fault)
    return torch.cuda.is_available() and not fault


@cache
def _packing_works(dtype: torch.dtype) -> bool:
    """Try oneDNN's packed linear layer. It refuses a type that oneDNN does not offer here."""
    x, weight = torch.arange(64.0).view(2, 32) / 64, torch.arange(1024.0).view(32, 32) % 7 / 64

    def packed() -> Tensor:
        reordered = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), 256)
        y: Tensor = torch.ops.mkldnn._linear_pointwise(x.to(dtype), reordered, None, "gelu", [], "tanh")
        return y.float()

    return works(packed, functional.gelu(x @ weight.T, approximate="tanh"), 0.02)


@cache
def _int8_weights_work() -> bool:
    x, weight = torch.arange(32.0)[None], torch.arange(1024.0).view(32, 32) % 7
    operands = x.bfloat16(), weight.to(torch.int8), torch.full((32,), 0.5).bfloat16()
    return works(lambda: torch._weight_int8pack_mm(*operands).float(), x @ weight.T / 2, 0.02)


@cache
def _cpu_flags() -> set[str]:
    info = Path("/proc/cpuinfo")
    return set(info.read_text().split()) if info.exists() else set()


class Linear:
    """One or more linear layers with the same input, fused, and packed once for the processor."""

    def __init__(self, compute: Compute, *layers: nn.Linear) -> None:
        self._dtype = compute.dtype
        self._packed = compute.onednn
        weight = torch.cat([layer.weight.detach() for layer in layers]).to(compute.device, compute.dtype)
        biases = [layer.bias.detach() for layer in layers if layer.bias is not None]
        self._bias = torch.cat(biases).to(compute.device, compute.dtype) if biases else None
        self._product = compute.product(weight, self._bias) if compute.product else None
        if self._product is None:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(weight, 256) if self._packed else weight

    def __call__(self, x: Tensor, gelu: bool = False) -> Tensor:
        """Apply the layer to [..., inputs], and then GELU if asked: its tanh form, except in int8."""
        x = x.to(self._dtype)
        if self._product:
            return self._product(x, gelu)
        if self._packed:
            after: tuple[object, ...] = ("gelu", [], "tanh") if gelu else ("none", [], "")
            packed: Tensor = torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, *after)
            return packed
        y = functional.linear(x, self._weight, self._bias)
        return functional.gelu(y, approximate="tanh") if gelu else y


class DecodingLinear(Linear):
    """Takes single tokens, unrounded, through int8 weights, on x86 processors without bf16.

    Decoding is bound by reading the weights. Beside bf16 the gain is too small to pay for a second copy.
    """

    def __init__(self, compute: Compute, *layers: nn.Linear) -> None:
        super().__init__(compute, *layers)
        self._int8: tuple[Tensor, Tensor] | None = None
        if compute.wants_int8 and layers[0].in_features % 16 == 0 and _int8_weights_work():
            weight = torch.cat([layer.weight.detach() for layer in layers])
            scales = (weight.abs().amax(1).clamp(min=1e-8) / 127).bfloat16()
            self._int8 = (weight / scales[:, None]).round().clamp(-127, 127).to(torch.int8), scales

    def __call__(self, x: Tensor, gelu: bool = False) -> Tensor:
        if self._int8 is None or len(x) > 1 or gelu:
            return super().__call__(x, gelu)
        y = torch._weight_int8pack_mm(x.bfloat16(), *self._int8).float()
        return y if self._bias is None else y + self._bias
