"""The SDK's own client, for tests that block."""

import base64
import json
import os
import sys
from contextlib import contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client


def command(*arguments, prelude=""):
    """Return how to start `shallowstream mcp`, after some Python of the test's own."""
    program = f"{prelude}\nfrom shallowstream_ros.cli.main import main\nmain()"
    return StdioServerParameters(
        command=sys.executable, args=["-c", program, "mcp", *map(str, arguments)], env=dict(os.environ)
    )


class Agent:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def start(self, tool, **arguments):
        return self.portal.start_task_soon(self.client.call_tool, tool, arguments)

    def call(self, tool, **arguments):
        """Return a result's JSON and its JPEGs."""
        result = self.start(tool, **arguments).result(120)
        assert not result.is_error, result.content
        plain = json.loads(result.content[0].text)
        images = [block for block in result.content if block.type == "image"]
        # Some clients read nothing else where there is structured content.
        assert result.structured_content == (None if images else plain)
        assert all(image.mime_type == "image/jpeg" for image in images)
        return plain, [base64.b64decode(image.data) for image in images]

    def refusal(self, tool, **arguments):
        result = self.start(tool, **arguments).result(120)
        assert result.is_error
        (block,) = result.content
        return block.text


@contextmanager
def connect(server, **options):
    if isinstance(server, StdioServerParameters):
        server = stdio_client(server)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, **options)) as client,
    ):
        yield Agent(portal, client)


@contextmanager
def connect_over_http(port, token):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=120, trust_env=False)
    with connect(streamable_http_client(f"http://127.0.0.1:{port}/mcp", http_client=http)) as agent:
        yield agent
