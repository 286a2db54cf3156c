"""Hooks around the real MCP server, driven by the SDK's client."""

import os

import anyio
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

from support import SKILLC


def test_hooks_enforce_a_run_driven_over_mcp(workspace, start_bound_agent):
    agent = start_bound_agent("view_file", session="earlier")
    agent.fields["session_id"] = "served"

    async def answer_question(context, request):
        return ElicitResult(action="accept", content={"choice": "Ship it"})

    async def drive_run(client):
        async def call_tool(tool, **arguments):
            name, arguments = f"mcp__skillc__reactive_{tool}", {"skill": "demo", **arguments}
            if agent.check_tool(name, **arguments) == "deny":
                return "deny"
            result = await client.call_tool(f"reactive_{tool}", arguments)
            content = [{"type": "text", "text": item.text} for item in result.content]
            return agent.send_event(
                "PostToolUse", tool_name=name, tool_input=arguments, tool_response=content
            )

        assert await call_tool("list_jobs") == "silent"
        assert agent.write() == "silent"
        await call_tool("invoke_skill")
        assert agent.write() == "deny"
        for _ in range(6):
            await call_tool("state")
        await call_tool("emit_signal", signal="DONE", payload={"ok": True})
        await call_tool("emit_signal", signal="SEEN")
        assert await call_tool("emit_signal", signal="USER_APPROVED") == "deny"
        assert await call_tool("respond_human", choice="Ship it") == "deny"
        assert await call_tool("respond_human") == "silent"
        assert agent.get_view()["state"] == "SHIPPED"
        assert agent.write() == "silent"

    async def connect_and_drive_run():
        server = StdioServerParameters(
            command=SKILLC, args=["mcp"], cwd=workspace.path, env=dict(os.environ)
        )
        async with Client(server, elicitation_callback=answer_question) as client:
            await drive_run(client)

    anyio.run(connect_and_drive_run)
