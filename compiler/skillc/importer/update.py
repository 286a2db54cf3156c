"""Merges a new conversion into the directory of an earlier import."""

import os
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from pathlib import Path

from .. import ir
from ..base.diagnostics import Diagnostic, has_errors
from ..pipeline import compile_skill, resolve_skill
from ..sources import Sources
from ..syntax.skill_file import parse_skill_file
from .conversion import MIN_SIMILARITY, Conversion
from .merge import merge_manifest, merge_text
from .model import ENTRY_FILE, MANIFEST_FILE, Content, Link, Source, create_diagnostic
from .record import Record, compute_fingerprint

CONFLICT_SUFFIX = ".new"

# The new content of each file, by path. None deletes the file.
type Changes = dict[str, Content | None]


def is_same_skill(source: Source, directory: Path, previous: Record) -> bool:
    """Whether `source` is a version of the `previous` import, and not another skill of its name."""
    if os.path.abspath(directory / previous.source) == os.path.abspath(source.path):
        return True
    description = parse_skill_file(previous.texts.get(ENTRY_FILE, "")).description
    if description and description == source.file.description:
        return True
    old_words = " ".join(previous.lines).split()
    new_words = " ".join(source.file.lines[source.file.body_index :]).split()
    return SequenceMatcher(None, old_words, new_words).ratio() > MIN_SIMILARITY


def plan_update(
    directory: Path, previous: Record, conversion: Conversion, diagnostics: list[Diagnostic]
) -> Changes:
    """Return the changes that bring `directory` up to date and keep the local edits.

    A file with a conflict stays as it is, and its new version is put beside it.
    """
    record = conversion.record
    changes: Changes = {}
    conflicts: dict[str, str] = {}
    base, new = previous.texts | previous.fingerprints, record.texts | record.fingerprints
    for name in sorted(base.keys() | new.keys()):
        if base.get(name) == new.get(name):
            continue
        is_text = name in record.texts or (name in previous.texts and name not in new)
        local = _read_local(directory / name, is_text)
        if local == new.get(name):
            continue
        content, conflict = conversion.files.get(name), None
        if local != base.get(name):
            content, conflict = _merge_file(name, base.get(name), local, content)
        if conflict:
            conflicts[name] = conflict
        if content is not None or not conflict:
            changes[name + CONFLICT_SUFFIX * bool(conflict)] = content
    if MANIFEST_FILE in changes and (
        conflict := _find_removed_gate(previous, record) or _find_new_error(directory, changes)
    ):
        conflicts[MANIFEST_FILE] = conflict
        changes[MANIFEST_FILE + CONFLICT_SUFFIX] = changes.pop(MANIFEST_FILE)
    if MANIFEST_FILE in conflicts:
        # The local manifest stays, so it still needs the prompts of removed steps.
        changes = {name: content for name, content in changes.items() if content is not None}
    for name in new:
        if (
            os.path.lexists(directory / (name + CONFLICT_SUFFIX))
            and name + CONFLICT_SUFFIX not in new
        ):
            conflicts.setdefault(name, "an earlier conflict is not resolved")
    diagnostics += _iter_conflict_diagnostics(directory, conflicts, new)
    return dict(_avoid_overwriting(directory, changes, new))


def read_merged_states(directory: Path, changes: Changes) -> Mapping[str, ir.State]:
    """Return the states by path that the manifest has after `changes`, local edits included."""
    manifest = changes.get(MANIFEST_FILE) or _read_local(directory / MANIFEST_FILE, is_text=True)
    result = resolve_skill(Sources("", {MANIFEST_FILE: str(manifest)}))
    return result.partial_skill.states_by_path if result.partial_skill else {}


def _read_local(path: Path, is_text: bool) -> str | None:
    """Return the text or the fingerprint of `path`, or None if it does not exist."""
    if path.is_symlink():
        return compute_fingerprint(Link(os.readlink(path)))
    if not path.is_file():
        return "a directory" if path.exists() else None
    return path.read_text("utf-8-sig", "surrogateescape") if is_text else compute_fingerprint(path)


def _merge_file(
    name: str, base: str | None, local: str | None, new: Content | None
) -> tuple[Content | None, str | None]:
    """Return the content for a file that both sides changed, and the conflict, if there is one."""
    if new is None:
        return None, "you edited this file, and the source no longer has it"
    if local is None:
        return new, "you deleted this file, and the source changed it"
    if base is None or not isinstance(new, str):
        return new, "both you and the source changed this file"
    if name == MANIFEST_FILE:
        text, keys = merge_manifest(base, local, new)
        return text, f"both you and the source changed {', '.join(keys)}" if keys else None
    if (merged := merge_text(base, local, new)) is None:
        return new, "both you and the source changed the same lines"
    return merged, None


def _find_removed_gate(previous: Record, record: Record) -> str | None:
    """Return a conflict if a step with a gate is gone, so that no gate disappears unnoticed."""
    states = [state for state in previous.gates if state not in record.gates]
    return f"the source no longer has {', '.join(states)}, which has a gate" if states else None


def _find_new_error(directory: Path, changes: Changes) -> str | None:
    """Return a conflict if the merge adds an error or an unreachable state to the manifest."""

    def list_problems(manifest: str) -> list[str]:
        diagnostics = compile_skill(Sources("", {MANIFEST_FILE: manifest})).diagnostics
        return [
            each.message for each in diagnostics if has_errors([each]) or "unreachable" in each.code
        ]

    known = list_problems(_read_local(directory / MANIFEST_FILE, is_text=True) or "")
    problems = list_problems(str(changes[MANIFEST_FILE]))
    problem = next((problem for problem in problems if problem not in known), None)
    return problem and f"the merged manifest has an error: {problem}"


def _iter_conflict_diagnostics(
    directory: Path, conflicts: dict[str, str], new: dict[str, str]
) -> Iterator[Diagnostic]:
    for name, message in conflicts.items():
        help = f"take what you need from {name}{CONFLICT_SUFFIX}, and then delete it"
        help = help if name in new else "delete it, or move your edits to another file"
        yield create_diagnostic("error", "import-conflict", directory / name, message, help)


def _avoid_overwriting(
    directory: Path, changes: Changes, new: dict[str, str]
) -> Iterator[tuple[str, Content | None]]:
    """Yield `changes`. A conflict file that exists, and may be half merged, gets a successor."""
    for name, content in changes.items():
        while (
            name.endswith(CONFLICT_SUFFIX) and name not in new and os.path.lexists(directory / name)
        ):
            name += CONFLICT_SUFFIX
        yield name, content
