"""Serves the tools over standard input and output."""

import inspect
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, redirect_stdout
from typing import Any, TextIO

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import ValidationError

from shallowstream_ros.agents.replies import refusal
from shallowstream_ros.agents.tools import INSTRUCTIONS, Tools
from shallowstream_ros.backend import Backend
from shallowstream_ros.errors import ShallowStreamError


class Server(MCPServer[None]):
    """A refusal is a tool error of one line."""

    def __init__(self, backend: Backend, writes: bool = False) -> None:
        @asynccontextmanager
        async def connected(_: object) -> AsyncIterator[None]:
            with redirect_stdout(sys.stderr):
                yield

        super().__init__("shallowstream", instructions=INSTRUCTIONS, lifespan=connected, log_level="WARNING")
        self._arguments: dict[str, list[str]] = {}
        tools = Tools(backend)
        for tool in (
            tools.ask,
            tools.find,
            tools.things,
            tools.changes,
            tools.search,
            tools.get_frame,
            tools.list_places,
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
        try:
            return await super().call_tool(name, given, context)
        except ToolError as error:
            if isinstance(error.__cause__, ShallowStreamError):
                return refusal(str(error.__cause__))
            if isinstance(error.__cause__, ValidationError):
                first = error.__cause__.errors()[0]
                return refusal(f"{first['loc'][0]}: {first['msg']}")
            raise

    def serve(self, wire: TextIO) -> None:
        """Serve until standard input closes."""
        with wire, redirect_stdout(wire):
            self.run("stdio")


def take_standard_output() -> TextIO:
    """Return it for the protocol alone. Whatever a library prints goes to standard error from now on."""
    wire = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    return wire
