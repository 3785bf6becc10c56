"""Forgetting with no model loaded, in one memory or in every member of a fleet."""

from collections.abc import Collection
from contextlib import ExitStack, suppress
from pathlib import Path

from shallowstream_ros.errors import StoreError
from shallowstream_ros.requests import Scope
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.database import FILE_NAME
from shallowstream_ros.store.fleet import FleetStore, by_member
from shallowstream_ros.store.fleet_files import erase_fleet_files
from shallowstream_ros.store.forgettable import forgettable
from shallowstream_ros.store.forgetting import Forgetting
from shallowstream_ros.store.members import find_members
from shallowstream_ros.store.staging import half_copied, staging
from shallowstream_ros.store.store import Store


def forget_in_memory(folder: Path, scope: Scope, everything: bool, map_frame: str) -> Steps[int]:
    with Store(folder, read_only=False) as store:
        forgetting = Forgetting(store)
        ids = forgettable(
            store, scope, everything, map_frame, cameras=forgetting.cameras(), resuming=forgetting.unfinished
        )
        return (yield from _erase(store, ids, scope.unlimited))


def forget_in_fleet(folder: Path, scope: Scope, everything: bool, map_frame: str) -> Steps[int]:
    """Memories of other models are erased too. Raises `StoreError`, at the end, to name any that was not."""
    for path in find_members(folder):
        with suppress(StoreError, OSError):  # only a writer can undo what a killed one had begun
            if (path / f"{FILE_NAME}-journal").exists():
                Store(path, read_only=False).database.close()
    with FleetStore(folder, every=True) as fleet:
        members, missed = fleet.members.values(), list(fleet.left_out())
        cameras = [name for member in members for name in (*member.info.cameras, *(member.erasing or ()))]
        newest_ns = max((m.end_ns for m in members if m.name not in fleet.roll.strangers), default=0)
        # What is not found may be in a member that cannot be read, which is named at the end.
        resuming = bool(missed) or any(member.erasing is not None for member in members)
        chosen = by_member(
            forgettable(
                fleet, scope, everything, map_frame, cameras=cameras, newest_ns=newest_ns, resuming=resuming
            )
        )
    removed = 0
    for member in members:
        try:
            if scope.unlimited or member.base in chosen or member.erasing is not None:
                with Store(member.version.folder, read_only=False) as store:
                    ids = store.ids() if scope.unlimited else store.in_order(chosen.get(member.base, ()))
                    removed += yield from _erase(store, ids, scope.unlimited)
        except StoreError as error:
            missed.append(f"{member.name}: {error}")
    try:
        if half_copied(folder):
            with staging(folder):
                pass  # leaving it removes them
        missed += [f"{partial.name}: it cannot be removed" for partial in half_copied(folder)]
    except StoreError as error:
        missed.append(f"the memories that are being copied in: {error}")
    try:
        erase_fleet_files(folder)
    except OSError as error:
        missed.append(f"the fleet's catalogue: {error.strerror}")
    if missed:
        raise StoreError(f"forgot {removed} keyframes, but could not erase from {'; '.join(missed)}")
    return removed


def _erase(store: Store, ids: Collection[int], everything: bool) -> Steps[int]:
    with ExitStack() as stack:
        if store.index_files.encoders():
            from shallowstream_ros.index.saved import trees_kept  # which imports torch

            stack.enter_context(trees_kept(store))
        Forgetting(store).hide(ids, everything)
        yield from Forgetting(store).erase()
    return len(ids)
