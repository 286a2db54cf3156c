"""Holds an agent from LangChain's `create_agent`, which is a LangGraph graph, to a skill."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
    hook_config,
)
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import HumanMessage, SystemMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.channels import UntrackedValue
from langgraph.types import Command

from ..base.errors import SkillError
from ..engine.results import Step
from .guidance import (
    DEFAULT_MAX_RETRIES,
    Guidance,
    WorkflowSource,
    call_async,
    describe_step,
    get_guidance,
    get_guidance_async,
    needs_retry,
    resolve_workflow,
)

type ToolResult = ToolMessage | Command[Any]


class SkillState(AgentState[Any]):
    # How often the agent has tried to finish early in this invocation.
    early_finish_count: NotRequired[Annotated[int, UntrackedValue, PrivateStateAttr]]


class SkillMiddleware(AgentMiddleware[SkillState, Any, Any]):
    """Gives the model the current state's prompt, tools and signals.

    An agent that finishes early is sent back, at most `max_retries` times in one invocation.
    """

    state_schema = SkillState

    def __init__(
        self, workflow: WorkflowSource[Any], *, max_retries: int = DEFAULT_MAX_RETRIES
    ) -> None:
        """`workflow` may be a function of LangGraph's runtime, which has the call's `context`."""
        self.workflow = workflow
        self.max_retries = max_retries
        # The agent's own tools. `tool_call_dependencies` cannot await a run to list its signals.
        self._agent_tool_names: set[str] = set()

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        guidance = get_guidance(resolve_workflow(self.workflow, request.runtime))
        self._agent_tool_names.update(map(_get_tool_name, request.tools))
        return handler(_apply_guidance(request, guidance))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        guidance = await get_guidance_async(resolve_workflow(self.workflow, request.runtime))
        self._agent_tool_names.update(map(_get_tool_name, request.tools))
        return await handler(_apply_guidance(request, guidance))

    def tool_call_dependencies(
        self, state: SkillState, runtime: Any, pending: Sequence[ToolCall]
    ) -> dict[str, list[str]]:
        """Run each signal alone and in the model's order, because it changes what is allowed."""
        dependencies: dict[str, list[str]] = {}
        signal_ids: list[str] = []
        for call in pending:
            call_id, is_signal = str(call["id"]), call["name"] not in self._agent_tool_names
            dependencies[call_id] = list(dependencies if is_signal else signal_ids)
            if is_signal:
                signal_ids.append(call_id)
        return dependencies

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        workflow, call = resolve_workflow(self.workflow, request.runtime), request.tool_call
        guidance = get_guidance(workflow)
        if guidance.is_signal(call["name"]):
            return _report_step(request, workflow.call_tool(call["name"], call["args"]))
        denial = _find_denial(request, guidance)
        return denial or _add_signal_names(request, handler(request), guidance)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        workflow, call = resolve_workflow(self.workflow, request.runtime), request.tool_call
        guidance = await get_guidance_async(workflow)
        if guidance.is_signal(call["name"]):
            step = await call_async(workflow, "call_tool", call["name"], call["args"])
            return _report_step(request, step)
        denial = _find_denial(request, guidance)
        return denial or _add_signal_names(request, await handler(request), guidance)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: SkillState, runtime: Any) -> dict[str, Any] | None:
        return self._check_finish(state, get_guidance(resolve_workflow(self.workflow, runtime)))

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: SkillState, runtime: Any) -> dict[str, Any] | None:
        guidance = await get_guidance_async(resolve_workflow(self.workflow, runtime))
        return self._check_finish(state, guidance)

    def _check_finish(self, state: SkillState, guidance: Guidance) -> dict[str, Any] | None:
        if guidance.can_finish:
            return None
        count = state.get("early_finish_count", 0) + 1
        if count > self.max_retries:
            raise SkillError(
                f"the agent stopped {count} times while {guidance.view.skill} was unfinished, "
                f"last in {guidance.view.state}"
            )
        return {
            "jump_to": "model",
            "messages": [HumanMessage(guidance.unfinished_message)],
            "early_finish_count": count,
            **({"structured_response": None} if "structured_response" in state else {}),
        }


def _apply_guidance(request: ModelRequest[Any], guidance: Guidance) -> ModelRequest[Any]:
    blocks = request.system_message.content_blocks if request.system_message else []
    text = "\n\n" * bool(blocks) + guidance.instructions
    names = map(_get_tool_name, request.tools)
    tools = [
        tool
        for tool, name in zip(request.tools, names, strict=True)
        if guidance.allows_tool(name) and not guidance.is_signal(name)
    ]
    for tool in guidance.tools:
        function = {"name": tool["name"], "description": tool["description"]}
        parameters = {"parameters": tool["input_schema"]}
        tools.append({"type": "function", "function": function | parameters})
    message = SystemMessage(content_blocks=[*blocks, {"type": "text", "text": text}])
    return request.override(system_message=message, tools=tools)


def _get_tool_name(tool: BaseTool | dict[str, Any]) -> str:
    """A provider's built-in tool is a dict, which may have only a type."""
    if isinstance(tool, BaseTool):
        return tool.name
    return str(tool.get("function", tool).get("name") or tool.get("type"))


def _report_step(request: ToolCallRequest, step: Step) -> ToolMessage:
    return _create_message(request, describe_step(step), needs_retry(step))


def _find_denial(request: ToolCallRequest, guidance: Guidance) -> ToolMessage | None:
    name = request.tool_call["name"]
    if guidance.allows_tool(name):
        return None
    return _create_message(request, guidance.describe_denial(name), is_error=True)


def _add_signal_names(
    request: ToolCallRequest, result: ToolResult, guidance: Guidance
) -> ToolResult:
    """LangChain's error for an unknown tool, such as an earlier state's signal, omits signals."""
    if request.tool or not isinstance(result, ToolMessage) or result.status != "error":
        return result
    names = ", ".join(tool["name"] for tool in guidance.tools) or "none"
    return _create_message(request, f"{result.text} This state's signals: {names}.", is_error=True)


def _create_message(request: ToolCallRequest, text: str, is_error: bool) -> ToolMessage:
    call = request.tool_call
    status = "error" if is_error else "success"
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status=status)
