"""A line on what each scene shows. It is made once, since it costs a full pass of the answerer."""

from contextlib import suppress
from functools import partial

from cachetools import LRUCache

from shallowstream_ros.answerers.answerer import Answerer
from shallowstream_ros.answerers.repetition import without_loops
from shallowstream_ros.errors import StoreError
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Evidence

_MOST_TOKENS = 32
_MOST_UNSAVED = 1024


class Descriptions:
    """They are kept in the memory, or until exit if that cannot be written, or if they were cut off."""

    def __init__(self, store: Store, answerer: Answerer) -> None:
        self._store = store
        self._answerer = answerer
        self._unsaved: LRUCache[int, str] = LRUCache(_MOST_UNSAVED)

    def of(self, frame: Evidence) -> Steps[str]:
        stored = self._store.blobs("descriptions", [frame.id]).get(frame.id, b"").decode(errors="replace")
        if description := stored or self._unsaved.get(frame.id):
            return description
        if not (yield from self._answerer.load([frame])):
            return "(its picture is damaged)"
        pieces: list[str] = []
        generate = partial(self._answerer.generate, [frame], "What is in this picture?", _MOST_TOKENS)
        written = yield from without_loops(generate, pieces.append)
        description = self._unsaved[frame.id] = " ".join("".join(pieces).split())
        if written and written.whole:
            with suppress(StoreError):
                self._store.attach(frame.id, {"descriptions": description.encode()})
        return description

    def forget(self) -> None:
        self._unsaved.clear()
