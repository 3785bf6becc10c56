"""A folder of memories, read as one store."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from shallowstream_ros.errors import StoreError
from shallowstream_ros.requests import Scope
from shallowstream_ros.store.catalogue import Catalogue
from shallowstream_ros.store.database import require_memory
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.members import Readers, Version, base_of, is_fleet
from shallowstream_ros.store.places import PLACES
from shallowstream_ros.store.roll_call import RollCall
from shallowstream_ros.store.roster import Member
from shallowstream_ros.store.schema import keys_table
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.temporary import remove_abandoned
from shallowstream_ros.types import SECOND, Gap, MemoryInfo

WHOLE = Scope()

_SUMMED = (
    *("keyframes", "events", "runs", "size_bytes", "cold_keyframes", "thinned_keyframes"),
    *("backlog", "posed_keyframes", "depth_keyframes", "budget_bytes", "corrections"),
    *("things", "unannotated", "forgettings"),
)

logger = logging.getLogger(__name__)


def open_reader(folder: Path, scope: Scope | None = WHOLE) -> Store:
    """Open a memory or a fleet, read-only. `scope` is a fleet's first focus."""
    return FleetStore(folder, scope=scope) if is_fleet(folder) else Store(folder, read_only=True)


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
    """Rows come from a catalogue of the members in focus, and blobs from the member that owns them.

    `weights` are the fingerprints of the models that are wanted. With `every`, other models' memories and
    copies join too. It writes to no member.
    """

    def __init__(
        self,
        folder: Path,
        weights: Sequence[str] = (),
        every: bool = False,
        quiet: bool = False,
        scope: Scope | None = WHOLE,
    ) -> None:
        self.folder, self.damaged, self.renumberings = folder.resolve(), (), 0
        self._quiet = quiet or every
        self._scope = scope
        self._failed: dict[str, str] = {}  # during the request in hand
        self._places: dict[Version, list[Sequence[object]]] = {}
        self._newest: list[int] | None = None
        self._warned: set[str] = set()
        remove_abandoned()
        with ExitStack() as stack:
            self._readers = stack.enter_context(closing(Readers()))
            self.roll = stack.enter_context(closing(RollCall(self.folder, self._readers, weights, every)))
            # There are two, so that a narrow request does not undo the copying for a wide one.
            self._whole = stack.enter_context(closing(Catalogue(folder)))
            self.catalogue = self._part = stack.enter_context(closing(Catalogue(folder)))
            self.focus(scope)
            if not self.members and not every:
                raise StoreError(f"no memory in {folder} can be used: {'; '.join(self.left_out())}")
            self._resources = stack.pop_all()

    def __enter__(self) -> "FleetStore":
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def members(self) -> dict[int, Member]:
        """All that can be used, by base, whether they are in focus or not."""
        return self.roll.members

    def refresh(self) -> None:
        self.focus(self._scope)

    def focus(self, scope: Scope | None) -> None:
        """Follow the folder, and show the rows of the members that a scope reaches. None reaches none."""
        self.roll.take()
        newest_ns, before = self.end()[0], self.catalogue.members
        wanted = {b: m for b, m in self.members.items() if scope and m.is_reached_by(scope, newest_ns)}
        self._scope = scope
        self.catalogue = self._whole if len(wanted) == len(self.members) else self._part
        self.database, self.index_files = self.catalogue.reader, self.catalogue.index_files
        self._failed = self.catalogue.follow(wanted, self._readers)
        self.catalogue.set_places(self._all_places())
        if self.catalogue.members is not before:
            self._newest = None
            self.renumberings += 1
        self._warn()

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Let the catalogue be written, for robots to share their things. No member learns of it."""
        self.catalogue.edited = True
        self.catalogue.reader.writer = self.catalogue.writer
        try:
            yield
        finally:
            self.catalogue.reader.writer = None
            self.renumberings += 1

    def owner(self, key: int) -> tuple[Store, int]:
        base = base_of(key)
        return self._readers.get(self.members[base].version), key - base

    def left_out(self) -> tuple[str, ...]:
        causes = {**self._failed, **self.roll.left_out}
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
        return self.roll.profiles[member.profiles[encoder]] if member else None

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

    def cameras(self) -> list[str]:
        return sorted({camera for member in self.members.values() for camera in member.info.cameras})

    def sources(self, named: bool = False) -> list[str]:
        return sorted({source for member in self.members.values() for source in member.sources})

    def end(self) -> tuple[int, int]:
        filled = (member for member in self.members.values() if member.info.keyframes)
        return max(((member.end_ns, member.info.indexed_until_ns) for member in filled), default=(0, 0))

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
            gaps=tuple(sorted(self._gaps(), key=lambda gap: gap.offset)),
            maps=tuple(sorted({name for info in infos for name in info.maps})),
            **sums,
        )

    def _gaps(self) -> Iterator[Gap]:
        for member in self.members.values():
            for gap in member.info.gaps:
                source = gap.source if gap.source in member.sources else member.name
                yield replace(gap, offset=gap.offset + member.shift_ns / SECOND, source=source)

    def _all_places(self) -> list[Sequence[object]]:
        """A place is known in every focus, whichever robot named it."""
        known, self._places = self._places, {}
        for base, member in self.members.items():
            try:
                if member.has_places:
                    self._places[member.version] = known.get(member.version) or [
                        (*place, run and run + base, map_id)
                        for *place, run, map_id in self._readers.get(member.version).database.rows(PLACES)
                    ]
            except StoreError as error:
                self._failed[member.name] = str(error)
        return [place for places in self._places.values() for place in places]

    def _typical(self, encoder: str) -> Member | None:
        """Return the member whose profile serves for all: the latest, as thresholds improve."""
        having = [
            m for m in self.members.values() if encoder in m.profiles and m.name not in self.roll.strangers
        ]
        return max(having, key=lambda m: (m.info.format_version, m.end_ns), default=None)

    def _warn(self) -> None:
        for line in self.left_out():
            if line not in self._warned and not self._quiet:
                logger.warning("leaving out %s", line)
                self._warned.add(line)
