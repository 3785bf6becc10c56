"""The compact forms in which a keyframe's keys and embeddings are stored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shallowstream_ros.encoders.base import Encoded
from shallowstream_ros.encoders.glance import fit_pointer
from shallowstream_ros.errors import StoreError
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.schema import keys_table
from shallowstream_ros.store.store import Store

_STEP = 0.335  # of a key's root mean square: the best 16-level step for normally distributed values
_LARGEST_SCALE = 1e9  # far above any model's, and low enough that no score overflows
_BLANK_TOKENS = 4


class DamagedBlobError(StoreError):
    """Stored keys or an embedding are cut short, or have a scale that no model gives."""


@dataclass(frozen=True)
class Codes:
    """4-bit keys of some frames. Byte i holds dimension i in its low half, and i + width / 2 in its high.

    A value is (nibble - 7.5) * its token's scale. Shorter frames are padded with tokens of scale zero.
    """

    packed: Tensor  # uint8 [frames, tokens, width / 2]
    scales: Tensor  # fp32 [frames, tokens]

    @property
    def width(self) -> int:
        return 2 * self.packed.shape[-1]

    def select(self, frames: list[int]) -> "Codes":
        return Codes(self.packed[frames], self.scales[frames])

    def nibbles(self, frames: slice = slice(None)) -> NDArray[np.int8]:
        """Return some frames' values from 0 to 15, as [frames * tokens, width]."""
        packed = self.packed[frames]
        halves = torch.empty(*packed.shape[:2], 2, packed.shape[2], dtype=torch.uint8)
        torch.bitwise_and(packed, 15, out=halves[:, :, 0])
        torch.bitwise_right_shift(packed, 4, out=halves[:, :, 1])
        return halves.view(torch.int8).view(-1, self.width).numpy()

    def odd_values(self) -> NDArray[np.int8]:
        """Return [frames * tokens, width] in units of half a scale: odd numbers from -15 to 15."""
        values = self.nibbles()
        values *= 2
        values -= 15
        return values

    def unpack(self) -> Tensor:
        """Return fp32 [frames, tokens, width]."""
        nibbles = torch.cat([self.packed & 15, self.packed >> 4], dim=-1)
        return nibbles.float().sub_(7.5).mul_(self.scales[..., None])


def blobs_of(encoder: str, encoded: Encoded) -> dict[str, bytes]:
    """Return what is stored of an encoder's work on a frame, by table."""
    keys = encode_keys(encoded.keys)
    blobs = {keys_table(encoder): keys}
    if encoded.embedding is not None:
        blobs["embeddings"] = encode_embedding(encoded.embedding.tokens)
    if encoded.patches is not None:
        rounded = decode_keys([keys], encoded.keys.shape[1]).unpack()[0]
        blobs["pointers"] = encode_keys(fit_pointer(rounded, encoded.patches))
    return blobs


def stored_keys(store: Store, table: str, ids: Sequence[int], width: int) -> Codes:
    """Read keyframes' keys. One that has none, or damaged ones, gives a frame of padding."""
    stored = store.blobs(table, ids)
    blank = bytes(_BLANK_TOKENS * (4 + width // 2))
    try:
        return decode_keys([stored.get(key, blank) for key in ids], width)
    except DamagedBlobError:
        for key in list(stored):
            try:
                decode_keys([stored[key]], width)
            except DamagedBlobError:
                store.note_damage(key, "set of keys")
                del stored[key]
    return decode_keys([stored.get(key, blank) for key in ids], width)


def stored_embedding(store: Store, keyframe: Keyframe, width: int) -> Tensor | None:
    """Return None if a keyframe has no embedding, or a damaged one."""
    stored = store.blobs("embeddings", [keyframe.id]).get(keyframe.id)
    if stored is None:
        return None
    try:
        return decode_embedding(stored, math.prod(keyframe.grid), width)
    except DamagedBlobError:
        store.note_damage(keyframe.id, "embedding")
        return None


def encode_keys(keys: Tensor) -> bytes:
    """Store [tokens, width] as, for each token, an fp32 scale and then its packed nibbles."""
    keys = keys.float().cpu()
    step = keys.square().mean(1, keepdim=True).sqrt().clamp(min=1e-12) * _STEP
    nibbles = (keys / step + 7.5).round().clamp(0, 15)
    scales = keys.norm(dim=1, keepdim=True) / (nibbles - 7.5).norm(dim=1, keepdim=True)
    low, high = nibbles.to(torch.uint8).chunk(2, dim=1)
    return torch.cat([scales.view(torch.uint8), low | high << 4], dim=1).numpy().tobytes()


def decode_keys(stored: Sequence[bytes], width: int) -> Codes:
    """Read several frames' `encode_keys` as one batch. Shorter frames are padded."""
    row = 4 + width // 2
    if any(not frame or len(frame) % row for frame in stored):
        raise DamagedBlobError("the memory is damaged: stored keys are cut short")
    longest = max(map(len, stored))
    joined = bytearray().join(frame.ljust(longest, b"\0") for frame in stored)
    rows = torch.frombuffer(joined, dtype=torch.uint8).view(len(stored), -1, row)
    scales = rows[..., :4].flatten().clone().view(torch.float32).view(len(stored), -1)
    _check_scales(scales.numpy())
    return Codes(rows[..., 4:], scales)


def encode_embedding(tokens: Tensor) -> bytes:
    """Store [layers, tokens, width] as an fp32 scale for each vector, and then all the values as int8."""
    values = tokens.float().cpu().flatten(0, 1)
    scales = values.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
    return scales.numpy().tobytes() + (values / scales).round().to(torch.int8).numpy().tobytes()


def decode_embedding(stored: bytes, tokens: int, width: int) -> Tensor:
    count, rest = divmod(len(stored), width + 4)
    if rest or not count or not tokens or count % tokens:
        raise DamagedBlobError("the memory is damaged: a stored embedding is cut short")
    scales = np.frombuffer(stored, np.float32, count)
    _check_scales(scales)
    values = np.frombuffer(stored, np.int8, offset=4 * count).reshape(count, width)
    return torch.from_numpy(values * scales[:, None]).view(-1, tokens, width)


def _check_scales(scales: NDArray[np.float32]) -> None:
    if not (scales.min() >= 0 and scales.max() <= _LARGEST_SCALE):  # which NaN fails too
        raise DamagedBlobError("the memory is damaged: a stored scale is out of range")
