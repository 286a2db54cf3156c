"""The verifier's warnings. Each is proved on the graph, or shown by a run."""

from collections.abc import Iterator

from ...base.diagnostics import Diagnostic
from ..messages import create_limit_warning, join_names
from ..skill_analysis import SkillAnalysis
from .empty_runs import find_success_without_facts
from .guards import find_constant_guards
from .names import find_unknown_names
from .regions import find_conflicting_writes, find_unfinishable_parallel_states
from .signal_loops import find_signal_loops
from .states import find_dead_ends, find_undecided_outcomes, find_unreachable_states

# These claim that something never happens, so they need a complete graph.
PROOFS = (
    find_unreachable_states,
    find_dead_ends,
    find_constant_guards,
    find_unfinishable_parallel_states,
)
SEARCHES = (
    find_conflicting_writes,
    find_signal_loops,
    find_success_without_facts,
    find_undecided_outcomes,
)


def iter_findings(analysis: SkillAnalysis) -> Iterator[Diagnostic]:
    """Yield every warning about `analysis.skill`."""
    yield from find_unknown_names(analysis.skill)
    for find in (*(PROOFS if analysis.graph.is_complete else ()), *SEARCHES):
        yield from find(analysis)
    if analysis.has_hit_limit:
        yield create_limit_warning(analysis.skill, "the search", _suggest_bound(analysis))


def _suggest_bound(analysis: SkillAnalysis) -> str | None:
    keys = analysis.graph.widened_keys - analysis.dataflow.loop_keys
    if keys:
        names = join_names((f"context.{key}" for key in sorted(keys)), "and")
        return f"there are too many values of {names}; add a guard that limits them"
    if analysis.regions.partitions:
        return "split the skill, or let fewer regions share signals and context keys"
    return None
