"""Gathers the keys of a few consecutive keyframes into groups, each about one thing in view."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from shallowstream_ros.index.nodes import Balls, sum_by
from shallowstream_ros.index.products import Bytes, Floats, Ints, lengths, product
from shallowstream_ros.store.codecs import Codes

GROUPS = 16

_FLEETING_GROUPS = 4  # kept for things that come or go, which the lasting background would otherwise swallow
_LEAST_NOVELTY = 0.3
_ROUNDS = 2
_SAME_VIEW = 0.55  # the mean cosine of a frame's keys with their nearest in the frame before


def same_view(codes: Codes) -> int:
    """Count the frames before the first cut. A glimpse would blur in the groups of what follows."""
    real = codes.scales.numpy() != 0
    values = codes.odd_values()
    to_unit = real / lengths(values.astype(np.float32)).reshape(real.shape)
    values = values.reshape(*real.shape, -1)
    for frame in range(1, len(values)):
        familiar = (product(values[frame - 1], values[frame]) * to_unit[frame - 1, :, None]).max(0)
        if (familiar * to_unit[frame]).sum() < _SAME_VIEW * real[frame].sum():
            return frame
    return len(values)


def gather(codes: Codes) -> tuple[Ints, Balls, float]:
    """Return the group of each key that is not padding, a ball around each group, and the longest key."""
    real = codes.scales.numpy() != 0
    odd = codes.odd_values()[real.ravel()]  # [keys, width]
    halves = codes.scales.numpy()[real] / 2
    keys = odd * halves[:, None]
    sizes = lengths(keys)
    directions = keys / sizes[:, None]

    fleeting = _fleeting(odd, halves / sizes, int(real[0].sum()), int(real[-1].sum()))
    if fleeting.any():
        group = np.empty(len(keys), np.int64)
        group[fleeting] = _k_means(directions[fleeting], _FLEETING_GROUPS)
        group[~fleeting] = _FLEETING_GROUPS + _k_means(directions[~fleeting], GROUPS - _FLEETING_GROUPS)
    else:
        group = _k_means(directions, GROUPS)
    _, group, counts = np.unique(group, return_inverse=True, return_counts=True)

    centres = sum_by(group, keys, len(counts))
    centres /= counts[:, None]
    radii = np.zeros(len(counts), np.float32)
    keys -= centres[group]
    np.maximum.at(radii, group, lengths(keys))
    return group, Balls(centres, radii, np.ones_like(radii)), float(sizes.max())


def _fleeting(values: Bytes, to_unit: Floats, first: int, last: int) -> NDArray[np.bool_]:
    """Mark the few keys that are unusually unlike all of the first frame's, or all of the last frame's."""
    ends = slice(first), slice(-last, None)
    familiar = [(product(values[end], values) * to_unit[end, None]).max(0) for end in ends]
    novelty = 1 - np.minimum(*familiar) * to_unit
    median, high = np.quantile(novelty, [0.5, 0.9])
    fleeting: NDArray[np.bool_] = novelty > max(_LEAST_NOVELTY, 2 * median, high)
    return fleeting


def _k_means(directions: Floats, count: int) -> Ints:
    """Cluster unit vectors, from seeds that are each as far as can be from those before."""
    points = torch.from_numpy(directions)
    cosines = [(points @ points.mean(0)).numpy()]
    nearest = cosines[0]
    for _ in range(count - 1):
        cosines.append((points @ points[int(nearest.argmin())]).numpy())
        nearest = np.maximum(nearest, cosines[-1])
    group: Ints = np.argmax(cosines, axis=0)
    for _ in range(_ROUNDS):
        centres = normalize(torch.from_numpy(sum_by(group, directions, count)), dim=1)
        group = (points @ centres.T).numpy().argmax(1)
    return group
