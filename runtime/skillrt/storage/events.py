"""Derives a run's events from its records. The log stores no event that a microstep implies."""

from collections.abc import Iterable, Iterator, Sequence

from ..base.json_types import EMPTY, JsonObject
from .records import Record
from .snapshots import RunSnapshot, is_within

# An event's type, state and payload.
type Event = tuple[str, str, JsonObject]

HOOK_EVENT_TYPES = {"on_exit": "STATE_EXIT_HOOK", "on_enter": "STATE_ENTRY_HOOK"}


def count_events(records: Iterable[Record]) -> int:
    """Return the number of events in `records`, which does not depend on the run's state."""
    snapshot = RunSnapshot()
    return sum(1 for record in records for _ in iter_record_events(record, snapshot, ""))


def iter_record_events(
    record: Record, before: RunSnapshot, skill_name: str
) -> Iterator[tuple[Event, JsonObject]]:
    """Yield each event of `record`, with the `source` and `idempotency_key` of its signal."""
    for event in record.events:
        yield (event["type"], before.state, event["payload"]), EMPTY
    context = before.context
    for index, microstep in enumerate(record.list_displayed_microsteps()):
        next_context = {**context, **microstep["changes"]} if "changes" in microstep else context
        sender = {"source": microstep.get("source", record.source)}
        if index == 0 and record.key is not None:
            sender["idempotency_key"] = record.key
        if index == 0 and record.is_start:
            events = _iter_start_events(microstep, dict(next_context), skill_name, record.overrides)
        else:
            sent_payload = microstep.get("payload", EMPTY if index else record.payload or EMPTY)
            payload = {**sent_payload, **microstep.get("facts", EMPTY)}
            events = _iter_microstep_events(microstep, payload, context, next_context)
        for derived_event in events:
            if record.code_state and derived_event[0] == "STATE_TRANSITION":
                derived_event[2]["code_state"] = record.code_state
            yield derived_event, sender
        context = next_context


def _iter_start_events(
    microstep: JsonObject, context: JsonObject, skill_name: str, overrides: JsonObject
) -> Iterator[Event]:
    state = microstep["to"]
    payload = {"skill": skill_name, "initial_state": state, "active_path": state.split(".")}
    if overrides:
        payload["overrides"] = overrides
    payload |= {"context": context, "contextUpdates": context, **_get_leaves(microstep)}
    yield "SKILL_INITIALIZED", state, payload
    yield from _iter_entry_events(microstep, EMPTY, context)


def _get_leaves(microstep: JsonObject) -> JsonObject:
    return {"states": microstep["states"]} if "states" in microstep else EMPTY


def _iter_microstep_events(
    microstep: JsonObject, payload: JsonObject, old_context: JsonObject, new_context: JsonObject
) -> Iterator[Event]:
    signal, origin = microstep["signal"], microstep["from"]
    if action := microstep.get("action"):
        started = {"state": origin, "kind": action["result"].get("kind"), "attempt": 1}
        yield "RUNTIME_ACTION_STARTED", origin, started
        result = {"outcome": action["result"]["outcome"], "observation": action.get("observation")}
        yield "RUNTIME_ACTION_COMPLETED", origin, {**started, **result}
    if not microstep.get("forced"):
        yield "SIGNAL_EMITTED", origin, {**payload, "signal": signal}
    for attempt in microstep.get("tried", ()):
        yield from _iter_guard_events(microstep, attempt)
    if "waiting" in microstep:
        yield "APPROVAL_REQUESTED", origin, {**microstep["waiting"], "reason": microstep["reason"]}
    if "cycle" in microstep:
        yield "SIGNAL_QUEUE_CYCLE_DETECTED", origin, {"pendingSignals": microstep["cycle"]}
    if "reason" in microstep:
        yield "SIGNAL_REFUSED", origin, {"signal": signal, "reason": microstep["reason"]}
    if "to" not in microstep:
        return
    if "child" in microstep:
        yield "CHILD_RUN_STARTED", origin, microstep["child"]
    target = microstep["to"]
    transition = {"from": origin, "to": target, "signal": signal, **_get_leaves(microstep)}
    yield from _iter_hook_events(microstep, "on_exit")
    details = {
        "payload": payload,
        "contextUpdates": microstep.get("changes", {}),
        "basis": microstep.get("basis", "claimed"),
    }
    yield "STATE_TRANSITION", target, {**transition, **details}
    if not microstep.get("forced"):
        yield from _iter_entry_events(microstep, old_context, new_context)
        yield "TRANSITION_COMPLETED", target, transition


