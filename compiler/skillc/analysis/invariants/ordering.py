"""Decides `only_after`: no run enters one state before it has entered another."""

from collections.abc import Iterable, Iterator
from itertools import chain

from skillrt.engine.chart import ON_DONE

from ...base.diagnostics import Diagnostic, Span
from ..messages import join_names
from ..search.graph import Edge, Graph, Node
from ..skill_analysis import SkillAnalysis
from ..witnesses.finder import WitnessFinder
from ..witnesses.paths import WitnessPath
from .errors import create_unproved_error, create_violation


class _OrderSearch:
    """Walks `graph` from the edges `starts` until `earlier` or `later` is entered.

    `violations` holds, by origin, the edges that enter `later` first.
    """

    def __init__(self, graph: Graph, later: str, earlier: str, starts: Iterable[Edge]) -> None:
        self.graph = graph
        self.states = (earlier, later)
        self.incoming: dict[Node, Edge] = {}
        self.violations: dict[Node | None, list[Edge]] = {}
        pending = list(starts)
        for edge in pending:
            entered = edge.target and self.find_first_entered(edge)
            if edge.target and entered is None and edge.target not in self.incoming:
                self.incoming[edge.target] = edge
                pending += graph.edges[edge.target]
            elif entered and entered != earlier:
                self.violations.setdefault(edge.origin, []).append(edge)

    def find_first_entered(self, edge: Edge) -> str | None:
        for microstep in edge.microsteps:
            paths = [state.path for state in microstep.entered]
            if entered := next((path for path in self.states if path in paths), None):
                return entered
        return None

    def find_cheapest_path(self, finder: WitnessFinder) -> WitnessPath | None:
        """Return the cheapest run that is found to end with one of `violations`."""
        best = None
        reached = finder.iter_paths(self.graph, lambda edge: not self.find_first_entered(edge))
        for origin, previous in chain([(None, None)], reached if self.violations else ()):
            paths = (finder.extend_path(previous, edge) for edge in self.violations.get(origin, ()))
            best = min(filter(None, [best, *paths]), key=lambda path: path.cost, default=None)
            if best and previous and best.cost <= previous.cost:
                break
        return best

    def describe_violation(self) -> str:
        edges = [next(iter(self.violations.values()))[0]]
        while origin := edges[-1].origin:
            edges.append(self.incoming[origin])
        signals = [edge.signal for edge in reversed(edges) if edge.signal]
        return "a run may skip it " + (
            f"by {join_names(signals, 'then')}" if signals else "at the start"
        )


def check_only_after(
    analysis: SkillAnalysis, span: Span, later: str, earlier: str
) -> Iterator[Diagnostic]:
    """Yield an error at `span` unless every run that enters `later` has entered `earlier`."""
    graphs = analysis.graphs
    if _depends_on_region_order(analysis, later, earlier):
        graphs = [analysis.explore(last_path=earlier)]
    searches = [_OrderSearch(graph, later, earlier, graph.starts) for graph in graphs]
    if graphs[-1].is_complete and not searches[-1].violations:
        return
    finders = (analysis.finder, analysis.create_finder(includes_faults=True))
    paths = (search.find_cheapest_path(finder) for finder in finders for search in searches)
    if path := next(filter(None, paths), None):
        message = f"{later} can be reached without passing {earlier}"
        yield create_violation(path, span, message, "close that path")
    else:
        reason = searches[-1].describe_violation() if searches[-1].violations else None
        yield create_unproved_error(analysis, span, f"{later} comes only after {earlier}", reason)


def _depends_on_region_order(analysis: SkillAnalysis, later: str, earlier: str) -> bool:
    """Whether a run might reach `later` sooner if the region of `earlier` did not move first."""
    states = analysis.chart.states
    partition = analysis.regions.find_partition(states[earlier].iter_ancestors())
    if not partition or states[earlier] not in partition.regions or len(partition.groups) == 1:
        return False
    if states[later] in partition.regions:
        return True
    completion = (partition.parallel.path, ON_DONE)
    interruptions = (
        edge
        for edge in analysis.graph.iter_edges()
        if edge.origin
        and partition.parallel in edge.origin.configuration.states
        and not partition.is_internal(edge)
        and all((r.transition.owner, r.transition.signal) != completion for r in edge.iter_routes())
    )
    return bool(_OrderSearch(analysis.graph, later, earlier, interruptions).violations)
