"""The queries that every storage backend shares. See `docs/reference/storage.md`."""

import json
from binascii import crc32
from collections.abc import Callable, Sequence

from ..base.errors import SkillError
from ..base.json_types import JsonValue
from .job_names import to_slug

STORE_FORMAT = 1
# The format of a store that holds a run with regions or state data, which skillc 0.1 would misread.
WORKFLOW_STORE_FORMAT = 2
# A step's id is `run_number << 32 | seq`. With a key of two columns SQLite would need a second
# index, or would read a large record whole each time that it compared its key.
SEQ_BITS = 32
MAX_SEQ = 2**SEQ_BITS - 1
SCHEMA = """
CREATE TABLE skillc_runs (
    number {integer} PRIMARY KEY, id TEXT NOT NULL UNIQUE, skill TEXT NOT NULL, job TEXT NOT NULL,
    created BIGINT NOT NULL, archived INTEGER NOT NULL DEFAULT 0, parent TEXT);
CREATE INDEX skillc_runs_by_job ON skillc_runs (skill, job, archived, number DESC);
CREATE INDEX skillc_runs_by_age ON skillc_runs (skill, archived, number);
CREATE TABLE skillc_steps (
    id {integer} PRIMARY KEY, key TEXT, record TEXT NOT NULL, checksum BIGINT NOT NULL);
CREATE UNIQUE INDEX skillc_steps_by_key ON skillc_steps ((id >> 32), key) WHERE key IS NOT NULL;
CREATE TABLE skillc_snapshots (
    id {integer} PRIMARY KEY, snapshot TEXT NOT NULL, checksum BIGINT NOT NULL);
CREATE TABLE skillc_versions (
    behaviour TEXT PRIMARY KEY, sources TEXT NOT NULL, checksum BIGINT NOT NULL);
CREATE TABLE skillc_settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
"""
# Added to a store by its first write that needs it. Runs of version 0.1 have no row here, and
# packages built by that version ignore the table, so the format number is unchanged.
JOBS_SCHEMA = """
CREATE TABLE skillc_jobs (
    number {integer} PRIMARY KEY, name TEXT, skill_key TEXT NOT NULL, tree TEXT NOT NULL)
"""
# No job name holds a control character.
LABEL_SUFFIX = "\t"
EMPTY_JOBS_TABLE = "(SELECT 0 AS number, '' AS name, '' AS skill_key, '' AS tree WHERE 1 = 0)"
SKILL_KEY, TREE = "coalesce(skill_key, '')", "coalesce(tree, '')"
RUN_COLUMNS = f"number, id, skill, job, created, archived, parent, name, {SKILL_KEY}, {TREE}"
NEWEST_IN_RANGE = "WHERE id > ? AND id <= ? ORDER BY id DESC LIMIT 1"


class StoreCorruptionError(SkillError):
    """A store holds something that skillc did not write."""


class Job:
    """A run's entry in the store.

    `name` selects it, and `label` is what its deliverables call it. They differ only because of
    version 0.1, which stored a name's slug: `has_exact_name` is false until a name claims that run.
    `skill_key` tells apart skills of one name, and `tree` is the worktree where the run started.
    """

    __slots__ = (
        "archived",
        "created",
        "has_exact_name",
        "id",
        "label",
        "name",
        "number",
        "parent",
        "skill",
        "skill_key",
        "tree",
    )

    def __init__(self, row: Sequence[JsonValue]) -> None:
        self.number: int = row[0]
        self.id: str = row[1]
        self.skill: str = row[2]
        self.label: str = row[3]
        self.created: int = row[4]
        self.archived = bool(row[5])
        self.parent: str | None = row[6]
        self.has_exact_name = row[7] is not None
        self.name: str = row[7] or self.label
        self.skill_key: str = row[8]
        self.tree: str = row[9]


