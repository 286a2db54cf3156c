"""The server: its tools, how they are listed, and how their errors are reported."""

from collections.abc import Callable
from functools import wraps
from itertools import count
from typing import Any

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, InputRequiredResult, TextContent, Tool, ToolAnnotations
from pydantic import ValidationError

from skillrt import VERSION
from skillrt.base.cancellation import CancellationToken, current_token
from skillrt.base.errors import SkillError

from ..base.errors import to_skill_error
from ..base.json_output import format_json
from ..harnesses.catalog import SERVER_NAME
from .elicitation import create_respond_tool
from .session import Session
from .tools import Tools

PROGRESS_INTERVAL_SECONDS = 1
READ_ONLY = ToolAnnotations(read_only_hint=True)
# These only append to a run's log, but a gate's command or judge may reach beyond the workspace.
RUNS_GATES = ToolAnnotations(read_only_hint=False, destructive_hint=False)
ENDS_RUN = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)
TOOL_ANNOTATIONS = {
    "invoke_skill": RUNS_GATES,
    "state": RUNS_GATES,
    "emit_signal": RUNS_GATES,
    "switch_job": ToolAnnotations(
        read_only_hint=False, destructive_hint=False, idempotent_hint=True, open_world_hint=False
    ),
    "archive_job": ENDS_RUN,
    "reset": ENDS_RUN,
    "context_prepare": RUNS_GATES,
    "capabilities": READ_ONLY,
    "bootloader": READ_ONLY,
    "inspect": READ_ONLY,
    "query_events": READ_ONLY,
    "list_skills": READ_ONLY,
    "list_jobs": READ_ONLY,
    "context_route": READ_ONLY,
    "respond_human": RUNS_GATES,
}
# Reactive Skills arguments that have no effect here. Paths are always relative.
IGNORED_ARGUMENTS = {"receipt_paths", "state_hints"}


def _simplify_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Return `schema` without its default and its null alternative, to save tokens."""
    if "anyOf" in schema:
        schema = schema["anyOf"][0]
    simplified = {k: v for k, v in schema.items() if k != "default"}
    if "items" in schema:
        simplified["items"] = _simplify_schema(schema["items"])
    return simplified


def _convert_error(error: ToolError) -> SkillError:
    cause = error.__cause__
    if isinstance(cause, ValidationError):
        messages = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in cause.errors())
        return SkillError("; ".join(messages))
    if isinstance(cause, Exception) and not isinstance(cause, ToolError):
        return to_skill_error(cause)
    return SkillError(str(error))


async def _monitor_request(token: CancellationToken, context: Context[None, Any] | None) -> None:
    """Report progress until this task is cancelled, then cancel `token`.

    A tool runs on a worker thread, which the SDK's cancellation cannot interrupt.
    """
    try:
        for tick in count(1):
            await anyio.sleep(PROGRESS_INTERVAL_SECONDS)
            if context:
                await context.report_progress(
                    tick * PROGRESS_INTERVAL_SECONDS, None, token.activity
                )
    finally:
        token.is_cancelled = True


class Server(MCPServer[None]):
    _tools_by_name: dict[str, Tool] | None = None

    async def _get_tools(self) -> dict[str, Tool]:
        if self._tools_by_name is None:
            self._tools_by_name = {tool.name: tool for tool in await super().list_tools()}
            for tool in self._tools_by_name.values():
                arguments = {
                    k: _simplify_schema(v) for k, v in tool.input_schema["properties"].items()
                }
                tool.input_schema = {**tool.input_schema, "properties": arguments}
        return self._tools_by_name

    async def list_tools(self) -> list[Tool]:
        return list((await self._get_tools()).values())

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[None, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        tool = (await self._get_tools()).get(name)
        parameters = list(tool.input_schema["properties"]) if tool else list(arguments)
        # The SDK would drop a misspelt `job_id`, and the call would reach another run.
        if unknown_names := sorted(set(arguments) - {*parameters, *IGNORED_ARGUMENTS}):
            help = f"it takes {', '.join(parameters) or 'none'}"
            failure = SkillError(f'{name} has no argument "{unknown_names[0]}"', help)
        else:
            token = CancellationToken()
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_monitor_request, token, context)
                try:
                    with current_token.set(token):
                        return await super().call_tool(name, arguments, context)
                except ToolError as error:
                    failure = _convert_error(error)
                finally:
                    tasks.cancel_scope.cancel()
        fields = {"error": failure.message, **({"help": failure.help} if failure.help else {})}
        return CallToolResult(
            content=[TextContent(type="text", text=format_json(fields, compact=True))],
            is_error=True,
        )


def _serialize_result[**P](function: Callable[P, object]) -> Callable[P, str]:
    @wraps(function)
    def call_tool(*arguments: P.args, **options: P.kwargs) -> str:
        return format_json(function(*arguments, **options), compact=True)

    return call_tool


def create_server(workspace: str, store_url: str | None = None) -> Server:
    server = Server(SERVER_NAME, version=VERSION, log_level="WARNING")
    session = Session(workspace, store_url)
    tools = Tools(session)
    for name, annotations in TOOL_ANNOTATIONS.items():
        function = create_respond_tool(session) if name == "respond_human" else getattr(tools, name)
        server.add_tool(
            _serialize_result(function),
            name=f"reactive_{name}",
            description=" ".join((function.__doc__ or "").split()),
            annotations=annotations,
            structured_output=False,
        )
    return server
