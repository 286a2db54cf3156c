"""One run's log: keeping its snapshot current, and appending with optimistic concurrency."""

from ..base.errors import SkillError
from ..base.json_types import EMPTY, JsonObject
from ..base.serialization import encode_flat_fields, encode_json
from ..engine.results import Accepted, Step
from ..engine.selection import Node
from ..engine.trace import format_details, get_static_entry
from .events import count_events
from .records import (
    MALFORMED_RECORD_ERRORS,
    RULES_VERSION,
    Record,
    create_unreadable_error,
    iter_rows,
)
from .snapshots import encode_snapshot, load_snapshot
from .store import Store

# Folding this much takes a process about as long as opening the store.
SNAPSHOT_INTERVAL_BYTES = 16_384
# Each snapshot costs a commit, so a long-lived writer multiplies the interval by this, and writes
# one more snapshot when it closes.
LONG_LIVED_INTERVAL_FACTOR = 8
MAX_UNCOUNTED_RECORDS = 1000
MAX_CACHED_ENTRIES = 10_000


class Log:
    """The log of the run `run_number`. Run 0 is one that has not started, and has no records."""

    def __init__(self, store: Store, run_number: int) -> None:
        self.store = store
        self.run_number = run_number
        self.snapshot, self._event_count, snapshot_size = load_snapshot(store, run_number)
        cached_seq = self.snapshot.seq
        self._conflict_count = 0
        # What a long-lived writer adds to the snapshot interval.
        self._extra_interval = 0
        self._restart_interval(snapshot_size)
        # A snapshot holds the number of events before it, so that the last events can be read
        # without the others. Most readers write no snapshot, so counting is deferred.
        self._uncounted_records: list[Record] = []
        # By the engine's selection node: its static trace entry, the text of that without the
        # closing brace, and its number of events.
        self._entry_cache: dict[Node, tuple[JsonObject, str, int]] = {}
        self.catch_up()
        # A snapshot after this record is another writer's, and makes ours unnecessary.
        self._last_snapshot_seq = self.snapshot.seq
        if run_number and self.snapshot.seq == cached_seq:
            expected_seq = cached_seq or 1
            if store.get_last_seq(run_number) < expected_seq:
                raise store.create_corruption_error(f"step {expected_seq} of a run is missing")

    def catch_up(self) -> bool:
        """Apply the records that other writers have appended. Return whether there were any."""
        known_seq = self.snapshot.seq
        for record, size in iter_rows(self.store, self.run_number, known_seq):
            self._apply(record, size)
        return self.snapshot.seq != known_seq

    def _apply(self, record: Record, size: int) -> None:
        try:
            self.snapshot.apply(record)
        except MALFORMED_RECORD_ERRORS:
            raise create_unreadable_error(self.store, self.snapshot.seq + 1) from None
        self._bytes_until_snapshot -= size
        self._uncounted_records.append(record)
        # A reader may follow a run indefinitely, so its memory is bounded.
        if len(self._uncounted_records) > MAX_UNCOUNTED_RECORDS or size > SNAPSHOT_INTERVAL_BYTES:
            self._count_events()

    def append(self, record: Record, key: str | None = None) -> bool:
        """Append `record` under the idempotency `key`. Return False if another writer came first.

        The snapshot then includes their records, and the write lock may be held: append again at
        once, or call `store.release_write_lock`.
        """
        text = record.encode()
        if not self.store.append_step(self.run_number, self.snapshot.seq + 1, key, text):
            return self._handle_write_conflict()
        self._apply(Record.decode(text), len(text))
        if self._bytes_until_snapshot < 0:
            self._save_snapshot()
        return True

    def append_signal(
        self, time: int, members: str, step: Step, key: str | None, has_events: bool
    ) -> bool:
        """As `append`, for the record of a signal and its `step`.

        `members` is the JSON text of the record's `source`, `payload`, `key`, `answers` and, if
        `has_events`, `events`. Every durable step takes this path, so it reuses text and builds no
        `Record` where it can.
        """
        snapshot, changes = self.snapshot, EMPTY
        if type(step) is Accepted and not (step.index or has_events or format_details(step)):
            cached = self._entry_cache.get(step.node) or self._cache_entry(step.node)
            entry, entry_text, event_count = cached
            if changes := step.context_changes:
                entry_text += f',"changes":{encode_flat_fields(changes) or encode_json(changes)}'
            trace_text = f"[{entry_text}}}]"
        else:
            trace_text, event_count = encode_json(step.trace), 0
        text = (
            f'{{"time":{time},"behaviour":"{snapshot.behaviour}","rules":{RULES_VERSION},'
            f'{members},"hops":{trace_text}}}'
        )
        if not self.store.append_step(self.run_number, snapshot.seq + 1, key, text):
            return self._handle_write_conflict()
        if event_count:
            snapshot.apply_microstep(entry)
            if changes:
                snapshot.context = snapshot.context | changes
            snapshot.seq += 1
            self._event_count += event_count
            self._bytes_until_snapshot -= len(text)
        else:
            self._apply(Record.decode(text), len(text))
        if self._bytes_until_snapshot < 0:
            self._save_snapshot()
        return True

    def _cache_entry(self, node: Node) -> tuple[JsonObject, str, int]:
        if len(self._entry_cache) >= MAX_CACHED_ENTRIES:
            self._entry_cache.clear()
        entry = get_static_entry(node)
        event_count = count_events([Record(microsteps=[entry])])
        cached = self._entry_cache[node] = entry, encode_json(entry)[:-1], event_count
        return cached

    def close(self) -> None:
        """Leave the next reader no more to fold than a short-lived writer would have."""
        if self._bytes_until_snapshot < self._extra_interval > 0:
            self._save_snapshot()
            self._extra_interval = 0

    def _handle_write_conflict(self) -> bool:
        if not self.catch_up():
            self.store.require_not_replaced()
            cause = f"step {self.snapshot.seq} of a run is missing"
            raise self.store.create_corruption_error(cause)
        # Without the lock, a writer in a tight loop would win every conflict.
        self._conflict_count += 1
        if self._conflict_count % self.store.conflicts_before_lock == 0:
            self.store.acquire_write_lock(self.run_number)
            self.catch_up()
        return False

    def _count_events(self) -> None:
        try:
            self._event_count += count_events(self._uncounted_records)
        except MALFORMED_RECORD_ERRORS:
            raise self.store.create_corruption_error("a step of a run cannot be read") from None
        self._uncounted_records = []

    def _restart_interval(self, snapshot_size: int) -> None:
        # An interval at least as long as a snapshot bounds the cost of a large context.
        self._snapshot_size = snapshot_size
        interval = max(snapshot_size, SNAPSHOT_INTERVAL_BYTES)
        self._bytes_until_snapshot = interval + self._extra_interval

    def _save_snapshot(self) -> None:
        store, seq = self.store, self.snapshot.seq
        if store.in_transaction or store.is_refused:
            return  # A failure inside a transaction could not be ignored.
        self._extra_interval = (LONG_LIVED_INTERVAL_FACTOR - 1) * SNAPSHOT_INTERVAL_BYTES
        self._restart_interval(self._snapshot_size)
        try:
            store.require_not_replaced()
            self._count_events()
            if newer := store.list_snapshot_seqs(self.run_number, self._last_snapshot_seq, seq):
                self._last_snapshot_seq = newer[-1]
                return
            text = encode_snapshot(self.snapshot, self._event_count)
            self._restart_interval(len(text))
            store.save_snapshot(self.run_number, seq, text)
            self._last_snapshot_seq = seq
        except SkillError:
            pass  # The step is already committed, and a snapshot is only a cache.
