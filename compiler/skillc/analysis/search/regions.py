"""Partitions the regions of each parallel state into groups that cannot affect one another.

The steps of different groups commute, so the search takes one order of the groups instead of every
interleaving. Regions are in one group if they share a signal, or if one writes a tracked key that
the other reads or writes. If the order matters once the parallel state is left early, the regions
whose writes outlast it are in one group with the regions that can leave it.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cache

from skillrt.engine.chart import BYPASS_STATE, ON_DONE, State
from skillrt.engine.configuration import Configuration, resolve_configuration
from skillrt.engine.microstep import Event

from ..logic.clauses import reads_event
from ..queries import is_within, iter_expressions
from .dataflow import Dataflow
from .graph import Edge

ORDER_DEPENDENT = "order-dependent"


def iter_subtree(state: State) -> Iterator[State]:
    """Yield `state` and its descendants."""
    yield state
    for child in state.children:
        yield from iter_subtree(child)


def _is_passive(state: State) -> bool:
    """Whether being active, or being exited, has no effect that depends on `state`."""
    return not (state.on or state.triggers or state.on_exit or state.data_keys or state.human_gate)


def _iter_regions(parallel: State) -> Iterator[State]:
    for child in parallel.children:
        yield from _iter_regions(child) if child.parallel and _is_passive(child) else [child]


class Partition:
    """The `groups` of the regions of `parallel`. The one that contains `last_path` comes last."""

    def __init__(self, dataflow: Dataflow, parallel: State, last_path: str = "") -> None:
        self.dataflow = dataflow
        self.parallel = parallel
        self.regions = {
            s: region for region in _iter_regions(parallel) for s in iter_subtree(region)
        }
        outer_states = [dataflow.skill.states_by_path[s.path] for s in parallel.iter_ancestors()]
        self._outer_signals = {signal for state in outer_states for signal in state.transitions}
        # An ancestor's expression can read the path of the first region's leaf.
        expressions = (each for state in outer_states for _, each in iter_expressions(state))
        self.reads_leaf = any(reads_event(each.tree) for each in expressions)
        self._signals: dict[State, set[str]] = defaultdict(set)
        for state, region in self.regions.items():
            self._signals[region].update(self._iter_signals(state))
        self.groups = self._order_groups(_merge_overlapping(self._find_resources()), last_path)
        self._indexes: dict[object, int] = {
            key: index
            for index, group in enumerate(self.groups)
            for region in group
            for key in (region, *self._signals[region])
        }

    def _order_groups(self, groups: list[list[State]], last_path: str) -> list[list[State]]:
        """Return `groups` in an order in which each can move on from its final states.

        It can do so only while another group is not done. So the last groups are merged until each
        of them that has such moves, and every earlier one, has a partner that starts unfinished.
        """
        final_states = [state for state in self.regions if state.completes]
        reopening = {
            self.regions[state]
            for final in final_states
            for state in final.iter_ancestors()
            if state in self.regions and (state.on or state.triggers)
        }
        entered = self._find_entered_states() if reopening else set()
        may_start_done = {self.regions[state] for state in entered.intersection(final_states)}
        groups.sort(
            key=lambda group: (
                any(is_within(last_path, region.path) for region in group),
                reopening.isdisjoint(group) and not may_start_done.issuperset(group),
            )
        )
        merged: list[State] = []
        unfinished_count = 0
        while groups and unfinished_count < (1 if reopening.isdisjoint(merged) else 2):
            unfinished_count += not may_start_done.issuperset(groups[-1])
            merged += groups.pop()
        return [*groups, merged]

    def _find_entered_states(self) -> set[State]:
        """Return the states that the start, or a transition from outside their region, enters."""
        chart = self.dataflow.chart
        entered = set(resolve_configuration(chart, [chart.initial]).states)
        for source, transfers in self.dataflow.transfers.items():
            for transfer in transfers:
                if not self._is_local(source.path, transfer.target.path):
                    entered.update(transfer.states)
        return entered

    def _iter_signals(self, state: State) -> Iterator[str]:
        source = self.dataflow.skill.states_by_path[state.path]
        yield from state.on
        yield from filter(None, (each.emit_signal for each in (*source.on_enter, *source.on_exit)))
        answers = source.human_gate.answers.values() if source.human_gate else ()
        yield from (answer.signal for answer in answers)

    def _find_resources(self) -> dict[State, set[Hashable]]:
        """Return what each region uses, such that regions that use nothing in common commute."""
        dataflow = self.dataflow
        sources = {state: dataflow.skill.states_by_path[state.path] for state in self.regions}
        relevant_keys = dataflow.tracked_keys.union(dataflow.skill.fixed_context)
        writes = {state: dataflow.find_writes(sources[state]) & relevant_keys for state in sources}
        written_keys = frozenset[str]().union(*writes.values())
        lasting_keys = self._find_lasting_keys() if written_keys else frozenset()
        resources: dict[State, set[Hashable]] = {
            region: {("signal", signal) for signal in signals}
            for region, signals in self._signals.items()
        }
        observable, exiting = set[State](), set[State]()
        for state, region in self.regions.items():
            reads = dataflow.reads[state.path] | dataflow.find_related_keys(writes[state])
            resources[region].update(("key", key) for key in (reads | writes[state]) & written_keys)
            emits_on_exit = any(action.emit_signal for action in sources[state].on_exit)
            if writes[state] & lasting_keys or emits_on_exit or self.reads_leaf:
                observable.add(region)
            targets = (
                t for each in sources[state].iter_transitions() for _, t in each.iter_targets()
            )
            is_local = all(self._is_local(state.path, target) for target in targets)
            shares_signal = not self._outer_signals.isdisjoint(self._signals[region])
            if state.bypass_target != BYPASS_STATE or shares_signal or not is_local:
                exiting.add(region)
        for region in observable | exiting if observable else ():
            resources[region].add(ORDER_DEPENDENT)
        return resources

    def _find_lasting_keys(self) -> frozenset[str]:
        """Return the keys that may be read after the parallel state is left before it is done."""
        dataflow, parallel = self.dataflow, self.parallel
        keys = set(dataflow.skill.fixed_context)
        for state in parallel.iter_ancestors():
            source = dataflow.skill.states_by_path[state.path]
            # `on_done` follows every region's last step, so it sees the same values in any order.
            is_interruptible = state.on or state.on_exit or set(state.triggers) - {ON_DONE}
            if is_interruptible:
                keys |= dataflow.reads[state.path]
                keys |= dataflow.find_related_keys(dataflow.find_writes(source))
            for transfer in dataflow.transfers[state]:
                if transfer.signal != ON_DONE:
                    keys |= dataflow.find_keys_live_before(transfer)
        for state in self.regions:
            for transfer in dataflow.transfers[state]:
                if not self._is_local(state.path, transfer.target.path):
                    keys |= dataflow.find_keys_live_before(transfer)
                    # The ancestors that stay active may read any of their live keys later.
                    ancestors = filter(parallel.is_descendant_of, transfer.target.iter_ancestors())
                    keys.update(*(dataflow.live_keys[ancestor] for ancestor in ancestors))
        return frozenset(keys)

    def _is_local(self, source: str, target: str) -> bool:
        """Whether a transition from `source` to `target`, or to "", stays in one region."""
        states = self.dataflow.chart.states
        region = self.regions.get(states[source])
        return region is not None and region is self.regions.get(states[target or source])

    def is_internal(self, edge: Edge) -> bool:
        """Whether every transition of `edge` stays in its own region of the parallel state."""
        routes = edge.iter_routes()
        is_local = all(self._is_local(route.transition.owner, route.target) for route in routes)
        return is_local and edge.target is not None and not edge.is_forced

    def get_group_index(self, event: Event) -> int | None:
        """Return the index of the group that takes `event`, or None if only an ancestor does."""
        if isinstance(event, str):
            return self._indexes.get(event)
        region = self.regions.get(self.dataflow.chart.states[event[0]])
        return self._indexes.get(region)

    def is_done(self, configuration: Configuration, group_index: int) -> bool:
        return all(map(configuration.is_done, self.groups[group_index]))


def _merge_overlapping(resources: dict[State, set[Hashable]]) -> list[list[State]]:
    """Return the connected components of the regions that share `resources`, in document order."""
    users: dict[Hashable, list[State]] = defaultdict(list)
    for region, used in resources.items():
        for resource in used:
            users[resource].append(region)
    groups, remaining = [], dict(resources)
    for first in resources:
        group, pending = [], [first]
        while pending:
            if (region := pending.pop()) in remaining:
                group.append(region)
                pending += (each for used in remaining.pop(region) for each in users.pop(used, ()))
        groups += [group] if group else []
    return groups


class Regions:
    """The partition of each outermost parallel state in the chart of `dataflow`."""

    def __init__(self, dataflow: Dataflow, last_path: str = "") -> None:
        self.partitions = {
            state: Partition(dataflow, state, last_path)
            for state in dataflow.chart.states.values()
            if [each for each in state.iter_ancestors() if each.parallel] == [state]
        }
        self._goals = {path for each in dataflow.skill.invariants for path in each.always_can_reach}
        self._classify_leaf = cache(self._compute_leaf_class)

    def find_partition(self, states: Iterable[State]) -> Partition | None:
        """Return the partition of the first of `states` that has one."""
        return next(filter(None, map(self.partitions.get, states)), None)

    def get_signature(self, configuration: Configuration) -> Hashable:
        """Return a value that is equal for configurations that differ only in equivalent ends."""
        leaves = configuration.leaves
        return frozenset(map(self._classify_leaf, leaves)) if len(leaves) > 1 else leaves

    def _compute_leaf_class(self, leaf: State) -> Hashable:
        partition = self.find_partition(leaf.iter_ancestors())
        if not (leaf.outcome or leaf.completes) or not partition or partition.reads_leaf:
            return leaf
        anchor = next(
            state
            for state in leaf.iter_ancestors()
            if state.parallel or state.path in self._goals or not _is_passive(state)
        )
        return anchor, leaf.outcome, leaf.completes
