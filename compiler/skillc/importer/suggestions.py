"""Turns hints into suggestions, each with the manifest text that would enforce it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from skillrt.base.errors import SkillError

from .hints import Hint, iter_hints
from .manifest import Yaml, create_state, create_transition, format_fragment, split_command
from .model import Step, Suggestion
from .outline import Outline

PLACEHOLDER_COMMAND = "make test"

# A message and manifest text.
type Proposal = tuple[str, str]


def iter_suggestions(
    steps: Sequence[Step], outline: Outline, lines: list[str], skill_name: str
) -> Iterator[Suggestion]:
    code_languages = {
        index: language for block, language in outline.code_blocks.items() for index in block
    }
    for step in steps:
        hints = iter_hints(lines, step.passage.start, step.passage.end, code_languages)
        for hint in sorted(hints, key=lambda hint: hint.index):
            is_enforced = hint.kind == "tests" and step.gate is not None
            is_own_name = hint.kind == "skill" and _get_skill_name(hint) == skill_name
            if not (is_enforced or is_own_name):
                message, yaml = _PROPOSERS[hint.kind](step, hint)
                yield Suggestion(hint.kind, step.state, hint.index + 1, message, yaml)


def _propose_approval(step: Step, hint: Hint) -> Proposal:
    gate = {
        "human_gate": {
            "type": "approval",
            "prompt": "Do you approve the result of this step?",
            "answers": {"Approve": {"signal": "APPROVED"}, "Revise": {"signal": "REVISE"}},
        },
        "prompt": "Show the user the result of this step.",
        "transitions": {"APPROVED": step.next_state, "REVISE": step.state},
    }
    states = {
        step.name: create_state(step, target=f"{step.state}_APPROVAL"),
        f"{step.name}_APPROVAL": dict[str, object](gate),
    }
    return "wait for the user's approval before the next step", format_fragment(step, states)


def _propose_repeat(step: Step, hint: Hint) -> Proposal:
    guard = "payload.exit_code == 0 && " * (step.gate is not None) + "payload.condition_met == true"
    state = create_state(
        step, guard=guard, guard_message="Repeat this step until its condition is met."
    )
    message = "repeat this step until the agent reports that its condition is met"
    return message, format_fragment(step, {step.name: state})


def _propose_attempt_limit(step: Step, hint: Hint) -> Proposal:
    limit = int(hint.value or 1)
    key = f"{step.name.lower()}_failures"
    retry = [
        {"target": f"{step.state}_FAILED", "guard": f"context.{key} >= {limit - 1}"},
        {"target": step.state, "assign": {key: f"context.{key} + 1"}},
    ]
    transitions = {
        step.signal: create_transition(step.next_state, step.gate),
        "ATTEMPT_FAILED": retry,
    }
    states: dict[str, Yaml] = {
        step.name: create_state(step) | {"transitions": transitions},
        f"{step.name}_FAILED": {"outcome": "failure", "prompt": "Tell the user what failed."},
    }
    message = f"count failed attempts, and end the run after {limit}"
    return message, format_fragment(step, states, default_context={key: 0})


def _propose_for_each(step: Step, hint: Hint) -> Proposal:
    key, loop = f"{step.name.lower()}_items", f"{step.state}.LOOP"
    item = {
        "prompt": "Do this step for {{json context.item}}.",
        "transitions": {step.signal: create_transition(f"{loop}.ITEM_DONE", step.gate)},
    }
    substates = {
        "LIST": {
            "transitions": {
                "ITEMS_LISTED": {"target": loop, "guard": f"Array.isArray(context.{key})"}
            }
        },
        "LOOP": {
            "for_each": {"items": f"context.{key}", "as": "item"},
            "initial_substate": "ITEM",
            "substates": {"ITEM": item, "ITEM_DONE": {"final": True}},
            "on_done": step.next_state,
        },
    }
    state: Yaml = {"initial_substate": "LIST", "substates": substates}
    message = "list the items first, and then visit each of them"
    return message, format_fragment(step, {step.name: state}, context_keys=[key])


def _propose_parallel(step: Step, hint: Hint) -> Proposal:
    def create_region(name: str) -> Yaml:
        transition = create_transition(f"{step.state}.{name}.FINISHED", step.gate)
        substates = {
            "OPEN": {"transitions": {f"{name}_DONE": transition}},
            "FINISHED": {"final": True},
        }
        return {"initial_substate": "OPEN", "substates": substates}

    regions = {name: create_region(name) for name in ("TASK_1", "TASK_2")}
    state: Yaml = {"parallel": True, "substates": regions, "on_done": step.next_state}
    message = "give each parallel task a region, so that the step waits for all of them"
    return message, format_fragment(step, {step.name: state})


def _propose_tests(step: Step, hint: Hint) -> Proposal:
    command = hint.value or PLACEHOLDER_COMMAND
    try:
        split_command(command)
    except SkillError:
        command = PLACEHOLDER_COMMAND
    message = f"run the tests before the next step: --gate {step.state}=COMMAND"
    return message, format_fragment(step, {step.name: create_state(replace(step, gate=command))})


def _propose_skill(step: Step, hint: Hint) -> Proposal:
    name = _get_skill_name(hint)
    states: dict[str, Yaml] = {
        step.name: create_state(step, target=f"{step.state}_SKILL"),
        f"{step.name}_SKILL": {
            "prompt": f"Complete the skill {name}.",
            "invoke": {"skill": name},
            "on_done": step.next_state,
            "on_error": step.state,
        },
    }
    return f"run the skill {name}, and wait for it to succeed", format_fragment(step, states)


def _get_skill_name(hint: Hint) -> str:
    """Return the name in `hint` without its plugin, as in `plugin:name`."""
    return (hint.value or "").rpartition(":")[2]


_PROPOSERS: dict[str, Callable[[Step, Hint], Proposal]] = {
    "approval": _propose_approval,
    "repeat": _propose_repeat,
    "attempt-limit": _propose_attempt_limit,
    "for-each": _propose_for_each,
    "parallel": _propose_parallel,
    "tests": _propose_tests,
    "skill": _propose_skill,
}
