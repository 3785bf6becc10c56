import array
from types import SimpleNamespace

import numpy as np
import pytest
from inputs.samples import ns
from inputs.writers import build, header, odometry, tf

from shallowstream_ros.inputs.records import Transform, image_record, transform_records


def test_an_rclpy_image_shares_its_pixels():
    message = SimpleNamespace(
        header=SimpleNamespace(stamp=SimpleNamespace(sec=3, nanosec=5), frame_id="lens"),
        encoding="mono8",
        width=2,
        height=1,
        step=2,
        is_bigendian=0,
        data=array.array("B", [7, 9]),
    )
    record = image_record(message, "sensor_msgs/msg/Image")
    assert (record.stamp_ns, record.frame_id, record.width, record.height) == (3_000_000_005, "lens", 2, 1)
    assert np.shares_memory(record.data, np.frombuffer(message.data, np.uint8))


@pytest.mark.parametrize("name", ["PoseStamped", "PoseWithCovarianceStamped"])
def test_a_pose_names_no_child(name):
    pose = {"position": {"y": 2.0}, "orientation": {"z": 1.0}}
    fields = {"header": header(4, "map"), "pose": pose if name == "PoseStamped" else {"pose": pose}}
    name = f"geometry_msgs/msg/{name}"
    assert transform_records(build(name, fields), name) == [
        Transform(ns(4), "map", "", (0, 2, 0), (0, 0, 1, 0))
    ]


def test_tf_names_both_frames():
    _, _, name, fields = tf(4, "map", "odom", 1.5)
    expected = Transform(ns(4), "map", "odom", (1.5, 0, 0), (0, 0, 0, 1))
    assert transform_records(build(name, fields), name) == [expected]


def test_the_receive_time_stands_in_for_a_zero_pose_stamp():
    _, _, name, fields = odometry(0, 1.0)
    assert transform_records(build(name, fields), name, 77)[0].stamp_ns == 77
