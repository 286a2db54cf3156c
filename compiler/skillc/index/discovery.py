"""Discovers the skills in directories. A file is parsed again only if its signature has changed."""

import os
from collections.abc import Mapping, Sequence

import skillrt.matching
from skillrt.base.file_signatures import FileSignature, FileSignatures, get_file_signature
from skillrt.base.json_types import JsonObject
from skillrt.matching.tables import Tables

from ..base.cache import read_cache, write_cache
from .walk import iter_skill_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from skillrt.matching.records import SkillRecord

    from .encoding import Analysis
    from .metadata import Problem

    class IndexedSkill(SkillRecord):
        """`path` is the skill's metadata file, and `command` its name as a slash command."""

        path: str
        command: str


# A file's signature, its record (None if it is not a skill), its analysis and its problems.
type ParsedFile = tuple[FileSignature, SkillRecord | None, Analysis, list[Problem]]


def _get_code_signatures() -> FileSignatures:
    """Return the signatures of the source files whose change invalidates the cache."""
    directories = (os.path.dirname(__file__), *skillrt.matching.__path__)
    paths = [
        os.path.join(directory, name)
        for directory in directories
        for name in os.listdir(directory)
        if name.endswith((".py", ".bin"))
    ]
    return {path: get_file_signature(path) for path in paths}


def _get_base_name(kind: str, path: str) -> str:
    name = os.path.basename(path).rpartition(".")[0] or os.path.basename(path)
    return name if kind == "command" else os.path.basename(os.path.dirname(path))


def _parse_file(kind: str, path: str, source: str, signature: FileSignature) -> ParsedFile:
    from .encoding import analyze_skill
    from .metadata import read_metadata

    fields, problems = read_metadata(path)
    if fields is None:
        return signature, None, ({}, b""), problems
    name = (kind == "reactive" and fields["name"]) or _get_base_name(kind, path)
    prose_path = os.path.join(os.path.dirname(path), "SKILL.md")
    if kind == "reactive" and not fields["description"] and os.path.isfile(prose_path):
        fields = {**(read_metadata(prose_path)[0] or fields), "name": name}
        signature = None  # The record depends on two files, so it is not cached.
    if kind == "command":  # The directory adds terms, as in security/check.md.
        group = _qualify_name(kind, source, "").replace(":", " ")
        fields["when_to_use"] = f"{fields['when_to_use']} {group}".strip()
    return signature, *analyze_skill(name, fields), problems


