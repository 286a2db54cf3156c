"""Reads a skill's files from a directory or from stored text. No other module reads them."""

import json
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from skillrt.base.errors import SkillError
from skillrt.base.file_signatures import FileSignatures, get_file_signature
from skillrt.matching.tables import TABLES_FILE

from .base import limits
from .base.diagnostics import File, ParseError, Span, create_file_span
from .base.gitignore import IgnoredPaths, find_ignored_paths, is_git_installed

MANIFEST_NAMES = ("skill.yaml", "skill.yml")
SKIPPED_DIRECTORIES = ("node_modules", "__pycache__")
SCRIPT_SUFFIXES = (".js", ".cjs", ".mjs", ".py")


class Sources:
    """Files by path in the skill's directory. `used_files` holds those that were read.

    Bytes that are not UTF-8 are kept as surrogate escapes, so that a script's data survives.
    """

    def __init__(self, label: str, files: dict[str, str] | None = None) -> None:
        self.label = label
        self.files = files or {}
        self.used_files: dict[str, str] = {}
        self.signatures: FileSignatures = {}
        # The directory that scripts run from, if the files are on disk.
        self.directory: str | None = None

    def read_content(self, path: str) -> str | None:
        return self.files.get(path)

    def iter_paths(self) -> Iterator[str]:
        return iter(self.files)

    def list_directory(self, directory: str) -> list[str]:
        return [path for path in self.iter_paths() if posixpath.dirname(path) == directory]

    def list_used_directories(self) -> set[str]:
        """Return the real path of each directory above a source file that was read from disk."""
        return set()

    def check_script_references(self, scripts: Iterable[str]) -> None:
        """Raise a `ParseError` if one of `scripts` refers to a file that git ignores."""

    def read_verbatim(self, path: str) -> str | None:
        """Return the unmodified content of `path`, or None if it is missing."""
        content = self.read_content(path)
        if content is not None:
            self.used_files[path] = content
        return content

    def read(self, path: str) -> File | None:
        """Return the text file `path` with LF line endings and no byte order mark, if it exists."""
        content = self.read_content(path)
        if content is None:
            return None
        text = self.used_files[path] = re.sub("\r\n?", "\n", content.removeprefix("\ufeff"))
        file = File(os.path.join(self.label, path), text)
        try:
            text.encode()
        except UnicodeEncodeError as error:
            span = Span(File(file.name, text[: error.start]), error.start, error.start)
            raise ParseError(
                "encoding", span, "this file is not UTF-8", "save it as UTF-8"
            ) from None
        return file

    def read_manifest(self) -> File:
        manifests = [file for name in MANIFEST_NAMES if (file := self.read(name))]
        if len(manifests) != 1:
            problem = "both skill.yaml and skill.yml" if manifests else "no skill.yaml"
            raise SkillError(f"{self.label or '.'} has {problem}")
        return manifests[0]


class DirectorySources(Sources):
    def __init__(self, directory: str) -> None:
        super().__init__("" if directory == "." else directory)
        self.root = self.directory = os.path.abspath(directory)
        self.real_root = os.path.realpath(directory)

    def read_content(self, path: str) -> str | None:
        # File names are UTF-8 whatever the locale.
        absolute_path = os.path.join(self.root, os.fsdecode(path.encode(errors="surrogateescape")))
        signature = self.signatures[absolute_path] = get_file_signature(absolute_path)
        if signature is None or not os.path.isfile(absolute_path):
            return None
        file_span = create_file_span(os.path.join(self.label, path))
        real_path, prefix = os.path.realpath(absolute_path), os.path.join(self.real_root, "")
        if not real_path.startswith(prefix):
            message = "this file is a link that leaves the skill's directory"
            raise ParseError("unsafe-path", file_span, message, "copy the file into the directory")
        target = _to_portable_path(real_path.removeprefix(prefix))
        for directory in accumulate([self.root, *path.split("/")[:-1]], os.path.join):
            self._watch_ignore_file(directory)
        # Without git, a file that the skill names is read; only listing the files fails.
        if self._has_git and (self._is_ignored(path) or self._is_ignored(target)):
            raise self._create_ignored_error(path, "the skill needs this file")
        if signature[2] > limits.FILE_BYTES:
            message = f"this file has {signature[2]:,} bytes; the limit is {limits.FILE_BYTES:,}"
            raise ParseError("limit", file_span, message)
        with open(absolute_path, "rb") as file:
            return file.read().decode(errors="surrogateescape")

    def list_directory(self, directory: str) -> list[str]:
        absolute_path = os.path.join(self.root, directory)
        self.signatures[absolute_path] = get_file_signature(absolute_path)
        names = os.listdir(absolute_path) if os.path.isdir(absolute_path) else []
        return [f"{directory}/{_to_portable_path(name)}" for name in names]

    def iter_paths(self) -> Iterator[str]:
        return (path for path in self._walk() if not self._is_ignored(path))

    def list_used_directories(self) -> set[str]:
        parents = {
            Path(self.real_root, each) for each in set(map(posixpath.dirname, self.used_files))
        }
        return {str(each) for parent in parents for each in (parent, *parent.parents)}

    def check_script_references(self, scripts: Iterable[str]) -> None:
        """An ignored file would be absent from the package, and edits to it would go unnoticed."""
        code = "\n".join(
            self.used_files[path] for path in scripts if path.endswith(SCRIPT_SUFFIXES)
        )
        for path in filter(self._is_ignored, self._walk()) if code else ():
            if _is_referenced(path, self._ignored.find_entry(path) or path, code):
                raise self._create_ignored_error(path, "a guard script refers to this file")

    def _walk(self) -> Iterator[str]:
        """Yield every file that is not hidden, a dependency or a build's output."""
        for directory, subdirectories, names in os.walk(self.root):
            if ("skill.json" in names and "table.py" in names) or "pyvenv.cfg" in names:
                subdirectories.clear()  # a built package or a virtual environment
                continue
            self.signatures[directory] = get_file_signature(directory)
            self._watch_ignore_file(directory)
            subdirectories[:] = sorted(
                name
                for name in subdirectories
                if name[0] != "." and name not in SKIPPED_DIRECTORIES
            )
            for name in sorted(names):
                if not (name.startswith(".") or name.endswith(".whl") or name == TABLES_FILE):
                    yield _to_portable_path(
                        os.path.relpath(os.path.join(directory, name), self.root)
                    )

    @cached_property
    def _has_git(self) -> bool:
        return is_git_installed()

    @cached_property
    def _ignored(self) -> IgnoredPaths:
        ignored = find_ignored_paths(Path(self.real_root), MANIFEST_NAMES)
        self.signatures.update(
            {str(path): get_file_signature(str(path)) for path in ignored.inputs}
        )
        return ignored

    def _is_ignored(self, path: str) -> bool:
        return self._ignored.find_entry(path) is not None

    def _watch_ignore_file(self, directory: str) -> None:
        if (path := os.path.join(directory, ".gitignore")) not in self.signatures:
            self.signatures[path] = get_file_signature(path)

    def _create_ignored_error(self, path: str, reason: str) -> ParseError:
        span = create_file_span(os.path.join(self.label, path))
        help = "track it with `git add --force`; if it is private, move it out of the skill"
        return ParseError("ignored-file", span, f"{reason}, but git ignores it", help)


