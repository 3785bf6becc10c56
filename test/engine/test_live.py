"""Live scheduling and faults. Tests wait for states, never for durations."""

import resource
import shutil
import signal
from contextlib import asynccontextmanager

import anyio
import pytest
import torch
from footage import at, changing

from shallowstream_ros import Query, Retrieval, Scope, Search, Settings
from shallowstream_ros.engine.live import Scheduler
from shallowstream_ros.errors import BusyError, ModelError, NotReadyError, TimedOutError
from shallowstream_ros.model.siglip import SiglipTower

pytestmark = pytest.mark.anyio

LONG = Query("Describe it", retrieval=Retrieval.NEVER, max_tokens=1000)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def running(model, ready=True, **settings):
    values = {"model": str(model), "device": "cpu", "max_tokens": 4, "queue_length": 256, **settings}
    scheduler = Scheduler(Settings(**values))
    async with anyio.create_task_group() as group:
        group.start_soon(scheduler.run)
        if ready:
            await until(scheduler, lambda health: health.state == "ready")
        yield scheduler
        group.cancel_scope.cancel()


async def until(scheduler, condition):
    with anyio.fail_after(60):
        while not condition(health := scheduler.health()):
            await anyio.sleep(0.01)
    return health


async def index(scheduler, frames):
    for frame in frames:
        scheduler.offer(frame)
    return await until(scheduler, lambda health: not any(camera.queued for camera in health.cameras.values()))


@pytest.fixture
def slow_tower(monkeypatch):
    """Makes the real tower pause without end, until the list is emptied."""
    encode, stuck = SiglipTower.encode, [True]

    def stalling(*arguments):
        while stuck:
            yield
        return (yield from encode(*arguments))

    return stuck, lambda: monkeypatch.setattr(SiglipTower, "encode", stalling)


async def test_a_question_does_not_wait_behind_the_frame_queue(tiny_model, slow_tower):
    stuck, stall = slow_tower
    async with running(tiny_model) as scheduler:
        await index(scheduler, changing(2))
        stall()
        for frame in changing(5, first=2):
            scheduler.offer(frame)
        assert (await scheduler.ask(Query("What was it?", scope=Scope(ids=[1])))).evidence[0].id == 1
        assert len((await scheduler.search(Search("mug"))).evidence) == 2
        assert scheduler.health().cameras["/front"].queued == 5
        stuck.clear()
        assert (await index(scheduler, [])).cameras["/front"].indexed == 7


async def test_a_flood_gets_busy_and_indexing_keeps_its_share(tiny_model):
    async def keep_asking():
        while True:
            await scheduler.ask(LONG)

    async with running(tiny_model, max_requests=3) as scheduler, anyio.create_task_group() as flood:
        await index(scheduler, changing(1))
        for _ in range(3):
            flood.start_soon(keep_asking)
        await anyio.wait_all_tasks_blocked()
        with pytest.raises(BusyError, match="3 requests"):
            await scheduler.ask(LONG)
        assert (await index(scheduler, changing(3, first=1))).cameras["/front"].indexed == 4
        flood.cancel_scope.cancel()


async def test_a_timed_out_question_frees_the_model(tiny_model, slow_tower):
    async with running(tiny_model) as scheduler:
        await index(scheduler, [at(0, 0), at(0.5, 1)])
        slow_tower[1]()
        with pytest.raises(TimedOutError, match=r"0\.05 s"):
            await scheduler.ask(Query("Now?", retrieval=Retrieval.NEVER, timeout=0.05))
        assert (await scheduler.ask(Query("Then?", scope=Scope(ids=[1])))).text


async def test_forgetting_takes_the_waiting_frames_too(tiny_model, slow_tower):
    stuck, stall = slow_tower
    async with running(tiny_model) as scheduler:
        await index(scheduler, changing(1))
        stall()
        for frame in changing(3, first=1):
            scheduler.offer(frame)
        await until(scheduler, lambda _: scheduler._intake.waiting() == 2 and not scheduler._intake.arrived())
        await anyio.sleep(0.1)
        assert await scheduler.forget(Scope(), everything=True) == 1
        stuck.clear()
        health = await index(scheduler, [])
        assert (health.cameras["/front"].dropped, health.cameras["/front"].indexed) == (3, 1)


async def test_out_of_memory_is_reported_and_loses_nothing(tiny_model, monkeypatch):
    async with running(tiny_model) as scheduler:
        await index(scheduler, changing(1))
        with monkeypatch.context() as patch:
            patch.setattr(SiglipTower, "encode", lambda *_: torch.empty(2**60, dtype=torch.uint8))
            scheduler.offer(at(1, 1))
            assert "ran out of memory" in (await until(scheduler, lambda health: health.fault)).fault
            with pytest.raises(ModelError, match="ran out of memory"):
                await scheduler.ask(Query("Now?", retrieval=Retrieval.NEVER))
        assert (await index(scheduler, [])).cameras["/front"].indexed == 2


async def test_a_full_disk_is_reported_and_loses_nothing(tiny_model, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    async with running(tiny_model, memory_dir=str(tmp_path)) as scheduler:
        await index(scheduler, changing(2))
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, limits[1]))  # the kernel now refuses the writes
        try:
            for frame in changing(6, first=2):
                scheduler.offer(frame)
            health = await until(scheduler, lambda health: health.fault)
            found = await scheduler.search(Search("mug"))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)
        assert f"cannot use the memory in {tmp_path}" in health.fault
        assert len(found.evidence) >= 2
        await index(scheduler, [])
        await until(scheduler, lambda health: not health.fault and health.memory.keyframes == 8)


async def test_a_folder_that_vanishes_and_returns_loses_nothing(tiny_model, tmp_path):
    folder = tmp_path / "memory"
    async with running(tiny_model, memory_dir=str(folder)) as scheduler:
        await index(scheduler, changing(2))
        folder.rename(tmp_path / "away")
        scheduler.offer(at(2, 2))
        await until(scheduler, lambda health: "cannot use the memory" in health.fault)
        (tmp_path / "away").rename(folder)
        await until(scheduler, lambda health: not health.fault and health.memory.keyframes == 3)


async def test_a_damaged_database_is_left_alone_until_it_is_restored(tiny_model, tmp_path):
    database = tmp_path / "memory" / "memory.sqlite3"
    async with running(tiny_model, memory_dir=str(database.parent)) as scheduler:
        await index(scheduler, changing(2))
    shutil.copy(database, tmp_path / "backup")
    database.write_bytes(b"rubbish" * 1000)
    async with running(tiny_model, ready=False, memory_dir=str(database.parent)) as scheduler:
        await until(scheduler, lambda health: health.state == "failed")
        with pytest.raises(NotReadyError, match="it is damaged"):
            await scheduler.search(Search("mug"))
        assert database.read_bytes() == b"rubbish" * 1000
        shutil.copy(tmp_path / "backup", database)
        assert (await until(scheduler, lambda health: health.state == "ready")).memory.keyframes == 2
