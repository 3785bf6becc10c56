"""Turns results and refusals into what a tool returns."""

import base64
import json
from collections.abc import Sequence
from typing import Any

from mcp.types import CallToolResult, ContentBlock, ImageContent, TextContent

from shallowstream_ros.serialising import to_json
from shallowstream_ros.types import Evidence

MAX_IMAGES = 16


def reply(result: Any, frames: Sequence[Evidence] = ()) -> CallToolResult:
    """Give a result as JSON, and then each frame's picture after a line that names it.

    Several clients drop all other content where there is structured content, so pictures come without that.
    """
    plain = to_json(result)
    content: list[ContentBlock] = [TextContent(text=json.dumps(plain, ensure_ascii=False))]
    for evidence in frames[:MAX_IMAGES]:
        if evidence.image:
            name = f"Frame {evidence.id}" if evidence.id else "The live view"
            content.append(TextContent(text=f"{name}, from {evidence.camera}:"))
            content.append(
                ImageContent(data=base64.b64encode(evidence.image).decode(), mime_type="image/jpeg")
            )
    return CallToolResult(content=content, structured_content=None if content[1:] else plain)


def refusal(cause: str) -> CallToolResult:
    return CallToolResult(content=[TextContent(text=" ".join(cause.splitlines()))], is_error=True)
