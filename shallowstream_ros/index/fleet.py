"""One encoder's keys of a whole fleet, searchable as one memory's are."""

from collections.abc import Collection

import torch

from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.index.history import History, Hits
from shallowstream_ros.index.shard import SearchedMember, Searcher, ShardSearch
from shallowstream_ros.steps import Steps, finish
from shallowstream_ros.store.fleet import FleetStore, by_member
from shallowstream_ros.store.roster import Member


class FleetHistory(History):
    """It holds nothing for each keyframe. The `first` loads its indexes once the whole fleet is in focus."""

    def __init__(
        self,
        store: FleetStore,
        searcher: Searcher,
        encoder: str,
        width: int,
        device: torch.device,
        first: bool,
    ) -> None:
        self._store = self._fleet = store
        self._searcher, self._first = searcher, first
        self._encoder, self._width, self._device = encoder, width, device
        self._members: dict[int, Member] | None = None
        self._count = 0
        self._lacking: set[int] | None = None
        self.catch_up()

    def __len__(self) -> int:
        return self._count

    def __contains__(self, key: int) -> bool:
        return bool(self._fleet.keyed(self._encoder, [key]))

    def without(self, other: History) -> set[int]:
        if self._lacking is None:
            self._lacking = self._fleet.keyed_only(self._encoder, other._encoder)
        return self._lacking

    def catch_up(self, erase: bool = False) -> None:
        members = self._fleet.catalogue.members
        if self._members is not members:
            self._members, self._lacking = members, None
            self._count = self._fleet.count_keyed(self._encoder)
            if self._first and len(members) == len(self._fleet.members):
                finish(self._searcher.search(ShardSearch(self._encoder, self._width), self._targets(None)))

    def forget(self) -> None:
        self.catch_up()

    @property
    def busy(self) -> bool:
        return False

    def search(self, probe: Probe, count: int, budget: int, allowed: Collection[int] | None) -> Steps[Hits]:
        if probe.voting_layers:  # a vote is among all the frames at once
            ids = sorted(self._fleet.keyed(self._encoder, allowed))
            best = (yield from self.scores(probe, ids)).topk(min(count, len(ids)))
            return list(zip([ids[at] for at in best.indices.tolist()], best.values.tolist(), strict=True))
        lookup = ShardSearch(self._encoder, self._width, probe, count, budget)
        matches = yield from self._searcher.search(lookup, self._targets(allowed))
        for base, cause in matches.failed.items():
            self._fleet.fail(base, cause)
        return matches.hits

    def _targets(self, allowed: Collection[int] | None) -> list[SearchedMember]:
        own = None if allowed is None else by_member(allowed)
        return [
            SearchedMember(base, member.version, member.info.keyframes, None if own is None else own[base])
            for base, member in self._fleet.catalogue.members.items()
            if own is None or base in own
        ]
