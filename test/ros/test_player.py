"""Recordings go out on ROS topics as they were recorded."""

import threading

import pytest
from geometry_msgs.msg import PoseStamped
from inputs import writers
from nav_msgs.msg import Odometry
from ros.robot import LATCHED, until
from sensor_msgs.msg import CompressedImage

from shallowstream_ros.errors import NotReadyError
from shallowstream_ros.inputs.source import open_source
from shallowstream_ros.ros import from_ros
from shallowstream_ros.ros.tools import live, publishers
from shallowstream_ros.ros.tools.install import has_tf
from shallowstream_ros.ros.tools.player import Layout, Player, layout_of
from shallowstream_ros.types import SECOND

CAMERA = "/camera/compressed"
TREE = [
    writers.tf(9, "map", "site", 100.0, "/robot/tf_static"),
    writers.tf(9, "site", "odom", 10.0, "/robot/tf_static"),
    writers.tf(10, "odom", "base_link", 1.0, "/robot/tf"),
    writers.image(10),
]


def bag(tmp_path, rows):
    return open_source(writers.write_mcap(tmp_path / "bag.mcap", rows))


def test_stamps_bytes_and_pose_types_are_kept(robot, tmp_path):
    source = bag(
        tmp_path, [writers.odometry(10, 4.0), writers.image(10, 500), writers.image(12, 502, data=b"x")]
    )
    assert layout_of(source) == Layout((CAMERA,), "/odom")
    with Player(source) as player:
        images, poses = robot.listen(CompressedImage, CAMERA), robot.listen(Odometry, "/odom")
        assert list(player.play(rate=100)) == [0, 2]
    until(lambda: len(images) == 2 and poses)
    assert [from_ros.stamp_ns(item.header.stamp) for item in images] == [500 * SECOND, 502 * SECOND]
    assert bytes(images[1].data) == b"x"
    assert (poses[0].header.frame_id, poses[0].pose.pose.position.x) == ("odom", 4.0)


@pytest.mark.skipif(not has_tf(), reason="tf2_msgs is not installed; ./run builds its type")
def test_a_late_subscriber_gets_every_static_transform(robot, tmp_path):
    from tf2_msgs.msg import TFMessage

    with Player(bag(tmp_path, TREE)) as player:
        moving = robot.listen(TFMessage, "/tf")
        list(player.play())
        fixed = robot.listen(TFMessage, "/tf_static", LATCHED)
        until(lambda: fixed and moving)
    assert [item.child_frame_id for item in fixed[0].transforms] == ["site", "odom"]
    assert moving[0].transforms[0].transform.translation.x == 1.0


def test_without_tf2_msgs_the_tree_becomes_a_pose_topic(robot, tmp_path, monkeypatch):
    monkeypatch.setattr(publishers, "has_tf", lambda: False)
    source = bag(tmp_path, TREE)
    with Player(source) as player:
        poses = robot.listen(PoseStamped, layout_of(source).pose_topic)
        list(player.play())
    (pose,) = until(lambda: poses)
    assert (pose.header.frame_id, pose.pose.position.x) == ("map", 111.0)


def test_a_foreign_topic_gets_a_ros_name():
    assert publishers.ros_name("cam-1/2nd view//image") == "/cam_1/_2nd_view/image"


def test_a_slow_callback_holds_up_neither_playback_nor_other_callbacks(robot, tmp_path):
    source, images, second = (
        bag(tmp_path, [writers.image(10 + step / 2) for step in range(5)]),
        [],
        threading.Event(),
    )
    with pytest.raises(NotReadyError, match=f"nothing subscribes to {CAMERA}"):
        live.play(source, [], print, wait=0.1)

    def on_offset(index):
        if index == 1:
            assert second.wait(120)
            until(lambda: len(images) == 5)
        second.set()
        return index

    robot.do(robot.node.create_subscription, CompressedImage, CAMERA, lambda item: images.append(item), 10)
    playback = live.play(source, [None, 0.0, 0.1, 1e9], on_offset)
    assert playback == live.Playback(10 * SECOND, 5, [0, 1, 2, 3])
