"""A store that is never written to disk, for the tests of programs that use runs."""

import os
import sqlite3
import weakref
from collections.abc import Callable
from threading import RLock

from .sqlite import SqliteStore
from .store import SCHEMA, STORE_FORMAT, Store


class MemoryStore:
    """Holds runs for as long as this object lives. Pass it to `open_run` as `store`."""

    def __init__(self) -> None:
        # The connections to one name share a database, which SQLite frees when the last closes.
        self._uri = f"file:/skillc-{os.urandom(8).hex()}?vfs=memdb"
        connection = sqlite3.connect(self._uri, uri=True, check_same_thread=False)
        self._action_locks: dict[str, RLock] = {}
        weakref.finalize(self, connection.close)
        schema = SCHEMA.format(integer=SqliteStore.integer_type)
        connection.executescript(f"{schema} PRAGMA user_version = {STORE_FORMAT};")

    def connect(self, workspace: str) -> Store:
        return _MemoryConnection(self._uri, workspace, self._action_locks)


class _MemoryConnection(SqliteStore):
    def __init__(self, uri: str, workspace: str, action_locks: dict[str, RLock]) -> None:
        Store.__init__(self, "in memory", workspace)
        self._connect(uri)
        self._action_locks = action_locks

    def lock_actions(self, run_id: str) -> Callable[[], None]:
        lock = self._action_locks.setdefault(run_id, RLock())
        lock.acquire()
        return lock.release

    @property
    def is_read_only(self) -> bool:
        return False

    def require_not_replaced(self) -> None:
        """There is no file to replace."""
