"""Recognizes a weakening that raises the limit on a counter."""

from collections.abc import Iterator, Sequence

from skillrt.expressions import js

from ... import ir
from ...semantics.protection import find_written_keys
from ..search.counters import iter_counter_comparisons
from .results import Change

# A state and a signal, or two Nones for the invariants, and then a counter's key.
type LimitKey = tuple[str | None, str | None, str]


def _collect_limits(skill: ir.Skill) -> dict[LimitKey, list[tuple[float, str]]]:
    """Return each value at which a comparison of a counter flips, with the text of its bound."""
    counter_keys, limits = find_written_keys(skill), dict[LimitKey, list[tuple[float, str]]]()
    defaults = skill.default_context.items()
    constants = {k: value for k, value in defaults if k not in counter_keys and js.is_number(value)}
    guards = [(each.owner, each.signal, each.guard) for each in skill.iter_transitions()]
    for state, signal, guard in (*guards, *((None, None, i.always) for i in skill.invariants)):
        comparisons = (
            iter_counter_comparisons(guard.tree, constants) if guard and counter_keys else ()
        )
        for key, operator, _, bound in comparisons:
            if key in counter_keys and bound is not None:
                limit = bound + (operator in (">", "<=")), f"{operator} {bound:g}"
                limits.setdefault((state, signal, key), []).append(limit)
    return limits


def find_raised_limits(old: ir.Skill, new: ir.Skill, changes: Sequence[Change]) -> Iterator[Change]:
    """Yield a `limit` change for each raised limit where one of `changes` is a weakening."""
    old_limits = _collect_limits(old)
    for (state, signal, key), limits in _collect_limits(new).items():
        pairs = zip(sorted(old_limits.get((state, signal, key), ())), sorted(limits), strict=False)
        for (before, old_text), (after, new_text) in pairs:
            causes = (c for c in changes if c.weakened and (c.state, c.signal) == (state, signal))
            if after > before and (flags := [cause.undecided for cause in causes]):
                text = f"a raised limit: it tests context.{key} {new_text}, and tested {old_text}"
                yield Change(
                    "limit", state, text, weakened=True, undecided=all(flags), signal=signal
                )
