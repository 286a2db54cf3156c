"""Counts an agent's idle turns, and bypasses, pauses and resumes runs."""

from ..base.errors import SkillError
from ..base.json_types import EMPTY, JsonObject
from ..base.redaction import redact_input
from ..engine.chart import BYPASS_STATE, State
from ..engine.configuration import resolve_configuration
from ..storage.records import Record, create_event, iter_records
from .base_run import BaseRun, list_unfinished_leaves
from .forced_moves import create_forced_microstep


def log_tool_violation(
    run: BaseRun, tool: str, reason: str, denied: bool, details: JsonObject = EMPTY
) -> None:
    """Log a call of `tool` that the active states do not allow. `details` join the event."""
    payload = {
        "tool": tool,
        "reason": redact_input(reason),
        "allowed_tools": run.allowed_tools or [],
    }
    event = create_event("BYPASS_DETECTED", **payload, denied=denied, **redact_input(details))
    run.append_record(lambda: Record(events=[event]))


def count_turn(run: BaseRun, changed_at: int) -> int | None:
    """Count a turn whose last change came after record `changed_at`, unless a signal followed it.

    Return the number of idle turns that remain, which is negative if this one caused a bypass.
    """
    remaining_turns = None

    def create_record() -> Record | None:
        nonlocal remaining_turns
        remaining_turns = None
        if not _is_supervised(run) or _has_signal_since(run, changed_at):
            return None
        turns = _get_count(run, run.snapshot.state_metadata.idle_turns) + 1
        remaining_turns = _get_limiting_leaf(run).max_idle_turns - turns
        if remaining_turns < 0:
            return _create_bypass(run, turns, f"{turns} turns changed something and sent no signal")
        return _create_count(
            run, "idle_turns", turns, "AGENT_TURN_ENDED", turns_since_last_signal=turns
        )

    run.append_record(create_record)
    return remaining_turns


def count_view(run: BaseRun) -> bool:
    """Count a view, where no hook reports turns. Return whether it caused a bypass."""

    def create_record() -> Record | None:
        if not _is_supervised(run):
            return None
        leaf = _get_limiting_leaf(run)
        views = _get_count(run, run.snapshot.state_metadata.views) + 1
        turns = max(1, views - leaf.max_view_refetches)
        if turns > leaf.max_idle_turns:
            return _create_bypass(run, turns, f"the state was read {views} times without a signal")
        if 1 < views <= leaf.max_view_refetches + 1:
            return _create_count(run, "views", views, "STATE_VIEW_REFETCHED", refetches=views - 1)
        return _create_count(
            run, "views", views, "AGENT_TURN_STARTED", turns_since_last_signal=turns
        )

    return run.append_record(create_record) and bool(run.snapshot.state_metadata.bypassed_from)


def _is_supervised(run: BaseRun) -> bool:
    """While a state waits for a child, the agent's signals go to that child."""
    metadata = run.snapshot.run_metadata
    awaits_child = any(state.invoke for state in run.configuration.states)
    is_exempt = metadata.paused or metadata.archived or awaits_child
    return run.chart.strict and run.status == "active" and not is_exempt


def _get_limiting_leaf(run: BaseRun) -> State:
    """Return the leaf whose idle limit applies: the highest, as the agent may be in any region."""
    leaves = list_unfinished_leaves(run.configuration.leaves)
    return max(leaves, key=lambda leaf: leaf.max_idle_turns)


def _has_signal_since(run: BaseRun, seq: int) -> bool:
    """A refused signal counts too, and only the log shows one."""
    records = iter_records(run.store, run.job.number, seq)
    return run.snapshot.transition_seq > seq or any(
        record.source is not None and not record.trigger for record in records
    )


def _get_count(run: BaseRun, counter: JsonObject | None) -> int:
    return 0 if counter is None or _has_signal_since(run, counter["seq"]) else int(counter["count"])


def _create_count(run: BaseRun, name: str, count: int, event_type: str, **details: int) -> Record:
    return Record(
        events=[create_event(event_type, state=run.snapshot.state, **details)],
        state_metadata={name: {"count": count, "seq": run.snapshot.seq}},
    )


def _create_bypass(run: BaseRun, turns: int, reason: str) -> Record:
    leaf, snapshot = _get_limiting_leaf(run), run.snapshot
    details = {"turns": turns, "max_idle_turns": leaf.max_idle_turns, "state": snapshot.state}
    target = resolve_configuration(run.chart, [leaf.bypass_target])
    return Record(
        events=[create_event("BYPASS_DETECTED", reason=reason, **details)],
        microsteps=[
            create_forced_microstep(BYPASS_STATE, snapshot.state, target, snapshot.state_data)
        ],
        state_metadata={"bypassed_from": snapshot.state},
    )


def pause(run: BaseRun, reason: str | None = None) -> None:
    """Pause `run`: it takes no signal, fires no timer and binds no agent until it is resumed."""

    def create_record() -> Record | None:
        run.require_live()
        if run.snapshot.run_metadata.paused:
            return None
        event = create_event("RUN_PAUSED", reason=redact_input(reason))
        return Record(events=[event], run_metadata={"paused": True})

    run.append_record(create_record)


def resume(run: BaseRun) -> None:
    """End a pause. After a bypass, return to the earlier states, with their loops and timers."""

    def create_record() -> Record:
        run.require_live()
        snapshot, microsteps = run.snapshot, []
        # A transition of the skill's own can lead to the bypass state too.
        state = snapshot.state_metadata.bypassed_from or snapshot.previous_state
        if state and run.status == "bypassed":
            target = resolve_configuration(run.chart, snapshot.suspended.get("states", [state]))
            state_data = snapshot.suspended.get("state_data", EMPTY)
            microsteps = [
                create_forced_microstep("RUN_RESUMED", snapshot.state, target, state_data)
            ]
        elif not snapshot.run_metadata.paused:
            raise SkillError(
                f"this run of {run.chart.name} is neither paused nor bypassed",
                f"{run.format_command('state')} shows where it stands",
            )
        return Record(
            events=[create_event("RUN_RESUMED", state=state if microsteps else snapshot.state)],
            microsteps=microsteps,
            run_metadata={"paused": None},
            state_metadata={"idle_turns": None, "views": None},
        )

    run.append_record(create_record)
