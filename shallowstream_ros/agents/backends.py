"""What the tools talk to: a running node's client, or a memory folder made to look like one."""

import asyncio
from contextlib import suppress
from typing import Protocol

from shallowstream_ros.engine.live import LiveMemory
from shallowstream_ros.requests import Query, Search
from shallowstream_ros.settings import Settings
from shallowstream_ros.types import Answer, SearchResult


class Backend(Protocol):
    async def __aenter__(self) -> object: ...

    async def __aexit__(self, *exception: object) -> None: ...

    async def ask(self, query: Query, /) -> Answer: ...

    async def search(self, search: Search, /) -> SearchResult: ...


class Folder:
    """Entering starts to load the model. Calls wait for that, and for their turn, and are never told BUSY."""

    def __init__(self, settings: Settings) -> None:
        self.memory = LiveMemory(settings, read_only=True)
        self._turn = asyncio.Lock()

    async def __aenter__(self) -> "Folder":
        self._running = asyncio.create_task(self.memory.run())
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._running.cancel()
        with suppress(asyncio.CancelledError):
            await self._running

    async def ask(self, query: Query) -> Answer:
        async with self._turn:
            await self.memory.loaded()
            return await self.memory.ask(query)

    async def search(self, search: Search) -> SearchResult:
        async with self._turn:
            await self.memory.loaded()
            return await self.memory.search(search)
