"""The paths of skillc's files, the user's configuration, and atomic and private writes."""

import json
import os
import stat

from .errors import SkillError
from .json_types import JsonObject
from .worktrees import STATE_DIRECTORY as STATE_DIRECTORY
from .worktrees import find_worktree

POLICY_FILE = "skillc.policy.json"
SETTINGS = ("judge", "models", "script_timeout_ms")


def find_workspace(start: str = ".") -> str:
    """Return the nearest directory upward that holds `.skillc` or `.git`, else `start`.

    A linked worktree has no `.skillc` directories, so those of the main checkout count for it.
    """
    directory = start = os.path.abspath(start)
    worktree = None
    while not any(
        os.path.exists(os.path.join(directory, name)) for name in (STATE_DIRECTORY, ".git")
    ):
        worktree = worktree or find_worktree(directory)
        if worktree.shared_root != worktree.root:
            shared_path = worktree.to_shared_path(os.path.realpath(directory))
            if os.path.exists(os.path.join(shared_path, STATE_DIRECTORY)):
                break
        directory, name = os.path.split(directory)
        if not name:
            return start
    return directory


def get_state_root(workspace: str) -> str:
    """Return the directory whose `.skillc` holds the runs of `workspace`, in every worktree."""
    worktree = find_worktree(workspace)
    if worktree.is_broken:
        raise SkillError(
            f"the repository of the git worktree {worktree.root} cannot be found",
            "its runs are kept there. Run `git worktree repair` in the main checkout",
        )
    if worktree.shared_root == worktree.root:
        return workspace
    return worktree.to_shared_path(os.path.realpath(workspace))


def create_state_directory(workspace: str) -> str:
    """Create `workspace`'s `.skillc` directory, which is private and ignores itself in git."""
    directory = os.path.join(workspace, STATE_DIRECTORY)
    make_private_directory(directory)
    ignore_path = os.path.join(directory, ".gitignore")
    if not os.path.exists(ignore_path):
        write_atomically(ignore_path, b"*\n")
    return directory


def make_private_directory(directory: str) -> None:
    os.makedirs(directory, exist_ok=True)
    restrict_access(directory)


def restrict_access(directory: str, *file_paths: str) -> None:
    """Remove other users' permissions from `directory` and from those `file_paths` that exist.

    The group keeps its permissions if `directory` is setgid, which is how a directory is shared.
    """
    mask = stat.S_IRWXO | (0 if os.stat(directory).st_mode & stat.S_ISGID else stat.S_IRWXG)
    for path in (directory, *file_paths):
        try:
            mode = stat.S_IMODE(os.stat(path).st_mode)
            if mode & mask:
                os.chmod(path, mode & ~mask)
        except OSError:
            continue  # Absent, another user's, or on a read-only file system.


def write_private_file(path: str, content: bytes) -> None:
    """As `write_atomically`, for a file in one of skillc's own directories."""
    directory = os.path.dirname(path)
    make_private_directory(directory)
    write_atomically(path, content)
    restrict_access(directory, path)


def get_store_url(url: str | None = None) -> str | None:
    """Return `url` or `SKILLC_STORE`. None stands for the workspace's own store."""
    return url or os.environ.get("SKILLC_STORE") or None


def get_cache_path(*names: str) -> str:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(base, "skillc", *names)


def get_data_path(*names: str) -> str:
    base = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return os.path.join(base, "skillc", *names)


def get_config_path() -> str:
    base = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.join(base, "skillc", "config.json")


def read_config() -> JsonObject:
    """Return the user's configuration. No file of a workspace can change it."""
    path = get_config_path()
    try:
        with open(path, "rb") as file:
            config = json.loads(file.read())
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise SkillError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(config, dict):
        raise SkillError(f"{path} must hold a JSON object")
    for key in config.keys() - SETTINGS:
        raise SkillError(f'"{key}" in {path} is not a setting', "they are " + ", ".join(SETTINGS))
    return config


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace the file `path`, creating its directory. Readers never see a partial file."""
    directory, name = os.path.split(os.path.abspath(path))
    os.makedirs(directory, exist_ok=True)
    temporary_path = os.path.join(directory, f".{name[:60]}.{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary_path, "wb") as file:
            file.write(content)
        os.replace(temporary_path, path)
    except BaseException:
        if os.path.exists(temporary_path):
            os.unlink(temporary_path)
        raise


def is_inside(path: str | os.PathLike[str], directory: str | os.PathLike[str]) -> bool:
    """Whether `path` is `directory` or is below it, once symbolic links in both are resolved."""
    prefix = os.path.join(os.path.realpath(directory), "")
    return os.path.join(os.path.realpath(path), "").startswith(prefix)


def get_store_path(workspace: str) -> str:
    """Return the SQLite store of `workspace`, which all worktrees of a repository share."""
    return os.path.join(get_state_root(workspace), STATE_DIRECTORY, "runs.db")
