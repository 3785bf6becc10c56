"""What a topic holds is told from its bytes and its name together, and not from its label alone."""

import gzip
import os
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import zstandard
from inputs.samples import COLOUR, distance, encoded, flat, frame_number, grey_frame, noise, ns, video_packets
from inputs.writers import image, raw_image, write_mcap
from mcap.writer import Writer

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.bags.protobuf import message_class
from shallowstream_ros.inputs.source import open_source


def opened(tmp_path, rows, **options):
    return open_source(write_mcap(tmp_path / "a.mcap", rows), **options)


@pytest.mark.parametrize(
    ("topic", "encoding", "kind"),
    [
        ("/device_0/sensor_0/Depth_0/image/data", "mono16", "depth"),
        ("/camera/aligned_depth_to_color/image_raw", "mono16", "depth"),
        ("/tof/range_image", "mono16", "depth"),
        ("/depth_camera/ir/image_raw", "mono16", "camera"),
        ("/orange/image", "mono16", "camera"),
        ("/thermal/image_raw", "16UC1", "camera"),
        ("/zed/confidence/confidence_map", "32FC1", "neither"),
        ("/stereo/disparity", "16UC1", "neither"),
    ],
)
def test_depth_is_told_from_a_camera(tmp_path, topic, encoding, kind):
    source = opened(tmp_path, [image(1), raw_image(1, topic, encoding)])
    assert (topic in source.cameras, (topic,) in source.depths.values()) == (
        kind == "camera",
        kind == "depth",
    )


def test_16uc1_under_a_name_that_says_nothing_is_a_camera_once_named(tmp_path, caplog):
    rows = [image(1), raw_image(1, "/boson/image_raw", "16UC1")]
    assert opened(tmp_path, rows).cameras == ("/camera/compressed",)
    assert "/boson/image_raw: it is taken for depth; if it is a camera, name it" in caplog.text
    (frame,) = opened(tmp_path, rows, topics=["/boson/image_raw"]).frames()
    assert frame.picture().shape == (2, 2, 3)


def packets(codec):
    if codec.startswith("libx"):
        return video_packets(codec=codec)
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = 64, 64, "yuv420p", Fraction(1, 10)
    encoder.options = {"g": "10", "keyint_min": "10", "svtav1-params": "pred-struct=1:lp=1"}
    made = [packet for n in range(20) for packet in encoder.encode(grey_frame(n))] + encoder.encode(None)
    return [(packet.pts, bytes(packet)) for packet in made]


@pytest.mark.parametrize(
    ("codec", "labels"),
    [
        ("libx265", ["h264", ""]),
        ("libx264", ["h265"]),
        ("libsvtav1", ["av1", "h264", ""]),
        ("libvpx-vp9", ["vp9", "h264"]),
        ("libvpx", ["vp8"]),
    ],
)
def test_video_is_decoded_by_what_its_bytes_are(tmp_path, codec, labels):
    if codec not in av.codecs_available:
        pytest.skip(f"this PyAV has no {codec}")
    # Run by root, SVT-AV1 gives its caller real-time priority. Later tests would inherit that, and DDS's
    # threads would then starve each other for minutes.
    policy = os.sched_getscheduler(0)
    with ThreadPoolExecutor(1) as pool:
        stream = pool.submit(packets, codec).result()[3:]
    assert os.sched_getscheduler(0) == policy
    for label in labels:
        frames = opened(tmp_path, [image(1 + n, data=data, label=label) for n, data in stream]).frames()
        assert [(f.stamp_ns, frame_number(f)) for f in frames] == [(ns(1 + n), n) for n in range(10, 20)]


def packed(values, encoding, compress):
    header = struct.pack("<II?II", *values.shape[:2], False, values.strides[0], len(encoding))
    return header + encoding.encode() + compress(values.tobytes())


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_the_zstd_transport_is_read(tmp_path, compress):
    depth = np.full((6, 10), 1500, np.uint16)
    rows = [
        image(1, topic="/image/zstd", data=packed(noise(), "rgb8", compress), label="zstd"),
        image(1, topic="/depth/zstd", data=packed(depth, "16UC1", compress), label="zstd"),
    ]
    source = opened(tmp_path, rows)
    assert source.depths == {"/image/zstd": ("/depth/zstd",)}
    assert np.array_equal(next(source.frames()).picture(), noise())


def test_a_transport_that_does_not_decode_loses_to_one_with_fewer_frames(tmp_path):
    rows = [image(n, topic="/image/zstd", data=b"\x28\xb5\x2f\xfd" * 9, label="zstd") for n in (1, 2)]
    assert opened(tmp_path, [*rows, image(1, topic="/image/compressed")]).cameras == ("/image/compressed",)


@pytest.mark.parametrize("encoding", ["rgb8", "bgr8", "rgba8", "rgb16"])
def test_red_stays_red_in_a_tiff_from_image_transport(tmp_path, encoding):
    values = flat()[..., ::-1] if encoding == "bgr8" else flat()
    values = np.dstack([values, flat(255)[..., 0]]) if encoding == "rgba8" else values
    values = values.astype(np.uint16) << 4 if encoding == "rgb16" else values
    data = cv2.imencode(".tiff", values)[1].tobytes()
    (frame,) = opened(tmp_path, [image(1, data=data, label=f"{encoding}; tiff compressed ")]).frames()
    assert distance(frame.picture(), COLOUR) == 0


@pytest.fixture
def protobuf_bag(tmp_path):
    """The field numbers are those of Foxglove's CompressedImage.proto."""
    descriptors = pytest.importorskip("google.protobuf.descriptor_pb2")
    from google.protobuf import timestamp_pb2

    files = descriptors.FileDescriptorSet()
    file = files.file.add(name="foxglove/CompressedImage.proto", package="foxglove", syntax="proto3")
    file.dependency.append("google/protobuf/timestamp.proto")
    timestamp_pb2.DESCRIPTOR.CopyToProto(files.file.add())
    fields = file.message_type.add(name="CompressedImage").field
    fields.add(name="timestamp", number=1, type="TYPE_MESSAGE", type_name=".google.protobuf.Timestamp")
    for number, name in enumerate(["data", "format", "frame_id"], 2):
        fields.add(name=name, number=number, type="TYPE_BYTES" if name == "data" else "TYPE_STRING")
    png = encoded(flat(40), "PNG")
    assert len(png) < 128
    data = b"\x0a\x04\x08\x04\x10\x02" + b"\x12" + bytes([len(png)]) + png + b"\x1a\x03png" + b"\x22\x04lens"
    with (tmp_path / "a.mcap").open("wb") as output:
        writer = Writer(output)
        writer.start()
        schema = writer.register_schema("foxglove.CompressedImage", "protobuf", files.SerializeToString())
        writer.add_message(writer.register_channel("/image", "protobuf", schema), 1, data, 1)
        writer.finish()
    message_class.cache_clear()
    return tmp_path / "a.mcap"


def test_protobuf_is_read(protobuf_bag):
    (frame,) = open_source(protobuf_bag).frames()
    assert (frame.stamp_ns, frame.frame_id, frame_number(frame)) == (4_000_000_002, "lens", 5)


def test_without_its_package_protobuf_is_refused_by_name(protobuf_bag, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.protobuf", None)
    with pytest.raises(
        InputError, match="/image: Protobuf messages need a package: run `pip install protobuf`"
    ):
        open_source(protobuf_bag)
