"""An open memory, and each request as work for the loop."""

from collections import deque
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, replace
from typing import Any

from shallowstream_ros.encoders.glance import GlanceEncoder
from shallowstream_ros.engine import heap
from shallowstream_ros.engine.background import Background
from shallowstream_ros.engine.erasing import forget_in_fleet
from shallowstream_ros.engine.folder import Folder
from shallowstream_ros.engine.loop import Job
from shallowstream_ros.engine.models import Models, load_models
from shallowstream_ros.engine.parts import Parts
from shallowstream_ros.engine.shared import Shared
from shallowstream_ros.errors import CancelledError, InvalidError, ModelError, StoreError
from shallowstream_ros.index.shard import Shard
from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.ingest.locating import pose_of
from shallowstream_ros.questions import searching
from shallowstream_ros.questions.asking import Context, ask
from shallowstream_ros.questions.changes import list_changes
from shallowstream_ros.questions.find import find
from shallowstream_ros.questions.listing import list_things
from shallowstream_ros.questions.request import Progress
from shallowstream_ros.questions.stopwatch import Stopwatch
from shallowstream_ros.questions.teaching import teach
from shallowstream_ros.requests import (
    BaseRequest,
    Changes,
    Find,
    Forget,
    GetImage,
    NextAlert,
    Overview,
    Place,
    Query,
    Rounds,
    Route,
    Scope,
    Search,
    Teach,
    Thin,
    Things,
    WaitUntilIndexed,
    Watch,
)
from shallowstream_ros.steps import Steps
from shallowstream_ros.store import scopes
from shallowstream_ros.store.alerts import load_alerts
from shallowstream_ros.store.forgettable import forgettable
from shallowstream_ros.things.placed import placed_things
from shallowstream_ros.types import (
    SECOND,
    Alert,
    Answer,
    ChangesResult,
    Evidence,
    FindResult,
    NamedPlace,
    OverviewResult,
    Pose,
    Round,
    RouteResult,
    SearchResult,
    Thing,
    ThingsResult,
)

_LAST_ALERTS = 20


