"""Finds a run that succeeds on empty payloads, although it passes a guard."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from ...base.diagnostics import Diagnostic, Span, create_warning
from ...ir.queries import iter_read_paths
from ...semantics.protection import find_written_keys
from ..logic.formulas import encode_known
from ..messages import create_limit_warning
from ..queries import get_expression_criterion
from ..search.checks import Route
from ..search.graph import Edge, Node
from ..skill_analysis import SkillAnalysis
from ..witnesses.paths import WitnessPath, take_step

RUNS_PER_NODE = 20
MIN_RUN_LIMIT = 2000


def find_success_without_facts(analysis: SkillAnalysis) -> Iterator[Diagnostic]:
    """Yield a `finishes-without-facts` warning for the first such run. A gate counts as a fact."""
    skill, graph, dataflow = analysis.skill, analysis.graph, analysis.dataflow
    if not any(each.guard or each.judgment for each in skill.iter_transitions()):
        return
    counter_keys = find_written_keys(skill)
    untracked_keys = sorted(dataflow.read_keys - dataflow.tracked_keys)
    # Each run, with its node and the last guard that it passed.
    pending = deque[tuple[Node | None, WitnessPath | None, Span | None]]([(None, None, None)])
    visited: set[tuple[Node | None, str, bool]] = set()
    while pending:
        node, path, span = pending.popleft()
        if path and span and path.configuration.outcome in ("success", "undecided"):
            message = f"a run reaches {path.step.state} on empty payloads"
            message += ": this guard passes without any fact"
            help = "make the guard ask for something that only the work can give"
            warning = create_warning("finishes-without-facts", span, message, help)
            yield warning._replace(witness=path.create_witness())
            return
        if len(visited) > max(MIN_RUN_LIMIT, RUNS_PER_NODE * len(graph.edges)):
            yield create_limit_warning(skill, "the search of runs on empty payloads")
            return
        for edge, extended in _iter_empty_steps(analysis, node, path):
            spans = (_get_guard_span(route, counter_keys) for route in edge.iter_routes())
            last_span = [span, *filter(None, spans)][-1]
            values = encode_known([extended.context.get(key) for key in untracked_keys])
            if (key := (edge.target, values, bool(last_span))) not in visited:
                visited.add(key)
                pending.append((edge.target, extended, last_span))


def _iter_empty_steps(
    analysis: SkillAnalysis, node: Node | None, path: WitnessPath | None
) -> Iterator[tuple[Edge, WitnessPath]]:
    """Yield each edge from `node` that an empty payload takes after `path`, without a gate."""
    edges: dict[str, list[Edge]] = {}
    for edge in analysis.graph.get_outgoing(node):
        if edge.target and (edge.is_sent or node is None):
            edges.setdefault(edge.signal, []).append(edge)
    for candidates in edges.values():
        step = take_step(analysis.chart, path, candidates[0].event, {}, {}, candidates[0])
        if step and not step.answers and not _performs_action(step):
            matches = (edge for edge in candidates if analysis.finder.matches_edge(step, edge))
            yield from ((each, step) for each in islice(matches, 1))


def _performs_action(path: WitnessPath) -> bool:
    return any(microstep.action_result for microstep in path.step.list_microsteps())


def _get_guard_span(route: Route, counter_keys: frozenset[str]) -> Span | None:
    """Return the span of what `route` checks. A limit on a counter asks for no fact."""
    transition = route.transition
    if guard := transition.guard:
        paths = list(iter_read_paths(guard.tree))
        reads_counter = any(not counter_keys.isdisjoint(path[1:2]) for path in paths)
        is_limit = reads_counter and all(path[0] == "context" for path in paths)
        return None if is_limit else transition.spans["guard"]
    if transition.judgment and get_expression_criterion(transition) and not route.detour:
        return transition.judgment.spans["criterion"]
    return None
