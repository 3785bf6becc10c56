import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from inputs.samples import encoded, noise
from inputs.writers import image, write_mcap

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.source import open_source


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mcap", b"", "a.mcap: the file is empty"),
        ("a.db3", b"hello", "not an MCAP, SQLite or ROS 1 bag"),
        ("a.db3", b"SQLite format 3\0" + bytes(200), "cannot read .*a.db3: "),
        ("a.bag", b"#ROSBAG V2.0\n", "cannot read .*a.bag: "),
        ("a.mcap", b"\x89MCAP0\r\n", "has no topics at all"),
        ("a.mp4", b"", "is not a bag, a video or an image"),
        ("a.txt", b"Some notes.\n" * 200, "is not a bag, a video or an image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_is_one_line_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message) as caught:
        open_source(tmp_path / name)
    assert "\n" not in str(caught.value)


def test_paths_that_hold_nothing(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, message in [
        ("x", "does not exist"),
        ("", "no bag files and no images"),
        ("pipe", "not a file"),
    ]:
        with pytest.raises(InputError, match=message):
            open_source(tmp_path / name)


def test_the_fingerprint_follows_content_alone(tmp_path):
    rows = [image(second, data=encoded(noise(200, 200), "PNG")) for second in range(1, 20)]
    (tmp_path / "bag").mkdir()
    original = write_mcap(tmp_path / "bag" / "a.mcap", rows)
    copy = shutil.copy(original, tmp_path / "renamed")
    other = write_mcap(tmp_path / "other.mcap", [*rows[:-1], image(20, data=rows[0][3]["data"])])
    assert other.stat().st_size == original.stat().st_size
    first, *rest = [open_source(path).fingerprint for path in (original, original.parent, copy, other)]
    assert [value == first for value in rest] == [True, True, False]


def test_neither_ros_nor_torch_is_imported():
    code = "import sys, shallowstream_ros.inputs.source; print({'rclpy', 'torch'} & set(sys.modules))"
    root = Path(__file__).resolve().parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True) == "set()\n"
