"""What a tool call does, and whether a state's `tools` permit it."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

from skillc.index.directories import resolve_user_path
from skillrt.base.paths import is_inside

from .events import HookEvent, sanitize_path
from .invocations import (
    SIGNAL_VERBS,
    SkillcInvocation,
    parse_mcp_invocation,
    parse_shell_invocation,
)
from .protocol import Adapter
from .shell import TEMPORARY_DIRECTORIES, ShellCommand, split_commands
from .shell_effects import (
    Modification,
    is_read_only,
    iter_modifications,
    strip_neutral_prefix,
    uses_only_streams,
)
from .tool_names import TOOL_KINDS, ToolKind

EXEMPT_KINDS = (ToolKind.QUESTION, ToolKind.SKILL, ToolKind.BOOKKEEPING)
# An MCP tool with one of these words in its name is assumed to change nothing.
READING_VERBS = ("get", "list", "read", "search", "fetch", "query", "find", "view", "resolve")


class ToolCall:
    """The tool call in `event`.

    `invocations` are its calls of skillc. `commands` are the shell commands that a state's `tools`
    must allow, and `output_paths` the files that the tool or its redirections write.
    """

    __slots__ = (
        "_commands_after_signal",
        "adapter",
        "commands",
        "event",
        "invocations",
        "kind",
        "output_paths",
    )

    def __init__(self, adapter: Adapter, event: HookEvent) -> None:
        self.adapter = adapter
        self.event = event
        self.kind = adapter.classify_tool(event.tool_name)
        self.invocations: list[SkillcInvocation] = []
        self.commands: list[ShellCommand] = []
        self.output_paths: list[str] = []
        self._commands_after_signal: list[ShellCommand] = []
        if self.kind == ToolKind.SHELL:
            self._parse_shell_line()
        elif self.kind == ToolKind.WRITE:
            self.output_paths = self._list_paths()
            if self.output_paths and all(map(self._is_harness_note, self.output_paths)):
                self.kind = ToolKind.BOOKKEEPING
        elif self.kind == ToolKind.OTHER and (invocation := parse_mcp_invocation(event)):
            self.kind, self.invocations = ToolKind.BOOKKEEPING, [invocation]

    @property
    def shell_line(self) -> str:
        return self.event.get_argument("command", "cmd") if self.kind == ToolKind.SHELL else ""

    @property
    def is_exempt(self) -> bool:
        """Whether the call is allowed whatever a state's `tools` are."""
        only_runs_skillc = self.invocations and not self.commands and not self.output_paths
        return self.kind in EXEMPT_KINDS or bool(only_runs_skillc)

    @property
    def has_unsignalled_change(self) -> bool:
        """Whether the call changed something, and did not send a signal afterwards."""
        if self.kind == ToolKind.SHELL:
            commands = self._commands_after_signal
            return any(command.output_files or not is_read_only(command) for command in commands)
        if self.event.has_failed:
            return False
        name = self.event.tool_name.lower()
        if self.kind == ToolKind.OTHER and name.startswith("mcp_"):
            return set(READING_VERBS).isdisjoint(name.replace("-", "_").split("_"))
        return self.kind == ToolKind.WRITE

    def list_read_paths(self) -> list[str]:
        """Return the paths that a read tool names, or every operand of the read-only commands."""
        if self.kind == ToolKind.READ:
            return self._list_paths()
        readers = filter(is_read_only, self.commands)
        return [path for each in readers for path in each.resolve_paths(*each.words[1:])]

    def iter_modifications(self) -> Iterator[Modification]:
        yield from (Modification(path=path) for path in self.output_paths)
        for command in self.commands:
            yield from iter_modifications(command)

    def is_permitted(self, tools: Sequence[str] | None, workspace: str) -> bool:
        """Return whether `tools` allow the call. Path patterns are relative to `workspace`."""
        if tools is None or self.is_exempt:
            return True
        patterns_by_kind: dict[str, list[str]] = defaultdict(list)
        for entry in tools:
            name, _, pattern = (part.strip() for part in entry.strip().partition("("))
            if name in TOOL_KINDS:
                patterns_by_kind[TOOL_KINDS[name]].append(pattern[:-1].strip() or "*")
            elif _matches_tool_name(name, self.event.tool_name):
                return True
        patterns_by_kind[ToolKind.SEARCH] += patterns_by_kind[ToolKind.READ]
        patterns = patterns_by_kind[self.kind]
        if self.kind == ToolKind.SHELL:
            return self._is_shell_line_permitted(patterns_by_kind, workspace)
        if self.kind in (ToolKind.READ, ToolKind.SEARCH, ToolKind.WRITE):
            return _do_paths_match(self._list_paths() or [self.event.cwd], patterns, workspace)
        subject = self.event.get_argument("url", "query")
        return any(matches_wildcard(pattern, subject) for pattern in patterns)

    def _is_shell_line_permitted(self, patterns: dict[str, list[str]], workspace: str) -> bool:
        shell_patterns, write_patterns = patterns[ToolKind.SHELL], patterns[ToolKind.WRITE]
        if "*" in shell_patterns:
            # Any program may run, but the shell does not replace the tools that edit the project.
            changes = (change.path for change in self.iter_modifications() if change.is_certain)
            edited = [path for path in changes if is_inside(path, workspace)]
            return _do_paths_match(edited, write_patterns, workspace)
        may_read = self.adapter.reads_with_shell and "*" in patterns[ToolKind.SEARCH]
        paths = list(self.output_paths)
        for command in self.commands:
            if _matches_command(shell_patterns, command) or (may_read and is_read_only(command)):
                continue
            if command.words[:1] != ["tee"] or not command.pipeline_head:
                return False
            paths += (change.path for change in iter_modifications(command))
        limited = [path for path in paths if not _is_temporary(path, workspace)]
        return _do_paths_match(limited, write_patterns, workspace)

    def _parse_shell_line(self) -> None:
        event = self.event
        directory = os.path.join(
            event.cwd, sanitize_path(event.get_argument("dir_path", "workdir", "working_directory"))
        )
        line = self.shell_line
        if self.adapter.is_powershell(event.tool_name):
            # There a backslash escapes nothing, and separates directories as a slash does.
            line = line.replace("\\", "/").replace(">$null", ">/dev/null")
        commands = split_commands(line, directory)
        # A filter is exempt only beside another command; otherwise it is the use of the shell.
        stream_commands = set(filter(uses_only_streams, commands))
        if len(stream_commands) == len(commands):
            stream_commands.clear()
        for command in commands:
            self.output_paths += command.resolve_paths(*command.output_files)
            if command.words[:1] == [
                "apply_patch"
            ]:  # Codex also offers its edit tool as a program.
                self.output_paths += command.resolve_paths(*self.adapter.list_paths(event))
            variables = command.assignments
            words = command.words[len(variables) :]
            if invocation := parse_shell_invocation(words, variables, command.directory):
                invocation.is_in_loop |= command.is_in_loop
                self.invocations.append(invocation)
                if invocation.verb in SIGNAL_VERBS:
                    self._commands_after_signal = []
            is_exempt = invocation.is_exempt if invocation else command in stream_commands
            if not is_exempt:
                self.commands.append(command)
            if command.output_files or not is_exempt:
                self._commands_after_signal.append(command)

    def _list_paths(self) -> list[str]:
        paths = map(sanitize_path, self.adapter.list_paths(self.event))
        return [os.path.join(self.event.cwd, os.path.expanduser(path)) for path in paths]

    def _is_harness_note(self, path: str) -> bool:
        directories = (
            resolve_user_path(self.adapter.name, each) for each in self.adapter.note_directories
        )
        return os.path.realpath(path).endswith(".md") and any(
            is_inside(path, each) for each in directories
        )


