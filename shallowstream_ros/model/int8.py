"""Matrix products in 8-bit integers, which x86 processors with VNNI do four times as fast as fp32."""

import math
from functools import cache

import torch
from torch import Tensor

_BLOCK = 32
_ZERO = 128  # oneDNN's fast kernels take unsigned inputs


class Int8Product:
    """A linear layer whose weights are rounded once, and whose inputs are rounded as they come.

    A few channels of a transformer are far larger than the rest, and would leave those almost no levels.
    So inputs and weights are both turned by a Hadamard matrix, which evens the channels out and leaves
    the product as it was. No calibration data is needed.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        outputs, inputs = weight.shape
        self._rotation = _hadamard(math.gcd(inputs, _BLOCK))
        weight = self._rotate(weight)
        self._scales = _scales(weight)[:, 0]
        levels = weight.div_(self._scales[:, None]).round_().to(torch.int8)
        self._weight = torch.ops.onednn.qlinear_prepack(levels, [256, inputs])
        self._zeros = torch.zeros(outputs, dtype=torch.int64)
        self._bias = torch.zeros(outputs) if bias is None else bias

    def __call__(self, x: Tensor, gelu: bool) -> Tensor:
        """Apply the layer to fp32 [..., inputs], and then the tanh form of GELU if asked."""
        x = self._rotate(x)
        scales = _scales(x)
        if gelu:
            # The fused kernel takes one scale for all tokens, which suits the output of a norm.
            scales = scales.max()
        # torch converts to int8 four times as fast as to uint8, and flipping the top bit adds 128.
        levels = x.mul_(scales.reciprocal()).round_().to(torch.int8).view(torch.uint8).bitwise_xor_(_ZERO)
        if gelu:
            return self._multiply(levels, float(scales), self._bias, "gelu", [], "tanh")
        y = self._multiply(levels, 1.0, None, "none", [], "")
        return torch.addcmul(self._bias, y, scales, out=y)

    def _rotate(self, x: Tensor) -> Tensor:
        return (x.reshape(-1, len(self._rotation)) @ self._rotation).view(x.shape)

    def _multiply(self, levels: Tensor, scale: float, bias: Tensor | None, *after: object) -> Tensor:
        y: Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, scale, _ZERO, self._weight, self._scales, self._zeros, bias, 1.0, 0, torch.float32, *after
        )
        return y


@cache
def int8_works() -> bool:
    """Tell whether torch has the kernel, and its sums do not saturate as they do without VNNI."""
    x = torch.eye(_BLOCK)[:1].repeat(_BLOCK, 1)  # which rotates to the top level in every channel
    try:
        return torch.allclose(Int8Product(x, None)(x, gelu=False), x @ x.T, atol=1e-3)
    except (AttributeError, RuntimeError):
        return False


def _scales(x: Tensor) -> Tensor:
    """Return the size of one level for each row, as [..., 1]."""
    return torch.maximum(x.amax(-1, keepdim=True), -x.amin(-1, keepdim=True)).clamp_(min=1e-12) / 127


@cache
def _hadamard(size: int) -> Tensor:
    """Return an orthonormal matrix whose entries are all of one size. `size` is a power of two."""
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(_hadamard(size // 2), torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2))
