"""A synchronous wrapper around the SDK's client, connected to `skillc mcp` over stdio."""

import json
import os
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from support import SKILLC


class Agent:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def call(self, tool, expects_error=False, **arguments):
        """Call `reactive_TOOL`, assert that `is_error` equals `expects_error`, and return its JSON."""
        result = self.portal.call(self.client.call_tool, f"reactive_{tool}", arguments)
        (item,) = result.content
        assert bool(result.is_error) == expects_error, item.text
        return json.loads(item.text)


@contextmanager
def connect(workspace, **client_options):
    server = StdioServerParameters(
        command=SKILLC, args=["mcp"], cwd=workspace.path, env=dict(os.environ)
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, **client_options)) as client,
    ):
        yield Agent(portal, client)
