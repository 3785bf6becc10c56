"""A folder's recordings are each found, and nothing in it is left out without a word."""

import json

import av
import pytest
from click.testing import CliRunner
from inputs.samples import encoded, flat, frame_number, grey_frame
from inputs.writers import image, write_mcap
from PIL import Image

from shallowstream_ros.cli.main import shallowstream
from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.recordings import recordings
from shallowstream_ros.inputs.source import open_source
from shallowstream_ros.store.store import Store

HEIC = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"


def video(path, *numbers):
    """Write a stream of one frame for each number."""
    with av.open(path, "w") as container:
        streams = [container.add_stream("ffv1", 1, width=64, height=48) for _ in numbers]
        for stream, number in zip(streams, numbers, strict=True):
            container.mux([*stream.encode(grey_frame(number)), *stream.encode()])
    return path


def found(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [str(path.relative_to(folder)) for path in recordings(folder)]


@pytest.mark.parametrize(
    ("names", "expected", "left_out"),
    [
        (["a_0.mcap", "a_1.mcap"], ["."], ""),
        (["a_2020-01-01-10-00-00_0.bag", "a_2020-01-01-10-05-00_1.bag"], ["."], ""),
        (["one.mcap", "two.mcap", "metadata.yaml"], ["."], ""),
        (["tue.bag", "mon.mcap", "map.png", "notes.txt"], ["mon.mcap", "tue.bag"], "map.png"),
        (["b10/b_0.db3", "b2/x.mcap", "b2/metadata.yaml", "old/c/d.MP4"], ["b2", "b10", "old/c/d.MP4"], ""),
        (["10.mp4", "9.mkv", "9.srt", "stills/1.png", "x.braw"], ["9.mkv", "10.mp4"], "stills/, x.braw"),
        (["1.jpg", "2.mov", "more/3.mov"], [".", "2.mov"], "more/"),
    ],
)
def test_what_a_folder_holds(tmp_path, caplog, names, expected, left_out):
    (tmp_path / "loop").symlink_to(tmp_path)
    assert found(tmp_path, *names) == expected
    assert [message.rpartition(": ")[2] for message in caplog.messages] == [left_out] * bool(left_out)


def test_heic_photographs_are_named(tmp_path, caplog):
    (tmp_path / "b.HEIC").write_bytes(HEIC)
    with pytest.raises(InputError, match=r"it holds b.HEIC \(convert HEIC"):
        open_source(tmp_path)
    with pytest.raises(InputError, match="is a HEIC photograph"):
        open_source(tmp_path / "b.HEIC")
    (tmp_path / "a.jpg").write_bytes(encoded(flat()))
    (tmp_path / "c.mov").touch()
    assert open_source(tmp_path).frame_count == 1
    assert "c.mov, b.HEIC (convert HEIC photographs to JPEG)" in caplog.text


def test_a_second_video_stream_is_named(tmp_path, caplog):
    (frame,) = open_source(video(tmp_path / "stereo.mkv", 3, 9)).frames()
    assert frame_number(frame) == 3
    assert "stereo.mkv has 2 video streams; reading only the first" in caplog.text


def test_a_second_page_is_named(tmp_path, caplog):
    pages = encoded(flat(24), "TIFF", save_all=True, append_images=[Image.fromarray(flat())])
    (tmp_path / "stack.tif").write_bytes(pages)
    assert [frame_number(frame) for frame in open_source(tmp_path).frames()] == [3]
    assert "stack.tif holds several pictures" in caplog.text


@pytest.mark.parametrize(
    "names", [["1.png", "1.05.png", "1.25.png", "1.5.png", "10.png"], ["t2024.1.9.png", "t2024.1.10.png"]]
)
def test_files_named_by_stamp_are_in_order_of_time(tmp_path, names):
    for number, name in enumerate(names):
        (tmp_path / name).write_bytes(encoded(flat(8 * number), "PNG"))
    assert [frame_number(frame) for frame in open_source(tmp_path).frames()] == list(range(len(names)))


def test_each_video_and_bag_in_a_folder_is_a_source(tiny_model, tmp_path, caplog):
    folder, memory = tmp_path / "day", tmp_path / "memory"
    folder.mkdir()
    video(folder / "a.mkv", 3), video(folder / "b.mkv", 9), write_mcap(folder / "d.mcap", [image(5)])
    (folder / "c.mp4").write_text("not a film")
    words = ["index", folder, "--memory", memory, "--model", tiny_model, "--glance-model", "none", "--json"]
    for new in (3, 0):
        said = CliRunner().invoke(shallowstream, list(map(str, words)))
        assert str(said.exception) == "1 of the 4 recordings could not be indexed"
        assert [json.loads(said.stdout)[name] for name in ("frames_received", "frames_indexed")] == [3, new]
    assert "c.mp4 is not a bag, a video or an image" in caplog.text + said.stderr
    with Store(memory, read_only=True) as store:
        assert [keyframe.source for keyframe in store.keyframes(store.ids())] == ["a.mkv", "b.mkv", "d.mcap"]
    (folder / "d.mcap").unlink()
    with pytest.raises(InputError, match="holds 3 recordings; name one"):
        open_source(folder)
