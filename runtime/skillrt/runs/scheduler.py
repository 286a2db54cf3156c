"""Logs the events that no sender sends: timers, children's ends, and the start of activities.

There is no daemon. Whichever process next uses a run processes what is due, and the log's
optimistic concurrency lets only one of them commit each event.
"""

from collections.abc import Callable

from ..base.json_types import EMPTY, JsonObject
from ..engine.chart import CHILD_ENDED, ON_ERROR, START_ACTIVITIES
from ..engine.process import find_unstarted_state, process_event
from ..engine.results import Step
from ..storage.records import RULES_VERSION, Record, create_event
from ..storage.snapshots import RunSnapshot
from .base_run import BaseRun
from .effect_results import EffectResults

# Bounds one call, in case children that end at once restart each other in a cycle.
MAX_EVENTS_PER_CALL = 2000

# When an event became due, the state that it is addressed to, and its trigger.
type PendingEvent = tuple[int, str, str]


def list_due_events(snapshot: RunSnapshot, now: int) -> list[PendingEvent]:
    """Return the timers that are due at `now` and the awaited children that have ended."""
    events = []
    for path, data in snapshot.state_data.items():
        timers = data.get("timers", EMPTY).items()
        events += [(deadline, path, trigger) for trigger, deadline in timers if deadline <= now]
        if (child := data.get("child")) and "is_consumed" not in child:
            listed = snapshot.run_metadata.children.get(child.get("key"), EMPTY)
            if "outcome" in listed:
                events.append((listed["ended_at"], path, CHILD_ENDED))
    return sorted(events, key=lambda event: event[0])


def process_pending_events(run: BaseRun) -> None:
    """Process the due events of `run`, oldest first, unless it is paused or archived."""
    scheduler = _Scheduler(run)
    try:
        for _ in range(MAX_EVENTS_PER_CALL):
            if not scheduler.process_next_event():
                return
        notice = (
            f"The runtime stopped after {MAX_EVENTS_PER_CALL:,} transitions that needed no signal, "
            f"most likely in a loop through {run.snapshot.state}."
        )
        run.step_notices[notice] = None
    finally:
        scheduler.close()


class _Scheduler:
    def __init__(self, run: BaseRun) -> None:
        self.run = run
        self.now = run.jobs.get_time_ms()
        # Refused events stay due, and are evaluated again on the next use of the run.
        self.refused_events: set[PendingEvent] = set()
        self.effects: dict[PendingEvent, EffectResults] = {}
        self.unlock_actions: Callable[[], None] | None = None

    def close(self) -> None:
        self.run.store.release_write_lock()
        if self.unlock_actions:
            self.unlock_actions()

    def process_next_event(self) -> bool:
        """Try to log one event. Return False if none is due."""
        run, snapshot = self.run, self.run.snapshot
        if snapshot.run_metadata.children:
            # Deferred: a run with only timers does not need it.
            from .children import synchronize_child_runs

            run.store.release_write_lock()
            synchronize_child_runs(run)
        event = self._find_event()
        if event is None or run.store.is_read_only:
            return False
        effects = self.effects.setdefault(
            event, EffectResults(snapshot.transition_seq, run.workspace)
        )
        effects.restart(snapshot.transition_seq)
        machine, payload = run.get_machine_snapshot(), self._create_payload(event)
        while True:
            now = run.jobs.get_time_ms()
            step = process_event(machine, event[1:], payload, effects.results, now)
            if isinstance(step, Step):
                break
            run.store.release_write_lock()
            if step.kind == "action" and not self.unlock_actions:
                # Otherwise each process that sees the event would perform its action.
                self.unlock_actions = run.store.lock_actions(run.job.id)
            if run.log.catch_up():
                return True
            effects.resolve(step, run.handle_effect)
        record = self._create_record(event, step, payload, effects, now)
        if record is None or run.log.append(record):
            del self.effects[event]
            if record:
                run.record_step(step)
            if step.accepted:
                run.write_due_deliverables(step)
                if record and record.source == "timer":
                    run.step_notices[f'The timer "{event[2]}" of {event[1]} has fired.'] = None
            else:
                self.refused_events.add(event)
        return True

    def _find_event(self) -> PendingEvent | None:
        run, metadata = self.run, self.run.snapshot.run_metadata
        if metadata.paused or metadata.archived:
            return None
        if state := find_unstarted_state(run.get_machine_snapshot()):
            events = [(0, state.path, START_ACTIVITIES)]
        else:
            events = list_due_events(run.snapshot, self.now)
        return next((event for event in events if event not in self.refused_events), None)

    def _create_payload(self, event: PendingEvent) -> JsonObject:
        if event[2] != CHILD_ENDED:
            return EMPTY
        from .children import create_end_payload

        return create_end_payload(self.run, self.run.snapshot.state_data[event[1]]["child"]["key"])

    def _create_record(
        self, event: PendingEvent, step: Step, payload: JsonObject, effects: EffectResults, now: int
    ) -> Record | None:
        """Return the record of `step`, or None if it repeats a refusal that is already logged."""
        (deadline, path, trigger), snapshot = event, self.run.snapshot
        is_timer = trigger not in (CHILD_ENDED, START_ACTIVITIES)
        record = Record(
            time=now,
            behaviour=snapshot.behaviour,
            rules_version=RULES_VERSION,
            source="timer" if is_timer else "runtime",
            trigger=(path, trigger),
            payload=payload,
            effect_results=effects.results,
            code_state=effects.code_state,
            microsteps=step.trace,
        )
        key, blocked = f"{path} {trigger}", snapshot.state_metadata.blocked
        if step.accepted:
            if is_timer:
                record.events = [
                    create_event("TIMER_FIRED", state=path, timer=trigger, deadline=deadline)
                ]
            if key in blocked:
                record.state_metadata = {"blocked": None}
            if step.signal == ON_ERROR and payload["outcome"] == "success":
                failures = step.list_microsteps()[0].failures
                reasons = dict.fromkeys(failure.message for failure in failures)
                error = f"The child skill succeeded, but {path} took on_error: {' '.join(reasons)}"
                record.state_metadata = {**record.state_metadata, "child_error": error}
            return record
        reason = step.reason or f"{path} has no transition for {trigger}."
        record.state_metadata = {"blocked": {**blocked, key: reason}}
        return None if blocked.get(key) == reason else record
