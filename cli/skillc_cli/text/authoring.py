"""The results of `init` and `test` as plain text."""

from collections.abc import Iterator

from skillc.analysis.testing.results import SkillTestReport

from ..base.terminal import quote
from ..operations.authoring import CreatedSkill
from .diagnostics import format_witness


def format_created_skill(skill: CreatedSkill, template: str | None) -> Iterator[str]:
    yield f"Created {skill.path}."
    if template:
        yield "Check that test_command and read_only_files in skill.yaml suit your project. Then:"
    else:
        yield "Replace START in skill.yaml with your own states. Then:"
    yield f"  skillc check {quote(skill.path)} --strict"
    yield f"  skillc test {quote(skill.path)}"
    yield f"  skillc invoke {quote(skill.path)}"


def format_test_report(report: SkillTestReport) -> Iterator[str]:
    for failure in report.failures:
        yield f"{failure.file}:{failure.line}: failed: {failure.name}\n  {failure.message}"
        if failure.witness and failure.witness.steps:
            yield f"  after: {format_witness(failure.witness.as_json())}"
    for transition in report.uncovered:
        yield (
            f"{transition.file}:{transition.line}: not covered: {transition.signal} "
            f"from {transition.state} to {transition.target}: {transition.reason}"
        )
    yield (
        f"{report.passed_count} passed, {len(report.failures)} failed; {report.covered_count} of "
        f"{report.transition_count} transitions covered, "
        f"{report.scenario_covered_count} of them by scenarios."
    )
