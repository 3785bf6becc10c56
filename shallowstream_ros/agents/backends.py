"""What the tools talk to: a running node's client, or a memory folder made to look like one."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TYPE_CHECKING, Protocol, TypeVar

from shallowstream_ros.errors import ShallowStreamError
from shallowstream_ros.requests import Query, Search
from shallowstream_ros.types import Answer, SearchResult

if TYPE_CHECKING:
    from shallowstream_ros.engine.memory import VisualMemory

T = TypeVar("T")

_log = logging.getLogger(__name__)


class Backend(Protocol):
    async def __aenter__(self) -> object: ...

    async def __aexit__(self, *exception: object) -> None: ...

    async def ask(self, query: Query, /) -> Answer: ...

    async def search(self, search: Search, /) -> SearchResult: ...


class Folder:
    """A memory on a thread of its own. Entering starts to load the model, and requests queue behind that."""

    def __init__(self, open_memory: Callable[[], "VisualMemory"]) -> None:
        self._open_memory = open_memory
        self._memory: VisualMemory | None = None
        self._thread = ThreadPoolExecutor(1, "memory")

    async def __aenter__(self) -> "Folder":
        self._thread.submit(self._warm_up)
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._thread.shutdown(cancel_futures=True)
        if self._memory:
            self._memory.close()

    async def ask(self, query: Query) -> Answer:
        """Cancelling this drops a waiting question, and ends a running one at its next word."""
        abandoned = threading.Event()

        def on_text(_: str) -> None:
            if abandoned.is_set():
                raise CancelledError

        try:
            return await self._call(lambda memory: memory.ask(query, on_text))
        finally:
            abandoned.set()

    async def search(self, search: Search) -> SearchResult:
        return await self._call(lambda memory: memory.search(search))

    async def _call(self, request: Callable[["VisualMemory"], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(lambda: request(self._opened())))

    def _opened(self) -> "VisualMemory":
        """After a failure each request tries again, so mending the cause needs no restart."""
        if self._memory is None:
            self._memory = self._open_memory()
        return self._memory

    def _warm_up(self) -> None:
        try:
            self._opened()
        except ShallowStreamError as error:
            _log.warning("%s", error)
