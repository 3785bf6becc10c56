"""A folder of memories, read as one store."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from shallowstream_ros.errors import StoreError
from shallowstream_ros.store.catalogue import Catalogue, CatalogueReader, places_of, rows_of
from shallowstream_ros.store.database import require_memory
from shallowstream_ros.store.gaps import load_gaps
from shallowstream_ros.store.index_files import IndexFiles
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.members import Readers, Version, base_of, find_members, is_fleet, version_of
from shallowstream_ros.store.roster import Member, Profiles, numbered, placed, read_member, strangers
from shallowstream_ros.store.schema import keys_table
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.temporary import remove_abandoned, temporary_folder
from shallowstream_ros.types import SECOND, MemoryInfo

_SUMMED = (
    *("keyframes", "events", "runs", "size_bytes", "cold_keyframes", "thinned_keyframes"),
    *("backlog", "posed_keyframes", "depth_keyframes", "budget_bytes", "corrections"),
    *("things", "unannotated"),
)

logger = logging.getLogger(__name__)


def open_reader(folder: Path) -> Store:
    """Open a memory or a fleet, read-only."""
    return FleetStore(folder) if is_fleet(folder) else Store(folder, read_only=True)


def require_readable(folder: Path) -> None:
    if not is_fleet(folder):
        require_memory(folder)


def by_member(ids: Iterable[int]) -> dict[int, list[int]]:
    """Return each member's own ids, by its base."""
    groups = defaultdict(list)
    for key in ids:
        base = base_of(key)
        groups[base].append(key - base)
    return groups


