import struct
import zlib

import cv2
import numpy as np
import pytest
from inputs.samples import COLOUR, distance, encoded, flat, mosaic, noise

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.compressed import decode_compressed
from shallowstream_ros.inputs.records import CompressedImage


def decode(data, label=""):
    return decode_compressed(CompressedImage(1, "", label, np.frombuffer(data, np.uint8)))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP", "TIFF"])
@pytest.mark.parametrize(
    "label", ["jpeg", "jpg", "png", "", "rgb8; jpeg compressed bgr8", "yuv422_yuy2; jpeg compressed mono8"]
)
def test_the_bytes_decide(kind, label):
    assert distance(decode(encoded(flat(), kind), label), flat()) <= 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_grey(kind):
    assert np.array_equal(decode(encoded(flat()[..., 0], kind)), flat(COLOUR[0]))


def test_a_grey_jpeg_labelled_bayer_is_demosaiced():
    assert distance(decode(encoded(mosaic("rggb"), quality=100), "bayer_rggb8; jpeg compressed"), COLOUR) <= 2


def test_a_colour_jpeg_labelled_bayer_is_not():
    assert distance(decode(encoded(flat()), "bayer_rggb8; jpeg compressed bgr8"), COLOUR) <= 3


def test_12_bit_pngs_are_not_black():
    deep = noise().astype(np.uint16) << 4
    assert np.array_equal(decode(cv2.imencode(".png", deep[..., ::-1])[1].tobytes()), noise())
    assert np.array_equal(decode(cv2.imencode(".png", deep[..., 0])[1].tobytes())[..., 1], noise()[..., 0])


def test_a_webcams_stray_bytes_are_forgiven_in_silence(capfd):
    data = encoded(flat())
    assert distance(decode(data[:-2] + b"\1" * 40 + data[-2:] + bytes(100)), COLOUR) <= 3
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_every_cut_gives_the_same_message(kind, share, capfd):
    data = encoded(noise(64, 64), kind)
    with pytest.raises(FrameError, match=f"^the {kind} data is cut short or damaged$"):
        decode(data[: int(len(data) * share)])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("side", [9000, 60000])
def test_a_huge_size_is_refused_from_the_header(side):
    png, jpeg = bytearray(encoded(flat(), "PNG")), bytearray(encoded(flat()))
    struct.pack_into(">II", png, 16, side, side)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
    for data in (png, jpeg):
        with pytest.raises(FrameError, match="limit of 64,000,000 pixels"):
            decode(data)


@pytest.mark.parametrize(
    ("data", "label", "message"),
    [
        (b"", "jpeg", "no readable image data"),
        (b"hello", "jpeg", "not JPEG, PNG, H.264"),
        (bytes(12), "32FC1; compressedDepth png", "is depth"),
        (b"\x89PNG", "16UC1; png compressed ", "is depth"),
    ],
)
def test_faults_name_their_cause(data, label, message):
    with pytest.raises(FrameError, match=message):
        decode(data, label)
