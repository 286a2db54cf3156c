"""Decides every step of a run again from its log and its recorded effect results, and compares."""

import json
from collections.abc import Sequence

from ..base.json_types import EMPTY, JsonObject
from ..base.serialization import encode_json
from ..base.structs import Struct
from ..engine.chart import Chart
from ..engine.configuration import create_snapshot, get_configuration
from ..engine.effect_requests import EffectRequest
from ..engine.failures import FailureCode
from ..engine.process import process_event, start_machine
from ..engine.results import Step
from ..expressions.guard import format_value
from ..expressions.js import UNDEFINED
from ..storage.events import count_events
from ..storage.records import MALFORMED_RECORD_ERRORS, Record, create_unreadable_error, iter_records
from ..storage.snapshots import RunSnapshot, encode_snapshot, load_snapshot
from ..storage.store import Job
from .job_index import JobIndex
from .versions import get_chart_version, load_sources

# The refusals that the rules of skillc 0.1 did not have.
CODES_SINCE_RULES_2 = frozenset(
    {
        FailureCode.MISSING_FACT,
        FailureCode.GUARD_ERROR,
        FailureCode.PROTECTED_KEY,
        FailureCode.CONTRADICTORY_UPDATE,
        FailureCode.UNDECLARED_WRITE,
        FailureCode.ACTION_OUTCOME,
    }
)


class ReplayResult(Struct):
    """`differences` are the records that the skill would not have produced.

    `corrected_snapshots` holds the right text for each cached snapshot that is wrong, by its seq.
    """

    snapshot: RunSnapshot
    differences: list[JsonObject]
    corrected_snapshots: dict[int, str]


def replay_run(jobs: JobIndex, job: Job) -> ReplayResult:
    """Replay the log of `job`. This runs no command, script or judge, and writes nothing."""
    store = jobs.store
    result = ReplayResult(snapshot=RunSnapshot(), differences=[], corrected_snapshots={})
    snapshot, cached_seqs = result.snapshot, set(store.list_snapshot_seqs(job.number))
    event_count = 0
    for record in iter_records(store, job.number):
        seq = snapshot.seq + 1
        try:
            if record.behaviour != snapshot.behaviour:
                # Also if the skill is unchanged: the run will need the sources after an edit.
                load_sources(store, job.skill, record.behaviour)
            chart = get_chart_version(jobs.chart, store, job, record.behaviour, jobs.loader)
            if message := _find_difference(chart, snapshot, record):
                result.differences.append({"kind": "step", "step": seq, "message": message})
            snapshot.apply(record)
            event_count += count_events([record]) if cached_seqs else 0
        except MALFORMED_RECORD_ERRORS:
            raise create_unreadable_error(store, seq) from None
        if seq in cached_seqs:
            expected = encode_snapshot(snapshot, event_count)
            if _normalize(expected) != _normalize(store.load_snapshot(job.number, seq) or "null"):
                result.corrected_snapshots[seq] = expected
    # A valid snapshot shows how long the log once was.
    if (last_seq := load_snapshot(store, job.number)[0].seq or 1) > snapshot.seq:
        raise store.create_corruption_error(f"step {last_seq} of a run is missing")
    return result


def _normalize(text: str) -> str:
    return json.dumps(json.loads(text), sort_keys=True)


def _find_difference(chart: Chart, before: RunSnapshot, record: Record) -> str | None:
    """Return how `record` differs from what `chart` does after `before`, or None."""
    logged, payload = record.microsteps, record.payload or EMPTY
    if before.seq == 0:
        step = start_machine(chart, payload, record.effect_results, record.time)
    elif logged and logged[0]["from"] != before.state:
        return f"it starts from {logged[0]['from']}, but the run was in {before.state}"
    elif record.source is None:
        is_forced = all(each.get("forced") and each["to"] in chart.states for each in logged)
        return None if is_forced else "it moves the run without a signal"
    elif record.behaviour != before.behaviour:
        return "it changes the skill's version without an upgrade"
    elif (logged[0].get("hindered") or record.rules_version is None) and not _list_accepted(logged):
        return None  # The statechart did not refuse it, or did so by rules that no longer exist.
    elif unknown := [path for path in before.states if path not in chart.states]:
        return f"the skill has no state {unknown[0]}"
    elif record.source == "timer" and record.trigger and not _is_timer_due(before, record):
        return f"it fires the timer {record.trigger[1]}, which was not due"
    else:
        configuration = get_configuration(chart, [chart.states[path] for path in before.states])
        snapshot = create_snapshot(configuration, before.context, before.state_data)
        event = (record.trigger[0], record.trigger[1]) if record.trigger else logged[0]["signal"]
        step = process_event(snapshot, event, payload, record.effect_results, record.time)
    if record.rules_version is None and _is_stricter_now(before, step):
        return None
    if isinstance(step, EffectRequest):
        return f"it needs an answer ({step.kind}) that the log does not hold"
    # Rules 1 let a sender repeat a protected key's value, and logged that as a change.
    ignored_keys = chart.protected_keys if record.rules_version is None else frozenset()
    sent_keys = {*payload, *(payload.get("contextUpdates") or ())} if step.accepted else set()
    return _compare_traces(logged, step.trace, ignored_keys & sent_keys)


def _is_timer_due(before: RunSnapshot, record: Record) -> bool:
    path, trigger = record.trigger
    deadline = before.state_data.get(path, EMPTY).get("timers", EMPTY).get(trigger)
    return deadline is not None and deadline <= record.time


def _is_stricter_now(before: RunSnapshot, step: Step | EffectRequest) -> bool:
    """Whether `step` meets a rule that did not exist when skillc 0.1 logged its record."""
    if isinstance(step, EffectRequest):
        # A sender could claim the outcome of the action in which a forced move had left the run.
        return step.kind == "action" and step.state.path == before.state
    return any(entry.get("code") in CODES_SINCE_RULES_2 for entry in step.trace)


def _list_accepted(trace: Sequence[JsonObject]) -> list[JsonObject]:
    return [entry for entry in trace if "to" in entry]


def _describe_targets(entries: list[JsonObject]) -> str:
    targets = (" and ".join(entry.get("states") or [entry["to"]]) for entry in entries)
    return "went to " + ", then ".join(targets) if entries else "was refused"


def _compare_traces(
    logged: Sequence[JsonObject], decided: Sequence[JsonObject], ignored_keys: frozenset[str]
) -> str | None:
    logged, decided = _list_accepted(logged), _list_accepted(decided)
    logged_targets, decided_targets = _describe_targets(logged), _describe_targets(decided)
    if logged_targets != decided_targets:
        return (
            f"the log says that it {logged_targets}, but the skill says that it {decided_targets}"
        )
    for logged_entry, decided_entry in zip(logged, decided, strict=True):
        for member, prefix in (("changes", "context."), ("state_data", "the data of ")):
            old, new = logged_entry.get(member, EMPTY), decided_entry.get(member, EMPTY)
            for key in (old.keys() | new.keys()) - ignored_keys:
                # As text, because Python considers True equal to 1.
                if len({key in each and encode_json(each[key]) for each in (old, new)}) > 1:
                    was, now = (format_value(each.get(key, UNDEFINED)) for each in (old, new))
                    return f"the log sets {prefix}{key} to {was}, but the skill sets it to {now}"
    return None
