"""VisualMemory: index frames, then search them and ask about them."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from shallowstream_ros.encoders.shallow import make_scorer
from shallowstream_ros.engine import heap
from shallowstream_ros.engine.models import load_model
from shallowstream_ros.errors import InvalidError, TimedOutError
from shallowstream_ros.index.history import History
from shallowstream_ros.ingest.indexer import Indexer
from shallowstream_ros.ingest.intake import Intake
from shallowstream_ros.model.generation import Generator
from shallowstream_ros.model.prefill import Shallow
from shallowstream_ros.questions.asking import Responder
from shallowstream_ros.questions.frames import Frames, covers
from shallowstream_ros.questions.retrieval import Retriever
from shallowstream_ros.questions.watches import Watcher
from shallowstream_ros.requests import Query, Scope, Search, Watch
from shallowstream_ros.settings import Settings
from shallowstream_ros.steps import Steps, T, finish
from shallowstream_ros.store.database import Database
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Alert, Answer, Frame, IndexReport, MemoryInfo, SearchResult

_READ_AHEAD = 4  # keyframes


class VisualMemory:
    """A visual memory. Every method blocks, and one thread may use it at a time.

    The methods are public. The attributes are the engine's parts, which the scheduler and the
    benchmarks drive in steps; they may change between releases.
    """

    def __init__(
        self, settings: Settings | None = None, *, read_only: bool = False, _intake: Intake | None = None
    ) -> None:
        """Open or make the memory in `settings.memory_dir`, and load its model.

        One process may write a memory, while any number open it `read_only`.
        """
        settings = settings or Settings()
        if read_only and not settings.memory_dir:
            raise InvalidError("memory_dir is needed to open a memory read-only")
        with ExitStack() as stack:
            folder = settings.memory_dir or stack.enter_context(
                tempfile.TemporaryDirectory(prefix="shallowstream-")
            )
            store = Store(stack.enter_context(closing(Database(Path(folder).expanduser(), read_only))))
            self.backbone, self.profile = backbone, profile = load_model(store, settings)
            heap.trim()
            window = profile.context_frames if settings.context_frames < 0 else settings.context_frames
            self.shallow = Shallow(backbone, profile.depth, window)
            scorer = make_scorer(profile, backbone.decoder)
            self.history = History(store, scorer, profile.unrelated, backbone.decoder.compute.device)
            self.intake = _intake or Intake(settings)
            self.frames = Frames(backbone, store, self.intake)
            self.retriever = Retriever(self.history, self.shallow, backbone.chat, profile)
            self.generator = Generator(backbone)
            self.responder = Responder(
                self.history, self.retriever, self.generator, self.frames, self.intake, profile
            )
            self.watcher = Watcher(self.history, self.retriever, Generator(backbone), self.frames)
            self.indexer = Indexer(backbone, self.shallow, self.history, self.intake, self.watcher.note)
            self.intake.prepare = backbone.prepare
            self._resources = stack.pop_all()

    def __enter__(self) -> "VisualMemory":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.intake.prepare = None
        self._resources.close()

    def index(self, frames: Iterable[Frame], source: str = "") -> IndexReport:
        """Index frames in order, dropping none. Reading and decoding overlap the model.

        `source` is the fingerprint of a recording that `frames` starts to read: what an earlier call
        indexed of it is passed over. Without it, the frames follow on from those of the last call.
        """
        intake, start, before = self.intake, time.perf_counter(), self.intake.health()
        if source:
            intake.begin(source, self.history.store.progress(source))
            self.shallow.clear_windows()
        stop = threading.Event()
        with ThreadPoolExecutor(1, "reader") as pool:
            reader = pool.submit(intake.read, frames, _READ_AHEAD, stop)
            reader.add_done_callback(lambda _: intake.wake())
            try:
                while intake.wait_for(lambda: intake.waiting() or reader.done()) and intake.waiting():
                    finish(self.indexer.index_next(in_order=True))
                    self._catch_up()
            finally:
                stop.set()
                intake.wake()
            self.indexer.save_last_seen()
            reader.result()
        self._catch_up()

        def added(count: str) -> int:
            now = sum(getattr(camera, count) for camera in intake.health().values())
            return int(now - sum(getattr(camera, count) for camera in before.values()))

        seconds = time.perf_counter() - start
        return IndexReport(added("received"), added("skipped"), added("rejected"), added("indexed"), seconds)

    def ask(self, question: str | Query, on_text: Callable[[str], None] | None = None) -> Answer:
        """Answer a question. `on_text` gets each new piece of the answer as it is made."""
        query = question if isinstance(question, Query) else Query(question)

        def progress(stage: str, text: str) -> None:
            if text and on_text:
                on_text(text)

        steps = self.responder.ask(query, time.monotonic(), progress)
        return finish(_within(query.timeout or self.intake.settings.timeout, steps))

    def search(self, text: str | Search) -> SearchResult:
        """Find frames by text, time and place, running only the shallow layers."""
        return finish(
            self.responder.search(text if isinstance(text, Search) else Search(text), time.monotonic())
        )

    def forget(self, scope: Scope | None = None, everything: bool = False) -> int:
        """Erase what a scope covers, from search and from the disk. Returns the number of keyframes."""
        scope = scope or Scope()
        ids = set(self.history.forget(scope, everything, self.intake.settings.map_frame))
        self.intake.forget(ids, partial(covers, scope))
        self.watcher.forget(ids)
        self.shallow.clear_windows()
        return len(ids)

    def watch(
        self, watch: Watch | None = None, on_alert: Callable[[Alert], None] | None = None
    ) -> list[Alert]:
        """Add, replace or remove a watch, and list them all. From now on `on_alert` gets every change."""
        if on_alert:
            self.watcher.on_alert = on_alert
        self.watcher.apply(watch or Watch())
        self._catch_up()
        return self.watcher.apply(Watch())

    def info(self) -> MemoryInfo:
        return self.history.store.info()

    def _catch_up(self) -> None:
        while self.watcher.busy:
            finish(self.watcher.check_next())
        self.watcher.tick()
        self.history.upkeep()


def _within(seconds: float, steps: Steps[T]) -> Steps[T]:
    deadline = time.monotonic() + seconds
    with closing(steps):
        while time.monotonic() < deadline:
            try:
                next(steps)
            except StopIteration as stop:
                result: T = stop.value
                return result
            yield
    raise TimedOutError(f"the request took more than {seconds:g} s")
