"""Temporary checkouts of commits, which leave the user's repository as it is."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from skillc.analysis.diff.files import WorkspaceSources
from skillc.base.diagnostics import format_suggestion
from skillrt.base.errors import SkillError
from skillrt.base.worktrees import find_worktree
from skillrt.effects.git import GITLINK_MODE, Git
from skillrt.effects.outputs import BYTECODE_PATH, get_workspace_prefix

from ..operations.skill_paths import MANIFEST_NAMES
from .trees import DIRECTORY_MODE, LINK_MODE, read_entries

DELETION_THREAD_COUNT = 16
# With `checkout.workers=0`, git writes files on every core.
GIT_SETTINGS = ("-c", "index.sparse=false", "-c", "checkout.workers=0")
SKILL_MARKERS = tuple(f"/{name}" for name in (*MANIFEST_NAMES, "SKILL.md"))


def open_repository(workspace: str) -> Git:
    """Return git for the checkout that contains `workspace`, or raise `SkillError`."""
    worktree = find_worktree(workspace)
    if not worktree.common_directory:
        raise SkillError(
            f"{workspace} is not in a git repository", "an attestation is about a git tree"
        )
    return Git(worktree.root)


class Checkout(WorkspaceSources):
    """A repository in `root` at `commit`, which borrows the objects of `source`.

    Writing every file takes long in a large repository, so it starts with only the skills, the
    symbolic links and the submodules. `read_content` adds a file, and `complete` all the others.
    """

    def __init__(self, source: Git, commit: str, root: str, prefix: str = "") -> None:
        self.root, self.workspace = root, os.path.normpath(os.path.join(root, prefix))
        super().__init__(self.workspace)
        self._commit = commit
        # The source's configuration supplies its filters, and a partial clone's missing objects.
        variables = {"GIT_INDEX_FILE": _create_repository(source, commit, root)}
        self._git = Git(source.root, variables | {"GIT_WORK_TREE": root})
        self._read_tree()
        self._submodules: list[Checkout] = []
        self._missing_paths: set[str] = set()
        self._bytecode_paths: list[str] = []
        paths = []
        entries = read_entries(source, commit)
        skills = tuple(
            path[: path.rfind("/") + 1] for path in entries if f"/{path}".endswith(SKILL_MARKERS)
        )
        for path, entry in entries.items():
            mode, object_id = entry.split()
            if mode == GITLINK_MODE:
                submodule = Git(os.path.join(source.root, path))
                self._add_submodule(submodule, object_id, path, path.startswith(skills))
            elif mode == DIRECTORY_MODE:
                continue
            elif BYTECODE_PATH.fullmatch(path):
                self._bytecode_paths.append(path)
            elif mode == LINK_MODE or path.startswith(skills) or path.endswith(".gitignore"):
                paths.append(path)
            else:
                self._missing_paths.add(path)
        self._add_files(paths)

    def _read_tree(self, *options: str) -> None:
        options += ("--reset", "--no-sparse-checkout", "--no-recurse-submodules")
        self._git.run(*GIT_SETTINGS, "read-tree", *options, self._commit)

    def _add_submodule(self, source: Git, commit: str, path: str, is_in_skill: bool) -> None:
        if os.path.exists(f"{source.root}/.git") and source.find_object(commit):
            self._submodules.append(Checkout(source, commit, os.path.join(self.root, path)))
            if is_in_skill:
                self._submodules[-1].complete()

    def _add_files(self, paths: list[str]) -> None:
        stdin = "".join(f"{path}\0" for path in paths)
        self._git.run(*GIT_SETTINGS, "checkout-index", "--index", "-z", "--stdin", stdin=stdin)
        self._missing_paths.difference_update(paths)

    def _require_file(self, real_path: str) -> None:
        if (path := Path(os.path.relpath(real_path, self.root)).as_posix()) in self._missing_paths:
            self._add_files([path])
        for submodule in self._submodules:
            submodule._require_file(real_path)

    def read_content(self, path: str) -> str | None:
        self._require_file(os.path.realpath(os.path.join(self.workspace, path)))
        return super().read_content(path)

    def complete(self) -> None:
        """Write the files that are still missing."""
        self._read_tree("-u")
        self._missing_paths.clear()
        for path in self._bytecode_paths:
            Path(self.root, path).unlink(missing_ok=True)  # It was not compared, so must not run.
        for submodule in self._submodules:
            submodule.complete()


def _create_repository(source: Git, commit: str, root: str) -> str:
    """Make `root` a repository without files whose HEAD is `commit`. Return its index's path."""
    os.makedirs(root, exist_ok=True)
    object_format = source.run("rev-parse", "--show-object-format").strip()
    Git(root).run("init", "--template=", f"--object-format={object_format}")
    directory = Path(root, ".git")
    (directory / "objects/info/alternates").write_bytes(os.fsencode(source.get_path("objects")))
    if os.path.exists(shallow_path := source.get_path("shallow")):
        shutil.copy(shallow_path, directory)
    Git(root).run("update-ref", "--no-deref", "HEAD", commit)
    return str(directory / "index")


class Checkouts(ExitStack):
    """The commits of the repository of `workspace`. Leaving the context deletes the checkouts."""

    def __init__(self, workspace: str) -> None:
        super().__init__()
        self.workspace = workspace
        self.git = open_repository(workspace)
        self.prefix = get_workspace_prefix(workspace, self.git.root)
        self._shared: dict[str, Checkout] = {}

    def resolve_commit(self, revision: str) -> str:
        """Return the id of the commit `revision`, or raise `SkillError`."""
        commit = revision.isprintable() and self.git.find_object(f"{revision}^{{commit}}")
        if commit:
            return commit
        refs = self.git.run("for-each-ref", "--format=%(refname:short)").split()
        # A new clone has only one local branch.
        remote_refs = [ref for ref in refs if ref.partition("/")[2] == revision]
        help = format_suggestion(revision, refs, "in a shallow clone, fetch it first")
        if remote_refs:
            help = f'did you mean "{remote_refs[0]}"?'
        raise SkillError(f'git has no commit "{revision}"', help)

    def has_uncommitted_changes(self) -> bool:
        return bool(self.git.run("--no-optional-locks", "status", "--porcelain"))

    def get_shared(self, commit: str) -> Checkout:
        """Return a checkout of `commit` that callers share and only read."""
        if commit not in self._shared:
            self._shared[commit] = self.enter_context(self.open_private(commit))
        return self._shared[commit]

    @contextmanager
    def open_private(self, commit: str) -> Iterator[Checkout]:
        """Yield a new checkout of `commit`, which the caller may edit, and then delete it."""
        with tempfile.TemporaryDirectory(prefix="skillc-", ignore_cleanup_errors=True) as parent:
            root = os.path.join(os.path.realpath(parent), os.path.basename(self.git.root))
            yield Checkout(self.git, commit, root, self.prefix)
            # Each deletion can wait for the disk, so threads take a fraction of the time.
            with ThreadPoolExecutor(DELETION_THREAD_COUNT) as executor:
                for directory, _, names in os.walk(parent):
                    executor.submit(_delete_files, directory, names)


def _delete_files(directory: str, names: list[str]) -> None:
    for name in names:
        os.unlink(os.path.join(directory, name))
