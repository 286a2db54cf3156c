"""Static analysis of a skill. `docs/reference/verifier.md` says what is proved, and how."""

from ..base.diagnostics import Diagnostic
from ..ir import Skill
from .findings import iter_findings
from .invariants import check_invariants
from .skill_analysis import SkillAnalysis


def verify(skill: Skill, *, findings: bool) -> list[Diagnostic]:
    """Return the errors for the invariants of `skill` and, with `findings`, its warnings."""
    analysis = SkillAnalysis(skill)
    return [*check_invariants(analysis), *(iter_findings(analysis) if findings else ())]
