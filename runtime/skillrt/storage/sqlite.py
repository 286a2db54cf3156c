"""A workspace's own store: one SQLite file, in WAL mode, synced at every commit."""

import os
import sqlite3
import time
from collections.abc import Callable, Sequence

from ..base.errors import SkillError
from ..base.json_types import JsonValue
from ..base.paths import create_state_directory, get_state_root, get_store_path, restrict_access
from .store import SCHEMA, STORE_FORMAT, Store

BUSY_TIMEOUT_SECONDS = 60
# SQLite's busy handler backs off to ten attempts a second, too few to find a gap between another
# writer's commits. So it waits only this long, and the statement is retried.
BUSY_POLL_SECONDS = 0.003
# The write-ahead log has a header, then pages, each after a header that begins with its number.
WAL_HEADER_BYTES, FRAME_HEADER_BYTES = 32, 24
# The page that holds this byte is kept for locks, and never written.
LOCK_BYTE_OFFSET = 2**30
INSERT_STEP = "INSERT INTO skillc_steps VALUES (?, ?, ?, ?)"
INSERT_KEYLESS_STEP = "INSERT INTO skillc_steps VALUES (?, NULL, ?, ?)"
DISK_FULL_HELP = "free some space on its disk, and try again"
PERMISSION_HELP = "make the file and its directory writable, and try again"
HELP_BY_ERROR_CODE = {
    sqlite3.SQLITE_FULL: DISK_FULL_HELP,
    sqlite3.SQLITE_IOERR: f"if the disk is full, {DISK_FULL_HELP}",
    sqlite3.SQLITE_READONLY: PERMISSION_HELP,
    sqlite3.SQLITE_CANTOPEN: PERMISSION_HELP,
    sqlite3.SQLITE_BUSY: f"another program has held it for {BUSY_TIMEOUT_SECONDS} s; close it",
}


