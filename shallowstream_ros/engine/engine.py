"""The parts of a memory, put together, and the work that the loop runs on them."""

import logging
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path

from shallowstream_ros.engine import heap
from shallowstream_ros.engine.loop import Lane, Loop
from shallowstream_ros.engine.models import load_models
from shallowstream_ros.engine.share import CpuShare
from shallowstream_ros.engine.shared import Shared
from shallowstream_ros.errors import CancelledError, InvalidError, StoreError
from shallowstream_ros.index.history import History
from shallowstream_ros.ingest.backlog import Backfill, Backlog
from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.ingest.indexer import Indexer
from shallowstream_ros.ingest.picking import pose_of
from shallowstream_ros.ingest.timeline import Timeline
from shallowstream_ros.questions.answerer import LocalAnswerer
from shallowstream_ros.questions.asking import Asking, Context, Progress
from shallowstream_ros.questions.frames import Frames
from shallowstream_ros.questions.gate import Gate
from shallowstream_ros.questions.retrieval import Retriever
from shallowstream_ros.questions.scoring import Scoring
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
from shallowstream_ros.types import SECOND, Alert, Answer, Evidence, Picture, SearchResult

_GPU_BATCH = 8
_CHORES = 0.25  # seconds between two rounds

logger = logging.getLogger(__name__)


