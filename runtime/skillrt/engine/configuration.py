"""The set of active states, and the snapshot that pairs it with a context."""

from collections.abc import Collection, Iterable, Iterator
from operator import attrgetter

from ..base.json_types import EMPTY, JsonObject, JsonValue
from .chart import ON_DONE, Chart, State, Transition

# A parallel chart has exponentially many configurations and selections, so the cache is bounded.
MAX_CACHE_SIZE = 200_000


class Configuration:
    """The active states of `chart`. Use `get_configuration`, which interns them.

    `leaves` and `states` are in document order. A leaf is an active state with no active
    substate. `path` is that of the leaves' nearest common ancestor, or "" before the start.
    """

    def __init__(self, chart: Chart, leaves: tuple[State, ...]) -> None:
        self.chart = chart
        self.leaves = leaves
        self.states = sort_states({state for leaf in leaves for state in leaf.iter_ancestors()})
        ancestor = find_common_ancestor(leaves[0], leaves[-1]) if leaves else None
        self.path = ancestor.path if ancestor else ""
        self.acting_state = next((leaf for leaf in leaves if leaf.runtime_action), None)
        self.states_with_data = [state for state in self.states if state.data_keys]
        # Every step reads this, and testing for None is faster than testing an empty set.
        self.context_keys = chart.context_keys or None
        # The root of the decision tree for each event so far. Owned by `selection`.
        self.selections: dict[object, JsonValue] = {}

    @property
    def leaf_paths(self) -> list[str]:
        return sorted(leaf.path for leaf in self.leaves)

    @property
    def outcome(self) -> str | None:
        """How the run ended ("success", "failure" or "undecided"), or None if it has not."""
        if not all(leaf.outcome or leaf.completes for leaf in self.leaves):
            return None
        outcomes = {leaf.outcome for leaf in self.leaves}
        return next(
            (each for each in ("failure", "undecided", "success") if each in outcomes), None
        )

    @property
    def is_finished(self) -> bool:
        return self.outcome is not None

    def is_done(self, state: State) -> bool:
        """Whether the active `state` has reached its final substate, in every region."""
        children = [child for child in state.children if child in self.states]
        if not children:
            return state.completes
        if state.parallel:
            return all(map(self.is_done, children))
        # A substate that has its own `on_done` consumes the completion.
        return ON_DONE not in children[0].triggers and self.is_done(children[0])

    def get_candidate_transitions(self) -> list[Transition]:
        """Return every transition that a signal can select, in the order of evaluation."""
        owners = dict.fromkeys(state for leaf in self.leaves for state in leaf.iter_ancestors())
        return [each for state in owners for listed in state.on.values() for each in listed]

    def __repr__(self) -> str:
        return f"Configuration({self.leaf_paths})"


class Snapshot:
    """The state of a machine. The engine never mutates one, so snapshots may share their parts.

    `state_data` holds, by the path of an active state, what that state keeps while it is active:
    `items` and `index` for a loop, `timers` (deadlines by trigger), `child` and `files`.
    """

    configuration: Configuration
    context: JsonObject
    state_data: dict[str, JsonObject]


def create_snapshot(
    configuration: Configuration, context: JsonObject, state_data: JsonObject = EMPTY
) -> Snapshot:
    snapshot = Snapshot()
    snapshot.configuration, snapshot.context = configuration, context
    snapshot.state_data = state_data
    return snapshot


def get_configuration(chart: Chart, leaves: Iterable[State]) -> Configuration:
    """Return the interned configuration of `chart` that has exactly these `leaves`."""
    key = sort_states(leaves) if leaves else ()
    configuration: Configuration | None = chart.configurations.get(key)
    if configuration is None:
        reserve_cache_space(chart, len(key))
        configuration = chart.configurations[key] = Configuration(chart, key)
    return configuration


def resolve_configuration(chart: Chart, paths: Iterable[str]) -> Configuration:
    """Return the configuration in which the states `paths` are active, completed by defaults."""
    return get_configuration(chart, find_leaves(chart, [chart.states[path] for path in paths]))


def find_leaves(
    chart: Chart, required: Collection[State], started_loops: Collection[State] | None = None
) -> list[State]:
    """Return the leaves that are active when the states in `required` are.

    Where `required` does not choose a substate, the initial one is active. A `for_each` state
    that is not in `started_loops` has no item yet, so it is a leaf; None means that all have one.
    """
    chosen = {state.parent: state for each in required for state in each.iter_ancestors()}

    def descend(state: State) -> Iterator[State]:
        child = chosen.get(state)
        has_item = not state.for_each or started_loops is None or state in started_loops
        if child is None and state.initial and has_item:
            child = chart.states[state.initial]
        children = state.children if state.parallel else [child] if child else []
        for each in children:
            yield from descend(each)
        if not children:
            yield state

    return list(descend(chosen[None])) if chosen else []


def find_common_ancestor(first: State, second: State) -> State | None:
    """Return the innermost state that is, or contains, both. None stands for the chart's root."""
    ancestors = set(second.iter_ancestors())
    return next((state for state in first.iter_ancestors() if state in ancestors), None)


def sort_states(states: Iterable[State]) -> tuple[State, ...]:
    return tuple(sorted(states, key=attrgetter("document_order")))


def reserve_cache_space(chart: Chart, size: int) -> None:
    """Count `size` more entries in the cache of `chart`, and empty the cache if it is full."""
    if chart.cache_size > MAX_CACHE_SIZE:
        stale, chart.configurations, chart.cache_size = chart.configurations, {}, 0
        for configuration in list(stale.values()):
            configuration.selections = {}
    chart.cache_size += size
