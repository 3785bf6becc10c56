"""The photographs that scikit-image ships, for calibration and the demo."""

from collections.abc import Iterator
from importlib.resources import files

import numpy as np
from PIL import Image

from shallowstream_ros.types import Picture

# scikit-image's `data` module gives each one's source. All are public domain or CC0, except the motorcycle
# (Middlebury stereo set, free to use with credit to Scharstein et al.) and the page, which has no licence.
_FILES = {
    "astronaut": "astronaut.png",
    "coffee": "coffee.png",
    "cat": "chelsea.png",
    "rocket": "rocket.jpg",
    "motorcycle": "motorcycle_left.png",
    "cameraman": "camera.png",
    "coins": "coins.png",
    "clock": "clock_motion.png",
    "brick": "brick.png",
    "grass": "grass.png",
    "gravel": "gravel.png",
    "page": "page.png",
}


def photographs() -> dict[str, Picture]:
    """Return each photograph by a short name. Nothing is downloaded."""
    folder = files("skimage") / "data"
    return {name: np.array(Image.open(str(folder / file)).convert("RGB")) for name, file in _FILES.items()}


def views(picture: Picture) -> Iterator[Picture]:
    """Yield the whole picture, then a closer look at each of its corners."""
    yield picture
    height, width = (side * 3 // 5 for side in picture.shape[:2])
    for rows in (slice(height), slice(-height, None)):
        for columns in (slice(width), slice(-width, None)):
            yield np.ascontiguousarray(picture[rows, columns])
