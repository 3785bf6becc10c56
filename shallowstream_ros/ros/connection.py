"""Calls a node's services and its action from any thread, and notices when the node is not there."""

import itertools
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from rclpy.action import ActionClient
from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.validate_full_topic_name import validate_full_topic_name

from shallowstream_ros import action, msg
from shallowstream_ros.errors import InvalidError, NotReadyError, ShallowStreamError, TimedOutError
from shallowstream_ros.requests import MAX_TOKENS
from shallowstream_ros.ros.endpoints import ENDPOINTS
from shallowstream_ros.ros.spinner import Spinner

_NUMBERS = itertools.count()
_TICK = 0.05
_MOST_ALERTS = 256  # that wait to be asked for
_DISCOVERY = 1.0
"""Seconds that a new client listens before its first request, in case a second node has the same name."""


def helper_node(spinner: Spinner, role: str) -> Node:
    """Make a node with a name of its own and no services."""
    name = f"shallowstream_{role}_{os.getpid()}_{next(_NUMBERS)}"
    return Node(name, context=spinner.context, start_parameter_services=False)


def nodes_in_graph(node: Node) -> list[str]:
    """List the running shallowstream nodes. A client alone puts a service in the graph, so check the node."""
    running = {f"{space.rstrip('/')}/{name}" for name, space in node.get_node_names_and_namespaces()}
    served = {
        name.removesuffix("/query")
        for name, types in node.get_service_names_and_types()
        if "shallowstream_ros/srv/Query" in types
    }
    return sorted(running & served)


def count_nodes(node: Node, name: str) -> int:
    """Count the nodes with this full name. A node's endpoints can be discovered before its name."""
    names = [f"{space.rstrip('/')}/{short}" for short, space in node.get_node_names_and_namespaces()]
    return max(names.count(name), int(node.count_publishers(f"{name}/timing")))


