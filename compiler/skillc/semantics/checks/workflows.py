"""Checks loops, children, regions, triggers, assignments and read-only files."""

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise, product

from skillrt.engine.chart import ON_DONE, ON_ERROR

from ... import ir
from ...base import limits
from ...base.diagnostics import Diagnostic, Span, create_error, create_warning
from ...ir.queries import iter_read_paths
from ...sources import normalize_relative_path
from ..infer import infer_type
from ..outcomes import CONVENTIONAL_OUTCOMES
from ..protection import PATTERN_REFERENCE
from .gates import GATE_KEYS
from .values import check_workspace_path, create_invalid_value, find_cycle

# Pairs of keys that one state cannot both have, and what to do instead.
EXCLUSIVE_KEYS = {
    ("prompt", "prompt_template"): "keep one of them",
    ("initial_substate", "parallel"): "every region is active, so remove initial_substate",
    ("for_each", "parallel"): "make the parallel state a substate of the loop",
    ("for_each", "invoke"): "invoke the child in a substate of the loop",
    ("invoke", "substates"): "invoke the child in one of the substates",
    ("invoke", "runtime_action"): "give each a state of its own",
    ("after", "final"): "move the timer to the state that waits",
    ("on_done", "final"): "mark a substate as final instead",
}
REQUIRED_KEYS = {
    "parallel": ("substates",),
    "for_each": ("substates", "initial_substate", ON_DONE),
    "invoke": (ON_DONE,),
}


def check_state_keys(skill: ir.Skill) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each workflow key that lacks, or conflicts with, another key."""
    for state in skill.states_by_path.values():
        disabled = {key for key in ("parallel", "final") if not getattr(state, key)}
        keys = state.spans.keys() - disabled - ({"substates"} if not state.substates else set())
        conflicts = [pair for pair in EXCLUSIVE_KEYS if keys.issuperset(pair)]
        for first, second in conflicts:
            message = f'{state.path} cannot have both "{first}" and "{second}"'
            help = EXCLUSIVE_KEYS[first, second]
            yield create_error("conflicting-keys", state.spans[first], message, help)
        for key, required_keys in () if conflicts else REQUIRED_KEYS.items():
            missing = [each for each in required_keys if each not in keys]
            if key in keys and missing:
                message = f'{state.path} has "{key}", so it needs "{missing[0]}"'
                yield create_error("missing-key", state.spans[key], message, "add it")
        items = state.for_each and state.for_each.items
        if items and (items_type := infer_type(items.tree)) not in (None, "array"):
            message = f'"items" must be a list, not of type {items_type}'
            yield create_error("invalid-value", items.span, message, "write context.KEY or [1, 2]")
        if state.parallel and len(state.substates) > limits.REGIONS:
            message = (
                f"{state.path} has {len(state.substates):,} regions; the limit is {limits.REGIONS}"
            )
            yield create_error("limit", state.spans["parallel"], message)


def check_triggers(skill: ir.Skill) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each `on_done`, `on_error` or `after` that cannot work as written."""
    for state in skill.states_by_path.values():
        if ON_ERROR in state.triggers and not state.invoke:
            message = f"{state.path} invokes no child, so on_error is never taken"
            yield create_error("invalid-trigger", state.spans[ON_ERROR], message, "remove it")
        if (
            ON_DONE in state.triggers
            and not (state.invoke or state.for_each or state.parallel)
            and state.is_leaf
        ):
            message = f"{state.path} has no child, loop, regions or initial_substate to wait for"
            help = "to wait for a signal, use transitions"
            yield create_error("invalid-trigger", state.spans[ON_DONE], message, help)
        for signal in state.transitions.keys() & state.triggers.keys():
            message = f'{state.path} has both a signal and a runtime transition named "{signal}"'
            span = state.spans["transitions"].find(signal)
            yield create_error("invalid-trigger", span, message, "rename the signal")
        triggers_by_delay: dict[int, str] = {}
        for trigger, delay_ms in state.timers.items():
            if delay_ms and (first := triggers_by_delay.setdefault(delay_ms, trigger)) != trigger:
                span = state.spans["after"].find(trigger.removeprefix("after "))
                message, help = f'"{trigger}" equals "{first}"', "to give alternatives, use a list"
                yield create_error("duplicate-key", span, message, help)
        if state.completes and CONVENTIONAL_OUTCOMES.get(state.name.upper()) == "failure":
            message = f"{state.path} is named like a failure, but it leads to on_done"
            help = "add outcome: failure to end the run here, or rename the state"
            yield create_warning("invalid-trigger", state.spans[""], message, help)
    for transition in skill.iter_transitions():
        yield from _check_trigger(skill, transition) if transition.is_trigger else ()


