"""A comparison as plain text, or as Markdown for a pull request."""

import json
import textwrap
from collections.abc import Iterator

from skillc import ir
from skillc.analysis.diff.results import Change, Comparison
from skillc.draw.mermaid import Mark, mermaid

from ..base.terminal import format_count, truncate_text
from ..operations.skill_sets import SkillSetComparison
from .markdown import create_fence, escape_markdown, format_code

MAX_DIFF_LINE_COUNT = 100
MAX_GUARD_LENGTH = 200
MAX_STEP_COUNT = 12
# What GitHub's Mermaid will draw.
MAX_CHART_LENGTH = 50_000
MAX_ARROW_COUNT = 500
MARKS: dict[str, Mark] = {
    "state-added": "added",
    "signal-added": "added",
    "state-removed": "removed",
    "signal-removed": "removed",
}


def _format_flags(change: Change) -> str:
    return ", ".join(flag for flag in ("breaking", "weakened") if getattr(change, flag))


def _format_location(change: Change) -> str:
    return " on ".join(filter(None, [change.state, change.signal]))


def _format_summary(comparison: Comparison) -> str:
    changes = comparison.changes
    if not changes:
        return "No change in behaviour."
    counts = [
        f"{sum(getattr(c, flag) for c in changes)} {flag}"
        for flag in ("breaking", "weakened")
        if getattr(comparison, flag)
    ]
    total = format_count(len(changes), "change")
    return f"{total}: {', '.join(counts) or 'none breaking or weakened'}."


def _format_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _iter_details(change: Change) -> Iterator[tuple[str, str]]:
    for side in ("old", "new"):
        for guard in getattr(change, side) or ():
            yield side, truncate_text(" ".join(guard.split()), MAX_GUARD_LENGTH)
    labels = {"tighter": "no longer passes", "looser": "now passes"}
    examples = {labels[name]: each for name, each in (change.examples or {}).items()}
    for label, example in (examples | {"for example": change.example}).items():
        if example and (example.payload or example.context or label in examples):
            context = (
                f" with the context {_format_json(example.context)}" if example.context else ""
            )
            yield label, _format_json(example.payload) + context
    if (witness := change.witness) and witness.steps:
        steps = [
            f"{step.signal} {_format_json(step.payload) if step.payload else ''}".strip()
            for step in witness.steps
        ]
        steps = [f"start {_format_json(witness.start)}", *steps] if witness.start else steps
        if len(steps) > MAX_STEP_COUNT:
            steps = ["...", *steps[-MAX_STEP_COUNT:]]
        yield "witness", ", ".join(steps)


def _list_diff_lines(change: Change) -> list[str]:
    """Return the text diff of `change`, with escapes for the characters that would not show."""
    lines = [
        "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in line)
        for line in change.diff or ()
    ]
    if (omitted_count := len(lines) - MAX_DIFF_LINE_COUNT) > 0:
        lines[MAX_DIFF_LINE_COUNT:] = [f"@@ {omitted_count} more lines; --json has all @@"]
    return lines


def _format_set_summary(result: SkillSetComparison) -> str:
    changed_count = sum(bool(each.comparison.changes) for each in result.skills)
    return (
        f"{changed_count} of {len(result.skills)} skills changed. {_format_summary(result.total)}"
    )


def format_set_text(result: SkillSetComparison) -> str:
    """Return a section for each changed skill of `result`, and a summary."""
    sections = [
        f"{each.name}\n{textwrap.indent(format_diff_text(each.comparison), '  ')}"
        for each in result.skills
        if each.comparison.changes
    ]
    return "\n\n".join([*sections, _format_set_summary(result)])


def format_set_markdown(result: SkillSetComparison) -> str:
    """Return a summary of `result`, and a section for each changed skill."""
    sections = [_format_set_summary(result)]
    for each in result.skills:
        old, new = each.old or each.new, each.new or each.old
        if old and new and each.comparison.changes:
            sections.append(format_diff_markdown(each.comparison, old.skill, new.skill))
    return "\n\n".join(sections)


def format_diff_text(comparison: Comparison) -> str:
    """Return `comparison` as plain text."""
    lines = []
    for change in comparison.changes:
        parts = [_format_flags(change) or "changed", _format_location(change)]
        lines.append(": ".join(filter(None, [*parts, change.message])))
        lines += [f"  {label}: {text}" for label, text in _iter_details(change)]
        lines += [f"  {line}" for line in _list_diff_lines(change)]
    for run in comparison.stranded_runs or ():
        lines.append(f"Job {run.job} cannot be upgraded: it is in {run.state}, which is gone.")
    return "\n".join([*lines, _format_summary(comparison)])


def format_diff_markdown(comparison: Comparison, old: ir.Skill, new: ir.Skill) -> str:
    """Return `comparison` as Markdown, with a chart of `old` against `new`."""
    lines = [f"### Behaviour of {format_code(new.name)}", "", _format_summary(comparison), ""]
    for change in comparison.changes:
        flags = _format_flags(change) and f"**{_format_flags(change).capitalize()}**"
        location = " on ".join(format_code(name) for name in (change.state, change.signal) if name)
        lines.append(
            "- " + ": ".join(filter(None, [flags, location, escape_markdown(change.message)]))
        )
        lines += [f"  - {label}: {format_code(text)}" for label, text in _iter_details(change)]
        if diff_lines := _list_diff_lines(change):
            fence = create_fence("\n".join(diff_lines))
            lines += [f"  {line}" for line in (f"{fence}diff", *diff_lines, fence)]
    if runs := comparison.stranded_runs:
        lines += ["", "Runs that cannot be upgraded:", ""]
        lines += [f"- {format_code(run.job)}, in {format_code(run.state)}" for run in runs]
    if comparison.changes:
        chart = mermaid(new, list(_iter_marks(comparison, old, new))).strip()
        is_drawable = len(chart) <= MAX_CHART_LENGTH and chart.count("-->") <= MAX_ARROW_COUNT
        lines += [
            "",
            f"```mermaid\n{chart}\n```" if is_drawable else "The chart is too large to draw.",
        ]
    return "\n".join(lines).rstrip()


def _iter_marks(
    comparison: Comparison, old: ir.Skill, new: ir.Skill
) -> Iterator[tuple[Mark, ir.State | ir.Transition]]:
    marks: dict[tuple[str, str | None], Mark] = {}
    for change in comparison.changes:
        mark = MARKS.get(change.kind, "changed")
        if change.state and marks.get((change.state, change.signal), "changed") == "changed":
            marks[change.state, change.signal] = mark
    for (path, signal), mark in marks.items():
        state = (old if mark == "removed" else new).states_by_path.get(path)
        if state and signal is None:
            yield mark, state
        is_whole_state = signal is None and mark != "changed"
        for name, alternatives in state.transitions.items() if state else ():
            yield from ((mark, each) for each in alternatives if is_whole_state or name == signal)
