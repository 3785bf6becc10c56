"""Live scheduling and faults. Tests wait for states, never for durations."""

import resource
import shutil
import signal
from concurrent.futures import Future
from contextlib import asynccontextmanager

import anyio
import pytest
import torch
from footage import at, changing

from shallowstream_ros import Forget, Query, Retrieval, Scope, Search, Settings
from shallowstream_ros.answerers.local import LocalAnswerer
from shallowstream_ros.encoders.shallow import ShallowEncoder
from shallowstream_ros.engine.live import LiveMemory
from shallowstream_ros.errors import BusyError, CancelledError, ModelError, NotReadyError, TimedOutError
from shallowstream_ros.ingest.batch import BatchSize
from shallowstream_ros.ingest.picking import Picking
from shallowstream_ros.model.siglip import SiglipTower
from shallowstream_ros.steps import result_of
from shallowstream_ros.store.store import Store

pytestmark = pytest.mark.anyio

LONG = Query("Describe it", retrieval=Retrieval.NEVER, max_tokens=1000)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def running(model, ready=True, **settings):
    values = {
        "model": str(model),
        "glance_model": "none",
        "device": "cpu",
        "max_tokens": 4,
        "queue_length": 256,
        **settings,
    }
    live = LiveMemory(Settings(**values))
    async with anyio.create_task_group() as group:
        group.start_soon(live.run)
        if ready:
            await until(live, lambda health: health.state == "ready")
        yield live
        group.cancel_scope.cancel()


async def until(live, condition):
    with anyio.fail_after(60):
        while not condition(health := live.health()):
            await anyio.sleep(0.01)
    return health


async def index(live, frames):
    for frame in frames:
        live.offer(frame)
    return await until(live, lambda health: not any(camera.queued for camera in health.cameras.values()))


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
    async with running(tiny_model) as live:
        await index(live, changing(2))
        stall()
        for frame in changing(5, first=2):
            live.offer(frame)
        assert (await live.call(Query("What was it?", scope=Scope(ids=[1])))).evidence[0].id == 1
        assert len((await live.call(Search("mug"))).evidence) == 2
        assert live.health().cameras["/front"].queued == 5
        stuck.clear()
        assert (await index(live, [])).cameras["/front"].indexed == 7


async def test_a_flood_gets_busy_and_indexing_keeps_its_share(tiny_model):
    async def keep_asking():
        while True:
            await live.call(LONG)

    async with running(tiny_model, max_requests=3) as live, anyio.create_task_group() as flood:
        await index(live, changing(1))
        for _ in range(3):
            flood.start_soon(keep_asking)
        await anyio.wait_all_tasks_blocked()
        with pytest.raises(BusyError, match="3 requests"):
            await live.call(LONG)
        assert (await index(live, changing(3, first=1))).cameras["/front"].indexed == 4
        flood.cancel_scope.cancel()


async def test_a_timed_out_question_frees_the_model(tiny_model, slow_tower):
    async with running(tiny_model) as live:
        await index(live, [at(0, 0), at(0.5, 1)])
        slow_tower[1]()
        with pytest.raises(TimedOutError, match=r"0\.05 s"):
            await live.call(Query("Now?", retrieval=Retrieval.NEVER, timeout=0.05))
        assert (await live.call(Query("Then?", scope=Scope(ids=[1])))).text


async def test_forgetting_takes_the_waiting_frames_too(tiny_model, slow_tower):
    stuck, stall = slow_tower
    async with running(tiny_model) as live:
        await index(live, changing(1))
        stall()
        for frame in changing(3, first=1):
            live.offer(frame)
        await until(live, lambda _: len(live.shared.intake.waiting()) == 2)
        await anyio.sleep(0.1)
        assert await live.call(Forget(Scope(), everything=True)) == 1
        stuck.clear()
        health = await index(live, [])
        assert (health.cameras["/front"].dropped, health.cameras["/front"].indexed) == (3, 1)


