"""Two other ways to search the same keys."""

from importlib import import_module

import numpy as np
import torch

from shallowstream_ros.benchmarks.index.data import KeyFile
from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.index.history import Hits
from shallowstream_ros.index.kernels import pool_matches
from shallowstream_ros.index.products import product, quantise
from shallowstream_ros.index.walk import best_of

_FLAT_FRAMES = 512  # multiplied at a time, so that their matches are reduced while still in the cache
_MOST_LISTS = 1024
_TRAINING_KEYS = 40  # for each list
_NEIGHBOURS = 1024  # keys fetched for each question token


class FlatScan:
    """One int8 matrix product over every key, unpacked beforehand and held in RAM."""

    def __init__(self, file: KeyFile) -> None:
        self._parts = [(codes.odd_values(), codes.scales.numpy()) for codes in file.parts(_FLAT_FRAMES)]

    def search(self, probe: Probe, count: int) -> list[int]:
        vectors, units = quantise(probe.vectors.numpy())
        weights = probe.weights.numpy() * units
        scores = []
        for values, scales in self._parts:
            matches = product(vectors, values).reshape(len(vectors), *scales.shape)
            matches *= scales
            scores.append(pool_matches(matches, weights, probe.best))
        leaders: list[int] = (best_of(np.concatenate(scores), count) + 1).tolist()
        return leaders


class FaissSearch:
    """An inverted file of 4-bit keys in RAM. Neighbours vote for frames, and the best are scored exactly."""

    def __init__(self, file: KeyFile) -> None:
        faiss, tools = import_module("faiss"), import_module("faiss.contrib.ivf_tools")
        faiss.omp_set_num_threads(torch.get_num_threads())
        self._file = file
        self._tokens = file.load([1]).scales.shape[1]
        keys = file.size * self._tokens
        lists = max(1, min(_MOST_LISTS, keys // (10 * _TRAINING_KEYS)))
        self.name = f"IVF{lists},SQ4"
        self.bytes = keys * (file.width // 2 + 8)
        self._index = faiss.index_factory(file.width, self.name, faiss.METRIC_INNER_PRODUCT)
        self._index.parallel_mode = 1  # threads share each token's lists, since a question has few tokens
        stride = max(1, keys // (lists * _TRAINING_KEYS))
        step = min(8, stride)  # some keys of many frames, not all keys of a few
        frames = range(1, file.size + 1, stride // step)
        sample = [file.load([id]).unpack()[0, at % step :: step].clone() for at, id in enumerate(frames)]
        self._index.train(torch.cat(sample).numpy())
        centroids, scales = quantise(self._index.quantizer.reconstruct_n(0, lists))
        for codes in file.parts(32):  # assigned in int8, which takes a fraction of FAISS's own time
            nearest = product(codes.odd_values(), centroids)
            nearest *= scales
            tools.add_preassigned(self._index, codes.unpack().flatten(0, 1).numpy(), nearest.argmax(1))

    def search(self, probe: Probe, count: int, budget: int, lists: int) -> Hits:
        self._index.nprobe = lists
        votes = np.zeros(self._file.size, np.float32)
        gather = np.maximum if probe.best == 1 else np.add
        neighbours = self._index.search(probe.vectors.numpy(), _NEIGHBOURS)
        for matches, keys, weight in zip(*neighbours, probe.weights.tolist(), strict=True):
            matches, keys = matches[keys >= 0], keys[keys >= 0]
            if len(keys):
                gather.at(votes, keys // self._tokens, weight * (matches - matches[-1]))
        return self._file.rescore(probe, (best_of(votes, max(budget, count)) + 1).tolist(), count)