class Discovery:
    """The skills in `directories`.

    `skills` is sorted by unique name, and `analyses` is parallel to it. `files_read` counts the
    files that were new or changed. If it is 0, an equal `fingerprint` means equal skills.
    `plugin_names` has the plugin of each directory that belongs to one; it prefixes the commands.
    """

    def __init__(self, directories: Sequence[str], plugin_names: Mapping[str, str]) -> None:
        self._plugin_names = plugin_names
        self.diagnostics: list[JsonObject] = []
        self.files_read = 0
        self._roots = list(dict.fromkeys(map(os.path.abspath, directories)))
        self._parsed_files: dict[str, ParsedFile] = {}
        named: dict[str, IndexedSkill] = {}
        for root in self._roots:
            self._assign_names(self._scan(root), named)
        self.skills = [named[name] for name in sorted(named)]
        self.analyses = [self._parsed_files[skill["path"]][2] for skill in self.skills]
        self.fingerprint = [
            (skill["name"], skill["path"], self._parsed_files[skill["path"]][0])
            for skill in self.skills
        ]

    def report(self, severity: str, code: str, path: str, message: str, line: int = 1) -> None:
        position = {"file": path, "line": line, "column": 1}
        self.diagnostics.append(
            {"code": code, "severity": severity, **position, "message": message}
        )

    def _scan(self, root: str) -> list[IndexedSkill]:
        cached: dict[str, ParsedFile] = read_cache("index", root) or {}
        parsed_files: dict[str, ParsedFile] = {}
        skills: list[IndexedSkill] = []
        plugin = self._plugin_names.get(root)
        for kind, path, source in iter_skill_files(root, self.report):
            if plugin:
                is_root_skill = kind != "command" and "/" not in source
                source = f"{plugin}/{os.path.basename(root) + '/' if is_root_skill else ''}{source}"
            signature, parsed = get_file_signature(path), cached.get(path)
            if parsed is None or parsed[0] != signature:
                parsed = _parse_file(kind, path, source, signature)
                self.files_read += 1
            parsed_files[path] = parsed
            _, fields, _, problems = parsed
            for code, line, message in problems:
                self.report("warning", code, path, message, line)
            if fields is None:
                self.report("note", "skipped-file", path, "this is not a command: it has no prompt")
                continue
            if not fields["description"] and not problems:
                self.report("note", "no-description", path, "this is matched by its name alone")
            base_name = _get_base_name(kind, path)
            is_qualified = plugin or kind == "command"
            command = _qualify_name(kind, source, base_name) if is_qualified else base_name
            skill: IndexedSkill = {
                **fields,
                "source": source,
                "path": path,
                "kind": kind,
                "command": command,
            }
            skills.append({**skill, "name": command} if path.endswith(".toml") else skill)
        if parsed_files != cached:
            write_cache("index", root, _get_code_signatures(), parsed_files)
        self._parsed_files.update(parsed_files)
        return skills

    def _assign_names(self, skills: list[IndexedSkill], named: dict[str, IndexedSkill]) -> None:
        """Add `skills` to `named`. On a clash, the earlier root wins, then the shorter path."""
        skills.sort(key=lambda skill: (skill["kind"] == "command", skill["source"].count("/")))
        for skill in skills:
            first = named.setdefault(skill["name"], skill)
            if first is skill or _is_same_file(first["path"], skill["path"]):
                continue
            qualified_name = _qualify_name(skill["kind"], skill["source"], skill["name"])
            if first["command"] not in (first["name"], *named) and qualified_name == skill["name"]:
                named[first["command"]], named[qualified_name] = first, skill
                first["name"] = first["command"]
            elif qualified_name not in named:
                named[qualified_name], skill["name"] = skill, qualified_name
            else:
                is_duplicate = first["description"] == skill["description"]
                message = f'"{skill["name"]}" is already defined by {first["path"]}, which is used'
                self.report(
                    "note" if is_duplicate else "warning", "shadowed-skill", skill["path"], message
                )

    def encode(self, semantic: bool = False) -> bytes:
        """Return the encoded matching tables, with the sentence model's vectors if `semantic`."""
        key = repr((self._roots, semantic))
        cached: tuple[object, bytes] | None = read_cache("matching", key)
        if cached and cached[0] == self.fingerprint and not self.files_read:
            return cached[1]
        from .encoding import encode_tables

        model, vectors = "", b""
        if semantic:
            from .vectors import encode_skill_vectors

            model, vectors = encode_skill_vectors(self.skills, key)
        content = encode_tables(self.skills, self.analyses, model, vectors)
        write_cache("matching", key, _get_code_signatures(), (self.fingerprint, content))
        return content

    def tables(self, semantic: bool = False) -> Tables:
        return Tables(self.encode(semantic))


def _is_same_file(path: str, other_path: str) -> bool:
    return os.path.realpath(path) == os.path.realpath(other_path)


def _qualify_name(kind: str, source: str, name: str) -> str:
    """Prefix `name` with its directories below the last `commands`: `money:refund`."""
    directories = source.split("/")[: -1 if kind == "command" else -2]
    command_roots = [
        index + 1 for index, directory in enumerate(directories) if directory == "commands"
    ]
    groups = [
        directory
        for directory in directories[max(command_roots, default=0) :]
        if directory != "skills"
    ]
    return ":".join([*groups, name.rpartition(":")[2]])
