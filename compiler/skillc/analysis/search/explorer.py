"""Builds the graph, by processing each event that can occur at each node.

In a parallel state, a node expands the group of regions that moved last, and the next group once
that one is done or cannot move. A terminal component that ignores a group then expands it too, so
every group is explored from every state in which the others can come to rest.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import product
from math import prod

from skillrt.engine.candidates import START
from skillrt.engine.chart import BYPASS_STATE, CHILD_ENDED
from skillrt.engine.configuration import get_configuration, resolve_configuration
from skillrt.engine.context_writes import ANSWER_KEYS
from skillrt.engine.microstep import Event
from skillrt.expressions import js

from ..graphs import iter_terminal_components
from ..logic.clauses import PASS, create_field_clause
from ..logic.formulas import AFTER, TRUE, Scope, all_of, create_literal, encode_known
from ..logic.solver import Solver
from .actions import Execution, SearchEnvironment
from .graph import Edge, Graph, Node, SymbolicMicrostep, sort_facts
from .macrosteps import MacrostepInterpreter, SearchLimitError
from .regions import Partition, Regions
from .sender_writes import find_answer_values, has_human_gate

NODES_PER_STATE = 8
MIN_NODE_LIMIT = 2000
MAX_ANSWER_COMBINATIONS = 64
CHILD_OUTCOMES = ("success", "failure", "undecided")
IS_CHILD_OUTCOME = create_field_clause(
    ("payload", "outcome"), CHILD_OUTCOMES.__contains__, CHILD_OUTCOMES
)


class Explorer:
    """One search. If `learns_facts`, nodes keep what guards have shown about fixed keys."""

    def __init__(
        self, environment: SearchEnvironment, regions: Regions, solver: Solver, learns_facts: bool
    ) -> None:
        self.environment = environment
        self.chart, self.dataflow = environment.chart, environment.dataflow
        self.regions = regions
        self.graph = Graph()
        self.graph.widened_keys = environment.abstraction.widened_keys
        self.macrosteps = MacrostepInterpreter(environment, solver, self.graph, learns_facts)
        self._node_limit = max(MIN_NODE_LIMIT, NODES_PER_STATE * len(self.chart.states))
        # Each node to visit, with the index of the group of regions that moved last.
        self._pending: deque[tuple[Node, int]] = deque()
        # For each visited node, whether each group that it has expanded can move.
        self._expansions: dict[Node, dict[int, bool]] = {}

    def explore(self, origin: Node | None = None) -> Graph:
        """Return the graph from `origin`, or from the start of a run."""
        try:
            if origin:
                self.graph.edges[origin] = []
                self._pending.append((origin, 0))
            else:
                self._add_edges(None, self._iter_edges(None, self._create_start(), START), 0)
            while self._pending:
                while self._pending:
                    self._visit(*self._pending.popleft())
                self._expand_ignored_groups()
        except SearchLimitError:
            self.graph.is_complete = False
        return self.graph

    def _create_start(self) -> Execution:
        defaults, abstraction = self.chart.default_context, self.environment.abstraction
        known = {
            key: abstraction.abstract(key, encode_known(defaults.get(key, js.UNDEFINED)))
            for key in self.dataflow.tracked_keys - self.dataflow.loop_keys
        }
        scope = Scope(payload=(), context=((AFTER, None),)).write(known)
        return Execution(get_configuration(self.chart, ()), TRUE, scope, written_keys=None)

    def _visit(self, node: Node, group_index: int) -> None:
        partition = self.regions.find_partition(node.configuration.states)
        if node not in self._expansions:
            self._expansions[node] = {}
            self._expand(node, partition, None, group_index)
            self._add_edges(node, self._iter_bypass_edges(node), 0)
        if not partition:
            return
        for offset in range(group_count := len(partition.groups)):
            index = (group_index + offset) % group_count
            can_move = self._expand_group(node, partition, index)
            if can_move and not partition.is_done(node.configuration, index):
                break

    def _expand_group(self, node: Node, partition: Partition, index: int) -> bool:
        """Add the edges of one group at `node`, and return whether that group can move."""
        expansions = self._expansions[node]
        if index not in expansions:
            edges = self._expand(node, partition, index, index)
            expansions[index] = any(partition.is_internal(e) and e.target != node for e in edges)
        return expansions[index]

    def _expand_ignored_groups(self) -> None:
        """In each terminal component of a parallel state, expand a group that no node has."""
        partitions, successors = {}, {}
        for node, edges in self.graph.edges.items():
            if partition := self.regions.find_partition(node.configuration.states):
                partitions[node] = partition
                successors[node] = [
                    e.target for e in edges if e.target and partition.is_internal(e)
                ]
        for component in list(iter_terminal_components(successors)):
            node = component[0]
            expanded = {index for each in component for index in self._expansions[each]}
            for index in range(len(partitions[node].groups)):
                if index not in expanded and self._expand_group(node, partitions[node], index):
                    break

    def _expand(
        self, node: Node, partition: Partition | None, group_index: int | None, last_index: int
    ) -> list[Edge]:
        """Add the edges for the events of one group, or of no group if `group_index` is None."""
        edges = [
            edge
            for event in self._iter_events(node)
            if not partition or partition.get_group_index(event) == group_index
            for execution in self._iter_executions(node, event)
            for edge in self._iter_edges(node, execution, event)
        ]
        for edge in edges:
            is_unmoved = edge.target and edge.target.signature == node.signature
            continues = partition and (is_unmoved or partition.is_internal(edge))
            self._add_edges(node, [edge], last_index if continues else 0)
        return edges

    def _add_edges(self, origin: Node | None, edges: Iterable[Edge], group_index: int) -> None:
        for edge in edges:
            self.graph.get_outgoing(origin).append(edge)
            if edge.target:
                self.graph.edges.setdefault(edge.target, [])
                self._pending.append((edge.target, group_index))
        if len(self._expansions) > self._node_limit:
            raise SearchLimitError

    def _iter_events(self, node: Node) -> Iterator[Event]:
        """Yield the signals of `node`, the next timer of each state, and each child's end."""
        configuration = node.configuration
        yield from dict.fromkeys(each.signal for each in configuration.get_candidate_transitions())
        for state in configuration.states_with_data:
            pending = [
                name for name in state.timers if (state.path, name) not in node.expired_timers
            ]
            if pending:
                yield state.path, min(pending, key=state.timers.__getitem__)
            if state.invoke:
                yield state.path, CHILD_ENDED

    def _iter_executions(self, node: Node, event: Event) -> Iterator[Execution]:
        """Yield the execution that `event` starts, once for each set of protected writes.

        At a human gate, the engine checks each key alone, so a sender can mix or omit the values
        of the gate's answers.
        """
        configuration, scope = node.configuration, Scope(known=node.known)
        formula = all_of(*sort_facts(node.facts))
        execution = Execution(configuration, formula, scope, node.facts, node.expired_timers)
        if not isinstance(event, str):
            if event[1] == CHILD_ENDED:
                formula = all_of(create_literal(IS_CHILD_OUTCOME, scope, PASS), formula)
                yield execution._replace(formula=formula)
            else:
                yield execution._replace(scope=scope._replace(payload=()))
            return
        carried = self.chart.context_keys
        scope = scope._replace(carried=carried)
        open_keys, options = frozenset[str](), []
        if has_human_gate(configuration):
            values = find_answer_values(configuration, event)
            open_keys = carried.intersection(values).union(ANSWER_KEYS)
            options = [
                [*((key, text) for text in values[key]), None]
                for key in sorted(self.dataflow.tracked_keys.intersection(values) - open_keys)
            ]
            if prod(map(len, options)) > MAX_ANSWER_COMBINATIONS:
                open_keys, options = open_keys.union(values), []
        if unknown_keys := open_keys & carried:
            mutable_keys = (
                k for k, text in node.known if not self.environment.is_immutable(k, text)
            )
            scope = scope.write(dict.fromkeys(unknown_keys.intersection(mutable_keys)))
        for combination in product(*options):
            answer_writes = tuple(filter(None, combination))
            yield execution._replace(scope=scope, open_keys=open_keys, answer_writes=answer_writes)

    def _iter_edges(self, origin: Node | None, start: Execution, event: Event) -> Iterator[Edge]:
        for execution, is_stable in self.macrosteps.iter_results(start, event):
            yield Edge(
                origin,
                event,
                execution.microsteps,
                execution.formula,
                self._create_node(execution) if is_stable else None,
                execution.scope,
                execution.written_keys,
                execution.answer_writes,
                execution.exit_writes,
            )

    def _iter_bypass_edges(self, node: Node) -> Iterator[Edge]:
        origin = node.configuration
        if not self.chart.strict or origin.is_finished or node.is_bypassed:
            return
        leaves = (leaf for leaf in origin.leaves if not leaf.outcome)
        for path in dict.fromkeys(leaf.bypass_target for leaf in leaves):
            target = resolve_configuration(self.chart, [path])
            execution = Execution(target, TRUE, Scope(known=node.known), node.facts)
            microstep = SymbolicMicrostep((), origin, target, target.states)
            yield Edge(node, BYPASS_STATE, (microstep,), TRUE, self._create_node(execution, True))

    def _create_node(self, execution: Execution, is_bypassed: bool = False) -> Node:
        """Return the node of `execution`, without the values that no later step is sure to read."""
        configuration, dataflow = execution.configuration, self.dataflow
        is_parallel = len(configuration.leaves) > 1
        live_keys = dataflow.find_live_keys(configuration) if execution.scope.known else frozenset()

        def is_kept(key: str, text: str) -> bool:
            if self.environment.is_immutable(key, text):
                return True
            is_writable = key in self.chart.context_keys or key in self.environment.fixed_keys
            return not (key in dataflow.tracked_keys or is_parallel or is_writable)

        if is_parallel:  # Any region's signal can write an answer's text at a human gate.
            live_keys = live_keys.difference(ANSWER_KEYS)
        known = tuple(
            [each for each in execution.scope.known if each[0] in live_keys or is_kept(*each)]
        )
        signature, timers = self.regions.get_signature(configuration), execution.expired_timers
        return Node(configuration, signature, known, execution.facts, timers, is_bypassed)
