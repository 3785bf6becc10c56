"""Which recordings a folder holds, and what in it is none."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.bags.parts import METADATA, parts_in
from shallowstream_ros.inputs.files import explained
from shallowstream_ros.inputs.folder import image_files
from shallowstream_ros.inputs.listing import Listing, Listings
from shallowstream_ros.inputs.names import content_of

MAX_FOLDER_DEPTH = 64

_VIDEOS = re.compile(
    r"\.(mp4|m4v|mov|mkv|webm|avi|mpe?g|m2?ts|ts|flv|wmv|3gp|ogv|mxf|y4m|h?26[45]|hevc|mjpe?g|gif)",
    re.IGNORECASE,
)
_NOTES = re.compile(r"\.(txt|md|csv|jsonl?|ya?ml|xml|xmp|aae|srt|log|ini|db|db3-(wal|shm))", re.IGNORECASE)
# rosbag2 numbers a bag's files, and ROS 1 gives each its date too.
_SPLIT = re.compile(r"(.*?)(\d{4}(-\d\d){5})?_\d+\.(mcap|db3|bag)(\.zstd)?")
_COLOUR = re.compile(r"colou?r|rgb|image", re.IGNORECASE)
_MAX_NAMED = 8
_log = logging.getLogger(__name__)


def recordings(path: str | Path, listings: Listings | None = None) -> list[Path]:
    """Return the recordings at a path, each for `open_recording`, and warn of all else that is there.

    A file, a bag and a folder's images are one each. Bags and videos are found in subfolders too. Give
    the same `listings` to `open_recording`, and no folder is listed twice.
    """
    path, others = Path(path), list[Path]()
    with explained(path):
        found = find_recordings(path, others, Listings() if listings is None else listings)
    warn_left_out(path, others)
    return found


def find_recordings(path: Path, others: list[Path], listings: Listings) -> list[Path]:
    """Return what `recordings` does, and add the rest to `others`."""
    if not path.is_dir() or _is_one_bag(path, listings[path]):
        return [path]
    images = set() if parts_in(listings[path]) else set(image_files(path, listings))
    found = [path] if images else []
    found += _Search(path, images, listings).run(path, others)
    if not found:
        rest = f"; it holds {_named(path, others)}" if others else ""
        raise InputError(f"{path} holds no bag files and no images or videos that can be read{rest}")
    return found


def warn_left_out(folder: Path, paths: list[Path]) -> None:
    if paths:
        _log.warning("leaving out what is not read in %s: %s", folder, _named(folder, paths))


class _Search:
    """Finds the bags and videos in a folder. In one of `images`, the only subfolders read are bags."""

    def __init__(self, top: Path, images: set[Path], listings: Listings) -> None:
        self._top = top
        self._images = images
        self._listings = listings
        self._seen = {top.resolve()}

    def run(self, folder: Path, others: list[Path]) -> list[Path]:
        listing = self._listings[folder]
        bags = set(parts_in(listing))
        found = []
        for entry in listing.entries:
            if entry in listing.folders:
                found += self._enter(entry, others)
            elif entry in bags or _VIDEOS.fullmatch(entry.suffix):
                found.append(entry)
            elif entry not in self._images and not _NOTES.fullmatch(entry.suffix):
                others.append(entry)
        return found

    def _enter(self, folder: Path, others: list[Path]) -> list[Path]:
        if folder.resolve() in self._seen:
            return []
        self._seen.add(folder.resolve())
        if len(folder.parts) - len(self._top.parts) > MAX_FOLDER_DEPTH:
            raise InputError(f"{self._top} has folders deeper than the limit of {MAX_FOLDER_DEPTH} levels")
        found: list[Path] = []
        inner: list[Path] = []
        with suppress(PermissionError):  # such as lost+found
            if _is_one_bag(folder, self._listings[folder]) or self._is_colour_of_rgbd(folder):
                return [folder]
            if not self._images:
                found = self.run(folder, inner)
        self._listings.pop(folder, None)  # nothing opens it, so it need not be kept
        others += inner if found else [folder]
        return found

    def _is_colour_of_rgbd(self, folder: Path) -> bool:
        """RGB-D data sets have a folder of pictures beside one of depth."""
        if self._images or not _COLOUR.search(folder.name) or content_of(folder.name):
            return False
        beside = (other.name for other in self._listings[folder.parent].folders)
        return "depth" in map(content_of, beside) and bool(image_files(folder, self._listings))


def _is_one_bag(folder: Path, listing: Listing) -> bool:
    """Without metadata.yaml, the files' names tell one bag's parts from separate bags."""
    files = parts_in(listing)
    if files and (folder / METADATA).is_file():
        return True
    parts = [_SPLIT.fullmatch(file.name) for file in files]
    return all(parts) and len({part[1] for part in parts if part}) == 1


def _named(folder: Path, paths: list[Path]) -> str:
    names = [f"{path.relative_to(folder)}{'/' if path.is_dir() else ''}" for path in paths[:_MAX_NAMED]]
    more = f" and {len(paths) - _MAX_NAMED} more" if len(paths) > _MAX_NAMED else ""
    heic = any(path.suffix.lower() in (".heic", ".heif") for path in paths)
    return ", ".join(names) + more + (" (convert HEIC photographs to JPEG)" if heic else "")