class FleetStore(Store):
    """Rows come from a catalogue, and blobs from the member that owns them. It writes to no member.

    `weights` are the fingerprints of the models that are wanted. With `every`, other models' memories join.
    """

    def __init__(
        self, folder: Path, weights: Sequence[str] = (), every: bool = False, quiet: bool = False
    ) -> None:
        self.folder, self.damaged, self.renumberings = folder.resolve(), (), 0
        self.members: dict[int, Member] = {}
        """Those in the catalogue, by base."""
        self.unreadable: dict[str, str] = {}
        self.strangers: dict[str, str] = {}
        self._weights, self._every, self._quiet = weights, every, quiet or every
        self._failed: dict[str, str] = {}  # during the request in hand
        self._read: dict[Version, Member] = {}
        self._profiles: Profiles = {}
        self._places: dict[int, list[Sequence[object]]] = {}
        self._newest: list[int] | None = None
        self._warned: set[str] = set()
        self._readers = Readers()
        remove_abandoned()
        with ExitStack() as stack:
            temporary = stack.enter_context(temporary_folder())
            self._catalogue = Catalogue(temporary)
            stack.callback(self._catalogue.database.close)
            self.database, self.index_files = CatalogueReader(temporary, folder), IndexFiles(temporary)
            stack.callback(self.database.close)
            stack.callback(self._readers.close)
            self.refresh()
            if not self.members and not every:
                raise StoreError(f"no memory in {folder} can be used: {'; '.join(self.left_out())}")
            self._resources = stack.pop_all()

    def __enter__(self) -> "FleetStore":
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def refresh(self) -> None:
        """Follow the members that have come, gone or changed."""
        self._failed, readable = {}, numbered(self._readable())
        self.strangers = strangers(readable, self._profiles, self._weights)
        wanted = {
            m.base: m for m in placed([m for m in readable if self._every or m.name not in self.strangers])
        }
        if wanted != self.members:
            self._copy(wanted)
        self._warn()

    def left_out(self) -> tuple[str, ...]:
        causes = {**self._failed, **({} if self._every else self.strangers), **self.unreadable}
        return tuple(f"{name}: {cause}" for name, cause in sorted(causes.items()))

    def fail(self, base: int, cause: str) -> None:
        """Take note that the request in hand has had to do without a member."""
        self._failed[self.members[base].name] = cause
        self._warn()

    def model(self, encoder: str) -> str:
        member = self._typical(encoder)
        return (
            "" if member is None else member.info.glance_model if encoder == "glance" else member.info.model
        )

    def profile(self, encoder: str) -> bytes | None:
        member = self._typical(encoder)
        return self._profiles[member.profiles[encoder]] if member else None

    def blobs(self, table: str, ids: Sequence[int]) -> dict[int, bytes]:
        found: dict[int, bytes] = {}
        for base, own in by_member(ids).items():
            try:
                if member := self.members.get(base):
                    stored = self._readers.get(member.version).blobs(table, own)
                    found |= {base + key: data for key, data in stored.items()}
            except StoreError as error:
                self.fail(base, str(error))
        return found

    def count_keyed(self, encoder: str) -> int:
        return int(self.database.rows(f"SELECT count(*) FROM {keys_table(encoder)}")[0][0])

    def keyed_only(self, encoder: str, other: str) -> set[int]:
        """Return the keyframes that have one encoder's keys, and not the other's."""
        return set(
            self._listed(f"SELECT id FROM {keys_table(encoder)} EXCEPT SELECT id FROM {keys_table(other)}")
        )

    def newest(self) -> list[Keyframe]:
        """Robots share their cameras' names, so each source's count apart."""
        if self._newest is None:
            # SQLite takes a bare column from the row that holds the maximum.
            self._newest = self._listed(
                "SELECT id, max(last) FROM"
                " (SELECT id, run, camera, max(offset_ns) AS last FROM keyframes GROUP BY run, camera)"
                " JOIN runs USING (run) GROUP BY source, camera"
            )
        return self.keyframes(self._newest)

    def size(self) -> int:
        return sum(member.info.size_bytes for member in self.members.values())

    def info(self) -> MemoryInfo:
        infos, (end_ns, stamp_ns) = [member.info for member in self.members.values()], self.end()

        def causes(field: str) -> dict[str, int]:
            return dict(
                sum((Counter(getattr(info, field)) for info in infos), Counter[str]()).most_common(16)
            )

        sums: dict[str, Any] = {field: sum(getattr(info, field) for info in infos) for field in _SUMMED}
        return MemoryInfo(
            model=self.model("shallow"),
            glance_model=self.model("glance"),
            format_version=min((info.format_version for info in infos), default=self.database.version),
            cameras=tuple(self.cameras()),
            duration=end_ns / SECOND,
            indexed_until_ns=stamp_ns,
            no_pose=causes("no_pose"),
            no_depth=causes("no_depth"),
            sources=tuple(self.sources()),
            memories=len(infos),
            left_out=self.left_out(),
            gaps=tuple(load_gaps(self.database)),
            maps=self.maps(),
            **sums,
        )

    def _readable(self) -> list[Member]:
        known, self._read, self.unreadable = self._read, {}, {}
        for folder in find_members(self.folder):
            version = version_of(folder)
            try:
                self._read[version] = known.get(version) or read_member(
                    self._name_of(folder), version, self._readers.get(version), self._profiles
                )
            except StoreError as error:
                self.unreadable[self._name_of(folder)] = str(error)
        for folder in {version.folder for version in known} - {version.folder for version in self._read}:
            self._readers.drop(folder)
        return list(self._read.values())

    def _copy(self, wanted: dict[int, Member]) -> None:
        members = {base: member for base, member in self.members.items() if wanted.get(base) == member}
        for base in self.members.keys() - members.keys():
            self._catalogue.remove(self.members[base])
        for base in sorted(wanted.keys() - members.keys()):
            member = wanted[base]
            try:
                store = self._readers.get(member.version)
                rows, self._places[base] = rows_of(member, store), places_of(member, store)
            except StoreError as error:
                self.unreadable[member.name] = str(error)
                continue
            self._catalogue.add(rows)
            members[base] = member
        self.members, self._newest = {base: members[base] for base in wanted if base in members}, None
        self._catalogue.set_places([place for base in self.members for place in self._places[base]])
        self._catalogue.database.empty_log()
        self.renumberings += 1

    def _typical(self, encoder: str) -> Member | None:
        """Return the member whose profile serves for all: the latest, as thresholds improve."""
        having = [m for m in self.members.values() if encoder in m.profiles and m.name not in self.strangers]
        return max(having, key=lambda m: (m.info.format_version, m.end_ns), default=None)

    def _name_of(self, folder: Path) -> str:
        return str(folder.relative_to(self.folder)).encode(errors="replace").decode()

    def _warn(self) -> None:
        for line in self.left_out():
            if line not in self._warned and not self._quiet:
                logger.warning("leaving out %s", line)
                self._warned.add(line)
