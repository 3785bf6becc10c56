from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inputs.samples import COLOUR, distance, encoded, flat, noise, ns, raw, transform, video_packets

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.camera import CameraStream, decode_image
from shallowstream_ros.inputs.poses import PoseBuffer
from shallowstream_ros.inputs.records import CompressedImage, RawImage

ENCODINGS = (
    "rgb8 bgra8 mono8 mono16 bgr16 rgba16 8UC3 yuyv uyvy nv12 nv21 bayer_rggb8 bayer_gbrg16 16UC1 32FC3"
)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=400)
sizes = st.integers(0, 9) | st.sampled_from([-1, 2**16, 2**32 - 1])
edits = st.lists(st.tuples(st.integers(0, 900), st.integers(0, 255)), max_size=5)


def frame_at(stream, seconds, received=0):
    (frame,) = stream.frames(raw(noise(), "rgb8", stamp_ns=ns(seconds)), ns(received))
    return frame


def test_size_may_change_in_mid_stream():
    stream = CameraStream("front", None)
    for height, width in [(2, 2), (64, 36), (2160, 3840), (1, 1)]:
        picture = np.zeros((height, width, 3), np.uint8)
        for record in raw(picture, "bgr8"), CompressedImage(1, "lens", "jpeg", encoded(picture)):
            (frame,) = stream.frames(record, 0)
            assert (frame.camera, frame.frame_id, frame.picture().shape) == ("front", "lens", picture.shape)


def test_a_pose_may_arrive_after_its_frame():
    poses = PoseBuffer()
    frame = frame_at(CameraStream("front", poses), 10.5)
    assert frame.locate() is None
    poses.add_pose(transform(10, x=0))
    poses.add_pose(transform(11, x=2))
    assert frame.locate().position == (1, 0, 0)


def test_poses_do_not_cross_a_jump_of_the_cameras_clock():
    poses = PoseBuffer()
    stream = CameraStream("front", poses)
    for second in range(10, 20):
        poses.add_pose(transform(second, x=50))
    before, after = frame_at(stream, 19), frame_at(stream, 10)
    assert after.locate() is None
    poses.add_pose(transform(10, x=1))
    poses.add_pose(transform(19, x=2))
    assert (before.locate(), after.locate().position) == (None, (1, 0, 0))


def test_after_a_pause_poses_follow_the_cameras_own_stamps():
    poses = PoseBuffer()
    stream = CameraStream("front", poses)
    poses.add_pose(transform(11, x=3))
    frame = [frame_at(stream, *times) for times in [(10, 0), (10, 60), (11, 61)]][-1]
    assert (frame.stamp_ns, frame.locate().position) == (ns(70.5), (3, 0, 0))


def assert_pictures_or_frame_errors(records):
    stream = CameraStream("front", None)
    for frame in [frame for record in records for frame in stream.frames(record, 0)] + stream.flush():
        try:
            picture = frame.picture()
        except FrameError as error:
            assert str(error) and "\n" not in str(error)
        else:
            assert picture.dtype == np.uint8 and picture.flags.c_contiguous
            assert picture.size and picture.shape[2:] == (3,)


def edited(data, changes, keep):
    data = bytearray(data)
    for position, value in changes:
        data[position % len(data)] = value
    return bytes(data[:keep])


@seeded
@given(
    st.sampled_from(ENCODINGS.split()) | st.text(max_size=8),
    sizes,
    sizes,
    st.integers(0, 80) | sizes,
    st.booleans(),
    st.just(900) | st.integers(0, 900),
)
def test_any_raw_image(encoding, width, height, step, is_bigendian, length):
    data = noise(20, 15).tobytes()[:length]
    assert_pictures_or_frame_errors([RawImage(1, "", encoding, width, height, step, is_bigendian, data)])


@pytest.mark.filterwarnings("ignore")
@seeded
@given(
    st.sampled_from(["JPEG", "PNG", "WEBP", "BMP", "TIFF", "PPM"]),
    st.booleans(),
    st.sampled_from(["", "h264", "hevc", "vp9", "bayer_grbg8; png"]) | st.text(max_size=8),
    edits,
    st.none() | st.integers(0, 900),
)
def test_any_damage_to_a_picture(kind, grey, label, changes, keep):
    data = encoded(noise()[..., 0] if grey else flat(), kind)
    assert_pictures_or_frame_errors([CompressedImage(1, "", label, edited(data, changes, keep))])


@settings(seeded, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 11), edits, st.none() | st.integers(0, 60)), max_size=8))
def test_any_damage_to_a_video(plan):
    packets = [_packets()[0][1]] + [edited(_packets()[n][1], changes, keep) for n, changes, keep in plan]
    assert_pictures_or_frame_errors([CompressedImage(1, "", "h264", data) for data in packets])


_packets = cache(video_packets)


@pytest.mark.parametrize("encoding", ["yuv422", "yuv422_yuy2", "rgb8"])
def test_a_padded_jpeg_inside_an_image_is_decoded_by_its_bytes(encoding):
    data = encoded(flat()).ljust(16 * 32 * 3, b"\0")
    assert distance(decode_image(RawImage(1, "lens", encoding, 32, 16, 96, False, data)), COLOUR) < 5


def test_pixels_that_start_as_a_jpeg_does_stay_pixels():
    pink = flat((255, 216, 255))
    assert distance(decode_image(raw(pink, "rgb8")), pink) == 0
