"""The parts of a memory, put together, and the work that the loop runs on them."""

import time
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path

from shallowstream_ros.engine import heap
from shallowstream_ros.engine.loop import Lane, Loop
from shallowstream_ros.engine.models import load_models
from shallowstream_ros.engine.shared import Shared
from shallowstream_ros.errors import CancelledError, InvalidError, StoreError
from shallowstream_ros.index.history import History
from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.ingest.indexer import Indexer
from shallowstream_ros.ingest.picking import pose_of
from shallowstream_ros.ingest.timeline import Timeline
from shallowstream_ros.questions.answerer import LocalAnswerer
from shallowstream_ros.questions.asking import Asking, Context, Progress
from shallowstream_ros.questions.frames import Frames
from shallowstream_ros.questions.gate import Gate
from shallowstream_ros.questions.retrieval import Retriever
from shallowstream_ros.questions.searching import Searching
from shallowstream_ros.questions.stopwatch import Stopwatch
from shallowstream_ros.questions.watches import Watcher
from shallowstream_ros.requests import Query, Scope, Search, Watch
from shallowstream_ros.steps import Steps, finish
from shallowstream_ros.store import scopes
from shallowstream_ros.store.forgetting import Forgetting
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.retention import Retention
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.temporary import remove_abandoned, temporary_folder
from shallowstream_ros.types import SECOND, Alert, Answer, Evidence, SearchResult

_GPU_BATCH = 8
_CHORES = 0.25  # seconds between two rounds


