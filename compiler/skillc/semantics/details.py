"""Describes the evidence for each transition, the code that a skill runs, and its prompts."""

import os
import shlex
from collections.abc import Iterator
from typing import Any

from .. import ir
from ..base.diagnostics import Span
from .files import FRONT_MATTER
from .infer import list_required_fields

Json = dict[str, Any]


def is_decided_by_expression(judgment: ir.Judgment) -> bool:
    return bool(judgment.parsed_criterion) and judgment.adapter_hint in (None, "script")


def list_evidence(skill: ir.Skill, transition: ir.Transition) -> list[str]:
    """Return which of person, judge, observation, script and claim decide `transition`.

    It is a claim if a check reads the sender's fields, or if nothing but a script decides it. For a
    trigger, the result is "runtime".
    """
    if transition.is_trigger:
        return ["runtime"]
    owner, judgment = skill.states_by_path[transition.owner], transition.judgment
    gate, action = owner.is_leaf and owner.human_gate, owner.runtime_action
    answers = [a for a in gate.answers.values() if a.signal == transition.signal] if gate else []
    is_asked = bool(gate and (answers or not gate.answers))
    is_acted_on = bool(action and transition.signal in (action.on_success, action.on_failure))
    deciders = {
        "person": is_asked,
        "judge": judgment and not is_decided_by_expression(judgment),
        "observation": transition.observe or is_acted_on,
        "script": transition.guardFunction,
    }
    evidence = [name for name, decides in deciders.items() if decides]
    answered_fields = {"choice", "approved", "feedback"} if is_asked else set()
    answered_fields.update(key for answer in answers for key in answer.payload)
    claimed_fields = {
        name.partition(".")[0] for name in list_required_fields(skill, transition)
    } - answered_fields
    return [*evidence, "claim"] if claimed_fields or evidence in ([], ["script"]) else evidence


def describe_transition(skill: ir.Skill, transition: ir.Transition) -> Json:
    judgment, observe = transition.judgment, transition.observe
    optional = {
        "guard": transition.guard and transition.guard.text,
        "observe": observe and shlex.join(observe.command),
        "script": transition.guardFunction,
        "criterion": judgment and judgment.criterion,
        **{detour: target for detour, target in transition.iter_targets() if detour},
        "invoke": transition.invoke,
        "assign": ir.to_data(transition.assign),
        "is_trigger": transition.is_trigger,
    }
    return {
        "state": transition.owner,
        "signal": transition.signal,
        "target": transition.target,
        "rests_on": list_evidence(skill, transition),
        "needs": list_required_fields(skill, transition),
        **{name: value for name, value in optional.items() if value},
    }


def iter_runnable_code(skill: ir.Skill) -> Iterator[Json]:
    """Yield each command, script and child skill that a run can execute."""
    for state in skill.states_by_path.values():
        if (action := state.runtime_action) and action.command:
            command = shlex.join([action.command, *action.args])
            yield {"kind": "command", "runs": command, "state": state.path, "signal": None}
        if state.invoke:
            yield {"kind": "skill", "runs": state.invoke.skill, "state": state.path, "signal": None}
    for each in skill.iter_transitions():
        command = shlex.join(each.observe.command) if each.observe else ""
        kinds = {"command": command, "script": each.guardFunction, "skill": each.invoke}
        for kind, runs in kinds.items():
            if runs:
                yield {"kind": kind, "runs": runs, "state": each.owner, "signal": each.signal}
    guard_scripts = {each.guardFunction for each in skill.iter_transitions()}
    for path in skill.scripts:
        if path not in guard_scripts:
            yield {"kind": "loadable", "runs": path, "state": None, "signal": None}


def get_prompt_text(prompt: ir.Template) -> str:
    """Return the text of `prompt` without its front matter."""
    front_matter = FRONT_MATTER.match(prompt.text) if prompt.path else None
    return prompt.text[front_matter.end() if front_matter else 0 :]


def _format_location(span: Span) -> str:
    return f"{os.path.basename(span.file.name)}:{span.line}"


def describe_skill(skill: ir.Skill) -> Json:
    """Return the data for `inspect --details`. A prompt's `bytes` is the size of its template."""
    prompts = [
        {
            "state": path,
            "file": state.prompt.path or _format_location(state.prompt.span),
            "bytes": len(get_prompt_text(state.prompt).encode()),
        }
        for path, state in skill.states_by_path.items()
        if state.is_leaf and state.prompt
    ]
    return {
        "skill": skill.name,
        "initial": skill.initial_state,
        "transitions": [describe_transition(skill, each) for each in skill.iter_transitions()],
        "code": list({tuple(each.values()): each for each in iter_runnable_code(skill)}.values()),
        "prompts": prompts,
    }
