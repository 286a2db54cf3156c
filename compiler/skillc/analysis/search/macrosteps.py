"""Lists every way in which one event, and the events that it queues, can be processed."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from skillrt.engine.candidates import START, list_candidates
from skillrt.engine.chart import NEXT_ITEM, ON_DONE, RUNTIME_ACTION
from skillrt.engine.checks import ActionOutcomeCheck
from skillrt.engine.configuration import Configuration
from skillrt.engine.microstep import Event
from skillrt.engine.plans import Candidate, TransitionPlan
from skillrt.engine.process import MAX_QUEUED_SIGNALS
from skillrt.expressions import js

from ... import ir
from ..logic.clauses import ANY, PASS, reads_event
from ..logic.formulas import (
    AFTER,
    BEFORE,
    FALSE,
    TRUE,
    AllOf,
    Formula,
    Literal,
    Scope,
    Valuation,
    all_of,
    any_of,
    create_variable,
    iter_literals,
)
from ..logic.solver import Solver, VariableSpace
from ..queries import get_transition_key
from .actions import ActionInterpreter, Execution, SearchEnvironment
from .checks import Alternative, CheckInterpreter, RegionOutcomes, Route
from .graph import Graph, SymbolicMicrostep
from .values import get_items_key

# A microstep costs one unit of work for each active leaf and each earlier event of its macrostep.
MIN_WORK_LIMIT = 50_000
WORK_PER_TRANSITION = 200
WORK_PER_TRANSITION_AND_REGION = 12
# The items of one list that a macrostep tells apart.
MAX_DISTINCT_ITEMS = 2


class SearchLimitError(Exception):
    """The search exceeded one of its bounds."""


class Selection(NamedTuple):
    """The `routes` that the regions select if `formula` holds, by the engine's candidates."""

    routes: dict[Candidate, Route]
    formula: Formula


def _list_regions(configuration: Configuration, event: Event) -> list[tuple[Candidate, ...]]:
    """Return the distinct lists of candidates that the regions have for `event`."""
    return list(dict.fromkeys(map(tuple, list_candidates(configuration, event))))


