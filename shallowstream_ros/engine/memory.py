"""VisualMemory: index frames, then search them and ask about them."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

from shallowstream_ros.engine.engine import Engine
from shallowstream_ros.engine.focusing import focus_on
from shallowstream_ros.engine.folder import Folder
from shallowstream_ros.engine.loaded import LoadedModels
from shallowstream_ros.engine.loop import Job
from shallowstream_ros.engine.shared import Shared
from shallowstream_ros.errors import CancelledError, StoreError, TimedOutError
from shallowstream_ros.index.shard import Shards
from shallowstream_ros.requests import (
    BaseRequest,
    Changes,
    Find,
    Forget,
    Place,
    Query,
    Reply,
    Scope,
    Search,
    Teach,
    Thin,
    Things,
    Watch,
)
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import Steps, T
from shallowstream_ros.store.fleet import FleetStore
from shallowstream_ros.types import (
    Alert,
    Answer,
    Change,
    ChangesResult,
    FindResult,
    Frame,
    IndexReport,
    MemoryInfo,
    NamedPlace,
    SearchResult,
    Thing,
    ThingsResult,
)


class VisualMemory:
    """A visual memory. Every method blocks, and one thread may use it at a time.

    The methods are public. Each runs the engine's loop on the calling thread until its work is done. The
    attributes, but for `models`, are for the benchmarks, and may change between releases.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        read_only: bool = False,
        shards: Shards | None = None,
        models: LoadedModels | None = None,
    ) -> None:
        """Open or make the memory in `settings.memory_dir`, and load its model.

        One process may write a memory, while any number open it `read_only`. A folder of memories opens as
        one, a fleet, whose indexes `shards` can hold elsewhere. With another memory's `models`, none is
        loaded; memories that share models must index one after the other.
        """
        self.shared = Shared(settings or Settings(), live=False, shards=shards)
        with ExitStack() as stack:
            folder = stack.enter_context(closing(Folder(self.shared, read_only)))
            lent = models.lend_to(folder.store) if models else None
            self.engine = stack.enter_context(closing(Engine(self.shared, folder, lent)))
            self.models = models or LoadedModels(self.engine.parts.models, folder.store)
            """What it has loaded, for the next memory to be opened with. They outlast `close`."""
            self._resources = stack.pop_all()

    def __enter__(self) -> "VisualMemory":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def index(self, frames: Iterable[Frame], source: str = "", *, more: bool = False) -> IndexReport:
        """Index frames in order, dropping none. Reading and decoding overlap the model.

        `source` is the fingerprint of a recording that `frames` starts to read: what an earlier call
        indexed of it is passed over. Without it, the frames follow on from those of the last call.
        `more` says that a next call will follow on, so a blurred frame goes on waiting for a sharper one.
        """
        intake, loop, start = self.shared.intake, self.engine.loop, time.perf_counter()
        if source:
            store = self.engine.parts.store
            intake.begin(source, store.progress(source), store.has_read)
            self.engine.parts.timeline.resume()
            for encoder in self.engine.parts.models.encoders:
                encoder.forget()
        before, stop = intake.health(), threading.Event()
        with ThreadPoolExecutor(1, "picking") as pool:
            reading = pool.submit(self.shared.picking.read, frames, self.shared.settings, stop, not more)
            reading.add_done_callback(lambda _: loop.wake.set())
            try:
                loop.run(lambda: reading.done() and not loop.busy(), strict=True)
            except BaseException:
                self._note_interruption()
                raise
            finally:
                stop.set()
                loop.abandon_lanes()
        self._catch_up()
        reading.result()
        if digests := intake.digests():
            self.engine.parts.store.note_read(digests)

        def added(count: str) -> int:
            now = sum(getattr(camera, count) for camera in intake.health().values())
            return int(now - sum(getattr(camera, count) for camera in before.values()))

        seconds = time.perf_counter() - start
        return IndexReport(added("received"), added("skipped"), added("rejected"), added("indexed"), seconds)

    def call(
        self,
        request: BaseRequest[Reply],
        on_text: Callable[[str], object] | None = None,
        stop: threading.Event | None = None,
    ) -> Reply:
        """Serve any request, as a `Backend` does."""

        def progress(stage: str, text: str) -> None:
            if text and on_text:
                on_text(text)

        loop, parts, stop = self.engine.loop, self.engine.parts, stop or threading.Event()
        if isinstance(parts.store, FleetStore):  # this is a part of opening it, which has no time-out
            self._serve(loop.quick, focus_on(request, parts.store, parts), math.inf, stop)
        jobs, steps = self.engine.job_for(request, progress)
        # Nothing runs between calls, so erasing that was cut short would stay unfinished.
        timeout = math.inf if jobs is loop.forgetting else request.timeout or self.shared.settings.timeout
        reply: Reply = self._serve(jobs, steps, timeout, stop)
        return reply

    def ask(self, question: str | Query, on_text: Callable[[str], None] | None = None) -> Answer:
        """Answer a question. `on_text` gets each new piece of the answer as it is made."""
        return self.call(question if isinstance(question, Query) else Query(question), on_text)

    def search(self, text: str | Search) -> SearchResult:
        """Find frames by text, time and place, without running the full model."""
        return self.call(text if isinstance(text, Search) else Search(text))

    def find(self, thing: str | Find) -> FindResult:
        """Find the sightings of a thing. With none, `verdict` tells "not seen" from "cannot tell"."""
        return self.call(thing if isinstance(thing, Find) else Find(thing))

    def things(self, text: str | Things = "") -> ThingsResult:
        """List the things that are still there, or those of them that a text names."""
        return self.call(text if isinstance(text, Things) else Things(text))

    def changes(
        self, changes: Changes | None = None, on_change: Callable[[Change], None] | None = None
    ) -> ChangesResult:
        """List what has changed since the round before this. From now on `on_change` gets each new change."""
        if on_change:
            self.shared.on_change = on_change
        return self.call(changes or Changes())

    def teach(self, teach: Teach) -> Thing:
        """Name a thing, add a note to it or reject a name for it, and return it as it now is."""
        return self.call(teach)

    def place(self, place: str | Place = "") -> list[NamedPlace]:
        """Name or remove a place, and list them all. Plain text names where the robot is; none lists."""
        return self.call(place if isinstance(place, Place) else Place(place))

    def forget(self, scope: Scope | None = None, everything: bool = False) -> int:
        """Erase what a scope covers, from search and from the disk. Returns the number of keyframes."""
        return self.call(Forget(scope or Scope(), everything))

    def thin(self, max_size_mb: float) -> int:
        """Lower the size budget, and give up old history until it fits. Returns the number of keyframes."""
        return self.call(Thin(max_size_mb))

    def watch(
        self, watch: Watch | None = None, on_alert: Callable[[Alert], None] | None = None
    ) -> list[Alert]:
        """Add, replace or remove a watch, and list them all. From now on `on_alert` gets every change."""
        if on_alert:
            self.shared.on_alert = on_alert
        self.call(watch or Watch())
        if self.engine.parts.watcher.busy:
            self._catch_up()
        return self.engine.parts.watcher.apply(Watch())

    def info(self) -> MemoryInfo:
        self.engine.parts.store.refresh()
        return self.engine.parts.store.info()

    def _serve(self, jobs: deque[Job], steps: Steps[T], timeout: float, stop: threading.Event) -> T:
        job, deadline = Job(steps), time.monotonic() + timeout
        jobs.append(job)
        try:
            self.engine.loop.run(lambda: job.future.done() or stop.is_set() or time.monotonic() > deadline)
        finally:
            if job in jobs:
                jobs.remove(job)
                steps.close()
        if job.future.done():
            result: T = job.future.result()
            return result
        if stop.is_set():
            raise CancelledError("the request was cancelled")
        raise TimedOutError(f"the request took more than {timeout:g} s")

    def _note_interruption(self) -> None:
        """Leave a gap where a recording's indexing stopped, so that no reply takes it for whole."""
        if self.shared.intake.times()[0].recording:
            self.shared.intake.note_interruption()
            with suppress(StoreError):
                self.engine.parts.timeline.update()

    def _catch_up(self) -> None:
        self.engine.background.chores_now()
        self.engine.loop.run(lambda: not self.engine.loop.busy(), strict=True)
