"""Compares a package's files with its directory, and replaces the directory atomically."""

import ctypes
import errno
import json
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from skillrt.base.errors import SkillError

from ..sources import MANIFEST_NAMES, is_executable, normalize_relative_path

STAGING_PREFIX = ".skillc-draft-"
AT_FDCWD = -100
# RENAME_EXCHANGE on Linux, RENAME_SWAP on macOS.
EXCHANGE_FLAG = 2
OTHER_OUTPUT_HELP = "build into another directory with --out"


@dataclass(frozen=True)
class PackageUpdate:
    """The files to write and to delete, by path relative to the package's `directory`."""

    directory: Path
    writes: dict[str, bytes]
    deletions: list[str]


def plan_update(directory: Path, files: Mapping[str, bytes]) -> PackageUpdate:
    """Compare `directory` with `files`. Raise if that would replace a file that no build wrote."""
    if any((directory / name).exists() for name in MANIFEST_NAMES):
        raise SkillError(f"{directory} is a skill's source directory", OTHER_OUTPUT_HELP)
    if not os.path.lexists(directory):
        return PackageUpdate(directory, dict(files), [])
    generated = _list_generated_files(directory)
    writes = {name: data for name, data in files.items() if read_file(directory / name) != data}
    for name in writes:
        path = directory / name
        if (name not in generated and os.path.lexists(path)) or not _contains(directory, path):
            raise SkillError(
                f"{path} is in the way, and no build wrote it", f"move it, or {OTHER_OUTPUT_HELP}"
            )
    deletions = [name for name in generated if name not in files and (directory / name).is_file()]
    return PackageUpdate(directory, writes, deletions)


def apply_updates(output_directory: Path, updates: Sequence[PackageUpdate]) -> None:
    """Stage every package, then swap each in. The caller holds the lock on `output_directory`.

    A full disk therefore changes no package, and a killed process leaves each one old or new.
    """
    for abandoned in output_directory.glob(f"{STAGING_PREFIX}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with ExitStack() as cleanup:
        swaps = []
        for update in updates:
            if update.writes or update.deletions:
                # A rename cannot cross file systems, and the package may be a symbolic link.
                target = update.directory.resolve()
                staging_directory = target.with_name(f"{STAGING_PREFIX}{os.urandom(6).hex()}")
                cleanup.callback(shutil.rmtree, staging_directory, ignore_errors=True)
                swaps.append((_stage_package(update, staging_directory), target))
        for staged, target in swaps:
            replace_directory(staged, target)


def _stage_package(update: PackageUpdate, staging_directory: Path) -> Path:
    """Return a copy of the package, including the user's own files, with `update` applied."""
    staging_directory.mkdir()
    # What a killed build leaves behind must not be committed.
    (staging_directory / ".gitignore").write_bytes(b"*\n")
    staged = staging_directory / "package"
    if update.directory.exists():
        # Bytecode is validated by size and whole seconds, so it could outlive its source.
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(update.directory, staged, symlinks=True, ignore=ignore)
        for name in (*update.deletions, *update.writes):
            (staged / name).unlink(missing_ok=True)
    write_files(staged, update.writes)
    return staged


def write_files(directory: Path, files: Mapping[str, bytes]) -> None:
    """Write `files`, by relative path, into `directory`. Scripts and programs become executable."""
    for parent in {name.rpartition("/")[0] for name in files}:
        (directory / parent).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (directory / name).write_bytes(content)
        if is_executable(content):
            (directory / name).chmod(0o755)


def replace_directory(source: Path, target: Path) -> None:
    """Move `source` to `target`. A previous `target` is left in the parent of `source`."""
    if not target.exists():
        source.rename(target)
    elif not _exchange_paths(source, target):
        target.rename(source.with_name("previous"))
        source.rename(target)


def _exchange_paths(first: Path, second: Path) -> bool:
    """Swap two paths in one system call. False if the system or file system has no such call."""
    if sys.platform == "win32":
        return False
    libc = ctypes.CDLL(None, use_errno=True)
    if hasattr(libc, "renameat2"):
        status = libc.renameat2(AT_FDCWD, bytes(first), AT_FDCWD, bytes(second), EXCHANGE_FLAG)
    elif hasattr(libc, "renamex_np"):
        status = libc.renamex_np(bytes(first), bytes(second), EXCHANGE_FLAG)
    else:
        return False
    code = ctypes.get_errno()
    if status != 0 and code not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
        raise OSError(code, os.strerror(code), str(second))
    return bool(status == 0)


def read_file(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _contains(directory: Path, path: Path) -> bool:
    return path.resolve().is_relative_to(directory.resolve())


def _list_generated_files(directory: Path) -> list[str]:
    """Return the files in the package `directory` that an earlier build wrote."""
    record = read_file(directory / "skill.json")
    try:
        names = [
            name
            for name in json.loads(record or "")["files"]
            if normalize_relative_path(name) == name
        ]
    except ValueError, KeyError, TypeError, AttributeError:
        # skill.json is missing or damaged, for example by a merge. Generated modules have a header.
        modules = [
            path.name
            for path in directory.glob("*.py")
            if path.read_bytes().startswith(b"# Generated by skillc")
        ]
        return [*modules, "skill.json", "SKILL.md", "py.typed"] if modules else []
    return [*(name for name in names if _contains(directory, directory / name)), "skill.json"]
