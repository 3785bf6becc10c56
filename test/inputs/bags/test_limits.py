"""Small bags that would take far more than their size, each read under a cap on memory and time."""

import bz2
import io
import os
import signal
import subprocess
import sys
from fractions import Fraction
from functools import cache

import av
import lz4.frame
import numpy as np
import pytest
import zstandard
from inputs.capped import capped
from inputs.samples import encoded, flat
from inputs.writers import image, odometry, tf, write_db3, write_mcap, write_ros1
from mcap import records
from rosbags.rosbag1 import Writer as Ros1Writer

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.source import open_source

EACH = "for path in paths: outcome(count_frames, path)"
BLOCK = bytes(2**22)


@cache
def bomb(kind, mib=1024):
    """Return one stream of that many zeros."""
    if kind == "bz2":  # which is slow to make, so it is only well over the cap
        return bz2.compress(bytes(2**27), 1)
    file = io.BytesIO()
    writer = lz4.frame.open(file, "wb") if kind == "lz4" else zstandard.open(file, "wb", closefd=False)
    with writer:
        for _ in range(mib // 4):
            writer.write(BLOCK)
    return file.getvalue()


def mcap_bomb(path, monkeypatch, kind, declared, **options):
    write = records.Chunk.write

    def swapped(chunk, stream):
        chunk.compression, chunk.data, chunk.uncompressed_size = kind, bomb(kind), declared
        write(chunk, stream)

    with monkeypatch.context() as patch:
        patch.setattr(records.Chunk, "write", swapped)
        return write_mcap(path, [image(1)], **options)


def test_no_chunk_unpacks_past_what_it_declares(tmp_path, monkeypatch):
    paths = []
    for kind in ("zstd", "lz4"):
        paths.append(mcap_bomb(tmp_path / f"{kind}.mcap", monkeypatch, kind, 1000))
        paths.append(
            mcap_bomb(tmp_path / f"{kind}-scanned.mcap", monkeypatch, kind, 1000, use_statistics=False)
        )
    for kind in ("bz2", "lz4"):
        choose = Ros1Writer.set_compression

        def swapped(writer, compression, kind=kind, choose=choose):
            choose(writer, compression)
            writer.compressor = lambda data: bomb(kind)

        with monkeypatch.context() as patch:
            patch.setattr(Ros1Writer, "set_compression", swapped)
            paths.append(write_ros1(tmp_path / f"{kind}.bag", [image(1)], kind.upper()))
    said = capped(EACH, *paths, mib=64)
    assert said.count("a chunk unpacks to more than the") == 4
    assert said.count("scanned.mcap is cut short") == 2


def test_a_chunk_or_message_past_the_limit_is_refused_by_name(tmp_path, monkeypatch):
    declared = zstandard.ZstdCompressor().compressobj(size=2**30)
    message = b"".join([*(declared.compress(BLOCK) for _ in range(256)), declared.flush()])
    paths = [
        mcap_bomb(tmp_path / "indexed.mcap", monkeypatch, "zstd", 2**30),
        mcap_bomb(tmp_path / "scanned.mcap", monkeypatch, "zstd", 2**30, use_statistics=False),
        write_db3(tmp_path / "declared.db3", [(*image(1)[:3], message)]),
    ]
    lines = capped(EACH, *paths, mib=64).splitlines()
    undeclared = write_db3(tmp_path / "undeclared.db3", [(*image(1)[:3], bomb("zstd"))])
    lines += capped(EACH, undeclared, mib=700).splitlines()
    assert [line.endswith("unpacks to more than the limit of 512 MiB") for line in lines] == [True] * 4


def test_a_chunk_of_too_many_records_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("shallowstream_ros.inputs.bags.mcap_file.MAX_CHUNK_RECORDS", 10)
    with pytest.raises(InputError, match="limit of 10 records"):
        open_source(write_mcap(tmp_path / "a.mcap", [image(n) for n in range(1, 12)]))


def test_a_compressed_file_cannot_fill_the_disk(tmp_path):
    (tmp_path / "zeros.mcap.zstd").write_bytes(bomb("zstd"))
    start = zstandard.compress(write_mcap(tmp_path / "a.mcap", [image(1)]).read_bytes())
    (tmp_path / "long.mcap.zstd").write_bytes(start + bomb("zstd"))
    code = f"""
import shutil, tempfile
from shallowstream_ros.inputs.bags import unpacking
unpacking.MAX_SHARE_OF_DISK = 2**24 / shutil.disk_usage(tempfile.gettempdir()).free
resource.setrlimit(resource.RLIMIT_FSIZE, (2**25, 2**25))
{EACH}"""
    zeros, long = capped(code, tmp_path / "zeros.mcap.zstd", tmp_path / "long.mcap.zstd").splitlines()
    assert "it is not an MCAP" in zeros and "of the free room" in long


def test_more_compressed_parts_than_a_process_may_open_at_first(tmp_path):
    for number in range(300):
        plain = write_mcap(tmp_path / "plain", [image(number + 1)]).read_bytes()
        (tmp_path / f"a_{number}.mcap.zstd").write_bytes(zstandard.compress(plain))
    code = f"resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1024))\n{EACH}"
    assert capped(code, tmp_path) == "300\n"


@pytest.mark.parametrize(
    ("number", "write", "status"), [(signal.SIGTERM, write_mcap, 143), (signal.SIGKILL, write_db3, -9)]
)
def test_a_signal_leaves_no_unpacked_bag(tmp_path, number, write, status):
    (tmp_path / "scratch").mkdir()
    (tmp_path / "a.zstd").write_bytes(zstandard.compress(write(tmp_path / "a", [image(1)]).read_bytes()))
    code = """if True:
        import sys, time
        from shallowstream_ros.cli import main
        from shallowstream_ros.inputs.source import open_source

        def command(*arguments, **options):
            try:
                source = open_source(sys.argv[1])
                print(len(list(source.frames())), flush=True)
                time.sleep(100)
            finally:
                print("cleared up")

        main.shallowstream.main = command
        main.main()
    """
    with subprocess.Popen(
        [sys.executable, "-c", code, tmp_path / "a.zstd"],
        env={**os.environ, "TMPDIR": str(tmp_path / "scratch")},
        stdout=subprocess.PIPE,
        text=True,
    ) as child:
        assert child.stdout.readline() == "1\n"
        child.send_signal(number)
        assert child.stdout.read() == ("cleared up\n" if number == signal.SIGTERM else "")
    assert (child.returncode, os.listdir(tmp_path / "scratch")) == (status, [])


def test_decoded_video_waits_within_the_look_aheads_bytes(tmp_path):
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = 3840, 2160, "yuv420p", Fraction(1, 60)
    encoder.options = {"preset": "ultrafast", "tune": "zerolatency"}
    still = av.VideoFrame.from_ndarray(np.zeros((3240, 3840), np.uint8), format="yuv420p")
    rows = []
    for number in range(40):
        still.pts = number
        (packet,) = encoder.encode(still)
        seconds = 1 + number / 60
        rows += [tf(seconds, "map", "base_link", 1.0), image(seconds, data=bytes(packet), label="h264")]
    code = """
frames = open_source(paths[0]).frames()
before = process.memory_info().rss
grown = [process.memory_info().rss - before for frame in frames if frame.pose]
print(len(grown), max(grown) // 2**20)
"""
    count, mib = map(int, capped(code, write_mcap(tmp_path / "a.mcap", rows), mib=600, seconds=30).split())
    assert count == 40
    assert mib < 128 + 80  # the decoder has a few frames of its own, of 12 MiB each


def test_cameras_up_to_the_limit_cost_no_pass_each(tmp_path):
    picture = encoded(flat(), "PNG")

    def bag(name, cameras):
        rows = []
        for second in range(1, 11):
            for number in range(cameras):
                rows.append(image(second, topic=f"/robot{number}/image", data=picture))
                rows.append(odometry(second, float(number), topic=f"/robot{number}/odom"))
        return write_mcap(tmp_path / name, rows)

    code = """
frames = list(open_source(paths[0]).frames())
print(len(frames), all(frame.camera == f"/robot{frame.pose.position[0]:.0f}/image" for frame in frames))
outcome(count_frames, paths[1])
print(len(list(open_source(paths[1], ["/robot299/image"]).frames())))
"""
    within, past, named = capped(code, bag("a.mcap", 256), bag("b.mcap", 300)).splitlines()
    assert (within, named) == ("2560 True", "10")
    assert "has 300 cameras, more than the limit of 256" in past
