"""Cameras and poses reach the memory, whatever their type and reliability."""

import fractions
import os
import time

import av
import cv2
import numpy as np
import pytest
from geometry_msgs.msg import TransformStamped
from ros.robot import BEST_EFFORT, LATCHED, Running, compressed, decoded, new_picture, next_stamp, raw, until
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import String

from shallowstream_ros.requests import Order, Scope, Search
from shallowstream_ros.ros import to_ros
from shallowstream_ros.ros.tools.install import has_tf
from shallowstream_ros.types import SECOND

needs_tf = pytest.mark.skipif(not has_tf(), reason="tf2_msgs is not installed; ./run builds its type")


def frames_of(node, camera):
    search = Search(scope=Scope(cameras=[camera]), order=Order.EARLIEST, max_results=100, include_images=True)
    return node.client.search(search).evidence


def test_a_camera_that_returns_with_another_reliability_and_type_is_still_heard(shared_node, robot):
    name = "camera /fickle"
    publisher = robot.publisher(Image, "/fickle")
    publisher.publish(raw(next_stamp()))
    assert shared_node.part(name, indexed=1).values["reliability"] == "reliable"

    robot.do(robot.node.destroy_publisher, publisher)
    assert shared_node.part(name, "its publisher has gone").level == 2
    publisher = robot.publisher(Image, "/fickle", BEST_EFFORT)
    publisher.publish(raw(next_stamp()))
    assert shared_node.part(name, indexed=2).values["reliability"] == "best effort"

    robot.do(robot.node.destroy_publisher, publisher)
    shared_node.part(name, "its publisher has gone")
    publisher = robot.publisher(CompressedImage, "/fickle")
    publisher.publish(compressed(next_stamp(), cv2.imencode(".png", new_picture())[1], ""))
    part = shared_node.part(name, indexed=3, received=3, type="sensor_msgs/msg/CompressedImage")
    assert (part.level, part.values["reliability"]) == (0, "reliable")


def test_red_stays_red_and_a_zero_stamp_gets_the_receive_time(shared_node, robot):
    blue_green_red = np.full((64, 96, 3), (0, 0, 255), np.uint8)
    before = time.time_ns()
    robot.publisher(CompressedImage, "/jpeg").publish(compressed(0, cv2.imencode(".jpg", blue_green_red)[1]))
    shared_node.part("camera /jpeg", indexed=1)
    (frame,) = frames_of(shared_node, "/jpeg")
    assert (frame.camera, frame.frame_id, frame.width, frame.height) == ("/jpeg", "lens", 96, 64)
    assert before <= frame.stamp_ns <= time.time_ns()
    assert decoded(frame.image).mean((0, 1)) == pytest.approx((255, 0, 0), abs=5)


