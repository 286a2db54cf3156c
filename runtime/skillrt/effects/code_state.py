"""Identifies a working tree's content by the git tree that `git add --all` would give it.

The user's index, refs and objects are only read. Git works on a copy of the index, hashes files
without storing them, and writes the tree objects to `.skillc/objects`.
"""

import os
import re
from contextlib import suppress

from ..base.json_types import JsonObject
from ..base.paths import STATE_DIRECTORY, create_state_directory, get_state_root
from ..base.worktrees import MAIN_TREE, find_worktree
from .git import GITLINK_MODE, Git, GitError

STATUS_OPTIONS = (
    *("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignore-submodules=none"),
)
# The number of fields before the path in each kind of entry that `git status` prints.
STATUS_FIELD_COUNTS = {"1": 8, "u": 10, "?": 1}
# In `git ls-files -v`, an entry with assume-unchanged or skip-worktree, which `git status` skips.
FLAGGED_ENTRY = re.compile(r"\0[a-zS] ([^\0]+)")


def open_tree_store(workspace: str) -> Git:
    """Return git for the checkout of `workspace`, with access to the recorded trees."""
    root = find_worktree(workspace).root
    directory = os.path.join(create_state_directory(get_state_root(workspace)), "objects")
    return _redirect_objects(root, os.path.abspath(directory))


def _redirect_objects(root: str, object_directory: str) -> Git:
    git = Git(root)
    # Quoted, because a colon would otherwise separate two directories.
    alternate = re.sub(r'["\\]', r"\\\g<0>", git.get_path("objects"))
    os.makedirs(object_directory, exist_ok=True)
    git.variables["GIT_OBJECT_DIRECTORY"] = object_directory
    git.variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = f'"{alternate}"'
    return git


def capture_code_state(workspace: str) -> JsonObject | None:
    """Return the `commit` and `tree` of the checkout of `workspace`, or None if git cannot read it.

    `commit` is None on an unborn branch.
    """
    try:
        commit, tree = _write_tree(open_tree_store(workspace))
    except GitError, OSError:
        return None
    return {"commit": commit, "tree": tree}


def _write_tree(git: Git) -> tuple[str | None, str]:
    """Return the id of HEAD, and that of a tree with the working tree's content."""
    object_directory = git.variables["GIT_OBJECT_DIRECTORY"]
    index_path = os.path.join(object_directory, f"index-{os.urandom(8).hex()}")
    try:
        _copy_index(git.get_path("index"), index_path)
        git = Git(git.root, {**git.variables, "GIT_INDEX_FILE": index_path})
        _clear_index_flags(git)
        commit, paths = _read_status(git)
        _update_index(git, paths)
        return commit, git.run("write-tree", "--missing-ok").strip()
    finally:
        with suppress(FileNotFoundError):
            os.unlink(index_path)


def _copy_index(source_path: str, target_path: str) -> None:
    with suppress(FileNotFoundError), open(source_path, "rb") as source:
        with open(target_path, "wb") as target:
            target.write(source.read())
        # Git distrusts the cached status of a file that is as new as the index.
        status = os.fstat(source.fileno())
        os.utime(target_path, ns=(status.st_atime_ns, status.st_mtime_ns))


def _clear_index_flags(git: Git) -> None:
    """Make git examine every file that exists. Those outside a sparse checkout stay unchanged."""
    flagged = FLAGGED_ENTRY.findall("\0" + git.run("ls-files", "-z", "-v"))
    if paths := [path for path in flagged if os.path.lexists(os.path.join(git.root, path))]:
        for option in ("--no-assume-unchanged", "--no-skip-worktree"):
            git.run("update-index", option, "-z", "--stdin", stdin="\0".join(paths) + "\0")


def _read_status(git: Git) -> tuple[str | None, list[str]]:
    """Return the id of HEAD, and the paths whose content differs from the index."""
    commit, paths = None, []
    for entry in git.list_fields("status", *STATUS_OPTIONS):
        if entry.startswith("# branch.oid ") and not entry.endswith("(initial)"):
            commit = entry.rpartition(" ")[2]
        elif entry[0] in STATUS_FIELD_COUNTS and not (entry[0] == "1" and entry[3] == "."):
            path = entry.split(" ", STATUS_FIELD_COUNTS[entry[0]])[-1].removesuffix("/")
            if STATE_DIRECTORY not in path.split("/"):
                paths.append(path)
    return commit, paths


def _update_index(git: Git, paths: list[str]) -> None:
    file_paths, entries = [], []
    for path in paths:
        absolute_path = os.path.join(git.root, path)
        parent = os.path.dirname(absolute_path)
        if os.path.realpath(parent) != parent:
            # A link has replaced the file's directory, and git would refuse the path.
            entries.append(f"0 {git.find_object(f':0:{path}')}\t{path}\0")
        elif os.path.islink(absolute_path) or not os.path.exists(f"{absolute_path}/.git"):
            file_paths.append(f"{path}\0")
        elif gitlink := _identify_nested_checkout(git, absolute_path):
            entries.append(f"{GITLINK_MODE} {gitlink}\t{path}\0")
    if entries:
        git.run("update-index", "-z", "--index-info", stdin="".join(entries))
    if file_paths:
        options = ("--add", "--remove", "--replace", "--info-only", "-z", "--stdin")
        git.run("update-index", *options, stdin="".join(file_paths))


def _identify_nested_checkout(parent: Git, root: str) -> str | None:
    """Return the gitlink of the submodule at `root`, or None if that is a worktree of `parent`.

    With uncommitted changes, it is the id of the submodule's tree, which no commit can match.
    """
    worktree = find_worktree(root)
    is_sibling = worktree.common_directory == find_worktree(parent.root).common_directory
    if is_sibling and worktree.tree != MAIN_TREE:
        return None
    git = _redirect_objects(root, parent.variables["GIT_OBJECT_DIRECTORY"])
    commit, tree = _write_tree(git)
    return commit if commit and git.find_object(f"{commit}^{{tree}}") == tree else tree


def find_diff_base(workspace: str) -> str | None:
    """Return the id of HEAD, or of the empty tree on an unborn branch, or None without git."""
    git = Git(find_worktree(workspace).root)
    try:
        return git.find_object("HEAD") or git.run("hash-object", "-t", "tree", "--stdin").strip()
    except GitError:
        return None
