"""Plays a recording to a running node in real time, and acts at chosen moments without pausing it."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python

from shallowstream_ros.errors import NotReadyError
from shallowstream_ros.inputs.source import Source
from shallowstream_ros.ros.connection import helper_node
from shallowstream_ros.ros.spinner import Spinner
from shallowstream_ros.ros.tools.player import Player

T = TypeVar("T")
_MAX_CALLS = 64
_PATIENCE = 30.0  # seconds


@dataclass(frozen=True)
class Playback(Generic[T]):
    """`results` are the callback's, in the order of the offsets."""

    first_stamp_ns: int
    """The first frame's stamp as published, from which evidence offsets count."""
    frames: int
    results: list[T]


def play(
    source: Source,
    offsets: Sequence[float | None],
    on_offset: Callable[[int], T],
    *,
    on_start: Callable[[int], None] = lambda first_stamp_ns: None,
    rate: float = 1.0,
    wait: float = 60.0,
) -> Playback[T]:
    """Play a source, calling `on_offset(i)` on a thread of its own when `offsets[i]` seconds have passed.

    An offset that is None or past the end is called after the last frame, one at a time. Playing
    starts once a node subscribes and is ready; after `wait` seconds without, it raises `NotReadyError`.
    `on_start` gets the first frame's stamp as published, before any offset is called.
    """
    timed = sorted((offset, index) for index, offset in enumerate(offsets) if offset is not None)
    calls: dict[int, Future[T]] = {}
    ended = threading.Event()
    with Player(source) as player, ThreadPoolExecutor(_MAX_CALLS + 1) as pool:

        def keep_time(started: float) -> None:
            for offset, index in timed:
                if ended.wait(min(started + offset / rate - time.monotonic(), threading.TIMEOUT_MAX)):
                    return
                calls[index] = pool.submit(on_offset, index)

        player.wait_for_listeners(wait)
        frames, clock = 0, None
        try:
            for _ in player.play(rate):
                frames += 1
                if clock is None:
                    on_start(player.first_stamp_ns)
                    clock = pool.submit(keep_time, time.monotonic())
        finally:
            ended.set()
        if clock is not None:
            clock.result()
        done = {index: call.result() for index, call in calls.items()}
        results = [done[index] if index in done else on_offset(index) for index in range(len(offsets))]
        return Playback(player.first_stamp_ns, frames, results)


def parameters_of(node: str, names: Sequence[str]) -> dict[str, Any]:
    """Read a running node's parameters, as JSON's values."""
    spinner = Spinner()
    helper = helper_node(spinner, "parameters")
    client = helper.create_client(GetParameters, f"/{node.strip('/')}/get_parameters")
    spinner.start(helper)
    try:
        answered = threading.Event()
        if client.wait_for_service(_PATIENCE):
            reply = spinner.call(lambda: client.call_async(GetParameters.Request(names=list(names)))).result()
            spinner.call(lambda: reply.add_done_callback(lambda _: answered.set()))
            answered.wait(_PATIENCE)
        # A node gives no values at all if it lacks one of the names.
        if not answered.is_set() or not reply.result().values:
            raise NotReadyError(f"the node {node} does not give its parameters; is it of this release?")
        return dict(zip(names, map(parameter_value_to_python, reply.result().values), strict=True))
    finally:
        spinner.close()
