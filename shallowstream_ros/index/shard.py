"""The search indexes of some of a fleet's members, in one process."""

import heapq
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import torch

from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.errors import StoreError
from shallowstream_ros.index.history import History, Hits
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.members import Readers, Version


class SearchedMember(NamedTuple):
    """A member to search."""

    base: int
    version: Version
    keyframes: int
    allowed: Sequence[int] | None = None
    """Its own ids, or None for all."""


class ShardSearch(NamedTuple):
    """With no probe, it only loads the targets' indexes, and drops those of all other members."""

    encoder: str
    width: int
    probe: Probe | None = None
    most: int = 0
    budget: int = 0


@dataclass
class Matches:
    hits: Hits = field(default_factory=list)
    """Under the fleet's ids, best first."""
    failed: dict[int, str] = field(default_factory=dict)
    """Why some members were not searched, by base."""

    def add(self, hits: Hits, most: int) -> None:
        self.hits = heapq.nsmallest(most, self.hits + hits, key=lambda hit: (-hit[1], hit[0]))


class Searcher(Protocol):
    def search(self, lookup: ShardSearch, targets: Sequence[SearchedMember]) -> Steps[Matches]: ...


class Shards(Protocol):
    """Somewhere other than this process to hold a fleet's indexes."""

    def open(self) -> AbstractContextManager[Searcher]: ...


class Shard:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._readers = Readers()
        self._histories: dict[tuple[str, int], tuple[Version, History]] = {}  # by encoder and base

    def search(self, lookup: ShardSearch, targets: Sequence[SearchedMember]) -> Steps[Matches]:
        if lookup.probe is None:
            self._keep({target.base for target in targets})
        matches = Matches()
        for target in targets:
            yield None
            try:
                history = self._history(lookup, target)
                if lookup.probe:
                    hits = yield from history.search(lookup.probe, lookup.most, lookup.budget, target.allowed)
                    matches.add([(target.base + key, score) for key, score in hits], lookup.most)
            except StoreError as error:
                matches.failed[target.base] = str(error)
        return matches

    def close(self) -> None:
        self._readers.close()

    def _history(self, lookup: ShardSearch, target: SearchedMember) -> History:
        store, key = self._readers.get(target.version), (lookup.encoder, target.base)
        version, history = self._histories.get(key, (None, None))
        if history is None:
            history = History(store, lookup.encoder, lookup.width, True, self._device)
        elif version != target.version:
            history.catch_up()
        self._histories[key] = target.version, history
        return history

    def _keep(self, bases: set[int]) -> None:
        for key in [key for key in self._histories if key[1] not in bases]:
            version, _ = self._histories.pop(key)
            self._readers.drop(version.folder)
