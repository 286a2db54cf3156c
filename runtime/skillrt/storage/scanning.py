"""Reads the logs of many runs, with one query for each page of records instead of each run."""

from collections.abc import Iterator, Sequence
from itertools import batched, groupby

from .records import MALFORMED_RECORD_ERRORS, Record, create_unreadable_error
from .store import MAX_SEQ, SEQ_BITS, Job, Store

RUNS_PER_QUERY = 200
ROWS_PER_QUERY = 1000

# A step's id, its record and its checksum.
type Row = tuple[int, bytes, int]


def iter_logs(store: Store, jobs: Sequence[Job]) -> Iterator[tuple[Job, Iterator[Record]]]:
    """Yield each of `jobs`, oldest first, with its records, which last until the next is yielded.

    Iterating over a damaged log raises `StoreCorruptionError`, and does not affect the others.
    """
    for batch in batched(sorted(jobs, key=lambda job: job.number), RUNS_PER_QUERY, strict=False):
        unread_jobs = {job.number: job for job in batch}
        rows = _iter_rows(store, list(unread_jobs))
        for run_number, run_rows in groupby(rows, lambda row: row[0] >> SEQ_BITS):
            yield unread_jobs.pop(run_number), _decode_rows(store, run_rows)
        for job in unread_jobs.values():
            yield job, _decode_rows(store, iter(()))


def _iter_rows(store: Store, run_numbers: Sequence[int]) -> Iterator[Row]:
    sql = (
        f"SELECT id, {store.bytes_cast.format('record')}, checksum FROM skillc_steps "
        f"WHERE id > ? AND id <= ? AND id >> {SEQ_BITS} IN ({', '.join(map(str, run_numbers))}) "
        f"ORDER BY id LIMIT {ROWS_PER_QUERY}"
    )
    after_id, last_id = run_numbers[0] << SEQ_BITS, run_numbers[-1] << SEQ_BITS | MAX_SEQ
    while True:
        rows = store.query(sql, (after_id, last_id))
        yield from rows
        if len(rows) < ROWS_PER_QUERY:
            return
        after_id = rows[-1][0]


def _decode_rows(store: Store, rows: Iterator[Row]) -> Iterator[Record]:
    seq = 0
    for seq, (row_id, content, checksum) in enumerate(rows, 1):
        if row_id & MAX_SEQ != seq or checksum != store.compute_checksum(row_id, content):
            raise create_unreadable_error(store, seq)
        try:
            record = Record.decode(content.decode())
        except MALFORMED_RECORD_ERRORS:
            raise create_unreadable_error(store, seq) from None
        yield record
    if not seq:
        raise create_unreadable_error(store, 1)


def count_records(store: Store) -> int:
    """Return the number of records in `store`. Logs only grow, so any new step changes it."""
    return int(store.query("SELECT count(*) FROM skillc_steps")[0][0])
