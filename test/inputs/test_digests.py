import shutil

import av
import pytest
from inputs.samples import encoded, flat, frame_number, grey_frame, video_packets
from inputs.writers import image, odometry, write_db3, write_mcap, write_ros1

from shallowstream_ros.inputs.digests import digest_of
from shallowstream_ros.inputs.source import open_source


def digests(path):
    found = [frame.digest for frame in open_source(path).frames()]
    assert len(set(found)) == len(found)
    assert all(digest and -(2**63) <= digest < 2**63 for digest in found)
    return found


def test_the_recipe_stays_as_memories_have_stored_it(tmp_path):
    (tmp_path / "a.png").write_bytes(b"pixels")
    assert digest_of("video", "abc", 3) == -1506572737450399924
    assert digests(tmp_path / "a.png") == [-5516489414384798507]
    assert digests(write_mcap(tmp_path / "a.mcap", [image(1, data=b"pixels")])) == [8520563413244603756]


def test_a_picture_keeps_its_digest_when_others_come_or_it_is_renamed(tmp_path):
    for name, grey in [("b.png", 8), ("c.png", 16), ("d.png", 16)]:
        (tmp_path / name).write_bytes(encoded(flat(grey), "PNG"))
    first, second, copy = digests(tmp_path)
    (tmp_path / "a.png").write_bytes(encoded(flat(24), "PNG"))
    (tmp_path / "b.png").rename(tmp_path / "z.png")
    assert digests(tmp_path)[1:] == [second, copy, first]


@pytest.mark.parametrize(("write", "suffix"), [(write_mcap, "mcap"), (write_db3, "db3"), (write_ros1, "bag")])
def test_a_message_keeps_its_digest_in_any_part_of_a_bag(tmp_path, write, suffix):
    rows = [row for n in range(1, 7) for row in (odometry(n, 1.0), image(n, stamp=0))]
    whole = digests(write(tmp_path / f"whole.{suffix}", rows))
    (tmp_path / "split").mkdir()
    assert digests(write(tmp_path / "split" / f"run_1.{suffix}", rows[6:])) == whole[3:]
    assert digests(write(tmp_path / "split" / f"run_0.{suffix}", rows[:6])) == whole[:3]
    assert digests(tmp_path / "split") == whole


def test_the_same_pixels_are_another_frame_at_another_time_or_on_another_topic(tmp_path):
    rows = [image(1), image(1), image(1, stamp=2), image(1, topic="/rear"), image(3, stamp=1), image(1)]
    found = digests(write_mcap(tmp_path / "a.mcap", rows))
    assert len(found) == 6
    other = digests(write_mcap(tmp_path / "b.mcap", [image(1, data=encoded(flat(9), "PNG"))]))
    assert other[0] not in found


def test_a_reordered_video_frame_has_its_own_packets_digest(tmp_path):
    packets = video_packets(b_frames=2)
    rows = [image(1 + n, 1 + number, data=data, label="h264") for n, (number, data) in enumerate(packets)]
    whole = digests(write_mcap(tmp_path / "a.mcap", rows))
    later = list(open_source(write_mcap(tmp_path / "b.mcap", rows[10:])).frames())
    assert [(frame_number(frame), frame.digest) for frame in later] == list(enumerate(whole))[10:]


def test_a_videos_frames_are_known_in_a_copy_and_not_in_another_video(tmp_path):
    for name, count in [("a.mp4", 5), ("b.mp4", 6)]:
        with av.open(str(tmp_path / name), "w") as container:
            stream = container.add_stream("libx264", 10, width=64, height=48)
            for frame in [*map(grey_frame, range(count)), None]:
                container.mux(stream.encode(frame))
    found = digests(tmp_path / "a.mp4")
    assert len(found) == 5
    assert digests(shutil.copy(tmp_path / "a.mp4", tmp_path / "copy.mp4")) == found
    assert not set(digests(tmp_path / "b.mp4")) & set(found)
