"""Decides `always`: an expression is true in the context wherever a run rests.

The proof is by induction. The expression must hold after the start, and after each edge that can
write one of its keys, given that it held before that edge.
"""

from collections.abc import Iterator
from itertools import islice

from skillrt.expressions import js
from skillrt.expressions.guard import format_value

from ... import ir
from ...base.diagnostics import Diagnostic, Span
from ...ir.queries import iter_read_paths
from ..logic.clauses import ANY, PASS, evaluate_outcome, reads_event
from ..logic.formulas import FALSE, TRUE, Formula, Scope, all_of
from ..logic.terms import compile_term
from ..messages import join_names
from ..search.graph import Edge, Graph
from ..skill_analysis import SkillAnalysis
from ..witnesses.paths import WitnessPath
from .errors import create_unproved_error, create_violation

MAX_REFUTATION_ATTEMPTS = 50


def check_always(analysis: SkillAnalysis, span: Span, guard: ir.Guard) -> Iterator[Diagnostic]:
    """Yield an error at `span` unless `guard` is proved to hold wherever a run rests."""
    text, keys = " ".join(guard.text.split()), sorted(analysis.dataflow.get_read_keys([guard]))
    candidates = {graph: _find_violating_edges(analysis, graph, guard) for graph in analysis.graphs}
    if analysis.graph.is_complete and not candidates[analysis.graph]:
        return
    for graph in analysis.graphs:
        if path := _find_violation(analysis, graph, guard, candidates[graph]):
            values = [
                f"context.{k} is {format_value(path.context.get(k, js.UNDEFINED))}" for k in keys
            ]
            detail = f", where {join_names(values, 'and')}" if values else ""
            message = f"{text} does not hold in {path.step.state}{detail}"
            yield create_violation(path, span, message, _suggest_fix(analysis, keys))
            return
    edge = next(iter(candidates[analysis.graph]), None)
    reason = f"{edge.signal or 'the start'} may make it false" if edge else None
    if edge and edge.origin and edge.written_keys is None:
        reason = f"the guard script of {edge.signal} may write any key"
    claim, help = f"{text} always holds", _suggest_fix(analysis, keys)
    yield create_unproved_error(analysis, span, claim, reason, help)


def _suggest_fix(analysis: SkillAnalysis, keys: list[str]) -> str:
    if open_keys := [f"context.{key}" for key in keys if key not in analysis.chart.protected_keys]:
        return f"a sender can write {join_names(open_keys, 'and')}; let only `assign` write it"
    return "give each key a default, and guard each transition that assigns it"


def _find_violating_edges(
    analysis: SkillAnalysis, graph: Graph, guard: ir.Guard
) -> dict[Edge, Formula]:
    """Return each edge of `graph` that may make `guard` false, with the formula that it does."""
    keys = analysis.dataflow.get_read_keys([guard])
    reads_all = ("context",) in iter_read_paths(guard.tree)
    is_open = reads_all or not keys <= analysis.chart.protected_keys
    is_local = reads_event(guard.tree)
    candidates = {}
    for edge in graph.iter_edges():
        is_written = edge.written_keys is None or not keys.isdisjoint(edge.written_keys)
        if not edge.target or not (is_written or is_local or (is_open and edge.is_sent)):
            continue
        scope = edge.scope._replace(leaf=edge.target.configuration.path)
        violated = analysis.values.build_condition(guard, scope)(ANY & ~PASS)
        held_before: Formula = TRUE
        if edge.origin and not (is_open or is_local) and violated is not FALSE:
            origin_scope = Scope(known=edge.origin.known)
            held_before = analysis.values.build_condition(guard, origin_scope)(PASS)
        if analysis.solver.may_hold(all_of(violated, held_before, edge.formula)):
            candidates[edge] = violated
    return candidates


def _find_violation(
    analysis: SkillAnalysis, graph: Graph, guard: ir.Guard, candidates: dict[Edge, Formula]
) -> WitnessPath | None:
    """Return a run along one of `candidates` after which `guard` really does not hold."""
    if not (test := compile_term(guard.tree)):
        return None
    attempts = islice(candidates.items(), MAX_REFUTATION_ATTEMPTS)
    paths = filter(None, (analysis.find_path_along(edge, graph, goal) for edge, goal in attempts))
    violations = (p for p in paths if evaluate_outcome(test, {}, p.context, p.step.state) != PASS)
    return min(violations, key=lambda path: path.cost, default=None)
