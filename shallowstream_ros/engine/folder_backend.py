"""A memory's folder, or a fleet's, as a `Backend`."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shallowstream_ros.backend import OnText
from shallowstream_ros.engine.erasing import forget_in_fleet, forget_in_memory
from shallowstream_ros.errors import ShallowStreamError
from shallowstream_ros.requests import BaseRequest, Forget, Place, Reply, Teach, Thin, Watch
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import finish
from shallowstream_ros.store.budget import Budget
from shallowstream_ros.store.database import require_memory
from shallowstream_ros.store.fleet import FleetStore, require_readable
from shallowstream_ros.store.members import is_fleet
from shallowstream_ros.store.retention import Retention
from shallowstream_ros.store.scopes import last_posed
from shallowstream_ros.store.store import Store
from shallowstream_ros.things.places import Places

if TYPE_CHECKING:
    from shallowstream_ros.engine.memory import VisualMemory
    from shallowstream_ros.index.shard import Shards

_CLOSING = 2.0
"""Seconds that closing waits for its turn. A load cannot be interrupted, and has nothing to save."""


class FolderBackend:
    """Calls take turns, from any thread. The models are loaded by the first call that needs them.

    With `writes`, the memory is still held open for reading alone, so that a node can start on it. A request
    that writes opens it for that moment.
    """

    def __init__(self, settings: Settings, writes: bool = False, shards: "Shards | None" = None) -> None:
        self._settings = settings
        self._folder = Path(settings.memory_dir).expanduser()
        self._writes = writes
        self._shards = shards
        self._memory: VisualMemory | None = None
        self._turn = threading.Lock()

    def call(
        self, request: BaseRequest[Reply], on_text: OnText | None = None, stop: threading.Event | None = None
    ) -> Reply:
        reply: Reply
        with self._turn:
            if self._writes and isinstance(request, Place | Forget | Thin):
                reply = self._without_models(request)
            elif self._writes and isinstance(request, Teach | Watch):
                reply = self._as_writer(request, stop)
            else:
                reply = self._loaded().call(request, on_text, stop)
        return reply

    def start_loading(self) -> None:
        """Load the models in the background. If that fails, the next call tries again, and says why."""

        def load() -> None:
            with self._turn, suppress(ShallowStreamError):
                self._loaded()

        threading.Thread(target=load, name="loading", daemon=True).start()

    def close(self) -> None:
        if self._turn.acquire(timeout=_CLOSING):
            memory, self._memory = self._memory, None
            self._turn.release()
            if memory:
                memory.close()

    def _loaded(self) -> "VisualMemory":
        if self._memory is None:
            require_readable(self._folder)  # before torch, which takes seconds to import

            from shallowstream_ros.engine.memory import VisualMemory

            self._memory = VisualMemory(self._settings, read_only=True, shards=self._shards)
        return self._memory

    def _as_writer(self, request: BaseRequest[Any], stop: threading.Event | None) -> Any:
        models = self._loaded().models

        from shallowstream_ros.engine.memory import VisualMemory

        with VisualMemory(self._settings, models=models) as writer:
            return writer.call(request, stop=stop)

    def _without_models(self, request: Place | Forget | Thin) -> Any:
        folder, map_frame = self._folder, self._settings.map_frame
        require_readable(folder)
        if isinstance(request, Forget):
            forget = forget_in_fleet if is_fleet(folder) else forget_in_memory
            return finish(forget(folder, request.scope, request.everything, map_frame))
        if isinstance(request, Thin):
            require_memory(folder)
            with Store(folder, read_only=False) as store:
                return finish(Retention(store).thin(Budget(store), request.max_size_mb))
        lists = not request.name.strip()
        with FleetStore(folder, scope=None) if is_fleet(folder) else Store(folder, read_only=lists) as store:
            last = last_posed(store)
            return Places(store, lambda: self._settings).apply(request, last.pose if last else None)