def _check_trigger(skill: ir.Skill, transition: ir.Transition) -> Iterator[Diagnostic]:
    for key in GATE_KEYS:
        if key in transition.spans:
            message = f'{transition.signal} cannot have "{key}", because only the runtime takes it'
            help = f'lead to a state that has "{key}" on a signal'
            yield create_error("invalid-trigger", transition.spans[key], message, help)
    owner = skill.states_by_path[transition.owner]
    is_completion = (owner.invoke or owner.for_each) and transition.signal not in owner.timers
    if is_completion and transition.target == owner.path and not transition.reenter:
        activity = "child" if owner.invoke else "loop"
        message = f"{transition.signal} stays in {owner.path} without restarting its {activity}"
        yield create_error("invalid-trigger", transition.spans[""], message, "add reenter: true")


def check_loop_entries(skill: ir.Skill) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each transition into a loop's substates that has no current item."""
    if not any(state.for_each for state in skill.states_by_path.values()):
        return
    for source, target, span in _iter_edges(skill):
        for loop in list(skill.iter_ancestors(target))[1:]:
            if loop.for_each and not f"{source}.".startswith(f"{loop.path}."):
                message = f"{target} is inside the loop {loop.path}, and would have no item"
                yield create_error("loop-entry", span, message, f"lead to {loop.path} instead")


def _iter_edges(skill: ir.Skill) -> Iterator[tuple[str, str, Span]]:
    """Yield `(source, target, span)`, where `source` is a state that stays active as it was."""
    yield "", skill.initial_state, skill.spans.get("initial_state", skill.spans[""])
    for path, state in skill.states_by_path.items():
        if state.bypass_target:
            yield path, state.bypass_target, state.spans["bypass_target"]
    for transition in skill.iter_transitions():
        source = transition.owner
        if transition.reenter or (transition.is_trigger and transition.signal == ON_DONE):
            source = source.rpartition(".")[0]
        for route, target in transition.iter_targets():
            spans = transition.spans
            yield source, target, spans.get("judgment" if route else "target", spans[""])


def check_runtime_loops(skill: ir.Skill) -> Iterator[Diagnostic]:
    """Yield a diagnostic if unguarded `on_done` transitions form a cycle that never waits."""
    states = skill.states_by_path
    successors: dict[str, list[str]] = {}
    for path, state in states.items():
        if ON_DONE in state.triggers and not state.invoke and _is_done_on_entry(state):
            transition = state.triggers[ON_DONE][0]
            is_entry = transition.target != path or transition.reenter
            if is_entry and not transition.guard and transition.target in states:
                entered = skill.iter_entered_states(path.rpartition(".")[0], transition.target)
                successors[path] = [each.path for each in entered]
    if cycle := find_cycle(successors):
        message = f"on_done leads through {' > '.join(cycle)} forever without waiting for a signal"
        help = "add a guard, or a substate that waits for a signal"
        yield create_error("runtime-loop", states[cycle[0]].spans[ON_DONE], message, help)


def _is_done_on_entry(state: ir.State) -> bool:
    if state.is_leaf:
        return state.completes
    substates = (
        state.substates.values()
        if state.parallel
        else [state.substates[state.initial_substate or ""]]
    )
    return all(ON_DONE not in each.triggers and _is_done_on_entry(each) for each in substates)


