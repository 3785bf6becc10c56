"""Lets rclpy's coroutines wait for work on the anyio loop."""

from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import anyio
from anyio.from_thread import BlockingPortal
from rclpy.executors import Executor
from rclpy.task import Future as RosFuture

from shallowstream_ros.errors import CancelledError

T = TypeVar("T")


class Bridge:
    """Call `start` and `wait` on the executor's thread. Neither waits for the work itself there."""

    def __init__(self, portal: BlockingPortal, executor: Executor) -> None:
        self._portal = portal
        self._executor = executor
        self._jobs: set[Future[Any]] = set()

    def start(self, work: Callable[[], Awaitable[T]]) -> "Future[T]":
        """Start work on the anyio loop. Cancelling the future cancels the work."""
        return self._portal.start_task_soon(work)

    async def wait(self, job: "Future[T]") -> T:
        """Give the executor back until the job ends. asyncio's own awaitables do not work there."""
        ended = RosFuture(executor=self._executor)

        def wake(_: object) -> None:
            ended.set_result(None)
            self._executor.wake()

        self._jobs.add(job)
        job.add_done_callback(wake)
        try:
            await ended
        finally:
            self._jobs.discard(job)
        if job.cancelled():
            raise CancelledError("the request was cancelled")
        return job.result()

    def cancel_all(self) -> None:
        """Cancel every job that is being waited for."""
        for job in list(self._jobs):
            job.cancel()

    async def drain(self) -> None:
        """Wait, on the anyio loop, until the executor has picked up every ended job."""
        with anyio.move_on_after(1):
            while self._jobs:
                await anyio.sleep(0.01)
