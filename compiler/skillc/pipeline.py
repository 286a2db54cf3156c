"""Runs the compiler's front end on a skill: parse, resolve, check and verify."""

import re
from dataclasses import dataclass

from skillrt.engine.chart import Chart

from .base.diagnostics import CompileError, Diagnostic, collect_errors, has_errors
from .codegen.charts import create_chart
from .codegen.checks import check_javascript
from .ir import Skill
from .semantics.checks import CHECKS
from .semantics.resolve import resolve_manifest
from .sources import Sources
from .syntax.manifest import parse_manifest

# The diagnostics that a no-break space in a manifest can cause.
LAYOUT_CODES = ("syntax", "unknown-key", "wrong-type", "unknown-state")
NO_BREAK_SPACE = re.compile(r"^ *\xa0|[:-]\xa0|\xa0$", re.MULTILINE)


@dataclass(frozen=True)
class CompileResult:
    """The model of a skill, and its diagnostics in file order.

    `skill` is None if the manifest has errors; a refuted invariant is not one. `partial_skill`
    is the model despite errors, for editors: it omits invalid values, and a target in it may name
    no state. It is None only if the manifest is not a YAML map or exceeds a limit.
    """

    skill: Skill | None
    partial_skill: Skill | None
    diagnostics: list[Diagnostic]


def resolve_skill(sources: Sources) -> CompileResult:
    """Parse, resolve and check the skill in `sources`, without running the verifier."""
    diagnostics: list[Diagnostic] = []
    skill = None
    with collect_errors(diagnostics):
        if parsed := parse_manifest(sources.read_manifest(), diagnostics):
            skill = resolve_manifest(parsed, sources, diagnostics)
            for check in (*CHECKS, check_javascript):
                diagnostics += check(skill)
            sources.check_script_references(skill.scripts)
    diagnostics = _filter_diagnostics(diagnostics)
    return CompileResult(None if has_errors(diagnostics) else skill, skill, diagnostics)


def verify_skill(result: CompileResult, *, findings: bool = True) -> CompileResult:
    """Add the verifier's diagnostics to `result`. Without `findings`, only prove invariants."""
    if (skill := result.skill) and (findings or skill.invariants):
        from .analysis import verify

        diagnostics = [*result.diagnostics, *verify(skill, findings=findings)]
        return CompileResult(skill, skill, _filter_diagnostics(diagnostics))
    return result


def compile_skill(sources: Sources, *, findings: bool = True) -> CompileResult:
    """Resolve and verify the skill in `sources`."""
    return verify_skill(resolve_skill(sources), findings=findings)


def require_skill(sources: Sources) -> Skill:
    """Return the skill in `sources`. Raise a `CompileError` if it has errors."""
    result = compile_skill(sources, findings=False)
    if result.skill is None or has_errors(result.diagnostics):
        raise CompileError(result.diagnostics)
    return result.skill


def _filter_diagnostics(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """Sort `diagnostics`, without silenced ones, follow-on errors, or repeats from YAML aliases."""
    unique: dict[tuple[str, int, str], Diagnostic] = {}
    mistyped_spans = {each.span for each in diagnostics if each.code == "wrong-type"}
    for diagnostic in diagnostics:
        span = diagnostic.span
        if diagnostic.code in LAYOUT_CODES:
            diagnostic = _explain_no_break_space(diagnostic)
        is_follow_on = diagnostic.code == "invalid-value" and span in mistyped_spans
        if not is_follow_on and not _is_silenced(diagnostic):
            unique.setdefault((span.file.name, span.start, diagnostic.message), diagnostic)
    return sorted(unique.values(), key=lambda each: (each.span.file.name, each.span.start))


def _explain_no_break_space(diagnostic: Diagnostic) -> Diagnostic:
    """Name a no-break space on the line of `diagnostic`, or on the line before a syntax error."""
    span = diagnostic.span
    start = line_start = span.start - span.column + 1
    if diagnostic.code == "syntax":
        start = span.file.text.rfind("\n", 0, max(line_start - 1, 0)) + 1
    match = NO_BREAK_SPACE.search(span.file.text, start, line_start + len(span.source_line))
    if match is None:
        return diagnostic
    line = span._replace(start=match.start()).line
    help = f"line {line} has a no-break space, which YAML takes for a letter; type a plain one"
    return diagnostic._replace(severity="error", help=help)


def _is_silenced(diagnostic: Diagnostic) -> bool:
    """Whether `diagnostic` is not an error, and its line has `skillc: ignore[CODE]`."""
    lists = re.findall(r"skillc: *ignore\[([^\]]*)\]", diagnostic.span.source_line)
    return diagnostic.severity != "error" and diagnostic.code in re.split(r"[ ,]+", ",".join(lists))


def compile_stored_chart(sources: dict[str, str], runtime: str = "skillrt") -> Chart:
    """Compile the `sources` that a run store keeps. The runtime finds this by an entry point."""
    return create_chart(require_skill(Sources("<stored version>", sources)), runtime)
