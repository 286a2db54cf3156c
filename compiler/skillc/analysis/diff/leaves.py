"""A skill as transitions between leaves, with the runtime's triggers beside the signals."""

from collections.abc import Iterator, Sequence

from skillrt.engine.chart import BYPASS_STATE, ON_DONE
from skillrt.engine.microstep import Event

from ... import ir
from ..graphs import compute_distances
from ..queries import group_alternatives

type Alternatives = Sequence[ir.Transition]


def group_events(skill: ir.Skill, leaf: str) -> dict[Event, Alternatives]:
    """Return the alternatives of each signal of `leaf`, and of each `(state, trigger)` there.

    `on_done` counts as an event of the leaves that complete its state, and of a loop's first leaf,
    because the list may be empty.
    """
    events: dict[Event, Alternatives] = dict(group_alternatives(skill, leaf).items())
    is_done = skill.states_by_path[leaf].completes
    for state in skill.iter_ancestors(leaf):
        may_be_empty = state.for_each and state.initial_leaf == leaf
        for trigger, alternatives in state.triggers.items():
            if trigger != ON_DONE or is_done or may_be_empty or state.invoke:
                events[state.path, trigger] = alternatives
        is_done = is_done and ON_DONE not in state.triggers
    return events


def iter_event_pairs(
    old: ir.Skill, new: ir.Skill, leaf: str
) -> Iterator[tuple[Alternatives, Alternatives]]:
    """Yield the alternatives in `old` and in `new` of each event that either has in `leaf`."""
    before, after = group_events(old, leaf), group_events(new, leaf)
    return ((before.get(event, ()), after.get(event, ())) for event in before | after)


def list_successful_ends(skill: ir.Skill) -> list[str]:
    return [path for path, state in skill.states_by_path.items() if state.is_successful]


def get_region(skill: ir.Skill, leaf: str) -> str | None:
    """Return the path of the innermost region that contains `leaf`, if one does."""
    child = None
    for state in skill.iter_ancestors(leaf):
        if state.parallel and child:
            return child.path
        child = state
    return None


def get_bypass_leaf(skill: ir.Skill, state: ir.State) -> str | None:
    """Return the leaf that a bypass in `state` leads to, or None if there can be no bypass."""
    if not skill.strict_execution or state.is_end:
        return None
    return skill.states_by_path[state.bypass_target or BYPASS_STATE].initial_leaf


def iter_arcs(skill: ir.Skill, has_detours: bool = True) -> Iterator[tuple[str, str]]:
    """Yield each pair of leaves that a transition connects, ignoring its guard."""
    states = skill.states_by_path
    for path, state in states.items():
        for alternatives in group_events(skill, path).values() if state.is_leaf else ():
            for detour, target in (pair for each in alternatives for pair in each.iter_targets()):
                if has_detours or not detour:
                    yield path, states[target].initial_leaf


def find_live_leaves(skill: ir.Skill) -> set[str]:
    """Return the leaves of `skill` from which a run may still succeed, ignoring guards."""
    states, arcs = skill.states_by_path, list(iter_arcs(skill))
    for path, state in states.items():
        if state.is_leaf:
            arcs.append((path, get_bypass_leaf(skill, state) or path))
            # While this leaf is active, another region or a loop's next item can make progress.
            for ancestor in skill.iter_ancestors(path):
                if ancestor.parallel or ancestor.for_each:
                    arcs += [(path, ancestor.path), (ancestor.path, path)]
    return set(compute_distances(list_successful_ends(skill), arcs))
