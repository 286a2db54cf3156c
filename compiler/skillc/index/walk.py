"""Finds the files in a directory tree that define skills, without reading them."""

import os
from collections.abc import Callable, Iterator

# Receives a severity, a code, a path and a message.
type Report = Callable[[str, str, str, str], None]

SKIPPED_DIRECTORIES = frozenset([".git", ".hg", ".skillc", ".venv", "node_modules", "__pycache__"])
# A skill's metadata is read from the first of these that its directory has.
MARKER_FILES = ("skill.yaml", "skill.yml", "skill.json", "skill.md")


def iter_skill_files(root: str, report: Report) -> Iterator[tuple[str, str, str]]:
    """Yield each skill's kind, its file's path, and that path relative to `root`."""
    if os.path.isfile(root):
        name = os.path.basename(root)
        yield _get_kind(name.lower()), root, name
        return
    visited: dict[tuple[int, int], str] = {}
    # Links are followed after all real directories, so that a skill is listed at its real path.
    directories: list[tuple[str, str, bool]] = [(root, "", False)]
    links: list[tuple[str, str, bool]] = []
    while directories or links:
        directory, prefix, in_skill = directories.pop() if directories else links.pop(0)
        try:
            status = os.stat(directory)
            first = visited.setdefault((status.st_dev, status.st_ino), directory)
            if first != directory:
                report(
                    "note", "skipped-file", directory, f"this leads to {first}, which is read once"
                )
                continue
            with os.scandir(directory) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            report("warning", "unreadable-file", directory, f"cannot read this: {error.strerror}")
            continue
        files, subdirectories = _partition_entries(entries, in_skill, report)
        markers = [
            m for m in MARKER_FILES if m in files and (m != "skill.json" or "table.py" in files)
        ]
        if markers and os.path.basename(directory) != "commands":
            in_skill = True
            yield _get_kind(markers[0]), files[markers[0]].path, prefix + files[markers[0]].name
        for entry in () if in_skill else entries:
            name = entry.name.lower()
            if name not in files:
                continue
            if name.endswith((".md", ".toml")) and name != "readme.md" and name[:2] != "._":
                yield "command", entry.path, prefix + entry.name
            elif name[0] != ".":
                report("note", "skipped-file", entry.path, "this is not a command or a skill")
        for entry in subdirectories:
            if not entry.is_symlink():
                continue
            if (directory + os.sep).startswith(
                os.path.realpath(entry.path).rstrip(os.sep) + os.sep
            ):
                report("note", "skipped-file", entry.path, "this link points to an ancestor")
            elif not in_skill:
                links.append((entry.path, f"{prefix}{entry.name}/", False))
        directories += [
            (entry.path, f"{prefix}{entry.name}/", in_skill)
            for entry in reversed(subdirectories)
            if not entry.is_symlink()
        ]


def _get_kind(name: str) -> str:
    return "skill" if name == "skill.md" else "reactive" if name in MARKER_FILES else "command"


def _partition_entries(
    entries: list[os.DirEntry[str]], suppress_warnings: bool, report: Report
) -> tuple[dict[str, os.DirEntry[str]], list[os.DirEntry[str]]]:
    """Return the files in `entries` by lower-case name, and the directories."""
    files, directories = {}, []
    for entry in entries:
        try:
            if entry.is_file():
                files[entry.name.lower()] = entry
                continue
            if entry.is_dir():
                directories += [] if entry.name in SKIPPED_DIRECTORIES else [entry]
                continue
        except OSError:
            pass  # a link that points to itself
        if not suppress_warnings:
            problem = "this link is broken" if entry.is_symlink() else "this is not a regular file"
            report("warning", "unreadable-file", entry.path, problem)
    return files, directories
