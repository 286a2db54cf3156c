"""Finds the context keys that belong to the skill, which a sender may not change."""

import re
from collections.abc import Iterator

from .. import ir
from ..ir.queries import Path, iter_read_paths
from ..syntax.template import iter_root_paths

WHOLE_CONTEXT: Path = ("context",)
# `{{context.a.b}}` in a pattern of `read_only_files`.
PATTERN_REFERENCE = re.compile(r"\{\{\s*context\.([^\s{}]+)\s*\}\}")


def find_protected_keys(skill: ir.Skill) -> list[str]:
    """Return the protected keys of `skill`, sorted.

    A key is protected if the runtime writes it, or if a check reads it, the skill gives it a
    value other than null, and it is not in `context_keys`.
    """
    initialized = set(_iter_initialized_keys(skill)).difference(skill.context_keys)
    paths = set(iter_checked_paths(skill))
    checked = {key for key in initialized if {WHOLE_CONTEXT, ("context", key)} & paths}
    return sorted(checked.union(find_recorded_keys(skill), find_written_keys(skill)))


def iter_checked_paths(skill: ir.Skill) -> Iterator[Path]:
    """Yield `("context", KEY)` for each key that a check reads, or `WHOLE_CONTEXT`."""
    for path in _iter_paths(skill):
        if path[:1] == WHOLE_CONTEXT:
            yield path[:2]


def find_recorded_keys(skill: ir.Skill) -> frozenset[str]:
    """Return the keys in which runtime actions record their results."""
    actions = (state.runtime_action for state in skill.states_by_path.values())
    return frozenset(action.record_as for action in actions if action and action.record_as)


def find_written_keys(skill: ir.Skill) -> frozenset[str]:
    """Return the keys that `assign`, `for_each` and `output` write."""
    states = skill.states_by_path.values()
    return frozenset(key for state in states for key, _ in state.iter_written_keys())


def _iter_initialized_keys(skill: ir.Skill) -> Iterator[str]:
    actions = (
        a for state in skill.states_by_path.values() for a in (*state.on_enter, *state.on_exit)
    )
    for values in (skill.default_context, *(action.set_context for action in actions)):
        yield from (key for key, value in values.items() if value is not None)


def _iter_paths(skill: ir.Skill) -> Iterator[Path]:
    for transition in skill.iter_transitions():
        if transition.guard:
            yield from iter_read_paths(transition.guard.tree)
        if transition.judgment:
            yield from _iter_judgment_paths(transition.judgment)
        for argument in transition.observe.arguments if transition.observe else ():
            yield from (path for path, _ in iter_root_paths(argument))
    for state in skill.states_by_path.values():
        if action := state.runtime_action:
            yield from (iter_read_paths(action.expression.tree) if action.expression else ())
            yield from [_parse_context_path(action.value)] if action.value else ()
        for pattern in state.read_only_files:
            yield from map(_parse_context_path, PATTERN_REFERENCE.findall(pattern))
        for expression in state.iter_value_expressions():
            yield from iter_read_paths(expression.tree)
    yield from _iter_script_paths(skill)


def _iter_judgment_paths(judgment: ir.Judgment) -> Iterator[Path]:
    non_empty = judgment.precondition and judgment.precondition.non_empty
    for names in (
        judgment.context_paths,
        judgment.required_context_paths,
        non_empty and non_empty.context_paths,
    ):
        yield from map(_parse_context_path, names or ())
    if judgment.parsed_criterion:
        yield from iter_read_paths(judgment.parsed_criterion.tree)
    elif judgment.context_paths is None:
        yield WHOLE_CONTEXT  # The judge is shown every key.


def _iter_script_paths(skill: ir.Skill) -> Iterator[Path]:
    """Guard scripts read the keys that they name.

    Scripts that name `contextUpdates` validate the sender's writes themselves, so they protect
    no key.
    """
    code = "\n".join(skill.sources.get(path, "") for path in skill.scripts)
    names = set(re.findall(r"\w+", code))
    if "contextUpdates" not in names:
        keys = _iter_initialized_keys(skill)
        yield from (("context", key) for key in keys if key in names or f'"{key}"' in code)


def _parse_context_path(dotted_path: str) -> Path:
    return ("context", *dotted_path.split("."))
