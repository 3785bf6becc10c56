"""Indexes many recordings into a folder of memories."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from shallowstream_ros.engine.models import named_weights
from shallowstream_ros.errors import InvalidError, NotReadyError, StoreError
from shallowstream_ros.faults import explain
from shallowstream_ros.fleet.spreading import spread, with_absolute_paths
from shallowstream_ros.fleet.worker import Adopted, Outcome, Recording, Worker, adopted_by
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.database import FILE_NAME
from shallowstream_ros.store.fleet import FleetStore
from shallowstream_ros.store.members import is_fleet
from shallowstream_ros.store.staging import staging


def index_fleet(
    recordings: Sequence[Recording],
    folder: Path,
    settings: Settings,
    topics: Sequence[str] = (),
    workers: int = 0,
    address: str = "",
) -> Iterator[Outcome]:
    """Yield each recording's outcome as it ends. With no Ray `address`, this process does the work."""
    folder = folder.expanduser().resolve()
    if (folder / FILE_NAME).exists():
        raise InvalidError(f"{folder} is one memory, which only one worker can write; give a new folder")
    settings = with_absolute_paths(settings)
    recordings = [Recording(recording.path.absolute(), recording.name) for recording in recordings]
    with staging(folder):
        make = partial(Worker, folder, topics, _adopted(folder, settings))
        if address:
            for recording, outcomes in spread(make, recordings, settings, address, workers):
                yield _failure(recording, outcomes) if isinstance(outcomes, Exception) else outcomes[0]
            return
        worker = make(settings)
        for recording in recordings:
            try:
                yield from worker(recording)
            except Exception as error:
                yield _failure(recording, error)


def _adopted(folder: Path, settings: Settings) -> Adopted:
    with suppress(StoreError):  # none of its memories can be read
        if is_fleet(folder):
            with FleetStore(folder, named_weights(settings), quiet=True, scope=None) as fleet:
                return adopted_by(fleet)
    return {}


def _failure(recording: Recording, error: Exception) -> Outcome:
    if isinstance(error, NotReadyError):
        raise error
    return Outcome(recording, failure=str(explain(error, "indexing")))
