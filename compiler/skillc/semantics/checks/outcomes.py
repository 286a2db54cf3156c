"""Checks the `outcome` key of each state."""

from collections.abc import Iterator

from ...base.diagnostics import Diagnostic, format_suggestion
from ...ir import Skill
from ..outcomes import DECLARABLE_OUTCOMES
from .values import create_invalid_value


def check_outcomes(skill: Skill) -> Iterator[Diagnostic]:
    """Yield an `invalid-value` diagnostic for each unknown or misplaced outcome in `skill`."""
    for state in skill.states_by_path.values():
        if "outcome" not in state.spans:
            continue
        if state.outcome not in DECLARABLE_OUTCOMES:
            message = '"outcome" must be success or failure'
            help = format_suggestion(state.outcome or "", DECLARABLE_OUTCOMES)
            yield create_invalid_value(state, "outcome", message, help)
        elif state.completes:
            message = f"{state.path} leads to on_done, so it does not end a run with success"
            yield create_invalid_value(state, "outcome", message, "remove the key")
        elif not state.is_end:
            message = f'{state.path} has an "outcome", but does not end a run'
            help = "move the key to an end state" + ", or add final: true" * state.is_leaf
            yield create_invalid_value(state, "outcome", message, help)