def check_region_gates(skill: ir.Skill) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each signal that human gates in sibling regions share."""
    # By parallel state and signal, the first region with a gate that has it, and the gate's state.
    first_gates: dict[tuple[str, str], tuple[str, str]] = {}
    for path, state in skill.states_by_path.items():
        if not (gate := state.human_gate):
            continue
        regions = [r for r, parent in pairwise(skill.iter_ancestors(path)) if parent.parallel]
        signals = dict.fromkeys([*state.transitions, *(a.signal for a in gate.answers.values())])
        for region, signal in product(regions, signals):
            key = region.path.rpartition(".")[0], signal
            first_region, first_path = first_gates.setdefault(key, (region.path, path))
            if first_region != region.path:
                message = f'the human gates in {first_path} and {path} share the signal "{signal}"'
                help = (
                    "give each region's gate its own signals, and pair them with options in answers"
                )
                yield create_error("shared-gate-signal", gate.spans[""], message, help)


def check_invocations(skill: ir.Skill) -> Iterator[Diagnostic]:
    for state in skill.states_by_path.values():
        if not (invocation := state.invoke) or "skill" not in invocation.spans:
            continue
        yield from check_workspace_path(invocation, "skill")
        if not invocation.skill.strip():
            yield create_invalid_value(invocation, "skill", '"skill" needs a name or a path')
        elif posixpath.normpath(invocation.skill) in (skill.name, f"skills/{skill.name}"):
            message = f"{skill.name} invokes itself, and a child cannot be recursive"
            help = "repeat the work with for_each, or with a transition to an earlier state"
            yield create_error("recursive-child", invocation.spans["skill"], message, help)
        for key, expression in invocation.input.items():
            yield from _check_key_name(key, expression.span)


def check_written_keys(skill: ir.Skill) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each key that `assign`, `for_each` or `output` must not write."""
    for state in skill.states_by_path.values():
        loop = state.for_each
        changed_keys = {loop.item_name, loop.index_name} if loop else set()
        changed_keys.update(
            path[1]
            for expression in state.iter_value_expressions()
            for path in iter_read_paths(expression.tree)
            if path[0] == "context" and len(path) > 1
        )
        for key, span in state.iter_written_keys():
            # A fixed key without a default may be assigned once.
            is_set = skill.default_context.get(key) is not None or key in changed_keys
            if errors := list(_check_key_name(key, span)):
                yield from errors
            elif key in skill.fixed_context and is_set:
                message = f"context.{key} is fixed, so this cannot change it"
                yield create_error("fixed-key", span, message, "remove it from fixed_context")
            elif key in skill.context_keys:
                message = f"the skill writes context.{key}, so no signal may supply it"
                help = "remove it from context_keys, or write another key"
                yield create_warning("protected-key", span, message, help)
        if loop and "as" in loop.spans:
            outer_loops = [each.for_each for each in skill.iter_ancestors(state.path)][1:]
            if not loop.item_name:
                yield create_invalid_value(loop, "as", '"as" needs a name, such as task')
            elif any(outer and outer.item_name == loop.item_name for outer in outer_loops):
                message = f'an enclosing loop already names its item "{loop.item_name}"'
                yield create_invalid_value(loop, "as", message, "choose another name")


def _check_key_name(key: str, span: Span) -> Iterator[Diagnostic]:
    if not re.fullmatch(r"[\w$-]+", key) or key == "contextUpdates":
        message = f'"{key}" cannot be the name of a context key'
        help = 'name one top-level key without "context.", such as attempts'
        yield create_error("invalid-value", span, message, help)


def check_read_only_files(skill: ir.Skill) -> Iterator[Diagnostic]:
    for state in skill.states_by_path.values():
        for pattern in state.read_only_files:
            span = state.spans["read_only_files"].find(pattern)
            path = PATTERN_REFERENCE.sub("name", pattern).removeprefix("!")
            if "{{" in path:
                message = "a pattern can only insert context keys by name"
                yield create_error("unknown-name", span, message, "write {{context.KEY}}")
            elif not path.strip():
                yield create_error("invalid-value", span, "a pattern cannot be empty", "remove it")
            elif normalize_relative_path(path) is None or ".." in path.split("/"):
                message = f'"{pattern}" leaves the workspace'
                yield create_error("unsafe-path", span, message, "give a path from the workspace")
    if not any(state.read_only_files for state in skill.states_by_path.values()):
        for transition in skill.iter_transitions():
            if transition.allow_changes:
                message = "allow_changes has no effect, because no state has read_only_files"
                span = transition.spans["allow_changes"]
                yield create_warning("invalid-value", span, message, "remove it")
