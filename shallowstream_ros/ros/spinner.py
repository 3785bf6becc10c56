"""An rclpy context and executor on a thread of their own."""

import threading
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

import rclpy
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from shallowstream_ros.printable import printable_lines

T = TypeVar("T")


class Spinner:
    """Spins one node. It leaves signals and rclpy's global context to the program around it.

    rclpy's entities are not safe to make or destroy while another thread spins them, so once
    `start` has been called that work goes through `call`.
    """

    def __init__(self, args: Sequence[str] = ()) -> None:
        self.context = Context()
        rclpy.init(args=list(args), context=self.context, signal_handler_options=SignalHandlerOptions.NO)
        self.executor = SingleThreadedExecutor(context=self.context)
        self._calls: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._node: Node | None = None
        self.on_fault: Callable[[Exception], None] = _log
        """Is told when a callback has raised."""
        self._stopping = False
        self._thread = threading.Thread(target=self._spin, name="ros", daemon=True)

    def start(self, node: Node) -> None:
        self._node = node
        self.executor.add_node(node)
        self._thread.start()

    def call(self, function: Callable[[], T]) -> "Future[T]":
        """Run a function on the spinning thread, after those given earlier."""
        future: Future[T] = Future()
        self._calls.append((function, future))
        # The executor runs its own tasks newest first on some distributions, hence the queue.
        self.executor.create_task(self._run_calls)
        return future

    def send(self, function: Callable[[], object]) -> None:
        """Like `call`, where no one waits for the result, so a failure goes to `on_fault`."""

        def check(done: "Future[object]") -> None:
            if isinstance(error := done.exception(), Exception):
                self.on_fault(error)

        self.call(function).add_done_callback(check)

    def close(self) -> None:
        if self._stopping:
            return
        if self._node is not None:
            self.call(self._stop)
            self._thread.join()
            self._node.destroy_node()
        self._stopping = True
        self.executor.shutdown()
        self.context.try_shutdown()

    def _stop(self) -> None:
        self._stopping = True

    def _run_calls(self) -> None:
        while self._calls:
            function, future = self._calls.popleft()
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)

    def _spin(self) -> None:
        while not self._stopping:
            try:
                self.executor.spin_once()
            except Exception as error:
                # One failed callback, such as a reply to a caller that has left, must not end the node.
                self.on_fault(error)


def _log(error: Exception) -> None:
    get_logger("shallowstream").error(printable_lines("".join(traceback.format_exception(error))))
