"""Recognising skillc's own commands and MCP tools among an agent's tool calls."""

import os
from collections.abc import Sequence

from skillrt.base.structs import Struct

from ...base.options import FLOWS_ACTIONS, JOB_ACTIONS, VALUE_FLAGS
from .events import HookEvent, sanitize_path

PROGRAMS = ("skillc", "skillc_cli", "reactive-skills-axi", "reactive-skills", "axi")
LAUNCHERS = (["uv", "run"], ["uvx"], ["poetry", "run"], ["python", "-m"], ["python3", "-m"])
# Programs that run their arguments. An invocation behind one is recognised, but is not exempt.
WRAPPERS = frozenset("env command exec nohup nice timeout sudo xargs uv uvx pipx npx".split())
OPTIONS_BY_VARIABLE = {
    "SKILLC_STORE": "store",
    "REACTIVE_JOB_ID": "job",
    "WORKSPACE_DIR": "workspace",
}
HARMLESS_VARIABLES = frozenset((*OPTIONS_BY_VARIABLE, "NO_COLOR"))
ACTIONS_BY_COMMAND = {"jobs": JOB_ACTIONS, "flows": FLOWS_ACTIONS}
VERBS_BY_MCP_TOOL = {
    "invoke_skill": "invoke",
    "emit_signal": "emit",
    "respond_human": "answer",
    "query_events": "events",
    "list_jobs": "jobs",
    "list_skills": "jobs",
    "switch_job": "jobs switch",
    "archive_job": "jobs archive",
    "context_route": "context-route",
    "context_prepare": "state",
}
SIGNAL_VERBS = ("emit", "answer")
BINDING_VERBS = (*SIGNAL_VERBS, "elicit", "invoke", "state", "reset", "resume")
EXEMPT_VERBS = frozenset(
    [
        *BINDING_VERBS,
        *"pause events jobs stats replay check validate inspect match help".split(),
        *"capabilities preflight bootloader context-route".split(),
        *(f"jobs {action}" for action in JOB_ACTIONS),
        "flows add",
        "flows reject",
    ]
)


class SkillcInvocation(Struct):
    """One call of skillc in `directory`. `verb` is the command, with its action if it has one.

    `argument` is the signal or the choice. `is_exempt` means that a state's `tools` do not apply.
    """

    verb: str
    skill: str
    argument: str
    job: str | None
    workspace: str | None
    store: str | None
    directory: str
    has_override: bool
    is_exempt: bool
    is_in_loop: bool = False
    is_mcp: bool = False


def _create_invocation(
    verb: str, positional: list[str], options: dict[str, str], directory: str
) -> SkillcInvocation:
    skill, argument = [*positional, "", ""][:2]
    return SkillcInvocation(
        verb=verb,
        skill=sanitize_path(skill),
        argument=argument,
        job=next(filter(None, map(options.get, ("job", "j", "run", "run-id"))), None),
        workspace=sanitize_path(options.get("workspace", "")) or None,
        store=options.get("store"),
        directory=directory,
        has_override=any(name and "override".startswith(name) for name in options),
        is_exempt=verb in EXEMPT_VERBS,
    )


def parse_mcp_invocation(event: HookEvent) -> SkillcInvocation | None:
    """Return the invocation that `event` stands for, if its tool is one of skillc's MCP tools."""
    server, separator, tool = event.tool_name.rpartition("reactive_")
    if not separator or (server and "skillc" not in server and "reactive" not in server):
        return None
    skill = event.get_argument("skill", "skill_name")
    argument = event.get_argument("signal", "choice")
    verb = VERBS_BY_MCP_TOOL.get(tool, tool)
    if verb == "answer" and not argument:
        verb = "elicit"  # Without a choice to relay, the server asks the user itself.
    options = {"job": event.get_argument("job_id"), "workspace": event.get_argument("workspace")}
    invocation = _create_invocation(verb, [skill, argument], options, event.cwd)
    invocation.is_mcp = True
    return invocation


def parse_shell_invocation(
    words: Sequence[str], variables: dict[str, str], directory: str
) -> SkillcInvocation | None:
    """Return the invocation that `words` run with the assigned `variables`, if they run skillc."""
    names = [os.path.basename(word).removesuffix(".exe").partition("@")[0] for word in words[:8]]
    index = next((index for index, name in enumerate(names) if name in PROGRAMS), None)
    if index is None:
        return None
    is_direct = index == 0 or names[:index] in LAUNCHERS
    if not is_direct and names[0] not in WRAPPERS:
        return None
    positional, options = _parse_arguments(words[index + 1 :])
    verb = positional.pop(0) if positional and not {"help", "h"} & options.keys() else "help"
    if action := next((w for w in positional if w and w in ACTIONS_BY_COMMAND.get(verb, ())), None):
        positional.remove(action)
        verb += f" {action}"
    for variable in variables.keys() & OPTIONS_BY_VARIABLE.keys():
        options.setdefault(OPTIONS_BY_VARIABLE[variable], variables[variable])
    invocation = _create_invocation(verb, positional, options, directory)
    invocation.is_in_loop = "xargs" in names[:index]
    # Anything unusual about the launch could make the command do something else.
    is_installed = os.path.basename(os.path.dirname(words[0])) in ("", "bin", "Scripts")
    is_plain = is_direct and is_installed and variables.keys() <= HARMLESS_VARIABLES
    invocation.is_exempt &= is_plain and "out" not in options
    return invocation


def _parse_arguments(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Return the positional arguments in `words`, and the options by name without dashes."""
    positional: list[str] = []
    options, remaining = {}, iter(words)
    for word in remaining:
        flag, equals, value = word.partition("=")
        if word == "--":
            positional += remaining
        elif word == "-" or not word.startswith("-"):
            positional.append(word)
        else:
            takes_next = not equals and flag in VALUE_FLAGS
            options[flag.lstrip("-")] = next(remaining, "") if takes_next else value
    return positional, options
