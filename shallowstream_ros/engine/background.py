"""The work that no request asks for, as the lanes of the loop."""

import time
from functools import cached_property

from shallowstream_ros.engine import heap
from shallowstream_ros.engine.cpu_share import CpuShare
from shallowstream_ros.engine.loop import Lane, Loop
from shallowstream_ros.engine.parts import Parts
from shallowstream_ros.engine.shared import Shared
from shallowstream_ros.errors import FullError, InvalidError
from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.budget import MIB
from shallowstream_ros.store.keyframe import Keyframe

_CHORES = 0.25  # seconds between two rounds
_TRIMS = 15.0
_LATE = 0.5  # seconds for which a keyframe's glance yields to a question


class Background:
    def __init__(self, shared: Shared, parts: Parts) -> None:
        self._shared, self._parts = shared, parts
        self._chores_at = self._info_at = self._trim_at = 0.0
        self._indexing = Lane("indexing", 4, self._may_index, self._index, late=self._glances_late)
        self._watching = Lane("checking the watches", 1, lambda: parts.watcher.busy, self._check_watches)
        lanes = [
            self._indexing,
            self._watching,
            Lane("indexing kept frames", 1, self._may_index_kept, self._index_kept),
            Lane("keeping up the index", 1, self._may_keep_up, self._upkeep),
            Lane("tidying the memory", 1, lambda: time.monotonic() >= self._chores_at, self._chores),
            Lane("looking for things", 16, self._may_annotate, self._annotate, spare=True),
            Lane("the shallow prefill", 1, self._may_prefill, self._prefill, spare=True),
            Lane("adding glances", 1, self._may_backfill, self._glance_at_old, spare=True),
        ]
        share = CpuShare(lambda: shared.settings.cpu_share if shared.live else 1.0)
        self.loop = Loop(lanes, shared.faults, shared.intake.to_index, share)
        if shared.live and shared.settings.prefill != "lazy":
            parts.models.backbone.start()

    def chores_now(self) -> None:
        self._chores_at = 0.0

    def note_pace(self) -> None:
        """Write down how soon keyframes have been searchable, for `info`."""
        recent = self._shared.metrics.percentiles().get("searchable")
        if recent and abs(recent.p50 - self._parts.store.meta("searchable_ms", 0.0)) > recent.p50 / 10:
            self._parts.store.set_meta("searchable_ms", round(recent.p50, 1))

    def _may_index(self) -> bool:
        shared = self._shared
        # After a fault the disk may be full, and erasing then needs all of its reserve.
        if self._indexing.retry_at and self.loop.forgetting:
            return False
        if shared.paused or not shared.intake.waiting():
            return False
        # Where frames can wait, each keyframe is dealt with in full before the next.
        return shared.live or not (self._parts.watcher.busy or self._may_annotate() or self._may_prefill())

    def _glances_late(self) -> bool:
        waiting = self._shared.intake.waiting() if self._parts.models.glance and self._shared.live else []
        return any(time.monotonic() - candidate.arrived > _LATE for candidate in waiting)

    def _check_watches(self) -> Steps[None]:
        yield from self._parts.models.backbone.loaded()
        yield from self._parts.watcher.check_next()

    def _may_write(self) -> bool:
        return self._parts.writes and not (self._shared.paused or self.loop.forgetting)

    def _may_annotate(self) -> bool:
        observer = self._parts.observer
        return self._may_write() and bool(observer and (observer.uncropped or self._parts.annotating.due()))

    def _annotate(self) -> Steps[None]:
        observer = self._parts.observer
        if observer and observer.uncropped:
            yield from observer.crop_again()
        else:
            self._require_room()
            yield from self._parts.annotating.annotate_next()
        yield from self._keep_to_budget()

    def _distinct_only(self) -> bool:
        """With no glance model, a keyframe that waits for its prefill cannot be found at all."""
        on_cpu = self._parts.models.compute.device.type == "cpu"
        return (
            self._shared.settings.prefill == "auto"
            and on_cpu
            and not self._shared.live
            and bool(self._parts.models.glance)
        )

    def _may_prefill(self) -> bool:
        lazy = self._shared.settings.prefill == "lazy" and self._parts.models.glance
        is_due = not lazy and self._may_write() and self._parts.backlog.due(self._distinct_only())
        return is_due and not self._parts.annotating.due()

    def _prefill(self) -> Steps[None]:
        yield from self._parts.models.backbone.loaded()
        self._require_room()
        yield from self._parts.backlog.prefill_next(
            self._distinct_only(),
            in_order=not self._shared.live or self._parts.models.compute.device.type != "cpu",
        )
        yield from self._keep_to_budget()

    @cached_property
    def _kept(self) -> list[int]:
        """The keyframes with no keys. They are listed once the loop runs, when no more can be added."""
        return self._parts.store.pending()

    def _may_index_kept(self) -> bool:
        return bool(self._kept) and self._may_write()

    def _index_kept(self) -> Steps[None]:
        """Make a keyframe searchable that was stored while there was no model."""
        key = self._kept[-1]
        if self._parts.backfill:
            yield from self._parts.backfill.glance_at([key])
        else:
            yield from self._parts.backlog.prefill_one(key)
        self._kept.pop()
        yield from self._keep_to_budget()

    def _may_backfill(self) -> bool:
        return bool(self._parts.backfill and self._parts.backfill.waiting) and self._may_write()

    def _glance_at_old(self) -> Steps[None]:
        if self._parts.backfill:
            yield from self._parts.backfill.glance_next()
            yield from self._keep_to_budget()

    def _index(self) -> Steps[None]:
        self._require_room()
        yield from self._parts.indexer.index_next(
            self._shared.settings.source, not self._shared.live, self._indexed
        )
        yield from self._keep_to_budget()

    def _indexed(self, keyframe: Keyframe, candidate: Candidate) -> None:
        self._parts.catch_up()
        self._parts.annotating.note(keyframe.id, candidate.picture, candidate.frame)
        if self._parts.models.glance:
            self._parts.backlog.note(keyframe.id, candidate.picture)
        self._parts.watcher.note(keyframe)

    def _thins(self) -> bool:
        when_full = self._shared.settings.when_full
        return when_full == "thin" or (when_full == "auto" and self._shared.live)

    def _require_room(self) -> None:
        budget = self._parts.budget
        if budget and not self._thins() and budget.exceeded:
            raise FullError(
                f"the memory in {self._parts.store.folder} has reached its size budget of "
                f"{budget.bytes / MIB:.1f} MiB, so indexing has stopped, with nothing thinned; "
                "raise max_size_mb to carry on, or set when_full to thin"
            )

    def _keep_to_budget(self) -> Steps[None]:
        budget = self._parts.budget
        if budget is None or not self._thins():
            return
        while not self.loop.forgetting and self._parts.retention.step(budget.bytes):
            self._parts.catch_up()
            yield None

    def _follow_budget(self) -> None:
        """Take a value of `max_size_mb` that was set while running."""
        try:
            if self._parts.budget:
                self._parts.budget.follow(self._shared.settings.max_size_mb)
        except InvalidError as error:
            self._shared.faults.note("the size budget", error)

    def _may_keep_up(self) -> bool:
        return any(history.busy for history in self._parts.histories) and not self.loop.forgetting

    def _upkeep(self) -> Steps[None]:
        yield None
        for history in self._parts.histories:
            if history.busy:
                history.upkeep()

    def _chores(self) -> Steps[None]:
        self._parts.catch_up()
        if self._parts.writes and not self.loop.forgetting:
            self._parts.timeline.update()
            self._parts.locator.update(self._shared.settings.map_id, self._shared.live)
            self.note_pace()
            if self._watching.steps is None:
                self._parts.watcher.tick()
            self._follow_budget()
            if self._shared.live:
                yield from self._keep_to_budget()
        if self._shared.live and (start := time.monotonic()) >= self._info_at:
            self._parts.info = self._parts.store.info()
            self._info_at = start + 100 * (time.monotonic() - start)  # counting reads every row
        if time.monotonic() >= self._trim_at:  # each model's thread keeps what it has freed
            heap.trim()
            self._trim_at = time.monotonic() + _TRIMS
        self._chores_at = time.monotonic() + _CHORES
        if self._parts.writes and not self.loop.forgetting:
            if self._parts.forgetting.deleting or (
                self._parts.forgetting.unfinished and self._parts.store.database.empty_log()
            ):
                yield from self._parts.forgetting.erase(patience=0)
            self._parts.store.database.reserve.hold(self._parts.store.database.size())