class SqliteStore(Store):
    bytes_cast = "CAST({} AS BLOB)"
    integer_type = "INTEGER"

    def __init__(self, path: str, workspace: str) -> None:
        super().__init__(path, workspace)
        self._path = os.fsencode(path)
        status = os.stat(path)
        self._inode = status.st_ino
        # SQLite would take an empty file for a new database, and delete the log beside it.
        if status.st_size == 0:
            raise self.create_corruption_error("the file is empty")
        self._connect(_get_immutable_uri(path))
        try:
            self.require_format(self.query("PRAGMA user_version")[0][0])
            self._require_not_truncated()
            self.query("PRAGMA synchronous = FULL")
            # On macOS, fsync leaves data in the drive's cache. Other systems ignore this.
            self.query("PRAGMA fullfsync = ON")
        except BaseException:
            self.close()
            raise

    def _connect(self, uri: str | None) -> None:
        """Open `uri` or, if that is None, the file `self.name`."""
        try:
            self.connection = sqlite3.connect(
                uri or self.name,
                timeout=BUSY_POLL_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                uri=uri is not None,
            )
        except sqlite3.Error as error:
            raise self._convert_error(error) from None
        self._cursor = self.connection.cursor()

    def _require_not_truncated(self) -> None:
        """Raise if the file's end is missing, which SQLite would read as zeros."""
        page_count = self._query_value("PRAGMA page_count")
        page_size = self._query_value("PRAGMA page_size")
        first_absent_page = os.path.getsize(self.name) // page_size + 1
        if first_absent_page > page_count or first_absent_page == LOCK_BYTE_OFFSET // page_size + 1:
            return
        # Measured again, since another process may have moved that page from the log to the file.
        if (
            not _is_page_in_wal(self.name, first_absent_page, page_size)
            and os.path.getsize(self.name) < first_absent_page * page_size
        ):
            raise self.create_corruption_error("the end of the file is missing")

    def require_not_replaced(self) -> None:
        # No other file can be given the inode of one that we hold open.
        try:
            if os.stat(self._path).st_ino == self._inode:
                return
        except FileNotFoundError, NotADirectoryError:
            pass
        except OSError as error:
            raise _create_access_error(self.name, error) from None
        raise self.create_replaced_error()

    def _convert_error(self, error: Exception) -> SkillError:
        code = _get_error_code(error)
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            return self.create_corruption_error(error)
        if str(error).startswith("Could not decode"):  # It goes on to quote the whole row.
            return self.create_corruption_error("a row is not UTF-8")
        return SkillError(
            f"cannot use the run store {self.name}: {error}", HELP_BY_ERROR_CODE.get(code)
        )

    def _execute(self, sql: str, values: Sequence[JsonValue] = ()) -> sqlite3.Cursor:
        deadline = 0.0
        while True:
            try:
                return self._cursor.execute(sql, values)
            except sqlite3.OperationalError as error:
                deadline = deadline or time.monotonic() + BUSY_TIMEOUT_SECONDS
                if _get_error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise

    def query(self, sql: str, values: Sequence[JsonValue] = ()) -> list[JsonValue]:
        try:
            return self._execute(sql, values).fetchall()
        except (sqlite3.Error, UnicodeError) as error:
            raise self._convert_error(error) from None

    @property
    def is_read_only(self) -> bool:
        return not _is_writable(self.name)

    def has_table(self, name: str) -> bool:
        return bool(self._query_value("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def insert_step(self, step_id: int, key: str | None, record: str, checksum: int) -> bool:
        self.require_not_replaced()
        try:
            if key is None:  # Binding None is slow: sqlite3 looks for an adapter.
                self._execute(INSERT_KEYLESS_STEP, (step_id, record, checksum))
            else:
                self._execute(INSERT_STEP, (step_id, key, record, checksum))
            if self.holds_write_lock:
                self._execute("COMMIT")
                self.holds_write_lock = False
        except sqlite3.IntegrityError:
            return False
        except sqlite3.Error as error:
            raise self._convert_error(error) from None
        return True

    def run_transaction[T](self, operation: Callable[[], T]) -> T:
        self.release_write_lock()
        self.require_not_replaced()
        self.query("BEGIN IMMEDIATE")
        try:
            self.in_transaction = True
            result = operation()
            self.query("COMMIT")
        finally:
            self.in_transaction = False
            self.connection.rollback()
        return result

    def acquire_write_lock(self, run_number: int) -> None:
        if not self.connection.in_transaction:
            self.holds_write_lock = True
            self.query("BEGIN IMMEDIATE")

    def release_write_lock(self) -> None:
        if self.holds_write_lock:
            self.holds_write_lock = False
            self.connection.rollback()

    def lock_actions(self, run_id: str) -> Callable[[], None]:
        from contextlib import ExitStack

        from ..base.locks import lock_file

        directory, stack = os.path.join(os.path.dirname(self.name), "locks"), ExitStack()
        os.makedirs(directory, exist_ok=True)
        stack.enter_context(lock_file(os.path.join(directory, run_id)))
        return stack.close

    def check_integrity(self) -> None:
        result = self.query("PRAGMA integrity_check(1)")[0][0]
        if result != "ok":
            raise self.create_corruption_error(result.splitlines()[-1])

    def raise_format(self, store_format: int) -> None:
        self.query(f"PRAGMA user_version = {store_format:d}")

    def close(self) -> None:
        # While a cursor holds a failed statement, SQLite would put off closing the file.
        try:
            self._cursor.close()
        except sqlite3.ProgrammingError:
            return  # It is closed already.
        if self.is_refused and _get_wal_size(self.name):
            self._close_without_checkpoint()
        self.connection.close()

    def _close_without_checkpoint(self) -> None:
        """The last connection to close moves the log into the file, unless it is read-only."""
        from contextlib import closing, suppress

        uri = _get_read_only_uri(self.name)
        with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as last_connection:
            with suppress(sqlite3.Error):
                last_connection.execute("PRAGMA user_version").fetchall()
            self.connection.close()


def _get_error_code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _get_wal_size(path: str) -> int:
    try:
        return os.path.getsize(f"{path}-wal")
    except OSError:
        return 0


def _is_page_in_wal(path: str, page: int, page_size: int) -> bool:
    frames = range(WAL_HEADER_BYTES, _get_wal_size(path), FRAME_HEADER_BYTES + page_size)
    if not frames:
        return False
    # SQLite locks the file itself and its `-shm`. Closing either would drop its locks.
    with open(f"{path}-wal", "rb", buffering=0) as wal:
        for start in frames:
            wal.seek(start)
            if int.from_bytes(wal.read(4)) == page:
                return True
    return False


def _get_read_only_uri(path: str) -> str:
    from pathlib import Path

    return f"{Path(path).as_uri()}?mode=ro"


def _is_writable(path: str) -> bool:
    return os.access(path, os.W_OK) and os.access(os.path.dirname(path), os.W_OK)


def _get_immutable_uri(path: str) -> str | None:
    """Return the URI for reading a store that is not writable and that no process has open.

    Opening it as usual would fail, or leave read-only files beside it that block later writers.
    """
    if _is_writable(path) or os.path.exists(f"{path}-wal"):
        return None
    return f"{_get_read_only_uri(path)}&immutable=1"


def _create_access_error(path: str, error: OSError) -> SkillError:
    return SkillError(f"cannot use the run store {path}: {error.strerror}")


def open_workspace_store(workspace: str) -> SqliteStore:
    path = os.path.abspath(get_store_path(workspace))
    try:
        if not os.path.lexists(path):
            create_state_directory(get_state_root(workspace))
            _create_database(path)
        # SQLite gives new -wal and -shm files the permissions of the database.
        restrict_access(os.path.dirname(path), path, f"{path}-wal", f"{path}-shm")
        return SqliteStore(path, workspace)
    except OSError as error:
        raise _create_access_error(path, error) from None


def _create_database(path: str) -> None:
    """Build the store in a temporary file and link it to `path`, so that it is never partial."""
    # In this order, a store that another process has just created is not mistaken for a lost one.
    if os.path.exists(f"{path}-wal") and not os.path.exists(path):
        raise SkillError(
            f"the run store {path} is gone, but its write-ahead log is still there",
            f"put the file back, or delete {path}-wal to start afresh",
        )
    temporary_path = f"{path}.{os.urandom(6).hex()}.tmp"
    try:
        connection = sqlite3.connect(temporary_path, isolation_level=None)
        try:
            connection.executescript(
                # A commit writes and sums whole pages, and most steps are a few hundred bytes.
                "PRAGMA page_size = 2048; PRAGMA fullfsync = ON;"
                "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = FULL; BEGIN;"
                f"{SCHEMA.format(integer='INTEGER')} PRAGMA user_version = {STORE_FORMAT};"
                "COMMIT; PRAGMA journal_mode = WAL;"
            )
        finally:
            connection.close()
        os.link(temporary_path, path)
    except FileExistsError:
        pass
    except sqlite3.Error as error:
        help_text = HELP_BY_ERROR_CODE.get(_get_error_code(error))
        raise SkillError(f"cannot create the run store {path}: {error}", help_text) from None
    finally:
        if os.path.exists(temporary_path):
            os.unlink(temporary_path)
