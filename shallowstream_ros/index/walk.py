"""The walk down the tree that picks the keyframes worth scoring exactly."""

import numpy as np
import torch
from numpy.typing import NDArray

from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.index.kernels import digits_of, pool_matches
from shallowstream_ros.index.nodes import Nodes
from shallowstream_ros.index.products import Floats, Ints, lengths
from shallowstream_ros.index.tree import Tree

# The work allowed at each stage, for each keyframe of the budget.
_FINE_NODES = 256
_CANDIDATES = 12

# A key's match exceeds its centroid's by at most |q| r, but typically differs by only |q| r / sqrt(width).
# The true bound rules out almost nothing, so nodes are ranked with this share of the typical difference.
_OPTIMISM = 0.5


def walk(tree: Tree, probe: Probe, budget: int, allowed: NDArray[np.bool_]) -> tuple[Ints, Floats]:
    """Return promising `allowed` slots, and estimates of their scores."""
    units, slots = tree.units, np.flatnonzero(allowed)
    table = _match_nodes(tree, probe, budget * _FINE_NODES * len(units.slots) // len(slots))
    if len(slots) > budget * _CANDIDATES:
        unit_scores = _score_units(table, units.nodes[: units.unit_numbers.end], probe)
        slots = slots[best_of(unit_scores[units.units[slots]], budget * _CANDIDATES)]
    matches = table.take(units.nodes_of(slots), axis=1)  # [question tokens, slots, tokens]
    return slots, pool_matches(matches, probe.weights.numpy(), probe.best)


def best_of(scores: Floats, count: int) -> Ints:
    """Return the places of the highest scores, in no order."""
    return np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))


def _score_units(table: Floats, nodes: NDArray[np.int32], probe: Probe) -> Floats:
    """Credit each question token with its best match among a unit's nodes, [units, groups]."""
    rows = torch.from_numpy(table).T.contiguous()  # [fine nodes, question tokens]
    best = torch.full((len(nodes), len(table)), -torch.inf)
    for column in torch.from_numpy(nodes).T.contiguous():
        torch.maximum(best, rows.index_select(0, column), out=best)
    return (best @ probe.weights).numpy()


def _match_nodes(tree: Tree, probe: Probe, limit: int) -> Floats:
    """Return [question tokens, fine nodes]. Past about `limit` nodes, the rest take their parent's match."""
    if len(tree.fine) <= 2 * limit:  # reading them all in order is then quicker than picking
        table = _promise(tree.fine, slice(tree.fine.end), probe)
    else:
        coarse = tree.coarse.used()
        matches = _promise(tree.coarse, coarse, probe)
        lead = (matches - matches.mean(1, keepdims=True)) * probe.weights.numpy()[:, None]
        order = np.argsort(-lead.max(0))
        children = [tree.children[parent] for parent in coarse[order].tolist()]
        below = np.concatenate(children)
        parents = np.zeros(tree.fine.end, np.int64)
        parents[below] = order.repeat([len(nodes) for nodes in children])
        table = matches.take(parents, axis=1)
        for part in np.array_split(np.sort(below[:limit]), 1 + limit // 1024):
            table[:, part] = _promise(tree.fine, part, probe)
    table[:, 0] = -np.inf
    return table


def _promise(nodes: Nodes, which: Ints | slice, probe: Probe) -> Floats:
    """Return [question tokens, nodes]: the centroid's match, plus a share of what the radius allows."""
    values, scales = digits_of(probe)
    count, width = probe.vectors.shape
    matches = nodes.dots(values[:count], scales[:count], which)
    reach = lengths(probe.vectors.numpy()) * (_OPTIMISM / width**0.5)
    matches += reach[:, None] * nodes.radii[which]
    return matches
