"""Compares the workflow keys: assignments, limits, loops, children, regions, timers and files."""

from collections.abc import Iterator, Sequence

from skillrt.runs.progress import format_duration

from ... import ir
from ..messages import join_names
from ..queries import is_within
from .access import ContextAccess
from .changes import VersionPair
from .results import Change
from .signals import (
    compare_assignments,
    get_assignment_forms,
    get_guard_form,
    select_read_assignments,
)
from .simulation import Simulation


def compare_workflows(versions: VersionPair) -> Iterator[Change]:
    """Yield the changes to the workflow keys of each state that both `versions` have."""
    old_states = versions.old.skill.states_by_path
    for path, new in versions.new.skill.states_by_path.items():
        if old := old_states.get(path):
            yield from _compare_regions(versions, old, new)
            yield from _compare_timers(versions, old, new)
            yield from _compare_read_only_files(path, old.read_only_files, new.read_only_files)
            yield from _compare_loops(path, old.for_each, new.for_each)
            yield from _compare_invocations(versions, path, old.invoke, new.invoke)
            yield from _compare_hooks(versions.old_access, old, new)
            if old.completes != new.completes:
                message = f"it {'now' if new.completes else 'no longer'} completes its parent"
                yield Change("final", path, message, old.completes, new.completes)


def _compare_regions(versions: VersionPair, old: ir.State, new: ir.State) -> Iterator[Change]:
    if new.parallel and not old.parallel:
        yield Change("region", new.path, "its substates are now regions", True).mark_undecided()
    for name in old.substates if old.parallel else ():
        if name not in new.substates or not (new.parallel or name == new.initial_substate):
            message = f"a dropped region: {name} no longer has to finish"
            yield Change("region", new.path, message, breaking=True, weakened=True)
    for name in new.substates if old.parallel and new.parallel else ():
        if name not in old.substates:
            change = Change("region", new.path, f"a new region: {name} has to finish too", True)
            is_harmless = _is_isolated(versions, f"{new.path}.{name}")
            yield change if is_harmless else change.mark_undecided()


def _is_isolated(versions: VersionPair, region: str) -> bool:
    """Whether the added `region` can only delay its parallel state, or fail the run."""
    skill, access = versions.new.skill, versions.old_access
    states = [state for path, state in skill.states_by_path.items() if is_within(path, region)]
    transitions = [each for state in states for each in state.iter_transitions()]
    emitted = [a.emit_signal for state in states for a in (*state.on_enter, *state.on_exit)]
    old_signals = {s for state in access.skill.states_by_path.values() for s in state.transitions}
    written_keys = (key for state in states for key in versions.new.dataflow.find_writes(state))
    targets = (target for each in transitions for _, target in each.iter_targets())
    exits = (skill.states_by_path[t].initial_leaf for t in targets if not is_within(t, region))
    return (
        not any(map(access.is_read, written_keys))
        and old_signals.isdisjoint([*emitted, *(each.signal for each in transitions)])
        and not any(map(access.adds_writes_of, transitions))
        and all(state.bypass_target is None for state in states)
        and versions.get_live_leaves(versions.new).isdisjoint(exits)
    )


def _compare_timers(versions: VersionPair, old: ir.State, new: ir.State) -> Iterator[Change]:
    """Yield each changed delay. It is harmless if it moves the run toward the harder state."""
    for trigger in old.timers:
        before, after = old.timers[trigger], new.timers.get(trigger, old.timers[trigger])
        if before == after:
            continue
        alternatives, is_longer = old.triggers[trigger], after > before
        simulation = Simulation(versions, versions.old)
        is_harmless = simulation.prove_timer_change(old, alternatives, is_longer)
        targets = join_names((each.target for each in alternatives), "or")
        message = (
            f"a {'longer' if is_longer else 'shorter'} timer: it leads to {targets} after "
            f"{format_duration(after)}, not {format_duration(before)}"
        )
        yield Change("timer", new.path, message, not is_longer, not is_harmless, signal=trigger)


def _compare_read_only_files(path: str, old: Sequence[str], new: Sequence[str]) -> Iterator[Change]:
    """A pattern that starts with `!` exempts files, so adding one removes protection."""
    added = [pattern for pattern in new if pattern not in old]
    removed = [pattern for pattern in old if pattern not in new]
    exposed = [pattern for pattern in removed if not pattern.startswith("!")]
    exposed += [pattern[1:] for pattern in added if pattern.startswith("!") and old]
    if exposed:
        message = f"a removed `read_only_files`: {join_names(exposed, 'and')} may now change"
        is_tighter = len(exposed) < len(added) + len(removed) and bool(new)
        yield Change("read-only-files", path, message, is_tighter, weakened=True)
    elif added or removed:
        names = join_names((pattern.removeprefix("!") for pattern in (*added, *removed)), "and")
        yield Change("read-only-files", path, f"{names} may no longer change", breaking=True)


def _compare_loops(path: str, old: ir.ForEach | None, new: ir.ForEach | None) -> Iterator[Change]:
    before, after = (
        each and (each.item_name, get_guard_form(each.items, path)) for each in (old, new)
    )
    if old and not new:
        yield Change("loop", path, f"it no longer repeats for each of {old.items.text}", True, True)
    elif new and before != after:
        message = f"it repeats for each {new.item_name} of {new.items.text}"
        message += f", and did for each {old.item_name} of {old.items.text}" if old else ""
        yield Change("loop", path, message, breaking=True).mark_undecided()


def _compare_invocations(
    versions: VersionPair, path: str, old: ir.Invocation | None, new: ir.Invocation | None
) -> Iterator[Change]:
    if old and new:
        if old.skill != new.skill:
            message = f"the child skill is {new.skill}, and was {old.skill}"
            yield Change("invoke", path, message, breaking=True).mark_undecided()
        if get_assignment_forms(old.input) != get_assignment_forms(new.input):
            yield Change("invoke", path, "the child's input has changed", True).mark_undecided()
    elif invocation := old or new:
        message = f"the child skill {invocation.skill} is {'gone' if old else 'new'}"
        yield Change("invoke", path, message, breaking=not old, weakened=not new)
    outputs = (each.output if each else ir.EMPTY for each in (old, new))
    yield from compare_assignments(versions.old_access, path, "output", *outputs)


def _compare_hooks(access: ContextAccess, old: ir.State, new: ir.State) -> Iterator[Change]:
    """Yield the changes to `assign` in entry and exit actions, where the order matters too."""
    for hook in ("on_enter", "on_exit"):
        sides: list[Sequence[ir.Action]] = [getattr(state, hook) for state in (old, new)]
        merged = [dict(item for action in side for item in action.assign.items()) for side in sides]
        changes = list(compare_assignments(access, new.path, hook, *merged))
        yield from changes
        is_unreported = any(merged) and not any(change.weakened for change in changes)
        if is_unreported and _list_writes(access, sides[0]) != _list_writes(access, sides[1]):
            message = f"the writes of {hook} have changed, and a gate can read them"
            yield Change("assign", new.path, message, breaking=True).mark_undecided()


def _list_writes(access: ContextAccess, actions: Sequence[ir.Action]) -> list[object]:
    """Return the literal keys and the assignments that a gate reads, for each of `actions`."""
    writes = (
        (
            sorted(filter(access.is_read, each.set_context)),
            select_read_assignments(access, each.assign),
        )
        for each in actions
    )
    return [each for each in writes if any(each)]
