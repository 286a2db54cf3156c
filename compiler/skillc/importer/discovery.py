"""Finds and reads the prose skills that the arguments of an import name."""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from skillrt.base.errors import SkillError

from ..base.diagnostics import Diagnostic, ParseError
from ..index.walk import iter_skill_files
from ..syntax.skill_file import MAX_NAME_LENGTH, SkillFile, normalize_skill_name, parse_skill_file
from .model import ENTRY_FILE, Source, create_diagnostic, create_source_error
from .record import RECORD_FILE

MAX_SOURCE_BYTES = 2**20
COMMAND_DIRECTORIES = frozenset(["command", "commands", "prompts", "workflows"])
_PROJECT_DOCUMENT = re.compile(
    r"(?i)(readme|changelog|contributing|licen[cs]e|code_of_conduct|agents|claude|gemini)\b"
)


def find_sources(paths: Sequence[str], diagnostics: list[Diagnostic]) -> list[Source]:
    """Return the skills in `paths`, with distinct names. Problems are added to `diagnostics`."""
    sources: dict[str, Source] = {}
    for root in map(Path, paths):
        if not root.exists():
            raise SkillError(f"{root} does not exist", "name a SKILL.md, a command or a directory")
        for path in _list_files(root, diagnostics):
            try:
                _add_source(_read_source(path, root), sources, diagnostics)
            except ParseError as error:
                diagnostics.append(error.diagnostic)
    return list(sources.values())


def _list_files(root: Path, diagnostics: list[Diagnostic]) -> list[Path]:
    if root.is_file():
        if root.suffix.lower() in (".yaml", ".yml", ".json"):
            raise SkillError(f"{root} is not a prose skill", "name a Markdown or TOML file")
        return [root]

    def report(severity: str, code: str, path: str, message: str) -> None:
        if severity != "note":
            diagnostics.append(create_diagnostic(severity, code, path, message))

    skills: list[Path] = []
    documents: list[Path] = []
    for kind, name, _ in iter_skill_files(str(root), report):
        path = Path(name)
        if kind == "command":
            documents.append(path)
        else:
            skills += [path] if kind == "skill" else _find_prose_entry(path, diagnostics)
    commands = [path for path in documents if _is_command(path, root)]
    if not skills and not commands:
        # A directory of commands may have any name.
        commands = [path for path in documents if path.suffix.lower() == ".md"]
        commands = [path for path in commands if not _PROJECT_DOCUMENT.match(path.name)]
    return sorted(skills) + sorted(commands)


def _is_command(path: Path, root: Path) -> bool:
    """Whether `path` is a command, and not one of a library's other documents."""
    directories = (root.absolute().name, *path.relative_to(root).parts[:-1])
    return path.name.endswith(".prompt.md") or not COMMAND_DIRECTORIES.isdisjoint(directories)


def _find_prose_entry(manifest: Path, diagnostics: list[Diagnostic]) -> Iterator[Path]:
    """Yield the SKILL.md beside `manifest`, if `manifest` is another tool's and no statechart."""
    entry = manifest.with_name(ENTRY_FILE)
    if manifest.with_name(RECORD_FILE).exists() or not entry.is_file():
        return
    if b"initial_state" not in manifest.read_bytes():
        yield entry
    else:
        message = "this skill already has a statechart, so it is not imported"
        help = f"to import its prose anyway, name {entry}"
        diagnostics.append(create_diagnostic("warning", "skipped-file", manifest, message, help))


def _read_source(path: Path, root: Path) -> Source:
    try:
        if (size := path.stat().st_size) > MAX_SOURCE_BYTES:
            message = f"this file has {size:,} bytes; the limit is {MAX_SOURCE_BYTES:,}"
            raise create_source_error("limit", path, message)
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError
        file = _parse_toml_command(text) if path.suffix == ".toml" else parse_skill_file(text)
    except OSError as error:
        raise create_source_error(
            "unreadable-file", path, f"cannot read this: {error.strerror}"
        ) from None
    except UnicodeError:
        raise create_source_error(
            "encoding", path, "this file is not UTF-8 text", "save it as UTF-8"
        ) from None
    except ValueError as error:
        raise create_source_error("syntax", path, f"this is not a TOML command: {error}") from None
    is_command = path.name.lower() != ENTRY_FILE.lower()
    stem = path.stem.removesuffix(".prompt") if is_command else path.resolve().parent.name
    name = normalize_skill_name(file.name) or normalize_skill_name(stem) or "skill"
    return Source(path, root if root.is_dir() else root.parent, name, file, is_command)


def _parse_toml_command(text: str) -> SkillFile:
    """Parse a Gemini CLI command. Raise `ValueError` if `text` is not one."""
    command = tomllib.loads(text)
    if not isinstance(prompt := command.get("prompt"), str):
        raise ValueError('it has no "prompt"')
    # Blank lines stand for the text above the prompt, so that line numbers are the file's.
    offset = text.count("\n", 0, max(text.find(prompt.partition("\n")[0]), 0))
    description = " ".join(str(command.get("description", "")).split())
    return SkillFile("", description, "", [""] * offset + prompt.split("\n"), offset)


def _add_source(source: Source, sources: dict[str, Source], diagnostics: list[Diagnostic]) -> None:
    """Add `source` under an unused name, unless it is a file that was added already."""
    first = sources.get(source.name)
    if first is None:
        sources[source.name] = source
        return
    if os.path.samefile(first.path, source.path):
        return
    names = (f"{source.name[: MAX_NAME_LENGTH - 5].rstrip('-')}-{n}" for n in count(2))
    name = next(name for name in names if name not in sources)
    message = f"{first.path} is also named {source.name}, so this is imported as {name}"
    diagnostics.append(create_diagnostic("warning", "duplicate-name", source.path, message))
    sources[name] = replace(source, name=name)
