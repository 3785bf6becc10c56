"""Work that can be paused. Model code yields between layers, so that a question can cut in."""

import threading
from collections.abc import Generator
from concurrent.futures import Future, wait
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")

Steps: TypeAlias = Generator["Future[Any] | None", None, T]
"""Yields None to let other work run, or a future to be left alone until that is done."""


def finish(steps: Steps[T]) -> T:
    """Run work to its end with nothing in between, and return its result."""
    while True:
        try:
            if awaited := next(steps):
                wait([awaited])
        except StopIteration as stop:
            result: T = stop.value
            return result


def result_of(future: "Future[T]") -> Steps[T]:
    """Wait for another thread without holding this one."""
    while not future.done():
        yield future
    return future.result()


def sleep(seconds: float) -> Steps[None]:
    woken: Future[None] = Future()
    threading.Timer(seconds, woken.set_result, [None]).start()
    return result_of(woken)
