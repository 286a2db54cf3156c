"""Decides `always_can_reach`: from every run, some events lead to a goal if the gates agree.

The graph can only show that there is no path. To show that there is one, the engine runs a path
from each node, once for each class of values of the keys that a sender cannot replace there.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

from skillrt.base.json_types import JsonObject
from skillrt.expressions import js

from ...base.diagnostics import Diagnostic, Span
from ...ir.queries import iter_read_paths
from ..logic.edits import FILLER
from ..logic.formulas import (
    BEFORE,
    AllOf,
    Literal,
    decode_known,
    encode_known,
    find_context_keys,
    iter_literals,
)
from ..logic.terms import compile_term
from ..messages import join_names
from ..search.graph import Edge, Graph, Node
from ..search.observations import ArgumentRule, find_argument_error, iter_argument_rules
from ..search.sender_writes import find_answer_values, find_blocked_keys
from ..search.values import get_index_key, get_items_key
from ..skill_analysis import SkillAnalysis
from ..witnesses.paths import WitnessPath, force_step
from .errors import create_unproved_error, create_violation
from .samples import find_read_keys, is_sampled_exactly, list_samples

RUNS_PER_NODE = 8
MIN_RUN_LIMIT = 5000
MAX_REFUTATION_ATTEMPTS = 20


def check_always_can_reach(
    analysis: SkillAnalysis, span: Span, goals: Sequence[str]
) -> Iterator[Diagnostic]:
    """Yield an error at `span` unless every run is proved to be able to reach one of `goals`."""
    names = join_names(goals, "or")
    claim = f"{names} can always be reached"
    if not analysis.graph.is_complete:
        yield create_unproved_error(analysis, span, claim, None)
        return
    unproved_leaf, path = Liveness(analysis, goals).decide()
    if path:
        message = f"a run can come to {path.step.state}, and cannot reach {names} from there"
        help = find_missing_argument(path) or _find_unusable_argument(analysis, path)
        help = "list that end here too" if path.configuration.is_finished else help
        yield create_violation(path, span, message, help or "give it a way on")
    elif unproved_leaf:
        reason = f"no way from {unproved_leaf} was found that is open in every run"
        yield create_unproved_error(analysis, span, claim, reason)


class Liveness:
    """A key is *held* at a node if a sender may be unable to replace it before a guard reads it."""

    def __init__(self, analysis: SkillAnalysis, goals: Iterable[str]) -> None:
        self.analysis = analysis
        self.chart, self.graph = analysis.chart, analysis.graph
        self.goals = {self.chart.states[path] for path in goals}
        self.fixed_keys = list(analysis.skill.fixed_context)
        self.distances = self._compute_distances(self.graph)
        self.remaining_run_count = max(MIN_RUN_LIMIT, RUNS_PER_NODE * len(self.graph.edges))
        self.literals = {
            node: list(dict.fromkeys(each for e in edges for each in iter_literals(e.formula)))
            for node, edges in self.graph.edges.items()
        }
        literals = [literal for each in self.literals.values() for literal in each]
        self.clauses = list(dict.fromkeys(literal.clause for literal in literals))
        self.read_keys = find_context_keys(literals)
        if any(("context",) in clause.reads for clause in self.clauses):
            self.read_keys |= self.chart.context_keys | self.chart.protected_keys
        # The keys whose value can outlast an event, whatever its sender does.
        edges = (edge for edge in self.graph.iter_edges() if edge.origin and not edge.is_forced)
        self.persistent_keys = set(self.fixed_keys).union(*map(self._find_constrained_keys, edges))
        self._samples: dict[str, list[Any]] = {}
        # For a node with certain held values, the keys that its path to a goal depends on.
        self._proofs: dict[tuple[Node, str], frozenset[str]] = {}

    def _enters_goal(self, edge: Edge) -> bool:
        is_entered = any(not self.goals.isdisjoint(each.entered) for each in edge.microsteps)
        return is_entered and edge.target is not None and not edge.is_forced

    def _is_goal(self, node: Node) -> bool:
        return not self.goals.isdisjoint(node.configuration.states)

    def _compute_distances(self, graph: Graph) -> dict[Node, int]:
        return graph.compute_distances(
            node
            for node, edges in graph.edges.items()
            if self._is_goal(node) or any(map(self._enters_goal, edges))
        )

    def decide(self) -> tuple[str | None, WitnessPath | None]:
        """Return a leaf for which the claim is not proved, and a run that refutes it, if any."""
        nodes = [node for node in self.graph.edges if not (node.is_bypassed or self._is_goal(node))]
        if dead_ends := [node for node in nodes if node not in self.distances]:
            paths = filter(None, map(self.analysis.find_path_to, dead_ends))
            return dead_ends[0].leaf, min(paths, key=lambda path: path.cost, default=None)
        unproved_leaf, attempt_count = None, 0
        for node in sorted(nodes, key=self.distances.__getitem__):
            for context in self._iter_unproved_contexts(node, {}):
                unproved_leaf, attempt_count = unproved_leaf or node.leaf, attempt_count + 1
                path = self._find_refutation(node, context)
                if path or attempt_count == MAX_REFUTATION_ATTEMPTS:
                    return unproved_leaf, path
        return unproved_leaf, None

    def iter_runs_without_argument(self) -> Iterator[tuple[Node, WitnessPath]]:
        """Yield runs that rest where a command cannot start, and have no other path to a goal."""
        for node, literals in self.literals.items():
            has_command = any(isinstance(literal.clause, ArgumentRule) for literal in literals)
            is_open = node in self.distances and not (node.is_bypassed or self._is_goal(node))
            path = self.analysis.find_path_to(node) if has_command and is_open else None
            if path and find_missing_argument(path):
                refutation = self._find_refutation(node, path.variables)
                yield from [(node, refutation)] if refutation else ()

    def _find_constrained_keys(self, edge: Edge) -> set[str]:
        """Return the keys that cannot be added, with any value, to a payload that takes `edge`."""
        assert edge.origin
        paths = [path for literal in iter_literals(edge.formula) for path in literal.clause.reads]
        fields = {path[1:] for path in paths if path[0] == "payload"}
        transitions = edge.origin.configuration.get_candidate_transitions()
        if (
            not edge.is_sent
            or edge.origin.configuration.acting_state
            or any(each.contract for each in transitions if each.signal == edge.signal)
            or not fields.isdisjoint({(), ("contextUpdates",)})
        ):
            return set(self.read_keys)
        # A field that a guard reads must not be contradicted by `contextUpdates`.
        names = {field[1] if field[0] == "contextUpdates" else field[0] for field in fields}
        owned_keys = self.chart.protected_keys | self.analysis.dataflow.loop_keys
        return self.read_keys & {*names, *self.fixed_keys, *owned_keys}

    def _list_held_keys(self, node: Node) -> list[str]:
        dataflow = self.analysis.dataflow
        keys = (
            find_context_keys(self.literals[node]) - self.chart.context_keys | self.persistent_keys
        )
        keys -= dataflow.tracked_keys - dataflow.find_live_keys(node.configuration)
        known = dict(node.known)
        return [key for key in dict.fromkeys([*self.fixed_keys, *sorted(keys)]) if key not in known]

    def _get_default(self, key: str) -> Any:
        is_loop = key in self.analysis.dataflow.loop_keys
        return [] if is_loop else self.chart.default_context.get(key, js.UNDEFINED)

    def _create_variables(self, node: Node, values: JsonObject) -> JsonObject:
        """Return variables for `node` with `values`. A key that a sender can replace is null."""
        variables = dict.fromkeys(self.read_keys)
        for key in self._list_held_keys(node):
            if key in values or key not in self.fixed_keys:
                variables[key] = values.get(key, self._get_default(key))
            else:
                variables[key] = next(self._iter_samples(node, key), None)
        variables.update({key: decode_known(text) for key, text in node.known})
        return {key: value for key, value in variables.items() if value is not js.UNDEFINED}

    def _iter_samples(self, node: Node, key: str) -> Iterator[Any]:
        if key not in self._samples:
            keeps_type = key in self.fixed_keys or key in self.analysis.dataflow.loop_keys
            self._samples[key] = list_samples(key, self.clauses, self._get_default(key), keeps_type)
        facts = [fact for fact in node.facts if fact.clause.reads[0][1] == key]
        return (v for v in self._samples[key] if all(f.holds({BEFORE: {key: v}}) for f in facts))

    def _iter_unproved_contexts(self, node: Node, values: JsonObject) -> Iterator[JsonObject]:
        """Yield variables with `values` from which no path is found. Only relevant keys vary."""
        fact_keys = (fact.clause.reads[0][1] for fact in node.facts)
        if not all(list(self._iter_samples(node, key)) for key in fact_keys):
            return  # Only a start payload of the wrong type leads here.
        variables = self._create_variables(node, values)
        self.remaining_run_count -= 1
        dependencies = self._prove_path(node, variables) if self.remaining_run_count > 0 else None
        if dependencies is None:
            yield variables
            return
        unvaried_keys = dependencies.difference(values)
        if key := next((k for k in self._list_held_keys(node) if k in unvaried_keys), None):
            for value in self._iter_samples(node, key):
                yield from self._iter_unproved_contexts(node, {**values, key: value})

    def _get_proof_key(self, node: Node, variables: JsonObject) -> tuple[Node, str]:
        values = (variables.get(key, js.UNDEFINED) for key in self._list_held_keys(node))
        return node, " ".join(map(encode_known, values))

    def _prove_path(self, node: Node, variables: JsonObject) -> frozenset[str] | None:
        """Return the keys that a path from `node` to a goal depends on, if the engine runs one."""
        finder, root = self.analysis.finder, _create_resting_run(node, variables)
        if root is None:
            return None

        def is_progress(edge: Edge) -> bool:
            return edge.target in self.distances and not (edge.is_forced or self._enters_goal(edge))

        paths = finder.iter_paths(self.graph, is_progress, (node, root), self.distances)
        for reached, path in chain([(node, root)], paths):
            proof_key = self._get_proof_key(reached, path.variables)
            later_keys = None if path is root else self._proofs.get(proof_key)
            final_edges = filter(self._enters_goal, self.graph.edges[reached])
            completions = (finder.extend_path(path, edge) for edge in final_edges)
            for whole in [path] if later_keys is not None else filter(None, completions):
                if (keys := self._find_dependencies(node, whole, later_keys or ())) is not None:
                    self._proofs[self._get_proof_key(node, variables)] = keys
                    return keys
        return None

    def _find_dependencies(
        self, node: Node, path: WitnessPath, later_keys: Iterable[str]
    ) -> frozenset[str] | None:
        """Return the keys whose values at `node` decide whether `path` can be repeated.

        `later_keys` are those that the steps after `path` depend on. Return None if a key is read
        in a way that samples do not cover.
        """
        context_keys, dependencies = self.chart.context_keys, set[str]()
        # The keys that still have their value from `node`, and those computed from such keys.
        inherited, derived = set(self._list_held_keys(node)), set[str]()
        for previous, current in pairwise(path.list_prefixes()):
            edge = current.edge
            assert edge
            if any(map(self._has_action_on_fixed_key, edge.iter_entered_paths())):
                return None
            payload = current.payload if edge.is_sent else {}
            sent = context_keys.intersection(payload)
            written = sent.union(payload.get("contextUpdates", ()))
            written -= {*self.fixed_keys, *dict(edge.answer_writes)}
            if self.analysis.finder.find_blocked_keys(edge, written & inherited):
                return None  # It was accepted only because the payload repeats the sampled value.
            # A sender can restore any sampled value, except for an absent one.
            replaceable = (inherited & previous.context.keys()) - self._find_constrained_keys(edge)
            replaceable.difference_update(self.fixed_keys)
            inherited -= (replaceable & context_keys) | (written & sent)
            for literal in iter_literals(edge.formula):
                keys = find_read_keys(literal.clause, inherited, self.fixed_keys)
                is_indirect = _reads_through_binding(literal, inherited)
                is_derived = find_read_keys(literal.clause, derived, ())
                if is_indirect or is_derived or (keys and not is_sampled_exactly(literal.clause)):
                    return None
                dependencies |= keys
            changed_keys = {*current.step.changes, *dict(edge.scope.bindings)}
            dependencies |= inherited.intersection(self.fixed_keys, changed_keys)
            derived = derived - changed_keys | _find_derived_keys(edge, inherited | derived)
            inherited -= replaceable.union(changed_keys).difference(self.fixed_keys)
        if not derived.isdisjoint(later_keys):
            return None
        return frozenset(dependencies | inherited.intersection(later_keys))

    def _has_action_on_fixed_key(self, path: str) -> bool:
        """Whether the action of the state `path` is a stub, although a fixed key decides it."""
        action = self.analysis.skill.states_by_path[path].runtime_action
        if action and action.kind == "json_schema":
            return (action.value or "").partition(".")[0] in self.fixed_keys
        if action and action.expression and not compile_term(action.expression.tree):
            paths = iter_read_paths(action.expression.tree)
            return any(each[1:2] in ((), (key,)) for each in paths for key in self.fixed_keys)
        return False

    def _find_refutation(self, node: Node, variables: JsonObject) -> WitnessPath | None:
        """Return a run to `node` with the held `variables`, if it is proved to be a dead end."""
        held = {key: variables.get(key, js.UNDEFINED) for key in self._list_held_keys(node)}
        held = {k: v for k, v in held.items() if k not in self.fixed_keys or not js.is_nullish(v)}
        path = self.analysis.find_path_to(node)
        if path is None:
            return None
        actual = path.variables
        required = {
            k: v for k, v in held.items() if not js.is_same_json(v, actual.get(k, js.UNDEFINED))
        }
        if js.UNDEFINED in required.values():
            return None
        path = self.analysis.finder.rewrite_path(path, required)
        replaceable = self._find_replaceable_keys(node)
        known = [(key, encode_known(held[key])) for key in held.keys() - replaceable]
        origin = replace(node, known=tuple(sorted([*node.known, *known])))
        return path if path and self._is_dead_end(origin, path.context) else None

    def _find_replaceable_keys(self, node: Node) -> set[str]:
        """Return the keys that some signal at `node` may change before its guards read them."""
        configuration = node.configuration
        keys = self.chart.context_keys.difference(self.fixed_keys)
        replaceable: set[str] = set()
        for transition in configuration.get_candidate_transitions():
            replaceable |= keys.intersection(find_answer_values(configuration, transition.signal))
            replaceable |= keys - find_blocked_keys(configuration, transition, keys)
        return replaceable

    def _is_dead_end(self, origin: Node, context: JsonObject) -> bool:
        graph = self.analysis.explore(origin)
        distances = self._compute_distances(graph)
        return graph.is_complete and all(
            _lacks_argument(edge, context)
            for edge in graph.edges[origin]
            if not edge.is_forced and (edge.target in distances or self._enters_goal(edge))
        )


def _create_resting_run(node: Node, variables: JsonObject) -> WitnessPath | None:
    """Return a run that rests at `node` with `variables`, and whose timers have just started."""
    context, state_data = dict(variables), {}
    for state in node.configuration.states_with_data:
        expired = {name for path, name in node.expired_timers if path == state.path}
        timers = {name: delay for name, delay in state.timers.items() if name not in expired}
        index = context.pop(get_index_key(state.path), 0)
        items = [FILLER] * (index + 1) + (context.pop(get_items_key(state.path), None) or [])
        data = {"timers": timers, "files": {}, "child": {}, "items": items, "index": index}
        state_data[state.path] = {key: data[key] for key in state.data_keys}
    return force_step(node.configuration, context, state_data)


def _reads_through_binding(literal: Literal, keys: set[str]) -> bool:
    """Whether `literal` reads a value that this step has copied or computed from one of `keys`."""
    bound_keys = [key for key, _ in literal.scope.bindings]
    read_keys = find_read_keys(literal.clause, bound_keys, ())
    return any(not keys.isdisjoint(literal.scope.iter_sources(key)) for key in read_keys)


def _find_derived_keys(edge: Edge, keys: set[str]) -> set[str]:
    """Return the keys that `edge` copies or computes from one of `keys`."""
    scope = edge.scope
    return {key for key, _ in scope.bindings if not keys.isdisjoint(scope.iter_sources(key))}


def _lacks_argument(edge: Edge, context: JsonObject) -> bool:
    """Whether the signal of `edge` needs a command whose arguments `context` cannot supply."""
    routes = edge.microsteps[0].routes
    return any(
        isinstance(literal.clause, ArgumentRule) and not literal.holds({BEFORE: context})
        for route in routes
        for literal in iter_literals(route.formula, (AllOf,))
    )


def find_missing_argument(path: WitnessPath) -> str | None:
    """Return why the command of a transition at the end of `path` cannot start, if one cannot."""
    transitions = path.configuration.get_candidate_transitions()
    errors = (find_argument_error(each, path.context) for each in transitions)
    return next(filter(None, errors), None)


def _find_unusable_argument(analysis: SkillAnalysis, path: WitnessPath) -> str | None:
    """Describe a value at the end of `path` that a later command cannot take as an argument."""
    commands = (each.observe for each in analysis.skill.iter_transitions() if each.observe)
    for rule in (rule for observe in commands for rule in iter_argument_rules(observe)):
        is_set = rule.subject and path.context.get(rule.subject[1]) is not None
        if is_set and rule.test and not rule.test({}, path.context, ""):
            name = ".".join(rule.reads[0])
            return f"a command cannot take this {name} as an argument, and it is fixed"
    return None
