"""Image files as a source of frames."""

import io
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from PIL import Image

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.compressed import decode_picture, picture_format
from shallowstream_ros.inputs.digests import PictureDigests
from shallowstream_ros.inputs.files import fingerprint, first_bytes
from shallowstream_ros.inputs.levels import Levels, Scale
from shallowstream_ros.inputs.listing import Listings
from shallowstream_ros.inputs.names import content_of
from shallowstream_ros.inputs.pixels import MAX_FILE_BYTES
from shallowstream_ros.inputs.raw import raw_messages
from shallowstream_ros.inputs.records import Message
from shallowstream_ros.types import SECOND, Frame, Picture

CAMERA = "images"

_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".ppm", ".pgm", ".avif")
_log = logging.getLogger(__name__)


def image_files(path: Path, listings: Listings) -> list[Path]:
    """Return the images in a folder, or the path itself if it is one.

    A file that is only named like an image is kept, so that it is reported and not passed over. Depth
    that lies beside pictures is left out.
    """
    files = listings[path].files if path.is_dir() else [path]
    images = [file for file in files if file.suffix.lower() in _SUFFIXES or _starts_as_image(file)]
    stems = Counter(file.stem for file in images)
    pictures = [file for file in images if not _is_depth(file, stems[file.stem] > 1)]
    return pictures or images


def _is_depth(path: Path, has_namesake: bool) -> bool:
    """RGB-D data sets put a frame's depth beside its picture, under a name that says so or the same name."""
    content = content_of(path.name)
    if content == "picture" or not (content or has_namesake):
        return False
    try:
        with Image.open(path) as opened:
            return opened.mode.startswith(("I", "F"))
    except Exception:  # it is kept, and reported when it is decoded
        return False


def _starts_as_image(path: Path) -> bool:
    """Motion JPEG and GIF start as pictures do, but are read as videos."""
    if path.suffix.lower() in (".mjpg", ".mjpeg"):
        return False
    try:
        return picture_format(first_bytes(path)) not in (None, "GIF")
    except OSError:
        return False


class FolderSource:
    """One image a second, upright, with stamps from zero."""

    def __init__(self, files: list[Path]) -> None:
        self._files = files
        self.cameras: tuple[str, ...] = (CAMERA,)
        self.frame_count: int | None = len(files)
        self.fingerprint = fingerprint(files)

    def frames(self) -> Iterator[Frame]:
        levels = Levels()
        digests = PictureDigests()
        for index, path in enumerate(self._files):
            stamp_ns = index * SECOND
            image = partial(_load, path, partial(levels.scale, stamp_ns))
            yield Frame(CAMERA, stamp_ns, image, digest=digests.take(path))

    def messages(self) -> Iterator[Message]:
        return raw_messages(self.frames())


def _load(path: Path, scale: Scale) -> Picture:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise FrameError(f"an image file is larger than the limit of {MAX_FILE_BYTES // 2**20:,} MiB")
        data = path.read_bytes()
    except OSError as error:
        raise FrameError(f"an image file cannot be read: {error.strerror}") from error
    if not data:
        raise FrameError("an image file is empty")
    picture = decode_picture(data, is_file=True, scale=scale)
    if picture_format(data) != "JPEG":  # whose further pictures are previews
        with suppress(Exception), Image.open(io.BytesIO(data)) as opened:
            if getattr(opened, "is_animated", False):
                _log.warning("%s holds several pictures; reading only the first", path)
    return picture
