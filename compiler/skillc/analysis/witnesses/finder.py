"""Finds the payloads that make a real run follow the edges of the graph."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from skillrt.base.json_types import JsonObject
from skillrt.engine.chart import CHILD_ENDED, Chart
from skillrt.engine.context_writes import ANSWER_KEYS
from skillrt.engine.results import Step
from skillrt.expressions import js

from ..logic.edits import ValuationEditor, set_at_path
from ..logic.examples import ExampleFinder
from ..logic.formulas import (
    AFTER,
    BEFORE,
    SENT,
    AllOf,
    Formula,
    Valuation,
    all_of,
    decode_known,
    encode_known,
    find_context_keys,
    iter_literals,
)
from ..queries import TransitionKey, get_compiled_transition, get_transition_key
from ..search.checks import MIXED
from ..search.counters import Counters
from ..search.graph import Edge, Graph, Node
from ..search.sender_writes import find_blocked_keys
from ..search.values import get_items_key
from .paths import WitnessPath, force_step, take_step

# The nesting depth of the conjunctions that the first attempt at a payload considers.
RELAXED_DEPTH = 4


@dataclass(frozen=True)
class WitnessFinder:
    """Every path that it returns has been run. If it finds none, one may still exist.

    `copied_keys` are protected, but the skill copies them from values that a sender can choose.
    """

    chart: Chart
    counters: Counters
    examples: ExampleFinder
    copied_keys: frozenset[str]

    def iter_paths(
        self,
        graph: Graph,
        is_allowed: Callable[[Edge], bool] = lambda edge: True,
        origin: tuple[Node, WitnessPath] | None = None,
        distances: dict[Node, int] | None = None,
    ) -> Iterator[tuple[Node, WitnessPath]]:
        """Yield a path to each node: the cheapest first, or the one with the least `distances`."""
        order, reached = count(), set()
        pending: list[tuple[Any, int, WitnessPath | None, Edge, WitnessPath | None]] = []

        def enqueue_edges(node: Node | None, path: WitnessPath | None) -> None:
            for edge in graph.get_outgoing(node):
                if edge.target and edge.target not in reached and is_allowed(edge):
                    rank = distances[edge.target] if distances else path.cost if path else (0, 0)
                    heapq.heappush(pending, (rank, next(order), path, edge, None))

        enqueue_edges(*(origin or (None, None)))
        while pending:
            rank, _, previous, edge, path = heapq.heappop(pending)
            if edge.target is None or edge.target in reached:
                continue
            if path is None:
                if (path := self.extend_path(previous, edge)) is None:
                    continue
                if not distances and path.cost[0] > rank[0]:
                    heapq.heappush(pending, (path.cost, next(order), previous, edge, path))
                    continue
            reached.add(edge.target)
            yield edge.target, path
            enqueue_edges(edge.target, path)

    def extend_path(
        self, previous: WitnessPath | None, edge: Edge, goal: Formula | None = None
    ) -> WitnessPath | None:
        """Return `previous` followed by `edge`, with inputs that are chosen to satisfy `goal` too.

        Earlier steps are rewritten if `edge` needs another context.
        """
        # The formula of alternative N nests the failure of all N - 1 earlier ones. The engine
        # validates each payload, so a relaxed formula of constant size is tried first.
        for formula in dict.fromkeys([_relax_formula(edge.formula, RELAXED_DEPTH), edge.formula]):
            formula = all_of(formula, goal) if goal else formula
            for earlier, payload, valuation in self.iter_inputs(previous, formula, edge):
                if path := self._follow_edge(earlier, edge, payload, valuation):
                    return path
        return None

    def find_blocked_keys(self, edge: Edge, keys: Iterable[str]) -> set[str]:
        """Return the `keys` that the sender of `edge` cannot choose a value for."""
        keys = set(keys)
        if edge.origin is None:
            return keys & (self.chart.protected_keys | self.copied_keys)
        if not edge.is_sent:
            return keys
        blocked_keys = keys & self.copied_keys
        for route in edge.microsteps[0].routes:
            transition = get_compiled_transition(self.chart, route.transition)
            blocked_keys |= find_blocked_keys(edge.origin.configuration, transition, keys)
        return blocked_keys

    def iter_inputs(
        self, previous: WitnessPath | None, formula: Formula, edge: Edge | None = None
    ) -> Iterator[tuple[WitnessPath | None, JsonObject, Valuation]]:
        """Yield payloads that should satisfy `formula`, each with the path before it."""
        variables = previous.variables if previous else self.chart.default_context
        exit_writes = edge.exit_writes if edge else {}
        fixed_keys = self.chart.fixed_context
        protected_keys = self.chart.protected_keys.difference(ANSWER_KEYS, self.copied_keys)
        blocked_keys = (
            self.find_blocked_keys(edge, find_context_keys(iter_literals(formula))) if edge else ()
        )
        for may_rewrite in (False, True) if previous else (False,):
            editor = ValuationEditor(fixed_keys, may_rewrite, protected_keys, blocked_keys)
            valuation = self.examples.find(formula, {BEFORE: variables, AFTER: exit_writes}, editor)
            if valuation is None:
                continue
            updates = _find_changes(exit_writes, valuation[AFTER])
            if previous is None:
                yield None, updates, valuation
                continue
            # An exit action may not change a fixed key, but an update can restore the value.
            before = valuation[BEFORE]
            immutable = {key: before[key] for key in fixed_keys if before.get(key) is not None}
            restored = {key: immutable[key] for key in immutable if key in exit_writes}
            updates = _find_changes(exit_writes, restored) | updates
            updates |= {k: decode_known(text) for k, text in (edge.answer_writes if edge else ())}
            payload = _add_updates(get_sent_payload(valuation), updates)
            required = _find_changes(variables, before)
            if edge and not edge.is_sent:
                is_child = edge.signal == CHILD_ENDED
                payload = {"outcome": "failure", "child": {}, **payload} if is_child else {}
            else:
                carried = {key: payload[key] for key in payload if key in self.chart.context_keys}
                sent = _find_changes(variables, {**carried, **payload.get("contextUpdates", {})})
                required |= {
                    k: sent[k] for k in fixed_keys if k in sent and variables.get(k) is not None
                }
            if earlier := self.rewrite_path(previous, required):
                yield earlier, payload, valuation

    def rewrite_path(self, path: WitnessPath, required: JsonObject) -> WitnessPath | None:
        """Return the steps of `path` with payloads that leave the `required` variables."""
        if not required:
            return path
        fixed = {key: required[key] for key in required if key in self.chart.fixed_context}
        unassigned, steps = _convert_to_whole_lists(path, required), []
        earlier: WitnessPath | None = path
        while unassigned:
            if earlier is None or earlier.edge is None:
                return None
            current, edge, earlier = earlier, earlier.edge, earlier.previous
            payload = _replace_fields(current.payload, fixed)
            payload = self._assign_copied_values(current, edge, payload, unassigned)
            payload = self._assign_values(earlier, edge, payload, unassigned)
            steps.append((edge, payload, current.valuation))
        for step in reversed(steps):
            if (earlier := self._follow_edge(earlier, *step)) is None:
                return None
        return earlier if earlier and not _find_changes(earlier.variables, required) else None

    def _assign_copied_values(
        self, current: WitnessPath, edge: Edge, payload: JsonObject, unassigned: JsonObject
    ) -> JsonObject:
        """Move each of `unassigned` that `edge` copies to its source; return the payload."""
        for key, _ in edge.scope.bindings:
            scope, (root, *keys) = edge.scope.resolve(("context", key))
            location = scope.locate((root, *keys))
            if key not in unassigned or not location or location[0] not in (SENT, BEFORE, AFTER):
                continue
            value = unassigned.pop(key)
            if root == "payload":
                payload = set_at_path(payload, tuple(keys), value)
            else:
                whole = unassigned.get(keys[0], current.context.get(keys[0]))
                unassigned[keys[0]] = set_at_path(whole, tuple(keys[1:]), value)
        return payload

    def _assign_values(
        self,
        previous: WitnessPath | None,
        edge: Edge,
        payload: JsonObject,
        unassigned: JsonObject,
    ) -> JsonObject:
        """Move each of `unassigned` that the sender of `edge` can write into a new payload."""
        fixed_keys, values = self.chart.fixed_context, {}
        for key in [*unassigned.keys() - self.find_blocked_keys(edge, unassigned)]:
            if previous and key in fixed_keys and previous.context.get(key) is not None:
                continue  # A fixed key has to be given no later than the step that set it.
            if not previous or (key in payload and key in self.chart.context_keys):
                payload = _replace_fields({**payload, key: None}, {key: unassigned.pop(key)})
            elif js.is_same_json(payload.get(key, unassigned[key]), unassigned[key]):
                values[key] = unassigned.pop(key)  # An update may not contradict its field.
        return _add_updates(payload, dict(sorted(values.items())))

    def _follow_edge(
        self, previous: WitnessPath | None, edge: Edge, payload: JsonObject, valuation: Valuation
    ) -> WitnessPath | None:
        """Return `previous` followed by one step, if that step is the one that `edge` describes."""
        if previous and edge.is_forced:
            target, snapshot = edge.microsteps[0].target, previous.step.snapshot
            return force_step(target, snapshot.context, snapshot.state_data, previous, edge)
        if not previous and self.chart.protected_keys & self.chart.find_overrides(payload).keys():
            return None
        path = take_step(self.chart, previous, edge.event, payload, valuation, edge)
        return path if path and self.matches_edge(path, edge) else None

    def matches_edge(self, path: WitnessPath, edge: Edge) -> bool:
        """Whether the last step of `path` takes the transitions of `edge`, to its known values."""
        if edge.target is None:
            return "cycle" in path.step.trace[0]
        planned = [each.list_keys() for each in edge.microsteps if each.routes]
        if not path.step.accepted or list_taken_routes(path.step) != planned:
            return False
        known = (each for each in edge.target.known if each[0] in self.chart.protected_keys)
        return all(self._has_known_value(path, key, text) for key, text in known)

    def _has_known_value(self, path: WitnessPath, key: str, text: str) -> bool:
        value = path.context.get(key, js.UNDEFINED)
        if type(value) is int:
            value = min(value, self.counters.ceilings.get(key, value))
        return encode_known(value) == text or js.is_same_json(value, decode_known(text))


def list_taken_routes(step: Step) -> list[list[tuple[TransitionKey, str | None]]]:
    """Return the transition and detour of each route that each microstep of `step` took."""
    plans = (each.node.plan for each in step.list_microsteps() if not each.is_refused)
    return [
        [(get_transition_key(each.transition), each.detour) for each in plan.taken]
        for plan in plans
        if plan.origin.leaves
    ]


def _convert_to_whole_lists(path: WitnessPath, required: JsonObject) -> JsonObject:
    """Return `required` with each loop's item and remaining items merged into its whole list."""
    converted, state_data = dict(required), path.step.snapshot.state_data
    for state in reversed(path.configuration.states):
        key = get_items_key(state.path)
        if state.for_each and not converted.keys().isdisjoint([key, state.for_each.name]):
            items, count = state_data[state.path]["items"], state_data[state.path]["index"] + 1
            started, remaining = items[:count], converted.get(key, items[count:])
            if started and state.for_each.name in converted:
                started[-1] = converted.pop(state.for_each.name)
            converted[key] = [*started, *remaining] if js.is_array(remaining) else remaining
    return converted


