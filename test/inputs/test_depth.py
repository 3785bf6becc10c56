import struct

import cv2
import numpy as np
import pytest
from inputs.samples import encoded, flat, ns, raw
from inputs.writers import SHARED, image, needs_shared, odometry, raw_image, write_mcap

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.bags.parsing import parse
from shallowstream_ros.inputs.bags.parts import bag_files
from shallowstream_ros.inputs.bags.recording import Recording
from shallowstream_ros.inputs.depth import decode_depth
from shallowstream_ros.inputs.pairing import Pairing, Received
from shallowstream_ros.inputs.records import CompressedImage
from shallowstream_ros.inputs.source import open_source

MILLIMETRES = np.array([[0, 0, 500, 503, 9000], [400, 0, 0, 0, 2500], [2500, 2499, 700, 0, 0]], np.uint16)


def png(values):
    return cv2.imencode(".png", values)[1].tobytes()


def rvl(values):
    numbers, previous, pixels = [], 0, values.ravel().tolist()
    while pixels:
        for zero in (True, False):
            length = next((n for n, value in enumerate(pixels) if (value == 0) != zero), len(pixels))
            run, pixels = pixels[:length], pixels[length:]
            numbers.append(length)
        for value in run:
            numbers.append(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
    digits = ""
    for octal in (f"{number:o}"[::-1] for number in numbers):
        digits += "".join(f"{int(digit) + 8:x}" for digit in octal[:-1]) + octal[-1]
    words = [int(digits[start : start + 8].ljust(8, "0"), 16) for start in range(0, len(digits), 8)]
    return struct.pack(f"<II{len(words)}I", *values.shape[::-1], *words)


@pytest.mark.parametrize(
    "record",
    [
        raw(MILLIMETRES, "16UC1", padding=3),
        raw(MILLIMETRES.astype(">u2"), "mono16"),
        CompressedImage(1, "", "16UC1; png compressed ", png(MILLIMETRES)),
        CompressedImage(1, "", "16UC1; compressedDepth", bytes(12) + png(MILLIMETRES)),
        CompressedImage(1, "", "16UC1; compressedDepth rvl", bytes(12) + rvl(MILLIMETRES)),
    ],
)
def test_millimetres(record):
    depth = decode_depth(record)
    assert depth.dtype.kind in "ui" and np.array_equal(depth, MILLIMETRES)


@pytest.mark.parametrize("pack", [png, rvl, None])
def test_metres(pack):
    metres = np.where(MILLIMETRES, MILLIMETRES / 1000, np.nan).astype(np.float32)
    record = raw(metres, "32FC1")
    if pack:
        a, b = 100 * 101, 1 - 100 * 101 / 10
        inverse = np.nan_to_num(a / metres + b).astype(np.uint16)
        record = CompressedImage(
            1, "", "32FC1; compressedDepth", struct.pack("<iff", 0, a, b) + pack(inverse)
        )
    assert decode_depth(record) == pytest.approx(metres, rel=0.002, nan_ok=True)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (raw(flat(), "rgb8"), "'rgb8' is not depth"),
        (CompressedImage(1, "", "16UC1; jpeg compressed", encoded(flat()[..., 0])), "8-bit JPEG"),
        (CompressedImage(1, "", "16UC1; compressedDepth", b""), "cut short"),
        (CompressedImage(1, "", "16UC1; compressedDepth", bytes(12) + png(MILLIMETRES)[:50]), "cut short"),
        (
            CompressedImage(1, "", "16UC1; compressedDepth rvl", bytes(12) + rvl(MILLIMETRES)[:-8]),
            "cut short",
        ),
    ],
)
def test_faults_name_their_cause(record, message):
    with pytest.raises(FrameError, match=message):
        decode_depth(record)


@needs_shared
def test_a_real_robots_three_transports_agree():
    depths = []
    for name, leaf in [("raw", ""), ("compressed", "/compressed"), ("compresseddepth", "/compressedDepth")]:
        recording = Recording(bag_files(SHARED / "bags" / f"ros1-{name}-cras"))
        depths.append(
            decode_depth(parse(next(recording.read({f"/spot/depth/frontleft/image{leaf}"}))).record)
        )
    assert depths[0].any() and all(np.array_equal(depths[0], other) for other in depths[1:])


def test_a_frame_gets_the_nearest_depth_whenever_that_comes():
    pairing = Pairing()

    def depth(stamp, received=0):
        pairing.add_depth(Received(raw(MILLIMETRES, "16UC1", stamp_ns=ns(stamp)), ns(received)))

    depth(9.93)
    pair, lonely = pairing.add_frame(ns(10), 0), pairing.add_frame(ns(10.5), 0)
    assert pair.depth.record.stamp_ns == ns(9.93)
    depth(10.01)
    depth(10.04, received=70)
    assert (pair.depth.record.stamp_ns, lonely.depth) == (ns(10.01), None)
    assert pairing.add_frame(0, ns(70.02)).depth.record.stamp_ns == ns(10.04)


def test_each_camera_gets_its_own_depth(tmp_path):
    def framed(row, frame_id):
        row[3]["header"]["frame_id"] = frame_id
        return row

    rows = [
        odometry(1, 0.0),
        *(framed(image(1, topic=f"/{robot}/camera/color/compressed"), "colour") for robot in "ab"),
        framed(image(1, topic="/a/camera/infra/compressed"), "infra"),
        framed(image(1, topic="/a/camera/fisheye/compressed"), "fisheye"),
        framed(raw_image(1, "/a/camera/depth/image", "16UC1"), "infra"),
        framed(raw_image(1, "/a/camera/registered/image", "16UC1"), "colour"),
    ]
    bag = write_mcap(tmp_path / "a.mcap", rows)
    assert open_source(bag).depths == {
        "/a/camera/color/compressed": ("/a/camera/registered/image",),
        "/a/camera/infra/compressed": ("/a/camera/depth/image",),
        "/a/camera/fisheye/compressed": ("/a/camera/depth/image", "/a/camera/registered/image"),
    }
    assert open_source(bag, ["/b/camera/color"]).depths == {}
    named = open_source(bag, ["/b/camera/color"], depth_topics=["registered/image"])
    assert named.depths == {"/b/camera/color/compressed": ("/a/camera/registered/image",)}
