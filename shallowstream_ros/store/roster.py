"""What each of a fleet's memories is: whether it can join the others, its ids, and its place in time."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from shallowstream_ros.errors import ModelError, StoreError
from shallowstream_ros.requests import Scope
from shallowstream_ros.store.members import SPAN, Version, base_of
from shallowstream_ros.store.scopes import from_source
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.timeline import wall_at_zero
from shallowstream_ros.types import SECOND, MemoryInfo

Profiles = dict[str, bytes]
"""Each distinct profile in a fleet, by its hash."""

SOURCE = "CASE WHEN trim(source, '/') IN ('', recording) THEN {name} ELSE source END"
"""A run's source in a fleet. One that names no robot gives way to the member's name."""

_BASES = 2**53 // SPAN - 1  # so that a JSON number holds any id
_APART_NS = 60 * SECOND
_OF_KEYS = {"frame_mean", "projection", "key_mean", "key_deviation"}  # the tensors that keys are made with


@dataclass(frozen=True)
class Member:
    name: str
    """Its folder, within the fleet's."""
    version: Version
    info: MemoryInfo
    profiles: dict[str, str]
    """The hash of each encoder's."""
    zero_ns: int
    """What its clock read at its offset 0."""
    wall: bool
    """Whether that is the wall clock."""
    erasing: tuple[str, ...] | None
    """If a forgetting is unfinished, the cameras that it had before."""
    stamps: tuple[int, int]
    """The least and the greatest of its frames'."""
    sources: tuple[str, ...]
    """As the fleet names them."""
    runs: tuple[str, ...]
    """A mark of each, by which a copy is told from a memory that has gone its own way since."""
    has_places: bool
    base: int = 0
    shift_ns: int = 0
    """Where its offset 0 lies on the fleet's timeline."""

    @property
    def end_ns(self) -> int:
        return self.shift_ns + round(self.info.duration * SECOND)

    def is_reached_by(self, scope: Scope, newest_ns: int) -> bool:
        """Tell whether a scope may take in any of its keyframes. `newest_ns` is the fleet's last offset."""
        first_ns, last_ns = self.stamps
        return (
            (not scope.sources or any(from_source(scope.sources, source) for source in self.sources))
            and (not scope.ids or any(base_of(key) == self.base for key in scope.ids))
            and last_ns >= scope.start_ns
            and (not scope.end_ns or first_ns <= scope.end_ns)
            and (not scope.last_seconds or newest_ns - self.end_ns <= scope.last_seconds * SECOND)
        )


def read_member(name: str, version: Version, store: Store, profiles: Profiles) -> Member:
    """Describe a memory, and add its profiles to those known."""
    rows, hashes = store.database.rows, {}
    if (rows("SELECT max(id) FROM keyframes")[0][0] or 0) >= SPAN:
        raise StoreError(f"it has made over {SPAN - 1} keyframes, which is the limit in a fleet")
    for encoder, profile in rows("SELECT name, profile FROM encoders"):
        hashes[encoder] = hashlib.sha256(profile).hexdigest()
        profiles.setdefault(hashes[encoder], profile)
    wall_ns = wall_at_zero(store)
    first = rows("SELECT stamp_ns - offset_ns FROM remembered ORDER BY id LIMIT 1")
    zero_ns = wall_ns if wall_ns is not None else first[0][0] if first else 0
    erasing = tuple(json.loads(cameras)) if (cameras := store.meta("forgetting")) else None
    runs = rows(
        f"SELECT {SOURCE.format(name='?')}, run, recording, source, wall_ns FROM runs ORDER BY run", name
    )
    stamps = rows("SELECT coalesce(min(stamp_ns), 0), coalesce(max(last_seen_ns), 0) FROM remembered")[0]
    return Member(
        name=name,
        version=version,
        info=store.info(),
        profiles=hashes,
        zero_ns=zero_ns,
        wall=wall_ns is not None,
        erasing=erasing,
        stamps=(stamps[0], stamps[1]),
        sources=tuple(sorted({run[0] for run in runs})),
        runs=tuple(hashlib.sha256(repr(run[1:]).encode()).hexdigest()[:16] for run in runs),
        has_places=bool(rows("SELECT 1 FROM places LIMIT 1")),
    )


