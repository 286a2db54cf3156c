"""Generated runs that take every transition they can, and render what each step would show."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing
from tempfile import TemporaryDirectory

from skillrt.engine.chart import Chart
from skillrt.runs.jobs import Jobs
from skillrt.runs.projections import (
    Deliverable,
    create_template_variables,
    is_due,
    list_accepted_signals,
    list_deliverables,
)
from skillrt.runs.views import render_prompt
from skillrt.storage.backends import open_store

from ..skill_analysis import SkillAnalysis
from ..witnesses.paths import WitnessPath
from ..witnesses.stub_effects import StubEffectHandler

# A deliverable that lists the log needs a real one. After this many steps it gets an empty list.
MAX_LOGGED_STEPS = 2000


def iter_walks(analysis: SkillAnalysis) -> Iterator[WitnessPath]:
    """Yield a run for each route of the graph whose payloads are found, and one to each state."""
    covered: set[Hashable] = set()
    for graph in analysis.graphs:
        for edge in graph.iter_edges():
            routes = (key for microstep in edge.microsteps for key in microstep.list_keys())
            goals = {*routes, *edge.iter_entered_paths()}
            is_new = edge.target and not goals <= covered
            if is_new and (path := analysis.find_path_along(edge, graph)):
                covered |= goals
                yield path


class TemplateChecker:
    def __init__(self, analysis: SkillAnalysis) -> None:
        self.skill, self.chart = analysis.skill, analysis.chart
        self.logged_step_count = 0

    def iter_render_failures(self, path: WitnessPath) -> Iterator[tuple[str, str]]:
        """Yield the file and error of each prompt or due deliverable that fails after `path`."""
        for leaf in path.configuration.leaves:
            prompt = self.skill.states_by_path[leaf.path].prompt
            text = render_prompt(self.chart, leaf, path.context) if prompt else ""
            if prompt and text.startswith(f"The prompt of {leaf.path} cannot be shown"):
                yield prompt.path or "skill.yaml", text
        for each in self._render_deliverables(path) if path.previous else ():
            if each.error:
                yield each.template, f"{each.path} cannot be written: {each.error}"

    def _render_deliverables(self, path: WitnessPath) -> list[Deliverable]:
        chart, signals = self.chart, list_accepted_signals(path.step.trace)
        due = [projection for projection in chart.projections if is_due(projection, signals)]
        if any(each.history for each in due) and self.logged_step_count < MAX_LOGGED_STEPS:
            start, *prefixes = path.list_prefixes()
            has_effects = start.answers or start.step.snapshot.state_data
            if not has_effects and all(each.edge and each.edge.is_sent for each in prefixes):
                self.logged_step_count += len(prefixes)
                return _render_from_log(chart, start, prefixes)
        variables = create_template_variables(chart, path.step.state, path.context) if due else {}
        return [Deliverable(chart, projection, variables) for projection in due]


def _render_from_log(
    chart: Chart, start: WitnessPath, prefixes: Sequence[WitnessPath]
) -> list[Deliverable]:
    """Return the deliverables of a durable run that repeats `start` and the steps of `prefixes`."""
    with TemporaryDirectory() as directory, closing(open_store(directory, None)) as store:
        run = Jobs(chart, store, directory, clock=lambda: 0).start(start.payload, "job")
        for prefix in prefixes:
            assert prefix.edge
            handler = StubEffectHandler(chart, prefix.valuation)
            run.emit(prefix.edge.signal, prefix.payload, answer=handler)
        return list_deliverables(run)