def test_a_burst_of_h264_is_decoded_from_its_first_keyframe(shared_node, robot):
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 96, 64, "yuv420p"
    encoder.time_base = fractions.Fraction(1, 30)
    encoder.options = {"tune": "zerolatency", "g": "10", "sc_threshold": "0"}
    picture, packets = new_picture(), []
    for number in range(40):
        frame = av.VideoFrame.from_ndarray(picture, "rgb24")
        frame.pts = number
        packets += encoder.encode(frame)
    publisher, start_ns = robot.publisher(CompressedImage, "/h264"), next_stamp()
    for number, packet in list(enumerate(packets))[4:]:
        publisher.publish(compressed(start_ns + number * SECOND // 30, packet, "h264"))
    shared_node.part("camera /h264", received=30, indexed=1, skipped=29)
    (frame,) = frames_of(shared_node, "/h264")
    assert frame.stamp_ns == start_ns + 10 * SECOND // 30


def test_broken_frames_are_counted_and_logged_once_and_the_stream_goes_on(shared_node, robot):
    publisher = robot.publisher(Image, "/broken")
    for _ in range(3):
        publisher.publish(raw(next_stamp(), encoding="sepia8"))
    assert shared_node.part("camera /broken", "sepia8", rejected=3).level == 2
    publisher.publish(raw(next_stamp()))
    shared_node.part("camera /broken", received=4, rejected=3, indexed=1)
    assert shared_node.output().count("camera /broken: frames are rejected") == 1


def test_a_topic_that_gives_no_pictures_is_explained(shared_node, robot):
    robot.publisher(Image, "/depth").publish(raw(next_stamp(), encoding="16UC1"))
    robot.publisher(String, "/text", heard=False)
    assert "depth" in shared_node.part("camera /depth", "rejected").message
    assert shared_node.part("camera /text", "its type is std_msgs/msg/String").level == 2
    assert shared_node.part("camera /absent", "remote_access to read (published now: /depth)").level == 1


def test_a_camera_can_be_remapped_or_mounted_on_its_side(shared_node, robot):
    robot.publisher(Image, "/elsewhere").publish(raw(next_stamp()))
    robot.publisher(Image, "/sideways").publish(raw(next_stamp()))
    shared_node.part("camera /elsewhere", indexed=1)
    shared_node.part("camera /sideways", indexed=1)
    (frame,) = frames_of(shared_node, "/sideways")
    height, width, _ = decoded(frame.image).shape
    assert (frame.width, frame.height) == (96, 64)
    assert height > width


def test_frames_get_the_pose_topics_pose(stocked_node):
    poses = [frame.pose for frame in frames_of(stocked_node, "/front")]
    assert [(pose.frame_id, pose.position[0]) for pose in poses] == [("map", 0), ("map", 10), ("map", 20)]


def transforms(stamp_ns, parent, child, x):
    from tf2_msgs.msg import TFMessage

    transform = TransformStamped(header=to_ros.header(stamp_ns, parent), child_frame_id=child)
    transform.transform.translation.x = x
    return TFMessage(transforms=[transform])


@needs_tf
def test_tf_is_chained_and_interpolated_while_simulated_time_is_paused(tiny_model, robot):
    from rosgraph_msgs.msg import Clock
    from tf2_msgs.msg import TFMessage

    robot.publisher(TFMessage, "/tf_static", LATCHED, heard=False).publish(
        transforms(0, "map", "odom", 100.0)
    )
    with Running(
        "simulated", {"model": str(tiny_model), "image_topics": "eye", "use_sim_time": True}
    ) as node:
        node.wait_until_ready()
        robot.publisher(Clock, "/clock").publish(Clock(clock=to_ros.time(51 * SECOND)))
        tf, images = robot.publisher(TFMessage, "/tf"), robot.publisher(Image, "/eye")
        tf.publish(transforms(50 * SECOND, "odom", "base_link", 1.0))
        tf.publish(transforms(51 * SECOND, "odom", "base_link", 3.0))
        time.sleep(0.2)
        images.publish(raw(50 * SECOND + SECOND // 4))
        node.part("camera /eye", indexed=1)
        assert node.part("pose", "in map").level == 0
        pose = node.client.ask("What is there?").evidence[0].pose
        assert (pose.frame_id, pose.position) == ("map", pytest.approx((101.5, 0, 0)))

        images.publish(raw(7250 * SECOND))
        part = node.part("pose", "their clocks differ", keyframes=2, posed_keyframes=1)
        assert part.level == 1 and part.values["no_pose"].startswith(
            "1: the camera's stamps are over a minute"
        )


@needs_tf
def test_a_node_without_tf2_msgs_says_so_and_goes_on(robot):
    from tf2_msgs.msg import TFMessage

    paths = os.environ["PYTHONPATH"].split(os.pathsep)
    others = [path for path in paths if "tf2_msgs" not in path]
    if paths == others:
        pytest.skip("tf2_msgs is part of this ROS install")
    robot.publisher(TFMessage, "/tf", heard=False)
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(others)}
    with Running("no_tf", {"model": "/no/such/model"}, env=env) as node:
        assert node.part("pose", "tf2_msgs is not installed").level == 1
        until(robot.publisher(Image, "/image_raw").get_subscription_count)


def test_an_image_that_was_latched_before_the_node_started_arrives(robot):
    robot.publisher(Image, "/still", LATCHED, heard=False).publish(raw(next_stamp()))
    with Running("late", {"model": "/no/such/model", "image_topics": "still"}) as node:
        node.part("camera /still", received=1)
        # One that asked for latched messages would not hear this second publisher.
        robot.publisher(Image, "/still").publish(raw(next_stamp()))
        node.part("camera /still", received=2)


def test_large_best_effort_frames_that_are_lost_are_warned_of(shared_node, robot):
    publisher = robot.publisher(Image, "/lossy", BEST_EFFORT)
    large, small = raw(next_stamp(), np.zeros((720, 1280, 3), np.uint8)), raw(next_stamp())

    def warning():
        for message in [large] * 20 + [small]:
            publisher.publish(message)
        time.sleep(0.2)
        part = shared_node.monitor.report()["camera /lossy"]
        return "frames are lost" in part.message and part

    part = until(warning)
    assert part.level == 1 and "a reliable publisher" in part.message and int(part.values["lost"]) >= 5