class Connection:
    """Replies come to the calling thread through a queue, so rclpy is touched only where it spins."""

    def __init__(self, name: str, wait: float) -> None:
        self.name = f"/{name.strip('/')}"
        try:
            validate_full_topic_name(self.name)
        except NameValidationException:
            raise InvalidError(f"{name!r} is not a valid node name") from None
        self._wait = wait
        self._closed = False
        self._spinner = Spinner()
        self._node = helper_node(self._spinner, "client")
        deep = QoSProfile(depth=MAX_TOKENS)
        self._clients = {
            endpoint.name: self._node.create_client(
                endpoint.service, f"{self.name}/{endpoint.name}", qos_profile=deep
            )
            for endpoint in ENDPOINTS.values()
        }
        self._action = ActionClient(
            self._node,
            action.Ask,
            f"{self.name}/ask",
            goal_service_qos_profile=deep,
            result_service_qos_profile=deep,
            feedback_sub_qos_profile=deep,
        )
        self._alerts: deque[Any] = deque(maxlen=_MOST_ALERTS)
        self._shown: dict[str, object] = {}  # the evidence of each watch, while it is active
        self._alerts_lock = threading.Lock()
        latched = QoSProfile(depth=_MOST_ALERTS, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._node.create_subscription(msg.Alert, f"{self.name}/alerts", self._on_alert, latched)
        self._spinner.start(self._node)
        self._started = time.monotonic()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._spinner.call(self._action.destroy).result()
            self._spinner.close()

    def call(self, service: str, request: Any, timeout: float, stop: threading.Event) -> Any:
        client, inbox = self._clients[service], queue.SimpleQueue[Any]()
        self._connect(client.service_is_ready, stop)
        pending = self._send(partial(client.call_async, request), inbox)
        try:
            return self._receive(inbox, client.service_is_ready, time.monotonic() + timeout, stop)
        except BaseException:
            if not self._closed:
                self._spinner.call(partial(client.remove_pending_request, pending))
            raise

    def ask(self, goal: Any, on_text: Callable[[str], None], timeout: float, stop: threading.Event) -> Any:
        """Return Ask's result. Leaving early for any reason, Ctrl-C included, cancels the goal."""
        inbox, ready = queue.SimpleQueue[Any](), self._action.server_is_ready
        self._connect(ready, stop)
        deadline = time.monotonic() + timeout
        send = partial(self._action.send_goal_async, goal, lambda message: inbox.put(message.feedback.text))
        accepted = self._send(send, inbox)
        try:
            while True:
                item = self._receive(inbox, ready, deadline, stop)
                if isinstance(item, str):
                    on_text(item)
                elif hasattr(item, "get_result_async"):
                    self._send(item.get_result_async, inbox)
                else:
                    return item.result
        except BaseException:
            if not self._closed:
                self._cancel(accepted)
            raise

    def next_alert(self, name: str, timeout: float, stop: threading.Event) -> Any:
        """Return the oldest active alert that has come and has not been given out. No name means any."""
        deadline = time.monotonic() + timeout
        while True:
            with self._alerts_lock:
                if alert := next((one for one in self._alerts if name in ("", one.name)), None):
                    self._alerts.remove(alert)
                    return alert
            if not self._check(self._clients["watch"].service_is_ready, stop):
                raise NotReadyError(f"{self.name} went away")
            if time.monotonic() > deadline:
                raise TimedOutError(f"no alert came within {timeout:g} s")
            time.sleep(_TICK)

    def _on_alert(self, alert: Any) -> None:
        """An active watch is announced again when only its doubt changes, which is no new alert."""
        with self._alerts_lock:
            shown = (alert.evidence.id, alert.evidence.region) if alert.active else None
            if alert.active and shown != self._shown.get(alert.name):
                self._alerts.append(alert)
            self._shown[alert.name] = shown

    def _cancel(self, accepted: Any) -> None:
        done = threading.Event()

        def cancel(future: Any) -> None:
            future.result().cancel_goal_async().add_done_callback(lambda _: done.set())

        self._spinner.call(partial(accepted.add_done_callback, cancel))
        done.wait(1)

    def _send(self, send: Callable[[], Any], inbox: "queue.SimpleQueue[Any]") -> Any:
        def start() -> Any:
            future = send()
            future.add_done_callback(lambda done: inbox.put(done.result()))
            return future

        started: Future[Any] = self._spinner.call(start)
        return started.result()

    def _connect(self, ready: Callable[[], bool], stop: threading.Event) -> None:
        """Wait until exactly one node has the name. One that was killed stays in the graph for a while."""
        deadline = time.monotonic() + self._wait
        time.sleep(max(self._started + _DISCOVERY - time.monotonic(), 0))
        while True:
            present = self._check(ready, stop)
            count = count_nodes(self._node, self.name)
            if present and count <= 1:
                return
            if time.monotonic() > deadline:
                raise NotReadyError(self._why_not(count))
            time.sleep(_TICK)

    def _why_not(self, count: int) -> str:
        domain = f"ROS domain {self._spinner.context.get_domain_id()}"
        if count > 1:
            return (
                f"{count} nodes in {domain} are called {self.name}, and each would take the request; "
                "give each robot a namespace or a ROS_DOMAIN_ID of its own"
            )
        others = ", ".join(nodes_in_graph(self._node)) or "none"
        return (
            f"no node {self.name} answers in {domain} (nodes found: {others}); "
            "to reach one on another computer, see remote_access in docs/robot.md"
        )

    def _receive(
        self,
        inbox: "queue.SimpleQueue[Any]",
        ready: Callable[[], bool],
        deadline: float,
        stop: threading.Event,
    ) -> Any:
        while True:
            present = self._check(ready, stop)
            try:
                return inbox.get(timeout=_TICK)
            except queue.Empty:
                if not present:
                    raise NotReadyError(f"{self.name} went away before it replied") from None
                if time.monotonic() > deadline:
                    raise TimedOutError(f"{self.name} did not reply in time") from None

    def _check(self, ready: Callable[[], bool], stop: threading.Event) -> bool:
        if self._closed or stop.is_set():
            raise ShallowStreamError("the client is closed" if self._closed else "the request was cancelled")
        return ready()