def _is_referenced(path: str, ignored_entry: str, code: str) -> bool:
    """Whether `code` names the file `path`, and the ignored directory that it is in, if any."""
    name = posixpath.basename(path)
    stem, suffix = posixpath.splitext(name)
    directory = posixpath.basename(ignored_entry[:-1]) if ignored_entry.endswith("/") else ""
    if suffix == ".log" or directory not in code:
        return False
    patterns = [rf"(?<![\w.-]){re.escape(name)}\b"]
    if suffix in SCRIPT_SUFFIXES:
        is_index = stem in ("index", "__init__")
        module = re.escape(posixpath.basename(posixpath.dirname(path)) if is_index else stem)
        patterns += [rf"(?m:^\s*(?:from|import)\b.*\b{module}\b)", rf"""/{module}["'`]"""]
    return re.search("|".join(patterns), code) is not None


def _to_portable_path(path: str) -> str:
    return os.fsencode(path).decode(errors="surrogateescape").replace(os.sep, "/")


def normalize_relative_path(path: str) -> str | None:
    """Return the normalized `path`, or None if it is absolute or leaves its base directory."""
    normalized = posixpath.normpath(path.replace("\\", "/"))
    is_outside = (
        normalized.startswith("/") or normalized.split("/")[0] == ".." or normalized[1:2] == ":"
    )
    return None if is_outside or "\0" in normalized else normalized


def is_executable(content: bytes) -> bool:
    """Whether a file is a script or a program. Stored sources keep no file mode."""
    return content.startswith((b"#!", b"\x7fELF"))


def read_built_sources(label: str, record: str | bytes) -> Sources:
    """Return the sources in `record`, the content of a built package's skill.json."""
    try:
        return Sources(label, dict(json.loads(record)["sources"]))
    except ValueError, KeyError, TypeError:
        raise SkillError(f"skill.json in {label} is damaged", "build the skill again") from None


def has_manifest(directory: str | Path) -> bool:
    return any(os.path.isfile(os.path.join(directory, name)) for name in MANIFEST_NAMES)


def open_sources(location: str) -> Sources:
    """Open `location`: a skill's directory, its manifest, or a built package."""
    directory = os.path.normpath(location)
    if os.path.isfile(directory) and os.path.basename(directory) in (*MANIFEST_NAMES, "skill.json"):
        directory = os.path.dirname(directory) or "."
    if has_manifest(directory):
        return DirectorySources(directory)
    record_path = os.path.abspath(os.path.join(directory, "skill.json"))
    if not os.path.isfile(record_path):
        raise SkillError(f"{location} is not a skill: it has no skill.yaml")
    signatures = {record_path: get_file_signature(record_path)}
    with open(record_path, "rb") as file:
        sources = read_built_sources(directory, file.read())
    sources.signatures = signatures
    sources.directory = os.path.join(os.path.dirname(record_path), "scripts")
    return sources
