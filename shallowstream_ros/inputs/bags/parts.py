"""Which files make up a bag. They are trusted over metadata.yaml, which may be wrong."""

import filecmp
import logging
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.bags import mcap_file, ros1_file, sqlite_file
from shallowstream_ros.inputs.bags.unpacking import ZSTD_MAGIC
from shallowstream_ros.inputs.documents import MAX_YAML_BYTES, DocumentError, parse_yaml
from shallowstream_ros.inputs.files import first_bytes, read_limited
from shallowstream_ros.inputs.listing import Listing, Listings, natural_key

METADATA = "metadata.yaml"
MAGICS = (mcap_file.MAGIC, sqlite_file.MAGIC, ros1_file.MAGIC)

_SUFFIXES = (".mcap", ".db3", ".bag", ".mcap.zstd", ".db3.zstd")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BagFiles:
    """A bag's storage files in order, with any that metadata.yaml lists and that are missing."""

    paths: list[Path]
    end_ns: int = 0
    """The last log time, if metadata.yaml gives it."""


def parts_in(listing: Listing) -> list[Path]:
    """Return the storage files in a folder, each once."""
    found = {file.name: file for file in listing.files if file.name.endswith(_SUFFIXES)}
    # `ros2 bag play` leaves a decompressed copy beside a compressed file.
    return [file for name, file in found.items() if name == _plain(name) or _plain(name) not in found]


def bag_files(path: Path, listings: Listings | None = None) -> BagFiles | None:
    """Return the files of the bag at this path, or None if it is not a bag."""
    if path.name == METADATA:
        path = path.parent
    if not path.is_dir():
        is_bag = path.name.endswith(_SUFFIXES) or first_bytes(path).startswith((*MAGICS, ZSTD_MAGIC))
        return BagFiles([path]) if is_bag else None
    listings = Listings() if listings is None else listings
    found = {_plain(file.name): file for file in parts_in(listings[path])}
    if not found:
        return None
    names, end_ns = _read_metadata(path / METADATA)
    listed = {}
    for name in names:
        file = path / name
        listed[_plain(name)] = file if file.is_file() else found.get(_plain(name), file)
    if not listed.keys() & found.keys():  # the files were renamed
        return BagFiles(list(found.values()))
    unlisted = {name: file for name, file in found.items() if name not in listed}
    parts = listed | _without_copies(unlisted, listed)
    # An unlisted part takes its place by its number, unless the list has an order of its own.
    by_number = list(listed) == sorted(listed, key=natural_key)
    order = sorted(parts, key=natural_key) if by_number else list(parts)
    return BagFiles([parts[name] for name in order], end_ns)


def _without_copies(unlisted: dict[str, Path], listed: dict[str, Path]) -> dict[str, Path]:
    """Keep the unlisted files that are further parts, and not copies or conversions of a part."""
    formats = {PurePosixPath(name).suffix for name in listed}
    by_size: defaultdict[int, list[Path]] = defaultdict(list)
    for file in listed.values():
        if file.is_file():
            by_size[file.stat().st_size].append(file)
    parts = {}
    for name, file in unlisted.items():
        alike = by_size[file.stat().st_size]
        if PurePosixPath(name).suffix not in formats:
            _log.warning("leaving out %s: metadata.yaml does not list it, and it has another format", file)
        elif not any(filecmp.cmp(file, other, shallow=False) for other in alike):
            parts[name] = file
            alike.append(file)
    return parts


def _plain(name: str) -> str:
    return name.removesuffix(".zstd")


def _read_metadata(path: Path) -> tuple[list[str], int]:
    """Return the names of the files that it lists, and the bag's last log time, as far as it has them."""
    if not path.is_file():
        return [], 0
    try:
        document = parse_yaml(read_limited(path, MAX_YAML_BYTES))
    except InputError as error:
        cause = f"cannot read {path}: {error}" if isinstance(error, DocumentError) else error
        _log.warning("%s; reading the bag's files without it", cause)
        return [], 0
    names, end_ns = [], 0
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        information = document["rosbag2_bagfile_information"]
        names = [PurePosixPath(name).name for name in information["relative_file_paths"]]
        start_ns = int(information["starting_time"]["nanoseconds_since_epoch"])
        end_ns = start_ns + int(information["duration"]["nanoseconds"])
    return [name for name in names if name not in ("", "..")], end_ns if 0 < end_ns < 2**63 else 0
