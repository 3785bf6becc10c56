"""Any bytes, and any damage to good ones, give a result or the product's own error, and soon."""

import base64
import json
import struct
import zlib
from contextlib import suppress
from functools import cache, partial

import cv2
import numpy as np
import pytest
import yaml
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from inputs.samples import encoded, noise, video_packets
from inputs.writers import header, image, odometry, raw_image, tf, write_db3, write_mcap, write_ros1

from shallowstream_ros.errors import FrameError, InputError
from shallowstream_ros.evaluation.questions import read_questions
from shallowstream_ros.evaluation.results import read_results
from shallowstream_ros.inputs.camera import CameraStream, decode_image
from shallowstream_ros.inputs.compressed import decode_picture
from shallowstream_ros.inputs.depth import decode_depth
from shallowstream_ros.inputs.documents import DocumentError, parse_json, parse_yaml
from shallowstream_ros.inputs.records import CompressedImage, RawImage
from shallowstream_ros.inputs.source import open_source

# The deadline is far above any honest case, and is there to catch work that a wrong size sets off.
seeded = settings(
    derandomize=True,
    database=None,
    max_examples=150,
    deadline=10_000,
    suppress_health_check=list(HealthCheck),
)
pytestmark = pytest.mark.filterwarnings("ignore:::PIL")

ENCODINGS = ["rgb8", "bgra16", "mono8", "mono16", "bayer_rggb8", "bayer_gbrg16", "yuyv", "nv12", "16UC1"]
ENCODINGS += ["32FC1", "64FC1", "32FC3", "8UC3", ""]
LABELS = ["", "jpeg", "bayer_rggb8; png", "rgb8; tiff compressed", "zstd", "mono16", "32FC1; compressedDepth"]
EXTREMES = [b"\0" * 4, b"\xff" * 4, b"\xff" * 8, b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\0\0\xc0\x7f"]
DEPTH = np.arange(60, dtype=np.uint16).reshape(6, 10) * 100
NUMBERS = st.integers(0, 12) | st.sampled_from([-1, 2**16, 2**31, 2**32 - 1])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(max_size=4) | st.integers(-(10**30), 10**30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)


@st.composite
def damaged(draw, good):
    """Overwrite, insert or delete a few bytes, and perhaps cut the end off."""
    data = bytearray(good)
    places = draw(st.randoms(use_true_random=True))  # Hypothesis's own numbers crowd near zero
    for _ in range(draw(st.integers(1, 4))):
        place = places.randrange(len(data) + 1)
        new = draw(st.binary(max_size=4) | st.sampled_from(EXTREMES))
        data[place : place + draw(st.sampled_from([len(new), len(new), len(new), 0, 3]))] = new
    return bytes(data[: places.randrange(len(data) + 1)] if places.random() < 0.2 else data)


@st.composite
def altered(draw, good):
    """Put any value in the place of one of a document's."""
    if not isinstance(good, dict | list) or not good or draw(st.integers(0, 7)) == 7:
        return draw(VALUES)
    copy = good.copy()
    key = draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    copy[key] = draw(altered(copy[key]))
    return copy


def any_bytes(*samples):
    return st.sampled_from(samples).flatmap(damaged) | st.binary(max_size=40)


def pictures():
    plain = [encoded(noise(), kind) for kind in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "PPM", "GIF")]
    deep = [
        cv2.imencode(suffix, noise().astype("u2") * 4)[1].tobytes() for suffix in (".png", ".tif", ".ppm")
    ]
    packed = struct.pack("<II?II", 6, 10, False, 30, 4) + b"rgb8"
    return [
        *plain,
        *deep,
        encoded(DEPTH.astype("f4"), "TIFF"),
        encoded(np.dstack([noise(), noise()[..., 0]]), "PNG"),
        packed + zstandard.compress(noise().tobytes()),
        packed + zlib.compress(noise().tobytes()),
    ]


def depths():
    start = struct.pack("<iff", 0, 10.0, 1.0)
    rvl = struct.pack("<III", 2, 2, 0x13242000)  # one zero, and then three values
    return [start + encoded(DEPTH, "PNG"), start + rvl, encoded(DEPTH.astype("f4"), "TIFF")]


def check_picture(decode):
    with suppress(FrameError):
        picture = decode()
        assert (picture.dtype, picture.ndim, picture.shape[2]) == (np.uint8, 3, 3) and picture.size


def check_depth(record):
    with suppress(FrameError):
        depth = decode_depth(record)
        assert depth.ndim == 2 and depth.size


def check_recording(path):
    with suppress(InputError):
        for frame in open_source(path).frames():
            assert all(abs(number) < 2**63 for number in (frame.stamp_ns, frame.received_ns))
            assert frame.pose is None or np.isfinite([*frame.pose.position, *frame.pose.orientation]).all()
            check_picture(frame.picture)


@seeded
@given(st.sampled_from(ENCODINGS), NUMBERS, NUMBERS, NUMBERS.map(lambda n: 8 * n), st.booleans(), st.binary())
def test_raw_images_and_depth(encoding, width, height, step, is_bigendian, data):
    record = RawImage(1, "", encoding, width, height, step, is_bigendian, data * 200)
    check_picture(partial(decode_image, record))
    check_depth(record)


@settings(seeded, max_examples=500)
@given(st.sampled_from(LABELS), any_bytes(*pictures()))
def test_compressed_images_and_files(label, data):
    check_picture(partial(decode_image, CompressedImage(1, "", label, data)))
    check_picture(partial(decode_picture, data, is_file=True))


