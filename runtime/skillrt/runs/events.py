"""Reads a run's events from its log."""

from collections import deque
from collections.abc import Iterator

from ..base.clock import format_timestamp
from ..base.json_types import JsonObject
from ..storage.events import iter_record_events
from ..storage.records import MALFORMED_RECORD_ERRORS, create_unreadable_error, iter_records
from ..storage.snapshots import load_snapshot
from ..storage.store import Job, Store

TYPICAL_EVENTS_PER_RECORD = 8


def read_events(store: Store, job: Job, limit: int | None = None) -> list[JsonObject]:
    """Return the events of `job`. With `limit`, read only as much as that many last events need."""
    if limit is None:
        return list(stream_events(store, job))
    last_seq, record_count = store.get_last_seq(job.number), limit // TYPICAL_EVENTS_PER_RECORD + 1
    while True:
        after_seq = max(last_seq - record_count, 0)
        events = deque(stream_events(store, job, after_seq), maxlen=min(limit, 2**31))
        if len(events) == limit or not after_seq:
            return list(events)
        record_count *= 3


def stream_events(store: Store, job: Job, after_seq: int = 0) -> Iterator[JsonObject]:
    """Yield the events of the records after `after_seq`. An event's `step` is its record's seq."""
    snapshot, event_seq, _ = load_snapshot(store, job.number, after_seq)
    identity = {"skill_id": job.skill, "run_id": job.id}
    if job.parent:
        identity["parent_run_id"] = job.parent
    for record in iter_records(store, job.number, snapshot.seq):
        record_seq = snapshot.seq + 1
        try:
            events = list(iter_record_events(record, snapshot, job.skill))
            timestamp = format_timestamp(record.time)
            snapshot.apply(record)
        except MALFORMED_RECORD_ERRORS:
            raise create_unreadable_error(store, record_seq) from None
        if record_seq <= after_seq:
            event_seq += len(events)
            continue
        for (event_type, state, payload), sender in events:
            event_seq += 1
            event = {"seq": event_seq, "type": event_type, "state": state, "timestamp": timestamp}
            event.update(payload=payload, step=record_seq, **identity)
            if event_type == "SIGNAL_EMITTED":
                event.update(sender)
            elif event_type == "STATE_VISITED":
                payload["seq"] = event_seq
            yield event
