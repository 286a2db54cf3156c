"""The directories that `sync` creates: a copy of a skill, or links to its files plus a SKILL.md.

Each has a marker file with the fingerprints of its contents, so that `sync` can detect edits.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from skillc.base.gitignore import find_ignored_paths
from skillc.sources import MANIFEST_NAMES
from skillrt.base.errors import SkillError

from ..base.files import create_link, read_link_target, resolve_path
from ..operations.skill_paths import SOURCE_LINK

MARKER_FILE = ".skillc-sync.json"
MARKER_FORMAT = 1
ENTRY_FILE = "SKILL.md"
EXCLUDED_NAMES = {"__pycache__", ".DS_Store", MARKER_FILE}

# A file's text, a file to copy, or the target of a link.
type Content = bytes | Path | str
type DirectoryPlan = dict[str, Content]


class SkillSource(NamedTuple):
    """A skill to install. `entry` is the SKILL.md to add, or None if `directory` has it."""

    name: str
    directory: Path
    entry: bytes | None


class Marker(NamedTuple):
    source: Path
    files: dict[str, str]


def _walk_files(directory: Path, prefix: str = "") -> Iterator[tuple[str, Path]]:
    for path in sorted(directory.iterdir()):
        if path.name in EXCLUDED_NAMES:
            continue
        if path.is_dir() and not read_link_target(path):
            yield from _walk_files(path, f"{prefix}{path.name}/")
        else:
            yield prefix + path.name, path


def _list_visible_paths(source: SkillSource) -> list[Path]:
    """Return the top-level paths to install. Hidden ones may hold repositories or secrets."""
    skipped = {*EXCLUDED_NAMES, *([ENTRY_FILE, ENTRY_FILE.lower()] if source.entry else [])}
    return [
        path
        for path in sorted(source.directory.iterdir())
        if path.name[0] != "." and path.name not in skipped
    ]


def plan_entry_directory(source: SkillSource, source_link: str) -> DirectoryPlan:
    """Plan a directory of links to `source`. `source_link` is the path from it to the source."""
    links: DirectoryPlan = {
        path.name: os.path.join(source_link, path.name) for path in _list_visible_paths(source)
    }
    return {**links, SOURCE_LINK: source_link, ENTRY_FILE: source.entry or b""}


def plan_copy(source: SkillSource) -> DirectoryPlan:
    """Plan a copy of `source` without the files that git ignores, which may be private."""
    plan: DirectoryPlan = {ENTRY_FILE: source.entry} if source.entry else {}
    # `skill.json` is the manifest of a built package.
    ignored = find_ignored_paths(source.directory, (*MANIFEST_NAMES, "skill.json"))
    for child in _list_visible_paths(source):
        is_directory = child.is_dir() and not read_link_target(child)
        files = _walk_files(child, f"{child.name}/") if is_directory else [(child.name, child)]
        for name, path in files:
            if ignored.find_entry(name):
                continue
            target = resolve_path(path)
            if not target.is_relative_to(source.directory):
                plan[name] = str(target)  # A file outside the skill stays a link.
            elif ignored.find_entry(target.relative_to(source.directory).as_posix()):
                continue
            elif target.is_file():
                plan[name] = target
            elif target.is_dir():
                plan[name] = os.path.relpath(target, path.parent)
    return plan


def _compute_fingerprint(content: Content) -> str:
    if isinstance(content, str):
        return f"-> {content}"
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with open(content, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _compute_fingerprints(plan: DirectoryPlan) -> dict[str, str]:
    return {name: _compute_fingerprint(content) for name, content in plan.items()}


def _scan_directory(directory: Path) -> dict[str, str]:
    files = _walk_files(directory)
    return _compute_fingerprints(
        {name: os.readlink(path) if read_link_target(path) else path for name, path in files}
    )


def build_directory(directory: Path, source: SkillSource, plan: DirectoryPlan) -> None:
    for name, content in plan.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        elif isinstance(content, Path):
            shutil.copy(content, path)
        else:
            create_link(path, content)
    # An entry may be committed, so it records the same relative path as its link.
    source_path = str(plan.get(SOURCE_LINK, source.directory))
    marker = {"format": MARKER_FORMAT, "source": source_path, "files": _scan_directory(directory)}
    (directory / MARKER_FILE).write_text(json.dumps(marker, indent=1), encoding="utf-8")


def read_marker(directory: Path) -> Marker | None:
    """Return the marker of `directory`, or None if `sync` did not create the directory."""
    try:
        marker = json.loads((directory / MARKER_FILE).read_bytes())
        if marker["format"] != MARKER_FORMAT:
            raise SkillError(f"{directory} was made by a newer skillc", "upgrade skillc")
        source = read_link_target(directory / SOURCE_LINK) or Path(marker["source"])
        return None if read_link_target(directory) else Marker(source, {**marker["files"]})
    except OSError, ValueError, KeyError, TypeError:
        return None


def find_changed_file(directory: Path, marker: Marker) -> str | None:
    """Return a file in `directory` that was added or edited since `marker` was written."""
    files = _scan_directory(directory).items()
    return next((name for name, digest in files if marker.files.get(name) != digest), None)


def matches_plan(directory: Path, plan: DirectoryPlan) -> bool:
    return _scan_directory(directory) == _compute_fingerprints(plan)
