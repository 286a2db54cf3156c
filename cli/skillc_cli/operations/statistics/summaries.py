"""Summarizes the counts of one or more versions of a skill."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import ceil
from statistics import median

from ..catalog import END_OUTCOMES, OPEN_OUTCOMES, OUTCOMES
from .counting import Counts
from .results import BASES, RefusalCount, SkillStatistics, StateStatistics, ToolCount, Version

MAX_LISTED_REFUSALS = 5


@dataclass(slots=True)
class _StateCounts:
    visits: int = 0
    durations: list[int] = field(default_factory=list)
    open_ages: list[int] = field(default_factory=list)
    steps: Counter[str] = field(default_factory=Counter)
    refusals: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    reasons: dict[tuple[str, str | None], tuple[int, str]] = field(default_factory=dict)
    denied_tools: Counter[str] = field(default_factory=Counter)
    tolerated_tools: Counter[str] = field(default_factory=Counter)


def summarize_skill(
    skill: str,
    path: str | None,
    versions: Sequence[tuple[Version, Counts]],
    state_paths: Iterable[str],
    errors: dict[str, str],
) -> SkillStatistics:
    """Add up `versions`. The states are `state_paths`, then any others that runs have visited."""
    states = defaultdict(_StateCounts, {each: _StateCounts() for each in state_paths})
    outcomes = Counter(unreadable=len(errors))
    steps: Counter[str] = Counter()
    refusal_count = denial_count = 0
    for _, counts in versions:
        _add_state_counts(states, counts)
        outcomes.update(counts.outcomes)
        for (_, basis), count in counts.steps.items():
            steps[basis] += count
        refusal_count += counts.refusals.total()
        violations = counts.tool_violations.items()
        denial_count += sum(count for (_, _, is_denied), count in violations if is_denied)
    return SkillStatistics(
        skill=skill,
        path=path,
        runs=outcomes.total(),
        completed=sum(outcomes[each] for each in END_OUTCOMES),
        open_runs=sum(outcomes[each] for each in OPEN_OUTCOMES),
        outcomes={each: outcomes[each] for each in OUTCOMES},
        steps={basis: steps[basis] for basis in BASES},
        claimed_share=_compute_claimed_share(steps),
        refusals=refusal_count,
        denials=denial_count,
        versions=[version for version, _ in versions],
        states=[_summarize_state(*item) for item in states.items()],
        errors=errors,
    )


def _add_state_counts(states: defaultdict[str, _StateCounts], counts: Counts) -> None:
    for path, count in sorted(counts.visits.items()):
        states[path].visits += count
    for path, durations in sorted(counts.durations.items()):
        states[path].durations += durations
    for path, ages in counts.open_ages.items():
        states[path].open_ages += ages
    for (leaves, basis), count in counts.steps.items():
        for path in leaves:
            states[path].steps[basis] += count
    for (leaves, signal, code), count in counts.refusals.items():
        reason = counts.reasons[leaves, signal, code]
        for state in (states[path] for path in leaves):
            state.refusals[signal, code] += count
            state.reasons[signal, code] = max(reason, state.reasons.get((signal, code), reason))
    for (leaves, tool, is_denied), count in counts.tool_violations.items():
        for state in (states[path] for path in leaves):
            (state.denied_tools if is_denied else state.tolerated_tools)[tool] += count


def _summarize_state(path: str, counts: _StateCounts) -> StateStatistics:
    durations = sorted(counts.durations)
    return StateStatistics(
        state=path,
        visits=counts.visits,
        refusals=counts.refusals.total(),
        open_runs=len(counts.open_ages),
        median_seconds=median(durations) / 1000 if durations else None,
        p90_seconds=durations[ceil(len(durations) * 9 / 10) - 1] / 1000 if durations else None,
        total_seconds=sum(durations) / 1000,
        longest_open_seconds=max(counts.open_ages) / 1000 if counts.open_ages else None,
        steps={basis: counts.steps[basis] for basis in BASES},
        claimed_share=_compute_claimed_share(counts.steps),
        denials=counts.denied_tools.total(),
        common_refusals=[
            RefusalCount(signal, code, count, counts.reasons[signal, code][1])
            for (signal, code), count in counts.refusals.most_common(MAX_LISTED_REFUSALS)
        ],
        denied_tools=[ToolCount(*item) for item in counts.denied_tools.most_common()],
        tolerated_tools=[ToolCount(*item) for item in counts.tolerated_tools.most_common()],
    )


def _compute_claimed_share(steps: Counter[str]) -> float | None:
    """Enforced steps need no evidence, so they are in neither part of the fraction."""
    step_count = steps.total() - steps["enforced"]
    return steps["claimed"] / step_count if step_count else None