class Engine:
    """One thread uses it at a time, by running `loop`."""

    def __init__(self, shared: Shared, folder: Folder, models: Models | None = None) -> None:
        """`models` are loaded already, and the store must have adopted them. The caller closes the folder."""
        self._shared = shared
        self._folder = folder
        store = folder.store
        with ExitStack() as stack:
            searcher = stack.enter_context(shared.shards.open()) if shared.shards else None
            models = models or load_models(store, shared.settings, shared.metrics)
            if folder.is_fleet and not searcher:
                searcher = stack.enter_context(closing(Shard(models.compute.device)))
            self.parts = Parts(shared, folder, models, searcher)
            if self.parts.remote:
                stack.callback(self.parts.remote.close)
            heap.trim()
            self.background = Background(shared, self.parts)
            self.loop = self.background.loop
            if self.parts.writes:
                store.database.reserve.hold(store.database.size())
            shared.picking.prepare = self.parts.models.encoders[0].prepare
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._shared.picking.prepare = None
        with self._resources, suppress(StoreError):
            self.loop.abandon_lanes()
            if self.parts.writes:
                self.parts.timeline.update()
                self.parts.locator.correct(self._shared.settings.map_id, patient=False)
                self.background.note_pace()
                for history in self.parts.histories if self._shared.settings.memory_dir else ():
                    history.save()

    def job_for(self, request: BaseRequest[Any], progress: Progress) -> tuple[deque[Job], Steps[Any]]:
        """Return the loop's queue for a request, and the steps that serve it. Any thread may call this."""
        loop = self.loop
        match request:
            case Query():
                return loop.questions, self.ask(request, Stopwatch(), progress)
            case Find():
                return loop.questions, self.find(request, Stopwatch())
            case Things():
                return loop.questions, self.things(request)
            case Changes():
                return loop.questions, self.changes(request)
            case Teach():
                return loop.quick, self.teach(request)
            case Overview():
                return loop.quick, self.overview()
            case Rounds():
                return loop.quick, self.rounds()
            case Route():
                return loop.quick, self.route(request)
            case GetImage():
                return loop.quick, self.image(request)
            case NextAlert():
                raise InvalidError("only a running node raises alerts to wait for")
            case Search():
                return loop.quick, self.search(request, Stopwatch())
            case Place():
                return loop.quick, self.place(request)
            case Watch():
                return loop.quick, self.watch(request)
            case Forget():
                return loop.forgetting, self.forget(request.scope, request.everything)
            case Thin():
                return loop.forgetting, self.thin(request.max_size_mb)
            case WaitUntilIndexed():
                return loop.waits, self.wait_until_indexed()
        raise TypeError(f"{request!r} is not a request")

    def search(self, search: Search, stopwatch: Stopwatch) -> Steps[SearchResult]:
        yield from self.parts.models.backbone.loaded()
        allowed, budget = self._start(search.scope, stopwatch), self._shared.settings.search_budget
        tools = self.parts.tools(self.parts.answerer)
        result = yield from searching.search(tools, search, allowed, budget, stopwatch)
        self._shared.metrics.record("search_total", result.timing.total_ms / 1000)
        return replace(result, left_out=self.parts.store.left_out(), pending=self.parts.gaps.pending())

    def ask(self, query: Query, stopwatch: Stopwatch, progress: Progress) -> Steps[Answer]:
        yield from self.parts.models.backbone.loaded()
        allowed, clock = self._start(query.scope, stopwatch), self._shared.clock
        now_ns = self.parts.timeline.now_ns(*clock()) if clock else self.parts.timeline.newest_ns()
        context = Context(allowed, self._shared.settings, now_ns / SECOND, bool(clock), stopwatch, progress)
        with self.parts.toolkit() as tools:
            answer = yield from ask(tools, self.parts.gate, query, context)
        for stage, milliseconds in asdict(answer.timing).items():
            self._shared.metrics.record(f"question_{stage.removesuffix('_ms')}", milliseconds / 1000)
        return answer

    def find(self, request: Find, stopwatch: Stopwatch) -> Steps[FindResult]:
        yield from self.parts.models.backbone.loaded()
        allowed, budget = self._start(request.scope, stopwatch), self._shared.settings.search_budget
        with self.parts.toolkit() as tools:
            result = yield from find(tools, request, allowed, budget, stopwatch)
        self._shared.metrics.record("find_total", result.timing.total_ms / 1000)
        return result

    def things(self, request: Things) -> Steps[ThingsResult]:
        allowed = self._start(request.scope, Stopwatch())
        with self.parts.toolkit() as tools:
            return (yield from list_things(tools, request, allowed))

    def changes(self, request: Changes) -> Steps[ChangesResult]:
        self._start(request.scope, Stopwatch())
        with self.parts.toolkit() as tools:
            return (yield from list_changes(tools, request, self._shared.settings.map_frame))

    def teach(self, request: Teach) -> Steps[Thing]:
        yield None
        self._require_writable()
        self._start(Scope(), Stopwatch())
        thing = teach(self.parts.tools(self.parts.answerer), request)
        self.parts.watcher.reconsider()
        return thing

    def overview(self) -> Steps[OverviewResult]:
        yield None
        parts, live = self.parts, self._shared.live
        info = parts.info if live else parts.store.info()  # a node's chores keep it up to date
        return OverviewResult(
            live=live,
            edition=f"{info.uuid}-{info.memories}-{info.forgettings}",
            indexed_until_ns=parts.store.end()[1],
            cameras=tuple(parts.cameras.all()),
            sources=info.sources,
            keyframes=info.keyframes,
            pending=parts.gaps.pending(),
            unannotated=info.unannotated if parts.models.names else 0,
            keeps_things=parts.models.names is not None,
            size_bytes=info.size_bytes,
            budget_bytes=info.budget_bytes,
            fault=self._shared.faults.current(),
            alerts=tuple(load_alerts(parts.store, _LAST_ALERTS)),
            left_out=info.left_out,
        )

    def rounds(self) -> Steps[list[Round]]:
        self._start(Scope(), Stopwatch())
        return (yield from self.parts.outline.list_rounds())

    def route(self, request: Route) -> Steps[RouteResult]:
        return (yield from self.parts.outline.route(self._start(request.scope, Stopwatch()), request.round))

    def image(self, request: GetImage) -> Steps[bytes]:
        yield None
        return self.parts.outline.image(request)

    def place(self, request: Place) -> Steps[list[NamedPlace]]:
        yield None
        self.parts.locator.correct(self._shared.settings.map_id, patient=not request.name)
        here = self.parts.frames.robot_pose() if request.name and not request.remove else None
        return self.parts.places.apply(request, here)

    def forget(self, scope: Scope, everything: bool) -> Steps[int]:
        """All but the disk is cleared in the first step. If this is abandoned, the chores finish it."""
        shared = self._shared
        store = self.parts.store
        timeline = self.parts.timeline
        forgetting = self.parts.forgetting
        self._require_writable()
        if self._folder.is_fleet:
            return (yield from self._forget_in_fleet(scope, everything))
        store.database.reserve.release()
        with suppress(StoreError):
            timeline.update()
        newest_ns = timeline.newest_ns()

        def covers(candidate: Candidate) -> bool:
            pose = pose_of(candidate, shared.faults) if scope.radius else None
            frame = replace(timeline.preview(candidate, pose), source=shared.settings.source)
            return scopes.covers(scope, frame, newest_ns)

        chosen = forgettable(
            store,
            scope,
            everything,
            shared.settings.map_frame,
            cameras=[*forgetting.cameras(), *shared.intake.health()],
            newest_ns=newest_ns,
            any_unstored=any(map(covers, shared.intake.unsettled())),
            resuming=forgetting.unfinished,
        )
        ids = set(chosen)
        forgetting.hide(ids, scope.unlimited)
        shared.intake.forget(covers, ids)
        self.loop.abandon_lanes()
        if any(in_use.includes(ids, covers) for in_use in self.parts.in_use):
            self.loop.questions[0].fail(
                CancelledError("the frames that it was answering from were forgotten")
            )
        if scope.unlimited:
            timeline.forget_runs()
            for alert in self.parts.watcher.apply(Watch()):
                self.parts.watcher.apply(Watch(alert.name))
        shared.on_forget(self.parts.forget(ids))
        yield from self.parts.forgetting.erase()
        self.parts.info = self.parts.store.info()
        return len(ids)

    def thin(self, max_size_mb: float) -> Steps[int]:
        if self.parts.budget is None:
            raise StoreError(f"{self.parts.store.folder} was opened read-only, or is a fleet")
        try:
            return (yield from self.parts.retention.thin(self.parts.budget, max_size_mb))
        finally:
            self.parts.catch_up()
            self.parts.info = self.parts.store.info()

    def watch(self, watch: Watch) -> Steps[list[Alert]]:
        yield None
        return self.parts.watcher.apply(watch)

    def wait_until_indexed(self) -> Steps[None]:
        intake = self._shared.intake
        arrived = intake.uncounted()
        while arrived & intake.uncounted() or self.parts.store.pending():
            yield None
        newest = max((keyframe.id for keyframe in self.parts.store.newest()), default=0)
        while (waiting := self.parts.annotating.first_new()) and waiting <= newest:
            yield None

    def posed(self, limit: int) -> Steps[list[Evidence]]:
        """Return up to `limit` keyframes that have a pose, spread over the memory."""
        yield None
        return [
            kept.evidence() for kept in scopes.posed(self.parts.store, limit, self._shared.settings.map_frame)
        ]

    def placed_things(self, limit: int) -> Steps[list[tuple[str, Pose]]]:
        tools = self.parts.tools(self.parts.answerer)
        if tools.recogniser is None:
            return []
        return (yield from placed_things(tools.store, tools.inventory, tools.places, limit))

    def _forget_in_fleet(self, scope: Scope, everything: bool) -> Steps[int]:
        store = self.parts.store
        try:
            return (
                yield from forget_in_fleet(store.folder, scope, everything, self._shared.settings.map_frame)
            )
        finally:
            store.refresh()
            self.parts.forget(())

    def _require_writable(self) -> None:
        if self._folder.read_only:
            raise StoreError(f"the memory in {self.parts.store.folder} was opened read-only")

    def _start(self, scope: Scope, stopwatch: Stopwatch) -> list[int] | None:
        """Bring the memory up to date for a request, and return the ids in its scope, or None for all."""
        stopwatch.lap("queue_ms")
        with suppress(StoreError):  # a full disk must not stop answers
            self.parts.timeline.update()
            self.parts.locator.correct(self._shared.settings.map_id, patient=True)
        if not self._folder.is_fleet:  # which has been focused on the request already
            self.parts.store.refresh()
        if self.parts.models.glance is None and self.parts.store.model(GlanceEncoder.name):
            # Its new keyframes have only a glance, so this reader would deny what they show.
            raise ModelError(f"the memory in {self.parts.store.folder} has gained glances: open it again")
        self.parts.catch_up()
        if scope.unlimited:
            return None
        scopes.check_cameras(scope, [*self.parts.store.cameras(), *self._shared.intake.health()])
        scopes.check_sources(scope, self.parts.store.sources())
        return scopes.select(self.parts.store, scope, self._shared.settings.map_frame)
