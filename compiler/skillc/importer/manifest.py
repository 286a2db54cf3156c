"""Creates the manifest and the prompts of an imported skill, in which the source stays text."""

import re
import shlex
from collections.abc import Iterable, Mapping

from skillrt.base.errors import SkillError

from ..syntax.skill_file import dump_yaml
from .model import END_STATE, Step

type Yaml = dict[str, object]

GATE_TIMEOUT_MS = 600_000
GATE_GUARD = "payload.exit_code == 0"
_SKILL_DIRECTORY = "{{skillDir}}"
# Operators, expansions, or a leading assignment or builtin.
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?~#\n\[]|^\s*(?:\w+=|(?:!|cd|exit|\.|source|command)\s)")


def escape_template(text: str) -> str:
    """Return the Handlebars template that renders exactly `text`."""
    # Before a tag, two backslashes render one. The tag here is an empty comment.
    return re.sub(r"(?<!\\)(\\*+)\{\{", lambda match: "\\\\{{!}}" * len(match[1]) + "\\{{", text)


def split_command(command: str) -> list[str]:
    """Return the arguments of `command`, a shell command line, as templates."""
    try:
        words = ["sh", "-c", command] if _SHELL_SYNTAX.search(command) else shlex.split(command)
    except ValueError as error:
        raise SkillError(f"cannot parse the command {command!r}: {error}") from None
    return [_SKILL_DIRECTORY.join(map(escape_template, w.split(_SKILL_DIRECTORY))) for w in words]


def create_transition(target: str, gate: str | None) -> Yaml:
    """Return a transition to `target` that requires the command `gate`, if any, to succeed."""
    if gate is None:
        return {"target": target}
    observe = {"command": split_command(gate), "timeout_ms": GATE_TIMEOUT_MS}
    return {"target": target, "observe": observe, "guard": GATE_GUARD}


def create_state(step: Step, **transition_keys: object) -> Yaml:
    """Return the state of `step`, with `transition_keys` added to its transition."""
    transition = create_transition(step.next_state, step.gate) | transition_keys
    return {"description": step.passage.title, "transitions": {step.signal: transition}}


def format_manifest(
    name: str, description: str, steps: Iterable[Step], keep_launchers: bool
) -> str:
    states: dict[str, Yaml] = {}
    substates: dict[str, Yaml] = {}
    for step in steps:
        phase = step.state.rpartition(".")[0]
        if phase and phase not in states:
            substates = {}
            states[phase] = {
                "description": step.passage.phase,
                "initial_substate": step.name,
                "substates": substates,
            }
        (substates if phase else states)[step.name] = create_state(step)
    states[END_STATE] = {"outcome": "success", "prompt": "All steps are done."}
    manifest = {"name": name, "description": description, "initial_state": next(iter(states))}
    options = {"keep_launchers": True} if keep_launchers else {}
    return dump_yaml({**manifest, **options, "states": states})


def format_fragment(step: Step, states: Mapping[str, Yaml], **top_level_keys: object) -> str:
    """Return manifest text that defines `states` beside, or in place of, the state of `step`."""
    phase = step.state.rpartition(".")[0]
    nested = {phase: {"substates": states}} if phase else states
    return dump_yaml(top_level_keys | {"states": nested})
