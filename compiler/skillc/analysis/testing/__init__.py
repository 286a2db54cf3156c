"""`skillc test`: runs the author's scenarios, then generated walks, and reports their coverage."""

import os
from collections.abc import Iterable, Iterator

from skillrt.base.json_types import JsonObject

from ...ir import Skill
from ...sources import Sources
from ..logic.formulas import FormulaBuilder
from ..queries import TransitionKey, get_transition_key
from ..skill_analysis import SkillAnalysis
from .results import FailedTest, SkillTestReport, UncoveredTransition
from .scenario_file import read_scenarios
from .scenarios import run_scenario
from .walks import TemplateChecker, iter_walks


def run_tests(skill: Skill, sources: Sources) -> SkillTestReport:
    """Test `skill` with the scenarios in `sources`. Raises `ScenarioError` if they have errors."""
    analysis = SkillAnalysis(skill, FormulaBuilder(may_run_javascript=True))
    chart = analysis.chart
    chart.script_directory = sources.directory or chart.script_directory
    results = [run_scenario(chart, scenario) for scenario in read_scenarios(skill, sources)]
    failures = [result.failure for result in results if result.failure]
    passed_count = len(results) - len(failures)
    scenario_keys = {key for result in results for key in _iter_taken_keys(result.trace)}
    covered_keys, walk_count, checker = set(scenario_keys), 0, TemplateChecker(analysis)
    render_failures: dict[str, FailedTest] = {}
    for path in iter_walks(analysis):
        walk_count += 1
        covered_keys.update(_iter_taken_keys(path.step.trace))
        for template, message in checker.iter_render_failures(path):
            if template not in render_failures:
                file, witness = os.path.join(sources.label, template), path.create_witness()
                render_failures[template] = FailedTest(
                    "a generated walk", file, 1, message, witness
                )
    return SkillTestReport(
        skill.name,
        passed_count,
        [*failures, *render_failures.values()],
        walk_count,
        sum(1 for _ in skill.iter_transitions()),
        len(scenario_keys),
        list(_iter_uncovered(analysis, covered_keys)),
    )


def _iter_taken_keys(trace: Iterable[JsonObject]) -> Iterator[TransitionKey]:
    """Yield the declared transitions that `trace` takes. A detour does not take its transition."""
    for entry in trace:
        for attempt in entry.get("tried", ()):
            if attempt["passed"] and attempt["index"] >= 0:
                yield attempt["owner"], entry["signal"], attempt["index"]


def _iter_uncovered(
    analysis: SkillAnalysis, covered_keys: set[TransitionKey]
) -> Iterator[UncoveredTransition]:
    routes = (r for edge in analysis.graph.iter_edges() if edge.target for r in edge.iter_routes())
    possible_keys = {get_transition_key(route.transition) for route in routes if not route.detour}
    for transition in analysis.skill.iter_transitions():
        if (key := get_transition_key(transition)) not in covered_keys:
            reason = "no payload was found; a scenario can give one"
            if analysis.graph.is_complete and key not in possible_keys:
                reason = "no run can take it"
            span = transition.spans.get("target", transition.spans[""])
            yield UncoveredTransition(
                *key[:2], transition.target, span.file.name, span.line, reason
            )
