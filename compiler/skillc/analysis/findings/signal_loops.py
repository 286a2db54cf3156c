"""Finds events that are refused because what they queue never ends."""

from collections.abc import Iterator, Sequence

from ... import ir
from ...base.diagnostics import Diagnostic, create_warning
from ..messages import join_names
from ..queries import get_expression_criterion
from ..skill_analysis import SkillAnalysis
from ..witnesses.paths import attach_witness


def find_signal_loops(analysis: SkillAnalysis) -> Iterator[Diagnostic]:
    """Yield a `signal-loop` warning for each loop that a run is shown to enter."""
    reported: set[str] = set()
    for edge in (edge for edge in analysis.graph.iter_edges() if edge.target is None):
        repeated = edge.microsteps[len(edge.microsteps) // 2 :]
        routes = (route for microstep in repeated for route in microstep.routes)
        transitions = [route.transition for route in routes if route.transition.spans]
        owners = {transition.owner for transition in transitions}
        if not reported.isdisjoint(owners) or _may_terminate(analysis.skill, transitions):
            continue
        if path := analysis.find_path_along(edge):
            reported.update(owners)
            signals = join_names([each.signal for each in transitions] or ["its signals"], "and")
            occasion = edge.signal or "the start"
            message = f"{occasion} is refused, because it queues {signals} without end"
            first = analysis.skill.states_by_path[edge.microsteps[0].target.leaves[0].path]
            span = (transitions[0] if transitions else first).spans[""]
            help = "remove one `emit_signal` of the loop"
            if transitions and all(each.is_trigger for each in transitions):
                help = "wait for a signal in the loop"
            yield attach_witness(create_warning("signal-loop", span, message, help), path)


def _may_terminate(skill: ir.Skill, loop: Sequence[ir.Transition]) -> bool:
    """Whether a gate in `loop` may have another result in the next repetition.

    An action keeps its outcome, unless another action's command changes what it checks.
    """
    states = (skill.states_by_path[owner] for owner in {each.owner for each in loop})
    actions = [state.runtime_action for state in states if state.runtime_action]
    return (len(actions) > 1 and any(action.command for action in actions)) or any(
        each.observe or each.guardFunction or (each.judgment and not get_expression_criterion(each))
        for each in loop
    )
