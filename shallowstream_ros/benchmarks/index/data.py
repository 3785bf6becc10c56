"""Days of synthetic keys with the statistics of real ones, and the memory that holds them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize

from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.index.history import Hits
from shallowstream_ros.index.kernels import late_interaction, pool_matches
from shallowstream_ros.store.codecs import Codes, decode_keys, encode_keys
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.schema import keys_table
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import SECOND

ENCODER = "shallow"

_TWINS = 0.5  # the cosine of two frames' centred mean keys, above which they show the same scene
_EVENT_FRAMES = (2, 16)
# A key's cosine with its place in the next keyframe is 0.86, the median in real clips at one frame a second.
_NEXT_FRAME = 0.86
_LASTING = 0.5  # the part of that cosine that stays for the whole event
_CHANGES = 512  # frames' worth of change to draw from


def choose_planted(keys: Tensor, probes: list[Probe]) -> tuple[list[int], list[int]]:
    """Pick the frames that answer questions most clearly, and a third or more that are unlike them."""
    if len(keys) < 2 or not probes:
        raise InvalidError("the index benchmark needs at least two keyframes and one question")
    matches = ((keys @ probe.vectors.T).permute(2, 0, 1).contiguous().numpy() for probe in probes)
    pooled = [
        pool_matches(match, probe.weights.numpy(), probe.best)
        for match, probe in zip(matches, probes, strict=True)
    ]
    scores = torch.stack([torch.from_numpy(row) for row in pooled])  # [questions, frames]
    lead, best = (scores - scores.mean(1, keepdim=True)).max(1)
    means = normalize(keys.mean(1) - keys.mean((0, 1)), dim=1)
    twins = (means @ means.T > _TWINS) | torch.eye(len(keys), dtype=torch.bool)
    planted, left = [], torch.ones(len(keys), dtype=torch.bool)
    for frame in best[lead.argsort(descending=True)].tolist():
        if left[frame] and (left & ~twins[frame]).sum() >= len(keys) / 3:
            planted.append(frame)
            left &= ~twins[frame]
    if not planted:
        raise InvalidError("the keyframes all show one scene; the index benchmark needs more varied footage")
    return planted, left.nonzero()[:, 0].tolist()


def synthetic_events(planted: Tensor, others: Tensor, size: int) -> Iterator[tuple[Tensor, bool]]:
    """Yield events, [frames, tokens, width], and whether the first frame of each is a planted one.

    Each event is one of `others` with up to half of the keys' principal axes flipped, which makes anything
    from a revisit to an unrelated scene, with the same covariance. A planted frame shares its event with
    an unrelated scene, as a glimpse of one keyframe does in the product.
    """
    random = torch.Generator().manual_seed(0)

    def draw(end: int) -> int:
        return int(torch.randint(end, (), generator=random))

    centre = others.mean((0, 1))
    centred = (others - centre).flatten(0, 1)
    axes = torch.linalg.eigh(centred.T @ centred).eigenvectors
    along = (others - centre) @ axes
    key_lengths = others.norm(dim=-1, keepdim=True)

    def new_scene(flipped: float) -> Tensor:
        signs = torch.where(torch.rand(len(axes), generator=random) < flipped, -1, 1)
        scene: Tensor = (along[draw(len(along))] * signs) @ axes.T
        return scene

    changes = normalize(torch.stack([new_scene(0.5) for _ in range(_CHANGES)]), dim=-1)
    carried = (_NEXT_FRAME - _LASTING) / (1 - _LASTING)
    made = placed = 0
    while made < size:
        count = min(size - made, _EVENT_FRAMES[0] + draw(_EVENT_FRAMES[1] - _EVENT_FRAMES[0] + 1))
        frames = changes[torch.randint(_CHANGES, (count,), generator=random)]
        for before, frame in pairwise(frames):
            frame.mul_((1 - carried**2) ** 0.5).add_(before, alpha=carried)
        scene = normalize(centre + new_scene(draw(51) / 100), dim=-1)
        frames.add_(scene, alpha=(_LASTING / (1 - _LASTING)) ** 0.5)
        frames *= key_lengths[draw(len(others))] / frames.norm(dim=-1, keepdim=True)
        if is_planted := placed < len(planted) and made >= (placed + 0.5) * size / len(planted):
            frames[0] = planted[placed]
            placed += 1
        made += count
        yield frames, is_planted


class KeyFile:
    """A real memory that holds only keys. Ids count from 1."""

    def __init__(self, folder: Path, width: int) -> None:
        self.folder = folder
        self.width = width
        self.size = 0
        self.store = Store(folder, read_only=False)

    def append(self, frames: Tensor) -> range:
        ids = range(self.size + 1, self.size + 1 + len(frames))
        for key, keys in zip(ids, frames, strict=True):
            row = Keyframe(1, "camera", "", 1, 1, 0, key * SECOND, key * SECOND, key * SECOND, event=ids[0])
            self.store.add(row, {keys_table(ENCODER): encode_keys(keys)})
        self.size += len(frames)
        return ids

    def load(self, ids: Sequence[int]) -> Codes:
        stored = self.store.blobs(keys_table(ENCODER), ids)
        return decode_keys([stored[key] for key in ids], self.width)

    def parts(self, frames: int) -> Iterator[Codes]:
        for start in range(1, self.size + 1, frames):
            yield self.load(range(start, min(start + frames, self.size + 1)))

    def rescore(self, probe: Probe, ids: list[int], count: int) -> Hits:
        """Return the best of these keyframes by their exact scores."""
        scores = late_interaction(probe, self.load(ids), torch.device("cpu")).tolist() if ids else []
        return sorted(zip(ids, scores, strict=True), key=lambda hit: -hit[1])[:count]

    def close(self) -> None:
        self.store.database.close()
