"""A plain ROS program for network.py's computers: peer.py FUNCTION ARGUMENT... prints its result."""

import json
import os
import sys
import time

import rclpy
from sensor_msgs.msg import Image

from shallowstream_ros import srv

PATIENCE = 120


def reach(node, expected, others=""):
    """Call nodes until those expected have replied, and a while longer. Return the names of all that did."""
    names = filter(None, f"{expected},{others}".split(","))
    clients = {name: node.create_client(srv.Search, f"/{name}/search") for name in names}
    replied = set()
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        for name, client in clients.items():
            if name not in replied and client.service_is_ready():
                client.call_async(srv.Search.Request()).add_done_callback(
                    lambda _, name=name: replied.add(name)
                )
        spin(node, 0.5)
        if replied >= set(expected.split(",")):
            deadline = min(deadline, time.monotonic() + (4 if others else 0))
    return {"replied": sorted(replied), "seen": sorted(set(node.get_node_names()) & clients.keys())}


def camera(node, width):
    """Publish noise, for ten minutes at most."""
    publisher = node.create_publisher(Image, "/image_raw", 10)

    def publish():
        image = Image(encoding="mono8", width=int(width), height=32, step=int(width))
        image.data = os.urandom(32 * int(width))
        image.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(image)

    node.create_timer(0.2, publish)
    spin(node, 600)


def widths(node, name):
    """Return the widths of the pictures that a node remembers, once it has five."""
    import cv2
    import numpy as np

    client = node.create_client(srv.Search, f"/{name}/search")
    client.wait_for_service(PATIENCE)
    for _ in range(PATIENCE):
        reply = client.call_async(srv.Search.Request(max_results=1000, include_images=True))
        spin(node, 1)
        if reply.done() and len(reply.result().evidence) >= 5:
            jpegs = [np.frombuffer(item.image.data, np.uint8) for item in reply.result().evidence]
            return sorted({cv2.imdecode(jpeg, cv2.IMREAD_COLOR).shape[1] for jpeg in jpegs})
    return []


def listen(node, expected, other):
    """Return the image topics that were heard, a while after the expected one was."""
    heard = set()
    for topic in (expected, other):
        node.create_subscription(Image, topic, lambda _, topic=topic: heard.add(topic), 10)
    deadline = time.monotonic() + PATIENCE
    while expected not in heard and time.monotonic() < deadline:
        spin(node, 0.2)
    spin(node, 4)
    return sorted(heard)


def spin(node, seconds):
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        rclpy.spin_once(node, timeout_sec=left)


if __name__ == "__main__":
    rclpy.init(args=[])
    function, *arguments = sys.argv[1:]
    print(json.dumps(globals()[function](rclpy.create_node(function), *arguments)))
