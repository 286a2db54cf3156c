"""What every adapter needs from a machine or run, whichever copy of the runtime it comes from."""

from collections.abc import Callable, Mapping
from functools import partial
from inspect import iscoroutinefunction
from typing import Any, NamedTuple, Protocol

from ..base.errors import SkillError
from ..engine.results import Step
from ..hosting.calls import run_in_thread
from ..hosting.tools import ToolDefinition
from ..runs.views import View

DEFAULT_MAX_RETRIES = 10


class Workflow(Protocol):
    """A machine, a run or an async run."""

    def get_view(self) -> Any: ...
    def get_tool_definitions(self) -> Any: ...
    def call_tool(self, name: str, arguments: Mapping[str, Any]) -> Any: ...


# A workflow, or a function that finds it in the framework's context for one request.
type WorkflowSource[Context] = Workflow | Callable[[Context], Workflow]


class Guidance(NamedTuple):
    """What an agent is told and allowed in the current state."""

    view: View
    tools: list[ToolDefinition]

    @property
    def instructions(self) -> str:
        view = self.view
        lines = [view.prompt.strip(), *(entry["text"] for entry in view.progress), *view.notices]
        if view.status == "waiting":
            lines.append("A person has to decide now. End your turn, and say what is needed.")
        elif view.decision:
            lines.append(f"The person answered: {view.decision['choice']}")
        if not self.can_finish:
            lines.append(f"When this step is done, call one of: {self._format_names()}.")
        return "\n\n".join(filter(None, lines))

    @property
    def can_finish(self) -> bool:
        """Whether the workflow has ended, or cannot move until someone else acts."""
        return self.view.status != "active" or not self.tools

    @property
    def unfinished_message(self) -> str:
        return (
            f"{self.view.skill} is not finished: it is in {self.view.state}. "
            f"Follow the instructions, and then call one of: {self._format_names()}."
        )

    def is_signal(self, tool_name: str) -> bool:
        return any(tool["name"] == tool_name for tool in self.tools)

    def allows_tool(self, tool_name: str) -> bool:
        """Whether the state's `tools` allow the agent's own tool `tool_name`."""
        return tool_name in self.view.tools or not (self.view.tools or self.view.no_tools)

    def describe_denial(self, tool_name: str) -> str:
        names = ", ".join([*self.view.tools, *(tool["name"] for tool in self.tools)])
        return f"{self.view.state} does not allow {tool_name}. It allows: {names or 'no tools'}."

    def _format_names(self) -> str:
        return ", ".join(tool["name"] for tool in self.tools)


def resolve_workflow[Context](source: WorkflowSource[Context], context: Context) -> Workflow:
    workflow: Any = source(context) if callable(source) else source
    if not hasattr(workflow, "get_tool_definitions"):
        raise SkillError(f"expected a machine or a run, got {type(workflow).__name__}")
    return workflow  # type: ignore[no-any-return]


def get_guidance(workflow: Workflow) -> Guidance:
    if iscoroutinefunction(workflow.get_view):
        raise SkillError("an async run needs an async agent", "use `await agent.ainvoke(...)`")
    return Guidance(workflow.get_view(), workflow.get_tool_definitions())


async def get_guidance_async(workflow: Workflow) -> Guidance:
    view = await call_async(workflow, "get_view")
    return Guidance(view, await call_async(workflow, "get_tool_definitions"))


async def call_async(workflow: Workflow, method_name: str, *arguments: object) -> Any:
    """Call a method of `workflow` without blocking the event loop."""
    method = getattr(workflow, f"{method_name}_async", None) or getattr(workflow, method_name)
    if iscoroutinefunction(method):
        return await method(*arguments)
    return await run_in_thread(partial(method, *arguments))


def describe_step(step: Step) -> str:
    """Return the result of a signal's tool, as the model reads it."""
    return step.reason or f"Accepted. The state is now {', '.join(step.states)}."


def needs_retry(step: Step) -> bool:
    """A signal that waits for a person is not the model's mistake."""
    return not (step.accepted or step.waiting)
