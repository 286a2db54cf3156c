"""Compares the settings and invariants that apply to a whole skill."""

from collections.abc import Iterator
from dataclasses import replace

from ... import ir
from ..invariants import check_invariants
from ..logic.clauses import ANY, PASS
from ..logic.formulas import Scope, all_of
from ..messages import join_names
from .changes import VersionPair
from .files import is_gate_input
from .results import Change
from .states import get_template_words


def compare_settings(versions: VersionPair) -> Iterator[Change]:
    """Yield the changes between `versions` in top-level keys other than states and context."""
    old, new = versions.old.skill, versions.new.skill
    if old.name != new.name:
        yield Change("name", None, f"the skill is named {new.name}, and was {old.name}")
    old_start, new_start = (
        skill.states_by_path[skill.initial_state].initial_leaf for skill in (old, new)
    )
    if old_start != new_start:
        message = f"a run starts in {new_start}, and started in {old_start}"
        yield Change("initial-state", None, message, breaking=True)
    if old.strict_execution != new.strict_execution:
        message = f"strict_execution is now {'on' if new.strict_execution else 'off'}"
        yield Change("strictness", None, message, weakened=old.strict_execution)
    for skill, other, is_removed in ((old, new, True), (new, old, False)):
        for claim in _describe_unmatched_invariants(versions, skill, other):
            message = f"the invariant that {claim} is {'gone' if is_removed else 'new'}"
            yield Change("invariant", None, message, weakened=is_removed)
    yield from _compare_deliverables(old, new)
    if ir.to_data(old.runtime_requirements) != ir.to_data(new.runtime_requirements):
        yield Change("setting", None, "runtime_requirements has changed")


def _compare_deliverables(old: ir.Skill, new: ir.Skill) -> Iterator[Change]:
    """Yield each changed deliverable. It is undecided if a gate of `old` can read its output."""
    before, after = (
        {
            each.output: (get_template_words(each.body), set(each.trigger_on))
            for each in skill.deliverable_projections
        }
        for skill in (old, new)
    )
    for output in {**before, **after}:
        if before.get(output) != after.get(output):
            verb = "is gone" if output not in after else "has changed"
            message = f"the deliverable {output} {'is new' if output not in before else verb}"
            is_read = is_gate_input(old, output)
            message += ", and a gate can read it (undecided)" * is_read
            yield Change("deliverable", None, message, weakened=is_read, undecided=is_read)


def _describe_unmatched_invariants(
    versions: VersionPair, skill: ir.Skill, other: ir.Skill
) -> Iterator[str]:
    """Yield the text of each invariant of `skill` that those of `other` do not imply."""
    orderings = {(each.reach, state) for each in other.invariants for state in each.only_after}
    goal_sets = [set(each.always_can_reach) for each in other.invariants if each.always_can_reach]
    build_guard, scope = versions.formulas.build_guard, Scope()
    claims = [each.always for each in other.invariants if each.always]
    assumed = all_of(*(build_guard(claim, ("", ""), scope, PASS) for claim in claims))
    for invariant in skill.invariants:
        if claim := invariant.always:
            violated = build_guard(claim, ("", ""), scope, ANY & ~PASS)
            if versions.solver.may_hold(all_of(assumed, violated)):
                yield f"{' '.join(claim.text.split())} always holds"
        for state in invariant.only_after:
            if (invariant.reach, state) not in orderings:
                yield f"{invariant.reach} comes only after {state}"
        goals = invariant.always_can_reach
        if goals and not any(each.issubset(goals) for each in goal_sets):
            yield f"{join_names(goals, 'or')} can always be reached"


def find_broken_invariants(versions: VersionPair) -> Iterator[Change]:
    """Yield a change for each invariant that fails in `versions.new` only."""
    failures = list(check_invariants(versions.new))
    old_messages = {each.message for each in check_invariants(versions.old)} if failures else ()
    for failure in failures:
        if failure.message not in old_messages:
            message = f"an invariant does not hold: {failure.message}"
            change = Change("invariant", None, message, weakened=True, witness=failure.witness)
            yield replace(change, undecided=failure.code == "invariant-unproved")
