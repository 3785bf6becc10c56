"""The node's process. It imports little at first, so that it can take signals and explain a failed import."""

import importlib.util
import logging
import signal
import socket
import sys

from shallowstream_ros.errors import ShallowStreamError
from shallowstream_ros.printable import printable, printable_lines

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _Printable(logging.Formatter):
    """Names of frames and sources come from other programs, and may hold escape sequences."""

    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))


def main() -> int:
    """Run the node. It returns, with status 1, only if the node cannot start."""
    # A signal only makes `stop` readable, so an early or a second one, as ros2 launch sends, does no harm.
    stop, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)
    try:
        for name in ("torch", "transformers"):
            if importlib.util.find_spec(name) is None:
                raise ImportError(f"No module named '{name}'")
        import anyio

        from shallowstream_ros.ros.node.serve import serve
    except ImportError as error:
        reason = str(error).partition("\n")[0]
        print(
            f"shallowstream: {sys.executable} cannot start the node: {reason}. Source ROS and "
            "the workspace, and run `./run install` in the checkout or activate your own environment.",
            file=sys.stderr,
        )
        return 1
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable())
    logging.basicConfig(handlers=[handler])
    try:
        anyio.run(serve, sys.argv, stop)
    except ShallowStreamError as error:
        print(printable(f"shallowstream: {error}"), file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
