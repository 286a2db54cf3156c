"""Finds guards that never pass or always pass, and alternatives that are never evaluated."""

from collections.abc import Iterator, Sequence

from skillrt.expressions import js
from skillrt.expressions.guard import format_value

from ... import ir
from ...base.diagnostics import Diagnostic, create_warning
from ...ir.queries import iter_read_paths
from ...semantics.protection import find_recorded_keys
from ..logic.clauses import ANY, PASS
from ..logic.formulas import TRUE, Formula, Scope, all_of, decode_known
from ..logic.solver import Solver
from ..messages import describe_transition, join_names
from ..queries import get_expression_criterion, get_transition_key
from ..search.checks import Attempt, CheckInterpreter, list_alternatives
from ..search.observations import FACT_TYPES_HELP
from ..skill_analysis import SkillAnalysis

# An evaluation of a transition, and what is known to hold there.
type Attempts = Sequence[tuple[Attempt, Formula]]


def find_constant_guards(analysis: SkillAnalysis) -> Iterator[Diagnostic]:
    """Yield a warning for each transition that is never taken, or whose guard always passes."""
    skill, graph = analysis.skill, analysis.graph
    solver = Solver(includes_faults=False, cache=analysis.solver.cache)
    for transition in skill.iter_transitions():
        key, guard = get_transition_key(transition), transition.guard
        attempts = list(graph.attempts.get(key, ()))
        if attempts and key not in analysis.taken_keys:
            yield _explain_untaken_transition(analysis, transition, attempts)
            continue
        if not guard or (not attempts and skill.states_by_path[transition.owner].substates):
            continue
        if not attempts:  # No run reaches this state, so the guard is judged in any context.
            attempts = [(_evaluate_alone(analysis, transition, transition.owner), TRUE)]
            if not analysis.solver.may_hold(attempts[0][0].admitted):
                yield _explain_untaken_transition(analysis, transition, attempts)
        site = transition.signal, transition.owner
        failures = (
            all_of(analysis.formulas.build_guard(guard, site, scope, ANY & ~PASS), typed)
            for scope, typed in {each.scope: each.typed for each, _ in attempts}.items()
        )
        if not any(map(solver.may_hold, failures)):
            message = f"the guard of {describe_transition(transition)} always passes"
            message += _describe_limit(analysis, guard, attempts)
            help = "make it test what a run could get wrong, or remove it"
            help += _describe_protected_keys(analysis, guard)
            yield create_warning("guard-always-true", transition.spans["guard"], message, help)


def _evaluate_alone(analysis: SkillAnalysis, transition: ir.Transition, leaf: str) -> Attempt:
    interpreter = CheckInterpreter(analysis.skill, analysis.values, Scope(leaf))
    return interpreter.interpret_region(list_alternatives([transition])).attempts[0]


def _list_protected_keys(analysis: SkillAnalysis, guard: ir.Guard | None) -> list[str]:
    paths = iter_read_paths(guard.tree) if guard else ()
    keys = {path[1] for path in paths if path[0] == "context" and path[1:]}
    return sorted(keys & analysis.chart.protected_keys - find_recorded_keys(analysis.skill))


def _describe_protected_keys(analysis: SkillAnalysis, guard: ir.Guard | None) -> str:
    """Return a sentence for the help that names the protected keys in `guard`, or ""."""
    names = [f"context.{key}" for key in _list_protected_keys(analysis, guard)]
    if not names:
        return ""
    advice = "a key that the sender sets belongs in context_keys"
    return f". Only the skill sets {join_names(names, 'and')}; {advice}"


def _describe_limit(analysis: SkillAnalysis, guard: ir.Guard | None, attempts: Attempts) -> str:
    """Return a clause for the message with the range of each counter in `guard`, or ""."""
    ranges = []
    for key in _list_protected_keys(analysis, guard):
        values = [decode_known(dict(each.scope.known).get(key, "")) for each, _ in attempts]
        if all(map(js.is_number, values)):
            low, high = format_value(min(values)), format_value(max(values))
            is_saturated = max(values) == analysis.counters.ceilings.get(key)
            bounds = f"always {low}" if low == high else f"between {low} and {high}"
            ranges.append(f"context.{key} is {f'at least {low}' if is_saturated else bounds}")
    return f": its limit is never reached, because {join_names(ranges, 'and')}" if ranges else ""


def _explain_untaken_transition(
    analysis: SkillAnalysis, transition: ir.Transition, attempts: Attempts
) -> Diagnostic:
    may_hold, spans = analysis.solver.may_hold, transition.spans
    name = describe_transition(transition)
    guard, judgment = transition.guard, transition.judgment
    if not any(may_hold(all_of(each.admitted, each.typed, given)) for each, given in attempts):
        message = f"the guard of {name} can never pass"
        help = "its conditions contradict each other"
        help += " or its contract" if transition.payload_contract else ""
        if any(may_hold(all_of(each.admitted, given)) for each, given in attempts):
            help = FACT_TYPES_HELP
        elif may_hold(_evaluate_alone(analysis, transition, attempts[0][0].scope.leaf).admitted):
            message += _describe_limit(analysis, guard, attempts)
            help = "it could, but not with the context or the payload that a run has here"
            help += _describe_protected_keys(analysis, guard)
        return create_warning("guard-never-true", spans.get("guard", spans[""]), message, help)
    if not any(may_hold(all_of(a.admitted, a.typed, a.reached, given)) for a, given in attempts):
        is_first = transition.alternative_index == 0
        cause = "a substate's own transition" if is_first else "an earlier alternative"
        message = f"{name} never leads to {transition.target}: {cause} always decides first"
        help = "reorder the alternatives, or tighten the guards before this one"
        return create_warning("shadowed-transition", spans.get("target", spans[""]), message, help)
    if judgment and get_expression_criterion(transition):
        message = f"the criterion of {name} can never be met"
        return create_warning("guard-never-true", judgment.spans["criterion"], message)
    causes = {
        "it would change a fixed key": analysis.skill.fixed_context,
        "it lacks what its command needs": transition.observe,
        "it lacks what its judge needs": judgment,
        "an expression that it evaluates has no value": analysis.finder.copied_keys,
        "another region's transition preempts it": analysis.regions.partitions,
    }
    reasons = join_names([cause for cause in causes if causes[cause]] or ["a check fails"], "or")
    return create_warning("guard-never-true", spans[""], f"{name} is always refused: {reasons}")
