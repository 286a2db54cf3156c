"""Finds parallel states that never finish, and keys that two regions write."""

from collections.abc import Hashable, Iterator

from skillrt.engine.chart import ON_DONE, State
from skillrt.expressions import js

from ... import ir
from ...base.diagnostics import Diagnostic, Span, create_warning
from ...ir import ast
from ...ir.queries import get_data_path, iter_read_paths, ungroup
from ..logic.formulas import encode_known
from ..logic.terms import NOT_CONSTANT, get_constant
from ..messages import join_names
from ..queries import get_transition_key
from ..search.regions import iter_subtree
from ..skill_analysis import SkillAnalysis
from ..witnesses.paths import attach_witness

INCREMENT = "increment"


def find_unfinishable_parallel_states(analysis: SkillAnalysis) -> Iterator[Diagnostic]:
    """Yield a `parallel-never-finishes` warning for each entered one that is never done."""
    graph = analysis.graph
    parallel_states = [state for state in analysis.chart.states.values() if state.parallel]
    for state in parallel_states:
        can_finish = ON_DONE in state.triggers or any(s.completes for s in iter_subtree(state))
        if state.path not in analysis.entered_paths or not can_finish:
            continue
        microsteps = (each for edge in graph.iter_edges() for each in edge.microsteps)
        configurations = {each.target for each in microsteps if state in each.target.states}
        if any(configuration.is_done(state) for configuration in configurations):
            continue
        regions = [r.path for r in state.children if not any(c.is_done(r) for c in configurations)]
        reason = "its regions are never in their final states together"
        if regions:
            reason = f"no run brings {join_names(regions, 'or')} to a final state"
        message = f"the parallel state {state.path} can never finish: {reason}"
        help = "give each region a substate with `final: true`, and a transition that leads there"
        span = analysis.skill.states_by_path[state.path].spans[""]
        entry = next(edge for edge in graph.iter_edges() if state.path in edge.iter_entered_paths())
        warning = create_warning("parallel-never-finishes", span, message, help)
        yield attach_witness(warning, analysis.find_path_along(entry))


def find_conflicting_writes(analysis: SkillAnalysis) -> Iterator[Diagnostic]:
    """Yield a `conflicting-writes` warning for each key that depends on the regions' order."""
    for state in analysis.chart.states.values():
        first_writes: dict[str, dict[Hashable, State]] = {}
        reported: set[str] = set()
        for region in state.children if state.parallel else ():
            for key, effect, span in _iter_reachable_writes(analysis, region):
                writes = first_writes.setdefault(key, {})
                writers = (owner for each, owner in writes.items() if each != effect)
                other = next((each for each in writers if each is not region), None)
                writes.setdefault(effect, region)
                if other and key not in reported:
                    reported.add(key)
                    message = f"the regions {other.path} and {region.path} both write context.{key}"
                    message += ", so its value depends on which one is last"
                    help = "give each region its own key"
                    yield create_warning("conflicting-writes", span, message, help)


def _iter_reachable_writes(
    analysis: SkillAnalysis, region: State
) -> Iterator[tuple[str, Hashable, Span]]:
    """Yield each key that `region` writes, with a value that is equal for writes that commute."""
    for state in (analysis.skill.states_by_path[each.path] for each in iter_subtree(region)):
        if state.path not in analysis.entered_paths and analysis.graph.is_complete:
            continue
        assignments = [state.invoke.output] if state.invoke else []
        for action in (*state.on_enter, *state.on_exit):
            assignments.append(action.assign)
            for key, value in action.set_context.items():
                yield key, encode_known(value), action.spans["set_context"]
        for each in state.iter_transitions():
            if get_transition_key(each) in analysis.taken_keys or not analysis.graph.is_complete:
                assignments.append(each.assign)
        for key, expression in (item for each in assignments for item in each.items()):
            yield key, _classify_write(analysis.skill, key, expression), expression.span
        if loop := state.for_each:
            yield loop.item_name, object(), loop.spans["as"]
        if (recorder := state.runtime_action) and recorder.record_as:
            yield recorder.record_as, object(), recorder.spans["record_as"]


def _classify_write(skill: ir.Skill, key: str, expression: ir.Guard) -> Hashable:
    """Return the encoded constant that `expression` is, `INCREMENT`, or a unique object."""
    if (value := get_constant(expression.tree)) is not NOT_CONSTANT:
        return encode_known(value)
    match ungroup(expression.tree):
        case ast.Binary("+" | "-", left, right):
            counter = ungroup(left)
            counter = counter.operands[0] if isinstance(counter, ast.Logical) else counter
            operands = get_constant(right), skill.default_context.get(key)
            is_numeric = any(map(js.is_number, operands))
            is_independent = all(path[:2] != ("context", key) for path in iter_read_paths(right))
            if get_data_path(counter) == ("context", key) and is_numeric and is_independent:
                return INCREMENT
    return object()
