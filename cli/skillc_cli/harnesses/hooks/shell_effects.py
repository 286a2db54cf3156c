"""What a shell command reads or modifies, as far as its words show."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise

from skillrt.base.paths import STATE_DIRECTORY
from skillrt.base.structs import Struct

from .invocations import WRAPPERS
from .shell import ShellCommand

READERS = frozenset(
    """cat head tail nl wc ls tree pwd stat file du df grep egrep rg find sed sort cut tr diff cmp
    jq echo printf date which type whoami basename dirname realpath readlink test [ true false
    : sleep ps seq [[ break continue column tac rev fold""".split()
)
READING_SUBCOMMANDS = {
    "git": "status diff log show blame grep ls-files rev-parse shortlog describe".split(),
    "gh": "view list diff checks status".split(),
}
WRITING_FLAGS = {
    "find": ("-delete", "-exec", "-ok", "-fprint", "-fls"),
    "sed": ("-i", "--in-place"),
    "sort": ("-o", "--output"),
    "tree": ("-o",),
    "rg": ("--pre",),
    "git": ("--output", "-O", "--open-files-in-pager"),
}
# Programs that neither read nor write the content of a file.
INERT_PROGRAMS = frozenset(
    "echo printf true false : pwd date sleep set exit seq test [ [[ break continue".split()
)
# Programs that filter standard input, each with the number of operands that are not files.
FILTERS = {"grep": 1, "egrep": 1, "rg": 1, "jq": 1, "sed": 1, "awk": 1, "tr": 2}
FILTERS |= dict.fromkeys("cat head tail wc nl sort uniq cut column tac rev fold".split(), 0)
REMOVERS = ("rm", "mv", "rmdir", "unlink", "shred")
COPIERS = ("cp", "install", "rsync", "ln")
EDITORS = ("tee", "sponge", "sed", "perl", "truncate", "touch", "dd", "patch")
# For programs that write only the file that an option names, a pattern for that option.
OUTPUT_OPTIONS = {
    "sort": r"-\w*o|--output",
    "curl": r"-\w*o|--output",
    "wget": r"-\w*O|--output-document",
}
# Programs that may modify the paths that they name, although they usually do something else.
POSSIBLE_WRITERS = ("chmod", "find", "sqlite3")
WRITERS = frozenset((*REMOVERS, *COPIERS, *EDITORS, *OUTPUT_OPTIONS, *POSSIBLE_WRITERS, "git"))
# The options whose value is not a file to modify.
NON_PATH_OPTIONS = {
    "rsync": ("--exclude", "--include", "--filter", "-f", "--exclude-from", "-e"),
    "sed": ("-e", "--expression", "-f", "--file"),
    "git": ("-e", "--exclude", "-b", "-B", "-c", "-C"),
    "truncate": ("-s",),
    "touch": ("-d", "-t", "-r"),
    "install": ("-m",),
    "patch": ("-i", "-p"),
    "cp": ("-t",),
    "mv": ("-t",),
}
# The wrappers that run any program. The others run a package, and have their own `install`.
PROGRAM_WRAPPERS = WRAPPERS - {"pipx", "npx", "uvx"}
WRAPPER_VALUE_OPTIONS = ("-u", "-g", "-I", "-s", "-d", "--with")
# Stands for the files that `find` or `xargs` selects in a directory.
SELECTED_FILES = "{}"
# A prefix that changes neither which program runs nor what it loads: a timeout, or a variable that
# is set to a number or a boolean.
NEUTRAL_PREFIX = (
    r"(?:(?:timeout [\d.]+[smh]?|nice|nohup|env|export|\w+=(?:\d+|true|false))(?: |$))+"
)


class Modification(Struct):
    """A `path` that a tool call modifies. With `is_recursive`, everything below it is affected.

    `is_certain` is False if the call only may modify it, as with `find -exec`.
    """

    path: str
    is_recursive: bool = False
    is_certain: bool = True


def is_read_only(command: ShellCommand) -> bool:
    """Return whether `command`, apart from its redirections, is known to modify nothing."""
    program, *arguments = command.words or ["true"]
    if any(word.startswith(WRITING_FLAGS.get(program, ())) for word in arguments):
        return False
    operands = [word for word in arguments if not word.startswith("-")]
    if program == "sed":  # A script can write files and run commands, unless it only prints lines.
        return bool(operands) and not operands[0].strip("0123456789,;$p")
    if program == "awk":
        return not re.search(r"[>|@]|system|getline|(?:^| )-[^Fv]", " ".join(arguments))
    if program == "uniq":  # A second operand is its output file.
        return not operands
    if program == "git" and arguments in (["branch"], ["branch", "--show-current"]):
        return True
    if program in READING_SUBCOMMANDS:
        index = 1 if program == "gh" or arguments[:1] == ["-C"] else 0
        return len(operands) > index and operands[index] in READING_SUBCOMMANDS[program]
    return program in READERS


def strip_neutral_prefix(line: str) -> str:
    """Return the simple command `line` without a prefix such as `timeout 60` or `CI=1`."""
    if not ("=" in line.partition(" ")[0] or line.startswith(("export ", *WRAPPERS))):
        return line  # Most lines need not wait for the pattern to compile.
    return re.sub(f"^{NEUTRAL_PREFIX}", "", line)


def uses_only_streams(command: ShellCommand) -> bool:
    """Return whether `command` uses no file, and only feeds or filters other commands."""
    assignments = command.assignments
    if len(assignments) == len(command.words):
        # Only a variable that is already exported, such as PATH, affects later programs.
        return assignments.keys().isdisjoint(os.environ)
    program, *arguments = command.words
    if program == "export" and arguments:
        return not strip_neutral_prefix(" ".join(command.words))
    if program in INERT_PROGRAMS:
        return program != "set" or all(word[:1] == "-" or word == "pipefail" for word in arguments)
    if program not in FILTERS or command.has_input_file:
        return False
    if not command.pipeline_head:
        return command.words == ["cat"]  # with a here-document
    flags = _join_short_flags(arguments)
    if not is_read_only(command) or ("grep" in program and "r" in flags.lower()):
        return False
    operands = [word for word in arguments if not word.startswith("-")][FILTERS[program] :]
    is_expanded = any("*" in word or "$" in word for word in operands)
    return not is_expanded and not any(map(os.path.exists, command.resolve_paths(*operands)))


def iter_modifications(command: ShellCommand) -> Iterator[Modification]:
    """Yield the operands that `command` modifies. An unknown program yields none."""
    words = _find_writer(command.words)
    if not words or is_read_only(command):
        return
    program, arguments = os.path.basename(words[0]), words[1:]
    if "xargs" in command.words[: -len(words)] and "checkout" not in arguments:
        head = command.pipeline_head
        files = _locate_listed_files(head) if head else SELECTED_FILES
        has_placeholder = SELECTED_FILES in arguments
        arguments = [files if word == SELECTED_FILES else word for word in arguments]
        arguments += [] if has_placeholder else [files]
    is_find_writer = program == "find" and _does_find_write(command, arguments)
    for operand, is_recursive in _list_modified_operands(command, program, arguments):
        for path in _expand_globs(command.resolve_paths(operand)):
            if is_find_writer and os.path.isdir(path):
                yield Modification(path=path, is_certain=False)
                path = os.path.join(path, SELECTED_FILES)
            if program == "git":
                # An operand may be a revision, and `clean` recurses only into untracked files.
                is_selected = path.endswith(SELECTED_FILES) or os.path.lexists(path)
                is_certain = is_selected and not (is_recursive and "clean" in arguments)
            else:
                is_certain = is_find_writer or program not in POSSIBLE_WRITERS
            yield Modification(path=path, is_recursive=is_recursive, is_certain=is_certain)


def _find_writer(words: list[str]) -> list[str]:
    """Return `words` from their program on, after any wrappers, if it is in `WRITERS`."""
    for index, (previous, word) in enumerate(zip(["", *words], words, strict=False)):
        name = os.path.basename(word)
        if "=" in word or previous in WRAPPER_VALUE_OPTIONS or name in PROGRAM_WRAPPERS:
            continue
        if name in WRITERS:
            return words[index:]
        is_wrapper_argument = word == "run" or word[:1] == "-" or word[:1].isdigit()
        if not (index and is_wrapper_argument) or (previous, word) == ("command", "-v"):
            break
    return []


def _does_find_write(command: ShellCommand, arguments: list[str]) -> bool:
    """Return whether `find` with `arguments` deletes or edits the files that it selects."""
    start = next((index for index, word in enumerate(arguments) if word.startswith("-exec")), None)
    if start is None:
        return "-delete" in arguments
    action = ShellCommand(command.subshells)
    action.words = [word for word in arguments[start + 1 :] if word not in (";", "+")]
    changes = iter_modifications(action)
    return any(change.is_certain and change.path == SELECTED_FILES for change in changes)


def _locate_listed_files(command: ShellCommand) -> str:
    """Return a path that stands for the files that `command` prints, in a directory it names."""
    for path in command.resolve_paths(*command.words[1:]):
        directory = path if os.path.isdir(path) else os.path.dirname(path)
        if os.path.isdir(directory) and directory != os.path.normpath(command.directory):
            return os.path.join(directory, SELECTED_FILES)
    return SELECTED_FILES


def _expand_globs(paths: list[str]) -> Iterator[str]:
    for path in paths:
        if set(path).isdisjoint("*?["):
            yield path
        else:
            from glob import glob

            yield from glob(path) or [path]


def _get_option_values(arguments: list[str], pattern: str) -> list[str]:
    """Return the value of each option that matches `pattern`, as `-o FILE` or `--output=FILE`."""
    pairs = [*pairwise(arguments), *(word.partition("=")[::2] for word in arguments)]
    return [value for name, value in pairs if value.strip("-") and re.fullmatch(pattern, name)]


def _list_modified_operands(
    command: ShellCommand, program: str, arguments: list[str]
) -> list[tuple[str, bool]]:
    """Return each operand that `program` modifies, and whether it is removed recursively."""
    options = NON_PATH_OPTIONS.get(program, ())
    pairs = zip(["", *arguments], arguments, strict=False)
    operands = [
        word for previous, word in pairs if word and word[0] != "-" and previous not in options
    ]
    if program == "git":
        directory = arguments[1] if arguments[:1] == ["-C"] and operands else ""
        changes = _list_git_operands(command, arguments, operands) if operands else []
        return [(os.path.join(directory, path), is_recursive) for path, is_recursive in changes]
    if program in OUTPUT_OPTIONS:
        operands = _get_option_values(arguments, OUTPUT_OPTIONS[program])
    elif program in ("sed", "perl"):
        # In a cluster, `-e`, `-I` and `-M` take the remaining letters as their value.
        is_in_place = any(re.match(r"-[^-eIMm]*i|--in-place", word) for word in arguments)
        has_script_operand = not any(word.partition("=")[0] in options for word in arguments)
        operands = operands[has_script_operand:] if is_in_place else []
    elif program == "find":
        tests = (index for index, word in enumerate(arguments) if word.startswith(("-", "(", "!")))
        operands = arguments[: next(tests, None)] or ["."]
    elif program == "patch":  # Unless an operand names the file, the patch itself does.
        operands = [] if "--dry-run" in arguments else operands[:1] or ["."]
    elif program == "dd":
        operands = [word.removeprefix("of=") for word in operands if word.startswith("of=")]
    elif program == "sqlite3":
        operands = operands[:1] if {"-readonly", "--readonly"}.isdisjoint(arguments) else []
    elif (program == "mv" or program in COPIERS) and operands:
        if "-t" in options:
            operands += _get_option_values(arguments, "-t|--target-directory")
        *sources, destination = operands
        targets = [destination]
        if os.path.isdir(command.resolve_paths(destination)[0]):
            names = (os.path.basename(path) for path in command.resolve_paths(*sources))
            targets = [os.path.join(destination, name) for name in names]
        removed = sources if program == "mv" else []
        return [(path, False) for path in targets] + [(path, True) for path in removed]
    return [(operand, program in REMOVERS) for operand in operands]


def _list_git_operands(
    command: ShellCommand, arguments: list[str], operands: list[str]
) -> list[tuple[str, bool]]:
    """Like `_list_modified_operands`. The first of `operands` is git's subcommand."""
    subcommand, *paths = operands
    flags = _join_short_flags(arguments)
    is_preview = not {"--check", "--stat", "--numstat", "--dry-run"}.isdisjoint(arguments)
    is_index_only = not {"--cached", "--staged"}.isdisjoint(arguments)
    if is_preview or "n" in flags or (is_index_only and "--worktree" not in arguments):
        return []
    if subcommand == "clean":  # With -x it deletes ignored files, which include the store.
        is_excluded = any(STATE_DIRECTORY in word for word in arguments if word not in paths)
        modes = (False, True) if "x" in flags.lower() and not is_excluded else (False,)
        return [(path, is_recursive) for path in paths or ["."] for is_recursive in modes]
    if subcommand == "apply" or (subcommand == "reset" and "--hard" in arguments):
        return [(".", False)]
    if subcommand in ("checkout", "restore"):  # `.` is too common to count as a recursive change.
        return [(path, path != ".") for path in paths]
    return _list_modified_operands(command, subcommand, paths) if subcommand in REMOVERS else []


def _join_short_flags(arguments: list[str]) -> str:
    return "".join(word[1:] for word in arguments if word[:1] == "-" and word[1:2] != "-")
