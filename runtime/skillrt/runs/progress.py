"""The `progress` of a view: positions in loops, attempts, and the time that timers have left."""

from collections.abc import Iterator

from ..base.clock import format_timestamp
from ..base.json_types import EMPTY, JsonObject
from ..engine.chart import Assignments, Chart, State, Transition
from ..engine.configuration import Snapshot
from ..expressions.guard import MissingFact
from ..expressions.js import JsError

TIME_UNITS = (("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1))


def iter_progress(snapshot: Snapshot, now: int) -> Iterator[JsonObject]:
    """Yield an entry with `kind`, `state` and `text` for each active loop, timer and counter."""
    for state in snapshot.configuration.states:
        data = snapshot.state_data.get(state.path, EMPTY)
        if state.for_each and "items" in data:
            position, count = data["index"] + 1, len(data["items"])
            text = f"{state.for_each.name} {position} of {count}"
            yield _create_entry("loop", state, text, position=position, count=count)
        for trigger, deadline in data.get("timers", EMPTY).items():
            text = f"{format_duration(deadline - now)} left"
            target, due_at = state.triggers[trigger][0].target, format_timestamp(deadline)
            yield _create_entry("timer", state, text, timer=trigger, target=target, due=due_at)
    if not snapshot.configuration.is_finished:
        attempts = dict(_iter_attempts(snapshot))
        for key, (state, number) in attempts.items():
            text = f"attempt {number}" + (f" ({key})" if len(attempts) > 1 else "")
            yield _create_entry("attempt", state, text, key=key, number=number)


def _create_entry(kind: str, state: State, text: str, **details: object) -> JsonObject:
    return {"kind": kind, "state": state.path, "text": text, **details}


def format_duration(milliseconds: int) -> str:
    """Return a duration in its two largest units, such as `1d 23h`."""
    seconds, parts = max(0, -(-milliseconds // 1000)), list[str]()
    for unit, unit_seconds in TIME_UNITS:
        count, seconds = divmod(seconds, unit_seconds)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(parts[:2]).strip() or "0s"


def _iter_attempts(snapshot: Snapshot) -> Iterator[tuple[str, tuple[State, int]]]:
    """Yield the key, active leaf and attempt number of each counter whose cycle the run is in.

    A counter is a context key that the skill increments on a path that leads back to a leaf.
    """
    chart = snapshot.configuration.chart
    counters = list(_iter_counters(chart))
    successors = {
        state: _list_successors(chart, state) for state in chart.states.values() if counters
    }
    predecessors: dict[State, list[State]] = {state: [] for state in successors}
    for state, targets in successors.items():
        for target in targets:
            predecessors[target].append(state)
    for leaf in snapshot.configuration.leaves if counters else ():
        earlier = _find_reachable_states(predecessors, leaf)
        later = {
            ancestor
            for state in _find_reachable_states(successors, leaf)
            for ancestor in state.iter_ancestors()
        }
        for key, source, target, offset in counters:
            value, initial = snapshot.context.get(key, ""), chart.default_context.get(key, "")
            is_visible = leaf.scope is None or key in leaf.scope
            is_in_cycle = source in later and target in earlier
            if is_visible and is_in_cycle and type(value) is type(initial) is int:
                yield key, (leaf, max(1, value - initial + offset))


def _iter_counters(chart: Chart) -> Iterator[tuple[str, State, State, int]]:
    """Yield each increment's key, source and target, and 1 if it ends an attempt or else 0."""
    for state in chart.states.values():
        sites = [(action.get("assign", EMPTY), state, 0) for action in state.on_enter]
        sites += [(action.get("assign", EMPTY), state, 1) for action in state.on_exit]
        sites += [(each.assign, chart.states[each.target], 1) for each in _iter_transitions(state)]
        for assignments, target, offset in sites:
            for key in _iter_incremented_keys(assignments):
                yield key, state, target, offset


def _iter_incremented_keys(assignments: Assignments) -> Iterator[str]:
    for key, expression in assignments.items():
        try:
            if all(expression.test(EMPTY, {key: value}, "") == value + 1 for value in (0, 41)):
                yield key
        except MissingFact, JsError:
            continue


def _iter_transitions(state: State) -> Iterator[Transition]:
    for alternatives in (*state.on.values(), *state.triggers.values()):
        yield from alternatives


def _list_successors(chart: Chart, state: State) -> list[State]:
    """Return the states that entering `state` or leaving it can activate, whatever guards say."""
    entered = [each for each in state.children if state.parallel or each.path == state.initial]
    transitions = (each for owner in state.iter_ancestors() for each in _iter_transitions(owner))
    return entered + [chart.states[transition.target] for transition in transitions]


def _find_reachable_states(edges: dict[State, list[State]], start: State) -> set[State]:
    visited, stack = {start}, [start]
    while stack:
        unvisited = set(edges[stack.pop()]) - visited
        visited |= unvisited
        stack += unvisited
    return visited
