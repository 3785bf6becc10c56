"""The node's services and its action. Each hands its request to the engine and frees the executor."""

import os
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile

from shallowstream_ros import action, msg
from shallowstream_ros.errors import CancelledError, ShallowStreamError
from shallowstream_ros.printable import printable_lines
from shallowstream_ros.requests import (
    MAX_TIMEOUT,
    MAX_TOKENS,
    BaseRequest,
    Find,
    Forget,
    Place,
    Query,
    Reply,
    Search,
    Teach,
    Thin,
    Watch,
)
from shallowstream_ros.ros import from_ros, to_ros
from shallowstream_ros.ros.endpoints import ENDPOINTS
from shallowstream_ros.ros.node.access import Access
from shallowstream_ros.ros.node.alerts import Alerts
from shallowstream_ros.ros.node.bridge import Bridge
from shallowstream_ros.ros.node.host import EngineHost
from shallowstream_ros.ros.node.markers import Markers
from shallowstream_ros.ros.node.pictures import Pictures
from shallowstream_ros.types import Answer

REQUEST_QOS = QoSProfile(depth=512)
"""With ROS's default depth of 10, a flood would be lost in silence and not refused with BUSY."""
FEEDBACK_QOS = QoSProfile(depth=MAX_TOKENS)
_RESULT_KEPT = 60 + (int(MAX_TIMEOUT) if os.environ.get("ROS_DISTRO") == "humble" else 0)
"""Seconds for which the action keeps a result. Humble counts them from the goal's start, not from its end."""

Handler = Callable[[Any, Any], Awaitable[None]]


class Services:
    """Every request gets a reply with a status, whatever goes wrong."""

    def __init__(
        self, node: Node, bridge: Bridge, engine: EngineHost, alerts: Alerts, markers: Markers, access: Access
    ) -> None:
        self._node = node
        self._bridge = bridge
        self._engine = engine
        self._alerts = alerts
        self._markers = markers
        self._access = access
        self._goals: dict[bytes, Future[Answer]] = {}
        self._timing = node.create_publisher(msg.Timing, "~/timing", 10)
        self._pictures = Pictures(node)
        group = ReentrantCallbackGroup()
        for kind, endpoint in ENDPOINTS.items():
            serve = self._guarded(partial(self._serve, kind))
            node.create_service(
                endpoint.service, f"~/{endpoint.name}", serve, qos_profile=REQUEST_QOS, callback_group=group
            )
        self._action = ActionServer(
            node,
            action.Ask,
            "~/ask",
            self._execute,
            cancel_callback=self._cancel,
            callback_group=group,
            goal_service_qos_profile=REQUEST_QOS,
            result_service_qos_profile=REQUEST_QOS,
            cancel_service_qos_profile=REQUEST_QOS,
            feedback_pub_qos_profile=FEEDBACK_QOS,
            result_timeout=_RESULT_KEPT,
        )

    def close(self) -> None:
        self._action.destroy()

    async def announce_watches(self) -> None:
        self._alerts.follow(await self._call(Watch()))

    async def draw_places(self) -> None:
        self._markers.show_places(await self._call(Place()))

    def _guarded(self, handler: Handler) -> Callable[[Any, Any], Awaitable[Any]]:
        async def serve(request: Any, reply: Any) -> Any:
            try:
                await handler(request, reply)
            except ShallowStreamError as error:
                reply.status = to_ros.status(error)
            except Exception as error:
                self._node.get_logger().error(printable_lines(traceback.format_exc()))
                reply.status = to_ros.status(ShallowStreamError(f"{type(error).__name__}: {error}"))
            return reply

        return serve

    async def _call(self, request: BaseRequest[Reply]) -> Reply:
        return await self._bridge.wait(self._bridge.start(partial(self._engine.require().call, request)))

    async def _serve(self, kind: type[BaseRequest[Any]], message: Any, response: Any) -> None:
        request = from_ros.read(message, kind)
        await self._check_access(request)
        try:
            reply = await self._call(self._pictures.with_images(request))
        finally:
            if isinstance(request, Forget):  # one that fails may have erased a part
                await self._redraw()
        self._respond(request, reply, response)

    async def _ask(self, goal: Any, result: action.Ask.Result) -> None:
        def feed(stage: str, text: str) -> None:
            goal.publish_feedback(action.Ask.Feedback(stage=stage, text=text.replace("\0", "")))

        query = from_ros.read(goal.request, Query)
        if goal.is_cancel_requested:
            raise CancelledError("the request was cancelled")
        key = bytes(goal.goal_id.uuid)
        ask = partial(self._engine.require().call, self._pictures.with_images(query), feed)
        self._goals[key] = self._bridge.start(ask)
        try:
            self._respond(query, await self._bridge.wait(self._goals[key]), result)
        finally:
            del self._goals[key]

    async def _check_access(self, request: BaseRequest[Any]) -> None:
        match request:
            case Forget():
                self._access.check_loss("forgetting")
            case Thin():
                self._access.check_loss("thinning")
            case Place() if request.name:
                self._access.check_place(request, await self._call(Place()))
            case Teach():
                self._access.check_lesson(request)
            case Watch() if any(alert.name == request.name for alert in await self._call(Watch())):
                self._access.check_watch_change(request)

    def _respond(self, request: BaseRequest[Any], reply: Any, response: Any) -> None:
        """Fill in the response, and show the reply on the topics."""
        to_ros.fill_reply(response, self._pictures.show(request, reply), ENDPOINTS[type(request)])
        now = self._node.get_clock().now().to_msg()
        match request:
            case Query():
                response.answer.timing.header.stamp = now
                self._timing.publish(response.answer.timing)
                self._markers.show_answer(response.answer.text, reply.evidence, reply.sightings)
            case Find():
                response.timing.header.stamp = now
                self._markers.show_sightings(request.text, reply.sightings)
            case Search():
                response.timing.header.stamp = now
            case Place():
                self._markers.show_places(reply)
            case Watch():
                self._alerts.follow(reply)

    async def _redraw(self) -> None:
        """Forgetting everything takes the places and the watches too."""
        self._markers.clear()  # an answer that ended just before may have been drawn since
        with suppress(ShallowStreamError):  # a busy engine must not hide how the forgetting went
            await self.announce_watches()
            await self.draw_places()

    async def _execute(self, goal: Any) -> action.Ask.Result:
        """Every goal is accepted, since a rejection could not say why."""
        result = await self._guarded(self._ask)(goal, action.Ask.Result())
        if result.status.code == msg.Status.OK:
            goal.succeed()
        elif goal.is_cancel_requested:
            goal.canceled()
        else:
            goal.abort()
        return result

    def _cancel(self, goal: Any) -> CancelResponse:
        if job := self._goals.get(bytes(goal.goal_id.uuid)):
            job.cancel()
        return CancelResponse.ACCEPT
