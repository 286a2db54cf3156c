"""Change records, and the search for examples and witnesses that demonstrate them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice

from skillrt.base.json_types import JsonObject
from skillrt.engine.chart import Chart
from skillrt.engine.configuration import resolve_configuration
from skillrt.expressions import js

from ... import ir
from ...base.witness import Witness, WitnessStep
from ..logic.clauses import PASS, create_field_clause
from ..logic.edits import ValuationEditor
from ..logic.examples import ExampleFinder
from ..logic.formulas import (
    BEFORE,
    AllOf,
    Formula,
    FormulaBuilder,
    Scope,
    Valuation,
    all_of,
    create_literal,
    decode_known,
    find_context_keys,
    iter_literals,
)
from ..logic.solver import Solver, VariableSpace
from ..search.checks import OBSERVED, CheckInterpreter, RegionOutcomes, Route, list_alternatives
from ..search.graph import Node, sort_facts
from ..skill_analysis import SkillAnalysis
from ..witnesses.finder import get_sent_payload, merge_roots
from ..witnesses.paths import WitnessPath, force_step, take_step
from .access import ContextAccess
from .leaves import find_live_leaves
from .results import Example

# A witness can be as long as the skill, so later changes get only an example payload.
MAX_WITNESS_COUNT = 50
MAX_PREFIX_COUNT = 4
# Each route of a signal, and last None for its refusal, with the formula that it is the result.
type Results = Sequence[tuple[Route | None, Formula]]


class VersionPair:
    """The analyses of `old` and `new`, with the formulas and the solver that they share."""

    def __init__(self, old: ir.Skill, new: ir.Skill) -> None:
        self.formulas = FormulaBuilder()
        self.solver = Solver(includes_faults=False)
        self.examples = ExampleFinder(self.formulas, Solver(False, self.solver.cache))
        self.old, self.new = (
            SkillAnalysis(skill, self.formulas, self.solver.cache) for skill in (old, new)
        )
        self.old_access = ContextAccess(old)
        self.common_leaves = {
            path: None
            for path, state in new.states_by_path.items()
            if state.is_leaf and path in old.states_by_path and old.states_by_path[path].is_leaf
        }
        self.handled_signals = {t.signal for skill in (old, new) for t in skill.iter_transitions()}
        self.remaining_witness_count = MAX_WITNESS_COUNT
        # The description of a signal's change and its proof compare the same formulas.
        self._list_overlaps = cache(partial(_list_overlaps, self.solver))
        self._live_leaves: dict[SkillAnalysis, set[str]] = {}

    def get_live_leaves(self, analysis: SkillAnalysis) -> set[str]:
        """Return the leaves of `analysis`, one of the versions, from which a run may succeed."""
        if analysis not in self._live_leaves:
            self._live_leaves[analysis] = find_live_leaves(analysis.skill)
        return self._live_leaves[analysis]

    def interpret(
        self,
        skill: ir.Skill,
        transitions: Sequence[ir.Transition],
        scope: Scope,
        others: Iterable[ir.Transition] = (),
    ) -> RegionOutcomes:
        """Return the outcomes of `transitions` of `skill`, with each route's target as a leaf.

        `others` are the transitions that these will be compared with.
        """
        interpreter = CheckInterpreter(skill, self.old.values, scope)
        outcomes = interpreter.interpret_region(list_alternatives(transitions), others)
        states = skill.states_by_path
        routes = [
            each._replace(target=states[each.target].initial_leaf) for each in outcomes.routes
        ]
        return replace(outcomes, routes=routes)

    def iter_overlaps(
        self, old: Results, new: Results
    ) -> Iterator[tuple[Route | None, Route | None, Formula]]:
        """Yield each pair of results that one input may have, unless both are refusals."""
        formulas = (tuple(formula for _, formula in side) for side in (old, new))
        for old_index, new_index, formula in self._list_overlaps(*formulas):
            yield old[old_index][0], new[new_index][0], formula

    def create_scope(self, leaf: str) -> Scope:
        """Return the scope of a guard in `leaf`, with the context keys of both versions."""
        carried_keys = frozenset(self.old.skill.context_keys) & {*self.new.skill.context_keys}
        return Scope(leaf, carried=carried_keys)

    def find_example(self, formula: Formula) -> Example | None:
        """Return a payload and context that satisfy `formula`, or None if none is found."""
        defaults = dict(self.new.skill.default_context)
        for may_rewrite in (False, True):
            editor = ValuationEditor(self.new.skill.fixed_context, may_rewrite)
            if (valuation := self.examples.find(formula, {BEFORE: defaults}, editor)) is not None:
                values = valuation[BEFORE].items()
                context = {k: v for k, v in values if defaults.get(k, js.UNDEFINED) is not v}
                return Example(
                    get_sent_payload(valuation) | merge_roots(valuation, OBSERVED), context
                )
        return None

    def find_witness(
        self, leaf: str, transition: ir.Transition, formula: Formula
    ) -> Witness | None:
        """Return steps to `leaf`, then the signal of `transition`, on which the versions differ.

        The last payload satisfies `formula`. A prefix that both versions accept is preferred.
        """
        self.remaining_witness_count -= 1
        if self.remaining_witness_count < 0 or transition.is_trigger:
            return None
        fallback, signal = None, transition.signal
        # The new version is searched first, because its invariants need its graph anyway.
        for analysis, other in ((self.new, self.old), (self.old, self.new)):
            for prefix, payload, valuation in _iter_prefixes(analysis, leaf, formula):
                replayed = _replay_path(other.chart, prefix)
                # If `other` does not reach `leaf`, only the last step is compared.
                configuration = resolve_configuration(other.chart, [leaf])
                other_prefix = replayed or force_step(configuration, prefix.context)
                step = (signal, payload, valuation)
                path = take_step(analysis.chart, prefix, *step)
                other_path = other_prefix and take_step(other.chart, other_prefix, *step)
                if path and other_path and _get_step_result(path) != _get_step_result(other_path):
                    answers = max(path.answers, other_path.answers, key=len)
                    witness = prefix.create_witness(WitnessStep(signal, payload, answers))
                    if replayed:
                        return witness
                    fallback = witness
        return fallback


def _list_overlaps(
    solver: Solver, old: Sequence[Formula], new: Sequence[Formula]
) -> list[tuple[int, int, Formula]]:
    """Return the indexes and the conjunction of each pair that may hold, but for the last two."""
    space, overlaps = VariableSpace(solver, AllOf(*old, *new)), []
    for old_index, new_index in space.iter_compatible_pairs(old, new):
        is_refused = new_index == len(new) - 1
        # A refusal comes first, so that the search chooses its cause before the rest.
        formula = all_of(*(old[old_index], new[new_index])[:: -1 if is_refused else 1])
        if not (is_refused and old_index == len(old) - 1) and solver.may_hold(formula, space):
            overlaps.append((old_index, new_index, formula))
    return overlaps


def _iter_prefixes(
    analysis: SkillAnalysis, leaf: str, formula: Formula
) -> Iterator[tuple[WitnessPath, JsonObject, Valuation]]:
    """Yield runs that reach `leaf`, each with a next payload that should satisfy `formula`."""
    state = analysis.chart.states[leaf]
    nodes = (node for node in analysis.graph.edges if state in node.configuration.leaves)
    counted = (node for node in nodes if _is_consistent(analysis, node, formula))
    for node in islice(counted, MAX_PREFIX_COUNT):
        if path := analysis.find_path_to(node):
            condition = all_of(formula, *sort_facts(node.facts))
            for prefix, payload, valuation in analysis.finder.iter_inputs(path, condition):
                yield prefix or path, payload, valuation


def _is_consistent(analysis: SkillAnalysis, node: Node, formula: Formula) -> bool:
    """Whether the counters at `node` allow `formula`."""
    keys = analysis.finder.copied_keys & find_context_keys(iter_literals(formula))
    known = [(key, decode_known(text)) for key, text in node.known if key in keys]
    counters = [(key, value) for key, value in known if js.is_number(value)]
    rules = (
        create_field_clause(("context", key), partial(js.is_same_json, n), [n])
        for key, n in counters
    )
    literals = [create_literal(rule, Scope(), PASS) for rule in rules]
    return not literals or analysis.solver.may_hold(all_of(*literals, formula))


def _get_step_result(path: WitnessPath) -> tuple[bool, object]:
    first = path.step.trace[0]
    return path.step.accepted, first.get("states") or first.get("to")


def _replay_path(chart: Chart, path: WitnessPath) -> WitnessPath | None:
    """Return the steps of `path` as `chart` takes them, or None if they end elsewhere."""
    replayed = None
    for prefix in path.list_prefixes():
        assert prefix.edge
        event = prefix.edge.event
        if not isinstance(event, str) and event[0] and event[0] not in chart.states:
            return None
        replayed = take_step(chart, replayed, event, prefix.payload, prefix.valuation)
        if not (replayed and replayed.step.accepted):
            return None
    return replayed if replayed and replayed.step.states == path.step.states else None
