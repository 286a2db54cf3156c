"""One skill's graph and witnesses, computed on demand for `check`, `diff` and `test`."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from skillrt.engine.chart import Chart

from ..codegen.charts import create_chart
from ..ir import Skill
from ..semantics.protection import find_written_keys
from .charts import ChartBuilder
from .logic.examples import ExampleFinder
from .logic.formulas import Formula, FormulaBuilder
from .logic.solver import Solver, SolverCache
from .queries import TransitionKey, get_transition_key
from .search.actions import SearchEnvironment
from .search.counters import Counters, ValueAbstraction
from .search.dataflow import Dataflow
from .search.explorer import Explorer
from .search.graph import Edge, Graph, Node
from .search.regions import Regions
from .search.values import ValueInterpreter
from .witnesses.finder import WitnessFinder
from .witnesses.paths import WitnessPath


class Precision(NamedTuple):
    """Whether a search keeps facts about fixed keys, and how many values it keeps for each key."""

    learns_facts: bool
    max_values: int | None


type PathSearch = Iterator[tuple[Node, WitnessPath]]
# A search that meets a bound is repeated with the next of these.
PRECISIONS = (Precision(True, None), Precision(False, 16), Precision(False, 1))


class SkillAnalysis:
    """Runs none of the code of `skill`, unless `formulas` may run its JavaScript."""

    def __init__(
        self, skill: Skill, formulas: FormulaBuilder | None = None, cache: SolverCache | None = None
    ) -> None:
        self.skill = skill
        self.formulas = formulas or FormulaBuilder()
        self.values = ValueInterpreter(self.formulas)
        self.solver = Solver(cache=cache)
        self._precision = PRECISIONS[0]
        self._paths: dict[Graph, tuple[dict[Node, WitnessPath], PathSearch]] = {}

    @cached_property
    def chart(self) -> Chart:
        """The generated chart if the skill's code may run, or else one for the verifier alone."""
        if self.formulas.may_run_javascript:
            return create_chart(self.skill)
        return ChartBuilder(self.skill, self.formulas).create_chart()

    @cached_property
    def dataflow(self) -> Dataflow:
        return Dataflow(self.skill, self.chart)

    @cached_property
    def counters(self) -> Counters:
        return Counters(self.dataflow)

    @cached_property
    def regions(self) -> Regions:
        return Regions(self.dataflow)

    @cached_property
    def finder(self) -> WitnessFinder:
        return self.create_finder(includes_faults=False)

    def create_finder(self, includes_faults: bool) -> WitnessFinder:
        examples = ExampleFinder(self.formulas, Solver(includes_faults, self.solver.cache))
        copied_keys = find_written_keys(self.skill) | self.dataflow.loop_keys
        return WitnessFinder(self.chart, self.counters, examples, copied_keys)

    @cached_property
    def graphs(self) -> list[Graph]:
        """The graph of each search, from the most precise one to the first that is complete."""
        graphs = [self.explore()]
        for precision in PRECISIONS[1:]:
            if graphs[-1].is_complete:
                break
            values = {item for node in graphs[-1].edges for item in node.known}
            has_facts = any(node.facts for node in graphs[-1].edges)
            has_copies = self.dataflow.tracked_keys & self.finder.copied_keys
            # Otherwise the configurations alone are too many, and less precision does not help.
            if has_facts or has_copies or len(values) > len(dict(values)):
                self._precision, self.solver = precision, Solver(cache=self.solver.cache)
                graphs.append(self.explore())
        return graphs

    @property
    def graph(self) -> Graph:
        return self.graphs[-1]

    @cached_property
    def entered_paths(self) -> set[str]:
        """The paths of the states that some edge of `graph` enters."""
        return {path for edge in self.graph.iter_edges() for path in edge.iter_entered_paths()}

    @cached_property
    def taken_keys(self) -> set[TransitionKey]:
        """The transitions that some edge of `graph` takes, other than by a detour."""
        routes = (route for edge in self.graph.iter_edges() for route in edge.iter_routes())
        return {get_transition_key(route.transition) for route in routes if not route.detour}

    def explore(self, origin: Node | None = None, last_path: str = "") -> Graph:
        """Return the graph from `origin`, in which the region of `last_path` moves last."""
        abstraction = ValueAbstraction(self.counters, self._precision.max_values)
        environment = SearchEnvironment(self.dataflow, self.values, abstraction)
        regions = Regions(self.dataflow, last_path) if last_path else self.regions
        explorer = Explorer(environment, regions, self.solver, self._precision.learns_facts)
        return explorer.explore(origin)

    @property
    def has_hit_limit(self) -> bool:
        return not self.graphs[0].is_complete or self.solver.has_hit_limit

    def find_path_to(self, node: Node, graph: Graph | None = None) -> WitnessPath | None:
        """Return the cheapest run that is found to `node`, a node of `graph` or of `self.graph`."""
        graph = graph or self.graph
        if graph not in self._paths:
            self._paths[graph] = {}, self.finder.iter_paths(graph)
        paths, search = self._paths[graph]
        while node not in paths and (found := next(search, None)):
            paths[found[0]] = found[1]
        return paths.get(node)

    def find_path_along(
        self, edge: Edge, graph: Graph | None = None, goal: Formula | None = None
    ) -> WitnessPath | None:
        """Return a run whose last step is `edge`, with inputs that are chosen to satisfy `goal`."""
        previous = self.find_path_to(edge.origin, graph) if edge.origin else None
        if edge.origin and not previous:
            return None
        return self.finder.extend_path(previous, edge, goal)
