"""The parts of one open memory, put together around its store and its models."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from shallowstream_ros.answerers.answerer import Answerer
from shallowstream_ros.answerers.descriptions import Descriptions
from shallowstream_ros.answerers.local import LocalAnswerer
from shallowstream_ros.encoders.base import Encoder
from shallowstream_ros.encoders.confidences import file_name, find_confidences
from shallowstream_ros.engine.folder import Folder
from shallowstream_ros.engine.models import Models
from shallowstream_ros.engine.shared import Shared
from shallowstream_ros.index.fleet import FleetHistory
from shallowstream_ros.index.history import History
from shallowstream_ros.index.shard import Searcher
from shallowstream_ros.ingest.annotating import Annotating, Annotator
from shallowstream_ros.ingest.backlog import Backfill, Backlog
from shallowstream_ros.ingest.gaps import Gaps
from shallowstream_ros.ingest.indexer import Indexer
from shallowstream_ros.questions.cameras import Cameras
from shallowstream_ros.questions.changes import change_of
from shallowstream_ros.questions.gate import Gate
from shallowstream_ros.questions.outline import Outline
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.questions.watches import Watcher
from shallowstream_ros.retrieval.frames import Frames, FramesInUse
from shallowstream_ros.retrieval.scoring import Scoring
from shallowstream_ros.store.fleet import FleetStore
from shallowstream_ros.store.forgetting import Forgetting
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.retention import Retention
from shallowstream_ros.store.text_index import TextIndex
from shallowstream_ros.things.changes import Transition
from shallowstream_ros.things.cropping import Cropper
from shallowstream_ros.things.judge import Judge
from shallowstream_ros.things.observer import Observer, Searched, ThingModels
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.recognising import Recogniser
from shallowstream_ros.things.rounds import RoundFinder
from shallowstream_ros.things.second_look import SecondLook
from shallowstream_ros.things.transcriber import Transcriber
from shallowstream_ros.things.vectors import Vectors
from shallowstream_ros.types import Alert

if TYPE_CHECKING:
    from shallowstream_ros.answerers.remote import RemoteAnswerer

_GPU_BATCH = 8
_CPU_BATCH = 4  # of glances


class Parts:
    """The model's thread alone uses these. `info` and `models.warning` are for any thread to read."""

    def __init__(
        self, shared: Shared, folder: Folder, models: Models, searcher: Searcher | None = None
    ) -> None:
        store = folder.store
        self._shared = shared
        self.budget = folder.budget
        self.store, self.models, self.writes = store, models, not store.database.read_only
        self.forgetting, self.retention = Forgetting(store), Retention(store)
        device, glance, shallow = models.compute.device, models.glance, models.shallow
        batch = _GPU_BATCH if device.type == "cuda" else 1
        self.backfill = Backfill(store, glance, batch, self.catch_up) if glance and not searcher else None
        # The shallow keys need a tree of their own only while some keyframe has no glance.
        searched = self.backfill is None or bool(self.backfill.waiting)

        def history(encoder: Encoder, indexed: bool) -> History:
            if searcher and isinstance(store, FleetStore):
                first = indexed and encoder is models.encoders[0]
                return FleetHistory(store, searcher, encoder.name, encoder.width, device, first)
            return History(store, encoder.name, encoder.width, indexed, device)

        keys = history(shallow, shallow.indexed and searched)
        glances = (glance, history(glance, True)) if glance else None
        self.histories = [glances[1], keys] if glances else [keys]
        if self.writes and not searched:
            store.index_files.erase(shallow.name)
        self.timeline = folder.timeline
        self.locator = folder.locator
        self.gaps = Gaps(store, shared.intake, self.timeline, shared.live)
        self.indexer = Indexer(
            models.encoders[0],
            store,
            shared.intake,
            self.timeline,
            self.locator,
            shared.metrics,
            *((_CPU_BATCH, True) if glance and batch == 1 else (batch, False)),
        )
        self.backlog = Backlog(store, shallow, batch, self.catch_up)
        self.frames = frames = Frames(store, shared.intake, self.timeline, shared.faults)
        self.scoring = scoring = Scoring(store, (shallow, keys), glances)
        self.gate = Gate(models.profile, models.backbone)
        self.places = Places(store, lambda: shared.settings, self.timeline.last_run if shared.clock else None)
        self.vectors = Vectors(store, glance.width) if glance else None
        self.text_index = TextIndex(store)
        self.rounds = RoundFinder(store)
        self.outline = Outline(store, self.places, self.rounds)
        self.observer = None
        annotators: list[Annotator] = []
        if glance and models.names and self.writes:
            thing_models = ThingModels(glance, models.names, models.detector)
            self.observer = Observer(
                store, self.places, scoring, thing_models, shared.metrics, self._on_searched
            )
            annotators.append(self.observer)
            if shared.settings.read_text:
                cropper = Cropper(glance, models.names)
                annotators.append(
                    Transcriber(store, self.places, models.ocr, cropper, shared.metrics, self._on_read)
                )
        self.annotating = Annotating(store, self.locator, annotators)
        answering = shared.settings.answerer_model or models.profile.fingerprint
        self.confidences_name = file_name(scoring.profile.fingerprint, answering)
        weights = Path(shared.settings.model or store.model(shallow.name)).expanduser()
        self.judge = Judge(find_confidences(self.confidences_name, weights))
        self.remote = _remote(shared, frames, self.judge)
        # A view that reuses patches becomes its camera's last, so a replay's keyframes would depend on it.
        reuse = shared.live and not glance
        self.answerer: Answerer = self.remote or LocalAnswerer(models.backbone, store, frames, reuse)
        self.descriptions = Descriptions(store, self.answerer)
        self.in_use: list[FramesInUse] = []
        """The frames of each request that is under way."""
        # A watch's check runs between a question's steps, so a local answerer cannot serve both.
        self._watching = self.remote or LocalAnswerer(models.backbone, store, frames, reuse)
        self.cameras = Cameras(store, shared.intake, shared.settings.image_topics, shared.clock is not None)
        self.watcher = Watcher(
            lambda: self.tools(self._watching), self.cameras, lambda alert: shared.on_alert(alert)
        )
        self.info = store.info()
        self.catch_up()

    @contextmanager
    def toolkit(self) -> Iterator[Toolkit]:
        """Lend a request its toolkit, and know its frames for as long as it is under way."""
        if isinstance(self.answerer, LocalAnswerer):
            self.answerer.generator.clear()  # a prompt that resumes an earlier request's rounds differently
        tools = self.tools(self.answerer)
        self.in_use.append(tools.in_use)
        try:
            yield tools
        finally:
            self.in_use.remove(tools.in_use)

    def tools(self, answerer: Answerer) -> Toolkit:
        """Return a toolkit for work that goes on, or is begun again, when its frames are forgotten."""
        glance, names, in_use = self.models.glance, self.models.names, FramesInUse()
        second_look = SecondLook(self.scoring, glance, self.frames, answerer, self.judge)
        recogniser = None
        if glance and names and self.vectors:
            recogniser = Recogniser(
                self.store, glance, names, self.vectors, second_look, self.judge, self.places, in_use
            )
        return Toolkit(
            store=self.store,
            frames=self.frames,
            scoring=self.scoring,
            second_look=second_look,
            judge=self.judge,
            places=self.places,
            answerer=answerer,
            descriptions=self.descriptions,
            gaps=self.gaps,
            recogniser=recogniser,
            text_index=self.text_index,
            rounds=self.rounds,
            in_use=in_use,
        )

    def catch_up(self) -> None:
        """Let the indexes follow the store."""
        for history in self.histories:
            history.catch_up()

    def forget(self, ids: Collection[int]) -> list[Alert]:
        """Clear all that is kept of keyframes outside the store. Returns the alerts that lost evidence."""
        for encoder in self.models.encoders:
            encoder.forget()
        for history in self.histories:
            history.forget()
        self.answerer.forget()
        self.descriptions.forget()
        self.backlog.forget()
        self.annotating.forget()
        if self.vectors:
            self.vectors.forget()
        self.text_index.forget()
        self.indexer.forget(ids)
        self.info = self.store.info()
        return self.watcher.forget(ids)

    def _on_searched(self, searched: Searched) -> None:
        """What is found in the keyframes of an older memory is no news."""
        if self.annotating.is_new(searched.keyframe.id):
            self.watcher.note_things(searched)
            self._announce(searched.changes)

    def _on_read(self, keyframe: Keyframe, changes: list[Transition]) -> None:
        if self.annotating.is_new(keyframe.id):
            self.watcher.note_text(keyframe, bool(changes))
            self._announce(changes)

    def _announce(self, changes: list[Transition]) -> None:
        for change in changes:
            self._shared.on_change(change_of(self.tools(self._watching), change))


def _remote(shared: Shared, frames: Frames, judge: Judge) -> "RemoteAnswerer | None":
    if not shared.settings.answerer_url:
        return None
    from shallowstream_ros.answerers.remote import RemoteAnswerer  # its client takes a second to import

    return RemoteAnswerer(shared.settings, frames, shared.faults, judge.confidences.plain_verdict)
