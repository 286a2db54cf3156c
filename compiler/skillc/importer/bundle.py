"""Lists the files that a prose skill brings along: scripts, references and assets."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from ..base.diagnostics import Diagnostic
from ..base.gitignore import IgnoredPaths, find_ignored_paths
from ..index.walk import SKIPPED_DIRECTORIES
from ..sources import MANIFEST_NAMES
from .model import Content, Link, Source, create_diagnostic
from .record import RECORD_FILE

_LINK_TARGET = re.compile(r"\]\(<?([^()\s#>]+)|^ {0,3}\[[^\]]+\]: +([^\s#]+)", re.MULTILINE)
_PARENT_PATH = re.compile(r"(?<![\w./])(?:\./)?((?:\.\./)+[\w.%-][\w./%-]*)")
_SECRETS_FILE = re.compile(r"\.env(?:\.local)?")


def list_bundled_files(
    source: Source, output_directory: Path, diagnostics: list[Diagnostic]
) -> dict[str, Content]:
    """Return the files to copy with `source`, by their path in the imported skill."""
    directory = source.path.parent
    paths = _iter_linked_files(source) if source.is_command else _walk(directory, output_directory)
    files: dict[str, Content] = {}
    for path in paths:
        name = path.relative_to(directory).as_posix()
        if name in (source.path.name, RECORD_FILE):
            continue
        if reason := _find_exclusion(path, source):
            message = f"this file is not copied, because {reason}"
            diagnostics.append(create_diagnostic("warning", "skipped-file", path, message))
        elif name in MANIFEST_NAMES:
            files[f"source.{name}"] = path
            message = f"this file is copied as source.{name}, because the manifest has its name"
            diagnostics.append(create_diagnostic("warning", "renamed-file", path, message))
        elif path.is_symlink() and path.resolve().is_relative_to(directory.resolve()):
            files[name] = Link(os.path.relpath(path.resolve(), path.parent.resolve()))
        else:
            files[name] = path
    return files


def _walk(directory: Path, output_directory: Path) -> Iterator[Path]:
    """Yield the files and links in `directory`, except repositories, caches and the output."""
    for parent, subdirectories, names in directory.walk():
        subdirectories[:] = sorted(
            name
            for name in subdirectories
            if name not in SKIPPED_DIRECTORIES
            and not (parent / name / RECORD_FILE).exists()
            and (parent / name).resolve() != output_directory.resolve()
        )
        yield from (parent / name for name in sorted(names) if name not in (".git", ".DS_Store"))


def _iter_linked_files(source: Source) -> Iterator[Path]:
    """Yield the files below a command's directory to which the command links."""
    targets = _LINK_TARGET.findall("\n".join(source.file.lines))
    for target in sorted({os.path.normpath(unquote(inline or other)) for inline, other in targets}):
        is_inside = not os.path.isabs(target) and not target.startswith("..")
        if is_inside and os.path.isfile(source.path.parent / target):
            yield source.path.parent / target


def _find_exclusion(path: Path, source: Source) -> str | None:
    """Return the reason not to copy `path`, or None. A copy must not publish a private file."""
    target, directory = Path(os.path.realpath(path)), source.path.parent.resolve()
    root = directory if target.is_relative_to(directory) else source.root.resolve()
    if not target.is_relative_to(root):
        return f"it is a link that leaves {source.root}"
    if not (target.is_file() or (target.is_dir() and root == directory)):
        return "it is neither a regular file nor a link within the skill"
    if _SECRETS_FILE.fullmatch(target.name):
        return "it may hold secrets"
    root = source.root.resolve() if target.is_relative_to(source.root.resolve()) else root
    if _find_ignored_paths(root).find_entry(target.relative_to(root).as_posix()):
        return "git ignores it"
    return None


@lru_cache(maxsize=1)
def _find_ignored_paths(root: Path) -> IgnoredPaths:
    # A source that is ignored as a whole, such as an installed skill, keeps only its own rules.
    return find_ignored_paths(root, (".",))


def clear_ignore_cache() -> None:
    _find_ignored_paths.cache_clear()


def find_outside_paths(source: Source, sibling_directories: frozenset[Path]) -> list[str]:
    """Return the `../` paths in `source` that exist, and that the imported skill cannot reach.

    `sibling_directories` are the skills that are imported beside it under their own names.
    """
    text = "\n".join(source.file.lines)
    paths = dict.fromkeys(_PARENT_PATH.findall(text)) if "../" in text else {}
    directory = source.path.parent
    return [
        path
        for path in (path.rstrip(".") for path in paths)
        if os.path.exists(directory / unquote(path))
        and Path(os.path.abspath(directory.joinpath(*path.split("/")[:2])))
        not in sibling_directories
    ]
