"""Splitting a shell line into every simple command that it may run.

`shlex` is not enough: it discards quoting and knows no here-documents or substitutions. A payload
that contains `;` or `|` must remain text, while `$(...)` inside double quotes is a command.
"""

import os
import re

from .events import sanitize_path

KEYWORDS = frozenset("if then elif else fi do done while until ! { } time coproc".split())
SHELLS = frozenset("sh bash zsh dash".split())
PROCESS_SUBSTITUTIONS = ("<(", ">(")
# What a process substitution expands to.
PIPE_PATH = "/dev/fd/63"
NON_FILE_TARGETS = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", PIPE_PATH)
SPECIAL_CHARACTERS = frozenset(" \t\n;&|()<>'\"\\`$")
QUOTED_ESCAPES = tuple('$`"\\\n')
# Stands for syntax that the parser may misread. No pattern allows it as a command.
UNKNOWN_COMMAND = "$?"
MAX_NESTING_DEPTH = 50
TEMPORARY_DIRECTORIES = (os.environ.get("TMPDIR") or "/tmp", "/tmp")
# What stands for the output of the command substitutions that are known to print a path.
SUBSTITUTED_PATHS = {
    "pwd": "${PWD}",
    **dict.fromkeys(("mktemp", "mktemp -d"), f"{TEMPORARY_DIRECTORIES[0]}/tmp.$$"),
}
# A path that starts with an unknown expansion could be anywhere, so it is put under this prefix.
UNKNOWN_ROOT = "/$"
MAX_LOOP_VALUES = 50
MAX_VALUE_LENGTH = 4096


class ShellCommand:
    """A simple command. `words` include leading assignments, and an expansion remains as `$...`.

    `output_files` are the targets of its redirections, and `directory` is where it runs.
    `subshells` identifies the enclosing subshells, outermost first. `pipeline_head` is the first
    command of the pipeline that feeds it. `variables` holds the values that the line has assigned,
    of which a loop's variable has several.
    """

    __slots__ = (
        "directory",
        "has_input_file",
        "is_in_loop",
        "output_files",
        "pipeline_head",
        "subshells",
        "variables",
        "words",
    )

    def __init__(self, subshells: tuple[object, ...]) -> None:
        self.words: list[str] = []
        self.output_files: list[str] = []
        self.has_input_file = False
        self.subshells = subshells
        self.pipeline_head: ShellCommand | None = None
        self.variables: dict[str, list[str]] = {}
        self.is_in_loop = False
        self.directory = ""

    @property
    def assignments(self) -> dict[str, str]:
        assignments = {}
        for word in self.words:
            name, equals, value = word.partition("=")
            if not (equals and name.isidentifier()):
                break
            assignments[name] = value
        return assignments

    def expand_word(self, word: str) -> list[str]:
        """Return the values of `word`, one for each iteration. An unknown expansion remains."""
        if "$" not in word:
            return [word]
        # The literal parts alternate with the references to variables.
        parts = re.split(r"(\$\w+|\$\{\w+\})", word)
        columns = [[part] for part in parts]
        for index in range(1, len(parts), 2):
            name = parts[index].strip("${}")
            inherited = self.directory if name == "PWD" else os.environ.get(name, parts[index])
            columns[index] = self.variables.get(name, [inherited])
        return [
            "".join(column[row % len(column)] for column in columns)[:MAX_VALUE_LENGTH]
            for row in range(max(map(len, columns)))
        ]

    def resolve_paths(self, *words: str) -> list[str]:
        """Return every absolute path that `words` may name."""
        values = (value for word in words for value in self.expand_word(sanitize_path(word)))
        return [
            UNKNOWN_ROOT + path if path.startswith("$") else os.path.join(self.directory, path)
            for path in map(os.path.expanduser, map(sanitize_path, values))
        ]


def split_commands(line: str, directory: str) -> list[ShellCommand]:
    """Return the commands of `line`, run in `directory`, in execution order. `cd` is omitted."""
    parser = _Parser(line, ())
    parser.parse_commands()
    commands: list[ShellCommand] = []
    variables: dict[str, list[str]] = {}
    loop_depth = 0
    # The directory stack of each shell, whose last entry is the working directory.
    stacks: dict[tuple[object, ...], list[str]] = {(): [directory]}
    for command in parser.commands:
        words, subshells = command.words, command.subshells
        while words and words[0] in KEYWORDS:
            keyword = words.pop(0)
            loop_depth += (keyword in ("while", "until")) - (keyword == "done")
        for depth in range(1, len(subshells) + 1):
            stacks.setdefault(subshells[:depth], list(stacks[subshells[: depth - 1]]))
        command.directory, command.is_in_loop = stacks[subshells][-1], loop_depth > 0
        command.variables = variables
        if words[:1] == ["for"]:
            loop_depth += 1
            if values := [value for word in words[3:] for value in command.expand_word(word)]:
                variables = {**variables, words[1]: values[:MAX_LOOP_VALUES]}
            words.clear()
        elif len(assignments := command.assignments) == len(words):
            variables = variables | {k: command.expand_word(v) for k, v in assignments.items()}
        if words and words[0] in ("cd", "pushd", "popd") and not command.output_files:
            _change_directory(command, stacks[subshells], may_be_new=bool(commands))
        elif _is_inline_script(words):
            for inner in split_commands(words[-1], command.directory):
                inner.output_files += command.resolve_paths(*command.output_files)
                inner.is_in_loop |= command.is_in_loop
                commands.append(inner)
        elif words or command.output_files:
            commands.append(command)
    return commands


