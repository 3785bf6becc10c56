"""Bags written by other people's tools."""

from itertools import pairwise

import pytest
from inputs.writers import SHARED, needs_shared

from shallowstream_ros.errors import FrameError, InputError
from shallowstream_ros.inputs.bags.parsing import parse
from shallowstream_ros.inputs.bags.parts import bag_files
from shallowstream_ros.inputs.bags.recording import Recording
from shallowstream_ros.inputs.source import open_source

pytestmark = needs_shared
BAGS = SHARED / "bags"
SPOT = [(171, 224), (480, 640), (480, 640)]


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("ros1-jpeg-aruco", [(960, 1280)]),
        ("ros1-raw-cras", SPOT),
        ("ros1-compressed-cras", SPOT),
        ("mcap-json-foxglove", [(360, 520)] * 10),
        ("ros2-db3-images-ait", [(2, 2)] * 3),
    ],
)
def test_cameras(name, sizes):
    frames = list(open_source(BAGS / name).frames())
    assert [frame.picture().shape[:2] for frame in frames] == sizes
    assert all(0 < later.stamp_ns - earlier.stamp_ns <= 1e9 for earlier, later in pairwise(frames))


def test_raw_and_compressed_agree():
    raw, compressed = (open_source(BAGS / f"ros1-{kind}-cras").frames() for kind in ("raw", "compressed"))
    for one, other in zip(raw, compressed, strict=True):
        difference = one.picture().astype(int) - other.picture()
        assert abs(difference.mean(axis=0)).mean() < 1  # column means, since JPEG smooths the sensor's noise


@pytest.mark.parametrize("name", ["ros2-db3-alltypes", "ros2-mcap-alltypes"])
def test_stub_images_are_rejected_one_by_one(name):
    frames = list(open_source(BAGS / name).frames())
    for frame, message in zip(frames, ["JPEG data is cut short", "data is shorter"] * 2, strict=True):
        assert frame.pose.position == (1, 2, 0)
        with pytest.raises(FrameError, match=message):
            frame.picture()


@pytest.mark.parametrize(
    ("name", "count", "listed"),
    [
        ("fmt-db3-empty", 0, "/rosout (rcl_interfaces/msg/Log, empty)"),
        ("fmt-db3-metadata-v1", 7, "/test_topic (test_msgs/msg/Primitives)"),
        ("fmt-db3-metadata-v3", 7, "/test_topic (test_msgs/msg/Primitives)"),
        ("fmt-db3-split", 6074, "HHH (std_msgs/msg/String)"),
        ("fmt-mcap-split", 6074, "HHH (std_msgs/msg/String)"),
        ("fmt-db3-zstd-file", 6, "/rosout (rcl_interfaces/msg/Log)"),
        ("fmt-mcap-zstd-file", 6, "/rosout (rcl_interfaces/msg/Log)"),
        ("fmt-db3-zstd-message", 1127, "/topic (std_msgs/msg/String)"),
        ("fmt-mcap-v8-services", 10, "/test_topic1 (test_msgs/msg/Strings)"),
        ("fmt-ros1-bz2-tf", 8647, "/tf (tf/msg/tfMessage)"),
        ("ros1-compresseddepth-cras", 1, "only depth; its topics are /spot/depth/frontleft"),
    ],
)
def test_bags_without_a_camera_list_their_topics(name, count, listed):
    with pytest.raises(InputError, match="has no camera topic") as caught:
        open_source(BAGS / name)
    assert listed in str(caught.value)
    recording = Recording(bag_files(BAGS / name))
    assert recording.counts.total() == count
    assert sum(1 for _ in recording.read({channel.topic for channel in recording.counts})) == count


def test_the_tf_type_of_early_ros():
    entry = next(Recording(bag_files(BAGS / "fmt-ros1-bz2-tf")).read({"/tf"}))
    (transform,) = parse(entry).record
    assert (transform.parent, transform.child[:-1]) == ("world", "turtle")