def copies(members: Sequence[Member]) -> dict[str, str]:
    """Return, by name, those that another member holds all of. The one that goes on longest is kept."""
    kept: defaultdict[object, list[Member]] = defaultdict(list)
    causes = {}
    for member in sorted(members, key=lambda m: (-len(m.runs), -m.stamps[1], len(m.name), m.name)):
        same = kept[member.info.uuid or member.stamps]  # format 1 has no UUID
        original = next((other for other in same if other.runs[: len(member.runs)] == member.runs), None)
        if original and member.info.keyframes:
            causes[member.name] = f"it is a copy of {original.name}, which is used in its place"
        else:
            same.append(member)
    return causes


def numbered(members: Sequence[Member]) -> list[Member]:
    """A base comes from the member's name and UUID, so that it does not change when others come or go."""
    taken: dict[int, Member] = {}
    for member in members:
        digest = hashlib.sha256(f"{member.name} {member.info.uuid}".encode()).digest()
        number = int.from_bytes(digest, "big") % _BASES
        while number in taken:
            number = (number + 1) % _BASES
        taken[number] = replace(member, base=(number + 1) * SPAN)
    return list(taken.values())


def placed(members: Sequence[Member]) -> list[Member]:
    """Each lies where its own clock says. Those with no wall clock lie before those with one."""
    filled = [member for member in members if member.info.keyframes]
    zeros = {wall: min((m.zero_ns for m in filled if m.wall == wall), default=0) for wall in (False, True)}
    ends = [
        m.zero_ns - zeros[False] + round(m.info.duration * SECOND) + _APART_NS for m in filled if not m.wall
    ]
    zeros[True] -= max(ends, default=0)
    return [replace(m, shift_ns=m.zero_ns - zeros[m.wall]) if m.info.keyframes else m for m in members]


def strangers(members: Sequence[Member], profiles: Profiles, weights: Sequence[str]) -> dict[str, str]:
    """Return, by name, why some members' scores would not compare with the others'.

    The fleet's models are those with these fingerprints, or else those that made the most keyframes.
    """
    causes: dict[str, str] = {}
    for encoder, field in (("shallow", "model"), ("glance", "glance_model")):
        having = {m.name: m for m in members if encoder in m.profiles and m.name not in causes}
        if len(hashes := {member.profiles[encoder] for member in having.values()}) < 2:
            continue
        kinds = {digest: _kind_of(profiles[digest]) for digest in hashes}
        votes: Counter[tuple[str, str]] = Counter()
        for member in having.values():
            votes[kinds[member.profiles[encoder]]] += member.info.keyframes
        ours = max(votes, key=lambda kind: (kind[0] in weights, bool(kind[0]), votes[kind]))
        for name, member in having.items():
            if (kind := kinds[member.profiles[encoder]]) != ours:
                other = "another profile of" if kind[0] == ours[0] else "another model,"
                made = f"it was made with {other} '{getattr(member.info, field)}'"
                causes[name] = made if kind[0] else "its profile is damaged"
    return causes


def _kind_of(data: bytes) -> tuple[str, str]:
    """Return the fingerprints of a profile's weights, and of all in it that decides what the keys are."""
    from shallowstream_ros.encoders.profile import Profile  # which imports torch

    try:
        profile = Profile.from_bytes(data, "the profile")
    except ModelError:
        return "", ""
    digest = hashlib.sha256(f"{profile.scorer} {profile.depth}".encode())
    for name in sorted(profile.tensors.keys() & _OF_KEYS):
        digest.update(profile.tensors[name].float().numpy().tobytes())
    return profile.fingerprint, digest.hexdigest()
