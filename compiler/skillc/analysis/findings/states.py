"""Finds states that no run enters, that a run cannot leave, or whose outcome is undecided."""

from collections.abc import Iterator

from skillrt.engine.chart import BYPASS_STATE

from ...base.diagnostics import Diagnostic, create_warning
from ..graphs import iter_terminal_components
from ..invariants.liveness import Liveness, find_missing_argument
from ..messages import describe_transition, join_names
from ..skill_analysis import SkillAnalysis
from ..witnesses.paths import attach_witness


def find_unreachable_states(analysis: SkillAnalysis) -> Iterator[Diagnostic]:
    """Yield an `unreachable-state` warning for each outermost state that no edge enters."""
    skill, entered_paths = analysis.skill, analysis.entered_paths
    if not analysis.graph.starts:
        message = f"no run can start: entering {skill.initial_state} is always refused"
        help = "give its for_each.items a list, and each assign and input a value, at the start"
        yield create_warning("unreachable-state", skill.spans["initial_state"], message, help)
        return
    incoming: dict[str, list[str]] = {}
    for transition in skill.iter_transitions():
        for _, target in transition.iter_targets():
            for state in skill.iter_ancestors(target):
                incoming.setdefault(state.path, []).append(describe_transition(transition))
    bypass_targets = {BYPASS_STATE, *(each.bypass_target for each in skill.states_by_path.values())}
    for path, state in skill.states_by_path.items():
        parent = path.rpartition(".")[0]
        if path in entered_paths or state.is_synthetic or (parent and parent not in entered_paths):
            continue
        help = "lead a transition to it, or remove it"
        if path in incoming:
            help = f"only {join_names(incoming[path], 'or')} leads here, which no run takes"
        elif path in bypass_targets:
            help = "only a skill with `strict_execution: true` is ever bypassed"
        yield create_warning("unreachable-state", state.spans[""], f"no run can reach {path}", help)


def find_undecided_outcomes(analysis: SkillAnalysis) -> Iterator[Diagnostic]:
    """Yield an `undecided-outcome` warning for each reachable end that has no outcome."""
    entered_paths = analysis.entered_paths
    for path, state in analysis.skill.states_by_path.items():
        if state.outcome == "undecided" and path in entered_paths:
            message = f"the end state {path} is neither a success nor a failure"
            help = "add outcome: success or outcome: failure"
            yield create_warning("undecided-outcome", state.spans[""], message, help)


def find_dead_ends(analysis: SkillAnalysis) -> Iterator[Diagnostic]:
    """Yield a `no-way-out` warning where a run stays forever, but not for what leads there."""
    yield from _find_terminal_cycles(analysis)
    yield from _find_missing_arguments(analysis)


def _find_terminal_cycles(analysis: SkillAnalysis) -> Iterator[Diagnostic]:
    graph, states = analysis.graph, analysis.skill.states_by_path
    live_nodes = graph.compute_distances(
        node for node in graph.edges if node.configuration.is_finished or node.is_bypassed
    )
    has_end = any(state.is_end and not state.is_synthetic for state in states.values())
    live_leaves = {node.leaf for node in live_nodes if not node.is_bypassed}
    successors = {
        node: [edge.target for edge in edges if edge.target and not edge.is_forced]
        for node, edges in graph.edges.items()
        if node not in live_nodes
    }
    reported: set[str] = set()
    for component in iter_terminal_components(successors):
        leaves = list(dict.fromkeys(node.leaf for node in component))
        # A skill without any end may be meant to cycle forever.
        can_move = any(not edge.is_forced for edge in graph.edges[component[0]])
        if leaves[0] in reported or (can_move and not has_end):
            continue
        path = next(filter(None, map(analysis.find_path_to, component)), None)
        is_sometimes_live = not live_leaves.isdisjoint(leaves)
        if path is None and is_sometimes_live:
            continue
        reported.update(leaves)
        subject = "some runs that come" if is_sometimes_live else "a run that comes"
        message = f"{subject} to {leaves[0]} can never finish"
        message += f": it only goes round {join_names(leaves, 'and')}" if len(leaves) > 1 else ""
        help = "add a transition that can be taken and leads on, or mark the state `final: true`"
        warning = create_warning("no-way-out", states[leaves[0]].spans[""], message, help)
        yield attach_witness(warning, path)


def _find_missing_arguments(analysis: SkillAnalysis) -> Iterator[Diagnostic]:
    """A command reads the context from before its signal, so that signal cannot supply it."""
    skill = analysis.skill
    if not any(each.observe for each in skill.iter_transitions()):
        return
    ends = [path for path, state in skill.states_by_path.items() if state.is_end and state.is_leaf]
    reported: set[str] = set()
    for node, path in Liveness(analysis, ends).iter_runs_without_argument():
        if node.leaf not in reported:
            reported.add(node.leaf)
            message = f"some runs that come to {node.leaf} can never finish"
            span = skill.states_by_path[node.leaf].spans[""]
            warning = create_warning("no-way-out", span, message, find_missing_argument(path))
            yield attach_witness(warning, path)
