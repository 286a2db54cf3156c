"""Compares the behaviour of two versions of a skill. See `docs/reference/diff.md`.

Every difference is a weakening unless a rule proves otherwise. Three modules enforce that default:
`fields` for IR fields that no rule handles, `files` for files that a gate can run or read, and
`simulation` for transitions. The other modules hold the rules, and find examples and witnesses.
"""

from ... import ir
from .bypasses import find_bypasses
from .changes import VersionPair
from .context import ContextComparer
from .fields import compare_unhandled_fields
from .files import SkillFiles, compare_files
from .limits import find_raised_limits
from .normalization import normalize_paths
from .results import Change, Comparison
from .settings import compare_settings, find_broken_invariants
from .signals import SignalComparer
from .simulation import Simulation
from .states import compare_state_sets, compare_states, find_new_tool_access
from .texts import compare_descriptions
from .workflows import compare_workflows

# Kinds of change that cannot alter which states a run reaches.
NON_ROUTING_KINDS = ("prompt", "model", "tools", "name", "deliverable", "file")
LOOSER_KINDS = ("guard-looser", "guard-both")
# Kinds of change that can skip a gate although no transition differs.
BYPASS_KINDS = ("action", "final")


def compare_skills(
    old: ir.Skill, new: ir.Skill, files: tuple[SkillFiles, SkillFiles] | None = None
) -> Comparison:
    """Return the changes from `old` to `new`, without running either version's code.

    `files` holds the files of `old` and `new`; the default is those that the compiler has read.
    """
    old_files, new_files = files or (SkillFiles(old.sources), SkillFiles(new.sources))
    changes = list(compare_files(old, new, old_files, new_files))
    old, new = normalize_paths(old, old), normalize_paths(new, old)
    versions = VersionPair(old, new)
    signals = SignalComparer(versions)
    changes += [*compare_settings(versions), *compare_state_sets(old, new)]
    for leaf in versions.common_leaves:
        changes += compare_states(old.states_by_path[leaf], new.states_by_path[leaf])
    changes += [*signals.compare_signals(), *ContextComparer(signals).compare_contexts()]
    changes += compare_workflows(versions)
    changes += compare_unhandled_fields(old, new)
    looser = {(each.state, each.signal) for each in changes if each.kind in LOOSER_KINDS}
    unproved = Simulation(versions, versions.new).find_unproved_signals(looser)
    if unproved or any(each.weakened and each.kind in BYPASS_KINDS for each in changes):
        changes += find_bypasses(versions)
    if signals.has_differences or any(each.kind not in NON_ROUTING_KINDS for each in changes):
        changes += [*find_broken_invariants(versions), *find_new_tool_access(versions)]
    message = "it may make a successful end easier to reach"
    routes = [Change("route", state, message, signal=s).mark_undecided() for state, s in unproved]
    changes += _select_unreported(routes, changes)
    changes += find_raised_limits(old, new, [*changes, *routes])
    changes += compare_descriptions(old, new)
    paths = [None, *{**new.states_by_path, **old.states_by_path}]
    indexes = {path: index for index, path in enumerate(paths)}
    unique = {(each.kind, each.state, each.signal, each.message): each for each in changes}
    return Comparison(sorted(unique.values(), key=lambda each: indexes[each.state]))


def _select_unreported(routes: list[Change], changes: list[Change]) -> list[Change]:
    """Return the `routes` that no weakening among `changes` accounts for."""
    reported = {(each.state, each.signal) for each in changes if each.weakened}
    if any(each.kind == "bypass" for each in changes):
        return []
    return [r for r in routes if reported.isdisjoint([(r.state, r.signal), (r.state, None)])]
