"""Runs the engine on the anyio loop, from the node's configuration to its cleanup."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

import anyio

from shallowstream_ros.engine import heap
from shallowstream_ros.engine.live import LiveMemory
from shallowstream_ros.errors import NotReadyError
from shallowstream_ros.ros.node.bridge import Bridge


class EngineHost:
    """Make it on the anyio loop, and start and stop it on the executor's thread."""

    def __init__(self, bridge: Bridge, on_crash: Callable[[Exception], None]) -> None:
        self.memory: LiveMemory | None = None
        self._bridge = bridge
        self._on_crash = on_crash
        self._job: Future[None] | None = None
        self._turn = anyio.Lock()
        self._ended = threading.Event()
        self._ended.set()

    def require(self) -> LiveMemory:
        if self.memory is None:
            raise NotReadyError("the node is not configured")
        return self.memory

    def start(self, memory: LiveMemory) -> None:
        """Begin loading the model, with indexing paused."""
        self.memory = memory
        self.memory.pause()
        self._ended = threading.Event()
        self._job = self._bridge.start(partial(self._run, self.memory, self._ended))

    def stop(self) -> None:
        """Cancel the requests in hand, and begin closing the memory and freeing the model."""
        self._bridge.cancel_all()
        if self._job is not None:
            self._job.cancel()
        self.memory = self._job = None

    def wait(self, seconds: float) -> None:
        """Wait, for so long at most, until the engine has ended."""
        self._ended.wait(seconds)

    async def _run(self, memory: LiveMemory, ended: threading.Event) -> None:
        try:
            # A memory has one writer, so an engine that is still closing goes first.
            async with self._turn:
                await memory.run()
        except Exception as error:
            self._on_crash(error)
        finally:
            heap.trim()
            ended.set()
