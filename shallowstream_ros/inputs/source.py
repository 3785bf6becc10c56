"""Bags, videos and image folders behind one interface."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.bags.parts import bag_files, parts_in
from shallowstream_ros.inputs.bags.source import BagSource
from shallowstream_ros.inputs.files import explained
from shallowstream_ros.inputs.folder import FolderSource, image_files
from shallowstream_ros.inputs.listing import Listings
from shallowstream_ros.inputs.recordings import find_recordings, warn_left_out
from shallowstream_ros.inputs.records import Message
from shallowstream_ros.inputs.video import VideoSource
from shallowstream_ros.settings import NO_MODEL, Settings
from shallowstream_ros.types import Frame


class Source(Protocol):
    """A recording. It can be read any number of times."""

    cameras: tuple[str, ...]
    frame_count: int | None
    """About how many frames there are, where that is known."""
    fingerprint: str
    """A hash of the content, which copying and renaming keep."""

    def frames(self) -> Iterator[Frame]:
        """Yield every frame, with its pose. Its image may be decoded at any later time, on any thread."""

    def messages(self) -> Iterator[Message]:
        """Yield the messages of the topics that are read, with their stamps as recorded."""


def open_source(
    path: str | Path,
    topics: Sequence[str] = (),
    pose_topic: str = "",
    map_frame: str = "map",
    base_frame: str = "base_link",
    tf_topic: str = "",
    depth_topics: Sequence[str] = (),
    trajectory_topic: str = "",
    depth_unit: Sequence[str] = (),
    camera_axes: Sequence[str] = (),
    detection_topics: Sequence[str] = (),
) -> Source:
    """Open a bag, a video, a folder of images or one image, or raise `InputError`.

    Without `topics`, every colour and mono camera is read. Without `pose_topic`, poses come from tf if
    it places the robot, and otherwise from a pose topic found in the bag. Without `tf_topic`,
    `depth_topics` and `detection_topics`, each camera's are found. The arguments from `pose_topic` on are
    as in `Settings`.
    """
    path, others = Path(path), list[Path]()
    listings = Listings()
    # A folder's bag files are read as one, and so are its images.
    with explained(path):
        found = (
            [path] if path.is_dir() and parts_in(listings[path]) else find_recordings(path, others, listings)
        )
    if found[0] != path and len(found) > 1:
        raise InputError(f"{path} holds {len(found)} recordings; name one, such as {found[0]}")
    warn_left_out(path, found[1:] + others)
    settings = Settings(
        pose_topic=pose_topic,
        map_frame=map_frame,
        base_frame=base_frame,
        tf_topic=tf_topic,
        depth_topics=depth_topics,
        trajectory_topic=trajectory_topic,
        depth_unit=depth_unit,
        camera_axes=camera_axes,
        detection_topics=detection_topics,
    )
    return open_recording(found[0], settings, topics, listings)


def open_recording(
    path: Path, settings: Settings, topics: Sequence[str] = (), listings: Listings | None = None
) -> Source:
    """Open one of `recordings`, with the settings' topics and frames for poses and depth."""
    listings = Listings() if listings is None else listings
    with explained(path):
        if not path.exists():
            raise InputError(f"{path} does not exist")
        if not path.is_dir() and not path.is_file():
            raise InputError(f"{path} is not a file or a folder")
        if files := bag_files(path, listings):
            return BagSource(path, files, topics, settings)
        images = image_files(path, listings)
        if path.is_dir() and not images:
            raise InputError(f"{path} holds no bag files and no images")
        source: Source = FolderSource(images) if images else VideoSource(path)
    for name in (
        *topics,
        settings.pose_topic,
        settings.tf_topic,
        settings.trajectory_topic,
        *settings.depth_topics,
        *(name for name in settings.detection_topics if name != NO_MODEL),
    ):
        if name and name.strip("/") not in source.cameras:
            raise InputError(f"{path} is not a bag, so it has no topic {name}")
    return source