def _iter_guard_events(microstep: JsonObject, attempt: JsonObject) -> Iterator[Event]:
    origin, owner, signal = microstep["from"], attempt["owner"], microstep["signal"]
    if owner != origin and is_within(origin, owner):
        depth = origin.count(".") - owner.count(".")
        bubbled = {"signal": signal, "fromLeaf": origin, "handledAt": owner, "depth": depth}
        yield "EVENT_BUBBLED", origin, bubbled
    evaluation = {key: value for key, value in attempt.items() if key not in ("owner", "index")}
    judged = (each for each in reversed(microstep["tried"]) if "judgment" in each)
    is_detour = "via" in microstep and attempt is next(judged, None)
    if is_detour:
        evaluation.update(fallbackTriggered=True, fallbackTarget=microstep["to"])
    yield "GUARD_EVALUATED", owner, {**evaluation, "handledAt": owner}
    if is_detour:
        verdict = attempt["judgment"]
        route = {"from": origin, "to": microstep["to"], "originalTarget": attempt["target"]}
        cause = {"reason": verdict.get("reason"), "band": verdict["band"], "judgment": verdict}
        yield "GUARD_FALLBACK_TRIGGERED", origin, {**route, **cause}


def list_origin_leaves(microstep: JsonObject, leaves: Sequence[str]) -> list[str]:
    """Return those of the active `leaves` whose transitions `microstep` evaluated, or else all."""
    prefixes = tuple(f"{attempt['owner']}." for attempt in microstep.get("tried", ()))
    return [path for path in leaves if f"{path}.".startswith(prefixes)] or list(leaves)


def list_entered_states(microstep: JsonObject) -> list[str]:
    """Return the paths of the states that the accepted `microstep` enters, outermost first."""
    if "entered" in microstep:
        return list(microstep["entered"])
    old, new = microstep["from"].split("."), microstep["to"].split(".")
    return [".".join(new[:depth]) for depth in range(1, len(new) + 1) if old[:depth] != new[:depth]]


def _iter_entry_events(
    microstep: JsonObject, old_context: JsonObject, new_context: JsonObject
) -> Iterator[Event]:
    # A visit shows the context as it was before the entry actions.
    entry_keys = microstep.get("entry_keys", ())
    context = {key: value for key, value in new_context.items() if key not in entry_keys}
    context |= {key: old_context[key] for key in entry_keys if key in old_context}
    for state in list_entered_states(microstep):
        yield "STATE_VISITED", state, {"state": state, "context_snapshot": context}
        if gate := microstep.get("gates", EMPTY).get(state):
            question = {"gateType": gate["type"], "tool": gate["tool"], "options": gate["options"]}
            yield "HUMAN_GATE_ENTERED", state, {"state": state, **question}
        yield from _iter_hook_events(microstep, "on_enter", state)
    for state, data in microstep.get("state_data", EMPTY).items():
        if data and "child" in data:
            yield "CHILD_RUN_STARTED", state, data["child"]


def _iter_hook_events(
    microstep: JsonObject, expected_hook: str, expected_state: str | None = None
) -> Iterator[Event]:
    for hook, state, signal, label in microstep.get("hooks", ()):
        if hook == expected_hook and expected_state in (None, state):
            payload = {"state": state, "signalEmitted": signal, "action": label}
            yield HOOK_EVENT_TYPES[hook], state, payload
