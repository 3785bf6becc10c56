"""Products of int8 matrices on the CPU, with the same result on every processor."""

import time
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shallowstream_ros.model.private import works

Floats = NDArray[np.float32]
Bytes = NDArray[np.int8]
Ints = NDArray[np.int64]

_CACHED_VALUES = 1 << 17  # widened to fp32 at a time, so that they stay in the core's cache


def quantise(vectors: Floats) -> tuple[Bytes, Floats]:
    """Round [rows, width] to int8, and return the scale of each row with it."""
    scales = np.maximum(np.abs(vectors).max(1), np.float32(1e-20)) / np.float32(127)
    return np.rint(vectors / scales[:, None]).astype(np.int8), scales


def lengths(vectors: Floats) -> Floats:
    result: Floats = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return result


def product(few: Bytes, many: Bytes) -> Floats:
    """Multiply [m, width] by [n, width] into [m, n]."""
    multiply = _fastest() if len(many) > 1 else _widened
    return multiply(torch.from_numpy(few), torch.from_numpy(many)).numpy()


def _native(few: Tensor, many: Tensor) -> Tensor:
    return torch._int_mm(few, many.T).float()


def _widened(few: Tensor, many: Tensor) -> Tensor:
    wide = few.float().T
    rows = max(1, _CACHED_VALUES // many.shape[1])
    return torch.cat([(part.float() @ wide).T for part in many.split(rows)], dim=1)


@cache
def _fastest() -> Callable[[Tensor, Tensor], Tensor]:
    """Try torch's int8 product: without dot-product instructions it may be missing, slow or saturate."""
    many = torch.tensor([127, -127], dtype=torch.int8).repeat_interleave(256 * 256).view(512, 256)
    few = many[::32].contiguous()
    if not all(works(partial(_native, rows, many), _widened(rows, many), 0) for rows in (few, few[:1])):
        return _widened

    def seconds(multiply: Callable[[Tensor, Tensor], Tensor]) -> float:
        start = time.perf_counter()
        multiply(few, many)
        return time.perf_counter() - start

    return min(_native, _widened, key=lambda multiply: min(seconds(multiply) for _ in range(5)))
