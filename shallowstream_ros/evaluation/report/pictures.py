"""Pictures for the page: small JPEGs in data URIs, and the outline of what matched."""

from dataclasses import dataclass

from shallowstream_ros.errors import StoreError
from shallowstream_ros.evaluation.results import Hit
from shallowstream_ros.store.images import decode_jpeg, encode_jpeg
from shallowstream_ros.web.assets import data_url

# The longest side in pixels, and the most bytes.
SMALL = (224, 7_000)
LARGE = (420, 18_000)


@dataclass(frozen=True)
class Thumbnail:
    uri: str
    width: int
    height: int


@dataclass(frozen=True)
class Box:
    """A rectangle, in shares of the upright picture's width and height."""

    left: float
    top: float
    width: float
    height: float


def thumbnail(jpeg: bytes | None, limits: tuple[int, int]) -> Thumbnail | None:
    """Return None for a picture that is missing or damaged."""
    if not jpeg:
        return None
    try:
        picture = decode_jpeg(jpeg)
    except StoreError:
        return None
    return Thumbnail(data_url(encode_jpeg(picture, limits), "image/jpeg"), picture.shape[1], picture.shape[0])


def outline(hit: Hit, picture: Thumbnail) -> Box | None:
    """Carry a region from the camera's own pixels to the upright picture."""
    region, width, height = hit.region, hit.width, hit.height
    if min(region.width, region.height, width, height) <= 0:
        return None
    box = Box(region.x_offset / width, region.y_offset / height, region.width / width, region.height / height)
    for _ in range(hit.rotation // 90 % 4):
        box = Box(1 - box.top - box.height, box.left, box.height, box.width)
        width, height = height, width
    # A node's messages leave the rotation out. Where the shapes show one, its direction is unknown.
    return box if (width - height) * (picture.width - picture.height) >= 0 else None
