import struct
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
from inputs.samples import COLOUR, distance, flat, frame_number, grey_frame, ns, video_packets

from shallowstream_ros.errors import FrameError, InputError
from shallowstream_ros.inputs.camera import decode_image
from shallowstream_ros.inputs.source import open_source


def write_video(path, frames, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("libx264", rate=10, options={"qp": "10"})
        stream.width, stream.height = 64, 48
        for frame in [*frames, None]:
            container.mux(stream.encode(frame))
    return path


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_stamps_count_from_the_first_frame(tmp_path, suffix):
    source = open_source(write_video(tmp_path / f"vidéo 1:2.{suffix}", map(grey_frame, range(5, 15))))
    frames = list(source.frames())
    assert [frame.stamp_ns for frame in frames] == [ns(n / 10) for n in range(10)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(frame_number, frames)) == list(range(5, 15))
    assert source.cameras == ("video",)
    assert source.frame_count in (10, None)


def test_a_bare_stream_is_timed_by_its_rate(tmp_path):
    (tmp_path / "camera.h264").write_bytes(b"".join(data for _, data in video_packets(3)))
    stamps = [frame.stamp_ns for frame in open_source(tmp_path / "camera.h264").frames()]
    assert stamps == [0, ns(0.1), ns(0.2)]


def test_a_phones_rotation_is_applied(tmp_path):
    picture = flat(0, 48, 64)
    picture[:16, :16] = COLOUR
    path = write_video(tmp_path / "phone.mp4", [av.VideoFrame.from_ndarray(picture, format="rgb24")])
    data = bytearray(path.read_bytes())
    clockwise = (0, 65536, 0, -65536, 0, 0, 0, 0, 2**30)
    struct.pack_into(">9i", data, data.index(b"tkhd") + 44, *clockwise)
    path.write_bytes(data)
    source = open_source(path)
    (frame,), (message,) = source.frames(), source.messages()
    assert frame.picture().shape == (64, 48, 3)
    assert distance(frame.picture()[4, -4], COLOUR) <= 5
    assert np.array_equal(decode_image(message.record), frame.picture())


def test_a_cut_video_gives_what_came_before(tmp_path, caplog):
    path = write_video(tmp_path / "cut.mp4", map(grey_frame, range(30)), movflags="faststart")
    path.write_bytes(path.read_bytes()[:-203])
    *frames, end = open_source(path).frames()
    numbers = [frame_number(frame) for frame in frames]
    assert (end.stamp_ns, end.after_damage) == (ns(2.9), True)
    with pytest.raises(FrameError, match="cut short"):
        end.picture()
    assert numbers[:10] == list(range(10)) and len(numbers) < 30
    assert "cut.mp4 is cut short or damaged" in caplog.text


def test_a_video_has_no_topics(tmp_path):
    with pytest.raises(InputError, match="is not a bag, so it has no topic /camera"):
        open_source(write_video(tmp_path / "a.mp4", [grey_frame(0)]), topics=["/camera"])
