"""Matrix products in 8-bit integers, which x86 processors do two to four times as fast as fp32."""

import math
from functools import cache

import torch
from torch import Tensor

from shallowstream_ros.model.private import works

_BLOCK = 32
ZERO = 128
"""The level of an input of 0. The fast kernels take unsigned inputs."""
_PLAIN_FP32: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")  # an unscaled, unfused output


class Int8Product:
    """A linear layer whose weights are rounded once, and whose inputs are rounded as they come.

    A few channels of a transformer are far larger than the rest, and would leave those almost no levels.
    So inputs and weights are both turned by a Hadamard matrix, which evens the channels out and leaves
    the product as it was. No calibration data is needed.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        outputs, inputs = weight.shape
        self._rotation, levels, self._scales = rounded_weight(weight)
        self._weight = torch.ops.onednn.qlinear_prepack(levels, [256, inputs])
        self._zeros = torch.zeros(outputs, dtype=torch.int64)
        self._bias = torch.zeros(outputs) if bias is None else bias

    def __call__(self, x: Tensor, gelu: bool) -> Tensor:
        x = _rotated(x, self._rotation)
        scales = _scales(x)
        # torch converts to int8 four times as fast as to uint8, and flipping the top bit adds 128.
        levels = x.mul_(scales.reciprocal()).round_().to(torch.int8).view(torch.uint8).bitwise_xor_(ZERO)
        y: Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, ZERO, self._weight, self._scales, self._zeros, None, *_PLAIN_FP32
        )
        torch.addcmul(self._bias, y, scales, out=y)
        if gelu:
            # This form is four times as fast as the tanh one, and differs by less than the rounding does.
            torch.ops.aten.gelu_(y)
        return y


def rounded_weight(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the rotation for [outputs, inputs], its levels in int8 once rotated, and each output's scale."""
    rotation = hadamard(math.gcd(weight.shape[1], _BLOCK))
    weight = _rotated(weight, rotation)
    # Without VNNI, each two neighbouring products are added in 16 bits, so their sum must fit too.
    scales = torch.maximum(_scales(weight), _scales(weight[:, :-1:2] + weight[:, 1::2]))
    return rotation, weight.div_(scales).round_().to(torch.int8), scales[:, 0]


def _rotated(x: Tensor, rotation: Tensor) -> Tensor:
    return (x.reshape(-1, len(rotation)) @ rotation).view(x.shape)


@cache
def int8_works() -> bool:
    """Tell whether torch has the kernel, and none of its sums saturates."""
    # Once rotated, the inputs are all at the top level, and the weights are each pattern of four 0s and 1s.
    patterns = torch.cartesian_prod(*[torch.arange(2.0)] * 4).repeat(2, _BLOCK // 4)
    x, weight = torch.ones(_BLOCK, _BLOCK) @ hadamard(_BLOCK), patterns @ hadamard(_BLOCK)
    expected = x @ weight.T
    return works(lambda: Int8Product(weight, None)(x, gelu=False), expected, 0.02)


def _scales(x: Tensor) -> Tensor:
    """Return the size of one level for each row, as [..., 1]."""
    return torch.maximum(x.amax(-1, keepdim=True), -x.amin(-1, keepdim=True)).clamp_(min=1e-12) / 127


@cache
def hadamard(size: int) -> Tensor:
    """Return an orthonormal matrix whose entries are all of one size. `size` is a power of two."""
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(hadamard(size // 2), torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2))
