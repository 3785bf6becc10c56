import gc
import sqlite3
import tempfile
from contextlib import closing
from functools import partial

import pytest
import zstandard
from inputs.samples import encoded, flat, frame_number, noise, ns
from inputs.writers import fill_db3, image, odometry, write_db3, write_mcap, write_ros1

from shallowstream_ros.inputs.source import open_source

ROWS = [
    row for n in range(1, 13) for row in (odometry(n, 2.0 * n), image(n, data=encoded(flat(8 * n), "PNG")))
]
EXPECTED = [(ns(n), n, 2.0 * n) for n in range(1, 13)]
WRITERS = {
    "plain.mcap": write_mcap,
    "zstd.mcap": partial(write_mcap, compression="ZSTD", chunk_size=1000),
    "lz4.mcap": partial(write_mcap, compression="LZ4"),
    "unchunked.mcap": partial(write_mcap, use_chunking=False),
    "uncounted.mcap": partial(write_mcap, use_statistics=False),
    "ros1.mcap": partial(write_mcap, ros1=True),
    "old.db3": write_db3,
    "zstd.db3": partial(write_db3, zstd=True),
    "plain.bag": write_ros1,
    "bz2.bag": partial(write_ros1, compression="BZ2"),
    "lz4.bag": partial(write_ros1, compression="LZ4"),
}


def content(path):
    frames = list(open_source(path).frames())
    return [(frame.stamp_ns, frame_number(frame), frame.pose and frame.pose.position[0]) for frame in frames]


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_result_whole_or_split(tmp_path, name, caplog):
    folder = tmp_path / "entrepôt nº 2 #?%"
    folder.mkdir()
    parts = [WRITERS[name](folder / f"{n}_{name}", rows) for n, rows in [(2, ROWS[:9]), (10, ROWS[9:])]]
    assert content(WRITERS[name](tmp_path / name, ROWS)) == content(folder) == EXPECTED
    assert open_source(folder).frame_count == 12
    assert set(folder.iterdir()) == set(parts)
    assert not caplog.messages


@pytest.mark.parametrize("name", ["plain.mcap", "old.db3"])
def test_a_compressed_file_is_unpacked_elsewhere_and_cleared_away(tmp_path, name, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    plain = WRITERS[name](tmp_path / name, ROWS)
    (tmp_path / f"{name}.zstd").write_bytes(zstandard.compress(plain.read_bytes()))
    assert content(tmp_path) == EXPECTED
    plain.unlink()
    assert content(tmp_path) == EXPECTED
    gc.collect()
    assert {path.name for path in tmp_path.rglob("*")} == {"scratch", f"{name}.zstd"}


@pytest.mark.parametrize(
    "metadata",
    [
        "",
        "{{{",
        "rosbag2_bagfile_information: {storage_identifier: '', relative_file_paths: [old/a.db3]}",
        "rosbag2_bagfile_information: {relative_file_paths: [renamed.db3]}",
    ],
)
def test_bad_metadata_does_not_matter(tmp_path, metadata):
    write_db3(tmp_path / "a.db3", ROWS)
    (tmp_path / "metadata.yaml").write_text(metadata)
    assert content(tmp_path) == content(tmp_path / "metadata.yaml") == EXPECTED


def test_missing_and_empty_parts_cost_a_warning(tmp_path, caplog):
    write_mcap(tmp_path / "a.mcap", ROWS)
    (tmp_path / "b.mcap").touch()
    listing = "rosbag2_bagfile_information: {relative_file_paths: [a.mcap, b.mcap, c.mcap]}"
    (tmp_path / "metadata.yaml").write_text(listing)
    assert content(tmp_path) == EXPECTED
    assert "b.mcap: the file is empty" in caplog.text and "c.mcap is listed" in caplog.text


@pytest.mark.parametrize("tail", [0, 100])
@pytest.mark.parametrize("name", ["plain.mcap", "zstd.mcap", "lz4.mcap", "unchunked.mcap", "old.db3"])
def test_a_power_loss_keeps_everything_before_the_cut(tmp_path, name, tail, caplog):
    pictures = noise(10 * 220, 220).reshape(10, 220, 220, 3)
    path = WRITERS[name](
        tmp_path / name, [image(n + 1, data=encoded(p, "PNG")) for n, p in enumerate(pictures)]
    )
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * 0.76)] + bytes(tail))
    frames = list(open_source(path).frames())
    assert [frame.stamp_ns for frame in frames] == [ns(n) for n in range(1, 8)]
    assert (frames[-1].picture() == pictures[6]).all()
    assert len(caplog.messages) == 1 and name in caplog.text


def test_a_killed_recorders_journal_is_read_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db3")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        fill_db3(database, ROWS)
        before = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
        assert content(tmp_path) == EXPECTED
        assert before == {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}


@pytest.mark.parametrize("name", ["plain.mcap", "zstd.mcap", "old.db3", "plain.bag"])
def test_a_bag_written_topic_by_topic_is_put_in_order(tmp_path, name):
    assert content(WRITERS[name](tmp_path / name, ROWS[1::2] + ROWS[::2])) == EXPECTED


@pytest.mark.parametrize("name", ["plain.mcap", "zstd.mcap", "old.db3"])
def test_a_restarted_log_clock_is_not_sorted_away(tmp_path, name):
    assert content(WRITERS[name](tmp_path / name, ROWS * 2)) == EXPECTED * 2
