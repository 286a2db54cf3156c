"""Evaluates the expressions of `assign`, `for_each`, `input` and `output` in a symbolic scope."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from skillrt.base.json_types import JsonObject, JsonValue
from skillrt.engine.assignments import evaluate_expression
from skillrt.engine.chart import Assignments, State
from skillrt.engine.failures import CheckIndeterminate
from skillrt.engine.microstep import Microstep
from skillrt.expressions import js
from skillrt.expressions.guard import Guard

from ... import ir
from ...ir import ast
from ...ir.queries import get_data_path, iter_read_paths, ungroup
from ..logic.clauses import FAIL, PASS, UNKNOWN, Clause, reads_event
from ..logic.formulas import (
    FALSE,
    TRUE,
    Binding,
    FormulaBuilder,
    Scope,
    create_variable,
    encode_known,
)
from ..logic.terms import compile_term, get_canonical_form
from .rules import Condition, create_condition, create_defined_rule, require_condition


def get_items_key(loop: str) -> str:
    """Return the variable that holds the items that the state `loop` has not yet started."""
    return f"{loop} items"


def get_index_key(loop: str) -> str:
    """Return the variable that holds the index of the current item of the state `loop`."""
    return f"{loop} index"


class SymbolicValue(NamedTuple):
    """An encoded `value` or a binding, and the `condition` that the evaluation succeeds."""

    value: str | Binding
    condition: Condition


class ValueInterpreter:
    """Evaluates the engine's expressions, whose syntax trees are in the model's assignments."""

    def __init__(self, formulas: FormulaBuilder) -> None:
        self.formulas = formulas
        self._clauses: dict[tuple[Guard, State], Clause] = {}

    def evaluate_all(
        self,
        compiled: Assignments,
        parsed: ir.Assignments,
        state: State,
        scope: Scope,
        root: object,
    ) -> dict[str, SymbolicValue]:
        """Return the value of each of `compiled` in `scope`. `root` must be unique in the step."""
        return {
            k: self._evaluate(compiled[k], parsed[k], state, scope, (root, k)) for k in compiled
        }

    def _evaluate(
        self, compiled: Guard, parsed: ir.Guard, state: State, scope: Scope, root: Hashable
    ) -> SymbolicValue:
        """Return the value of `compiled` in `scope`. An unknown one is a variable under `root`."""
        tree, scope = parsed.tree, scope._replace(leaf=state.path)
        if compiled.native and not any(map(scope.locate, iter_read_paths(tree))):
            value = _evaluate_concretely(compiled, state, *scope.get_arguments({})[:2])
            outcome = UNKNOWN if value is js.UNDEFINED else PASS
            return SymbolicValue(
                encode_known(value), lambda mask: TRUE if mask & outcome else FALSE
            )
        is_portable = compiled.native and not reads_event(tree)
        if is_portable and (path := get_data_path(tree)) and len(path) > 1:
            binding, clause = Binding(scope, path), create_defined_rule(path)
        else:
            definition = (tree, scope) if is_portable else None
            binding = create_variable(root, "value")._replace(definition=definition)
            clause = self._get_success_clause(compiled, parsed, state)
        return SymbolicValue(binding, require_condition(create_condition(clause, scope)))

    def _get_success_clause(self, compiled: Guard, parsed: ir.Guard, state: State) -> Clause:
        def has_value(payload: JsonObject, context: JsonObject, leaf: str) -> bool:
            return _evaluate_concretely(compiled, state, payload, context) is not js.UNDEFINED

        if (clause := self._clauses.get((compiled, state))) is None:
            can_run = compiled.native or self.formulas.may_run_javascript
            clause = Clause(has_value if can_run else None, list(iter_read_paths(parsed.tree)))
            clause.term = ("has a value", get_canonical_form(parsed.tree, parsed.text))
            clause.tree, clause.possible = parsed.tree, PASS | FAIL
            clause.reads_event = reads_event(parsed.tree)
            self._clauses[compiled, state] = clause
        return clause

    def build_condition(self, guard: ir.Guard, scope: Scope) -> Condition:
        """Return the condition of `guard` in `scope`, in terms of the inputs of a computed key.

        The key's definition replaces it only if the other keys have not changed since.
        """
        keys = {path[1] if path[1:] else None for path in iter_read_paths(guard.tree)}
        defined = {
            k: each.definition for k, each in scope.bindings if k in keys and each.definition
        }
        if len(defined) == 1 and None not in keys and compile_term(guard.tree):
            [(key, (definition, inner))] = defined.items()
            others = [("context", other) for other in keys - {key} if other]
            if all(_identify(scope, path) == _identify(inner, path) for path in others):
                tree = _substitute_key(guard.tree, key, definition)
                guard, scope = guard._replace(text="", tree=tree), inner
        return partial(self.formulas.build_guard, guard, ("", ""), scope)


def _identify(scope: Scope, path: tuple[str, str]) -> Hashable:
    return scope.locate(path) or scope.get_known(path[1])


def _substitute_key(tree: ir.Expression, key: str, definition: ir.Expression) -> ir.Expression:
    """Return `tree` with `definition` for each read of the context's `key`."""
    if get_data_path(tree) == ("context", key):
        return ungroup(definition)
    substituted = tree.with_children(_substitute_key(c, key, definition) for c in tree.children)
    if isinstance(tree, ast.Member) and (get_data_path(tree) or ())[:2] == ("context", key):
        return replace(substituted, fact=None)  # A fact check reads only a plain path.
    return substituted


def _evaluate_concretely(
    compiled: Guard, state: State, payload: JsonObject, context: JsonObject
) -> JsonValue:
    """Return the engine's value for `compiled`, or undefined if it has none."""
    microstep = Microstep()
    microstep.payload, microstep.context = payload, context
    try:
        return evaluate_expression(compiled, microstep, state, "", "")
    except CheckIndeterminate:
        return js.UNDEFINED


def get_values(results: Mapping[str, SymbolicValue]) -> dict[str, str | Binding]:
    return {key: result.value for key, result in results.items()}
