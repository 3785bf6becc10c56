"""The managed node: what each lifecycle transition does, and its timers."""

import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import SetParametersResult
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from shallowstream_ros import msg
from shallowstream_ros.engine.live import LiveMemory
from shallowstream_ros.errors import InvalidError, ShallowStreamError
from shallowstream_ros.printable import printable, printable_lines
from shallowstream_ros.ros import to_ros
from shallowstream_ros.ros.node.access import Access
from shallowstream_ros.ros.node.alerts import Alerts
from shallowstream_ros.ros.node.arguments import NODE_NAME, Arguments
from shallowstream_ros.ros.node.bridge import Bridge
from shallowstream_ros.ros.node.clock import times_ns
from shallowstream_ros.ros.node.diagnostics import Diagnostics
from shallowstream_ros.ros.node.host import EngineHost
from shallowstream_ros.ros.node.markers import MAX_MEMORIES, MAX_THINGS, Markers
from shallowstream_ros.ros.node.parameters import Parameters, widen
from shallowstream_ros.ros.node.services import Services
from shallowstream_ros.ros.node.subscriptions import Subscriptions, check_topics
from shallowstream_ros.ros.spinner import Spinner
from shallowstream_ros.settings import Settings
from shallowstream_ros.types import Alert, Change

_CLEANUP_WAIT = 3.0
_CHANGES_KEPT = 100  # for a subscriber that is slow; a late one gets none, and calls ~/changes


class ShallowStreamNode(LifecycleNode):  # type: ignore[misc]
    """Configuring loads the model, activating starts indexing, and cleaning up frees the model.

    Questions are answered while inactive too. Every method runs on the executor's thread.
    """

    def __init__(self, spinner: Spinner, bridge: Bridge, engine: EngineHost, arguments: Arguments) -> None:
        super().__init__(NODE_NAME, context=spinner.context)
        self._spinner = spinner
        spinner.on_fault = self._on_fault
        self._bridge = bridge
        self._engine = engine
        self._inputs: Subscriptions | None = None
        self._watches_announced = False
        self._config = Parameters(self, self._on_settings)
        check_topics(self, self._config.settings)
        if self._config.settings.remote_access != arguments.remote_access:
            raise InvalidError("remote_access could not be read before ROS started, so it does not hold")
        self._access = Access(self, self._config.settings)
        unused = [
            f"{file} has no section for {self.get_fully_qualified_name()}, so it sets nothing"
            for file in arguments.unused_files
        ]
        self._diagnostics = Diagnostics(self, [*unused, *self._config.complaints])
        self._alerts = Alerts(self)
        self._changed = self.create_publisher(msg.Change, "~/changed", _CHANGES_KEPT)
        self._markers = Markers(self)
        self._requests = Services(self, bridge, engine, self._alerts, self._markers, self._access)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = partial(self._change_state_or_refuse, service.callback)
        # A steady clock, so that the node goes on while simulated time stands still.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        for period, callback in [(0.1, self._poll_graph), (1.0, self._report), (1.0, self._refresh)]:
            self.create_timer(period, callback, MutuallyExclusiveCallbackGroup(), steady)

    def autostart(self) -> None:
        if self._config.settings.autostart:
            self.trigger_configure()
            self.trigger_activate()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._watches_announced = False
        memory = LiveMemory(self._named(self._config.settings), partial(times_ns, self))
        memory.shared.on_alert, memory.shared.on_forget = self._on_alert, self._on_forget
        memory.shared.on_change = self._on_change
        self._engine.start(memory)
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        memory = self._engine.require()
        self._inputs = Subscriptions(self, self._config.settings, memory.offer)
        memory.resume()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._unsubscribe()
        self._engine.require().pause()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._release()
        self._engine.wait(_CLEANUP_WAIT)
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def stop(self) -> None:
        """Make ready for the process to end."""
        for timer in self.timers:
            timer.cancel()
        self._release()

    def _release(self) -> None:
        """Stop taking frames, cancel the requests in hand, and begin freeing the model."""
        self._unsubscribe()
        self._engine.stop()

    def destroy_node(self) -> None:
        self._requests.close()
        super().destroy_node()
        # rclpy leaves this, which keeps the name in the graph for 20 s, as a namesake of the next node.
        self._state_machine.destroy_when_not_in_use()

    def set_parameters_atomically(self, parameter_list: list[Parameter]) -> SetParametersResult:
        # rclpy's parameter services all come through here, and Humble has no pre-set callback.
        return super().set_parameters_atomically([widen(parameter) for parameter in parameter_list])

    def _change_state_or_refuse(self, change: Callable[[Any, Any], Any], request: Any, reply: Any) -> Any:
        """rclpy raises on a transition that the state does not have, which leaves the caller waiting."""
        try:
            self._access.check_transition(request.transition)
            return change(request, reply)
        except (InvalidError, RuntimeError) as error:
            self.get_logger().warning(printable(str(error)))  # the reply has no room for a reason
            reply.success = False
            return reply

    def _unsubscribe(self) -> None:
        if self._inputs is not None:
            self._inputs.close()
        self._inputs = None

    def _on_settings(self, settings: Settings) -> None:
        memory = self._engine.memory
        self._access.check_settings(
            self._config.settings, settings, memory.health().memory if memory else None
        )
        if memory is not None:
            memory.update(self._named(settings))

    def _named(self, settings: Settings) -> Settings:
        return settings.replace(source=settings.source or self.get_namespace().strip("/"))

    def _on_alert(self, alert: Alert) -> None:
        """This and the next two alone are called from the model's thread."""
        self._spinner.send(partial(self._alerts.publish, alert))

    def _on_change(self, change: Change) -> None:
        self._spinner.send(partial(self._changed.publish, to_ros.fill(msg.Change(), change)))

    def _on_forget(self, alerts: list[Alert]) -> None:
        self._spinner.send(partial(self._alerts.replace, alerts))
        self._spinner.send(self._markers.clear)

    def _on_fault(self, error: Exception) -> None:
        if self._engine.memory is not None:
            self._engine.memory.shared.faults.note("a ROS callback", error)
        else:
            self.get_logger().error(printable_lines("".join(traceback.format_exception(error))))

    def _poll_graph(self) -> None:
        if self._inputs is not None:
            self._inputs.poll()

    def _report(self) -> None:
        memory = self._engine.memory
        self._diagnostics.publish(self._config.settings, memory.health() if memory else None, self._inputs)
        self._alerts.tidy()

    async def _refresh(self) -> None:
        """Announce the stored watches once the memory is open, and redraw it when it has changed."""
        memory = self._engine.memory
        if memory is None or (health := memory.health()).state != "ready":
            return
        with suppress(ShallowStreamError):  # Busy, or being cleaned up: the next call tries again.
            if not self._watches_announced:
                await self._requests.announce_watches()
                self._watches_announced = True
            if self._markers.due(health.memory):
                # Each is drawn as soon as it has been read, so that no forgetting comes in between.
                placed = self._bridge.start(partial(memory.placed_things, MAX_THINGS))
                self._markers.show_inventory(await self._bridge.wait(placed))
                posed = await self._bridge.wait(self._bridge.start(partial(memory.posed, MAX_MEMORIES)))
                self._markers.show_memories(posed, health.memory)
                await self._requests.draw_places()
