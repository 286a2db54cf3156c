"""Decides which leaves end a run or complete an ancestor, and the outcome of each end."""

from collections.abc import Mapping, Sequence
from itertools import takewhile

from skillrt.engine.chart import BYPASS_STATE, ON_DONE

from .. import ir

DECLARABLE_OUTCOMES = ("success", "failure")
CONVENTIONAL_OUTCOMES = {
    **dict.fromkeys(["DONE", "COMPLETE", "COMPLETED", "SUCCESS"], "success"),
    **dict.fromkeys(["ERROR", "FAILED", "BLOCKED", "ABORTED", "CANCELLED", "REJECTED"], "failure"),
}
TERMINAL_NAMES = {"COMPLETED", "DONE", "SUCCESS", "ERROR", BYPASS_STATE, "ABORTED", "TERMINAL"}


def resolve_ends(skill: ir.Skill) -> ir.Skill:
    """Return `skill` with `is_end`, `completes`, `outcome` and `is_successful` on its leaves."""
    states = skill.states_by_path
    targets = {BYPASS_STATE, *(state.bypass_target for state in states.values())}
    bypass_leaves = {state.initial_leaf for path, state in states.items() if path in targets}
    updated: dict[str, ir.State] = {}
    for path, state in states.items():
        ancestors = list(skill.iter_ancestors(path))[1:]
        if not state.is_leaf or not _is_final(state, ancestors):
            continue
        inferred = "failure" if path in bypass_leaves else None
        inferred = inferred or CONVENTIONAL_OUTCOMES.get(state.name.upper(), "undecided")
        outcome = state.outcome or inferred
        is_failure = outcome == "failure" and bool(
            state.outcome or path in bypass_leaves or not state.final
        )
        if any(ON_DONE in each.triggers for each in ancestors) and not is_failure:
            updated[path] = state._replace(completes=True)
        else:
            is_successful = outcome != "failure"
            updated[path] = state._replace(
                is_end=True, outcome=outcome, is_successful=is_successful
            )
    candidates = [state for state in updated.values() if state.is_successful]
    if len(candidates) == 1 and not states[path := candidates[0].path].outcome:
        updated[path] = updated[path]._replace(outcome="success")

    def update_tree(tree: Mapping[str, ir.State]) -> dict[str, ir.State]:
        return {
            name: updated.get(state.path, state)._replace(substates=update_tree(state.substates))
            for name, state in tree.items()
        }

    tree = update_tree(skill.states)
    return skill._replace(states=tree, states_by_path=ir.flatten_states(tree))


def _is_final(leaf: ir.State, ancestors: Sequence[ir.State]) -> bool:
    """Whether `leaf` is declared final, has a terminal name, or has no transition to take."""
    if leaf.final is not None:
        return leaf.final
    if leaf.triggers or leaf.invoke:
        return False
    if leaf.name.upper() in TERMINAL_NAMES and not (ancestors and leaf.transitions):
        return True
    # A timer outside the state that the leaf would complete is no reason for it to wait.
    inner = takewhile(lambda state: ON_DONE not in state.triggers, ancestors)
    has_signal = any(state.transitions for state in (leaf, *ancestors))
    return not has_signal and not any(state.timers for state in inner)