def _relax_formula(formula: Formula, depth: int) -> Formula:
    """Return `formula` without the conjunctions that are nested more than `depth` deep."""
    if not isinstance(formula, AllOf):
        return formula
    parts = tuple(_relax_formula(part, depth - 1) for part in formula.parts) if depth else ()
    return formula if parts == formula.parts else all_of(*parts)


def merge_roots(valuation: Valuation, kind: str) -> JsonObject:
    """Return the values under every root of `valuation` that an observation of `kind` made."""
    roots = (root for root in valuation if isinstance(root, tuple) and root[0] == kind)
    return {key: value for root in roots for key, value in valuation[root].items()}


def get_sent_payload(valuation: Valuation) -> JsonObject:
    return {**valuation.get(SENT, {}), **merge_roots(valuation, MIXED)}


def _find_changes(old: JsonObject, new: JsonObject) -> JsonObject:
    if new is old:
        return {}
    return {
        key: new[key] for key in new if key not in old or not js.is_same_json(old[key], new[key])
    }


def _add_updates(payload: JsonObject, updates: JsonObject) -> JsonObject:
    merged = {**payload.get("contextUpdates", {}), **updates}
    return {**payload, "contextUpdates": merged} if updates else payload


def _replace_fields(payload: JsonObject, values: JsonObject) -> JsonObject:
    """Return `payload` with `values` for the fields and updates that it already has."""
    replaced = {key: values.get(key, value) for key, value in payload.items()}
    if updates := payload.get("contextUpdates"):
        replaced["contextUpdates"] = {key: values.get(key, value) for key, value in updates.items()}
    return replaced
