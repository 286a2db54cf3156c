"""Wording that diagnostics and version comparisons share."""

from collections.abc import Iterable

from .. import ir
from ..base.diagnostics import Diagnostic, create_warning

MAX_LISTED_NAMES = 6


def join_names(names: Iterable[str], conjunction: str) -> str:
    """Return the distinct `names`, of which there must be one, as an abbreviated list."""
    *leading, last = dict.fromkeys(names)
    if (hidden_count := len(leading) + 2 - MAX_LISTED_NAMES) > 1:
        leading, last = leading[: MAX_LISTED_NAMES - 1], f"{hidden_count} more"
    return f"{', '.join(leading)} {conjunction} {last}" if leading else last


def describe_transition(transition: ir.Transition) -> str:
    return f"{transition.signal} in {transition.owner}"


def create_limit_warning(skill: ir.Skill, search: str, help: str | None = None) -> Diagnostic:
    """Return the `search-limit` warning for the `search` that is named."""
    message = f"{search} met its bound, so it may have missed faults; those it reports are real"
    help = help or "split the skill, or its guards"
    return create_warning("search-limit", skill.spans["states"], message, help)
