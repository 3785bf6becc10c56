"""The node's two clocks."""

import time

from rclpy.node import Node


def times_ns(node: Node) -> tuple[int, int]:
    """Return the node's time, and the time on a clock that NTP does not step. Any thread may call this."""
    clock = node.get_clock()
    # Simulated time is zero until /clock speaks.
    now_ns = int(clock.now().nanoseconds)
    if now_ns and clock.ros_time_is_active:
        return now_ns, now_ns
    return now_ns or time.time_ns(), time.clock_gettime_ns(time.CLOCK_BOOTTIME)
