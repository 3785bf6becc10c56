"""Pictures that hold their content where a plain conversion to RGB would lose it."""

import io

import cv2
import numpy as np
import pytest
from inputs.capped import capped
from inputs.samples import encoded, noise
from PIL import Image

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.inputs.compressed import decode_compressed, decode_example
from shallowstream_ros.inputs.records import CompressedImage
from shallowstream_ros.inputs.source import open_source

RAMP = np.tile(np.linspace(0, 1, 64), (8, 1))
COLOURS = np.dstack([RAMP, 1 - RAMP, RAMP / 2])


def written(suffix, values):
    bgr = values[..., ::-1] if values.ndim == 3 else values
    return cv2.imencode(suffix, bgr, [cv2.IMWRITE_TIFF_COMPRESSION, 1] if suffix == ".tif" else [])[
        1
    ].tobytes()


def ppm(values, highest):
    kind = "P6" if values.ndim == 3 else "P5"
    return f"{kind}\n# a camera\n64 8\n{highest}\n".encode() + (values * 1023).astype(">u2").tobytes()


@pytest.mark.parametrize(
    ("data", "content"),
    [
        pytest.param(written(".tif", RAMP.astype("f4")), RAMP, id="floats to 1"),
        pytest.param(written(".tif", (290 + 20 * RAMP).astype("f4")), RAMP, id="kelvins"),
        pytest.param(written(".tif", RAMP * 1e-3), RAMP, id="doubles"),
        pytest.param(written(".tif", COLOURS.astype("f4")), COLOURS, id="float colour"),
        pytest.param(written(".tif", (1e5 + 2e9 * RAMP).astype("i4")), RAMP, id="32 bits"),
        pytest.param(written(".tif", (4095 * RAMP).astype("i4")), RAMP, id="12 bits in 32"),
        pytest.param(written(".tif", (2000 * RAMP - 3000).astype("i2")), RAMP, id="negative"),
        pytest.param(ppm(COLOURS, 1023), COLOURS, id="10-bit PPM"),
        pytest.param(ppm(COLOURS, 65535), COLOURS, id="10 bits in a 16-bit PPM"),
        pytest.param(ppm(RAMP, 1023), RAMP, id="10-bit PGM"),
        pytest.param(ppm(RAMP, 65535), RAMP, id="10 bits in a 16-bit PGM"),
        pytest.param(written(".png", (65535 * RAMP).astype("u2")), RAMP, id="16-bit PNG"),
        pytest.param(written(".png", (1023 * COLOURS).astype("u2")), COLOURS, id="10 bits in a colour PNG"),
    ],
)
def test_a_file_an_example_and_a_message_show_their_content(tmp_path, data, content):
    (tmp_path / "picture").write_bytes(data)
    (frame,) = open_source(tmp_path / "picture").frames()
    for picture in (
        frame.picture(),
        decode_example(data),
        decode_compressed(CompressedImage(1, "", "", data)),
    ):
        assert np.abs(picture - 255 * np.atleast_3d(content)).max() < 2


def test_a_hole_in_floats_does_not_flatten_the_rest():
    values = (290 + 20 * RAMP).astype("f4")
    values[0, 5:7] = np.nan, np.inf
    picture = decode_example(written(".tif", values))
    assert picture[0, 5:7].max() == 0
    assert np.abs(picture[1, :, 0] - 255 * RAMP[1]).max() < 1


@pytest.mark.parametrize(("shade", "backdrop"), [(0, 255), (255, 0)])
@pytest.mark.parametrize("kind", ["RGBA", "LA", "P", "16 bits"])
def test_a_thing_stands_out_from_a_transparent_ground(kind, shade, backdrop):
    pixels = np.full((8, 8, 4), shade, np.uint8)
    pixels[:, :4, 3] = 0
    pixels[:, 4:, 3] = 255
    file = io.BytesIO()
    if kind == "16 bits":
        file.write(cv2.imencode(".png", pixels.astype("u2") * 257)[1])
    else:
        Image.fromarray(pixels).convert(kind).save(file, "PNG")
    assert decode_example(file.getvalue())[0, :, 0].tolist() == [backdrop] * 4 + [shade] * 4


def test_an_unused_alpha_channel_hides_nothing():
    assert np.array_equal(
        decode_example(encoded(np.dstack([noise(), np.zeros((6, 10), "u1")]), "PNG")), noise()
    )


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
def test_an_example_is_turned_upright_once(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture = decode_example(encoded(noise(), kind, exif=exif, lossless=True))
    assert np.array_equal(picture, np.rot90(noise(), -1))


def test_a_gif_is_an_example_too():
    assert np.array_equal(decode_example(encoded(noise(), "GIF")), noise())


def test_a_damaged_example_is_invalid():
    with pytest.raises(InvalidError, match="PNG data is cut short or damaged"):
        decode_example(encoded(noise(), "PNG").replace(b"IEND", b"\0\0\0\0")[:-40])


def test_an_example_past_a_limit_is_refused_in_one_line_that_names_it(tmp_path):
    Image.new("1", (13_000, 13_000)).save(tmp_path / "huge.png")
    with (tmp_path / "heavy.png").open("wb") as file:
        file.truncate(2**31)
    code = """
for path in paths:
    sys.argv = ["shallowstream", "find", "memory", "--example", path]
    try:
        main()
    except SystemExit:
        pass
"""
    huge, heavy = capped(code, tmp_path / "huge.png", tmp_path / "heavy.png").splitlines()
    assert "huge.png" in huge and "limit of 64,000,000 pixels" in huge
    assert "heavy.png is larger than the limit of 1,024 MiB" in heavy
