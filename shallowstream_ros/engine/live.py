"""Drives the engine on threads of its own: frames come from any thread, and requests from an anyio loop."""

import asyncio
import gc
import sys
import threading
from collections import deque
from contextlib import closing
from typing import TYPE_CHECKING, Literal

import anyio
import psutil

from shallowstream_ros.engine.health import Health
from shallowstream_ros.engine.loop import Job
from shallowstream_ros.engine.shared import NodeClock, Shared
from shallowstream_ros.errors import BusyError, NotReadyError, ShallowStreamError, TimedOutError
from shallowstream_ros.faults import explain
from shallowstream_ros.requests import BaseRequest, Reply
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import Steps, T
from shallowstream_ros.types import Evidence, Frame, Pose

if TYPE_CHECKING:
    from shallowstream_ros.engine.engine import Engine
    from shallowstream_ros.engine.folder import Folder
    from shallowstream_ros.ingest.keeper import Keeper
    from shallowstream_ros.questions.request import Progress

_FIRST_RETRY = 2.0
_LAST_RETRY = 30.0
_TICK = 0.25
_LOADING = "loading the model"


class LiveMemory:
    """Its plain methods are for any thread, and never block. `on_progress` is called on the model's."""

    def __init__(self, settings: Settings, clock: NodeClock | None = None) -> None:
        self.shared = Shared(settings, live=True, clock=clock)
        self._stop = threading.Event()
        self._load_fault = ""
        self._engine: Engine | None = None
        self._keeper: Keeper | None = None  # the picking thread's, while the models load
        self._keeper_lock = threading.Lock()

    async def run(self) -> None:
        """Load the model, trying again while that fails, and work until cancelled."""
        picking = threading.Thread(target=self._pick, name="picking", daemon=True)
        model = threading.Thread(target=self._work, name="model", daemon=True)
        picking.start()
        model.start()
        try:
            await anyio.sleep_forever()
        finally:
            loaded = self._engine is not None
            for event in (self._stop, self.shared.intake.to_pick, self.shared.intake.to_index):
                event.set()
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(picking.join)
                # A download or a load cannot be interrupted. Its thread tidies up by itself afterwards.
                if loaded:
                    await anyio.to_thread.run_sync(model.join)

    def offer(self, frame: Frame) -> None:
        shared = self.shared
        if not shared.paused:
            steady_ns = shared.clock()[1] if shared.clock else 0
            settings = shared.settings
            shared.intake.offer(frame, settings.rotation_of(frame.camera), steady_ns, settings.map_id)

    def update(self, settings: Settings) -> None:
        """Take new values of the settings that can change while running."""
        self.shared.settings = settings

    def pause(self) -> None:
        """Stop indexing. Requests are still served."""
        self.shared.paused = True

    def resume(self) -> None:
        self.shared.paused = False
        self.shared.intake.to_index.set()

    def health(self) -> Health:
        shared, engine = self.shared, self._engine
        state: Literal["loading", "ready", "failed"] = "failed" if self._load_fault else "loading"
        return Health(
            state="ready" if engine else state,
            fault=shared.faults.current(),
            warning=engine.parts.models.warning if engine else "",
            device=str(engine.parts.models.compute.device) if engine else "",
            cameras=shared.intake.health(),
            stages=shared.metrics.percentiles(),
            memory=engine.parts.info if engine else None,
            keeps_things=bool(engine and engine.parts.models.names),
            has_detector=bool(engine and engine.parts.models.detector),
            damaged=engine.parts.store.damaged if engine else (),
            watches=engine.parts.watcher.counts() if engine else {},
            requests=len(engine.loop.jobs()) if engine else 0,
            resident_bytes=psutil.Process().memory_info().rss,
            device_bytes=engine.parts.models.compute.bytes_in_use() if engine else 0,
        )

    async def call(self, request: BaseRequest[Reply], on_progress: "Progress | None" = None) -> Reply:
        """Serve a request. Cancelling the call frees the model at the end of the layer that it is on."""
        jobs, steps = self._ready().job_for(request, on_progress or (lambda stage, text: None))
        reply: Reply = await self._serve(jobs, steps, request.timeout)
        return reply

    async def posed(self, limit: int) -> list[Evidence]:
        engine = self._ready()
        return await self._serve(engine.loop.quick, engine.posed(limit))

    async def placed_things(self, limit: int) -> list[tuple[str, Pose]]:
        engine = self._ready()
        return await self._serve(engine.loop.quick, engine.placed_things(limit))

    def _ready(self) -> "Engine":
        if (engine := self._engine) is None or self._stop.is_set():
            raise NotReadyError(self._load_fault or "the model is still loading; try again shortly")
        return engine

    async def _serve(self, jobs: deque[Job], steps: Steps[T], timeout: float = 0.0) -> T:
        settings, job = self.shared.settings, Job(steps)
        if sum(not waiting.future.done() for waiting in jobs.copy()) >= settings.max_requests:
            raise BusyError(f"{settings.max_requests} requests are in hand already; try again shortly")
        jobs.append(job)
        self.shared.intake.to_index.set()
        with anyio.move_on_after(timeout or settings.timeout):
            try:
                result: T = await asyncio.wrap_future(job.future)
            except ShallowStreamError:
                raise
            except Exception as error:
                raise explain(error, "the model") from error
            return result
        raise TimedOutError(f"the request took more than {timeout or settings.timeout:g} s")

    def _pick(self) -> None:
        shared = self.shared
        while not self._stop.is_set():
            shared.intake.to_pick.clear()
            try:
                picked = shared.picking.step(shared.settings)
                if picked:
                    shared.picking.look_up_poses()
            except Exception as error:
                shared.faults.note("picking keyframes", error)
                picked = False
            self._keep(shared.settings.queue_length // 2)  # which leaves room for the model's slow start
            if not picked:
                shared.intake.to_pick.wait(_TICK)
        self._keep(0)

    def _keep(self, leaving: int) -> None:
        """While there is no model, move waiting keyframes to the disk."""
        with self._keeper_lock:
            try:
                if self._keeper:
                    self._keeper.keep(leaving, self.shared.settings)
            except Exception as error:
                self.shared.faults.note("keeping frames", error)

    def _hand_over(self, keeper: "Keeper | None") -> None:
        with self._keeper_lock:
            self._keeper = keeper

    def _work(self) -> None:
        delay = _FIRST_RETRY
        folder: Folder | None = None
        while not self._stop.is_set():
            try:
                folder = folder or self._open()
                self._load_and_run(folder)
            except Exception as error:
                self.shared.faults.note(_LOADING, error, lasting=True)
                self._load_fault = str(explain(error, _LOADING))
            gc.collect()
            if torch := sys.modules.get("torch"):
                torch.cuda.empty_cache()
            self._stop.wait(delay)
            delay = min(2 * delay, _LAST_RETRY)
        self._keep(0)
        self._hand_over(None)
        if folder:
            folder.close()

    def _open(self) -> "Folder":
        # Imported here, since torch takes seconds to import and the node should be up before then.
        from shallowstream_ros.engine.folder import Folder

        folder = Folder(self.shared, read_only=False)
        self._hand_over(folder.keeper)
        return folder

    def _load_and_run(self, folder: "Folder") -> None:
        from shallowstream_ros.engine.engine import Engine

        try:
            with closing(Engine(self.shared, folder)) as engine:
                self._hand_over(None)
                self._run(engine)
        finally:
            self._hand_over(folder.keeper)

    def _run(self, engine: "Engine") -> None:
        self.shared.faults.clear(_LOADING)
        self._engine = engine
        self._load_fault = ""
        try:
            engine.loop.run(self._stop.is_set)
        finally:
            self._engine = None
            for job in engine.loop.jobs():
                job.fail(NotReadyError("the model was unloaded"))
