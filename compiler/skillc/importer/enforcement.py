"""What a manifest enforces for the steps of an import, after its author has edited it."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from .. import ir
from .manifest import GATE_GUARD, split_command
from .model import Step, Suggestion

# For each kind of suggestion, whether a state has the construct that the suggestion adds.
_HAS_CONSTRUCT: dict[str, Callable[[ir.State], bool]] = {
    "approval": lambda state: state.human_gate is not None,
    "repeat": lambda state: any(
        each.guard and each.guard.text != GATE_GUARD for each in state.iter_transitions()
    ),
    "attempt-limit": lambda state: any(state.iter_assignments()),
    "for-each": lambda state: state.for_each is not None,
    "parallel": lambda state: state.parallel,
    "tests": lambda state: any(each.observe for each in state.iter_transitions()),
    "skill": lambda state: state.invoke is not None,
}


def _list_subtree(states: Mapping[str, ir.State], path: str) -> list[ir.State]:
    """Return the state at `path` and its descendants, or nothing if it does not exist."""
    subtree = [states[path]] if path in states else []
    for state in subtree:
        subtree.extend(state.substates.values())
    return subtree


def update_gate(states: Mapping[str, ir.State], step: Step) -> Step:
    """Return `step` with the command that its state, or a substate, runs in `states`."""
    transitions = [
        transition
        for state in _list_subtree(states, step.state)
        for transition in state.iter_transitions()
    ]
    candidates = [each for each in transitions if each.signal == step.signal][:1] or transitions
    words = next((list(each.observe.command) for each in candidates if each.observe), None)
    is_unchanged = step.gate and split_command(step.gate) == words
    return step if is_unchanged else replace(step, gate=shlex.join(words) if words else None)


def select_unapplied(
    states: Mapping[str, ir.State], steps: Sequence[Step], suggestions: Sequence[Suggestion]
) -> list[Suggestion]:
    """Return the `suggestions` whose construct `states` lack, in the step or added after it."""
    imported_paths = {path for step in steps for path in (step.state, step.next_state)}

    def is_applied(suggestion: Suggestion) -> bool:
        pending, visited = [suggestion.state], set(imported_paths)
        for path in pending:
            for state in _list_subtree(states, path):
                if _HAS_CONSTRUCT[suggestion.kind](state):
                    return True
                targets = {each.target for each in state.iter_transitions()} - visited
                pending.extend(targets)
                visited |= targets
        return False

    return [suggestion for suggestion in suggestions if not is_applied(suggestion)]
