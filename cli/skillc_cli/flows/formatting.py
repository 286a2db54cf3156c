"""The text form of each flows result. The `flows` command and the hooks both print these."""

from collections.abc import Sequence

from skillrt.base.json_types import JsonObject

from ..base.terminal import format_count, quote
from ..text.diagnostics import format_diagnostic
from ..text.tables import measure_width
from .markdown import escape_cell
from .results import (
    FlowsChange,
    FlowsSummary,
    PhaseAudit,
    PlanCheck,
    PlanUpdate,
    Suggestions,
    UsageAudit,
)

MAX_DIAGNOSTICS = 5
MAX_COLUMN_PADDING = 40


def format_warnings(warnings: Sequence[str]) -> list[str]:
    return [f"warning: {text}" for text in warnings]


def format_scan_diagnostics(diagnostics: Sequence[JsonObject]) -> list[str]:
    problems = [diagnostic for diagnostic in diagnostics if diagnostic["severity"] != "note"]
    lines = [format_diagnostic(problem) for problem in problems[:MAX_DIAGNOSTICS]]
    if len(problems) > MAX_DIAGNOSTICS:
        lines.append(f"and {len(problems) - MAX_DIAGNOSTICS} more; `skillc index` shows all")
    return lines


def format_suggestion_count(suggestion_count: int, skill_count: int) -> str:
    suggestions = format_count(suggestion_count, "suggestion")
    return f"{suggestions} from {format_count(skill_count, 'skill')}"


def format_suggestions(result: Suggestions) -> str:
    lines = [*format_scan_diagnostics(result.diagnostics), *format_warnings(result.warnings)]
    rows = [
        (match["name"], match["confidence"], match["priority"], match["category"], match["reason"])
        for match in result.suggestions
    ]
    lines += _format_table(("Skill", "Confidence", "Priority", "Work Type", "Reason"), rows)
    rejected = f"; {len(result.rejected)} rejected earlier" if result.rejected else ""
    lines.append(f"{format_suggestion_count(len(rows), result.discovered)}{rejected}.")
    for first in result.suggestions[:1]:
        name = quote(first["name"])
        lines += [
            "The user decides on each: with `skillc flows` in a terminal, or with flags:",
            f"  skillc flows add {name} --work-type {first['category']} "
            f"--priority {first['priority']} --trigger always",
            f"  skillc flows reject {name} --reason <why>",
        ]
    return "\n".join(lines)


def format_change(result: FlowsChange) -> str:
    summary = f"Wrote {result.file}" if result.changes else f"{result.file} is unchanged."
    return "\n".join([*result.changes, *format_warnings(result.warnings), summary])


def format_summary(result: FlowsSummary) -> str:
    mappings = [(row.work_type, row.name, row.priority, row.trigger) for row in result.mappings]
    header = ("Work Type", "Skill", "Priority", "Trigger")
    lines = _format_table(header, mappings) or ["No skill is mapped."]
    overrides = [
        (row.phase, f"{row.name} ({row.priority})" if row.priority else row.name)
        for row in result.overrides
    ]
    if overrides:
        lines += ["", *_format_table(("Phase", "Additional Skills"), overrides)]
    counts = ", ".join(f"{count} {priority}" for priority, count in result.counts.items())
    lines += ["", f"Skills: {counts}"]
    if result.last_updated:
        lines.append(f"Last Updated: {result.last_updated}")
    return "\n".join([*lines, *format_warnings(result.warnings)])


def format_phase_audit(result: PhaseAudit) -> str:
    lines = [f"Phase {result.phase or 'unknown'}, {result.plan or 'no plan yet'}"]
    rows = [(skill.name, skill.priority, skill.status, skill.notes) for skill in result.skills]
    lines += _format_table(("Skill", "Priority", "Status", "Notes"), rows)
    for priority in ("required", "recommended"):
        statuses = [skill.status for skill in result.skills if skill.priority == priority]
        lines.append(
            f"{priority.title()}: {statuses.count('configured')}/{len(statuses)} configured"
        )
    lines += format_warnings(result.warnings)
    if missing_count := sum(skill.status == "MISSING" for skill in result.skills):
        missing = format_count(missing_count, "required skill")
        lines.append(f"[WARN] {missing} missing from the plan.")
    if names := ", ".join(result.not_installed):
        lines.append(f"[WARN] Required, but not installed on this machine: {names}")
    if result.undecided:
        lines.append("[WARN] It cannot be told whether every required skill is due; see above.")
    if result.passed:
        lines.append("[PASS] All required skills are accounted for.")
    return "\n".join(lines)


def format_plan_update(result: PlanUpdate) -> str:
    if result.written:
        summary = f"Wrote {result.plan}"
    elif result.changed:
        summary = f"Put it in place with: {_format_write_command(result.plan)}"
    else:
        summary = f"{result.plan} is up to date."
    return "\n".join([result.section, "", *format_warnings(result.warnings), summary])


def format_plan_check(result: PlanCheck) -> str:
    lines = format_warnings(result.warnings)
    if result.blocked:
        detail = "" if result.has_section else " has no <skills> section"
        lines.append(f"blocked: {result.plan}{detail}")
        lines += [f"  required skill {gap.name} {gap.message}" for gap in result.missing]
        lines.append(f"Edit the section, or run: {_format_write_command(result.plan)}")
    else:
        lines.append(f"ready: {result.plan} lacks no required skill")
        lines += [f"  {skill.name} ({skill.priority}): {skill.usage}" for skill in result.skills]
    return "\n".join(lines)


def format_usage_audit(result: UsageAudit) -> str:
    rows = []
    for skill in result.used:
        first = skill.evidence[0]
        rows.append((skill.name, skill.priority, "used", f"{first.source}: {first.where}"))
    for status, skills, explanation in (
        ("unused", result.unused, "none, although the plan lists it"),
        ("missing", result.missing, "none, and it is not in the plan"),
    ):
        rows += [(skill.name, skill.priority, status, explanation) for skill in skills]
    lines = [
        f"Skill use for {result.plan}" + (f" since {result.since}" if result.since else ""),
        *_format_table(("Skill", "Priority", "Status", "Evidence"), rows),
        f"{len(result.used)} used, {len(result.unused)} unused, {len(result.missing)} missing",
    ]
    return "\n".join([*lines, *format_warnings(result.warnings)])


def _format_write_command(plan: str) -> str:
    return f"skillc flows plan {quote(plan)} --write"


def _format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines of a Markdown table, padded for a terminal; none if `rows` is empty."""
    if not rows:
        return []
    cells = [[escape_cell(cell) for cell in row] for row in (header, *rows)]
    columns = zip(*cells, strict=True)
    widths = [min(max(map(measure_width, column)), MAX_COLUMN_PADDING) for column in columns]
    cells.insert(1, ["-" * width for width in widths])
    return ["| " + " | ".join(map(_pad_cell, row, widths, strict=True)) + " |" for row in cells]


def _pad_cell(text: str, width: int) -> str:
    return text + " " * (width - measure_width(text))
