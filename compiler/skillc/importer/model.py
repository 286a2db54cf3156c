"""The values that the importer's modules exchange."""

from dataclasses import dataclass
from pathlib import Path

from ..base.diagnostics import Diagnostic, ParseError, create_file_span
from ..syntax.skill_file import SkillFile

MANIFEST_FILE = "skill.yaml"
ENTRY_FILE = "SKILL.md"
END_STATE = "DONE"


@dataclass(frozen=True, slots=True)
class Source:
    """A prose skill at `path`, to import as `name`.

    `root` is the argument under which it was found. A command file, unlike a SKILL.md, does not
    own the other files in its directory.
    """

    path: Path
    root: Path
    name: str
    file: SkillFile
    is_command: bool


@dataclass(frozen=True, slots=True)
class Passage:
    """The lines `start` up to `end` of a source, which describe one step.

    `phase` is the title of the enclosing step, if this is a sub-step.
    """

    title: str
    start: int
    end: int
    phase: str | None = None


@dataclass(frozen=True, slots=True)
class Step:
    """A state on the main path. `signal` leads to `next_state` if the command `gate` succeeds."""

    state: str
    signal: str
    next_state: str
    passage: Passage
    gate: str | None = None

    @property
    def name(self) -> str:
        return self.state.rpartition(".")[2]


@dataclass(frozen=True, slots=True)
class Suggestion:
    """A rule that line `line` of the source hints at. `yaml` is the manifest text to enforce it."""

    kind: str
    state: str
    line: int
    message: str
    yaml: str


@dataclass(frozen=True, slots=True)
class Link:
    """A symbolic link to `target`, a relative path inside the skill."""

    target: str


# A generated file's text, a file to copy with its mode, or a link.
type Content = str | Path | Link


def create_diagnostic(
    severity: str, code: str, path: str | Path, message: str, help: str | None = None
) -> Diagnostic:
    """Return a diagnostic about the file at `path` as a whole."""
    return Diagnostic(code, severity, create_file_span(path), message, help)


def create_source_error(code: str, path: Path, message: str, help: str | None = None) -> ParseError:
    """Return the exception that stops the import of the source at `path`."""
    return ParseError(code, create_file_span(path), message, help)
