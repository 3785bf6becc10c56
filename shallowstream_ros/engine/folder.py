"""A memory's folder, opened. It needs no model, so a node has it while its models load, or fail to."""

from contextlib import ExitStack, suppress
from pathlib import Path

from shallowstream_ros.engine.models import named_weights
from shallowstream_ros.engine.shared import Shared
from shallowstream_ros.errors import InvalidError, StoreError
from shallowstream_ros.ingest.keeper import Keeper
from shallowstream_ros.ingest.locating import Locator
from shallowstream_ros.ingest.timeline import Timeline
from shallowstream_ros.steps import finish
from shallowstream_ros.store.budget import Budget
from shallowstream_ros.store.fleet import FleetStore
from shallowstream_ros.store.forgetting import Forgetting
from shallowstream_ros.store.members import is_fleet
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.temporary import remove_abandoned, temporary_folder


class Folder:
    """`budget` and `keeper` are None where it is only read."""

    def __init__(self, shared: Shared, read_only: bool) -> None:
        settings = shared.settings
        if read_only and not settings.memory_dir:
            raise InvalidError("memory_dir is needed to open a memory read-only")
        if bool(settings.answerer_url) != bool(settings.answerer_model):
            raise InvalidError("answerer_url and answerer_model go together; set both or neither")
        remove_abandoned()
        self.read_only = read_only
        self.budget: Budget | None = None
        self.keeper: Keeper | None = None
        with ExitStack() as stack:
            path = Path(settings.memory_dir or stack.enter_context(temporary_folder())).expanduser()
            # A node always keeps a memory of its own.
            self.is_fleet = not shared.live and is_fleet(path)
            if shared.shards and not self.is_fleet:
                raise InvalidError(f"only a folder of memories can be searched on Ray, and {path} is none")
            self.store = stack.enter_context(
                FleetStore(path, named_weights(settings), scope=None)
                if self.is_fleet
                else Store(path, read_only)
            )
            self.timeline = Timeline(self.store, shared.intake)
            self.locator = Locator(self.store, shared.intake, self.timeline, shared.faults)
            if not self.store.database.read_only:
                if Forgetting(self.store).unfinished:
                    with suppress(StoreError):  # the chores go on trying, and report it
                        finish(Forgetting(self.store).erase(patience=0))
                self.budget = Budget(self.store, settings.max_size_mb)
                with suppress(StoreError):  # a full disk must not stop it from opening
                    self.budget.note_default()
                self.keeper = Keeper(self.store, self.budget, shared.intake, self.timeline, self.locator)
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()
