"""What topics' names say: what they hold, which are one camera's, and which robot they belong to."""

import re
from collections.abc import Collection, Iterable
from itertools import takewhile

_TRANSPORT = re.compile(r"/(compressed|compressedDepth|ffmpeg|foxglove|h264|h265|av1|vp9|avif|zstd)$")
_RECTIFIED = re.compile(r"(?<![a-z])(rect|rectified|undistorted)(?![a-z])", re.IGNORECASE)
_CONTENT = re.compile(
    r"(?P<depth>depth|(?<![a-z])(range|distance))|(?P<other>disparity|confidence)"
    r"|(?P<picture>therm|infra|lwir|temperature|mono|amplitude|intensity|(?<![a-z])n?ir(?![a-z]))",
    re.IGNORECASE,
)


def content_of(topic: str) -> str:
    """Return what a name's last telling word says of its 16-bit images: depth, picture, other or nothing."""
    return next((word.lastgroup or "" for word in reversed(list(_CONTENT.finditer(topic)))), "")


def without_transport(topic: str) -> str:
    return _TRANSPORT.sub("", topic)


def is_rectified(topic: str) -> bool:
    return bool(_RECTIFIED.search(topic))


def is_static(topic: str) -> bool:
    """Tell whether a tf topic holds fixed transforms."""
    return topic.endswith("_static")


def info_topics(topic: str) -> list[str]:
    """Return where an image topic's CameraInfo may be. image_transport's place is the first."""
    image = without_transport(topic)
    folder = image[: image.rfind("/") + 1]
    beside = [f"{folder.removesuffix('image/')}info/camera_info"] if folder.endswith("/image/") else []
    return [f"{folder}camera_info", f"{image}/camera_info", *beside]


def may_describe(info: str, topic: str) -> bool:
    """Tell whether a CameraInfo topic is in an image topic's usual places, or in its namespaces."""
    return info in info_topics(topic) or namespaces(info)[0] in namespaces(topic)


def namespaces(topic: str) -> list[str]:
    """Return the namespaces that a topic is in, from the innermost to the root, each with its last slash."""
    parts = without_transport(topic).strip("/").split("/")[:-1]
    return ["/" + "".join(f"{part}/" for part in parts[:count]) for count in range(len(parts), -1, -1)]


def kinship(one: str, other: str) -> int:
    """Count the leading parts that two names share."""
    pairs = zip(one.strip("/").split("/"), other.strip("/").split("/"), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def closest(topic: str, cameras: Collection[str]) -> list[str]:
    """Return the cameras whose names are nearest to a topic's: by how they start, and then by any folder.

    The second joins /spot/depth/left/image to /spot/camera/left/image.
    """
    folders = set(namespaces(topic)[0].split("/"))
    nearness = {
        camera: (kinship(topic, camera), len(folders.intersection(namespaces(camera)[0].split("/"))))
        for camera in cameras
    }
    most = max(nearness.values(), default=None)
    return [camera for camera in cameras if nearness[camera] == most]


def twin_prefixes(camera: str, cameras: Iterable[str]) -> set[tuple[str, ...]]:
    """Return how other robots' names start: /a for /b/image, if there is an /a/image."""
    own = without_transport(camera).strip("/").split("/")
    prefixes = set()
    for other in cameras:
        parts = without_transport(other).strip("/").split("/")
        end = kinship(camera, other) + 1
        if parts[end:] == own[end:]:
            prefixes.add(tuple(other.strip("/").split("/")[:end]))
    return prefixes


def of_a_twin(topic: str, camera: str, twins: Collection[tuple[str, ...]]) -> bool:
    """Tell whether a topic is under one of a camera's `twin_prefixes`, as /a/odom is."""
    end = kinship(topic, camera) + 1
    parts = topic.strip("/").split("/")
    return len(parts) >= end and tuple(parts[:end]) in twins
