"""Subscriptions that follow their publisher's type and reliability."""

import importlib
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from shallowstream_ros.errors import InputError
from shallowstream_ros.inputs.records import CLOUD_TYPE, DETECTIONS_TYPE, PATH_TYPE
from shallowstream_ros.ros.senders import OneSender

try:
    from rclpy.event_handler import SubscriptionEventCallbacks, UnsupportedEventTypeError
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks, UnsupportedEventTypeError

EVIDENCE = "evidence/compressed"
RAW_IMAGE = "sensor_msgs/msg/Image"
UNPARSED = frozenset({CLOUD_TYPE, DETECTIONS_TYPE, PATH_TYPE})
"""These are passed on as their serialised bytes, since rclpy takes long to make objects of them."""

# Large messages stand alone. The rest are small, and a lost H.264 packet spoils many.
_QUEUES = {RAW_IMAGE: 10, CLOUD_TYPE: 5, PATH_TYPE: 2}
_QUEUE = 200


def message_class(type_name: str) -> Any:
    """Import a type by a name such as sensor_msgs/msg/Image. Raises `InputError` if it is not installed."""
    package, *_, name = type_name.split("/")
    try:
        return getattr(importlib.import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError):
        apt_name = package.replace("_", "-")
        raise InputError(f"{package} is not installed; install ros-$ROS_DISTRO-{apt_name}") from None


def topics_of(node: Node, types: Collection[str]) -> list[str]:
    """List the topics of these types that something publishes. A memory's own evidence is no input."""
    return sorted(
        topic
        for topic, found in node.get_topic_names_and_types()
        if any(name in types for name in found)
        and not topic.endswith(EVIDENCE)
        and node.count_publishers(topic)
    )


class Follower:
    """Subscribes to a topic once it is published, and again when its type or reliability changes.

    A reliable subscriber hears nothing from a best-effort publisher, and a best-effort subscriber
    loses most large images from a reliable one, so no fixed choice serves. Likewise, one that asks for
    latched messages hears only publishers that latch, so it asks if all do, or with `latched` if any does.
    With `exclusive`, it passes on the messages of one publisher only.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        types: Collection[str],
        callback: Callable[[Any, str], None],
        latched: bool = False,
        exclusive: bool = False,
    ) -> None:
        self.name: str = node.resolve_topic_name(topic)
        self.published = False
        self.type_name = ""
        self.reliable = False
        self.problem = ""
        """Why a published topic cannot be read."""
        self.received = 0
        self.lost = 0
        """Messages that the middleware knows to have been lost on the way."""
        self.sender = OneSender(node, topic, types) if exclusive else None
        self._node = node
        self._topic = topic  # rclpy remaps it at each use, so the resolved name would be remapped twice.
        self._types = types
        self._callback = callback
        self._latched = latched
        self._subscription: Any = None
        self._choice: tuple[str, bool, bool] | None = None

    def poll(self) -> None:
        """Look at the graph. A subscription outlives its publishers, so one that returns is heard at once."""
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        self.published = bool(publishers)
        if self.sender is not None:
            publishers = self._keep_to_one(self.sender, publishers)
        usable = sorted({item.topic_type for item in publishers if item.topic_type in self._types})
        if not usable:
            self._choice = self._choice if self._subscription else None
            self.problem = (
                f"its type is {publishers[0].topic_type}; choose another topic" if publishers else ""
            )
            return
        type_name = self.type_name if self.type_name in usable else usable[0]
        offers = [item.qos_profile for item in publishers if item.topic_type == type_name]
        latching = [offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers]
        choice = (
            type_name,
            all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers),
            any(latching) if self._latched else all(latching),
        )
        if choice != self._choice:
            self._subscribe(*choice)
            self._choice = choice
        elif self._subscription:
            self.problem = ""

    def elsewhere(self) -> list[str]:
        """List the published topics of this one's kind and last name, in other namespaces."""
        leaf = self.name[self.name.rfind("/") :]
        return [
            name for name in topics_of(self._node, self._types) if name.endswith(leaf) and name != self.name
        ]

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._choice = None

    def _keep_to_one(self, sender: OneSender, publishers: list[Any]) -> list[Any]:
        """Pass on what the executor has left waiting, and return the publishers whose QoS counts."""
        if sender.is_too_early(publishers):
            return []
        was_contested = bool(sender.ignored)
        followed = sender.choose(publishers)
        if self._subscription is not None and (was_contested or sender.ignored):
            for message in sender.take(self._subscription):
                self._deliver(message)
        return followed or publishers

    def _deliver(self, message: Any) -> None:
        self.received += 1
        self._callback(message, self.type_name)

    def _subscribe(self, type_name: str, reliable: bool, latched: bool) -> None:
        self.close()
        self.type_name, self.reliable, self.problem = type_name, reliable, ""
        try:
            kind = message_class(type_name)
        except InputError as error:
            self.problem = str(error)
            return
        qos = QoSProfile(
            depth=_QUEUES.get(type_name, _QUEUE),
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )

        def receive(message: Any) -> None:
            if self.sender is None or self.sender.is_alone():
                self._deliver(message)

        subscribe = partial(
            self._node.create_subscription,
            kind,
            self._topic,
            receive,
            qos,
            callback_group=self.sender,
            raw=type_name in UNPARSED,
        )
        events = None if reliable else SubscriptionEventCallbacks(message_lost=self._on_lost)
        try:
            self._subscription = subscribe(event_callbacks=events)
        except UnsupportedEventTypeError:  # not every middleware counts its losses
            self._subscription = subscribe()

    def _on_lost(self, event: Any) -> None:
        self.lost += event.total_count_change
