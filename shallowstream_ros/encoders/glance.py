"""The glance: a small contrastive model's reading of a keyframe, as a whole and cell by cell."""

import math
import re
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor
from torch.nn.functional import normalize

from shallowstream_ros.encoders.base import Encoded, Probe, descriptors
from shallowstream_ros.encoders.profile import Profile
from shallowstream_ros.metrics import Metrics
from shallowstream_ros.model.glance import GlanceModel, Glances
from shallowstream_ros.model.int8 import hadamard
from shallowstream_ros.steps import Steps, finish
from shallowstream_ros.types import Picture

_RIDGE = 0.003
_DETAILED = 12.0  # the spread of a patch's grey levels from which it counts as not blank
_REMEMBERED = 256  # texts
_CHANCE = 0.97  # the share of chance matches that score below `seen_score`


class GlanceEncoder:
    """A frame's score is the text's cosine with the whole picture, plus its best cosine with a cell.

    So each key is the sum of those two vectors, and a search takes the one best key. Keys have the
    profile's mean taken out and are turned by a Hadamard matrix, without which 4 bits would not do.
    """

    name = "glance"
    indexed = True

    def __init__(self, model: GlanceModel, profile: Profile, metrics: Metrics) -> None:
        self.model = model
        self.profile = profile
        self.width = model.width
        self.unrelated = profile.unrelated
        self._metrics = metrics
        self._mean = profile.tensors["key_mean"]
        self._turn = hadamard(math.gcd(model.width, 256))
        self._probes: LRUCache[tuple[str, ...], Probe] = LRUCache(_REMEMBERED)

    def prepare(self, picture: Picture) -> Tensor:
        return self.model.prepare(picture)

    def encode(self, pixels: Sequence[Tensor], cameras: Sequence[str] = ()) -> Steps[list[Encoded]]:
        glances = yield from self._metrics.timed("glance", self.model.look(pixels, cameras))
        frames = zip(self._turned(_sums(glances) - self._mean), glances.whole, glances.patches, strict=True)
        return [
            Encoded(keys, summary=whole, patches=self._turned(patches)) for keys, whole, patches in frames
        ]

    def probe(self, text: str, subject: str = "") -> Steps[Probe]:
        """`subject` is the part of the text that names a thing. Alone, it matches better than a question."""
        texts = (text, caption(_with_article(subject, text))) if subject else (text,)
        if texts not in self._probes:
            vector = normalize((yield from self.model.read(texts)).mean(0), dim=0)
            bias = float(vector @ self._mean)
            self._probes[texts] = Probe(self._turned(vector[None]), torch.ones(1), best=1, bias=bias)
        return self._probes[texts]

    def probe_like(self, picture: Picture) -> Steps[Probe]:
        """Match what looks like a picture. What all pictures share is taken out, as it is from the keys."""
        whole = yield from self.model.summarise([self.prepare(picture)])
        return Probe(self._turned(normalize(whole - self._mean / 2, dim=-1)), torch.ones(1), best=1)

    def crop_vectors(self, crops: Sequence[Picture]) -> Steps[Tensor]:
        """Return a unit vector for each crop of a thing, to be matched with a probe's by their cosine."""
        if not crops:
            return torch.empty(0, self.width)
        steps = self.model.summarise([self.prepare(crop) for crop in crops])
        return self._turned((yield from self._metrics.timed("crops", steps)))

    def as_key(self, crop: Tensor) -> Tensor:
        """Return the key of a picture of which every part has a crop's vector."""
        return 2 * crop - self._turned(self._mean)

    def cells(self, picture: Picture) -> Steps[Tensor]:
        """Return unit vectors, [rows, columns, width], by which to match the parts of two pictures."""
        cells = (yield from self.model.look([self.prepare(picture)])).cells[0]
        return normalize(cells - self._mean / 2, dim=-1).view(math.isqrt(len(cells)), -1, self.width)

    def forget(self) -> None:
        self.model.forget()
        self.forget_texts()

    def forget_texts(self) -> None:
        self._probes.clear()

    def _turned(self, x: Tensor) -> Tensor:
        return (x.reshape(-1, len(self._turn)) @ self._turn).view(x.shape)


def caption(subject: str) -> str:
    return f"a photo of {subject}."


def _with_article(subject: str, text: str) -> str:
    found = re.search(rf"\b(an?|the|some) {re.escape(subject)}", text, re.IGNORECASE)
    return found[0] if found else subject


def fit_pointer(keys: Tensor, patches: Tensor) -> Tensor:
    """Write each patch as a mix of its frame's stored keys: [patches, keys], padded to an even width.

    The keys' matches with a text then give the patches' matches, for a fourteenth of the patches' size.
    """
    keys, patches = keys - keys.mean(0), patches - patches.mean(0)
    mixes: Tensor = torch.linalg.solve(keys @ keys.T + _RIDGE * torch.eye(len(keys)), keys @ patches.T).T
    return torch.nn.functional.pad(mixes, (0, len(keys) % 2))


def patch_matches(probe: Probe, keys: Tensor, pointer: Tensor) -> Tensor:
    """Return how well each patch matches, [side, side], against the frame's average."""
    matches = keys @ probe.vectors[0]
    side = math.isqrt(len(pointer))
    return (pointer[:, : len(keys)] @ (matches - matches.mean())).view(side, side)


def favouring_detail(matches: Tensor, picture: Picture) -> Tensor:
    """Standardise the patches' matches, and hold back the blank ones, where the picture's sense gathers."""
    side = len(matches)
    small = cv2.resize(picture, (8 * side,) * 2, interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = torch.from_numpy(small.reshape(side, 8, side, 8, 3).std((1, 3)).max(-1))
    return (matches - matches.mean()) / matches.std().clamp(min=1e-9) + (detail / _DETAILED).clamp(max=1)


def fit_glance(
    model: GlanceModel, name: str, identity: str, pictures: Sequence[Picture], things: Sequence[str]
) -> Profile:
    """Measure chance: almost none of these things is in a given one of the pictures."""
    sums = torch.cat([_sums(finish(model.look([model.prepare(picture)]))) for picture in pictures])
    texts = torch.cat([finish(model.read([caption(thing)])) for thing in things])
    scores, mean = (sums @ texts.T).amax(1), sums.mean((0, 1))
    summary = descriptors(sums - mean)
    return Profile(
        model=name,
        fingerprint=identity,
        depth=0,
        context_frames=0,
        scorer="glance",
        gate="probe",
        seen_score=float(scores.quantile(_CHANCE)),
        seen_spread=float(scores.std()),
        unrelated=min(0.9, float((summary @ summary.T).median())),
        tensors={"key_mean": mean},
    )


def _sums(glances: Glances) -> Tensor:
    return glances.whole[:, None] + glances.cells
