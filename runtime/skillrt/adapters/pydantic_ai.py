"""Holds a Pydantic AI agent to a skill."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from pydantic_ai import (
    AbstractToolset,
    CallToolsNode,
    ModelRequest,
    ModelRequestNode,
    ModelRetry,
    RunContext,
    ToolDefinition,
    ToolsetTool,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityState
from pydantic_core import SchemaValidator, core_schema

from .guidance import (
    DEFAULT_MAX_RETRIES,
    Guidance,
    WorkflowSource,
    call_async,
    describe_step,
    get_guidance_async,
    needs_retry,
    resolve_workflow,
)

# The workflow checks the arguments, and explains a refusal in the skill author's words.
ANY_ARGUMENTS = SchemaValidator(core_schema.dict_schema())


@dataclass
class SkillToolset(AbstractToolset[Any]):
    """The current state's prompt as instructions, and its signals as tools.

    `max_retries` limits the consecutive refusals of one signal.
    """

    workflow: WorkflowSource[RunContext[Any]]
    _: KW_ONLY
    max_retries: int = DEFAULT_MAX_RETRIES

    @property
    def id(self) -> str | None:
        return None

    async def get_instructions(self, ctx: RunContext[Any]) -> str:
        return (await _get_guidance(self.workflow, ctx)).instructions

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        workflow = resolve_workflow(self.workflow, ctx)
        return {
            tool["name"]: ToolsetTool(
                toolset=self,
                tool_def=ToolDefinition(
                    name=tool["name"],
                    description=tool["description"],
                    parameters_json_schema=tool["input_schema"],
                    sequential=True,
                    metadata={"skillc_signal": True},
                ),
                max_retries=self.max_retries,
                args_validator=ANY_ARGUMENTS,
            )
            for tool in await call_async(workflow, "get_tool_definitions")
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> str:
        step = await call_async(resolve_workflow(self.workflow, ctx), "call_tool", name, tool_args)
        if needs_retry(step):
            raise ModelRetry(describe_step(step))
        return describe_step(step)


@dataclass
class RetryCounts:
    early_finish_count: int = 0


@dataclass
class SkillCapability(AbstractCapability[Any]):
    """A `SkillToolset`, plus what a toolset cannot do: limit other tools, and refuse an output."""

    workflow: WorkflowSource[RunContext[Any]]
    _: KW_ONLY
    max_retries: int = DEFAULT_MAX_RETRIES

    retry_counts: ClassVar[CapabilityState[RetryCounts]] = CapabilityState(RetryCounts)

    @classmethod
    def get_serialization_name(cls) -> None:
        """An agent specification cannot describe a live workflow."""

    def get_toolset(self) -> SkillToolset:
        return SkillToolset(self.workflow, max_retries=self.max_retries)

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        guidance = await _get_guidance(self.workflow, ctx)
        return [tool for tool in tool_defs if _is_signal(tool) or guidance.allows_tool(tool.name)]

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: Any, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        # An earlier call in the same response may have changed the state.
        if not _is_signal(tool_def):
            guidance = await _get_guidance(self.workflow, ctx)
            if not guidance.allows_tool(tool_def.name):
                raise ModelRetry(guidance.describe_denial(tool_def.name))
        return args

    async def wrap_node_run(self, ctx: RunContext[Any], *, node: Any, handler: Any) -> Any:
        """Send an early text answer back, since an agent has one output retry by default."""
        response = node.model_response if isinstance(node, CallToolsNode) else None
        if response and response.text and not response.tool_calls:
            guidance, counts = await _get_guidance(self.workflow, ctx), self.retry_counts(ctx)
            if not guidance.can_finish and counts.early_finish_count < self.max_retries:
                counts.early_finish_count += 1
                return ModelRequestNode(ModelRequest.user_text_prompt(guidance.unfinished_message))
        return await handler(node)

    async def before_output_process(
        self, ctx: RunContext[Any], *, output_context: Any, output: Any
    ) -> Any:
        if not ctx.partial_output:
            guidance = await _get_guidance(self.workflow, ctx)
            if not guidance.can_finish:
                raise ModelRetry(guidance.unfinished_message)
        return output


def _is_signal(tool: ToolDefinition) -> bool:
    return "skillc_signal" in (tool.metadata or {})


async def _get_guidance(source: WorkflowSource[RunContext[Any]], ctx: RunContext[Any]) -> Guidance:
    return await get_guidance_async(resolve_workflow(source, ctx))
