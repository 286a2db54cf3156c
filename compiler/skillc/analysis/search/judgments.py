"""The verdict of a judgment whose criterion is an expression, as a condition."""

from collections.abc import Sequence
from typing import Any

from skillrt.engine.judgments import STRICT_SELECTION, evaluate_criterion
from skillrt.expressions import js
from skillrt.expressions.guard import MissingFact

from ... import ir
from ...ir import ast
from ...ir.queries import iter_read_paths
from ..logic.clauses import ERROR, FAIL, PASS, UNKNOWN, Clause
from ..logic.formulas import FormulaBuilder, Scope
from ..logic.terms import compile_term
from .rules import Condition, create_condition

# A judge cannot throw, so the bit of that outcome stands for an escalation.
ESCALATED = ERROR


def get_possible_verdicts(judgment: ir.Judgment) -> int:
    return PASS | FAIL | UNKNOWN | (ESCALATED if judgment.escalate else 0)


def build_verdict(
    formulas: FormulaBuilder, judgment: ir.Judgment, site: tuple[str, str], scope: Scope
) -> Condition:
    """Return the condition for the verdicts of `judgment`, at `site` (signal, state)."""
    criterion = judgment.parsed_criterion
    assert criterion
    is_boolean = judgment.type == "predicate"
    has_selection = any(getattr(judgment, key) is not None for key in STRICT_SELECTION)
    always_escalates = judgment.escalate and not judgment.escalate.min_probability
    if judgment.type == "categorical" and judgment.options and compile_term(criterion.tree):
        is_boolean = True
        guard = criterion._replace(text="", tree=_create_membership(criterion, judgment.options))
    else:
        guard = criterion
    if has_selection or always_escalates or not is_boolean:
        return create_condition(_create_graded_clause(judgment, criterion.tree, site), scope)
    return lambda verdicts: formulas.build_guard(
        guard, site, scope, verdicts & (PASS | FAIL) | (UNKNOWN | ERROR) * bool(verdicts & UNKNOWN)
    )


def _create_graded_clause(
    judgment: ir.Judgment, tree: ir.Expression, site: tuple[str, str]
) -> Clause:
    """Return an opaque clause that grades `tree` with the engine's own function."""
    function = compile_term(tree, *site)
    specification = {**ir.to_data(judgment), "expression": Clause(function)}

    def test(payload: Any, context: Any, leaf: str) -> bool:
        verdict = evaluate_criterion(specification, payload, context, leaf)
        if "error" in verdict:
            raise MissingFact("payload", "complete")
        if verdict["band"] == "escalate":
            raise js.JsError("escalated")
        return bool(verdict["passed"])

    clause = Clause(function and test, list(iter_read_paths(tree)))
    clause.tree, clause.site, clause.reads_event = tree, site, True
    clause.term, clause.literals = repr(ir.to_data(judgment)), judgment.options or ()
    clause.possible = get_possible_verdicts(judgment)
    return clause


def _create_membership(criterion: ir.Guard, options: Sequence[str]) -> ir.Expression:
    """Return the tree of `[...options].includes(String(criterion))`."""
    text = ast.Call(ast.Name("String"), (criterion.tree,))
    return ast.Call(ast.Member(ast.Array(tuple(map(ast.Literal, options))), "includes"), (text,))
