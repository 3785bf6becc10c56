import pytest
from inputs.samples import frame_number, ns, video_packets

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.camera import CameraStream
from shallowstream_ros.inputs.packets import MAX_WAIT
from shallowstream_ros.inputs.records import CompressedImage


def play(packets, label="h264"):
    stream = CameraStream("front")
    records = (CompressedImage(ns(100 + number / 10), "lens", label, data) for number, data in packets)
    return [frame for record in records for frame in stream.frames(record, 0)] + stream.flush()


def assert_numbered(frames, numbers):
    assert [frame_number(frame) for frame in frames] == list(numbers)
    assert [frame.stamp_ns for frame in frames] == [ns(100 + number / 10) for number in numbers]


@pytest.mark.parametrize(
    ("codec", "label"),
    [("libx264", "h264"), ("libx264", ""), ("libx264", "h264;yuv420p;bgr8;bgr8"), ("libx265", "hevc_nvenc")],
)
def test_decoding_starts_at_the_next_keyframe(codec, label):
    assert_numbered(play(video_packets(codec=codec)[3:], label), range(10, 20))


def test_reordered_frames_keep_their_own_stamps():
    assert_numbered(play(video_packets(b_frames=2)), range(20))


def test_parameter_sets_may_come_in_packets_of_their_own():
    units = [(n, b"\0\0\1" + unit) for n, data in video_packets() for unit in data.split(b"\0\0\1")[1:]]
    assert_numbered(play(units), range(20))


@pytest.mark.parametrize(("data", "message"), [(b"", "packet is empty"), (b"junk", "h264 packet is damaged")])
def test_the_stream_goes_on_after_a_bad_packet(data, message):
    packets = video_packets()
    frames = play([*packets[:9], (9, data), *packets[10:]])
    with pytest.raises(FrameError, match=message):
        frames.pop(9).picture()
    assert_numbered(frames, [*range(9), *range(10, 20)])


def test_a_stream_without_keyframes_is_reported():
    (frame,) = play([video_packets()[3]] * (MAX_WAIT + 1))
    with pytest.raises(FrameError, match="has no keyframe"):
        frame.picture()
