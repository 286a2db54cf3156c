"""Interprets the engine's `Check` objects as formulas, to find what one region can select."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from skillrt.engine import checks
from skillrt.engine.chart import State, Transition
from skillrt.expressions.guard import Guard

from ... import ir
from ...ir import ast
from ..logic.clauses import ANY, ERROR, FAIL, PASS, UNKNOWN, create_field_clause, create_gate_clause
from ..logic.formulas import (
    FALSE,
    TRUE,
    Formula,
    FormulaBuilder,
    Scope,
    all_of,
    any_of,
    create_literal,
    create_variable,
)
from ..logic.terms import compile_term, create_guard, create_path_node, infer_term_type
from ..queries import get_expression_criterion
from .judgments import ESCALATED, build_verdict, get_possible_verdicts
from .observations import get_observed_fields, iter_argument_rules, list_fact_rules
from .rules import (
    Condition,
    create_condition,
    iter_field_conditions,
    iter_preconditions,
    require_condition,
)
from .values import ValueInterpreter, get_items_key, get_values

# The root of the facts of an observation.
OBSERVED = "facts"
# The root of the payload after an earlier alternative read a report: claims or facts.
MIXED = "mixed"
CHILD_SUCCEEDED = create_field_clause(
    ("payload", "outcome"), lambda value: value == "success", ["success"]
)


class Alternative(NamedTuple):
    """The parts of an engine's `Candidate` that decide its selection, with the model's source."""

    transition: ir.Transition
    checks: Sequence[checks.Check]
    detour: str | None
    target: str


class Route(NamedTuple):
    """An alternative that is selected if `formula` holds. Its actions then start from `scope`."""

    transition: ir.Transition
    detour: str | None
    target: str
    formula: Formula
    scope: Scope


@dataclass(frozen=True, eq=False)
class Attempt:
    """The evaluation of `transition` in `scope`, which happens if `reached` holds.

    `admitted` is that its contract and guard pass. `typed` is that the facts observed so far have
    the types that a command gives them.
    """

    transition: ir.Transition
    scope: Scope
    reached: Formula
    admitted: Formula
    typed: Formula


@dataclass(frozen=True)
class RegionOutcomes:
    """What evaluating a region's alternatives in order can select.

    `evaluations` holds the conditions of each alternative, with the formula that it is reached.
    """

    routes: list[Route]
    attempts: list[Attempt]
    evaluations: list[tuple[list[Condition], Formula]]

    @cached_property
    def unselected(self) -> Formula:
        """The formula that every alternative fails."""
        return _build_fallthrough(self.evaluations)

    @cached_property
    def refused(self) -> Formula:
        """The formula that every alternative fails, or that one is indeterminate."""
        endings = [*[UNKNOWN | ERROR] * (len(self.routes) - 1), ANY & ~PASS]
        refusals = (
            all_of(_build_first_failure(conditions, ending), reached)
            for (conditions, reached), ending in zip(self.evaluations, endings, strict=False)
        )
        return any_of(*refusals) if self.routes else TRUE


def list_alternatives(transitions: Iterable[ir.Transition]) -> list[Alternative]:
    """Return the alternatives for `transitions`, which need not be part of a chart."""
    alternatives, leaf = [], State("")
    placeholder = Guard()
    placeholder.test = lambda *_: True
    for source in transitions:
        transition = Transition(
            source.target,
            guard=source.guard and placeholder,
            contract=ir.to_data(source.payload_contract),
            observe=ir.to_data(source.observe),
            script=source.guardFunction,
            judgment=ir.to_data(source.judgment),
        )
        alternatives.append(
            Alternative(source, checks.list_checks(transition, leaf), None, source.target)
        )
        for detour, target in checks.list_detours(transition).items():
            check = checks.DetourCheck(transition, leaf, detour)
            alternatives.append(Alternative(source, [check], detour, target))
    return alternatives


class CheckInterpreter:
    """Interprets the checks of one event, whose payload and context are in `scope`.

    `event_index` is the event's index in its macrostep, which keeps its gates' results distinct.
    `consumed_items` counts the items that each loop has started in that macrostep.
    """

    def __init__(
        self,
        skill: ir.Skill,
        values: ValueInterpreter,
        scope: Scope,
        event_index: int = 0,
        consumed_items: Mapping[str, int] = ir.EMPTY,
    ) -> None:
        self.skill = skill
        self.values = values
        self.formulas: FormulaBuilder = values.formulas
        self.sent_scope = scope
        self.event_index = event_index
        self.consumed_items = consumed_items
        # What the current check sees, and what the next alternative starts from.
        self.scope = self.next_scope = scope
        self._typed: Formula = TRUE
        self._readers: Sequence[ir.Transition] = ()
        self._gate_counts: Counter[Hashable] = Counter()
        self._observations: dict[str, tuple[int, Condition]] = {}
        self._actions: dict[str, Condition] = {}
        # The conditions before the last judgment, and its verdict.
        self._judgment: tuple[Sequence[Condition], Condition] | None = None
        self._conditions: dict[int, tuple[list[Condition], Formula, Scope]] = {}

    def interpret_region(
        self, alternatives: Sequence[Alternative], other_readers: Iterable[ir.Transition] = ()
    ) -> RegionOutcomes:
        """Return the outcomes of evaluating `alternatives` in order.

        `other_readers` are transitions that the result will be compared with.
        """
        self._readers = [*(each.transition for each in alternatives), *other_readers]
        self._typed = TRUE
        outcomes = RegionOutcomes([], [], [])
        for alternative in alternatives:
            transition, _, detour, target = alternative
            reached = _build_fallthrough(outcomes.evaluations)
            conditions, admitted, scope = self._get_conditions(alternative)
            if not detour:
                outcomes.attempts.append(Attempt(transition, scope, reached, admitted, self._typed))
            passed = all_of(*[condition(PASS) for condition in conditions])
            outcomes.routes.append(
                Route(transition, detour, target, all_of(passed, reached), scope)
            )
            outcomes.evaluations.append((conditions, reached))
        return outcomes

    def _get_conditions(self, alternative: Alternative) -> tuple[list[Condition], Formula, Scope]:
        """Return the conditions of `alternative`, which regions share, and its last scope."""
        if id(alternative.checks) not in self._conditions:
            self.scope = self.scope if alternative.detour else self.next_scope
            conditions: list[Condition] = []
            admitted = []
            for check in alternative.checks:
                added = list(self._interpret_check(check, alternative.transition, conditions))
                conditions += added
                if isinstance(check, (checks.ContractCheck, checks.GuardCheck)):
                    admitted += [condition(PASS) for condition in added]
            self._conditions[id(alternative.checks)] = conditions, all_of(*admitted), self.scope
        return self._conditions[id(alternative.checks)]

    def _interpret_check(
        self, check: checks.Check, source: ir.Transition, earlier: Sequence[Condition]
    ) -> Iterator[Condition]:
        scope = self.scope._replace(leaf=check.leaf.path or self.scope.leaf)
        self.scope = scope
        match check:
            case checks.InputsReset() | checks.DeclaredWritesCheck():
                pass  # Scopes hold no script's changes, and any writable key may have any value.
            case checks.ObservationCheck() if source.observe:
                yield self._interpret_observation(source, source.observe)
            case checks.ContractCheck() if source.payload_contract:
                for name, field in source.payload_contract.fields.items():
                    yield from iter_field_conditions(("payload", name), field, scope)
            case checks.GuardCheck() if source.guard:
                site = source.signal, source.owner
                yield partial(self.formulas.build_guard, source.guard, site, scope)
            case checks.ScriptCheck():
                yield self._create_gate("script", source.guardFunction, PASS | FAIL | UNKNOWN)
            case checks.JudgmentCheck() if source.judgment:
                yield from self._interpret_judgment(source, source.judgment, earlier)
            case checks.DetourCheck():
                yield self._interpret_detour(check.detour)
            case checks.ActionOutcomeCheck():
                yield from self._interpret_action(check.leaf.path, source)
            case checks.NextItemCheck():
                yield self._interpret_next_item(source.owner)
            case checks.ChildSuccessCheck():
                yield from self._interpret_child(check.leaf, source)
            case _:
                raise NotImplementedError(type(check).__name__)

    def _create_gate(self, kind: str, identity: str | None, possible: int) -> Condition:
        """Return the condition for the next effect of `kind` with this `identity`."""
        self._gate_counts[kind, identity] += 1
        term = (kind, identity, self.event_index, self._gate_counts[kind, identity])
        return create_condition(create_gate_clause(term, possible), Scope())

    def _interpret_observation(self, source: ir.Transition, observe: ir.Observe) -> Condition:
        command = repr(ir.to_data(observe))
        if command not in self._observations:
            gate = self._create_gate("observation", None, PASS | UNKNOWN)
            self._observations[command] = len(self._observations) + 1, gate
        number, gate = self._observations[command]
        earlier, fields = self.scope, get_observed_fields(observe)
        context_keys = frozenset(self.skill.context_keys)
        carried_facts = context_keys if fields is None else context_keys & fields

        def create_scope(kind: str) -> Scope:
            root = (kind, self.event_index, number)
            layers = ((("carried", root), carried_facts),) if carried_facts else ()
            unknown = dict.fromkeys(carried_facts.difference(self.skill.fixed_context))
            return earlier.write(unknown)._replace(
                payload=((root, fields), *(earlier.payload if fields else ())),
                context=(*layers, *earlier.context),
                carried=context_keys,
            )

        self.scope = create_scope(OBSERVED)
        self.next_scope = self.scope if fields else create_scope(MIXED)
        facts = list_fact_rules(observe, self._readers)
        self._typed = all_of(*(create_literal(f, self.scope, PASS) for f in facts), self._typed)
        # A command's arguments come from the context as it was before the signal.
        initial = self.sent_scope._replace(carried=frozenset())
        arguments = (create_literal(rule, initial, PASS) for rule in iter_argument_rules(observe))
        started = all_of(self._typed, *arguments)
        return lambda outcomes: all_of(gate(outcomes), started if outcomes == PASS else TRUE)

    def _interpret_judgment(
        self, source: ir.Transition, judgment: ir.Judgment, earlier: Sequence[Condition]
    ) -> Iterator[Condition]:
        scope = self.scope
        if source.guardFunction:  # The script may have changed any key.
            layers = ((("scripted", self.event_index, id(source)), None),)
            scope = scope._replace(context=layers, known=(), bindings=())
        preconditions = list(map(require_condition, iter_preconditions(judgment, scope)))
        if get_expression_criterion(source):
            verdict = build_verdict(self.formulas, judgment, (source.signal, source.owner), scope)
        else:
            possible = get_possible_verdicts(judgment)
            verdict = self._create_gate("verdict", judgment.criterion, possible)
        self._judgment = list(earlier), verdict
        yield from preconditions
        yield lambda outcomes: verdict(outcomes & ~ERROR | ESCALATED * bool(outcomes & FAIL))

    def _interpret_detour(self, detour: str) -> Condition:
        """Return the condition of a detour, given that its transition's own checks failed."""
        assert self._judgment
        earlier, verdict = self._judgment
        own, other = (ESCALATED, FAIL) if detour == checks.ESCALATE else (FAIL, ESCALATED)
        formulas = {
            PASS: all_of(*(condition(PASS) for condition in earlier), verdict(own)),
            FAIL: any_of(*(condition(FAIL) for condition in earlier), verdict(other)),
        }
        return lambda outcomes: any_of(*(formulas[each] for each in formulas if each & outcomes))

    def _interpret_action(self, path: str, source: ir.Transition) -> Iterator[Condition]:
        state = self.skill.states_by_path[path]
        action, initial = state.runtime_action, self.sent_scope._replace(carried=frozenset())
        assert action
        result_root = ("action result", self.event_index)
        self.scope = initial._replace(leaf=state.path, payload=((result_root, None),))
        guard = action.expression if action.kind == "expression" else None
        if state.path not in self._actions and guard and compile_term(guard.tree):
            if infer_term_type(guard.tree) != "boolean":
                guard = create_guard(ast.Binary("===", guard.tree, ast.Literal(True)))
            site, scope = (action.on_success, state.path), initial._replace(leaf=state.path)
            self._actions[state.path] = partial(self.formulas.build_guard, guard, site, scope)
        elif state.path not in self._actions:
            self._actions[state.path] = self._create_gate("action", state.path, ANY & ~ERROR)
        succeeded = self._actions[state.path]
        expected = PASS * (source.signal == action.on_success)
        expected |= FAIL * (source.signal == action.on_failure)
        yield lambda outcomes: succeeded(
            expected * bool(outcomes & PASS)
            | (expected ^ (PASS | FAIL)) * bool(outcomes & FAIL)
            | outcomes & (UNKNOWN | ERROR)
        )

    def _interpret_next_item(self, loop: str) -> Condition:
        length = create_path_node(("context", get_items_key(loop), "length"))
        tree = ast.Binary(">", length, ast.Literal(self.consumed_items.get(loop, 0)))
        has_item = self.values.build_condition(create_guard(tree), self.scope)
        return lambda outcomes: has_item(outcomes & (PASS | FAIL))

    def _interpret_child(self, state: State, source: ir.Transition) -> Iterator[Condition]:
        invocation = self.skill.states_by_path[state.path].invoke
        assert state.invoke and invocation
        outputs = self.values.evaluate_all(
            state.invoke.output, invocation.output, state, self.sent_scope, "output"
        )
        self.scope = self.scope.write(get_values(outputs))
        if source.guard:  # If it fails, a later alternative may or may not see the outputs.
            variables = {key: create_variable("stale output", key) for key in outputs}
            self.next_scope = self.next_scope.write(variables)
        yield create_condition(CHILD_SUCCEEDED, self.sent_scope)
        for output in outputs.values():
            yield partial(_fail_if_unknown, output.condition)


def _fail_if_unknown(condition: Condition, outcomes: int) -> Formula:
    return condition(outcomes & PASS | UNKNOWN * bool(outcomes & FAIL))


def _build_fallthrough(evaluations: Sequence[tuple[list[Condition], Formula]]) -> Formula:
    """Return the formula that the last of `evaluations`, if there is one, is reached and fails."""
    if not evaluations:
        return TRUE
    conditions, reached = evaluations[-1]
    return all_of(_build_first_failure(conditions, FAIL), reached)


def _build_first_failure(conditions: Sequence[Condition], outcomes: int) -> Formula:
    """Return the formula that the first of `conditions` not to pass has one of `outcomes`."""
    if outcomes == ANY & ~PASS:
        return any_of(*(condition(outcomes) for condition in conditions))
    formula: Formula = FALSE
    for condition in reversed(conditions):
        later = FALSE if formula is FALSE else all_of(condition(PASS), formula)
        formula = any_of(condition(outcomes), later)
    return formula
