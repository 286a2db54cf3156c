"""The verdict on a tool call that exceeds a run's limits. Each one is logged."""

from .bindings import Binding
from .events import NO_OPINION, Verdict
from .messages import describe_next_step, describe_pause, describe_position
from .tool_calls import ToolCall


def report_skill_change(call: ToolCall, binding: Binding, is_strict: bool) -> Verdict:
    if not is_strict:
        return _allow_call(call, binding, "edited the running skill")
    return deny_call(call, binding, "a running skill may not be edited", describe_pause(binding))


def report_unlisted_tool(
    call: ToolCall, binding: Binding, tools: list[str], is_strict: bool
) -> Verdict:
    if not is_strict:
        return _allow_call(call, binding, "is beyond the state's tools")
    hints = [describe_tools(call, tools), describe_next_step(binding), describe_pause(binding)]
    reason = f"this use of {call.event.tool_name} is not allowed"
    return deny_call(call, binding, reason, " ".join(hints))


def describe_tools(call: ToolCall, tools: list[str]) -> str:
    """Return which `tools` are allowed, and the rules that may explain the denial of `call`."""
    sentences = [f"Allowed: {', '.join(tools) or 'none'}."]
    if call.shell_line and any(call.iter_modifications()):
        sentences.append("The shell may change only files that an edit tool is allowed to.")
    if len(call.commands) > 1:
        sentences.append("Each command in a line must be allowed.")
    return " ".join(sentences)


def deny_call(call: ToolCall, binding: Binding, reason: str, hint: str) -> Verdict:
    """Log the denial of `call` for `reason`, and return it with `hint` for the agent."""
    from .violation_log import log_violation

    if error := log_violation(call, binding, reason, is_denied=True):
        hint += f" (This could not be logged: {error})"
    return Verdict(denial=f"{describe_position(binding)}, where {reason}. {hint}")


def _allow_call(call: ToolCall, binding: Binding, violation: str) -> Verdict:
    from .violation_log import log_violation

    tool = call.event.tool_name
    reason = f"this use of {tool} {violation}; it went ahead, as the skill is not strict"
    log_violation(call, binding, reason, is_denied=False)
    return NO_OPINION
