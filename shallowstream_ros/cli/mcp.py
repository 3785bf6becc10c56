"""shallowstream mcp"""

import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

import click

from shallowstream_ros.cli.access import remote_access_option
from shallowstream_ros.cli.backend import node_option, open_backend
from shallowstream_ros.cli.options import ANSWERING, READING, settings_options, shards_options
from shallowstream_ros.engine.folder_backend import FolderBackend
from shallowstream_ros.errors import ShallowStreamError
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.fleet import require_readable

if TYPE_CHECKING:
    from shallowstream_ros.index.shard import Shards


@click.command("mcp")
@click.argument("folder", metavar="[DIR]", required=False)
@node_option
@click.option(
    "--allow-writes", is_flag=True, help="Add the tools that set watches, name places and teach things."
)
@remote_access_option
@shards_options
@settings_options(*READING, *ANSWERING)
def command(
    folder: str | None,
    node: str | None,
    allow_writes: bool,
    remote_access: str,
    shards: "Shards | None",
    settings: Settings,
) -> None:
    """Serve a memory folder, or else the running node, to an agent over MCP.

    The agent's client starts this command, and talks to it on standard input and output.
    """
    if folder is not None and node is not None:
        raise click.UsageError("give DIR or --node, not both")
    if folder is not None:
        require_readable(Path(folder).expanduser())
    try:
        from shallowstream_ros.agents.server import Server, take_standard_output
    except ImportError as error:
        raise ShallowStreamError(
            f"mcp needs version 2 of the MCP SDK ({error}); "
            f"install it with: {sys.executable} -m pip install 'mcp>=2,<3'"
        ) from None

    with ExitStack() as resources:

        def leave(number: int, frame: FrameType | None) -> None:
            """An exception would not do: the SDK's reader holds it up until the next line of input."""
            resources.close()
            os._exit(128 + number)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, leave)
        wire = take_standard_output()
        backend = resources.enter_context(
            open_backend(folder, node or "shallowstream", remote_access, settings, shards, allow_writes)
        )
        if isinstance(backend, FolderBackend):
            backend.start_loading()
        Server(backend, allow_writes).serve(wire)
