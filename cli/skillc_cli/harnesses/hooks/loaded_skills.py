"""Enforcing a strict skill that the agent has loaded without starting a run."""

from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.base.paths import find_workspace
from skillrt.engine.chart import Chart
from skillrt.engine.configuration import resolve_configuration
from skillrt.runs.base_run import merge_limits

from ...base.terminal import quote
from ...operations.chart_cache import load_cached_chart
from ...operations.locate import locate_skill
from .bindings import load_bindings
from .conversation import LOADED_SKILL_SUFFIX, Conversation, encode_file_name
from .tool_calls import ToolCall
from .violations import describe_tools


def note_loaded_skill(conversation: Conversation, reference: str) -> None:
    """Record that the skill `reference` was loaded, if it is strict and has no bound run."""
    note = {"reference": reference, "workspace": find_workspace(conversation.event.cwd)}
    chart = _load_strict_chart(note)
    if chart and all(binding.skill != chart.name for binding in load_bindings(conversation)):
        conversation.write_note(encode_file_name(chart.name) + LOADED_SKILL_SUFFIX, note)


def forget_loaded_skill(conversation: Conversation, skill: str) -> None:
    conversation.pop_note(encode_file_name(skill) + LOADED_SKILL_SUFFIX)


def check_loaded_skills(conversation: Conversation, call: ToolCall) -> str | None:
    """Return why the initial state of a loaded skill denies `call`, or None."""
    for note in conversation.list_notes(LOADED_SKILL_SUFFIX):
        if chart := _load_strict_chart(note):
            leaves = resolve_configuration(chart, [chart.initial]).leaves
            tools = merge_limits([leaf.tools for leaf in leaves])
            if not call.is_permitted(tools, note["workspace"]):
                return (
                    f"{_describe_start(note)} Its first state does not allow this use of "
                    f"{call.event.tool_name}. {describe_tools(call, tools or [])}"
                )
    return None


def list_start_reminders(conversation: Conversation) -> list[str]:
    notes = conversation.list_notes(LOADED_SKILL_SUFFIX)
    return [_describe_start(note) for note in notes if _load_strict_chart(note)]


def _load_strict_chart(note: JsonObject) -> Chart | None:
    """Return None also for plain instructions, and for a skill that could not be started."""
    try:
        chart = load_cached_chart(locate_skill(note["reference"], note["workspace"]))
    except SkillError, OSError, ValueError:
        return None
    return chart if chart.strict else None


def _describe_start(note: JsonObject) -> str:
    skill = quote(note["reference"])
    return (
        f"This conversation loaded {skill} but has no run of it. Start one with "
        f"`skillc invoke {skill}`, or continue one with `skillc state {skill}`. "
        "If the user wants other work first, then pause the run."
    )
