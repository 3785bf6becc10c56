"""Turns results and refusals into what a tool returns."""

import base64
import json
from datetime import datetime, timezone
from typing import Any

from mcp.types import CallToolResult, ContentBlock, ImageContent, TextContent

from shallowstream_ros.serialising import to_json
from shallowstream_ros.types import SECOND, WALL_CLOCK_NS, Answer, Evidence, SearchResult

MAX_IMAGES = 16
# A node's messages lack the first three, and both back ends reply alike. The rest repeat other fields.
_LEFT_OUT = ("offset", "event", "rotation", "image", "has_pose", "position")


def reply(result: Answer | SearchResult) -> CallToolResult:
    """Give the result as JSON, and then each picture after a line that names it."""
    plain = to_json(result)
    del plain["timing"]
    plain["evidence"] = [_describe(evidence) for evidence in result.evidence]
    content: list[ContentBlock] = [TextContent(text=json.dumps(plain, ensure_ascii=False))]
    for evidence in result.evidence[:MAX_IMAGES]:
        if evidence.image:
            name = f"Frame {evidence.id}" if evidence.id else "The live view"
            content.append(TextContent(text=f"{name}, from {evidence.camera}:"))
            content.append(
                ImageContent(data=base64.b64encode(evidence.image).decode(), mime_type="image/jpeg")
            )
    return CallToolResult(content=content, structured_content=plain)


def refusal(cause: str) -> CallToolResult:
    return CallToolResult(content=[TextContent(text=" ".join(cause.splitlines()))], is_error=True)


def _describe(evidence: Evidence) -> dict[str, Any]:
    plain = {name: value for name, value in to_json(evidence).items() if name not in _LEFT_OUT}
    plain["score"] = round(evidence.score, 3)
    if evidence.stamp_ns >= WALL_CLOCK_NS:
        plain["time"] = datetime.fromtimestamp(evidence.stamp_ns // SECOND, timezone.utc).isoformat()
    return plain
