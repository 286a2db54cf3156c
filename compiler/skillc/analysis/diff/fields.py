"""The default for IR fields: a difference that no rule handles is an undecided weakening.

A field that is added to the IR is therefore safe in `diff` before it has a rule.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from skillrt.base.json_types import JsonObject

from ... import ir
from ..queries import get_transition_key
from .results import Change

# By node type, the fields that a rule compares, that derive from such fields, or that are only
# documentation. The rules for the node types that are absent compare all of their fields.
HANDLED_FIELDS: dict[type, str] = {
    ir.Skill: """spans name description version schema_version initial_state states states_by_path
        context_keys fixed_context default_context strict_execution keep_launchers
        runtime_requirements deliverable_projections invariants scripts entry sources
        uses_skill_directory""",
    ir.State: """spans path initial_leaf description prompt_template prompt model tools
        effective_tools context_scope visible_keys human_gate runtime_action on_enter on_exit
        transitions substates initial_substate final is_end outcome is_successful is_synthetic
        max_idle_turns max_view_refetches bypass_target inline_prompt parallel for_each invoke
        read_only_files triggers timers completes""",
    ir.Transition: """spans owner signal alternative_index target description guard
        guard_message guardFunction observe judgment payload_contract invoke
        assign reenter allow_changes is_trigger""",
    ir.Action: "spans set_context emit_signal action assign",
    ir.Observe: "spans command arguments timeout_ms cwd junit json",
    ir.PayloadContract: "spans fields relationships evidence_source refusal_hint",
    ir.Field: "spans type required const enum items fields minimum maximum description",
    ir.Invariant: "spans reach only_after always_can_reach always",
    ir.ForEach: "spans items item_name",
    ir.Invocation: "spans skill input output",
}
CHILD_FIELDS = """invariants on_enter on_exit observe payload_contract fields items for_each
    invoke""".split()


@cache
def _get_unhandled_names(node_type: Any) -> list[str]:
    handled_names = HANDLED_FIELDS[node_type].split()
    return [name for name in node_type._fields if name not in handled_names]


def get_unhandled_fields(node: Any) -> JsonObject:
    """Return the non-default values in `node` and its children that no rule handles, by name.

    The states and transitions inside `node` are not included.
    """
    node_type: Any = type(node)
    values = {
        name: ir.to_data(value)
        for name in _get_unhandled_names(node_type)
        if (value := getattr(node, name)) != node._field_defaults.get(name)
    }
    for name in CHILD_FIELDS:
        if not (child := getattr(node, name, None)) or isinstance(child, (str, ir.Guard)):
            continue
        if type(child) in HANDLED_FIELDS:
            child = [child]
        for key, item in child.items() if isinstance(child, Mapping) else enumerate(child):
            values |= {f"{name}.{key}.{k}": v for k, v in get_unhandled_fields(item).items()}
    return values


def _collect_by_location(skill: ir.Skill) -> dict[tuple[str | None, str | None, int, str], Any]:
    """Return the unhandled values of `skill`, by `(state, signal, alternative index, name)`."""
    nodes: list[tuple[tuple[str | None, str | None, int], Any]] = [((None, None, 0), skill)]
    nodes += [((path, None, 0), state) for path, state in skill.states_by_path.items()]
    nodes += [(get_transition_key(each), each) for each in skill.iter_transitions()]
    return {
        (*location, name): value
        for location, node in nodes
        for name, value in get_unhandled_fields(node).items()
    }


def compare_unhandled_fields(old: ir.Skill, new: ir.Skill) -> Iterator[Change]:
    """Yield an undecided change for each unhandled field that differs in `old` and `new`."""
    before, after = _collect_by_location(old), _collect_by_location(new)
    for location in {**before, **after}:
        if before.get(location) != after.get(location):
            state, signal, _, name = location
            change = Change("setting", state, f"{name} has changed", breaking=True, signal=signal)
            yield change.mark_undecided()
