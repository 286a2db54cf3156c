"""The rules for what a signal's payload may write to the context."""

from ..base.json_types import EMPTY, JsonObject
from ..expressions import js
from ..expressions.guard import MissingFact, format_value
from .chart import Chart, State, Transition
from .contracts import find_field_violation
from .failures import CheckIndeterminate, FailureCode, shorten_text
from .microstep import Microstep

# The keys that the runtime fills from a person's answer at a human gate.
ANSWER_KEYS = ("user_choice", "user_feedback")
UPDATES_PATH = ("payload", "contextUpdates")


def extract_context_fields(chart: Chart, payload: JsonObject) -> JsonObject:
    """Return the fields of `payload` that are context keys."""
    return {key: payload[key] for key in payload if key in chart.context_keys}


def read_sender_writes(microstep: Microstep) -> None:
    """Validate the context writes in the sent payload, and let the checks see its context keys."""
    if not isinstance(microstep.event, str):
        return
    chart, payload = microstep.configuration.chart, microstep.sent_payload
    updates = _read_updates(microstep) if "contextUpdates" in payload else EMPTY
    carried = extract_context_fields(chart, payload)
    if chart.protected_keys:
        carried = _filter_protected(microstep, carried)
        updates = _filter_protected(microstep, updates)
    set_carried_fields(microstep, carried)
    if updates:
        microstep.updates = updates
        check_fixed_keys(microstep, microstep.context, updates)


def _read_updates(microstep: Microstep) -> JsonObject:
    """Return the payload's `contextUpdates`. Raise if one contradicts the field of its name."""
    payload = microstep.sent_payload
    if not isinstance(updates := payload["contextUpdates"], dict):
        message = f"payload.contextUpdates must be an object, got {format_value(updates)}"
        raise CheckIndeterminate(FailureCode.INVALID_UPDATES, message)
    for key, value in updates.items():
        if not (
            js.is_same_json(payload.get(key, value), value) or _is_authored(microstep, key, value)
        ):
            raise CheckIndeterminate(
                FailureCode.CONTRADICTORY_UPDATE,
                f"payload.{key} is {format_value(payload[key])}, but contextUpdates.{key} is "
                f"{format_value(value)}. Send one value",
            )
    return updates


def set_carried_fields(microstep: Microstep, carried: JsonObject) -> None:
    """Let the checks see the initial context with `carried` merged in."""
    if microstep.configuration.chart.fixed_context:
        check_fixed_keys(microstep, microstep.initial_context, carried)
    microstep.carried = carried
    microstep.context = microstep.initial_context | carried


def check_fixed_keys(microstep: Microstep, context: JsonObject, changes: JsonObject) -> None:
    """Raise if `changes` would alter a fixed key that is set in `context`."""
    configuration = microstep.configuration
    for key in configuration.chart.fixed_context:
        old = context.get(key)
        if key in changes and old is not None and not js.is_same_json(old, changes[key]):
            scopes = [leaf.scope for leaf in configuration.leaves if leaf.scope is not None]
            is_visible = all(key in scope for scope in scopes)
            values = f" at {format_value(old)}, and this would make it {format_value(changes[key])}"
            raise CheckIndeterminate(
                FailureCode.FIXED_KEY,
                f"context.{key} is fixed{values if is_visible else ''}. "
                "Neither the payload nor the skill may change it",
            )


def check_declared_writes(microstep: Microstep, transition: Transition) -> None:
    """Raise if the sent payload changes a key that `transition.contract` does not declare."""
    assert transition.contract
    payload, fields = microstep.sent_payload, transition.contract["fields"]
    updates = payload.get("contextUpdates", EMPTY) if isinstance(microstep.event, str) else EMPTY
    carried = extract_context_fields(microstep.configuration.chart, payload)
    for key, value in {**carried, **updates}.items():
        if _is_unchanged(microstep, key, value) or _is_authored(microstep, key, value):
            continue
        if key in fields:
            violation = key not in payload and find_field_violation(key, fields[key], value)
            if violation:
                message = f"needs contextUpdates.{violation}"
                raise CheckIndeterminate(FailureCode.CONTRACT_VIOLATION, message)
        elif key not in updates or "contextUpdates" not in fields:
            raise CheckIndeterminate(
                FailureCode.UNDECLARED_WRITE,
                f"its payload_contract does not declare {key}, so it may not change "
                f"context.{key}. Send the signal without it",
            )


def check_guard_after_updates(microstep: Microstep, transition: Transition, leaf: State) -> None:
    """Raise if the guard of `transition` fails on the context keys that `contextUpdates` stores.

    Guards do not see `contextUpdates`, so a sender could otherwise pass on one value and store
    another. A guard that reads `payload.contextUpdates.KEY` has checked that key itself.
    """
    chart, guard = microstep.configuration.chart, transition.guard
    stored = extract_context_fields(chart, microstep.updates)
    if not (guard and stored and isinstance(microstep.event, str)):
        return
    context = {**microstep.initial_context, **microstep.carried}
    read_paths = {path[:3] for path in guard.reads}
    changed_keys = [
        key
        for key, value in stored.items()
        if not js.is_same_json(context.get(key, js.UNDEFINED), value)
        and not _is_authored(microstep, key, value)
        and read_paths.isdisjoint({UPDATES_PATH, (*UPDATES_PATH, key)})
    ]
    try:
        context.update({key: stored[key] for key in changed_keys})
        if not changed_keys or guard.test(microstep.payload, context, leaf.path):
            return
    except MissingFact, js.JsError, RecursionError:
        pass
    raise CheckIndeterminate(
        FailureCode.CONTRADICTORY_UPDATE,
        f"contextUpdates would change {', '.join(changed_keys)} so that "
        f"{shorten_text(transition.guard_text)} no longer holds. Send the value as a field of "
        "the payload, where the guard sees it",
    )


def _filter_protected(microstep: Microstep, writes: JsonObject) -> JsonObject:
    """Return `writes` without those that repeat a protected key's value. Raise if one changes it.

    A repeated value is dropped because it would undo what an action then writes.
    """
    allowed = {}
    for key, value in writes.items():
        is_protected = key in microstep.configuration.chart.protected_keys
        if not is_protected or _is_authored(microstep, key, value):
            allowed[key] = value
        elif not _is_unchanged(microstep, key, value):
            message = f"only the skill sets context.{key}. Send the signal without it"
            raise CheckIndeterminate(FailureCode.PROTECTED_KEY, message)
    return allowed


def _is_unchanged(microstep: Microstep, key: str, value: object) -> bool:
    return js.is_same_json(microstep.initial_context.get(key, js.UNDEFINED), value)


def _is_authored(microstep: Microstep, key: str, value: object) -> bool:
    """Whether an answer at an active human gate writes `value` to `key` with this signal."""
    for leaf in microstep.configuration.leaves:
        if leaf.human_gate and key in ANSWER_KEYS:
            return True
        for answer in (leaf.human_gate or EMPTY).get("answers", EMPTY).values():
            payload = answer.get("payload", EMPTY)
            writes = {**payload, **payload.get("contextUpdates", EMPTY)}
            written = writes.get(key, js.UNDEFINED)
            if answer["signal"] == microstep.event and js.is_same_json(written, value):
                return True
    return False
