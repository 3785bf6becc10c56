"""Spreads jobs over a Ray cluster's workers, each of which keeps its models between jobs."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from textwrap import shorten
from typing import Any, Generic, TypeVar

import psutil

from shallowstream_ros.errors import InvalidError, ShallowStreamError
from shallowstream_ros.fleet.cluster import connected, cpus_by_node
from shallowstream_ros.settings import Settings

J = TypeVar("J")
R = TypeVar("R")

_TRIES = 3


class WorkerDiedError(ShallowStreamError):
    """A job's worker ended before the job did."""


class _Seat(Generic[J, R]):
    """The actor that holds one worker. It makes that with its first job, so a bad start is tried again."""

    def __init__(self, make: Callable[[Settings], Callable[[J], Iterable[R]]], settings: Settings) -> None:
        self._worker = cache(partial(make, settings))

    def work(self, job: J) -> list[R]:
        return list(self._worker()(job))


def with_absolute_paths(settings: Settings) -> Settings:
    """A worker has a working directory of its own."""
    changes = {}
    for name in ("model", "glance_model", "detector_model", "profile"):
        value = getattr(settings, name)
        if value and Path(value).expanduser().exists():
            changes[name] = str(Path(value).expanduser().resolve())
    return settings.replace(**changes)


def spread(
    make: Callable[[Settings], Callable[[J], Iterable[R]]],
    jobs: Sequence[J],
    settings: Settings,
    address: str,
    workers: int = 0,
) -> Iterator[tuple[J, list[R] | Exception]]:
    """Yield every job as it ends, with its results or the failure of its last try. Jobs start in their order.

    `make` builds a worker from the settings, with its share of the cores. By default there is one worker for
    each GPU, or else for each node.
    """
    with connected(address, max(workers, _cores())) as ray:
        nodes = list(cpus_by_node(ray).values())
        gpus = 0 if settings.device == "cpu" else int(ray.cluster_resources().get("GPU", 0))
        if gpus and settings.device.startswith("cuda:"):
            raise InvalidError(
                f"Ray gives each worker a GPU, so device cannot be {settings.device}; give cuda"
            )
        workers = min(workers or gpus or len(nodes), len(jobs), sum(nodes))
        cores = min(sum(nodes) // workers, *nodes)
        settings = settings.replace(threads=settings.threads or cores)
        kind = ray.remote(_Seat).options(
            num_cpus=min(settings.threads, cores),
            num_gpus=math.floor(100 / math.ceil(workers / gpus)) / 100 if gpus else 0,
            scheduling_strategy="SPREAD",
        )
        yield from _schedule(ray, lambda: kind.remote(make, settings), workers, jobs)


def _schedule(
    ray: Any, new_actor: Callable[[], Any], workers: int, jobs: Sequence[J]
) -> Iterator[tuple[J, list[Any] | Exception]]:
    """Give each actor its next job as it ends one, and a failed job its next try.

    Ray's own pool would drop the jobs of an actor that dies, and its restarts count by actor, not by job.
    """
    waiting = deque((job, 1) for job in jobs)
    running: dict[Any, tuple[Any, J, int]] = {}

    def start(actor: Any) -> None:
        job, tries = waiting.popleft()
        running[actor.work.remote(job)] = actor, job, tries

    try:
        for _ in range(workers):
            start(new_actor())
        while running:
            (task,), _ = ray.wait(list(running))
            actor, job, tries = running.pop(task)
            outcome = _outcome(ray, task)
            is_final = not isinstance(outcome, Exception) or tries == _TRIES
            if not is_final:
                waiting.appendleft((job, tries + 1))
            has_died = isinstance(outcome, WorkerDiedError)
            if has_died or not waiting:
                ray.kill(actor)  # a worker that lost its node may be waiting for this one's place
            if waiting:
                start(new_actor() if has_died else actor)
            if is_final:
                yield job, outcome
    finally:
        for actor, _, _ in running.values():
            ray.kill(actor)


def _outcome(ray: Any, task: Any) -> list[Any] | Exception:
    try:
        return list(ray.get(task))
    except ray.exceptions.RayTaskError as error:
        cause: Exception = error.cause
        return cause
    except ray.exceptions.RayError as error:
        # Where a worker could not start, the last line has the reason.
        lines = str(error).strip().splitlines()
        return WorkerDiedError(
            f"its worker died ({shorten(' ... '.join(dict.fromkeys([lines[0], lines[-1]])), 400)})"
        )


def _cores() -> int:
    process = psutil.Process()
    allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    return int(allowed or 1)
