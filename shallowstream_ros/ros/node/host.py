"""Runs the engine on the anyio loop, from the node's configuration to its cleanup."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

import anyio

from shallowstream_ros.engine import heap
from shallowstream_ros.engine.live import Scheduler
from shallowstream_ros.errors import NotReadyError
from shallowstream_ros.ros.node.bridge import Bridge
from shallowstream_ros.settings import Settings
from shallowstream_ros.types import Alert


class EngineHost:
    """Make it on the anyio loop, and start and stop it on the executor's thread."""

    def __init__(self, bridge: Bridge, on_crash: Callable[[Exception], None]) -> None:
        self.scheduler: Scheduler | None = None
        self._bridge = bridge
        self._on_crash = on_crash
        self._job: Future[None] | None = None
        self._turn = anyio.Lock()
        self._ended = threading.Event()
        self._ended.set()

    def require(self) -> Scheduler:
        if self.scheduler is None:
            raise NotReadyError("the node is not configured")
        return self.scheduler

    def start(self, settings: Settings, on_alert: Callable[[Alert], None]) -> None:
        """Begin loading the model, with indexing paused."""
        self.scheduler = Scheduler(settings, on_alert)
        self.scheduler.pause()
        self._ended = threading.Event()
        self._job = self._bridge.start(partial(self._run, self.scheduler, self._ended))

    def stop(self) -> None:
        """Cancel the requests in hand, and begin closing the memory and freeing the model."""
        self._bridge.cancel_all()
        if self._job is not None:
            self._job.cancel()
        self.scheduler = self._job = None

    def wait(self, seconds: float) -> None:
        """Wait, for so long at most, until the engine has ended."""
        self._ended.wait(seconds)

    async def _run(self, scheduler: Scheduler, ended: threading.Event) -> None:
        try:
            # A memory has one writer, so an engine that is still closing goes first.
            async with self._turn:
                await scheduler.run()
        except Exception as error:
            self._on_crash(error)
        finally:
            heap.trim()
            ended.set()