class Engine:
    """One thread uses it at a time. Each request is work for `loop`, which also runs the lanes."""

    def __init__(self, shared: Shared, read_only: bool) -> None:
        settings, intake, faults = shared.settings, shared.intake, shared.faults
        if read_only and not settings.memory_dir:
            raise InvalidError("memory_dir is needed to open a memory read-only")
        remove_abandoned()
        with ExitStack() as stack:
            folder = Path(settings.memory_dir or stack.enter_context(temporary_folder())).expanduser()
            self.store = store = stack.enter_context(Store(folder, read_only))
            self._shared, self._writes = shared, not read_only
            self._forgetting, self.retention = Forgetting(store), Retention(store)
            if self._writes and self._forgetting.unfinished:
                with suppress(StoreError):  # the chores go on trying, and report it
                    finish(self._forgetting.erase(patience=0))
            self.models = models = load_models(store, settings, shared.metrics)
            heap.trim()
            encoder, device = models.shallow, models.compute.device
            self.history = History(store, encoder.name, encoder.width, encoder.indexed, device)
            self.timeline = Timeline(store, intake)
            batch = _GPU_BATCH if device.type == "cuda" else 1
            self.indexer = Indexer(encoder, store, intake, self.timeline, shared.metrics, faults, batch)
            self.frames = frames = Frames(store, intake, self.timeline, faults)
            self.retriever = retriever = Retriever(store, self.history, encoder, models.profile)
            self.answerer = LocalAnswerer(models.backbone, store, frames)
            self._searching = Searching(store, retriever, frames)
            self._asking = Asking(
                store, Gate(models.profile, models.backbone), retriever, self.answerer, frames
            )
            self.watcher = Watcher(
                store, retriever, LocalAnswerer(models.backbone, store, frames), lambda a: shared.on_alert(a)
            )
            self.info = store.info()
            """As of a moment ago, for any thread to read."""
            self._chores_at = self._info_at = 0.0
            self._indexing = Lane("indexing", 4, self._may_index, self._index)
            self._watching = Lane(
                "checking the watches", 1, lambda: self.watcher.busy, self.watcher.check_next
            )
            upkeep = Lane("keeping up the index", 1, self._may_keep_up, self._upkeep)
            chores = Lane("tidying the memory", 1, lambda: time.monotonic() >= self._chores_at, self._chores)
            self.loop = Loop([self._indexing, self._watching, upkeep, chores], faults, intake.to_index)
            if self._writes:
                store.database.reserve.hold(store.database.size())
            shared.picking.prepare = encoder.prepare
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._shared.picking.prepare = None
        with self._resources, suppress(StoreError):
            self.loop.abandon_lanes()
            if self._writes:
                self.timeline.update()
                if self._shared.settings.memory_dir:
                    self.history.save()

    def search(self, search: Search, watch: Stopwatch) -> Steps[SearchResult]:
        allowed, budget = self._start(search.scope, watch), self._shared.settings.search_budget
        result = yield from self._searching.search(search, allowed, budget, watch)
        self._shared.metrics.record("search_total", result.timing.total_ms / 1000)
        return result

    def ask(self, query: Query, watch: Stopwatch, progress: Progress) -> Steps[Answer]:
        allowed, clock = self._start(query.scope, watch), self._shared.clock
        now_ns = self.timeline.now_ns(*clock()) if clock else self.timeline.newest_ns()
        context = Context(allowed, self._shared.settings, now_ns / SECOND, bool(clock), watch, progress)
        try:
            answer = yield from self._asking.ask(query, context)
        finally:
            self.frames.release()
        for stage, milliseconds in asdict(answer.timing).items():
            self._shared.metrics.record(f"question_{stage.removesuffix('_ms')}", milliseconds / 1000)
        return answer

    def forget(self, scope: Scope, everything: bool) -> Steps[int]:
        """All but the disk is cleared in the first step. If this is abandoned, the chores finish it."""
        shared, timeline = self._shared, self.timeline
        self._forgetting.check(scope, everything, shared.intake.health())
        self.store.database.reserve.release()
        with suppress(StoreError):
            timeline.update()
        newest_ns = timeline.newest_ns()
        ids = set(self._forgetting.mark(scope, shared.settings.map_frame, newest_ns))

        def covers(candidate: Candidate) -> bool:
            pose = pose_of(candidate, shared.faults) if scope.radius else None
            return scopes.covers(scope, timeline.preview(candidate, pose), newest_ns)

        shared.intake.forget(covers, ids)
        self.loop.abandon_lanes()
        if self.frames.in_use(ids, covers):
            self.loop.questions[0].fail(
                CancelledError("the frames that it was answering from were forgotten")
            )
        for part in (self.models.shallow, self.answerer, self.history):
            part.forget()
        self.indexer.forget(ids)
        if scope.unlimited:
            timeline.forget_runs()
        shared.on_forget(self.watcher.forget(ids))
        self.info = self.store.info()
        yield from self._forgetting.erase()
        self.info = self.store.info()
        return len(ids)

    def watch(self, watch: Watch) -> Steps[list[Alert]]:
        yield None
        return self.watcher.apply(watch)

    def posed(self, limit: int) -> Steps[list[Evidence]]:
        """Return up to `limit` keyframes that have a pose, spread over the memory."""
        yield None
        return [kept.evidence() for kept in scopes.posed(self.store, limit, self._shared.settings.map_frame)]

    def chores_now(self) -> None:
        self._chores_at = 0.0

    def _start(self, scope: Scope, watch: Stopwatch) -> list[int] | None:
        """Bring the memory up to date for a request, and return the ids in its scope, or None for all."""
        watch.lap("queue_ms")
        with suppress(StoreError):  # a full disk must not stop answers
            self.timeline.update()
        self.history.catch_up()
        if scope.unlimited:
            return None
        scopes.check_cameras(scope, [*self.store.cameras(), *self._shared.intake.health()])
        return scopes.select(self.store, scope, self._shared.settings.map_frame)

    def _may_index(self) -> bool:
        shared = self._shared
        if (
            self._indexing.retry_at and self.loop.forgetting
        ):  # the disk may be full, and erasing needs its reserve
            return False
        # Where frames can wait, the watches see every keyframe.
        return not shared.paused and bool(shared.intake.waiting()) and (shared.live or not self.watcher.busy)

    def _index(self) -> Steps[None]:
        yield from self.indexer.index_next(self._shared.settings.source, not self._shared.live, self._indexed)
        yield from self._keep_to_budget()

    def _indexed(self, keyframe: Keyframe) -> None:
        self.history.catch_up()
        self.watcher.note(keyframe)

    def _keep_to_budget(self) -> Steps[None]:
        while not self.loop.forgetting and self.retention.step(
            round(self._shared.settings.max_size_mb * 2**20)
        ):
            self.history.catch_up()
            yield None

    def _may_keep_up(self) -> bool:
        return self.history.busy and not self.loop.forgetting

    def _upkeep(self) -> Steps[None]:
        yield None
        self.history.upkeep()

    def _chores(self) -> Steps[None]:
        self.history.catch_up()
        if self._writes and not self.loop.forgetting:
            self.timeline.update()
            if self._watching.steps is None:
                self.watcher.tick()
            if self._shared.live:  # its budget may have been lowered
                yield from self._keep_to_budget()
        if self._shared.live and (start := time.monotonic()) >= self._info_at:
            self.info = self.store.info()
            self._info_at = start + 100 * (time.monotonic() - start)  # counting reads every row
        self._chores_at = time.monotonic() + _CHORES
        if self._writes and not self.loop.forgetting:
            if self._forgetting.deleting or (self._forgetting.unfinished and self.store.database.empty_log()):
                yield from self._forgetting.erase(patience=0)
            self.store.database.reserve.hold(self.store.database.size())