@seeded
@given(
    st.sampled_from(["16UC1; compressedDepth rvl", "32FC1; compressedDepth", "zstd"]), any_bytes(*depths())
)
def test_compressed_depth(label, data):
    check_depth(CompressedImage(1, "", label, data))


@cache
def packets(codec):
    return [data for _, data in video_packets(4, codec)]


@seeded
@given(
    st.sampled_from(["libx264", "libx265"]),
    st.sampled_from(["", "h264", "hevc", "av1", "vp8", "vp9"]),
    st.data(),
)
def test_video_packets(codec, label, data):
    stream = CameraStream("front")
    frames = []
    for number, packet in enumerate(packets(codec), 1):
        sent = data.draw(st.just(packet) | any_bytes(packet))
        frames += stream.frames(CompressedImage(number, "", label, sent), number)
    for frame in frames + stream.flush():
        check_picture(frame.picture)


ROWS = [
    row
    for n in (1, 2)
    for row in (tf(n, "map", "odom", 1.0), odometry(n, 2.0), image(n), raw_image(n, "/raw"))
]
WRITERS = {
    "plain.mcap": partial(write_mcap, enable_crcs=False),
    "zstd.mcap": partial(write_mcap, compression="ZSTD", chunk_size=500),
    "lz4.mcap": partial(write_mcap, compression="LZ4", use_statistics=False),
    "zstd.db3": partial(write_db3, zstd=True),
    "plain.bag": write_ros1,
    "bz2.bag": partial(write_ros1, compression="BZ2"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_bag_files(tmp_path, name):
    good = WRITERS[name](tmp_path / name, ROWS).read_bytes()

    @settings(seeded, max_examples=80)
    @given(damaged(good) | damaged(good).map(zstandard.compress) | damaged(zstandard.compress(good)))
    def check(data):
        (tmp_path / name).write_bytes(data)
        check_recording(tmp_path / name)

    check()


def test_the_fields_of_messages(tmp_path):
    point = {"x": 1.0, "y": 0.0, "z": 0.0, "w": 1.0}
    pose = {"header": header(1, "map"), "pose": {"position": point, "orientation": point}}
    link = {"header": header(1, "base_link"), "child_frame_id": "lens"}
    link["transform"] = {"translation": point, "rotation": point}
    matrices = {"d": [0] * 5, "k": [2, 0, 1, 0, 2, 1, 0, 0, 1], "r": [0] * 9, "p": [0] * 12}
    info = {"header": header(1), "width": 2, "height": 2, "distortion_model": "plumb_bob", **matrices}
    info |= {
        "binning_x": 0,
        "binning_y": 0,
        "roi": dict.fromkeys(["x_offset", "y_offset", "width", "height"], 0),
    }
    picture = raw_image(1)[3] | {"data": base64.b64encode(bytes(8)).decode()}
    kinds = {
        "/tf_static": "tf2_msgs/msg/TFMessage",
        "/pose": "geometry_msgs/msg/PoseStamped",
        "/camera_info": "sensor_msgs/msg/CameraInfo",
        "/image": "sensor_msgs/msg/Image",
    }
    good = [{"transforms": [link]}, pose, info, picture]

    def write(messages):
        rows = [
            (topic, 1, kind, json.dumps(fields).encode())
            for (topic, kind), fields in zip(kinds.items(), messages, strict=True)
        ]
        return write_mcap(tmp_path / "a.mcap", rows, encoding="json")

    @settings(seeded, max_examples=300)
    @given(st.integers(0, 3), st.data())
    def check(place, data):
        messages = good.copy()
        messages[place] = data.draw(altered(good[place]))
        check_recording(write(messages))

    (frame,) = open_source(write(good)).frames()
    assert frame.pose and frame.optics
    check()


def test_metadata(tmp_path):
    write_mcap(tmp_path / "a.mcap", [image(1)])
    information = {
        "relative_file_paths": ["a.mcap", "b.mcap"],
        "starting_time": {"nanoseconds_since_epoch": 1},
        "duration": {"nanoseconds": 2},
    }
    good = {"rosbag2_bagfile_information": information}

    @seeded
    @given(altered(good).map(yaml.safe_dump).map(str.encode) | any_bytes(yaml.safe_dump(good).encode()))
    def check(data):
        (tmp_path / "metadata.yaml").write_bytes(data)
        assert next(open_source(tmp_path).frames()).stamp_ns == 10**9

    check()


def test_questions_and_results(tmp_path):
    labels = {"at": 1, "spans": [[0, 1]], "kind": "past", "position": [1, 2], "type": "a"}
    samples = [
        {"question": "Which?", "choices": ["a", "b"], "answer": "a", **labels},
        {"question": "What?", "answer": ["a"], "accept": "b", "reject": ["c"]},
        {"text": "a mug", "position": None, "radius": 1},
    ]
    lines = st.sampled_from(samples).flatmap(altered).map(json.dumps).map(str.encode)

    @settings(seeded, max_examples=300)
    @given(lines | any_bytes(json.dumps(samples).encode()))
    def check(data):
        (tmp_path / "file").write_bytes(data)
        for read in (read_questions, read_results):
            with suppress(InputError):
                assert read(tmp_path / "file")
        for parse in (parse_json, parse_yaml):
            with suppress(DocumentError):
                parse(data)

    check()
