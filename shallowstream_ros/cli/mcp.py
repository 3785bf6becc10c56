"""shallowstream mcp"""

import signal
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from shallowstream_ros.cli.access import remote_access_option
from shallowstream_ros.cli.options import READING, needing_ros, settings_options, shards_options
from shallowstream_ros.errors import ShallowStreamError
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.fleet import require_readable

if TYPE_CHECKING:
    from shallowstream_ros.index.shard import Shards


@click.command("mcp")
@click.argument("memory_dir", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.option(
    "--node", metavar="NAME", help="The running node to use in place of DIR. Default: shallowstream."
)
@click.option("--allow-writes", is_flag=True, help="Add the tools that set watches and name places.")
@remote_access_option
@shards_options
@settings_options(*READING, "max_evidence", "max_tokens", "timeout", "answerer_url", "answerer_model")
def command(
    memory_dir: Path | None,
    node: str | None,
    allow_writes: bool,
    remote_access: str,
    shards: "Shards | None",
    settings: Settings,
) -> None:
    """Serve a memory folder, or the running node, to an agent over MCP.

    The agent's client starts this command, and talks to it on standard input and output.
    """
    if memory_dir and node is not None:
        raise click.UsageError("give DIR or --node, not both")
    if memory_dir:
        require_readable(memory_dir.expanduser())
    elif shards or settings.model_dump() != Settings().model_dump():
        raise click.UsageError("the running node is used as it is, so engine settings need a DIR")
    try:
        from shallowstream_ros.agents.backends import Folder
        from shallowstream_ros.agents.server import serve
    except ImportError as error:
        raise ShallowStreamError(
            f"mcp needs version 2 of the MCP SDK ({error}); "
            f"install it with: {sys.executable} -m pip install 'mcp>=2,<3'"
        ) from None

    # Nothing is written, and the SDK's reader would hold a signal's exception up until the next line.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    if memory_dir:
        serve(
            partial(Folder, settings.replace(memory_dir=str(memory_dir)), allow_writes, shards), allow_writes
        )
        return
    with needing_ros("mcp without DIR"):
        from shallowstream_ros.ros.client import AsyncClient
        from shallowstream_ros.ros.confinement import reaching

    with reaching(remote_access):
        serve(partial(AsyncClient, node or "shallowstream"), allow_writes)
