"""Starting an MCP server as a harness would."""

import logging
import os
from pathlib import Path
from typing import IO, TextIO, cast

import anyio
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client


def probe_server(
    program: str, arguments: list[str], directory: Path, stderr: IO[str], timeout_seconds: float
) -> bool:
    """Return whether `program` starts in `directory` and lists skillc's tools in time."""

    async def has_state_tool() -> bool:
        server = StdioServerParameters(
            command=program, args=arguments, cwd=directory, env=dict(os.environ)
        )
        with anyio.fail_after(timeout_seconds):
            async with Client(stdio_client(server, cast(TextIO, stderr))) as client:
                listing = await client.list_tools()
                return any(tool.name == "reactive_state" for tool in listing.tools)

    # The SDK logs a traceback for each output line that is not a protocol message.
    logging.disable()
    try:
        return anyio.run(has_state_tool)
    except Exception:  # The SDK raises nested exception groups, and any failure means no.
        return False
