"""Runs the node until a signal: anyio on the main thread, rclpy on a second and the model on a third."""

import logging
import os
import socket
import sys
from collections.abc import Sequence
from contextlib import ExitStack

import anyio
import anyio.to_thread
from anyio.from_thread import BlockingPortal

from shallowstream_ros.engine import heap
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.ros.confinement import closed_environment, listening_on_loopback
from shallowstream_ros.ros.node.arguments import read_arguments
from shallowstream_ros.ros.node.bridge import Bridge
from shallowstream_ros.ros.node.host import EngineHost
from shallowstream_ros.ros.node.node import ShallowStreamNode
from shallowstream_ros.ros.spinner import Spinner

_STOP_WAIT = 3.0
"""Seconds for the engine to close. ros2 launch allows 5 before it turns to SIGTERM."""


async def serve(args: Sequence[str], stop: socket.socket) -> None:
    """Serve until `stop` is readable, then end the process. Bad arguments raise `InvalidError`."""
    heap.keep_large_buffers()
    # The model's thread gives up the GIL at every operation, and by default then waits up to 5 ms for it.
    sys.setswitchinterval(0.0005)
    running = anyio.CancelScope()

    def crash(error: Exception) -> None:
        logging.getLogger(__name__).error("the engine has crashed", exc_info=error)
        running.cancel()

    portal = BlockingPortal()
    arguments = read_arguments(args)
    with ExitStack() as confinement:
        if arguments.remote_access not in ("read", "write"):
            confinement.enter_context(closed_environment())
            confinement.enter_context(listening_on_loopback())
        try:
            spinner = Spinner(args)
        except RuntimeError as error:
            raise InvalidError(f"ROS cannot start: {' '.join(str(error).split())}") from None
        bridge = Bridge(portal, spinner.executor)
        engine = EngineHost(bridge, crash)
        node = ShallowStreamNode(spinner, bridge, engine, arguments)
    async with portal:
        spinner.start(node)
        spinner.send(node.autostart)
        with running:
            await anyio.wait_readable(stop)
        status = int(running.cancel_called)
        await anyio.to_thread.run_sync(spinner.call(node.stop).result)
        await bridge.drain()
        await anyio.to_thread.run_sync(engine.wait, _STOP_WAIT)
        await anyio.to_thread.run_sync(spinner.close)
        # Python takes seconds to unload torch, and aborts if a thread is still loading a model.
        # Nothing is lost: whatever was counted as indexed is on the disk.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
