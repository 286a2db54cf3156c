"""The loading of a skill, by the model's skill tool or by a command that the user typed."""

import os

from ...flows.journal import find_root, parse_command_name, parse_stage, record_use
from .conversation import Conversation
from .events import NO_OPINION, HookEvent, Verdict


def handle_before_skill(conversation: Conversation) -> Verdict:
    line = _get_command_line(conversation.event)
    return _run_stage(conversation, line) if _runs_before_tool(conversation, line) else NO_OPINION


def handle_after_skill(conversation: Conversation) -> Verdict:
    event = conversation.event
    if event.has_failed:
        return NO_OPINION
    line = _get_command_line(event)
    _record_skill_use(conversation, line, f"{conversation.adapter.name} {event.tool_name} tool")
    return NO_OPINION if _runs_before_tool(conversation, line) else _run_stage(conversation, line)


def handle_after_read(conversation: Conversation, paths: list[str]) -> None:
    """Count a read of one `.HARNESS/skills/NAME/SKILL.md` as a load. Several are only a survey."""
    names = set()
    for path in paths:
        match os.path.normpath(path).split(os.sep):
            case [*_, harness, "skills", name, "SKILL.md"] if harness.startswith("."):
                names.add(name)
    if len(names) == 1 and not conversation.event.has_failed:
        _record_skill_use(conversation, names.pop(), f"{conversation.adapter.name} read")


def handle_command_event(conversation: Conversation) -> Verdict:
    """Handle a typed command that the harness will report a second time, as a prompt."""
    verdict = _handle_typed_command(conversation)
    if find_root(conversation.event.cwd) and not verdict.denial:
        name = parse_command_name(conversation.event.prompt)
        conversation.write_note("expanded", {"command": name})
    return verdict


def handle_command_prompt(conversation: Conversation) -> Verdict:
    """Handle a prompt that is a typed command, unless `handle_command_event` already has."""
    handled = conversation.pop_note("expanded") or {}
    if handled.get("command") == parse_command_name(conversation.event.prompt):
        return NO_OPINION
    return _handle_typed_command(conversation)


def _handle_typed_command(conversation: Conversation) -> Verdict:
    verdict = _run_stage(conversation, conversation.event.prompt)
    if not verdict.denial:
        _record_skill_use(conversation, conversation.event.prompt, "typed")
    return verdict


def _record_skill_use(conversation: Conversation, line: str, via: str) -> None:
    record_use(conversation.event.cwd, line, via)
    if conversation.event.session_id and (name := parse_command_name(line)):
        from .loaded_skills import note_loaded_skill

        note_loaded_skill(conversation, name)


def _runs_before_tool(conversation: Conversation, line: str) -> bool:
    """Only "apply" can deny the call. Other stages run whenever their output reaches the model."""
    return conversation.adapter.accepts_context_before_tool or parse_stage(line) == "apply"


def _get_command_line(event: HookEvent) -> str:
    return f"{event.get_argument('skill', 'command', 'name')} {event.get_argument('args')}"


def _run_stage(conversation: Conversation, line: str) -> Verdict:
    """Run the flows stage that the command `line` starts, if it starts one."""
    stage = parse_stage(line)
    if stage is None:
        return NO_OPINION
    from .flow_stages import run_stage

    return run_stage(stage, conversation.event.cwd, "".join(line.split(None, 1)[1:]).strip())
