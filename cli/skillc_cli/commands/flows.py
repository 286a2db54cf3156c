"""`skillc flows`: choose the skills that a project depends on, and check its plans."""

import os
from collections.abc import Callable
from dataclasses import replace

from skillc.base.progress import show_progress
from skillrt.base.errors import SkillError
from skillrt.matching.categories import CATEGORIES

from ..base.command import (
    EXIT_NO,
    EXIT_OK,
    EXIT_WAITING,
    Argument,
    Arguments,
    Command,
    Option,
    Reply,
)
from ..base.options import FLOWS_ACTIONS, FLOWS_OPTIONS
from ..base.person import get_non_interactive_reason
from ..flows import formatting, selection, stages
from ..flows.terms import PRIORITIES, TRIGGERS
from ..flows.transcripts import parse_time
from .flows_dialogue import Dialogue


def _check_usage(action: str, arguments: Arguments) -> None:
    if action not in FLOWS_ACTIONS:
        valid = ", ".join(filter(None, FLOWS_ACTIONS))
        raise SkillError(f'flows has no action "{action}"', f"it has {valid}; alone, it asks you")
    command = f"skillc flows {action}".strip()
    for option in FLOWS_OPTIONS:
        if getattr(arguments, option.name) and option.name not in FLOWS_ACTIONS[action].split():
            raise SkillError(f"`{command}` takes no {option.flags[0]}", "see `skillc flows --help`")
    if action in ("add", "reject") and not arguments.subject:
        raise SkillError(f"`{command}` needs a skill's name")
    if action in ("suggest", "list") and arguments.subject:
        raise SkillError(f"`{command}` takes no name or path")
    if arguments.workspace and not os.path.isdir(arguments.workspace):
        raise SkillError(f"the workspace {arguments.workspace} is not a directory")


def _parse_choice(choices: tuple[str, ...], flag: str, text: str | None) -> str | None:
    word = text and "-".join(text.lower().replace("_", " ").split())
    if word is not None and word not in choices:
        raise SkillError(f'{flag} cannot be "{text}"', f"it is one of {', '.join(choices)}")
    return word


def _parse_since(text: str | None) -> float | None:
    time = parse_time(text)
    if text is not None and time is None:
        raise SkillError(f'--since cannot be "{text}"', "write 2026-05-04 or 2026-05-04T09:30Z")
    return time


def _decode_argument(text: str | None) -> str:
    """Return `text` decoded as UTF-8. In an ASCII locale, it arrives with surrogate escapes."""
    return (text or "").encode(errors="surrogateescape").decode(errors="replace")


def _run_dialogue(directory: str, skills: list[str]) -> Reply:
    if reason := get_non_interactive_reason():
        result = replace(selection.suggest_skills(directory, skills), changes=[])
        text = f"{formatting.format_suggestions(result)}\nNothing was confirmed, because {reason}."
        return Reply(result, lambda: text, EXIT_WAITING if result.suggestions else EXIT_OK)
    return _create_reply(Dialogue(directory, skills).run(), formatting.format_change)


def _create_reply[Result](
    result: Result, format_result: Callable[[Result], str], exit_status: int = EXIT_OK
) -> Reply:
    return Reply(result, lambda: format_result(result), exit_status)


def run_flows(arguments: Arguments) -> Reply:
    # Without an action, the dialogue uses the terminal.
    with show_progress("Reading skills and plans", is_enabled=bool(arguments.action)):
        return _run_action(arguments)


def _run_action(arguments: Arguments) -> Reply:
    action, subject, skills = arguments.action or "", arguments.subject, arguments.skills or []
    _check_usage(action, arguments)
    directory, reason = arguments.workspace or ".", _decode_argument(arguments.reason)
    match action:
        case "suggest":
            suggestions = selection.suggest_skills(directory, skills)
            return _create_reply(suggestions, formatting.format_suggestions)
        case "add":
            change = selection.add_skill(
                directory,
                _decode_argument(subject),
                work_type=_parse_choice(CATEGORIES, "--work-type", arguments.work_type),
                priority=_parse_choice(PRIORITIES, "--priority", arguments.priority),
                trigger=_parse_choice(TRIGGERS, "--trigger", arguments.trigger),
                phase=_decode_argument(arguments.phase),
                reason=reason,
                skill_directories=skills,
            )
            return _create_reply(change, formatting.format_change)
        case "reject":
            change = selection.reject_skill(directory, _decode_argument(subject), reason, skills)
            return _create_reply(change, formatting.format_change)
        case "list":
            return _create_reply(selection.summarize_flows(directory), formatting.format_summary)
        case "audit":
            audit = selection.audit_phase(directory, subject, skills)
            return _create_reply(audit, formatting.format_phase_audit)
        case "plan":
            update = stages.plan_skills(directory, subject, arguments.write)
            return _create_reply(update, formatting.format_plan_update)
        case "apply":
            check = stages.check_plan(directory, subject)
            exit_status = EXIT_NO if check.blocked else EXIT_OK
            return _create_reply(check, formatting.format_plan_check, exit_status)
        case "unify":
            logs, since = arguments.log or (), _parse_since(arguments.since)
            usage = stages.audit_usage(directory, subject, logs, since, arguments.store)
            return _create_reply(usage, formatting.format_usage_audit)
    return _run_dialogue(directory, skills)


COMMAND = Command(
    """Choose the skills that a project depends on, and check that its plans use them.

  flows                 ask about each suggestion, and write .teddy/FLOWS.md
  flows suggest         rank this machine's skills for the project
  flows add NAME        map a skill, or change its mapping
  flows reject NAME     never suggest it again
  flows list            show the mappings and phase overrides
  flows audit [PLAN]    compare the phase's skills with the plan and this machine
  flows plan [PLAN]     print the plan's <skills> section
  flows apply [PLAN]    exit 1 if the plan lacks a required skill
  flows unify [PLAN]    report which skills were used, with the evidence""",
    """skillc flows add ledger-rules --work-type backend --priority required --trigger always
skillc flows plan --write && skillc flows apply""",
    run_flows,
    [
        Argument("action", "one of the above", "?", list(filter(None, FLOWS_ACTIONS))),
        Argument("subject", "a skill's name or path; or a plan's (default: from STATE.md)", "?"),
    ],
    [*FLOWS_OPTIONS, Option("--workspace", "a directory in the project (default: here)", "DIR")],
)
