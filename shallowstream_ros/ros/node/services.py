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

from shallowstream_ros import action, msg, srv
from shallowstream_ros.errors import CancelledError, ShallowStreamError
from shallowstream_ros.printable import printable_lines
from shallowstream_ros.requests import MAX_TIMEOUT, MAX_TOKENS, Place, Watch
from shallowstream_ros.ros import from_ros, to_ros
from shallowstream_ros.ros.node.access import Access
from shallowstream_ros.ros.node.alerts import Alerts
from shallowstream_ros.ros.node.bridge import Bridge
from shallowstream_ros.ros.node.host import EngineHost
from shallowstream_ros.ros.node.markers import Markers
from shallowstream_ros.types import Alert, Answer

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
        group = ReentrantCallbackGroup()
        for kind, name, handler in [
            (srv.Query, "~/query", self._query),
            (srv.Search, "~/search", self._search),
            (srv.Find, "~/find", self._find),
            (srv.Place, "~/place", self._place),
            (srv.Forget, "~/forget", self._forget),
            (srv.Watch, "~/watch", self._watch),
        ]:
            node.create_service(
                kind, name, self._guarded(handler), qos_profile=REQUEST_QOS, callback_group=group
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

    async def update_watches(self, request: Watch) -> list[Alert]:
        watches = await self._run(partial(self._engine.require().watch, request))
        self._alerts.follow(watches)
        return list(watches)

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

    async def _run(self, work: Callable[[], Awaitable[Any]]) -> Any:
        return await self._bridge.wait(self._bridge.start(work))

    def _now_ns(self) -> int:
        return int(self._node.get_clock().now().nanoseconds)

    def _announce(self, answer: Answer) -> msg.Answer:
        message = to_ros.answer(answer, self._now_ns())
        self._timing.publish(message.timing)
        self._markers.show_answer(message.text, answer.evidence)
        return message

    async def _query(self, request: srv.Query.Request, reply: srv.Query.Response) -> None:
        query = from_ros.query(request)
        reply.answer = self._announce(await self._run(partial(self._engine.require().ask, query)))

    async def _search(self, request: srv.Search.Request, reply: srv.Search.Response) -> None:
        search = from_ros.search(request)
        result = await self._run(partial(self._engine.require().search, search))
        reply.found, reply.seen = bool(result.found), float(result.seen)
        reply.indexed_until = to_ros.time(result.indexed_until_ns)
        reply.evidence = [to_ros.evidence(item) for item in result.evidence]
        reply.timing = to_ros.timing(result.timing, self._now_ns())

    async def _find(self, request: srv.Find.Request, reply: srv.Find.Response) -> None:
        find = from_ros.find(request)
        result = await self._run(partial(self._engine.require().find, find))
        reply.indexed_until = to_ros.time(result.indexed_until_ns)
        reply.sightings = [to_ros.sighting(item) for item in result.sightings]
        reply.timing = to_ros.timing(result.timing, self._now_ns())
        self._markers.show_sightings(find.text, result.sightings)

    async def _place(self, request: srv.Place.Request, reply: srv.Place.Response) -> None:
        place, memory = from_ros.place(request), self._engine.require()
        if place.name:
            self._access.check_place(place, await self._run(partial(memory.place, Place())))
        places = await self._run(partial(memory.place, place))
        reply.places = [to_ros.named_place(place.name, place.pose, place.radius) for place in places]
        self._markers.show_places(places)

    async def _forget(self, request: srv.Forget.Request, reply: srv.Forget.Response) -> None:
        self._access.check_loss("forgetting")
        scope = from_ros.scope(request.scope)
        try:
            reply.removed = int(
                await self._run(partial(self._engine.require().forget, scope, request.everything))
            )
        finally:
            self._markers.clear()  # an answer that ended just before may have been drawn since
        # Forgetting everything takes the places and the watches too. A busy engine must not hide the success.
        with suppress(ShallowStreamError):
            await self.update_watches(Watch())
            self._markers.show_places(await self._run(partial(self._engine.require().place, Place())))

    async def _watch(self, request: srv.Watch.Request, reply: srv.Watch.Response) -> None:
        watch = from_ros.watch(request)
        if any(alert.name == watch.name for alert in await self.update_watches(Watch())):
            self._access.check_watch_change(watch)
        reply.watches = [to_ros.alert(item) for item in await self.update_watches(watch)]

    async def _ask(self, goal: Any, result: action.Ask.Result) -> None:
        def feed(stage: str, text: str) -> None:
            goal.publish_feedback(action.Ask.Feedback(stage=stage, text=text.replace("\0", "")))

        query = from_ros.query(goal.request)
        if goal.is_cancel_requested:
            raise CancelledError("the request was cancelled")
        key = bytes(goal.goal_id.uuid)
        self._goals[key] = self._bridge.start(partial(self._engine.require().ask, query, feed))
        try:
            result.answer = self._announce(await self._bridge.wait(self._goals[key]))
        finally:
            del self._goals[key]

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
