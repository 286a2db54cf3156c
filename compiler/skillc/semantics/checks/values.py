"""Checks that values of the right type are also in range."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from ...base.diagnostics import Diagnostic, create_error, format_suggestion
from ...ir import Skill
from ...sources import normalize_relative_path

TIERS = ("decision", "fast", "balanced", "reasoning")
MAX_NAME_LENGTH = 200


def create_invalid_value(node: Any, key: str, message: str, help: str | None = None) -> Diagnostic:
    return create_error("invalid-value", node.spans.get(key, node.spans[""]), message, help)


def find_cycle(successors: Mapping[str, Iterable[str]]) -> list[str]:
    """Return a cycle of the graph `successors`, whose last node repeats its first, or []."""
    try:
        TopologicalSorter(successors).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def check_choice(node: Any, key: str, allowed: Collection[str]) -> Iterator[Diagnostic]:
    value = getattr(node, key)
    if value and value not in allowed:
        message = f'"{key}" must be one of {", ".join(allowed)}; not "{value}"'
        yield create_invalid_value(node, key, message, format_suggestion(value, allowed))


def check_range(
    node: Any, key: str, low: float, high: float, is_integer: bool = False
) -> Iterator[Diagnostic]:
    value = getattr(node, key)
    if isinstance(value, (int, float)) and (not low <= value <= high or (is_integer and value % 1)):
        kind = "an integer" if is_integer else "a number"
        yield create_invalid_value(node, key, f'"{key}" must be {kind} from {low:,} to {high:,}')


def check_workspace_path(node: Any, key: str) -> Iterator[Diagnostic]:
    path = getattr(node, key)
    if path and normalize_relative_path(path) is None:
        help = "give a path from the workspace"
        yield create_error("unsafe-path", node.spans[key], f'"{path}" leaves the workspace', help)


def check_top_level(skill: Skill) -> Iterator[Diagnostic]:
    if skill.evidence:
        message = "skillc does not support the TypeScript runtime's `evidence`"
        yield create_error(
            "unsupported", skill.spans["evidence"], message, "remove it and send values inline"
        )
    for projection in skill.deliverable_projections:
        yield from check_workspace_path(projection, "output")
        for key in ("template", "output"):
            if key in projection.spans and not getattr(projection, key):
                yield create_invalid_value(projection, key, f'"{key}" needs a path')
    for invariant in skill.invariants:
        forms = (invariant.reach, invariant.always_can_reach, invariant.always)
        is_order_incomplete = bool(invariant.reach) != bool(invariant.only_after)
        if is_order_incomplete or sum(map(bool, forms)) != 1:
            help = (
                "write {reach: A, only_after: [B]}, {always_can_reach: A} or {always: EXPRESSION}"
            )
            yield create_invalid_value(
                invariant, "", "an invariant needs exactly one of these forms", help
            )


def check_names(skill: Skill) -> Iterator[Diagnostic]:
    name = skill.name
    has_slash = "/" in name or "\\" in name
    is_unsafe = has_slash or not name.isprintable() or len(name) > MAX_NAME_LENGTH
    if "name" in skill.spans and (is_unsafe or not any(map(str.isalnum, name))):
        message = "a skill's name needs a letter or digit, and is one short line without slashes"
        yield create_invalid_value(skill, "name", message, "write a name such as tdd-flow")
    for states in (skill.states, *(state.substates for state in skill.states_by_path.values())):
        for key, state in states.items():
            if "." in key or not key:
                help = "a dot separates a state from its substate; use an underscore"
                yield create_invalid_value(state, "", f'a state cannot be named "{key}"', help)


def check_states(skill: Skill) -> Iterator[Diagnostic]:
    for state in skill.states_by_path.values():
        yield from check_range(state, "max_idle_turns", 1, 1_000_000, is_integer=True)
        yield from check_range(state, "max_view_refetches", 0, 1_000_000, is_integer=True)
        if state.model:
            yield from check_choice(state.model, "tier", TIERS)
            yield from check_range(state.model, "temperature", 0, 2)
