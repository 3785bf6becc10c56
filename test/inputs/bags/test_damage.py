"""Which parts of a bag are read, and how its frames say where some were lost."""

import pytest
import yaml
from inputs.samples import encoded, flat, ns
from inputs.writers import image, write_db3, write_mcap

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.source import open_source


def split_bag(folder, listed, present=(0, 1, 2)):
    """Part n has frames logged at 2n + 1 and 2n + 2 s, on a clock that is 100 s ahead."""
    for part in present:
        write_db3(folder / f"a_{part}.db3", [image(n, 100 + n) for n in (2 * part + 1, 2 * part + 2)])
    information = {
        "relative_file_paths": [f"a_{part}.db3" for part in listed],
        "starting_time": {"nanoseconds_since_epoch": ns(1)},
        "duration": {"nanoseconds": ns(5)},
    }
    (folder / "metadata.yaml").write_text(yaml.safe_dump({"rosbag2_bagfile_information": information}))
    return list(open_source(folder).frames())


def seconds(frames):
    return [frame.received_ns // 10**9 for frame in frames]


def marked(frames):
    return seconds(frame for frame in frames if frame.after_damage)


@pytest.mark.parametrize("listed", [(0, 1), (0, 2), (1,), (0, 1, 1, 2, 0)])
def test_each_part_is_read_once_whatever_is_listed(tmp_path, listed, caplog):
    frames = split_bag(tmp_path, listed)
    assert (seconds(frames), marked(frames), caplog.messages) == ([1, 2, 3, 4, 5, 6], [], [])


def test_an_unlisted_copy_of_a_part_is_not_read_again(tmp_path, caplog):
    write_db3(tmp_path / "backup.db3", [image(1, 101), image(2, 102)])
    write_mcap(tmp_path / "a_0.mcap", [image(1, 101), image(2, 102)])
    assert seconds(split_bag(tmp_path, (0,), present=(0,))) == [1, 2]
    (warning,) = caplog.messages
    assert "a_0.mcap" in warning and "another format" in warning


def test_the_lists_own_order_is_kept(tmp_path):
    assert seconds(split_bag(tmp_path, (2, 0))) == [5, 6, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[" * 5000, "nest"), ("a: " + "9" * 5000, "limit of 100 digits"), ("a: 2024-25-03", "month must be")],
    ids=["deep", "long", "date"],
)
def test_metadata_that_cannot_be_read_costs_one_warning(tmp_path, text, cause, caplog):
    write_db3(tmp_path / "a.db3", [image(1)])
    (tmp_path / "metadata.yaml").write_text(text)
    assert seconds(open_source(tmp_path).frames()) == [1]
    (warning,) = caplog.messages
    assert "metadata.yaml" in warning and cause in warning


def test_the_frame_after_a_missing_part_says_so(tmp_path):
    frames = split_bag(tmp_path, (0, 1, 2), present=(0, 2))
    assert (seconds(frames), marked(frames)) == ([1, 2, 5, 6], [5])


def test_a_lost_end_is_marked_where_the_bag_says_that_it_ends(tmp_path):
    frames = split_bag(tmp_path, (0, 1, 2), present=(0, 1))
    assert (seconds(frames), marked(frames), frames[-1].stamp_ns) == ([1, 2, 3, 4, 6], [6], ns(106))
    with pytest.raises(FrameError, match=r"a_2.db3 is listed in metadata.yaml and is missing"):
        frames[-1].picture()


def test_a_bad_chunk_costs_only_itself_and_marks_every_camera(tmp_path, caplog):
    pictures = {n: encoded(flat(n), "PNG") for n in range(1, 5)}
    rows = [image(n, topic=topic, data=data) for n, data in pictures.items() for topic in ("/front", "/rear")]
    path = write_mcap(tmp_path / "a.mcap", rows, chunk_size=1)
    path.write_bytes(path.read_bytes().replace(pictures[2], bytes(len(pictures[2]))))
    frames = list(open_source(path).frames())
    assert (seconds(frames), marked(frames)) == ([1, 1, 3, 3, 4, 4], [3, 3])
    assert caplog.messages == [
        "a.mcap is damaged (a chunk fails its checksum); some of its messages are lost"
    ]
