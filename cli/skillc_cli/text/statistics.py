"""The result of `stats` as plain text."""

from collections.abc import Callable, Iterator

from skillrt.base.clock import format_duration
from skillrt.engine.failures import OUTPUT_HEADING

from ..base.terminal import format_count, truncate_text
from ..operations.statistics.reports import format_version
from ..operations.statistics.results import (
    Comparison,
    SkillStatistics,
    StateStatistics,
    Statistics,
)
from .tables import format_table

MAX_LISTED_ITEMS = 5
MAX_REASON_LENGTH = 100
NO_VALUE = "-"


def format_seconds(seconds: float | None) -> str:
    return NO_VALUE if seconds is None else format_duration(round(seconds * 1000))


def format_share(share: float | None) -> str:
    """Return `share` as a percentage, which is 0% or 100% only if it is exactly that."""
    if share is None:
        return NO_VALUE
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def format_reason(reason: str) -> str:
    """Return the first line of a refusal's `reason`, without the signal and the state."""
    line = reason.split(": ", 1)[-1].partition("\n")[0]
    return truncate_text(line.removesuffix(f" {OUTPUT_HEADING}"), MAX_REASON_LENGTH)


def format_statistics(statistics: Statistics) -> str:
    if statistics.comparison:
        return "\n".join(_format_comparison(statistics.comparison))
    names = [skill.skill for skill in statistics.skills]
    sections = (_format_skill(skill, names.count(skill.skill) > 1) for skill in statistics.skills)
    return "\n\n".join(map("\n".join, sections)) or "No runs. Start one with `skillc invoke`."


def _format_outcomes(skill: SkillStatistics) -> str:
    outcomes = ", ".join(f"{count:,} {name}" for name, count in skill.outcomes.items() if count)
    return format_count(skill.runs, "run") + (f" ({outcomes})" if outcomes else "")


def _format_skill(skill: SkillStatistics, shows_path: bool) -> Iterator[str]:
    yield f"{skill.skill}{f' in {skill.path}' if shows_path else ''}: {_format_outcomes(skill)}"
    for run_id, message in list(skill.errors.items())[:MAX_LISTED_ITEMS]:
        yield f"  Run {run_id} is unreadable: {message}"
    if not skill.versions:
        return
    rows = [
        [
            state.state,
            f"{state.visits:,}",
            format_seconds(state.median_seconds),
            format_seconds(state.p90_seconds),
            f"{state.open_runs:,}",
            f"{state.refusals:,}",
            f"{state.denials:,}",
            format_share(state.claimed_share),
        ]
        for state in skill.states
    ]
    heading = ["STATE", "VISITS", "MEDIAN", "P90", "OPEN", "REFUSALS", "DENIALS", "CLAIMED"]
    yield from _indent_lines(format_table([heading, *rows], range(1, len(heading))))
    refusals = [
        (each.count, state.state, each.signal, format_reason(each.reason))
        for state in skill.states
        for each in state.common_refusals
    ]
    yield from _format_ranking("Commonest refusals", refusals)
    tools = [
        (each.count, state.state, each.tool, remark)
        for state in skill.states
        for counts, remark in ((state.denied_tools, "denied"), (state.tolerated_tools, "tolerated"))
        for each in counts
    ]
    yield from _format_ranking("Tool calls beyond a state's limits", tools)
    if len(skill.versions) > 1:
        versions = (
            f"{format_version(each)}: {format_count(each.runs, 'run')}"
            for each in skill.versions[-MAX_LISTED_ITEMS:]
        )
        yield f"Versions, newest last: {'; '.join(versions)}. --compare compares two."


def _format_ranking(title: str, items: list[tuple[int, str, str, str]]) -> Iterator[str]:
    if items:
        yield f"{title}:"
        ranked = sorted(items, key=lambda item: -item[0])[:MAX_LISTED_ITEMS]
        rows = [[f"{count:,}", *cells] for count, *cells in ranked]
        yield from _indent_lines(format_table(rows, [0]))


def _indent_lines(lines: list[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def _format_comparison(comparison: Comparison) -> Iterator[str]:
    """Counts are divided by each version's runs, since those differ."""
    sides = comparison.old, comparison.new
    for title, side in zip(("Old", "New"), sides, strict=True):
        yield f"{title}: {side.skill} {format_version(side.versions[0])}: {_format_outcomes(side)}"

    def format_rate(count: int, side: SkillStatistics) -> str:
        return f"{count / side.runs:,.2f}" if side.runs else NO_VALUE

    columns: dict[str, Callable[[StateStatistics, SkillStatistics], str]] = {
        "VISITS/RUN": lambda state, side: format_rate(state.visits, side),
        "MEDIAN": lambda state, _: format_seconds(state.median_seconds),
        "OPEN": lambda state, _: f"{state.open_runs:,}",
        "REFUSALS/RUN": lambda state, side: format_rate(state.refusals, side),
        "DENIALS/RUN": lambda state, side: format_rate(state.denials, side),
        "CLAIMED": lambda state, _: format_share(state.claimed_share),
    }
    old, new = ({state.state: state for state in side.states} for side in sides)
    rows = [["STATE", *columns, ""]]
    for path in new | old:
        pairs = list(zip((old.get(path), new.get(path)), sides, strict=True))
        values = (
            [format_cell(state, side) if state else NO_VALUE for state, side in pairs]
            for format_cell in columns.values()
        )
        cells = [before if before == after else f"{before} -> {after}" for before, after in values]
        rows.append(
            [path, *cells, "added" if path not in old else "" if path in new else "removed"]
        )
    yield from _indent_lines(format_table(rows, range(1, len(columns) + 1)))
