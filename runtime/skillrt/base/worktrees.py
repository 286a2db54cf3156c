"""Git worktrees, read from git's own files so that no command has to start `git`.

All worktrees of a repository share one state directory. See `docs/how-to/worktrees.md`.
"""

import os

STATE_DIRECTORY = ".skillc"
MAIN_TREE = ""


class Worktree:
    """The checkout that contains a directory. All paths are real paths.

    `root` is its top directory, and `shared_root` the directory that keeps its state.
    `tree` identifies it within its repository, and is `MAIN_TREE` unless it is a linked worktree.
    `common_directory` is the repository's git directory, or "" outside a repository.
    `is_broken` is true for a linked worktree whose repository cannot be found.
    """

    __slots__ = ("common_directory", "is_broken", "root", "shared_root", "tree")

    def __init__(self, root: str, common_directory: str = "") -> None:
        self.root = self.shared_root = root
        self.common_directory = common_directory
        self.tree = MAIN_TREE
        self.is_broken = False

    def to_shared_path(self, path: str) -> str:
        """Map `path`, which is inside `root`, to the same relative path under `shared_root`."""
        return _rebase(path, self.root, self.shared_root)

    def from_shared_path(self, shared_path: str) -> str | None:
        """The inverse of `to_shared_path`, or None if no directory here maps to `shared_path`."""
        path = _rebase(shared_path, self.shared_root, self.root)
        is_match = os.path.isdir(path) and get_shared_path(path) == shared_path
        return path if is_match else None

    def list_linked_roots(self) -> list[str]:
        """The top directories of the repository's linked worktrees that exist."""
        directory = os.path.join(self.common_directory, "worktrees")
        try:
            names = sorted(os.listdir(directory)) if self.common_directory else []
        except OSError:
            return []
        git_files = (_read_path(os.path.join(directory, name, "gitdir")) for name in names)
        return [os.path.dirname(path) for path in git_files if path and os.path.isfile(path)]


def _rebase(path: str, old_root: str, new_root: str) -> str:
    if old_root == new_root:
        return path
    return os.path.normpath(os.path.join(new_root, os.path.relpath(path, old_root)))


def _read_text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def _read_path(file_path: str, prefix: str = "") -> str | None:
    """The path in one of git's one-line files. A relative one starts at the file's directory."""
    text = _read_text(file_path).rstrip("\r\n")
    if not text or not text.startswith(prefix) or "\0" in text:
        return None
    return os.path.realpath(os.path.join(os.path.dirname(file_path), text.removeprefix(prefix)))


def _get_main_root(common_directory: str) -> str:
    """The main worktree, or the git directory itself if it does not record one (a bare clone)."""
    parent, name = os.path.split(common_directory)
    if name == ".git":
        return parent
    for line in _read_text(os.path.join(common_directory, "config")).splitlines():
        key, _, value = line.partition("=")
        if key.strip() == "worktree":  # core.worktree, which git sets for a submodule
            root = os.path.realpath(os.path.join(common_directory, value.strip().strip('"')))
            return root if os.path.isdir(root) else common_directory
    return common_directory


def find_worktree(directory: str) -> Worktree:
    """The nearest checkout at or above `directory`; outside any, one rooted at `directory`."""
    root = start = os.path.realpath(directory)
    while not os.path.exists(git_path := os.path.join(root, ".git")):
        root, name = os.path.split(root)
        if not name:
            return Worktree(start)
    if os.path.isdir(git_path):
        return Worktree(root, git_path)
    git_directory = _read_path(git_path, "gitdir: ")
    if git_directory is None or not os.path.isdir(git_directory):
        worktree = Worktree(root)
        worktree.is_broken = os.path.basename(os.path.dirname(git_directory or "")) == "worktrees"
        return worktree
    link_path = os.path.join(git_directory, "commondir")
    common_directory = _read_path(link_path)
    worktree = Worktree(root, common_directory or git_directory)
    worktree.shared_root = _get_main_root(worktree.common_directory)
    if common_directory:
        # Git reuses a removed worktree's name. It writes this file once, on `worktree add`.
        worktree.tree = f"{os.path.basename(git_directory)}@{os.stat(link_path).st_mtime_ns}"
    if worktree.shared_root != worktree.common_directory:
        _follow_superproject(worktree)
    return worktree


def _follow_superproject(submodule: Worktree) -> None:
    """A submodule inside a linked worktree is deleted with it, so its state is kept elsewhere."""
    superproject = find_worktree(os.path.dirname(submodule.shared_root))
    if superproject.tree == MAIN_TREE or os.path.basename(submodule.common_directory) == ".git":
        return
    relative_path = os.path.relpath(submodule.shared_root, superproject.root)
    main_checkout = os.path.join(superproject.shared_root, relative_path)
    # Git refuses to initialize a submodule whose directory is not empty.
    fallback = os.path.join(superproject.shared_root, STATE_DIRECTORY, "submodules", relative_path)
    is_initialized = os.path.exists(os.path.join(main_checkout, ".git"))
    use_main_checkout = is_initialized and not os.path.isdir(fallback)
    submodule.shared_root = main_checkout if use_main_checkout else fallback
    submodule.tree = submodule.tree or superproject.tree


def get_shared_path(path: str) -> str:
    """The one path that stands for `path` in every worktree of its repository."""
    return find_worktree(path).to_shared_path(os.path.realpath(path))


def get_tree_name(tree: str) -> str | None:
    """Git's name for a linked worktree; None for `MAIN_TREE`."""
    return tree.rpartition("@")[0] or None


def describe_tree(tree: str) -> str:
    return f"the worktree {get_tree_name(tree)}" if tree else "the main checkout"