def matches_wildcard(pattern: str, text: str) -> bool:
    """Return whether `text` matches `pattern`, in which only `*` is special.

    `fnmatch` would also interpret brackets, and compiles a regular expression.
    """
    prefix, *parts = pattern.split("*")
    if not parts or not text.startswith(prefix):
        return pattern == text
    offset = len(prefix)
    for part in parts[:-1]:
        if (offset := text.find(part, offset)) < 0:
            return False
        offset += len(part)
    return text[offset:].endswith(parts[-1])


def _matches_command(patterns: Sequence[str], command: ShellCommand) -> bool:
    """`pytest *` and `pytest:*` both match `pytest` with any arguments, or with none."""
    line = " ".join(command.words)
    normalized = (each[:-2] + " *" if each.endswith(":*") else each for each in patterns)
    return any(
        matches_wildcard(pattern, text) or pattern == f"{text} *"
        for pattern in normalized
        for text in (line, strip_neutral_prefix(line))
    )


def _is_temporary(path: str, workspace: str) -> bool:
    """Return whether `path` is a temporary file, outside `workspace` and the home directory."""
    is_owned = any(is_inside(path, each) for each in (workspace, os.path.expanduser("~")))
    return not is_owned and any(is_inside(path, each) for each in TEMPORARY_DIRECTORIES)


def _do_paths_match(paths: Sequence[str], patterns: Sequence[str], workspace: str) -> bool:
    root = os.path.join(os.path.realpath(workspace), "")
    names = (os.path.realpath(path).removeprefix(root).replace(os.sep, "/") for path in paths)
    return all(any(matches_wildcard(pattern, name) for pattern in patterns) for name in names)


def _matches_tool_name(pattern: str, tool_name: str) -> bool:
    """An MCP tool may be listed without the prefix that a harness gives it."""
    if not tool_name.startswith("mcp_"):
        return matches_wildcard(pattern, tool_name)
    pattern, tool_name = (
        name.replace("__", "_").replace("-", "_") for name in (pattern, tool_name)
    )
    return any(matches_wildcard(prefix + pattern, tool_name) for prefix in ("", "mcp_", "mcp_*_"))
