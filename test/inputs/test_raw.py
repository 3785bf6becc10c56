import sys
from dataclasses import replace

import numpy as np
import pytest
from inputs.samples import COLOUR, distance, mosaic, noise, raw

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.raw import decode_raw

Y, U, V = 101, 94, 192  # COLOUR in BT.601


@pytest.mark.parametrize("padding", [0, 2])
@pytest.mark.parametrize("word", ["u1", "<u2", ">u2"])
@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("rgb{}", [0, 1, 2]),
        ("BGR{}", [2, 1, 0]),
        ("rgba{}", [0, 1, 2, 0]),
        ("bgra{}", [2, 1, 0, 0]),
        ("{}UC3", [2, 1, 0]),
        ("{}uc4", [2, 1, 0, 0]),
        ("Mono{}", [0]),
    ],
)
def test_plain_encodings_give_the_same_picture(name, order, word, padding):
    bits = 8 * np.dtype(word).itemsize
    values = (noise()[..., order].astype(int) * (257 if bits == 16 else 1)).astype(word)
    picture = decode_raw(raw(values, name.format(bits), padding))
    assert np.array_equal(picture, noise()[..., [0, 0, 0]] if len(order) == 1 else noise())
    assert picture.flags.c_contiguous and picture.flags.writeable


def test_8uc1_is_mono():
    assert decode_raw(raw(np.array([[5]], np.uint8), "8UC1")).tolist() == [[[5, 5, 5]]]


def test_big_endian_01_00_is_256():
    image = raw(np.array([[256, 1023]], ">u2"), "mono16")
    assert image.data[:2] == b"\x01\x00"
    assert decode_raw(image)[0, :, 0].tolist() == [64, 255]


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_shallow_data_in_16_bits_is_not_black(bits):
    values = np.dstack([noise().astype(np.uint16) << (bits - 8), np.full((6, 10), 65535, np.uint16)])
    assert np.array_equal(decode_raw(raw(values, "rgba16")), noise())


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(
    ("name", "pair"),
    [("yuv422", [U, Y, V, Y]), ("UYVY", [U, Y, V, Y]), ("yuv422_yuy2", [Y, U, Y, V]), ("yuyv", [Y, U, Y, V])],
)
def test_packed_yuv(name, pair, padding):
    values = np.tile(np.array(pair, np.uint8).reshape(2, 2), (3, 2, 1))
    assert distance(decode_raw(raw(values, name, padding)), COLOUR) <= 2


@pytest.mark.parametrize(("padding", "step"), [(0, 4), (2, 6), (0, 6)])
@pytest.mark.parametrize(("name", "chroma"), [("nv12", [U, V]), ("nv21", [V, U])])
def test_planar_yuv(name, chroma, padding, step):
    planes = np.array([[Y] * 4] * 4 + [chroma * 2] * 2, np.uint8)
    picture = decode_raw(replace(raw(planes, name, padding), height=4, step=step))
    assert picture.shape == (4, 4, 3)
    assert distance(picture, COLOUR) <= 2


@pytest.mark.parametrize("size", [2, 8])
@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer(pattern, size):
    values = mosaic(pattern, size=size)
    assert distance(decode_raw(raw(values, f"bayer_{pattern}8")), COLOUR) == 0
    assert distance(decode_raw(raw(values.astype(np.uint16) << 4, f"bayer_{pattern}16")), COLOUR) == 0


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"step": 29}, "step is smaller than one row"),
        ({"data": bytes(179)}, "data is shorter"),
        ({"width": 0}, "zero width or height"),
        ({"width": 9000, "height": 9000}, "limit of 64,000,000 pixels"),
        ({"encoding": "cmyk8"}, "the encoding 'cmyk8' is unknown"),
        ({"encoding": "16UC1"}, "is depth"),
        ({"encoding": "32FC1"}, "is depth"),
        ({"encoding": "yuyv", "width": 9}, "even width"),
        ({"encoding": "nv12", "height": 3}, "even width and height"),
    ],
)
def test_faults_name_their_cause(fault, message):
    with pytest.raises(FrameError, match=message):
        decode_raw(replace(raw(noise(), "rgb8"), **fault))


def test_a_missing_cv_bridge_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv_bridge", None)
    with pytest.raises(FrameError, match="'32FC3' needs cv_bridge"):
        decode_raw(raw(noise().astype(np.float32), "32FC3"))


@pytest.mark.parametrize(("word", "name"), [("<f4", "32FC3"), (">f4", "32fc3"), ("<i2", "16SC3")])
def test_cv_bridge_decodes_the_rest(word, name):
    pytest.importorskip("cv_bridge", exc_type=ImportError)
    picture = noise()
    picture[0, 0] = 0, 255, 0
    values = (picture[..., ::-1].astype(int) - 100).astype(word)
    assert np.array_equal(decode_raw(raw(values, name, padding=5)), picture)
