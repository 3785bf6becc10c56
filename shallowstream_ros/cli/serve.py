"""shallowstream serve"""

import ipaddress
import os
import secrets
import socket
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

import click

from shallowstream_ros.backend import Backend
from shallowstream_ros.cli.access import remote_access_option
from shallowstream_ros.cli.backend import node_option, open_backend
from shallowstream_ros.cli.options import ANSWERING, READING, settings_options, shards_options
from shallowstream_ros.cli.output import echo
from shallowstream_ros.errors import InvalidError, ShallowStreamError
from shallowstream_ros.requests import Rounds
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.fleet import require_readable

if TYPE_CHECKING:
    from shallowstream_ros.agents.server import Server
    from shallowstream_ros.index.shard import Shards

TOKEN_VARIABLE = "SHALLOWSTREAM_TOKEN"

_SHORTEST_TOKEN = 16
_LAST_REQUESTS = 2  # seconds for which they may go on, once it is told to stop


@click.command("serve")
@click.argument("folder", metavar="[DIR]", required=False)
@node_option
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8470, help="Default: 8470. 0 takes a free one."
)
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="To listen on. Default: 127.0.0.1.")
@click.option("--allow-host", "names", multiple=True, metavar="NAME", help="A name that it may be called by.")
@click.option("--read-only", is_flag=True, help="Let nothing be named, taught or watched for.")
@click.option(
    "--map",
    "maps",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A Nav2 map's YAML file, to draw over.",
)
@remote_access_option
@shards_options
@settings_options(*READING, *ANSWERING)
def command(
    folder: str | None,
    node: str | None,
    port: int,
    host: str,
    names: tuple[str, ...],
    read_only: bool,
    maps: tuple[Path, ...],
    remote_access: str,
    shards: "Shards | None",
    settings: Settings,
) -> None:
    """Serve a page on a memory folder, a fleet, or else the running node, with an HTTP API and MCP.

    Each start makes a new token, unless SHALLOWSTREAM_TOKEN is set.
    """
    import uvicorn

    from shallowstream_ros.web.app import Site, make_app
    from shallowstream_ros.web.floor_plans import read_floor_plan
    from shallowstream_ros.web.guard import Guard

    if folder is not None and node is not None:
        raise click.UsageError("give DIR or --node, not both")
    if folder is not None:
        require_readable(Path(folder).expanduser())
    node = node or "shallowstream"
    title = node if folder is None else Path(folder).expanduser().resolve().name
    title = title.encode(errors="replace").decode()
    site = Site(title, _token(), read_only, [read_floor_plan(path.expanduser()) for path in maps])
    with (
        _listening(host, port) as listener,
        open_backend(folder, node, remote_access, settings, shards, not read_only) as backend,
    ):
        threading.Thread(target=_warm_up, args=[backend], name="loading", daemon=True).start()
        mcp = _mcp(backend, not read_only)
        is_open = not ipaddress.ip_address(listener.getsockname()[0]).is_loopback
        app = Guard(make_app(backend, site, mcp), site.token, [host, *names], any_address=is_open)
        _announce(listener, site.token, is_open, has_mcp=mcp is not None)
        # Its log of requests would hold the token.
        config = uvicorn.Config(
            app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=_LAST_REQUESTS
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _warm_up(backend: Backend) -> None:
    """Have the models loaded and the rounds found before a view needs them. A failure shows on the page."""
    with suppress(ShallowStreamError):
        backend.call(Rounds())


def _token() -> str:
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or secrets.token_urlsafe(24)
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        raise InvalidError(f"{TOKEN_VARIABLE} must have at least {_SHORTEST_TOKEN} characters, all ASCII")
    return token


def _listening(host: str, port: int) -> socket.socket:
    if not host:  # which would mean every address
        raise InvalidError("--host is empty")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InvalidError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # asyncio sets this only on sockets of its own making. Without it each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _mcp(backend: Backend, writes: bool) -> "Server | None":
    try:
        from shallowstream_ros.agents.server import Server
    except ImportError:
        return None
    return Server(backend, writes)


def _announce(listener: socket.socket, token: str, is_open: bool, has_mcp: bool) -> None:
    host, port = listener.getsockname()[:2]
    is_everywhere = ipaddress.ip_address(host).is_unspecified
    shown = "127.0.0.1" if is_everywhere else f"[{host}]" if ":" in host else host
    echo(f"Open http://{shown}:{port}/?{urlencode({'token': token})}")
    if has_mcp:
        echo(f"MCP is at http://{shown}:{port}/mcp, with that token as its bearer.")
    else:
        echo("MCP is not served, since the extra `mcp` is not installed.")
    if is_open:
        echo("Other computers can reach it, and the token and the pictures travel unencrypted.", err=True)
