import numpy as np
import pytest
from inputs.samples import COLOUR, distance, encoded, flat, frame_number, noise, ns
from PIL import Image

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.source import open_source


def test_natural_order_without_junk(tmp_path):
    for name, number in [("shot10.png", 10), ("Shot2.JPG", 2), ("shot1", 1), ("._shot3.png", 3)]:
        (tmp_path / name).write_bytes(encoded(flat(8 * number), "PNG"))
    (tmp_path / "notes.txt").write_text("BMW in bay 3")
    (tmp_path / "more.png").mkdir()
    source = open_source(tmp_path)
    assert (source.cameras, source.frame_count) == (("images",), 3)
    assert [(f.stamp_ns, frame_number(f)) for f in source.frames()] == [(0, 1), (ns(1), 2), (ns(2), 10)]


def test_one_image_with_its_exif_orientation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "photo.png").write_bytes(encoded(noise(), "PNG", exif=exif))
    (frame,) = open_source(tmp_path / "photo.png").frames()
    assert np.array_equal(frame.picture(), np.rot90(noise(), -1))


def test_a_bad_image_costs_only_itself(tmp_path, caplog):
    for name, data in [("1.jpg", b""), ("2.jpg", b""), ("3.jpg", encoded(flat(24)))]:
        (tmp_path / name).write_bytes(data)
    source = open_source(tmp_path)
    empty, _, good = source.frames()
    with pytest.raises(FrameError, match="an image file is empty"):
        empty.picture()
    assert frame_number(good) == 3
    assert [(message.topic, message.log_ns) for message in source.messages()] == [("images", ns(2))]
    assert caplog.messages == ["leaving out a frame: an image file is empty"]


@pytest.mark.parametrize(
    ("colour", "depth"),
    [
        ("frame-{}.color.png", "frame-{}.depth.png"),
        ("{}.jpg", "{}.png"),
        ("color/{}.jpg", "depth/{}.png"),
        ("scene/rgb/{}.png", "scene/depth/{}.png"),
    ],
)
def test_depth_beside_the_pictures_is_left_out_and_named(tmp_path, caplog, colour, depth):
    for number in range(3):
        for name, values in ((colour, flat()), (depth, np.full((16, 32), 1500, np.uint16))):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(values).save(tmp_path / name.format(number))
    assert [distance(frame.picture(), COLOUR) < 5 for frame in open_source(tmp_path).frames()] == [True] * 3
    assert depth.format(0).partition("/0")[0] in caplog.text


def test_8_bit_pictures_are_kept_whatever_their_names(tmp_path):
    for name in ("depth_of_field.png", "shooting_range.jpg", "shooting_range.png", "other.png"):
        Image.fromarray(flat()).save(tmp_path / name)
    assert open_source(tmp_path).frame_count == 4
