"""What the commands and the MCP server talk to: a folder, a fleet or a running node."""

import threading
from collections.abc import Callable
from typing import Protocol, TypeVar

import anyio
import anyio.to_thread

from shallowstream_ros.requests import BaseRequest, Reply

T = TypeVar("T")
OnText = Callable[[str], object]

_CANCELLING = 2.0
"""Seconds for which a cancelled call is waited for, so that it has ended before its backend is closed."""


class Backend(Protocol):
    def call(
        self, request: BaseRequest[Reply], on_text: OnText | None = None, stop: threading.Event | None = None
    ) -> Reply:
        """Block until the reply. `on_text` gets each new piece of an answer, and setting `stop` cancels."""

    def close(self) -> None: ...


async def in_thread(call: Callable[[threading.Event], T]) -> T:
    """Await a blocking call, and set the event that it is given if the task is cancelled."""
    stop, ended = threading.Event(), threading.Event()

    def run() -> T:
        try:
            return call(stop)
        finally:
            ended.set()

    try:
        return await anyio.to_thread.run_sync(run, abandon_on_cancel=True)
    finally:
        stop.set()
        if not ended.is_set():
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(ended.wait, _CANCELLING)