async def test_out_of_memory_is_reported_and_loses_nothing(tiny_model, monkeypatch):
    async with running(tiny_model) as live:
        await index(live, changing(1))
        with monkeypatch.context() as patch:
            patch.setattr(SiglipTower, "encode", lambda *_: torch.empty(2**60, dtype=torch.uint8))
            live.offer(at(1, 1))
            assert "ran out of memory" in (await until(live, lambda health: health.fault)).fault
            with pytest.raises(ModelError, match="ran out of memory"):
                await live.call(Query("Now?", retrieval=Retrieval.NEVER))
        assert (await index(live, [])).cameras["/front"].indexed == 2


async def test_a_full_disk_is_reported_and_loses_nothing(tiny_model, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    async with running(tiny_model, memory_dir=str(tmp_path)) as live:
        await index(live, changing(2))
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, limits[1]))  # the kernel now refuses the writes
        try:
            for frame in changing(6, first=2):
                live.offer(frame)
            health = await until(live, lambda health: health.fault)
            found = await live.call(Search("mug"))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)
        assert f"cannot use the memory in {tmp_path}" in health.fault
        assert len(found.evidence) >= 2
        await index(live, [])
        await until(live, lambda health: not health.fault and health.memory.keyframes == 8)


async def test_a_folder_that_vanishes_and_returns_loses_nothing(tiny_model, tmp_path):
    folder = tmp_path / "memory"
    async with running(tiny_model, memory_dir=str(folder)) as live:
        await index(live, changing(2))
        folder.rename(tmp_path / "away")
        live.offer(at(2, 2))
        await until(live, lambda health: "cannot use the memory" in health.fault)
        (tmp_path / "away").rename(folder)
        await until(live, lambda health: not health.fault and health.memory.keyframes == 3)


async def test_a_damaged_database_is_left_alone_until_it_is_restored(tiny_model, tmp_path):
    database = tmp_path / "memory" / "memory.sqlite3"
    async with running(tiny_model, memory_dir=str(database.parent)) as live:
        await index(live, changing(2))
    shutil.copy(database, tmp_path / "backup")
    database.write_bytes(b"rubbish" * 1000)
    async with running(tiny_model, ready=False, memory_dir=str(database.parent)) as live:
        await until(live, lambda health: health.state == "failed")
        with pytest.raises(NotReadyError, match="it is damaged"):
            await live.call(Search("mug"))
        assert database.read_bytes() == b"rubbish" * 1000
        shutil.copy(tmp_path / "backup", database)
        assert (await until(live, lambda health: health.state == "ready")).memory.keyframes == 2


@pytest.mark.parametrize("glance", [False, True])
async def test_frames_that_come_before_the_model_are_kept_even_through_a_restart(
    tiny_model, tiny_glance, tmp_path, glance
):
    settings = {"memory_dir": str(tmp_path / "memory"), "queue_length": 2, "cpu_share": 0}
    settings["glance_model"] = str(tiny_glance) if glance else "none"
    async with running(tmp_path / "no model", ready=False, **settings) as live:
        await until(live, lambda health: health.state == "failed")
        for frame in changing(12):
            live.offer(frame)
        await until(live, lambda health: health.cameras["/front"].indexed == 11)
    async with running(tiny_model, **settings) as live:
        with anyio.fail_after(60):
            while len(found := (await live.call(Search("mug", max_results=20))).evidence) < 12:
                await anyio.sleep(0.05)
        assert sorted(evidence.offset for evidence in found) == list(range(12))
        assert live.health().memory.gaps == ()


async def test_what_overload_drops_is_logged_and_is_a_gap(tiny_model, slow_tower, caplog):
    stuck, stall = slow_tower
    async with running(tiny_model, queue_length=2) as live:
        await index(live, changing(1))
        stall()
        live.offer(at(1, 1))
        await until(live, lambda _: live.shared.intake.unindexed() and not live.shared.intake.waiting())
        for frame in changing(6, first=2):
            live.offer(frame)
        await until(live, lambda health: health.cameras["/front"].dropped == 4)
        stuck.clear()
        health = await until(live, lambda health: sum(gap.missing for gap in health.memory.gaps) == 4)
    (gap,) = health.memory.gaps
    assert (gap.cause, gap.offset) == ("dropped", 2) and "are dropped" in caplog.text


