"""Offers the tools, over standard input and output or over HTTP."""

import asyncio
import inspect
import os
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, redirect_stdout
from typing import Any, TextIO

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import ToolAnnotations
from pydantic import ValidationError
from starlette.applications import Starlette

from shallowstream_ros.agents.replies import refusal
from shallowstream_ros.agents.tools import INSTRUCTIONS, Tools
from shallowstream_ros.backend import Backend
from shallowstream_ros.errors import ShallowStreamError

_PROGRESS = 2.0  # seconds


class Server(MCPServer[None]):
    """A refusal is a tool error of one line."""

    def __init__(self, backend: Backend, writes: bool = False) -> None:
        @asynccontextmanager
        async def connected(_: object) -> AsyncIterator[None]:
            with redirect_stdout(sys.stderr) if self._is_on_stdio else nullcontext():
                yield

        super().__init__("shallowstream", instructions=INSTRUCTIONS, lifespan=connected, log_level="WARNING")
        self._is_on_stdio = False
        self._arguments: dict[str, list[str]] = {}
        tools = Tools(backend)
        for tool in (
            tools.ask,
            tools.find,
            tools.things,
            tools.changes,
            tools.search,
            tools.get_frame,
            tools.list_cameras,
            tools.list_places,
            tools.list_rounds,
            tools.wait_until_indexed,
            tools.next_alert,
        ):
            self._offer(tool, ToolAnnotations(read_only_hint=True, open_world_hint=False))
        writing = ToolAnnotations(read_only_hint=False, idempotent_hint=True, open_world_hint=False)
        if writes:
            self._offer(tools.place, writing)
            self._offer(tools.watch, writing)
            self._offer(tools.teach, writing)

    def _offer(self, tool: Callable[..., Any], annotations: ToolAnnotations) -> None:
        self.add_tool(tool, description=inspect.getdoc(tool), annotations=annotations)
        self._arguments[tool.__name__] = list(inspect.signature(tool).parameters)

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        # The SDK passes over an unknown argument, so a misspelt limit would search everything.
        known = self._arguments.get(name)
        if known is not None and (unknown := sorted(arguments.keys() - known)):
            return refusal(f"{name} has no argument '{unknown[0]}'; it takes {', '.join(known) or 'none'}")
        given = {key: value for key, value in arguments.items() if value is not None}
        reporting = asyncio.create_task(_report_progress(context))
        try:
            return await super().call_tool(name, given, context)
        except ToolError as error:
            if isinstance(error.__cause__, ShallowStreamError):
                return refusal(str(error.__cause__))
            if isinstance(error.__cause__, ValidationError):
                first = error.__cause__.errors()[0]
                return refusal(f"{first['loc'][0]}: {first['msg']}")
            raise
        finally:
            reporting.cancel()

    def over_http(self, most_bytes: int) -> Starlette:
        """Return an app that serves /mcp. Its caller checks the token and the host, and runs its lifespan."""
        unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        return self.streamable_http_app(transport_security=unchecked, max_request_body_size=most_bytes)

    def serve(self, wire: TextIO) -> None:
        """Serve until standard input closes."""
        self._is_on_stdio = True
        with wire, redirect_stdout(wire):
            self.run("stdio")


async def _report_progress(context: Any) -> None:
    """Tell a client that has asked for it how long a call has run, so that it does not give up."""
    start = time.monotonic()
    while context:
        await asyncio.sleep(_PROGRESS)
        seconds = time.monotonic() - start
        await context.report_progress(seconds, message=f"Working, for {seconds:.0f} s so far")


def take_standard_output() -> TextIO:
    """Return it for the protocol alone. Whatever a library prints goes to standard error from now on."""
    wire = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    return wire
