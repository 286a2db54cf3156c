"""Atomic changes to a user's files: a killed process leaves the old version or the new one."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

if sys.platform == "win32":
    import _winapi


def resolve_path(path: str | Path) -> Path:
    """Return the absolute `path` without symbolic links. A loop of links is not an error."""
    return Path(os.path.realpath(path))


def read_link_target(path: Path) -> Path | None:
    """Return the direct target of `path`, or None if it is not a symbolic link or a junction."""
    try:
        text = os.readlink(path)
    except OSError, ValueError:
        return None
    return Path(os.path.normpath(resolve_path(path.parent) / text.removeprefix("\\\\?\\")))


def create_link(path: Path, target: str) -> None:
    """Link `path` to `target`. Windows requires a privilege to link a file, so it gets a copy."""
    if sys.platform != "win32":
        os.symlink(target, path)
    elif os.path.isdir(target):
        _winapi.CreateJunction(target, str(path))
    else:
        shutil.copy2(path.parent / target, path)


def _get_temporary_directory(path: Path) -> Path:
    return path.with_name(f".{path.name}.skillc-draft")


def remove_temporary_files(path: Path) -> None:
    """Delete the temporary directory that a killed process left beside `path`."""
    if os.path.lexists(temporary_directory := _get_temporary_directory(path)):
        shutil.rmtree(temporary_directory)


def remove_temporary_files_in(directory: Path) -> None:
    for temporary_directory in directory.glob(_get_temporary_directory(Path("*")).name):
        shutil.rmtree(temporary_directory)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, whose file, link or directory then replaces `path`.

    If nothing is created there, `path` is deleted. The temporary path is nested one level deeper
    than `path`, so that no harness loads it as a skill.
    """
    remove_temporary_files(path)
    temporary_directory = _get_temporary_directory(path)
    temporary_directory.mkdir(mode=0o700, parents=True)
    temporary_path = temporary_directory / "new"
    try:
        yield temporary_path
        is_created = os.path.lexists(temporary_path)
        # One rename replaces only a file or a symbolic link with another.
        has_directory = any(
            each.is_dir() and not each.is_symlink() for each in (path, temporary_path)
        )
        if os.path.lexists(path) and (has_directory or not is_created):
            os.rename(path, temporary_directory / "old")
        if is_created:
            os.replace(temporary_path, path)
    finally:
        remove_temporary_files(path)


def delete_path(path: Path) -> None:
    """Delete the file, link or directory `path`, if it exists."""
    if path.is_symlink():
        remove_temporary_files(path)
        path.unlink()
        return
    with replacing(path):
        pass


def write_file(path: str | Path, content: bytes, mode: int | None = None) -> None:
    """Replace the file that `path` resolves to, keeping its owner and by default its mode."""
    path = resolve_path(path)
    old_stat = path.stat() if path.exists() else None
    with replacing(path) as temporary_path, open(temporary_path, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
        if old_stat and sys.platform != "win32" and os.geteuid() == 0:
            os.chown(temporary_path, old_stat.st_uid, old_stat.st_gid)
        if mode := mode or (old_stat and stat.S_IMODE(old_stat.st_mode)):
            os.chmod(temporary_path, mode)