def _is_inline_script(words: list[str]) -> bool:
    """Return whether `words` are a shell, options such as `-ec`, and the script that it runs."""
    is_shell = len(words) == 3 and os.path.basename(words[0]) in SHELLS
    return is_shell and words[1].startswith("-") and words[1].strip("-elux") == "c"


def _change_directory(command: ShellCommand, stack: list[str], may_be_new: bool) -> None:
    """Apply `cd`, `pushd` or `popd` to `stack`. `cd` pushes too, so that `cd -` can return.

    With `may_be_new`, an earlier command may create the directory.
    """
    program, *arguments = command.words
    operand = arguments[-1] if arguments else "~"
    target = command.resolve_paths(operand)[0]
    # After the tool has run, a harness may already report the directory that `cd` entered.
    is_entered = stack[-1].endswith(os.sep + os.path.normpath(operand))
    if program == "popd" or arguments == ["-"]:
        del stack[max(len(stack) - 1, 1) :]
    elif os.path.isdir(target) or (
        may_be_new and not is_entered and not target.startswith(UNKNOWN_ROOT)
    ):
        stack.append(target)


def _is_open_test(words: list[str]) -> bool:
    """Return whether `words` end inside `[[ ... ]]`, where `>` and `&&` are not the shell's."""
    return next((word for word in words if word not in KEYWORDS), "") == "[[" and "]]" not in words


