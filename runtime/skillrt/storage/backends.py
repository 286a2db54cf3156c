"""Finds and opens a workspace's store. Each backend is imported only when it is used."""

import os

from ..base.errors import SkillError
from ..base.paths import STATE_DIRECTORY, get_store_path
from ..base.worktrees import find_worktree
from .store import Store


def list_worktree_stores(workspace: str) -> dict[str, str]:
    """Map workspaces to the stores that version 0.1 made in them, apart from the shared store."""
    worktree = find_worktree(workspace)
    roots = {worktree.root, *worktree.list_linked_roots()} - {worktree.shared_root}
    if not roots:
        return {}
    relative_path = os.path.relpath(os.path.realpath(workspace), worktree.root)
    workspaces = (os.path.normpath(os.path.join(root, relative_path)) for root in sorted(roots))
    paths = {root: os.path.join(root, STATE_DIRECTORY, "runs.db") for root in workspaces}
    return {root: path for root, path in paths.items() if os.path.isfile(path)}


def store_exists(workspace: str, url: str | None = None) -> bool:
    """Whether there is a store to open, for readers, which must not create one.

    An inaccessible or partly deleted store counts, so that opening it reports the problem.
    """
    if url:
        return True
    path = get_store_path(workspace)
    is_absent = _is_absent(path) and _is_absent(f"{path}-wal")
    return not is_absent or bool(list_worktree_stores(workspace))


def _is_absent(path: str) -> bool:
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def open_store(workspace: str, url: str | None = None) -> Store:
    """Open the PostgreSQL database at `url` or, without one, the SQLite store of `workspace`."""
    if not url:
        from .sqlite import open_workspace_store

        store = open_workspace_store(workspace)
        if worktree_stores := list_worktree_stores(workspace):
            from .worktree_import import import_worktree_stores

            import_worktree_stores(store, worktree_stores)
        return store
    # Messages never quote the URL, since it may hold a password.
    if not url.startswith(("postgresql://", "postgres://")):
        raise SkillError(
            "the store's URL does not begin with postgresql://",
            "write postgresql://USER@HOST/DATABASE, or leave out --store and SKILLC_STORE",
        )
    try:
        from .postgres import PostgresStore
    except ImportError:
        raise SkillError(
            "keeping runs in PostgreSQL needs psycopg",
            "install skillc with its `postgres` extra, or run: pip install 'psycopg[binary]'",
        ) from None
    return PostgresStore(url, workspace)
