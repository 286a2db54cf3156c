"""Proves or refutes a skill's invariants. One that is neither proved nor refuted is an error."""

from collections.abc import Iterator

from ...base.diagnostics import Diagnostic
from ..skill_analysis import SkillAnalysis
from .always import check_always
from .liveness import check_always_can_reach
from .ordering import check_only_after


def check_invariants(analysis: SkillAnalysis) -> Iterator[Diagnostic]:
    """Yield an error for each invariant of `analysis.skill` that is not proved."""
    for invariant in analysis.skill.invariants:
        span = invariant.spans[""]
        for earlier in invariant.only_after if invariant.reach else ():
            yield from check_only_after(analysis, span, invariant.reach or "", earlier)
        if invariant.always_can_reach:
            yield from check_always_can_reach(analysis, span, invariant.always_can_reach)
        if invariant.always:
            yield from check_always(analysis, span, invariant.always)
