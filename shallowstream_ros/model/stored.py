"""A checkpoint's weights under the names of transformers' modules, each read only when it is asked for.

Building those modules takes seconds of imports, and holds every weight in fp32 at once.
"""

from collections.abc import Iterator
from itertools import count, takewhile
from typing import Any


class Stored:
    """`module.layers` is a module again, and `module.weight` a tensor in fp32."""

    def __init__(self, file: Any, prefix: str, config: Any) -> None:
        """`file` is an open safetensors file."""
        self.config = config
        self.eps: float = config.layer_norm_eps
        self._file = file
        self._prefix = prefix

    def __getattr__(self, name: str) -> Any:
        path = f"{self._prefix}.{name}"
        if path in self._file.keys():  # noqa: SIM118 - not a dictionary
            return self._file.get_tensor(path).float()
        if not self._has(name):
            raise AttributeError(f"the checkpoint lacks {path}")
        return Stored(self._file, path, self.config)

    def __iter__(self) -> Iterator["Stored"]:
        return (getattr(self, number) for number in takewhile(self._has, map(str, count())))

    def _has(self, name: str) -> bool:
        return any(key.startswith(f"{self._prefix}.{name}.") for key in self._file.keys())  # noqa: SIM118