class _Parser:
    """Collects the `commands` in `text`, which runs inside `subshells`."""

    def __init__(self, text: str, subshells: tuple[object, ...]) -> None:
        self.text = text
        self.offset = 0
        self.subshells = subshells
        self.commands: list[ShellCommand] = []
        # The delimiter of each here-document that starts on the next line, and whether it expands.
        self.pending_documents: list[tuple[str, bool]] = []

    def parse_commands(self, terminator: str = "") -> None:
        text, command = self.text, ShellCommand(self.subshells)
        while self.offset < len(text):
            char = text[self.offset]
            if char in " \t" or text.startswith("\\\n", self.offset):
                self.offset += 1 + (char == "\\")
            elif char == "#":
                if text.endswith(")", 0, self.offset):
                    self._add_unknown_command()  # After `$((...)`, it starts no comment.
                self.offset = self._find_next("\n")
            elif text.startswith(PROCESS_SUBSTITUTIONS, self.offset):
                command.words.append(self._parse_word(terminator))
            elif char in "<>&|" and _is_open_test(command.words):
                self.offset += 1
            elif char in "<>" or text.startswith("&>", self.offset):
                self._parse_redirection(command, terminator)
            elif char == "(" and self._parse_arithmetic(self.offset):
                continue
            elif char in ";&|()\n" or char == terminator:
                operator = text[self.offset : self.offset + 2]
                self.offset += 2 if operator in ("||", "|&") else 1
                if char == terminator:
                    break
                if command.words or command.output_files:
                    self.commands.append(command)
                    previous, command = command, ShellCommand(self.subshells)
                    if char == "|" and operator != "||":
                        command.pipeline_head = previous.pipeline_head or previous
                if char == "(":
                    self._parse_subshell(")")
                elif char == "\n":
                    self._parse_documents(terminator)
            else:
                word = self._parse_word(terminator)
                if not (word.isdigit() and text.startswith(("<", ">"), self.offset)):
                    command.words.append(word)
        else:
            if terminator:  # An open quote may have hidden it, which bash would not allow.
                self._add_unknown_command()
        self.commands.append(command)

    def _parse_subshell(self, terminator: str) -> None:
        outer = self.subshells
        self.subshells = (*outer, object())
        if self._check_depth():
            self.parse_commands(terminator)
        self.subshells = outer

    def _parse_substitution(self, terminator: str) -> None:
        """Parse a subshell inside a word, whose line breaks start no outer here-document."""
        outer_documents, self.pending_documents = self.pending_documents, []
        self._parse_subshell(terminator)
        self.pending_documents[:0] = outer_documents

    def _check_depth(self) -> bool:
        """Return whether the nesting is within the limit. If not, the remaining text is unknown."""
        if len(self.subshells) > MAX_NESTING_DEPTH:
            self._add_unknown_command()
            self.offset = len(self.text)
            return False
        return True

    def _parse_arithmetic(self, start: int) -> bool:
        """Consume `((...))` if it is at `start`. Return False otherwise, as for `((a); b)`."""
        if not self.text.startswith("((", start):
            return False
        end, depth = start + 2, 1
        while depth and end < len(self.text):
            depth += (self.text[end] == "(") - (self.text[end] == ")")
            end += 1
        body = self.text[start + 2 : end - 1]
        if not self.text.startswith(")", end):
            return False
        # Quoting could hide a parenthesis from the count above.
        if not set(body).isdisjoint("'\"\\#"):
            self._add_unknown_command()
        self._collect_substitutions(body)
        self.offset = end + 1
        return True

    def _collect_substitutions(self, text: str) -> None:
        parser = _Parser(text, (*self.subshells, object()))
        if parser._check_depth():
            parser._parse_expandable_text(terminator="")
        self.commands += parser.commands

    def _find_next(self, char: str) -> int:
        index = self.text.find(char, self.offset)
        return len(self.text) if index < 0 else index

    def _add_unknown_command(self) -> None:
        command = ShellCommand(self.subshells)
        command.words.append(UNKNOWN_COMMAND)
        self.commands.append(command)

    def _parse_redirection(self, command: ShellCommand, terminator: str) -> None:
        text, start = self.text, self.offset
        while text.startswith(("<", ">", "&"), self.offset):
            self.offset += 1
        operator = text[start : self.offset]
        self.offset += text.startswith("-" if operator == "<<" else "|", self.offset)
        while text.startswith((" ", "\t"), self.offset):
            self.offset += 1
        start = self.offset
        word = self._parse_word(terminator)
        if operator == "<<":
            is_unquoted = word == text[start : self.offset].replace("\\\n", "")
            self.pending_documents.append((word, is_unquoted))
        elif operator == "<":
            command.has_input_file = True
        elif ">" in operator and word and word not in NON_FILE_TARGETS:
            is_descriptor = operator.endswith("&") and (word.isdigit() or word == "-")
            if not is_descriptor:
                command.output_files.append(word)

    def _parse_documents(self, terminator: str) -> None:
        documents, self.pending_documents = self.pending_documents, []
        for delimiter, expands in documents:
            lines = []
            while self.offset < len(self.text):
                end = self._find_next("\n")
                line, self.offset = self.text[self.offset : end], end + 1
                if line.lstrip("\t") == delimiter:
                    break
                # Inside `$(...)`, bash also ends the document at a line such as `EOF)`.
                if terminator == ")" and line.lstrip("\t").startswith(delimiter) and ")" in line:
                    self._add_unknown_command()
                lines.append(line)
            else:
                self._add_unknown_command()
            if expands:
                self._collect_substitutions("\n".join(lines))

    def _parse_word(self, terminator: str) -> str:
        text, parts = self.text, []
        while self.offset < len(text):
            char = text[self.offset]
            if char not in SPECIAL_CHARACTERS:
                parts.append(char)
                self.offset += 1
            elif char == "'":
                self.offset += 1
                end = self._find_next("'")
                parts.append(text[self.offset : end])
                self.offset = end + 1
            elif text.startswith("$'", self.offset):
                start = self.offset = self.offset + 2
                while self.offset < len(text) and text[self.offset] != "'":
                    self.offset += 1 + (text[self.offset] == "\\")
                parts.append(text[start : self.offset])
                self.offset += 1
            elif text.startswith(PROCESS_SUBSTITUTIONS, self.offset):
                self.offset += 2
                self._parse_substitution(")")
                parts.append(PIPE_PATH)
            elif char == '"':
                self.offset += 1
                parts.append(self._parse_expandable_text('"'))
            elif char in "\\`$" and char != terminator:
                parts.append(self._parse_escape_or_expansion())
            else:
                break
        return "".join(parts)

    def _parse_expandable_text(self, terminator: str) -> str:
        """Parse text in which only backslashes and expansions are special."""
        parts = []
        while self.offset < len(self.text) and (char := self.text[self.offset]) != terminator:
            # A backslash is literal before any other character, as in "C:\src".
            is_escape = char == "\\" and self.text.startswith(QUOTED_ESCAPES, self.offset + 1)
            if is_escape or char in "`$":
                parts.append(self._parse_escape_or_expansion())
            else:
                parts.append(char)
                self.offset += 1
        self.offset += 1
        return "".join(parts)

    def _parse_escape_or_expansion(self) -> str:
        pair = self.text[self.offset : self.offset + 2]
        if pair[0] == "\\":
            self.offset += 2
            return pair[-1].strip("\n")
        if pair == "$(" and self._parse_arithmetic(self.offset + 1):
            return "$()"
        if pair == "${":
            expression = self.text[self.offset + 2 : self._find_next("}")]
            if not SPECIAL_CHARACTERS.isdisjoint(expression):
                self._add_unknown_command()
        self.offset += 2 if pair in ("$(", "$$") else 1
        if pair == "$(" or pair[0] == "`":
            start = self.offset
            self._parse_substitution(")" if pair == "$(" else "`")
            return SUBSTITUTED_PATHS.get(self.text[start : self.offset - 1], "$()")
        return "$"
