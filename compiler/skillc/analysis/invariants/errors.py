"""The two errors that an invariant can have."""

from ...base.diagnostics import Diagnostic, Span, create_error
from ..skill_analysis import SkillAnalysis
from ..witnesses.paths import WitnessPath, attach_witness

SIMPLIFY_GUARDS = (
    "guards that compare fields with literals can be decided; simplify those on the way"
)


def create_violation(path: WitnessPath, span: Span, message: str, help: str) -> Diagnostic:
    help += ". The skill does not run meanwhile, so take the invariant out to try the witness"
    return attach_witness(create_error("invariant-violated", span, message, help), path)


def create_unproved_error(
    analysis: SkillAnalysis, span: Span, claim: str, reason: str | None, help: str = SIMPLIFY_GUARDS
) -> Diagnostic:
    """Return the error that `claim` is undecided. Without a `reason`, a bound is the only one."""
    has_met_bound = analysis.has_hit_limit or analysis.graph.widened_keys or not reason
    reasons = filter(None, [reason, "the search met its bound" if has_met_bound else None])
    message = f"it could not be proved that {claim}: {', and '.join(reasons)}"
    return create_error("invariant-unproved", span, message, help)
