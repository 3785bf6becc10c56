"""Nav2's map files."""

import io
import math

import numpy as np
import pytest
from PIL import Image

from shallowstream_ros.errors import InputError
from shallowstream_ros.web.floor_plans import read_floor_plan


def write(folder, text, encoding="utf-8"):
    """The picture is 40 by 20, and white, with a black pixel at its lower right."""
    pixels = np.full((20, 40), 254, np.uint8)
    pixels[-1, -1] = 0
    Image.fromarray(pixels).save(folder / "hall.pgm")
    (folder / "hall.yaml").write_bytes(text.encode(encoding))
    return folder / "hall.yaml"


def darkest(plan):
    pixels = np.array(Image.open(io.BytesIO(plan.png)))
    row, column = np.unravel_index(np.where(pixels[..., 1], pixels[..., 0], 255).argmin(), pixels.shape[:2])
    (left, _), (_, top) = plan.corners
    return left + 0.5 * (column + 0.5), top - 0.5 * (row + 0.5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("yaw", "spot"), [(0, (20.75, 2.25)), (math.pi / 2, (0.75, 21.75))])
def test_a_pixel_lies_where_the_origin_puts_it(tmp_path, encoding, yaw, spot):
    text = f"image: hall.pgm\r\nmode: trinary\r\nresolution: 5e-1\r\norigin: [1, 2, {yaw}]\r\nnegate: 0\r\n"
    plan = read_floor_plan(write(tmp_path, text, encoding))
    assert (plan.name, darkest(plan)) == ("hall", pytest.approx(spot))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no image, resolution or origin"),
        ("image: hall.pgm\norigin: [0, 0, 0]", "resolution: Field required"),
        ("image: hall.pgm\nresolution: 0\norigin: [0, 0, 0]", "resolution: Input should be greater"),
        ("image: hall.pgm\nresolution: 1\norigin: [0, .nan, 0]", "origin"),
        ("image: lost.pgm\nresolution: 1\norigin: [0, 0, 0]", r"cannot read .*lost\.pgm"),
        ("image: [", "is not the YAML file of a Nav2 map"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read_floor_plan(write(tmp_path, text))
