"""A fleet's search indexes, spread over Ray actors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import torch

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.faults import first_line
from shallowstream_ros.fleet.cluster import LOCAL, connected, cpus_by_node
from shallowstream_ros.index.shard import Matches, SearchedMember, Searcher, Shard, ShardSearch
from shallowstream_ros.steps import Steps, finish, result_of

_RESERVED = 2**20  # bytes


@dataclass(frozen=True)
class RayShards:
    """Holds a fleet's indexes in `workers` actors, by default one on each node of the Ray at `address`.

    "local" starts a Ray of its own. Each node must see the fleet's folder at the same path.
    """

    address: str = LOCAL
    workers: int = 0

    def __post_init__(self) -> None:
        if not self.address or self.workers < 0:
            raise InvalidError("RayShards needs an address, and a number of workers that is not negative")

    @contextmanager
    def open(self) -> Iterator[Searcher]:
        with connected(self.address, max(self.workers, 1)) as ray:
            # They reserve no CPU, so that one whose node has gone always finds another. But Ray puts an
            # actor that reserves nothing at all on a random node, whichever one it was given.
            kind = ray.remote(num_cpus=0, memory=_RESERVED, max_restarts=-1, max_task_retries=2)(_Actor)
            nodes, on_node = (
                list(cpus_by_node(ray)),
                ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy,
            )
            actors = [
                kind.options(scheduling_strategy=on_node(node, soft=True)).remote()
                for node in islice(cycle(nodes), self.workers or len(nodes))
            ]
            try:
                yield _Actors(actors, ray.exceptions.RayError)
            finally:
                for actor in actors:
                    ray.kill(actor)


class _Actor:
    """It is told all that it needs with each search, so a restart loses nothing."""

    def __init__(self) -> None:
        self._shard = Shard(torch.device("cpu"))

    def search(self, lookup: ShardSearch, targets: Sequence[SearchedMember]) -> Matches:
        return finish(self._shard.search(lookup, targets))


class _Actors:
    def __init__(self, actors: list[Any], failure: type[Exception]) -> None:
        self._actors, self._failure = actors, failure
        self._owners: dict[int, int] = {}  # by base
        self._loads = [0] * len(actors)  # keyframes

    def search(self, lookup: ShardSearch, targets: Sequence[SearchedMember]) -> Steps[Matches]:
        shares: dict[int, list[SearchedMember]] = defaultdict(list)
        for target in sorted(targets, key=lambda target: -target.keyframes):
            if target.base not in self._owners:
                self._owners[target.base] = lightest = self._loads.index(min(self._loads))
                self._loads[lightest] += target.keyframes
            shares[self._owners[target.base]].append(target)
        tasks = [(self._actors[at].search.remote(lookup, share), share) for at, share in shares.items()]
        matches = Matches()
        for task, share in tasks:
            try:
                part: Matches = yield from result_of(task.future())
            except self._failure as error:
                cause = f"its actor failed: {first_line(getattr(error, 'cause', error))}"
                part = Matches(failed={target.base: cause for target in share})
            matches.add(part.hits, lookup.most)
            matches.failed |= part.failed
        return matches
