"""Runs a VisualMemory on live input: frames from any thread, requests from an anyio loop."""

import asyncio
import gc
import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

import anyio
import psutil

from shallowstream_ros.engine.health import Health
from shallowstream_ros.engine.loop import Job, Worker, explain
from shallowstream_ros.errors import BusyError, NotReadyError, TimedOutError
from shallowstream_ros.ingest.intake import Intake
from shallowstream_ros.requests import Query, Scope, Search, Watch
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import Steps, T
from shallowstream_ros.types import Alert, Answer, Evidence, Frame, SearchResult

if TYPE_CHECKING:
    from shallowstream_ros.engine.memory import VisualMemory

_FIRST_RETRY = 2.0
_LAST_RETRY = 30.0

logger = logging.getLogger(__name__)


class Scheduler:
    """`offer`, `health`, `update`, `pause` and `resume` are for any thread, and never block.

    `on_alert` and `on_progress` are called on the model's thread.
    """

    def __init__(self, settings: Settings, on_alert: Callable[[Alert], None] | None = None) -> None:
        self._intake = Intake(settings)
        self._on_alert = on_alert
        self._stop = threading.Event()
        self._paused = False
        self._load_fault = ""
        self._loaded: tuple[VisualMemory, Worker] | None = None

    async def run(self) -> None:
        """Load the model, trying again while that fails, and work until cancelled."""
        gate = threading.Thread(target=self._gate, name="gate", daemon=True)
        model = threading.Thread(target=self._work, name="model", daemon=True)
        gate.start()
        model.start()
        try:
            await anyio.sleep_forever()
        finally:
            loaded = self._loaded is not None
            self._stop.set()
            self._intake.wake()
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(gate.join)
                # A download or a load cannot be interrupted. Its thread tidies up by itself afterwards.
                if loaded:
                    await anyio.to_thread.run_sync(model.join)

    def offer(self, frame: Frame) -> None:
        if not self._paused:
            self._intake.offer(frame)

    def update(self, settings: Settings) -> None:
        """Take new values of the settings that can change while running."""
        self._intake.settings = settings

    def pause(self) -> None:
        """Stop indexing. Requests are still served."""
        self._paused = True

    def resume(self) -> None:
        self._paused = False
        self._intake.wake()

    def health(self) -> Health:
        state: Literal["loading", "ready", "failed"] = "failed" if self._load_fault else "loading"
        fault, device, info, requests, device_bytes = self._load_fault, "", None, 0, 0
        if loaded := self._loaded:
            memory, worker = loaded
            state, fault, info, requests = (
                "ready",
                worker.fault,
                worker.info,
                len(worker.quick) + len(worker.questions),
            )
            device = str(memory.backbone.decoder.compute.device)
            device_bytes = memory.backbone.decoder.compute.bytes_in_use()
        cameras, stages = self._intake.health(), self._intake.metrics.percentiles()
        resident = psutil.Process().memory_info().rss
        return Health(state, fault, device, cameras, stages, info, requests, resident, device_bytes)

    async def ask(self, query: Query, on_progress: Callable[[str, str], None] | None = None) -> Answer:
        """Answer a question. Cancelling the call frees the model at the end of the layer that it is on."""
        memory, worker = self._ready()
        steps = memory.responder.ask(query, time.monotonic(), on_progress or (lambda stage, text: None))
        return await self._submit(worker.questions, steps, query.timeout)

    async def search(self, search: Search) -> SearchResult:
        memory, worker = self._ready()
        return await self._submit(worker.quick, memory.responder.search(search, time.monotonic()))

    async def forget(self, scope: Scope, everything: bool = False) -> int:
        memory, worker = self._ready()

        def erase() -> int:
            removed = memory.forget(scope, everything)
            worker.info = memory.info()
            return removed

        return await self._submit(worker.quick, _at_once(erase))

    async def watch(self, watch: Watch) -> list[Alert]:
        memory, worker = self._ready()
        return await self._submit(worker.quick, _at_once(lambda: memory.watcher.apply(watch)))

    async def places(self, limit: int) -> list[Evidence]:
        """Return up to `limit` keyframes that have a pose, spread over the memory."""
        memory, worker = self._ready()
        map_frame = self._intake.settings.map_frame
        return await self._submit(
            worker.quick, _at_once(lambda: memory.history.store.places(limit, map_frame))
        )

    def _ready(self) -> tuple["VisualMemory", Worker]:
        if (loaded := self._loaded) is None or self._stop.is_set():
            raise NotReadyError(self._load_fault or "the model is still loading; try again shortly")
        return loaded

    async def _submit(self, jobs: deque[Job], steps: Steps[T], timeout: float = 0.0) -> T:
        settings, job = self._intake.settings, Job(steps)
        if sum(not waiting.future.done() for waiting in jobs.copy()) >= settings.max_requests:
            raise BusyError(f"{settings.max_requests} requests are in hand already; try again shortly")
        jobs.append(job)
        self._intake.wake()
        with anyio.move_on_after(timeout or settings.timeout):
            result: T = await asyncio.wrap_future(job.future)
            return result
        raise TimedOutError(f"the request took more than {timeout or settings.timeout:g} s")

    def _gate(self) -> None:
        while not self._stop.is_set():
            if not self._intake.gate():
                self._intake.release(everything=False)
                self._intake.wait_for(lambda: self._stop.is_set() or self._intake.arrived(), 0.25)

    def _work(self) -> None:
        delay = _FIRST_RETRY
        while not self._stop.is_set():
            try:
                self._serve()
            except Exception as error:
                if (fault := str(explain(error))) != self._load_fault:
                    logger.error("%s", fault)
                self._load_fault = fault
            gc.collect()
            if torch := sys.modules.get("torch"):
                torch.cuda.empty_cache()
            self._stop.wait(delay)
            delay = min(2 * delay, _LAST_RETRY)

    def _serve(self) -> None:
        # Imported here, since torch takes seconds to import and the node should be up before then.
        from shallowstream_ros.engine.memory import VisualMemory

        with VisualMemory(self._intake.settings, _intake=self._intake) as memory:
            if self._on_alert:
                memory.watcher.on_alert = self._on_alert
            worker = Worker(memory, lambda: self._paused)
            self._loaded, self._load_fault = (memory, worker), ""
            try:
                worker.run(self._stop.is_set)
            finally:
                self._loaded = None
                worker.refuse_waiting()


def _at_once(work: Callable[[], T]) -> Steps[T]:
    yield
    return work()
