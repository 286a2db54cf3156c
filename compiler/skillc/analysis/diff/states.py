"""Compares states: their permissions, outcomes, human gates and runtime actions."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from skillrt.engine.chart import BYPASS_STATE, Chart
from skillrt.expressions.guard import format_value
from skillrt.runs.gate_choices import get_gate_signals, interpret_choice

from ... import ir
from ..messages import join_names
from ..skill_analysis import SkillAnalysis
from .changes import VersionPair
from .results import Change
from .signals import get_guard_form
from .texts import diff_lines

# A higher rank is better for the agent. None is a state that does not end a run.
OUTCOME_RANKS = {None: 0, "failure": 0, "undecided": 1, "success": 2}
# Keys of a human gate that change only how its question is presented.
PRESENTATION_KEYS = ("prompt", "tool")
# One answer of each class that is not an option: approval, rejection and other text.
FREE_TEXT_ANSWERS = ("yes", "no", "other text")


def get_template_words(template: ir.Template | None) -> list[str]:
    return template.text.split() if template else []


def compare_state_sets(old: ir.Skill, new: ir.Skill) -> Iterator[Change]:
    """Yield the states that `new` removes from `old`, adds, or turns into or from a leaf."""
    for path, state in old.states_by_path.items():
        if path not in new.states_by_path and not state.is_synthetic:
            yield Change("state-removed", path, "the state is gone", breaking=True)
    for path, state in new.states_by_path.items():
        if path not in old.states_by_path:
            if not state.is_synthetic:
                yield Change("state-added", path, "the state is new")
        elif state.is_leaf != old.states_by_path[path].is_leaf:
            old_leaf = old.states_by_path[path].initial_leaf
            message = f"entering it ends in {state.initial_leaf}, and ended in {old_leaf}"
            yield Change("target", path, message, breaking=True)


def compare_states(old: ir.State, new: ir.State) -> Iterator[Change]:
    """Yield the changes from leaf `old` to leaf `new`, apart from transitions and actions."""
    path = new.path
    yield from compare_permissions(old, new)
    if (before := ir.to_data(old.model)) != (after := ir.to_data(new.model)):
        old_name, new_name = (
            "not set" if not each else each["tier"] if len(each) == 1 else format_value(each)
            for each in (before, after)
        )
        yield Change("model", path, f"the model is {new_name}, and was {old_name}")
    if get_template_words(old.prompt) != get_template_words(new.prompt):
        lines = diff_lines(*(each.prompt.text if each.prompt else "" for each in (old, new)))
        yield Change("prompt", path, "the prompt has changed", diff=lines)
    is_promoted = OUTCOME_RANKS[new.outcome] > OUTCOME_RANKS[old.outcome]
    if old.is_end != new.is_end:
        message = f"a run is {'now' if new.is_end else 'no longer'} finished here"
        yield Change("final", path, message, breaking=old.is_end, weakened=is_promoted)
    elif old.outcome != new.outcome:
        message = f"the outcome is {new.outcome}, and was {old.outcome}"
        yield Change("outcome", path, message, breaking=not is_promoted, weakened=is_promoted)
    before, after = (each.bypass_target or BYPASS_STATE for each in (old, new))
    if before != after:
        yield Change("strictness", path, f"a bypass leads to {after}, and led to {before}")
    yield from _compare_human_gates(old, new)
    yield from _compare_runtime_actions(old, new)


def compare_permissions(old: ir.State, new: ir.State) -> Iterator[Change]:
    """Yield the changes from `old` to `new` in tools, visible context keys and idle limits."""
    path = new.path
    yield from _compare_tools(path, _get_tools(old), _get_tools(new))
    old_keys, new_keys = (
        None if each.visible_keys is None else set(each.visible_keys) for each in (old, new)
    )
    if old_keys != new_keys:
        is_wider = old_keys is not None and (new_keys is None or not new_keys <= old_keys)
        keys = "all keys" if new_keys is None else join_names(sorted(new_keys) or ["no key"], "and")
        message = f"the agent sees {keys} of the context"
        yield Change("context-scope", path, message, weakened=is_wider)
    for key in ("max_idle_turns", "max_view_refetches"):
        if (before := getattr(old, key)) != (after := getattr(new, key)):
            message = f"{key} is {after:g}, and was {before:g}"
            yield Change("strictness", path, message, weakened=after > before)


def _get_tools(state: ir.State) -> Sequence[str]:
    """Return the tool patterns that `state` allows; `*` stands for no limit."""
    return ["*"] if state.effective_tools is None else state.effective_tools


def _list_extra_tools(tools: Sequence[str], allowed: Sequence[str]) -> list[str]:
    """Return the patterns in `tools` that no pattern in `allowed` includes."""
    unlisted = (tool for tool in tools if {tool, tool.partition("(")[0]}.isdisjoint(allowed))
    return [tool for tool in unlisted if not any(fnmatchcase(tool, each) for each in allowed)]


def _compare_tools(path: str, old: Sequence[str], new: Sequence[str]) -> Iterator[Change]:
    gained, lost = _list_extra_tools(new, old), _list_extra_tools(old, new)
    if "*" in lost:
        message = f"tools are now limited to {join_names(new or ['none'], 'and')}"
    elif "*" in gained:
        message = "tools are no longer limited"
    else:
        groups = (("gains", gained), ("loses", lost))
        notes = (f"{verb} {join_names(tools, 'and')}" for verb, tools in groups if tools)
        message = "the agent " + ", and ".join(notes)
    if gained or lost:
        yield Change("tools", path, message, weakened=bool(gained))


def _list_working_leaves(analysis: SkillAnalysis) -> dict[str, ir.State]:
    """Return the reachable leaves of `analysis` that do not end a run, by path."""
    nodes = (node for node in analysis.graph.edges if not node.is_bypassed)
    paths = (leaf.path for node in nodes for leaf in node.configuration.leaves)
    states = map(analysis.skill.states_by_path.__getitem__, paths)
    return {
        state.path: state
        for state in states
        if not (state.is_end or state.completes or state.is_synthetic)
    }


def find_new_tool_access(versions: VersionPair) -> Iterator[Change]:
    """Yield each newly reachable state of a strict skill that allows a tool that no state did."""
    old_leaves = _list_working_leaves(versions.old) if versions.old.skill.strict_execution else {}
    allowed = list({tool for state in old_leaves.values() for tool in _get_tools(state)})
    if not old_leaves or "*" in allowed:
        return
    for path, state in _list_working_leaves(versions.new).items():
        if path not in old_leaves and (gained := _list_extra_tools(_get_tools(state), allowed)):
            tools = "any tool" if "*" in gained else join_names(gained, "and")
            message = f"the agent may use {tools} here, which no state allowed"
            yield Change("tools", path, message, weakened=True)


def _compare_runtime_actions(old: ir.State, new: ir.State) -> Iterator[Change]:
    before, after = (
        each and (ir.to_data(each._replace(expression=None)), get_guard_form(each.expression, ""))
        for each in (old.runtime_action, new.runtime_action)
    )
    if before and after and before != after:
        message = "the runtime action has changed"
        yield Change("runtime-action", new.path, message, breaking=True).mark_undecided()
    elif before != after:
        message = f"the runtime action is {'gone' if before else 'new'}"
        yield Change("runtime-action", new.path, message, breaking=not before, weakened=not after)


def list_enabling_answers(chart: Chart, leaf: str, signal: str) -> list[tuple[str, object]] | None:
    """Return `(answer, approved)` for each answer that allows `signal` at the gate in `leaf`.

    Return None if `signal` needs no answer.
    """
    state = chart.states[leaf]
    signals = get_gate_signals(state)
    if not state.human_gate or signal not in signals:
        return None
    return [
        (text, decision["approved"])
        for text in sorted({*state.human_gate.get("options", ()), *FREE_TEXT_ANSWERS})
        if (decision := interpret_choice(state.human_gate, signals, text))
        and decision.get("signal", signal) == signal
        and signal not in decision.get("barred", ())
    ]


def _compare_human_gates(old: ir.State, new: ir.State) -> Iterator[Change]:
    if not (old.human_gate and new.human_gate):
        if old.human_gate or new.human_gate:
            message = f"a person is {'no longer' if old.human_gate else 'now'} asked here"
            yield Change("human-gate", new.path, message, weakened=not new.human_gate)
        return
    before, after = (
        ir.to_data(
            gate._replace(options=tuple(sorted(gate.options)), in_person=bool(gate.in_person))
        )
        for gate in (old.human_gate, new.human_gate)
    )
    keys = [key for key in {**before, **after} if before.get(key) != after.get(key)]
    if not keys:
        return
    unproved_keys = set(keys).difference(PRESENTATION_KEYS)
    if after["in_person"]:
        unproved_keys.discard("in_person")
    keeps_answers = all(after["answers"].get(k) == v for k, v in before["answers"].items())
    added_signals = {v["signal"] for k, v in after["answers"].items() if k not in before["answers"]}
    # `Simulation` checks where the new signals lead.
    if before["answers"] and keeps_answers and added_signals.isdisjoint(old.transitions):
        unproved_keys -= {"answers", "options"} if added_signals else set()
    drops_options = bool(after["answers"]) and not {*before["options"]} <= {*after["options"]}
    message = f"the human gate has new {join_names(keys, 'and')}"
    is_breaking = not keeps_answers or drops_options
    change = Change("human-gate", new.path, message, is_breaking, weakened=bool(unproved_keys))
    yield change.mark_undecided() if unproved_keys and "in_person" not in unproved_keys else change
