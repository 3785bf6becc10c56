"""Send the robot to where it last saw something: python3 go_to.py "a red toolbox".

For a robot in a namespace, add: --ros-args -r __ns:=/rover
"""

import sys
import time

import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.utilities import remove_ros_args

from shallowstream_ros.errors import ShallowStreamError
from shallowstream_ros.requests import Find, Order
from shallowstream_ros.ros.client import Client
from shallowstream_ros.types import Pose, Sighting, Verdict

try:
    from nav2_msgs.action import NavigateToPose
except ImportError:
    NavigateToPose = None


def find(thing: str, node_name: str) -> Sighting:
    with Client(node_name) as memory:
        result = memory.find(Find(thing, order=Order.LATEST, max_results=1))
    if result.verdict == Verdict.NO:
        sys.exit(f"I have not seen {thing}.")
    if result.verdict == Verdict.UNKNOWN or not result.sightings:
        causes = ", ".join(sorted({gap.cause for gap in result.gaps}))
        lacking = f" My memory has gaps: {causes}." if causes else ""
        sys.exit(f"I cannot tell whether I have seen {thing}.{lacking}")
    return result.sightings[0]


def stamped(pose: Pose) -> PoseStamped:
    goal = PoseStamped()
    goal.header.frame_id = pose.frame_id  # The stamp stays zero, so that Nav2 uses its newest transform.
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


def go_to(node: Node, thing: str, memory: str) -> None:
    """Names that do not start with a slash, the memory's and Nav2's, are in the node's namespace."""
    seen = find(thing, node.resolve_service_name(memory))
    if seen.goal is None:
        sys.exit(f"I saw {thing}, but I cannot go there: {seen.no_goal}.")
    (send_action if NavigateToPose else publish)(node, stamped(seen.goal))
    x, y, _ = seen.goal.position
    away = f", {seen.goal_distance:.1f} m from it" if seen.position else ""
    print(f"Going to x={x:.1f} y={y:.1f}{away}.")


if __name__ == "__main__":
    _, *words = remove_ros_args()
    if len(words) not in (1, 2):
        sys.exit("usage: go_to.py THING [NODE] [--ros-args ...]")
    rclpy.init()
    try:
        go_to(rclpy.create_node("go_to"), words[0], words[1] if len(words) == 2 else "shallowstream")
    except ShallowStreamError as error:
        sys.exit(str(error))
    finally:
        rclpy.try_shutdown()
