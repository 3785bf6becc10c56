"""Cuts off an answer that has begun to repeat itself, as a small model's often does."""

from collections.abc import Callable
from contextlib import suppress

from shallowstream_ros.steps import Steps, T

_LONGEST_REPEAT = 12  # pieces; a phrase that a sentence uses twice is shorter


class _LoopingError(Exception):
    pass


class _Guard:
    """Holds pieces back for as long as each pair of them has come before, and lets them go at a new pair."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._pairs: set[tuple[str, str]] = set()
        self._held: list[str] = []

    def add(self, piece: str) -> None:
        if self._held and (pair := (self._held[-1], piece)) not in self._pairs:
            self._pairs.add(pair)
            self.release()
        self._held.append(piece)
        if len(self._held) > _LONGEST_REPEAT:
            raise _LoopingError

    def release(self) -> None:
        for piece in self._held:
            self._on_text(piece)
        self._held.clear()


def without_loops(
    generate: Callable[[Callable[[str], None]], Steps[T]], on_text: Callable[[str], None]
) -> Steps[T | None]:
    """Run `generate`, which is given where to send its pieces, and pass on all of them up to any loop.

    Returns what it returns, or None if it looped.
    """
    guard = _Guard(on_text)
    with suppress(_LoopingError):
        result = yield from generate(guard.add)
        guard.release()
        return result
    return None
