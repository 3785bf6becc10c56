"""Keeps track of which memories a fleet has. Only one whose files have changed is opened to find out."""

from collections.abc import Sequence
from pathlib import Path

from shallowstream_ros.errors import StoreError
from shallowstream_ros.store.fleet_files import FleetFile
from shallowstream_ros.store.members import Readers, Version, find_members, version_of
from shallowstream_ros.store.roster import Member, Profiles, copies, numbered, placed, read_member, strangers


class RollCall:
    """Each memory under the folder is among the `members`, or is `left_out` with its cause."""

    def __init__(self, folder: Path, readers: Readers, weights: Sequence[str], every: bool) -> None:
        self.members: dict[int, Member] = {}
        self.left_out: dict[str, str] = {}
        self.strangers: dict[str, str] = {}
        """Why some members' scores would not compare with the others', by name."""
        self.profiles: Profiles = {}
        self._folder = folder
        self._readers = readers
        self._weights = weights
        self._every = every
        self._file = FleetFile(folder, "members", list[Member])
        self._saved = self._read = {member.version: member for member in self._file.load() or ()}
        self._versions: list[Version] | None = None

    def take(self) -> None:
        versions = [version_of(folder) for folder in find_members(self._folder)]
        # What could not be read may only have been locked, so it is tried again.
        if versions == self._versions and len(versions) == len(self._read):
            return
        is_first = self._versions is None
        self._versions = versions
        unreadable = self._read_new(versions)
        readable = numbered(list(self._read.values()))
        self.strangers = strangers(readable, self.profiles, self._weights)
        others = [member for member in readable if member.name not in self.strangers]
        unwanted = {} if self._every else self.strangers | copies(others)
        self.left_out = unwanted | unreadable
        self.members = {m.base: m for m in placed([m for m in readable if m.name not in unwanted])}
        if is_first:
            self._save()

    def close(self) -> None:
        self._save()

    def _read_new(self, versions: Sequence[Version]) -> dict[str, str]:
        known, self._read, unreadable = self._read, {}, {}
        for version in versions:
            member = known.get(version)
            try:
                if member is None or not all(digest in self.profiles for digest in member.profiles.values()):
                    member = read_member(
                        self._name_of(version), version, self._readers.get(version), self.profiles
                    )
                self._read[version] = member
            except StoreError as error:
                unreadable[self._name_of(version)] = str(error)
        for folder in {version.folder for version in known} - {version.folder for version in self._read}:
            self._readers.drop(folder)
        return unreadable

    def _name_of(self, version: Version) -> str:
        return str(version.folder.relative_to(self._folder)).encode(errors="replace").decode()

    def _save(self) -> None:
        """One that is opened for forgetting saves nothing, since that is about to be out of date."""
        if not self._every and self._read.keys() != self._saved.keys():
            self._file.save(list(self._read.values()))
            self._saved = self._read