class MacrostepInterpreter:
    """Records each evaluated transition in `graph`."""

    def __init__(
        self, environment: SearchEnvironment, solver: Solver, graph: Graph, learns_facts: bool
    ) -> None:
        self.environment = environment
        self.solver = solver
        self.graph = graph
        self.learns_facts = learns_facts
        transitions = list(environment.skill.iter_transitions())
        region_count = sum(len(s.children) for s in environment.chart.states.values() if s.parallel)
        work_per_transition = WORK_PER_TRANSITION + WORK_PER_TRANSITION_AND_REGION * region_count
        self._remaining_work = MIN_WORK_LIMIT + work_per_transition * len(transitions)
        self._sources = {get_transition_key(each): each for each in transitions}
        self._leaf_dependent = {
            get_transition_key(each)
            for each in transitions
            if each.judgment or (each.guard and reads_event(each.guard.tree))
        }
        # Nodes that differ only in their values share the engine's candidates and plans.
        self._list_regions, self._create_plan = cache(_list_regions), cache(TransitionPlan)
        self._outcomes: dict[Hashable, tuple[list[RegionOutcomes], Scope]] = {}

    def iter_results(self, start: Execution, event: Event) -> Iterator[tuple[Execution, bool]]:
        """Yield each execution that accepts `event`, and whether it reached a stable configuration.

        One that did not is in a loop of queued events. Raises `SearchLimitError`.
        """
        for first in self._iter_microsteps(start, event):
            pending = [first]
            while pending:
                execution = pending.pop()
                acting_state = execution.configuration.acting_state
                if not (execution.queue or acting_state):
                    yield execution, True
                elif dequeued := self._dequeue(execution):
                    event = dequeued.history[-1][0]
                    pending += reversed(list(self._iter_microsteps(dequeued, event)))
                else:
                    yield execution, False

    def _spend_work(self, work: int) -> None:
        self._remaining_work -= work
        if self._remaining_work < 0:
            raise SearchLimitError

    def _dequeue(self, execution: Execution) -> Execution | None:
        """Return `execution` with its next event added to `history`, or None if it is looping."""
        configuration, scope = execution.configuration, execution.scope
        acting_path = configuration.acting_state.path if configuration.acting_state else ""
        event = execution.queue[0] if execution.queue else (acting_path, RUNTIME_ACTION)
        entry = (
            event,
            (configuration.leaves, execution.queue, scope.known, execution.expired_timers),
        )
        history = (*execution.history, entry)
        signal_count = 0
        for each, _ in history:
            signal_count = 0 if each[0] and each[1] == NEXT_ITEM else signal_count + (not each[0])
        repetition_count = execution.history.count(entry)
        # A third repetition shows nothing that the first two did not.
        if repetition_count > 1 or signal_count > MAX_QUEUED_SIGNALS:
            return None
        execution = execution._replace(queue=execution.queue[1:], history=history)
        is_join = event[1] == ON_DONE and len(configuration.leaves) > 1
        is_long_list = MAX_DISTINCT_ITEMS in execution.consumed_items.values()
        if not (repetition_count or is_join or is_long_list):
            return execution
        # This event stands for later repetitions, or for the regions finishing in another order,
        # so it may not depend on how the unknown values came about.
        keys = [key for key, _ in scope.bindings] + [*map(get_items_key, execution.consumed_items)]
        unknown_keys = set(keys).difference(dict(scope.known))
        variables = {key: create_variable(("repeated", len(history)), key) for key in unknown_keys}
        if is_join:
            preserved_keys = frozenset(self.environment.dataflow.loop_keys)
            scope = scope._replace(context=((BEFORE, preserved_keys), (AFTER, None)))
        return execution._replace(
            scope=scope.write(variables), consumed_items=dict.fromkeys(execution.consumed_items, 0)
        )

    def _iter_microsteps(self, execution: Execution, event: Event) -> Iterator[Execution]:
        """Yield the execution after each selection for `event`, and after a refusal it survives."""
        configuration = execution.configuration
        regions = self._list_regions(configuration, event)
        outcomes, last_scope = self._interpret_checks(execution, regions)
        selections = self._list_selections(execution, regions, outcomes)
        results = [self._take_selection(execution, event, each, last_scope) for each in selections]
        formulas = [result.formula for result, _ in results]
        space = VariableSpace(self.solver, AllOf(*formulas)) if len(formulas) > 3 else None
        yield from (result for result, _ in results if self.solver.may_hold(result.formula, space))
        if not execution.history:
            return  # The first event's refusal changes nothing.
        # A queued signal is only logged if it is refused. The runtime's own event is only logged
        # if no guard holds; otherwise its refusal rejects the whole macrostep.
        refused = all_of(*(each.unselected for each in outcomes))
        if not event[0] and outcomes:
            indeterminate = any_of(*(each.refused for each in outcomes))
            refused = any_of(indeterminate, *(build_failure() for _, build_failure in results))
        formula = all_of(refused, execution.formula)
        if event[1] != RUNTIME_ACTION and self.solver.may_hold(formula):
            yield execution._replace(formula=formula)

    def _interpret_checks(
        self, execution: Execution, regions: Sequence[Sequence[Candidate]]
    ) -> tuple[list[RegionOutcomes], Scope]:
        """Return the outcomes of each of `regions`, and the scope after the last check."""
        pairs = [(get_transition_key(c.transition), c.leaf) for region in regions for c in region]
        # The leaves under one parent share its formulas, unless a guard asks for the leaf.
        keys = [(key, key in self._leaf_dependent and leaf) for key, leaf in pairs]
        scope, consumed_items = execution.scope._replace(leaf=""), execution.consumed_items
        event_index = len(execution.history)
        cache_key = (*keys, *map(len, regions), scope, event_index, *consumed_items.items())
        if (result := self._outcomes.get(cache_key)) is None:
            skill, values = self.environment.skill, self.environment.values
            interpreter = CheckInterpreter(skill, values, scope, event_index, consumed_items)
            alternatives = ([*map(self._create_alternative, region)] for region in regions)
            outcomes = list(map(interpreter.interpret_region, alternatives))
            result = self._outcomes[cache_key] = outcomes, interpreter.next_scope
        for attempt in (attempt for outcome in result[0] for attempt in outcome.attempts):
            attempts = self.graph.attempts.setdefault(get_transition_key(attempt.transition), {})
            attempts[attempt, execution.formula] = None
        return result

    def _create_alternative(self, candidate: Candidate) -> Alternative:
        key, target = get_transition_key(candidate.transition), candidate.target
        path = target.path if target else ""
        source = self._sources.get(key) or ir.Transition(
            {}, path, owner=key[0], signal=key[1], alternative_index=key[2]
        )
        return Alternative(source, candidate.checks, candidate.detour, path)

    def _list_selections(
        self,
        execution: Execution,
        regions: Sequence[Sequence[Candidate]],
        outcomes: Sequence[RegionOutcomes],
    ) -> list[Selection]:
        """Return each combination of at most one route for each region, with at least one."""
        if len(regions) == 1:
            pairs = zip(regions[0], outcomes[0].routes, strict=True)
            return [Selection({c: r}, r.formula) for c, r in pairs if r.formula is not FALSE]
        selections = [Selection({}, TRUE)]
        for region, outcome in zip(regions, outcomes, strict=True):
            pairs = zip(region, outcome.routes, strict=True)
            options = [({candidate: route}, route.formula) for candidate, route in pairs]
            selections = [
                Selection({**earlier.routes, **routes}, formula)
                for earlier in selections
                for routes, condition in (*options, ({}, outcome.unselected))
                if (formula := all_of(condition, earlier.formula)) is not FALSE
                and self.solver.may_hold(all_of(formula, execution.formula))
            ]
            self._spend_work(len(selections) * len(regions))
        return [selection for selection in selections if selection.routes]

    def _take_selection(
        self, execution: Execution, event: Event, selection: Selection, last_scope: Scope
    ) -> tuple[Execution, Callable[[], Formula]]:
        """Return the execution after `selection`, and a function for the formula that it fails."""
        configuration = execution.configuration
        self._spend_work(len(configuration.leaves) + len(execution.history))
        plan = self._create_plan(configuration, tuple(selection.routes))
        routes = tuple(selection.routes[candidate] for candidate in plan.taken)
        first = plan.taken[0]
        is_action = any(isinstance(check, ActionOutcomeCheck) for check in first.checks)
        action = first.leaf.runtime_action if is_action and first.leaf else None
        # Another region may have observed something after this one selected its route.
        is_parallel = len(configuration.leaves) > 1
        is_shared = is_parallel and (isinstance(event, str) or not event[0])
        scope = last_scope if is_shared and not is_action else routes[0].scope
        is_plain = len(configuration.leaves) == 1 and scope.context == execution.scope.context
        if is_plain and self.learns_facts and self.environment.fixed_keys:
            execution = self._learn_facts(execution, selection.formula)
        is_sent = isinstance(event, str) and (is_parallel or not is_action)
        recorded_key = (action or {}).get("record_as")
        interpreter = ActionInterpreter(self.environment, execution, scope, is_sent, recorded_key)
        for each in plan.list_actions():
            interpreter.interpret(each)
        conditions, routes = interpreter.conditions, routes * (event != START)
        microstep = SymbolicMicrostep(routes, configuration, plan.target, plan.entered)
        formula = all_of(selection.formula, *[c(PASS) for c in conditions], execution.formula)
        result = interpreter.finish()._replace(
            configuration=plan.target,
            formula=formula,
            microsteps=(*execution.microsteps, microstep),
        )
        failure = ANY & ~PASS
        return result, lambda: all_of(any_of(*(c(failure) for c in conditions)), selection.formula)

    def _learn_facts(self, execution: Execution, formula: Formula) -> Execution:
        """Return `execution` with what `formula` shows about the fixed keys that are set."""
        groups: dict[str, set[Literal]] = {}
        for literal in [*execution.facts, *iter_literals(formula, (AllOf,))]:
            root, key, *_ = literal.clause.subject or ("", "")
            is_fixed = root == "context" and key in self.environment.fixed_keys
            if is_fixed and not literal.clause.reads_event:
                groups.setdefault(key, set()).add(literal._replace(scope=Scope()))
        facts: set[Literal] = set()
        for key, group in groups.items():
            unset: list[Valuation] = [{BEFORE: {key: value}} for value in (None, js.UNDEFINED)]
            if not any(all(fact.holds(valuation) for fact in group) for valuation in unset):
                facts |= group
        return execution._replace(facts=frozenset(facts))
