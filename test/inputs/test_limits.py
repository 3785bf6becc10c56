"""Large tf trees and folders, under a cap on memory and time."""

import os

import pytest
from inputs.capped import capped
from inputs.samples import transform

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs import poses, tree
from shallowstream_ros.inputs.recordings import recordings
from shallowstream_ros.inputs.source import open_source

TREE = """
from shallowstream_ros.inputs.poses import PoseBuffer
from shallowstream_ros.inputs.tree import Lens
from shallowstream_ros.inputs.records import Transform

def link(tick, parent, child, x):
    return Transform((tick + 10) * 10**8, parent, child, (x, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0))

for count in (1_100, 6_000):
    poses, lens = PoseBuffer(), Lens("lens", "/image")
    poses.add_transform(link(0, "base_link", "lens", 0.5), static=True)
    for number in range(count):
        poses.add_transform(link(0, "map", f"shelf_{number}", 1.0), static=True)
    for tick in range(8):
        poses.add_transform(link(tick, "map", "base_link", float(tick)))
        for number in range(count):
            poses.add_transform(link(tick, "map", f"box_{number}", 1.0))
        poses.follow(lens)
    stamp_ns = link(3, "", "", 0.0).stamp_ns
    print(poses.lookup(stamp_ns, lens).position[0], poses.mount(stamp_ns, lens).position[0])
"""


def test_a_large_tree_keeps_the_robot_and_its_cameras_mount_on_either_side_of_the_limit():
    assert capped(TREE, mib=100, seconds=6) == "3.0 0.5\n3.0 0.5\n"


def test_fixed_frames_past_their_limit_are_named(monkeypatch, caplog):
    monkeypatch.setattr(tree, "MAX_FIXED_TRACKS", 2)
    buffer = poses.PoseBuffer()
    for child in "ababcd":
        buffer.add_transform(transform(1, "base_link", child), static=True)
    assert buffer.children("base_link") == ["a", "b"]
    assert caplog.messages == [
        "tf has more fixed frames than the limit of 2; leaving out c and any further ones"
    ]


def test_a_large_folder_is_listed_once(tmp_path):
    for number in range(20_000):
        os.close(os.open(tmp_path / f"{number}.jpg", os.O_CREAT))
    code = """
from pathlib import Path
from shallowstream_ros.inputs.listing import Listings
from shallowstream_ros.inputs.recordings import recordings
from shallowstream_ros.inputs.source import open_recording
from shallowstream_ros.settings import Settings

listed = []
sys.addaudithook(lambda event, names: event in ("os.scandir", "os.listdir") and listed.append(str(names[0])))
print(open_source(paths[0]).frame_count, listed.count(paths[0]))
listings = Listings()
(found,) = recordings(paths[0], listings)
print(open_recording(found, Settings(), listings=listings).frame_count, listed.count(paths[0]))
"""
    assert capped(code, tmp_path, mib=64) == "20000 1\n20000 2\n"


def test_folders_nested_past_the_limit_are_refused(tmp_path):
    deepest = tmp_path.joinpath(*"a" * 64)
    deepest.mkdir(parents=True)
    (deepest / "a.mp4").touch()
    assert recordings(tmp_path) == [deepest / "a.mp4"]
    (deepest / "a").mkdir()
    with pytest.raises(InputError, match="limit of 64 levels"):
        open_source(tmp_path)
