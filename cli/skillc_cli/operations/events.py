"""Reading a run's log."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from skillrt.base.json_types import JsonObject
from skillrt.runs.events import read_events, stream_events

from .target import Target


def iter_events(target: Target, limit: int | None = None) -> Iterator[JsonObject]:
    """Yield the last `limit` events of the target's run, or stream all of them."""
    if not target.has_store and not target.job:
        return
    with target.require_store() as jobs:
        if job := jobs.find(target.job):
            store = jobs.store
            yield from (
                stream_events(store, job) if limit is None else read_events(store, job, limit)
            )


def query_events(
    target: Target, limit: int, event_type: str | None, state: str | None, since_seq: int | None
) -> list[JsonObject]:
    """Return the last `limit` events of `event_type` in `state`, or the first after `since_seq`."""
    is_filtered = event_type or state or since_seq is not None
    events = (
        event
        for event in iter_events(target, None if is_filtered else limit)
        if event["seq"] > (since_seq or 0)
        and (not event_type or event["type"] == event_type)
        and (not state or f"{event['state']}.".startswith(f"{state}."))
    )
    return list(deque(events, limit) if since_seq is None else islice(events, limit))
