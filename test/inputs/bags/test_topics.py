import re

import pytest
from inputs.writers import header, image, odometry, raw_image, tf, write_mcap

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.source import open_source

ROWS = [
    raw_image(1, "/front/image"),
    image(1, topic="/front/image/compressed"),
    image(2, topic="/front/image/compressed"),
    image(1, topic="/front/image/compressedDepth", label="16UC1; compressedDepth"),
    raw_image(1, "/rear/image"),
    image(1, topic="/side/view/compressed"),
    raw_image(1, "/range", "16UC1"),
    raw_image(1, "/depth/image_rect", "mono16"),
    ("/odd", 1, "vendor/msg/Odd", b"\xff"),
]


@pytest.fixture
def bag(tmp_path):
    return write_mcap(tmp_path / "a.mcap", ROWS)


def test_each_camera_is_found_once_and_depth_is_left_out(bag):
    assert open_source(bag).cameras == ("/front/image/compressed", "/rear/image", "/side/view/compressed")


def test_names_may_be_short(bag):
    source = open_source(bag, topics=["front/image", "/front/image", "/side/view"])
    assert source.cameras == ("/front/image", "/side/view/compressed")
    assert [frame.camera for frame in source.frames()] == list(source.cameras)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"topics": ["/top"]},
            "has no topic /top; its topics are /depth/image_rect (sensor_msgs/msg/Image), ",
        ),
        ({"topics": ["/odd"]}, "/odd, which is not a camera topic"),
        ({"topics": ["/range"]}, "/range is depth"),
        ({"topics": ["/front/image/compressedDepth"]}, "compressedDepth is depth"),
        ({"topics": ["image"]}, "more than one topic that ends in image"),
        ({"pose_topic": "odd"}, "/odd, which is not a pose topic"),
    ],
)
def test_refusals(bag, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        open_source(bag, **options)


def test_an_unreadable_encoding_is_named(tmp_path):
    bag = write_mcap(tmp_path / "a.mcap", [("/a", 1, "foxglove.RawImage", b"")], encoding="protobuf")
    with pytest.raises(
        InputError, match=re.escape("no camera topic; its topics are /a (foxglove.RawImage, protobuf)")
    ):
        open_source(bag)


TREE = [tf(0, "map", "odom", 10.0, "/tf_static"), tf(5, "odom", "base_link", 1.0)]
GOAL = ("/goal_pose", 5, "geometry_msgs/msg/PoseStamped", {"header": header(5, "map")})


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        ([*TREE, odometry(5, 7.0)], {}, ("map", 11)),
        ([*TREE, odometry(5, 7.0)], {"map_frame": "odom"}, ("odom", 1)),
        ([*TREE, odometry(5, 7.0)], {"pose_topic": "odom"}, ("odom", 7)),
        ([*TREE, odometry(5, 7.0)], {"base_frame": "body"}, ("odom", 7)),
        ([tf(5, "base_link", "lens", 1.0), odometry(5, 7.0), GOAL], {}, ("odom", 7)),
        ([tf(5, "map", "base_link", 3.0, "/robot/tf")], {}, ("map", 3)),
        ([GOAL], {}, None),
    ],
)
def test_where_the_pose_comes_from(tmp_path, rows, options, expected):
    (frame,) = open_source(write_mcap(tmp_path / "a.mcap", [image(5), *rows]), **options).frames()
    assert (frame.pose and (frame.pose.frame_id, frame.pose.position[0])) == expected
