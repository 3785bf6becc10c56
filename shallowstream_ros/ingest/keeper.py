"""Stores keyframes that no model can look at yet, so that they are glanced at later and not dropped."""

from shallowstream_ros.faults import Faults
from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.ingest.intake import Intake
from shallowstream_ros.ingest.locating import locate
from shallowstream_ros.ingest.timeline import Timeline
from shallowstream_ros.store.budget import Budget
from shallowstream_ros.store.store import Prefill, Store


class Keeper:
    """It serves while the models load, and when they are put away. One thread uses it at a time."""

    def __init__(
        self, store: Store, budget: Budget, intake: Intake, timeline: Timeline, faults: Faults
    ) -> None:
        self._store = store
        self._budget = budget
        self._intake = intake
        self._timeline = timeline
        self._faults = faults

    def keep(self, leaving: int, source: str) -> None:
        """Store each camera's oldest waiting keyframes, until so many are left or the memory is full."""
        while not self._budget.exceeded and (candidate := self._intake.take_overflow(leaving)):
            try:
                self._store_one(candidate, source)
            finally:
                self._intake.give_back(candidate, starts_event=True)
        self._timeline.update()

    def _store_one(self, candidate: Candidate, source: str) -> None:
        whereabouts = locate(candidate.frame, candidate.size, self._faults, candidate.whereabouts)
        keyframe = self._timeline.place(candidate, whereabouts.pose, source)
        blobs = {**whereabouts.blobs(), "images": candidate.jpeg}
        candidate.id = self._store.add(keyframe, blobs, prefill=Prefill(novelty=1.0))
        self._timeline.stored(candidate, keyframe)
