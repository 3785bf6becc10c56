"""Send the robot to where it last saw something: python3 go_to.py "a red toolbox"."""

import sys
import time

import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from rclpy.duration import Duration
from rclpy.node import Node

from shallowstream_ros.errors import ShallowStreamError
from shallowstream_ros.requests import Find, Order
from shallowstream_ros.ros.client import Client
from shallowstream_ros.types import Verdict

try:
    from nav2_msgs.action import NavigateToPose
except ImportError:
    NavigateToPose = None


def find(thing: str, node_name: str) -> PoseStamped:
    with Client(node_name) as memory:
        result = memory.find(Find(thing, order=Order.LATEST, max_results=1))
    if result.verdict == Verdict.NO:
        sys.exit(f"I have not seen {thing}.")
    if result.verdict != Verdict.YES:
        causes = ", ".join(sorted({gap.cause for gap in result.gaps}))
        lacking = f" My memory has gaps: {causes}." if causes else ""
        sys.exit(f"I cannot tell whether I have seen {thing}.{lacking}")
    pose = result.sightings[0].goal
    # An odometry pose drifts, and means nothing after a restart.
    if pose is None or pose.frame_id != "map":
        sys.exit(f"I saw {thing}, but not where I was in the map.")

    goal = PoseStamped()
    goal.header.frame_id = "map"  # The stamp stays zero, so that Nav2 uses its newest transform.
    position, orientation = goal.pose.position, goal.pose.orientation
    position.x, position.y, position.z = pose.position
    orientation.x, orientation.y, orientation.z, orientation.w = pose.orientation
    return goal


def send_action(node: Node, goal: PoseStamped) -> None:
    navigator = ActionClient(node, NavigateToPose, "navigate_to_pose")
    if not navigator.wait_for_server(timeout_sec=10):
        sys.exit("Nothing serves navigate_to_pose. Is Nav2 running?")
    sent = navigator.send_goal_async(NavigateToPose.Goal(pose=goal))
    rclpy.spin_until_future_complete(node, sent, timeout_sec=10)
    if not sent.done() or not sent.result().accepted:
        sys.exit("Nav2 did not accept the goal.")


def publish(node: Node, goal: PoseStamped) -> None:
    publisher = node.create_publisher(PoseStamped, "goal_pose", 1)  # Nav2's bt_navigator listens here.
    deadline = time.monotonic() + 10
    while not publisher.get_subscription_count():
        if time.monotonic() > deadline:
            sys.exit("Nothing listens on goal_pose. Is Nav2 running?")
        time.sleep(0.1)
    time.sleep(0.5)  # The subscriber finds the publisher a little later than the other way round.
    publisher.publish(goal)
    publisher.wait_for_all_acked(Duration(seconds=5))


def send(goal: PoseStamped) -> None:
    rclpy.init()
    node = rclpy.create_node("go_to")
    (send_action if NavigateToPose else publish)(node, goal)
    print(f"Going to x={goal.pose.position.x:.1f} y={goal.pose.position.y:.1f}.")
    node.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit("usage: go_to.py THING [NODE]")
    try:
        send(find(sys.argv[1], sys.argv[2] if len(sys.argv) == 3 else "shallowstream"))
    except ShallowStreamError as error:
        sys.exit(str(error))
