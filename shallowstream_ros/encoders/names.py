"""The common names of things and their kinds, and the glance's vector for each name."""

import json
import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from shallowstream_ros.encoders.glance import GlanceEncoder
from shallowstream_ros.encoders.profile import SHIPPED, user_profiles
from shallowstream_ros.errors import ModelError
from shallowstream_ros.steps import finish

_NOTHING = "nothing"
_USUAL_RATIO = 1.7  # by which a thing may be longer or shorter than is usual
_MOST_MISFIT = 0.035
_BENEFIT = 0.012
_SPREADS = 5  # of a unit vector's values, which the levels of int8 reach to


@dataclass(frozen=True)
class Names:
    names: list[str]
    vectors: Tensor  # [names, width]

    def likeliest(
        self, crop: Tensor, length: float, rejected: Collection[str] = (), stands_free: bool = False
    ) -> tuple[str, float]:
        """Return the best name for a crop and a length, empty if that is no thing's, and its cosine.

        The crop of a flat thing is mostly its background, so one that `stands_free` is given the benefit.
        """
        cosines = self.vectors @ crop - self.size_misfits(length)
        if rejected:
            cosines[[row for row, name in enumerate(self.names) if name in rejected]] = -1.0
        if stands_free:
            cosines -= _BENEFIT * self._is_nothing
        name = self.names[int(cosines.argmax())]
        return "" if name in kinds()[_NOTHING] else name, float(cosines.max())

    def cosine(self, crop: Tensor, name: str, length: float) -> float:
        row = self.names.index(name)
        return float(self.vectors[row] @ crop - self.size_misfits(length)[row])

    def size_misfits(self, length: float) -> Tensor:
        """Return what each name's cosine loses for a thing of this length, or 0 if that is unknown.

        A crop cannot tell a mug from a bin.
        """
        excess = (self._usual_lengths / (length or math.nan)).log().abs() - math.log(_USUAL_RATIO)
        return excess.nan_to_num(0.0).clamp(0, 1) * _MOST_MISFIT

    @cached_property
    def _usual_lengths(self) -> Tensor:
        return torch.tensor([usual_lengths().get(name, math.nan) for name in self.names])

    @cached_property
    def _is_nothing(self) -> Tensor:
        return torch.tensor([name in kinds()[_NOTHING] for name in self.names])

    def members(self, kind: str) -> "Names":
        """Return a kind's members, of which a name that is no kind has none."""
        rows = [row for row, name in enumerate(self.names) if name in kinds().get(kind, ())]
        return Names([self.names[row] for row in rows], self.vectors[rows])

    def to_bytes(self) -> bytes:
        return safetensors.torch.save({"vectors": rounded(self.vectors)}, {"names": json.dumps(self.names)})


@cache
def kinds() -> dict[str, tuple[str, ...]]:
    """Return each kind's members, by each of the words for it."""
    members: dict[str, tuple[str, ...]] = {}
    for line in _entries():
        words, names = re.sub(r" \d+", "", line).split(": ")
        members |= dict.fromkeys(words.split(", "), tuple(names.split(", ")))
    return members


@cache
def usual_lengths() -> dict[str, float]:
    """Return them in metres, by name."""
    found = re.findall(r"[:,] ([^:,]+) (\d+)", ", ".join(_entries()))
    return {name: int(centimetres) / 100 for name, centimetres in found}


def common_names() -> list[str]:
    return list(dict.fromkeys(name for members in kinds().values() for name in members))


def fit_names(glance: GlanceEncoder) -> Names:
    """A crop matches a bare name better than a caption with that name."""
    names = common_names()
    return Names(names, torch.cat([finish(glance.probe(name)).vectors for name in names]))


def names_file(fingerprint: str) -> str:
    return f"names-{fingerprint}.safetensors"


def find_names(fingerprint: str, weights: Path) -> Names | None:
    """Take a glance model's first file: beside its weights, the user's own, or shipped."""
    for folder in (weights, user_profiles(), SHIPPED):
        if (path := folder / names_file(fingerprint)).exists():
            try:
                with safetensors.safe_open(path, "pt") as file:
                    return Names(json.loads(file.metadata()["names"]), unrounded(file.get_tensor("vectors")))
            except (OSError, safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
                raise ModelError(f"cannot read the names in {path}: {error}") from None
    return None


def rounded(vectors: Tensor) -> Tensor:
    """Return unit vectors in int8. The glance's have been turned, so no value stands out."""
    return (vectors * levels(vectors.shape[-1])).round().clamp(-127, 127).to(torch.int8)


def unrounded(vectors: Tensor) -> Tensor:
    return vectors.float() / levels(vectors.shape[-1])


def levels(width: int) -> float:
    """Return how many levels of int8 make a value of 1."""
    return 127 * math.sqrt(width) / _SPREADS


def _entries() -> list[str]:
    text = (files(__package__) / "names.txt").read_text(encoding="utf-8").replace("\n  ", " ")
    return [line for line in text.splitlines() if line and not line.startswith("#")]
