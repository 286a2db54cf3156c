"""A store in PostgreSQL, for runs that several machines share. It survives a server restart."""

import os
import re
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from ..base.cancellation import raise_if_cancelled
from ..base.errors import SkillError
from ..base.paths import get_store_url
from ..base.redaction import redact_value, register_password
from .store import MAX_SEQ, SCHEMA, STORE_FORMAT, Store

RECONNECT_SECONDS = 30.0
# Without these, a network that goes silent would hold a command for hours. The URL overrides them.
DEFAULT_CONNECTION_SETTINGS = {
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
    "fallback_application_name": "skillc",
}
# The timeout frees the lock of a machine that vanished while it held it.
BEGIN = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s';"
# An advisory lock's key is this and a run's number, or 0 for the whole store.
LOCK_NAMESPACE = int.from_bytes(b"sklc")
# A step has to follow one that is there: a server may have come back from an older backup. And the
# store has to be the one that was opened: a new one numbers its runs from 1 again.
INSERT_STEP = f"""
INSERT INTO skillc_steps SELECT %(id)s, %(key)s, %(record)s, %(checksum)s, %(writer)s
FROM pg_advisory_xact_lock_shared({LOCK_NAMESPACE}, (%(id)s >> 32)::integer)
WHERE (%(id)s & {MAX_SEQ} = 1 OR EXISTS (SELECT FROM skillc_steps WHERE id = %(id)s - 1))
AND EXISTS (SELECT FROM skillc_format WHERE identity = %(identity)s)
ON CONFLICT DO NOTHING
"""
# A lease is the setting `[owner, expiry]`. Unlike a lock it needs no open transaction, which would
# occupy one of a pooler's connections for as long as an action runs.
LEASE_SECONDS = 10.0
LEASE_POLL_SECONDS = 0.05
CLAIM_LEASE = """
INSERT INTO skillc_settings AS old
VALUES (?, json_build_array(?::text, extract(epoch FROM clock_timestamp()) + ?)::text)
ON CONFLICT (name) DO UPDATE SET value = excluded.value
WHERE old.value::json ->> 0 = excluded.value::json ->> 0
OR (old.value::json ->> 1)::float < extract(epoch FROM clock_timestamp())
RETURNING 1
"""
RELEASE_LEASE = "DELETE FROM skillc_settings WHERE name = ? AND strpos(value, ?) > 0"
# Sent with each transaction, since a pooler may run each on a different server connection.
TRANSACTION_SETTINGS = """
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SELECT set_config('synchronous_commit', 'on', true)
WHERE current_setting('synchronous_commit') = 'off';
"""


def parse_url(url: str) -> dict[str, Any]:
    """Return the connection settings in `url`. Raise if its password may be in another field."""
    try:
        settings = conninfo_to_dict(url)
    except psycopg.Error, UnicodeError:  # libpq's message quotes the URL.
        settings = None
    server, _, rest = url.partition("://")[2].partition("/")
    has_stray_at_sign = server.count("@") > 1 or "@" in rest.partition("?")[0]
    if settings is None or has_stray_at_sign or _has_misplaced_component(settings):
        raise SkillError(
            "the store's URL is not valid",
            "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE&NAME=VALUE, and "
            "percent-encode any @ / % or space in the password",
        )
    return {**DEFAULT_CONNECTION_SETTINGS, **settings, "client_encoding": "UTF8"}


def _has_misplaced_component(settings: dict[str, Any]) -> bool:
    """After a mistyped separator, the rest of the URL is part of a value that errors repeat."""
    return (
        not re.fullmatch(r"[\d,]*", settings.get("port", ""))
        or any(re.search("[=&;?]", settings.get(name, "")) for name in ("user", "host", "dbname"))
        or any(re.search(r"(?i)(password|pwd)\s*[=:]", value) for value in settings.values())
    )


def _create_nonce() -> int:
    return int.from_bytes(os.urandom(7)) | 1 << 56


class ConnectionLostError(Exception):
    """The connection broke, so whether the last statement took effect is unknown."""


