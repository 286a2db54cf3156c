"""Writing a Claude Code plugin that has skills, skillc's hooks and its MCP server."""

import hashlib
import json
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from skillc.base.diagnostics import File, Span, create_error
from skillc.base.locking import lock_directory
from skillc.index.plugins import PLUGIN_MANIFEST
from skillc.sources import normalize_relative_path
from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject

from ..base.files import delete_path, resolve_path, write_file
from .jsonc import JsonDocument
from .settings import TextEdit, read_settings, set_hooks, set_server
from .skill_directories import SkillSource, plan_copy
from .sync import read_sources

# Lists the skills' files that a build wrote, which are the only ones that the next may replace.
RECORD_FILE = ".skillc-plugin.json"
HOOKS_FILE, SERVERS_FILE = "hooks/hooks.json", ".mcp.json"
# A plugin is installed on other machines, so it finds skillc through PATH.
LAUNCHER = ("skillc",)
OTHER_DIRECTORY_HELP = "give --plugin another directory"


@dataclass(frozen=True)
class PluginFile:
    content: bytes
    is_executable: bool = False


def build_plugin(locations: Sequence[str], directory: Path, check_only: bool) -> list[JsonObject]:
    """Make `directory` a plugin with the valid skills at `locations`, and return diagnostics.

    With `check_only`, write nothing and report each stale file.
    """
    sources, diagnostics = read_sources(locations)
    if diagnostics:
        return diagnostics
    for source in sources:
        if resolve_path(directory).is_relative_to(source.directory):
            raise SkillError(f"{directory} is inside the skill {source.name}", OTHER_DIRECTORY_HELP)
    skill_files = dict(file for source in sources for file in _iter_skill_files(source))
    if check_only:
        changes = _plan_changes(directory, sources, skill_files)
        message, help = "this is missing or out of date", "run `skillc build` without --check"
        spans = [Span(File(str(directory / name), ""), 0, 0) for name in changes]
        return [create_error("stale-output", span, message, help).as_json() for span in spans]
    directory.mkdir(parents=True, exist_ok=True)
    with lock_directory(directory):
        _apply_changes(directory, _plan_changes(directory, sources, skill_files))
    return []


def _iter_skill_files(source: SkillSource) -> Iterator[tuple[str, PluginFile]]:
    """Yield the files of `source` by path in the plugin. A link becomes a copy of its target."""
    plan = plan_copy(source)
    files = {name: content for name, content in plan.items() if not isinstance(content, str)}
    for name in (name for name in plan if name not in files):
        target = resolve_path(source.directory / name)
        if not target.is_relative_to(source.directory):
            message = f"{source.directory / name} is a link that leaves the skill's directory"
            raise SkillError(message, "copy the file into the directory")
        prefix = target.relative_to(source.directory).as_posix() + "/"
        linked = {path: content for path, content in files.items() if path.startswith(prefix)}
        files |= {f"{name}/{path.removeprefix(prefix)}": linked[path] for path in linked}
    for name, content in sorted(files.items()):
        file = _read_file(content) if isinstance(content, Path) else PluginFile(content)
        yield f"skills/{source.name}/{name}", file


def _read_file(path: Path) -> PluginFile:
    return PluginFile(path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))


def _read_record(directory: Path) -> list[str]:
    try:
        names = json.loads(read_settings(directory / RECORD_FILE) or '{"files": []}')["files"]
        return [name for name in names if normalize_relative_path(name) == name]
    except ValueError, KeyError, TypeError, AttributeError:
        help = "delete it and the skills that it lists, and build again"
        raise SkillError(f"{directory / RECORD_FILE} is damaged", help) from None


def _format_record(names: Sequence[str]) -> bytes:
    return json.dumps({"files": sorted(set(names))}, indent=1).encode() + b"\n"


def _update_manifest(text: str, directory: Path, skill_names: str, digest: str) -> str:
    """Add the keys that `text` lacks, and put `digest` in the version's build metadata.

    Claude Code caches a plugin by its version, so the version has to change with the content.
    """
    name = "-".join(re.findall("[a-z0-9]+", resolve_path(directory).name.lower())) or "skills"
    document = JsonDocument(text)
    for key, value in {"name": name, "description": f"Skills: {skill_names}"}.items():
        if document.get([key]) is None:
            document.set([key], value)
    version = str(document.get(["version"]) or "0.1.0").partition("+")[0]
    document.set(["version"], f"{version}+{digest}")
    return document.text


def _edit_file(path: Path, edit: TextEdit) -> PluginFile:
    """Return the settings file `path` with `edit` applied, which preserves the user's entries."""
    try:
        return PluginFile(edit(read_settings(path)).encode())
    except ValueError as error:
        raise SkillError(f"cannot update {path}: {error}") from None


def _plan_changes(
    directory: Path, sources: Sequence[SkillSource], skill_files: dict[str, PluginFile]
) -> dict[str, PluginFile | None]:
    """Return each file that differs from `directory`, or None for one to delete."""
    recorded = set(_read_record(directory))
    for name in (*skill_files, *recorded):
        path = directory / name
        if resolve_path(path) != resolve_path(directory) / name or (
            name not in recorded and os.path.lexists(path)
        ):
            message = f"{path} is in the way, and no build wrote it"
            raise SkillError(message, f"move it, or {OTHER_DIRECTORY_HELP}")
    set_plugin_hooks = partial(set_hooks, harness="claude", launcher=LAUNCHER)
    set_plugin_server = partial(
        set_server, path=directory / SERVERS_FILE, harness="claude", launcher=LAUNCHER
    )
    files = {
        **skill_files,
        HOOKS_FILE: _edit_file(directory / HOOKS_FILE, set_plugin_hooks),
        SERVERS_FILE: _edit_file(directory / SERVERS_FILE, set_plugin_server),
    }
    contents = sorted((name, file.content) for name, file in files.items())
    digest = hashlib.sha256(repr(contents).encode()).hexdigest()[:12]
    skill_names = ", ".join(source.name for source in sources)
    files[PLUGIN_MANIFEST] = _edit_file(
        directory / PLUGIN_MANIFEST,
        lambda text: _update_manifest(text, directory, skill_names, digest),
    )
    files[RECORD_FILE] = PluginFile(_format_record(list(skill_files)))
    changes: dict[str, PluginFile | None] = {
        name: None for name in sorted(recorded - files.keys()) if (directory / name).is_file()
    }
    for name, file in files.items():
        if not (directory / name).is_file() or _read_file(directory / name) != file:
            changes[name] = file
    return changes


def _apply_changes(directory: Path, changes: dict[str, PluginFile | None]) -> None:
    """Apply `changes`. New files are recorded first, so that a killed build can be repeated."""
    if RECORD_FILE in changes:
        names = [name for name in changes if name.startswith("skills/")]
        write_file(directory / RECORD_FILE, _format_record([*_read_record(directory), *names]))
    for name, file in changes.items():
        if file:
            write_file(directory / name, file.content, 0o755 if file.is_executable else 0o644)
            continue
        delete_path(directory / name)
        with suppress(OSError):  # It stops at the first directory that is not empty.
            os.removedirs((directory / name).parent)
