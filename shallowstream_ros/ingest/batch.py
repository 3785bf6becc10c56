"""How many frames go through an encoder at once."""

from collections.abc import Sequence

from torch import Tensor

from shallowstream_ros.encoders.base import Encoded, Encoder
from shallowstream_ros.faults import out_of_memory
from shallowstream_ros.steps import Steps

_RECOVERY = 32  # batches that must fit before a size that ran out of memory is tried again


class BatchSize:
    """Halves when memory runs out, and grows back when that has stopped."""

    def __init__(self, most: int) -> None:
        self.now = self._most = most
        self._fitted = 0

    def encode(
        self, encoder: Encoder, pixels: Sequence[Tensor], cameras: Sequence[str]
    ) -> Steps[list[Encoded]]:
        if not pixels:
            return []
        try:
            encoded = yield from encoder.encode(pixels, cameras)
        except Exception as error:
            self.failed(error, len(pixels))
            raise
        self.fitted()
        return encoded

    def failed(self, error: Exception, size: int) -> None:
        if out_of_memory(error):
            self.now, self._fitted = max(1, size // 2), 0

    def fitted(self) -> None:
        self._fitted += 1
        if self._fitted >= _RECOVERY:
            self.now, self._fitted = min(2 * self.now, self._most), 0
