"""The default for files: an edit to one that a gate can run or read is an undecided weakening."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from skillrt.base.errors import SkillError

from ... import ir
from ...base import limits
from ...base.diagnostics import ParseError
from ...sources import MANIFEST_NAMES, Sources, normalize_relative_path
from ..testing.scenario_file import SCENARIO_FILE
from .results import Change

# The content of a file that exists but cannot be read. It is equal to no other content.
UNREADABLE = None
Contents = Mapping[str, str | None]
PATH_TOKEN = re.compile(r"""[^\s'"=;&|<>()]+""")
SHELL_VARIABLE = re.compile(r"\$(?:\w+|\{[^}]*\})")
SHELL_SUFFIXES = (".sh", ".bash", ".zsh", ".mk")


@dataclass(frozen=True)
class SkillFiles:
    """The file contents of one version.

    `in_skill` is by path from the skill's directory, and `is_complete` if it lists that whole
    directory; a package or a stored version has only the files that the compiler read.
    `in_workspace` holds those that a command or its shell scripts name, by path from there.
    """

    in_skill: Contents
    is_complete: bool = False
    in_workspace: Contents = field(default_factory=dict)


class WorkspaceSources(Sources):
    """The files of the workspace at `label`, including those that git ignores."""

    def read_content(self, path: str) -> str | None:
        file = Path(self.label, path)
        if not file.is_file():
            return None
        if file.stat().st_size > limits.FILE_BYTES:
            raise SkillError(f"{file} has more than {limits.FILE_BYTES:,} bytes")
        return file.read_bytes().decode(errors="surrogateescape")


def read_skill_files(skill: ir.Skill, sources: Sources, workspace: Sources) -> SkillFiles:
    """Return the files in `sources` and `workspace` that the gates of `skill` can run or read."""
    if not _can_read_files(skill):
        return SkillFiles(skill.sources)
    named_paths = _list_named_paths(skill)
    # A command names a file of the skill from the workspace, and may name a hidden one.
    suffixes = {p.split("/", index)[-1] for p in named_paths for index in range(p.count("/") + 1)}
    in_skill = _read_contents(sources.read_content, {*sources.iter_paths(), *suffixes})
    is_complete = type(sources) is not Sources or bool(skill.scripts)
    own_programs = {path: in_skill[path] for path in suffixes & in_skill.keys()}
    return SkillFiles(
        in_skill, is_complete, _read_named_files(workspace, named_paths, own_programs)
    )


def _read_named_files(workspace: Sources, paths: set[str], programs: Contents) -> Contents:
    """Return the files of `workspace` in `paths`, and those that they or `programs` name."""
    contents: dict[str, str | None] = {}
    visited, pending = set[str](), paths | _list_referenced_paths(programs)
    while pending:
        visited |= pending
        found = _read_contents(workspace.read_content, pending)
        contents |= found
        pending = _list_referenced_paths(found) - visited
    return contents


def _is_shell_script(path: str, text: str) -> bool:
    has_script_name = path.endswith(SHELL_SUFFIXES) or "." not in posixpath.basename(path)
    return (has_script_name or text.startswith("#!")) and "\0" not in text


def _select_paths(candidates: Iterable[tuple[str, str]]) -> set[str]:
    """Return each `(directory, word)` of `candidates` that could be a path in the workspace."""
    paths = (normalize_relative_path(posixpath.join(*each)) for each in candidates)
    return {path for path in paths if path and len(path) < 255 and path.isprintable()}


def _list_referenced_paths(contents: Contents) -> set[str]:
    """Return each word of the scripts in `contents` that could be the path of another script."""
    return _select_paths(
        (directory, token.lstrip("/"))
        for path, text in contents.items()
        if text and _is_shell_script(path, text)
        for token in PATH_TOKEN.findall(SHELL_VARIABLE.sub("", text))
        if "/" in token or "." in token
        for directory in ("", posixpath.dirname(path))
    )


def _read_contents(read_content: Callable[[str], str | None], paths: set[str]) -> Contents:
    """Return the content of each of `paths` that `read_content` finds."""
    contents: dict[str, str | None] = {}
    for path in sorted(paths):
        try:
            if (content := read_content(path)) is not None:
                contents[path] = content
        except ParseError, SkillError, OSError:
            contents[path] = UNREADABLE
    return contents


def _iter_commands(skill: ir.Skill) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield the working directory and the arguments of each command of `skill`."""
    for transition in skill.iter_transitions():
        if observe := transition.observe:
            yield observe.cwd or "", observe.command
    for state in skill.states_by_path.values():
        if (action := state.runtime_action) and action.command:
            yield action.cwd or "", (action.command, *action.args)


def _list_named_paths(skill: ir.Skill) -> set[str]:
    """Return each part of a command of `skill` that could be a path, from the workspace."""
    return _select_paths(
        (directory, token)
        for directory, arguments in _iter_commands(skill)
        for argument in arguments
        for token in (argument, *PATH_TOKEN.findall(argument))
    )


def _can_read_files(skill: ir.Skill) -> bool:
    return bool(skill.scripts or any(_iter_commands(skill)))


def is_gate_input(skill: ir.Skill, path: str) -> bool:
    """Return whether a gate of `skill` can read the workspace file `path`.

    Code can read any file, but is assumed to read Markdown only if it names the file.
    """
    actions = (state.runtime_action for state in skill.states_by_path.values())
    texts = [
        *(action.path for action in actions if action and action.path),
        *_list_named_paths(skill),
        *(skill.sources.get(script, "") for script in skill.scripts),
    ]
    is_named = any(posixpath.basename(path) in text for text in texts)
    return is_named or (_can_read_files(skill) and not path.endswith(".md"))


def _is_documentation(path: str, template_paths: set[str]) -> bool:
    return path.endswith(".md") or path in template_paths or bool(SCENARIO_FILE.fullmatch(path))


def _is_same_content(old: Contents, new: Contents, path: str) -> bool:
    """Return whether `path` has the same content in `old` and `new`, apart from line endings."""
    before, after = old.get(path), new.get(path)
    if before is None or after is None:
        return False
    return before.replace("\r\n", "\n") == after.replace("\r\n", "\n")


def compare_files(
    old: ir.Skill, new: ir.Skill, old_files: SkillFiles, new_files: SkillFiles
) -> Iterator[Change]:
    """Yield a change for each differing file that a gate of `old` can run or read."""
    if not _can_read_files(old):
        return
    before, after = old_files.in_skill, new_files.in_skill
    template_paths = {each.path for skill in (old, new) for each in skill.list_templates()}
    named_paths = _list_named_paths(old)
    program_paths = [p for p in before if not _is_documentation(p, template_paths)]
    code = "\n".join(
        [*named_paths, *(before[p] or "" for p in program_paths if p not in MANIFEST_NAMES)]
    )
    guard_scripts = {
        each.guardFunction for skill in (old, new) for each in skill.iter_transitions()
    }
    is_comparable = old_files.is_complete == new_files.is_complete or bool(old.scripts)
    changed_paths = []
    for path in sorted({*before, *after}.difference(MANIFEST_NAMES)):
        is_named = posixpath.basename(path) in code
        is_in_both = path in before and path in after
        if (
            _is_same_content(before, after, path)
            or (_is_documentation(path, template_paths) and not is_named)
            # The transition that gains or loses a guard script reports it.
            or (path in guard_scripts and not is_in_both and not is_named)
            or not (is_in_both or is_comparable or is_named)
        ):
            continue
        changed_paths.append(path)
        users = [each for each in new.iter_transitions() if each.guardFunction == path]
        for each in users:
            message = f"the code of {path} has changed"
            yield Change(
                "script", each.owner, message, breaking=True, signal=each.signal
            ).mark_undecided()
        if not users:
            yield _create_file_change(path, before, after)
    before, after = old_files.in_workspace, new_files.in_workspace
    reported_suffixes = tuple(f"/{path}" for path in changed_paths)
    for path in sorted(before.keys() & after.keys()):
        # A large installed program is unreadable on both sides.
        is_same = before[path] == after[path] or _is_same_content(before, after, path)
        if not is_same and not path.endswith(reported_suffixes):
            yield _create_file_change(path, before, after)


def _create_file_change(path: str, old: Contents, new: Contents) -> Change:
    if path not in old or path not in new:
        difference = f"is only in the {'old' if path in old else 'new'} version"
    else:
        difference = "cannot be read" if UNREADABLE in (old[path], new[path]) else "has changed"
    message = f"{path}, which a gate can run or read, {difference}"
    return Change("file", None, message, breaking=True).mark_undecided()
