"""Publishes the watches' changes on ~/alerts."""

import time
from collections.abc import Iterable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from shallowstream_ros import msg
from shallowstream_ros.ros import to_ros
from shallowstream_ros.types import Alert

_LATEST = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_LINGER = 2.0
"""Seconds for which a removed watch's publisher stays, so that its last alert is delivered."""


class Alerts:
    """Each watch has its own publisher, which keeps one message.

    So a late subscriber gets every watch's current state and no history, however often one of them
    has changed. Use it on the executor's thread only.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publishers: dict[str, Any] = {}
        self._last: dict[str, Alert] = {}
        self._removed: dict[str, float] = {}
        self._advertise()  # Lists the topic before there is any watch.

    def publish(self, alert: Alert) -> None:
        """Publish a watch's state if it has changed."""
        if alert != self._last.get(alert.name):
            self._track(alert.name).publish(to_ros.fill(msg.Alert(), alert))
            self._last[alert.name] = alert

    def replace(self, alerts: Iterable[Alert]) -> None:
        """Overwrite what late subscribers would get, when its evidence has been forgotten."""
        for alert in alerts:
            if alert.name in self._last:
                self.publish(alert)

    def follow(self, watches: Iterable[Alert]) -> None:
        """Take the engine's list: announce stored watches that are not quiet, and let removed ones go."""
        current = {watch.name: watch for watch in watches}
        for name in self._publishers.keys() - current.keys():
            self._removed.setdefault(name, time.monotonic())
        for name, watch in current.items():
            known = name in self._publishers
            self._removed.pop(name, None)
            self._track(name)  # Now, so that subscribers have found it by its first alert.
            if not known and (watch.active or watch.unknown):
                self.publish(watch)

    def tidy(self) -> None:
        for name, removed in list(self._removed.items()):
            if time.monotonic() - removed >= _LINGER:
                del self._removed[name]
                self._last.pop(name, None)
                self._node.destroy_publisher(self._publishers.pop(name))

    def _track(self, name: str) -> Any:
        if name not in self._publishers:
            self._publishers[name] = self._advertise()
        return self._publishers[name]

    def _advertise(self) -> Any:
        return self._node.create_publisher(msg.Alert, "~/alerts", _LATEST)