async def test_keyframes_that_wait_when_it_stops_are_kept(tiny_model, slow_tower, tmp_path):
    slow_tower[1]()
    async with running(tiny_model, memory_dir=str(tmp_path)) as live:
        for frame in changing(3):
            live.offer(frame)
        await until(live, lambda _: len(live.shared.intake.unindexed()) == 3)
    with Store(tmp_path, read_only=True) as store:
        assert store.pending() == [1, 2, 3]


async def test_a_question_about_frames_that_are_forgotten_meanwhile_is_cancelled(tiny_model, monkeypatch):
    generate, stuck, stages, outcomes = LocalAnswerer.generate, [True], [], []

    def stalling(*arguments):
        while stuck:
            yield
        yield from generate(*arguments)

    async def ask():
        with pytest.raises(CancelledError, match="were forgotten"):
            await live.call(
                Query("What was it?", scope=Scope(ids=[1])), lambda stage, _: stages.append(stage)
            )
        outcomes.append("cancelled")

    monkeypatch.setattr(LocalAnswerer, "generate", stalling)
    async with running(tiny_model) as live, anyio.create_task_group() as group:
        await index(live, changing(3))
        group.start_soon(ask)
        await until(live, lambda _: "looking" in stages)
        await live.call(Forget(Scope(ids=[2])))
        assert (await live.call(Search())).evidence and not outcomes
        await live.call(Forget(Scope(ids=[1])))
    assert outcomes and "answering" not in stages


async def test_a_step_that_waits_for_io_holds_nothing_up(tiny_model, monkeypatch):
    reply, answers = Future(), []

    def remote(answerer, frames, question, max_tokens, on_text, crop=None):
        on_text((yield from result_of(reply)))

    async def ask():
        answers.append(await live.call(LONG))

    monkeypatch.setattr(LocalAnswerer, "generate", remote)
    async with running(tiny_model) as live, anyio.create_task_group() as group:
        await index(live, changing(1))
        group.start_soon(ask)
        await anyio.wait_all_tasks_blocked()
        assert (await index(live, changing(3, first=1))).cameras["/front"].indexed == 4
        reply.set_result("a mug")
    assert answers[0].text == "a mug"


async def test_a_pose_that_cannot_be_looked_up_is_reported_and_costs_no_frame(tiny_model):
    def half_imported():
        raise AttributeError("partially initialized module 'torch' has no attribute 'Tensor'")

    async with running(tiny_model) as live:
        health = await index(live, [at(n, n, pose=half_imported) for n in range(3)])
        assert health.fault.startswith("looking up a pose failed: AttributeError: partially")
        assert health.cameras["/front"].indexed == 3


async def test_glances_and_questions_do_not_wait_for_the_prefill(tiny_model, tiny_glance, monkeypatch):
    def endless(*_):
        while True:
            yield

    monkeypatch.setattr(ShallowEncoder, "encode", endless)
    async with running(tiny_model, glance_model=str(tiny_glance), cpu_share=1) as live:
        await index(live, changing(1))
        assert (await index(live, changing(5, first=1))).cameras["/front"].indexed == 6
        assert len((await live.call(Search("mug"))).evidence) == 6


async def test_a_fault_on_the_picking_thread_shows_and_work_goes_on(tiny_model, monkeypatch):
    async with running(tiny_model) as live:
        with monkeypatch.context() as patch:
            patch.setattr(Picking, "step", lambda *_: 1 / 0)
            await until(live, lambda health: "picking keyframes failed: ZeroDivisionError" in health.fault)
        assert (await index(live, changing(2))).cameras["/front"].indexed == 2


def test_a_batch_is_halved_only_for_lack_of_memory_and_grows_back():
    batch = BatchSize(8)
    batch.failed(RuntimeError("CUDA error: an illegal memory access was encountered"), 8)
    assert batch.now == 8
    batch.failed(RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB"), 8)
    assert batch.now == 4
    for _ in range(100):
        batch.fitted()
    assert batch.now == 8
