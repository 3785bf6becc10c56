"""The MCP server, through which an agent uses a memory."""