class Store:
    """A database of runs. A backend implements the methods up to `close`.

    `name` identifies the store in messages, and contains no password.
    """

    in_transaction = False
    holds_write_lock = False
    # The number of write conflicts after which a writer takes the write lock.
    conflicts_before_lock = 1
    # Whether a command has to be given `--store` to reach it.
    needs_store_option = False
    # Whether the store is corrupt or has a newer format, and so must not be modified.
    is_refused = False
    # The SQL that reads a column of text as bytes, even if they are not valid UTF-8.
    bytes_cast: str
    # The SQL type of a 64-bit primary key.
    integer_type: str
    _is_jobs_table_committed = False

    def __init__(self, name: str, workspace: str) -> None:
        self.name = name
        self.workspace = workspace

    def query(self, sql: str, values: Sequence[JsonValue] = ()) -> list[JsonValue]:
        raise NotImplementedError

    @property
    def is_read_only(self) -> bool:
        raise NotImplementedError

    def has_table(self, name: str) -> bool:
        raise NotImplementedError

    def insert_step(self, step_id: int, key: str | None, record: str, checksum: int) -> bool:
        raise NotImplementedError

    def require_not_replaced(self) -> None:
        """Raise if the store has been removed or replaced since it was opened. Writes do so too."""
        raise NotImplementedError

    def run_transaction[T](self, operation: Callable[[], T]) -> T:
        """Run the short `operation` in a transaction that excludes all others of its kind.

        After a lost connection `operation` is called again, so it must be idempotent.
        """
        raise NotImplementedError

    def acquire_write_lock(self, run_number: int) -> None:
        """Keep other writers off a run's log until the next append or `release_write_lock`."""
        raise NotImplementedError

    def release_write_lock(self) -> None:
        raise NotImplementedError

    def lock_actions(self, run_id: str) -> Callable[[], None]:
        """Wait until no other user of the store is performing a due event's actions for `run_id`.

        Return the function that releases the lock. It also ends with its process, and blocks no
        writer.
        """
        raise NotImplementedError

    def check_integrity(self) -> None:
        """Raise if the backend finds corruption anywhere in the store. This may read all of it."""

    def raise_format(self, store_format: int) -> None:
        """Set the stored format number, so that older programs refuse the store."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def require_format(self, stored_format: int) -> None:
        """Raise unless this version can read a store of `stored_format`."""
        if stored_format > WORKFLOW_STORE_FORMAT:
            self.is_refused = True
            raise SkillError(
                f"the run store {self.name} was written by a newer skillc (format {stored_format})",
                "upgrade skillc; the store was left as it is",
            )
        if stored_format < STORE_FORMAT:
            raise self.create_corruption_error("it does not hold skillc's tables")

    def create_corruption_error(self, cause: object) -> StoreCorruptionError:
        self.is_refused = True
        return StoreCorruptionError(
            f"the run store {self.name} is damaged: {cause}",
            "it was left as it is. Restore it from a backup, or rename it to start a new store",
        )

    def create_replaced_error(self) -> SkillError:
        return SkillError(
            f"the run store {self.name} was removed or replaced while this run was open",
            "nothing was recorded. Close the run, and open it again",
        )

    def compute_checksum(self, row_id: int, content: bytes | None) -> int:
        """Return the checksum of a row. It includes `row_id`, so a misplaced row is detected."""
        return crc32(content or b"") ^ row_id

    def append_step(self, run_number: int, seq: int, key: str | None, record: str) -> bool:
        """Durably add `record`. Return False if the run already has that `seq` or `key`."""
        row_id = run_number << SEQ_BITS | seq
        checksum = self.compute_checksum(row_id, record.encode())
        return self.insert_step(row_id, key and json.dumps(key), record, checksum)

    def read_steps(self, run_number: int, after_seq: int, limit: int) -> list[tuple[int, str]]:
        """Return the seq and text of at most `limit` records after `after_seq`."""
        return self._select_steps(
            "id > ? AND id <= ? ORDER BY id LIMIT ?", *_get_id_range(run_number, after_seq), limit
        )

    def _select_steps(self, where: str, *values: JsonValue) -> list[tuple[int, str]]:
        columns = f"id, {self.bytes_cast.format('record')}, checksum"
        rows = self.query(f"SELECT {columns} FROM skillc_steps WHERE {where}", values)
        for row_id, record, checksum in rows:
            if checksum != self.compute_checksum(row_id, record):
                raise self.create_corruption_error(
                    f"step {row_id & MAX_SEQ} of a run is not as it was written"
                )
        return [(row_id & MAX_SEQ, record.decode()) for row_id, record, _ in rows]

    def get_last_seq(self, run_number: int) -> int:
        sql = f"SELECT id & {MAX_SEQ} FROM skillc_steps {NEWEST_IN_RANGE}"
        return int(self._query_value(sql, *_get_id_range(run_number)) or 0)

    def find_step_by_key(self, run_number: int, key: str) -> tuple[int, str] | None:
        """Return the seq and text of the record that has the idempotency `key`."""
        rows = self._select_steps("id >> 32 = ? AND key = ?", run_number, json.dumps(key))
        return rows[0] if rows else None

    def load_snapshot(self, run_number: int, max_seq: int = MAX_SEQ) -> str | None:
        """Return the newest snapshot up to `max_seq` whose checksum is valid."""
        columns = f"id, {self.bytes_cast.format('snapshot')}, checksum"
        sql = f"SELECT {columns} FROM skillc_snapshots {NEWEST_IN_RANGE}"
        while rows := self.query(sql, _get_id_range(run_number, 0, max_seq)):
            row_id, snapshot, checksum = rows[0]
            if checksum == self.compute_checksum(row_id, snapshot):
                return str(snapshot, "utf-8")
            max_seq = (row_id & MAX_SEQ) - 1
        return None

    def list_snapshot_seqs(
        self, run_number: int, after_seq: int = 0, max_seq: int = MAX_SEQ
    ) -> list[int]:
        sql = f"SELECT id & {MAX_SEQ} FROM skillc_snapshots WHERE id > ? AND id <= ? ORDER BY id"
        return [row[0] for row in self.query(sql, _get_id_range(run_number, after_seq, max_seq))]

    def save_snapshot(self, run_number: int, seq: int, snapshot: str) -> None:
        row_id = run_number << SEQ_BITS | seq
        self.query(
            "INSERT INTO skillc_snapshots VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE "
            "SET snapshot = excluded.snapshot, checksum = excluded.checksum",
            (row_id, snapshot, self.compute_checksum(row_id, snapshot.encode())),
        )

    def _has_jobs_table(self) -> bool:
        if self._is_jobs_table_committed:
            return True
        exists = self.has_table("skillc_jobs")
        self._is_jobs_table_committed = exists and not self.in_transaction
        return exists

    def add_job(self, job: Job) -> Job:
        """Insert `job` under the next number, and return it. Only within `run_transaction`."""
        job.number = (self._query_value("SELECT max(number) FROM skillc_runs") or 0) + 1
        self.query(
            "INSERT INTO skillc_runs VALUES (?, ?, ?, ?, ?, ?, ?)",
            (job.number, job.id, job.skill, job.label, job.created, int(job.archived), job.parent),
        )
        self.save_job_identity(job)
        return job

    def save_job_identity(self, job: Job) -> None:
        """Store `job`'s exact name, skill key and tree. Only within `run_transaction`."""
        if not self._has_jobs_table():
            self.query(JOBS_SCHEMA.format(integer=self.integer_type))
        self.query(
            "INSERT INTO skillc_jobs VALUES (?, ?, ?, ?) "
            "ON CONFLICT (number) DO UPDATE SET name = excluded.name",
            (job.number, job.name if job.has_exact_name else None, job.skill_key, job.tree),
        )

    def _select_jobs(
        self, filters: dict[str, JsonValue], limit: int | None = None, order: str = "number DESC"
    ) -> list[Job]:
        """`filters` maps SQL expressions to the values that they must equal; None is no filter."""
        filters = {column: value for column, value in filters.items() if value is not None}
        where = " AND ".join(f"{column} = ?" for column in filters) or "1 = 1"
        table = "skillc_jobs" if self._has_jobs_table() else EMPTY_JOBS_TABLE
        sql = (
            f"SELECT {RUN_COLUMNS} FROM skillc_runs LEFT JOIN {table} AS jobs USING (number) "
            f"WHERE {where} ORDER BY {order} LIMIT ?"
        )
        row_count = MAX_SEQ if limit is None else min(limit, MAX_SEQ)
        return [Job(row) for row in self.query(sql, [*filters.values(), row_count])]

    def find_job(self, skill: str | None, run_id: str) -> Job | None:
        return next(iter(self._select_jobs({"id": run_id, "skill": skill})), None)

    def find_named_job(self, skill: str, skill_key: str, name: str, tree: str) -> Job | None:
        """The job that `name` selects: a live one first, then one of `tree`, then the newest.

        A run of version 0.1 that no name has claimed matches every name that has its slug.
        """
        slug = to_slug(name)
        # A job's label is its name, or a slug, or a slug and the suffix that keeps it unique.
        candidates = [
            job
            for label in dict.fromkeys((name, slug, slug + LABEL_SUFFIX))
            for job in self._select_jobs(
                {"skill": skill, "job": label, SKILL_KEY: skill_key}, order="archived, number DESC"
            )
            if job.name == (name if job.has_exact_name else slug)
        ]
        return min(
            candidates, key=lambda job: (job.archived, job.tree != tree, -job.number), default=None
        )

    def create_label(self, skill: str, name: str) -> str:
        """`name`, unless a run of version 0.1 that another name has claimed has that label."""
        jobs = self._select_jobs({"skill": skill, "job": name}, order="archived, number DESC")
        return name + LABEL_SUFFIX if any(job.name != name for job in jobs) else name

    def list_jobs(
        self, skill: str | None = None, limit: int | None = None, skill_key: str | None = None
    ) -> list[Job]:
        """Return the matching jobs of every worktree, newest first."""
        return self._select_jobs({"skill": skill or None, SKILL_KEY: skill_key}, limit)

    def list_live_jobs(
        self, skill: str, skill_key: str, limit: int, tree: str | None = None
    ) -> list[Job]:
        """Return the newest unarchived jobs; with `tree`, only those that started there."""
        filters = {"skill": skill, "archived": 0, SKILL_KEY: skill_key, TREE: tree}
        return self._select_jobs(filters, limit)

    def archive_job(self, run_number: int) -> None:
        self.query("UPDATE skillc_runs SET archived = 1 WHERE number = ?", (run_number,))

    def load_version(self, behaviour: str) -> dict[str, str] | None:
        columns = f"{self.bytes_cast.format('sources')}, checksum"
        sql = f"SELECT {columns} FROM skillc_versions WHERE behaviour = ?"
        for text, checksum in self.query(sql, (behaviour,)):
            if checksum != self.compute_checksum(crc32(behaviour.encode()), text):
                raise self.create_corruption_error(
                    f"version {behaviour} of a skill is not as it was written"
                )
            sources: dict[str, str] = json.loads(text)
            return sources
        return None

    def save_version(self, behaviour: str, sources: dict[str, str]) -> None:
        """Store `sources`, replacing any that have the same `behaviour` and differ in wording."""
        text = json.dumps(sources)
        checksum = self.compute_checksum(crc32(behaviour.encode()), text.encode())
        self.query(
            "INSERT INTO skillc_versions AS old VALUES (?, ?, ?) ON CONFLICT (behaviour) DO UPDATE "
            "SET sources = excluded.sources, checksum = excluded.checksum "
            "WHERE old.sources != excluded.sources OR old.checksum != excluded.checksum",
            (behaviour, text, checksum),
        )

    def get_setting(self, name: str) -> str | None:
        sql = "SELECT value FROM skillc_settings WHERE name = ?"
        text = self._query_value(sql, name)
        try:
            value: str | None = None if text is None else json.loads(text)
        except ValueError, TypeError, RecursionError:
            value = None
        if text is not None and not isinstance(value, str):
            raise self.create_corruption_error(f"its setting {name} cannot be read")
        return value

    def list_settings_with_value(self, value: str) -> list[str]:
        """Return the names of the settings that have this value."""
        sql = "SELECT name FROM skillc_settings WHERE value = ? ORDER BY name"
        return [row[0] for row in self.query(sql, (json.dumps(value),))]

    def set_setting(self, name: str, value: str) -> None:
        sql = "INSERT INTO skillc_settings VALUES (?, ?) ON CONFLICT (name) DO UPDATE"
        self.query(f"{sql} SET value = excluded.value", (name, json.dumps(value)))

    def _query_value(self, sql: str, *values: JsonValue) -> JsonValue:
        rows = self.query(sql, values)
        return rows[0][0] if rows else None


def _get_id_range(run_number: int, after_seq: int = 0, max_seq: int = MAX_SEQ) -> tuple[int, int]:
    return run_number << SEQ_BITS | after_seq, run_number << SEQ_BITS | max_seq
