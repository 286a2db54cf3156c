"""Asks git which files of a skill's directory it ignores."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from skillrt.base.errors import SkillError

# A git hook sets these for the repository that runs it, which need not be the skill's.
REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


@dataclass(frozen=True)
class IgnoredPaths:
    """`entries` are relative paths; a directory ends in `/`. `inputs` are the files that decide."""

    entries: frozenset[str] = frozenset()
    inputs: tuple[Path, ...] = ()

    def find_entry(self, path: str) -> str | None:
        """Return the entry that is `path` or one of its parent directories."""
        if not self.entries:
            return None
        parents = (path[: index + 1] for index, char in enumerate(path) if char == "/")
        return next((each for each in ("./", *parents, path) if each in self.entries), None)


def find_ignored_paths(directory: Path, manifest_names: tuple[str, ...]) -> IgnoredPaths:
    """Return the untracked paths in `directory`, a real path, that match git's ignore rules.

    A skill outside any repository, or whose manifest its repository ignores (an installed skill,
    for example), is treated as a repository of its own.
    """
    ancestors = [directory, *directory.parents]
    root = next((each for each in ancestors if _is_repository_root(each)), None)
    # uv builds source distributions below an empty `.git` file, which hides any repository above.
    if root and (root / ".git").is_file() and not (root / ".git").stat().st_size:
        root = None
    inputs = [each / ".gitignore" for each in ancestors[: ancestors.index(root or directory) + 1]]
    if root is None:
        inputs += [each / ".git/HEAD" for each in ancestors]
    else:
        manifests = [name for name in manifest_names if (directory / name).exists()]
        if not _run_git(root / ".git", root, directory, "check-ignore", *manifests):
            ignored = _list_ignored_paths(root / ".git", root, directory)
            return IgnoredPaths(ignored.entries, (*inputs, *ignored.inputs))
        inputs += [root / ".git/info/exclude", root / ".git/index"]
    if not any(directory.rglob(".gitignore")):
        return IgnoredPaths(inputs=tuple(inputs))
    with tempfile.TemporaryDirectory() as git_directory:
        _run_git(Path(git_directory), directory, directory, "init", "--template=")
        entries = _list_ignored_paths(Path(git_directory), directory, directory).entries
    return IgnoredPaths(entries, (*inputs, *_get_user_inputs()))


def is_git_installed() -> bool:
    return shutil.which("git") is not None


def _is_repository_root(directory: Path) -> bool:
    """`.git` is a file in a linked worktree or a submodule."""
    return (directory / ".git").is_file() or (directory / ".git/HEAD").is_file()


def _get_user_inputs() -> list[Path]:
    config_directory = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    return [Path.home() / ".gitconfig", config_directory / "config", config_directory / "ignore"]


def _list_ignored_paths(git_directory: Path, work_tree: Path, directory: Path) -> IgnoredPaths:
    def run_git(*arguments: str) -> str:
        return _run_git(git_directory, work_tree, directory, *arguments)

    options = ("-z", "-t", "--cached", "--others", "--ignored", "--exclude-standard", "--directory")
    # Each row is a tag, a space and a path. The tag `?` means untracked.
    rows = run_git("ls-files", *options).split("\0")[:-1]
    # The index changes often, and matters only if some path matches a rule.
    names = ["info/exclude", "config", *(["index"] if rows else [])]
    paths = run_git("rev-parse", *(word for name in names for word in ("--git-path", name)))
    paths += run_git("config", "--type=path", "--get", "core.excludesFile")
    inputs = [directory / line for line in paths.splitlines() if line]
    entries = frozenset(row[2:] for row in rows if row[0] == "?")
    return IgnoredPaths(entries, (*inputs, *_get_user_inputs()))


def _run_git(git_directory: Path, work_tree: Path, directory: Path, *arguments: str) -> str:
    # core.fsmonitor names a program, and compiling a skill must not run one from its repository.
    command = ["git", "-c", "core.fsmonitor=false", f"--git-dir={git_directory}"]
    command += [f"--work-tree={work_tree}", *arguments]
    environment = {k: v for k, v in os.environ.items() if k not in REPOSITORY_VARIABLES}
    problem = f"cannot tell which files in {directory} git ignores"
    try:
        process = subprocess.run(command, cwd=directory, env=environment, capture_output=True)
    except FileNotFoundError:
        raise SkillError(f"{problem}: git is not installed", "install git") from None
    # Status 1 is the answer "no", and a failure has status 128 or above.
    if process.returncode not in (0, 1):
        raise SkillError(f"{problem}: {process.stderr.decode(errors='replace').strip()}")
    return process.stdout.decode(errors="surrogateescape")