class PostgresStore(Store):
    # The write lock blocks a run's other writers for several round trips.
    conflicts_before_lock = 32
    bytes_cast = "convert_to({}, 'UTF8')"
    integer_type = "BIGINT"

    def __init__(self, url: str, workspace: str) -> None:
        self._url = url
        self._settings = settings = parse_url(url)
        self.needs_store_option = url != get_store_url()
        register_password(settings.get("password"))
        register_password(os.environ.get("PGPASSWORD"))
        server = ":".join(settings[part] for part in ("host", "port") if part in settings)
        super().__init__(f"postgresql://{server}/{settings.get('dbname', '')}", workspace)
        self._is_closed = False
        try:
            self._connect()
        except psycopg.Error as error:
            raise self._convert_error(
                error, "check the URL, and that the server is running"
            ) from None
        with suppress(UnicodeError):
            # It may have come from a password file.
            register_password(self.connection.info.password)
        try:
            self.require_format(self._read_format() or self.run_transaction(self._create_tables))
            self._identity = self._query_value("SELECT identity FROM skillc_format")
        except SkillError:
            self.close()
            raise

    def _connect(self) -> None:
        # Prepared statements belong to one server connection, so they fail behind a pooler.
        self.connection = psycopg.connect(**self._settings, autocommit=True, prepare_threshold=None)
        # Client-side binding lets one round trip carry the settings and the statement.
        self._cursor = psycopg.ClientCursor(self.connection)

    @property
    def is_read_only(self) -> bool:
        return bool(
            self._query_value(
                "SELECT current_setting('transaction_read_only') = 'on' "
                "OR NOT has_table_privilege('skillc_settings', 'INSERT')"
            )
        )

    def has_table(self, name: str) -> bool:
        # Unlike `to_regclass`, a query of the catalogue sees what was created while we waited.
        sql = "SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = current_schema()"
        return bool(self._query_value(sql, name))

    def _read_format(self) -> int | None:
        if not self.has_table("skillc_format"):
            return None
        return int(self._query_value("SELECT format FROM skillc_format") or -1)

    def _create_tables(self) -> int:
        if stored_format := self._read_format():
            return stored_format
        self.query(
            f"{SCHEMA.format(integer='BIGINT')} ALTER TABLE skillc_steps ADD writer BIGINT;"
            "CREATE TABLE skillc_format AS "
            f"SELECT {STORE_FORMAT} AS format, {_create_nonce()} AS identity"
        )
        return STORE_FORMAT

    def require_not_replaced(self) -> None:
        if self._query_value("SELECT identity FROM skillc_format") != self._identity:
            raise self.create_replaced_error()

    def _convert_error(self, error: BaseException, help: str | None = None) -> SkillError:
        cause = " ".join(redact_value(str(error)).split("\n")[0].split())
        return SkillError(f"cannot use the run store {self.name}: {cause}", help)

    def _execute(self, sql: str, values: Any = None) -> psycopg.Cursor[Any]:
        try:
            if self.connection.info.transaction_status == TransactionStatus.IDLE:
                sql = TRANSACTION_SETTINGS + sql
            return self._cursor.execute(sql, values or None).set_result(-1)
        except (psycopg.Error, UnicodeError) as error:
            if self.connection.closed and not self._is_closed:
                raise ConnectionLostError(error) from None
            raise self._convert_error(error) from None

    def _retry_on_disconnect[T](self, attempt: Callable[[], T]) -> T:
        """Call `attempt`, reconnecting while the server is down. A transaction restarts whole."""
        if self.in_transaction:
            return attempt()
        deadline = None
        while True:
            try:
                if deadline:
                    self.holds_write_lock = False
                    self.connection.close()
                    self._connect()
                return attempt()
            except (ConnectionLostError, psycopg.OperationalError) as error:
                if deadline is None:
                    deadline = time.monotonic() + RECONNECT_SECONDS
                elif time.monotonic() > deadline:
                    raise self._convert_error(
                        error,
                        "the last step may or may not be logged. When the server is back, read the "
                        "run's state, or send the signal again with the same idempotency key",
                    ) from None
                else:
                    time.sleep(0.1)

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        def attempt() -> list[Any]:
            cursor = self._execute(sql.replace("?", "%s"), values)
            return cursor.fetchall() if cursor.rownumber is not None else []

        return self._retry_on_disconnect(attempt)

    def insert_step(self, step_id: int, key: str | None, record: str, checksum: int) -> bool:
        row = {"id": step_id, "key": key, "record": record, "checksum": checksum}
        row.update(writer=_create_nonce(), identity=self._identity)
        attempt_count = 0

        def attempt() -> bool:
            nonlocal attempt_count
            attempt_count += 1
            if self._execute(INSERT_STEP, row).rowcount:
                if self.holds_write_lock:
                    self._execute("COMMIT")
                    self.holds_write_lock = False
                return True
            # An attempt whose reply was lost may have been committed. The nonce identifies it.
            sql = "SELECT FROM skillc_steps WHERE id = %(id)s AND writer = %(writer)s"
            return attempt_count > 1 and self._execute(sql, row).rowcount > 0

        return self._retry_on_disconnect(attempt)

    def run_transaction[T](self, operation: Callable[[], T]) -> T:
        def attempt() -> T:
            try:
                self.in_transaction = True
                self._execute(f"{BEGIN} SELECT pg_advisory_xact_lock({LOCK_NAMESPACE}, 0)")
                result = operation()
                self._execute("COMMIT")
            finally:
                self.in_transaction = False
                self._roll_back()
            return result

        self.release_write_lock()
        return self._retry_on_disconnect(attempt)

    def acquire_write_lock(self, run_number: int) -> None:
        def attempt() -> None:
            self.holds_write_lock = True
            self._execute(f"{BEGIN} SELECT pg_advisory_xact_lock({LOCK_NAMESPACE}, {run_number:d})")

        if not (self.in_transaction or self.holds_write_lock):
            self._retry_on_disconnect(attempt)

    def release_write_lock(self) -> None:
        if self.holds_write_lock:
            self.holds_write_lock = False
            self._roll_back()

    def lock_actions(self, run_id: str) -> Callable[[], None]:
        lease, is_released = (f"actions:{run_id}", os.urandom(8).hex()), threading.Event()
        while not self.query(CLAIM_LEASE, (*lease, LEASE_SECONDS)):
            raise_if_cancelled()
            time.sleep(LEASE_POLL_SECONDS)

        def renew_lease() -> None:
            while not is_released.wait(LEASE_SECONDS / 4):
                with suppress(SkillError), closing(PostgresStore(self._url, "")) as store:
                    store.query(CLAIM_LEASE, (*lease, LEASE_SECONDS))

        def release_lease() -> None:
            is_released.set()
            renewer.join()
            with suppress(SkillError):  # The lease then expires.
                self.query(RELEASE_LEASE, lease)

        renewer = threading.Thread(target=renew_lease, daemon=True)
        renewer.start()
        return release_lease

    def _roll_back(self) -> None:
        with suppress(psycopg.OperationalError):  # Losing the connection rolls back too.
            self.connection.rollback()

    def raise_format(self, store_format: int) -> None:
        self.query("UPDATE skillc_format SET format = ?", (store_format,))

    def close(self) -> None:
        self._is_closed = True
        self.connection.close()
