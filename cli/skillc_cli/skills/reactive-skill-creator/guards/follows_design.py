"""Passes if the skill implements the agreed design. An unedited skeleton passes `check` too."""

import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skillc import ir
from skillc.pipeline import require_skill
from skillc.sources import open_sources


def _has_name(path: str, name: str) -> bool:
    return f".{path}".endswith(f".{name}")


def _find_transitions(skill: ir.Skill, move: dict[str, Any]) -> Iterator[ir.Transition]:
    """Yield the transitions, own or inherited, that implement the designed `move`."""
    origins = [path for path in skill.states_by_path if _has_name(path, move["from"])]
    for owner in (owner for path in origins for owner in skill.iter_ancestors(path)):
        for transition in {**owner.transitions, **owner.triggers}.get(move["signal"], ()):
            if any(_has_name(target, move["to"]) for _, target in transition.iter_targets()):
                yield transition


def _is_checked(skill: ir.Skill, transition: ir.Transition) -> bool:
    owner = skill.states_by_path[transition.owner]
    checks = (
        transition.guard,
        transition.guardFunction,
        transition.judgment,
        transition.payload_contract,
    )
    return any(
        (
            *checks,
            transition.is_trigger,
            owner.read_only_files,
            transition.alternative_index,
            owner.human_gate,
            owner.runtime_action,
        )
    )


def _has_instructions(state: ir.State) -> bool:
    """Return whether `state` has a prompt, or gives the agent no work of its own."""
    return any((state.prompt, state.is_end, state.completes, state.runtime_action, state.invoke))


def _list_missing_parts(skill: ir.Skill, design: dict[str, Any]) -> Iterator[str]:
    if skill.name != design["skill_name"]:
        yield f"the name {design['skill_name']}"
    yield from (f"the context key {k}" for k in design["inputs"] if k not in skill.context_keys)
    for phase in design["phases"]:
        states = [
            state for path, state in skill.states_by_path.items() if _has_name(path, phase["name"])
        ]
        if not states:
            yield f"the state {phase['name']}"
        elif any(s.is_leaf and not _has_instructions(s) for s in states):
            yield f"a prompt for {phase['name']}"
    for move in (*design["moves"], *design["rollbacks"]):
        label, transitions = (
            "{from} → [{signal}] → {to}".format(**move),
            list(_find_transitions(skill, move)),
        )
        if not transitions:
            yield label
        elif move.get("requires") and not any(
            _is_checked(skill, transition) for transition in transitions
        ):
            yield f"a guard on {label}"
    outputs = {
        posixpath.normpath(transition.output) for transition in skill.deliverable_projections
    }
    for deliverable in design["deliverables"]:
        if posixpath.normpath(deliverable["output"]) not in outputs:
            yield f"the deliverable {deliverable['output']}"
    if not any(Path(design["folder"]).glob("tests/*.y*ml")):
        yield "a scenario in tests/"


def guard(call: dict[str, Any]) -> dict[str, Any]:
    design = call["context"]
    missing_parts = "; ".join(
        _list_missing_parts(require_skill(open_sources(design["folder"])), design)
    )
    return {
        "passed": not missing_parts,
        "reason": f"the skill lacks {missing_parts}. Add that, or send REDESIGN",
    }
