"""Stores keyframes that no model can look at yet, so that they are glanced at later and not dropped."""

from dataclasses import replace

from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.ingest.intake import Intake
from shallowstream_ros.ingest.locating import Locator
from shallowstream_ros.ingest.timeline import Timeline
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.budget import Budget
from shallowstream_ros.store.store import Prefill, Store


class Keeper:
    """It serves while the models load, and when they are put away. One thread uses it at a time."""

    def __init__(
        self, store: Store, budget: Budget, intake: Intake, timeline: Timeline, locator: Locator
    ) -> None:
        self._store = store
        self._budget = budget
        self._intake = intake
        self._timeline = timeline
        self._locator = locator

    def keep(self, leaving: int, settings: Settings) -> None:
        """Store each camera's oldest waiting keyframes, until so many are left or the memory is full."""
        while not self._budget.exceeded and (candidate := self._intake.take_overflow(leaving)):
            try:
                self._store_one(candidate, settings.source)
            finally:
                self._intake.give_back(candidate, starts_event=True)
        self._timeline.update()
        self._locator.update(settings.map_id, live=True)

    def _store_one(self, candidate: Candidate, source: str) -> None:
        whereabouts = self._locator.find(candidate)
        keyframe = self._timeline.place(candidate, whereabouts, source)
        blobs = {**whereabouts.blobs(), "images": candidate.jpeg}
        candidate.id = self._store.add(keyframe, blobs, prefill=Prefill(novelty=1.0))
        self._timeline.stored(candidate, keyframe)
        self._locator.stored(candidate, replace(keyframe, id=candidate.id), whereabouts, live=True)
