"""What has gone wrong lately, on any thread, in words for the diagnostics."""

import logging
import math
import threading
import time

from shallowstream_ros.errors import ModelError, ShallowStreamError

_SHOWN = 5.0  # seconds for which a passing fault is reported

logger = logging.getLogger(__name__)


class Faults:
    """Each part of the engine has at most one fault. Any thread may note or read them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._faults: dict[str, tuple[str, float]] = {}  # the message, and when it expires

    def note(self, part: str, error: Exception, lasting: bool = False) -> None:
        """Report a fault, and log it if it is new. A lasting one stands until `clear`."""
        message = str(explain(error, part))
        with self._lock:
            known = message in self._messages()
            self._faults[part] = message, math.inf if lasting else time.monotonic() + _SHOWN
        if not known:
            logger.error("%s", message, exc_info=None if isinstance(error, ShallowStreamError) else error)

    def clear(self, part: str) -> None:
        with self._lock:
            self._faults.pop(part, None)

    def current(self) -> str:
        with self._lock:
            return "; ".join(dict.fromkeys(self._messages()))

    def _messages(self) -> list[str]:
        return [message for message, expiry in self._faults.values() if time.monotonic() < expiry]


def explain(error: Exception, part: str) -> ShallowStreamError:
    """Turn any failure into one line for a caller or the diagnostics."""
    if isinstance(error, ShallowStreamError):
        return error
    if out_of_memory(error):
        return ModelError(
            f"the model ran out of memory; free some, or lower max_evidence ({first_line(error)})"
        )
    return ModelError(f"{part} failed: {type(error).__name__}: {first_line(error)}")


def out_of_memory(error: BaseException) -> bool:
    """torch has no one type for this: a CPU's allocator and CUDA's libraries raise a plain RuntimeError."""
    signs = ("out of memory", "can't allocate memory", "ALLOC_FAILED")
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def first_line(error: BaseException) -> str:
    """Return the start of a library's error, whose message may run to many lines."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
