import base64
import json
import tracemalloc

import pytest
from inputs.samples import encoded, flat, frame_number, ns, video_packets
from inputs.writers import PACKET, VIDEO, header, image, odometry, tf, write_db3, write_mcap, write_ros1

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.source import open_source


def read(tmp_path, rows):
    return list(open_source(write_mcap(tmp_path / "a.mcap", rows)).frames())


def places(frames):
    return [(frame.stamp_ns / 1e9, frame.pose and frame.pose.position[0]) for frame in frames]


def test_a_frame_waits_for_the_pose_after_it(tmp_path):
    rows = [odometry(10, 0.0), image(10.25), odometry(11, 4.0), image(30)]
    assert places(read(tmp_path, rows)) == [(10.25, 1), (30, None)]


@pytest.mark.parametrize("pose_first", [True, False])
def test_each_loop_of_a_bag_keeps_its_own_poses(tmp_path, pose_first):
    rows = []
    for tick in range(8):
        log, stamp = 100 + tick / 2, 10 + tick % 4 / 2
        rows += [odometry(log + (0 if pose_first else 0.2), float(tick), stamp), image(log + 0.1, stamp)]
    rows.sort(key=lambda row: row[1])
    assert places(read(tmp_path, rows)) == [(10 + tick % 4 / 2, tick) for tick in range(8)]


def test_zero_stamps_stay_on_a_clock_years_from_the_logs(tmp_path):
    rows = [image(1_700_000_000 + n, stamp) for n, stamp in enumerate([0, 0, 52, 0, 54])]
    assert [frame.stamp_ns for frame in read(tmp_path, rows)] == [ns(n) for n in range(50, 55)]


def test_the_log_time_stands_in_for_cameras_and_poses_alike(tmp_path):
    rows = [row for n in (7, 8) for row in (odometry(n, 2.0 * n, stamp=0), image(n, stamp=0))]
    assert places(read(tmp_path, rows)) == [(7, 14), (8, 16)]


def test_a_damaged_message_costs_only_itself(tmp_path):
    rows = [image(1), (*image(2)[:3], b"\0\1\0\0junk"), (*odometry(2, 0.0)[:3], b""), image(3)]
    frames = read(tmp_path, rows)
    assert places(frames) == [(1, None), (2, None), (3, None)]
    with pytest.raises(FrameError, match="no readable image data"):
        frames[1].picture()


@pytest.mark.parametrize("write", [write_mcap, write_db3, write_ros1])
@pytest.mark.parametrize("name", ["sensor_msgs/msg/CompressedImage", VIDEO, PACKET])
def test_h264_from_between_keyframes_to_the_last_frame(tmp_path, name, write):
    rows = []
    for log, (number, data) in enumerate(video_packets(b_frames=2)[3:]):
        head = header(100 + number / 10)
        fields = {
            "header": head,
            "timestamp": head["stamp"],
            "format": "h264",
            "encoding": "libx264",
            "data": data,
        }
        rows.append(("/video", log / 10, name, fields))
    frames = open_source(write(tmp_path / "a.bag", rows)).frames()
    assert [(f.stamp_ns, frame_number(f)) for f in frames] == [(ns(100 + n / 10), n) for n in range(10, 20)]


def test_foxglove_json(tmp_path):
    data = base64.b64encode(encoded(flat(40), "PNG")).decode()
    fields = {"timestamp": {"sec": 4, "nsec": 2}, "frame_id": "lens", "format": "png", "data": data}
    rows = [("/image", 1, "foxglove.CompressedImage", json.dumps(fields).encode())]
    (frame,) = open_source(write_mcap(tmp_path / "a.mcap", rows, encoding="json")).frames()
    assert (frame.stamp_ns, frame.frame_id, frame_number(frame)) == (4_000_000_002, "lens", 5)


def test_messages_are_as_recorded_and_can_be_read_again(tmp_path):
    rows = [tf(1, "map", "base_link", 3.0), ("/odd", 1, "vendor/msg/Odd", b""), image(2, stamp=0)]
    source = open_source(write_mcap(tmp_path / "a.mcap", rows))
    for _ in range(2):
        pose, picture = source.messages()
        assert (pose.topic, pose.type_name, pose.record[0].position) == ("/tf", rows[0][2], (3, 0, 0))
        assert (picture.log_ns, picture.record.stamp_ns) == (ns(2), 0)
        assert bytes(picture.record.data) == rows[2][3]["data"]


@pytest.mark.parametrize("write", [write_mcap, write_db3])
def test_images_are_not_kept(tmp_path, write):
    rows = [row for n in range(1, 201) for row in (odometry(n, 1.0), image(n, data=bytes(100_000)))]
    source = open_source(write(tmp_path / "a.bag", rows))
    tracemalloc.start()
    count = sum(1 for _ in source.frames())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 200
    assert peak < 7_000_000