class Engine:
    """One thread uses it at a time. Each request is work for `loop`, which also runs the lanes."""

    def __init__(self, shared: Shared, read_only: bool) -> None:
        settings = shared.settings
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
            self._assemble()
            self.loop = self._make_loop()
            if self._writes:
                store.database.reserve.hold(store.database.size())
            shared.picking.prepare = models.encoders[0].prepare
            self._resources = stack.pop_all()

    def _assemble(self) -> None:
        shared, store, models = self._shared, self.store, self.models
        device, glance, shallow = models.compute.device, models.glance, models.shallow
        batch = _GPU_BATCH if device.type == "cuda" else 1
        self._backfill = Backfill(store, glance, batch, self._catch_up) if glance else None
        # The shallow keys need a tree of their own only while some keyframe has no glance.
        searched = self._backfill is None or bool(self._backfill.waiting)
        keys = History(store, shallow.name, shallow.width, shallow.indexed and searched, device)
        glances = (glance, History(store, glance.name, glance.width, True, device)) if glance else None
        self.histories = [glances[1], keys] if glances else [keys]
        if self._writes and not searched:
            store.index_files.erase(shallow.name)
        self.timeline = Timeline(store, shared.intake)
        self.indexer = Indexer(
            models.encoders[0], store, shared.intake, self.timeline, shared.metrics, shared.faults, batch
        )
        self.backlog = backlog = Backlog(store, shallow, batch, self._catch_up)
        self.frames = frames = Frames(store, shared.intake, self.timeline, shared.faults)
        self.scoring = scoring = Scoring(store, (shallow, keys), glances)
        retriever, gate = Retriever(store, scoring), Gate(models.profile, models.backbone)
        self.answerer, watching = (LocalAnswerer(models.backbone, store, frames, backlog) for _ in range(2))
        self._searching = Searching(store, scoring, retriever, frames)
        self._asking = Asking(store, gate, scoring, retriever, self.answerer, frames)
        self.watcher = Watcher(store, scoring, retriever, watching, lambda alert: shared.on_alert(alert))
        self.info = store.info()
        """As of a moment ago, for any thread to read."""
        self.warning = models.warning
        if not glance and (unseen := self.info.keyframes - len(keys)):
            lacking = f"{unseen} keyframes have only a glance, and are not searched without its model"
            logger.warning("%s", lacking)
            self.warning = "; ".join(filter(None, [lacking, self.warning]))

    def _make_loop(self) -> Loop:
        shared = self._shared
        self._chores_at = self._info_at = 0.0
        self._indexing = Lane("indexing", 4, self._may_index, self._index)
        self._watching = Lane("checking the watches", 1, lambda: self.watcher.busy, self.watcher.check_next)
        lanes = [
            self._indexing,
            self._watching,
            Lane("keeping up the index", 1, self._may_keep_up, self._upkeep),
            Lane("tidying the memory", 1, lambda: time.monotonic() >= self._chores_at, self._chores),
            Lane("the shallow prefill", 1, self._may_prefill, self._prefill, spare=True),
            Lane("adding glances", 1, self._may_backfill, self._glance_at_old, spare=True),
        ]
        share = CpuShare(lambda: shared.settings.cpu_share if shared.live else 1.0)
        return Loop(lanes, shared.faults, shared.intake.to_index, share)

    def close(self) -> None:
        self._shared.picking.prepare = None
        with self._resources, suppress(StoreError):
            self.loop.abandon_lanes()
            if self._writes:
                self.timeline.update()
                self._note_pace()
                for history in self.histories if self._shared.settings.memory_dir else ():
                    history.save()

    def _note_pace(self) -> None:
        """Write down how soon keyframes have been searchable, for `info`."""
        recent = self._shared.metrics.percentiles().get("searchable")
        if recent and abs(recent.p50 - self.store.meta("searchable_ms", 0.0)) > recent.p50 / 10:
            self.store.note_searchable(round(recent.p50, 1))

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
        for encoder in self.models.encoders:
            encoder.forget()
        for history in self.histories:
            history.forget()
        self.answerer.forget()
        self.backlog.forget()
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
        self._catch_up()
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
        if shared.paused or not shared.intake.waiting():
            return False
        # Where frames can wait, each keyframe is dealt with in full before the next.
        return shared.live or not (self.watcher.busy or self._may_prefill())

    def _catch_up(self) -> None:
        for history in self.histories:
            history.catch_up()

    def _may_write(self) -> bool:
        return self._writes and not (self._shared.paused or self.loop.forgetting)

    def _distinct_only(self) -> bool:
        """With no glance model, a keyframe that waits for its prefill cannot be found at all."""
        on_cpu = self.models.compute.device.type == "cpu"
        return (
            self._shared.settings.prefill == "auto"
            and on_cpu
            and not self._shared.live
            and bool(self.models.glance)
        )

    def _may_prefill(self) -> bool:
        lazy = self._shared.settings.prefill == "lazy" and self.models.glance
        return not lazy and self._may_write() and self.backlog.due(self._distinct_only())

    def _prefill(self) -> Steps[None]:
        yield from self.backlog.prefill_next(self._distinct_only(), in_order=not self._shared.live)
        yield from self._keep_to_budget()

    def _may_backfill(self) -> bool:
        return bool(self._backfill and self._backfill.waiting) and self._may_write()

    def _glance_at_old(self) -> Steps[None]:
        if self._backfill:
            yield from self._backfill.glance_next()
            yield from self._keep_to_budget()

    def _index(self) -> Steps[None]:
        yield from self.indexer.index_next(self._shared.settings.source, not self._shared.live, self._indexed)
        yield from self._keep_to_budget()

    def _indexed(self, keyframe: Keyframe, picture: Picture) -> None:
        self._catch_up()
        if self.models.glance:
            self.backlog.note(keyframe.id, picture)
        self.watcher.note(keyframe)

    def _keep_to_budget(self) -> Steps[None]:
        while not self.loop.forgetting and self.retention.step(
            round(self._shared.settings.max_size_mb * 2**20)
        ):
            self._catch_up()
            yield None

    def _may_keep_up(self) -> bool:
        return any(history.busy for history in self.histories) and not self.loop.forgetting

    def _upkeep(self) -> Steps[None]:
        yield None
        for history in self.histories:
            if history.busy:
                history.upkeep()

    def _chores(self) -> Steps[None]:
        self._catch_up()
        if self._writes and not self.loop.forgetting:
            self.timeline.update()
            self._note_pace()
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
