"""Explains a difference between release 0.1.0 and a later version by a rule in the changelog.

Each rule is decided from the request and the manifest. A refusal's text is only searched for the
name of the field at fault.
"""

import re
from copy import deepcopy

OPTION_RULE = "answer resolves to an option"
GUARD_PATH = re.compile(r"\b(payload|context)((?:\??\.\w+)+)")
# Members of an event that vary between runs, or that are prose.
VOLATILE_KEYS = {"timestamp", "run_id", "child_run_id", "reason", "error", "output", "duration_ms"}


def remove_volatile_keys(value):
    """Return the events in `value` without their `VOLATILE_KEYS`."""
    if isinstance(value, list):
        return [remove_volatile_keys(item) for item in value]
    if isinstance(value, dict):
        return {
            key: remove_volatile_keys(item)
            for key, item in value.items()
            if key not in VOLATILE_KEYS
        }
    return value


def list_differences(old, new):
    """Return the names of the members in which two workers' responses differ."""
    names = ["error", "accepted", "waiting", "state", "status", "context"]
    differences = [name for name in names if old.get(name) != new.get(name)]
    return differences + ["events"] * (
        remove_volatile_keys(old["events"]) != remove_volatile_keys(new["events"])
    )


def iter_states_on_path(manifest, path):
    """Yield the manifest's definition of each state on the dotted `path`, outermost first."""
    states = manifest["states"]
    for name in path.split("."):
        state = states.get(name) or {}
        yield state
        states = state.get("substates", {})


def get_human_gate(manifest, path):
    gates = [
        state["human_gate"]
        for state in iter_states_on_path(manifest, path)
        if "human_gate" in state
    ]
    return gates[-1] if gates else None


def list_transitions(manifest, path, signal):
    transitions = []
    for state in iter_states_on_path(manifest, path):
        alternatives = (state.get("transitions") or {}).get(signal, [])
        transitions += alternatives if isinstance(alternatives, list) else [alternatives]
    return [transition for transition in transitions if isinstance(transition, dict)]


def get_value(data, names):
    """Return the value at the path `names`, or None if it is absent."""
    for name in names:
        if name == "length" and isinstance(data, list | str):
            return len(data)
        data = data.get(name) if isinstance(data, dict) else None
    return data


def is_equal_after_option_resolution(request, old, new):
    """Whether `new` is `old` with the answer replaced by an option, which bars other signals."""
    old, new = deepcopy(old), deepcopy(new)
    choices = {}
    for response in (old, new):
        for event in response["events"]:
            if event["type"] == "DECISION_RECORDED":
                event["payload"].pop("barred", None)
                choices[event["payload"]["choice"]] = request["choice"]

    def restore_choice(value):
        if isinstance(value, dict):
            return {key: restore_choice(item) for key, item in value.items()}
        if isinstance(value, list):
            return [restore_choice(item) for item in value]
        return choices.get(value, value)

    return not list_differences(restore_choice(old), restore_choice(new))


def update_barred_signals(barred_signals, events):
    """Return the signals that the recorded answer rules out, after `events`."""
    for event in events:
        if event["type"] in ("DECISION_RECORDED", "STATE_TRANSITION"):
            barred_signals = event["payload"].get("barred", [])
    return barred_signals


def classify_difference(manifest, before, request, old, new):
    """Return the rule that explains the response `new`, or None. `before` precedes `request`."""
    gate = get_human_gate(manifest, before["state"])
    if request["method"] == "answer":
        is_guessed = gate is not None and "answers" not in gate
        if is_guessed and is_equal_after_option_resolution(request, old, new):
            return OPTION_RULE
        return "answer is not guessed" if is_guessed and not new["accepted"] else None
    if request["method"] != "emit" or new["accepted"]:
        return None
    if gate is not None and new["waiting"]:
        return "human gate needs an answer"
    if gate is not None and request["signal"] in before["barred_signals"]:
        return "signal contradicts the answer"
    payload = request["payload"]
    updates = payload.get("contextUpdates", {})
    context_keys = manifest.get("context_keys", [])
    transitions = list_transitions(manifest, before["state"], request["signal"])
    reason_words = set(re.findall(r"\w+", new["reason"]))
    if (
        gate is not None
        and "approved" in payload.keys() & reason_words
        and before["status"] == "active"
    ):
        return "payload contradicts the answer"
    if any(
        key in reason_words and payload.get(key, value) != value for key, value in updates.items()
    ):
        return "contextUpdates contradicts the payload"
    if reason_words & updates.keys() - set(context_keys):
        return "protected key"
    # The release ran the observed command before it refused this, and logged the command's facts.
    commands = str([transition.get("observe") for transition in transitions])
    if list_differences(old, new) == ["events"] and any(
        f"context.{key}" in commands and before["context"].get(key) not in (None, value)
        for key, value in updates.items()
        if key in reason_words
    ):
        return "fixed key is refused before the gate runs"
    written_keys = reason_words & (updates.keys() | (payload.keys() & set(context_keys)))
    contracts = [
        transition["payload_contract"]
        for transition in transitions
        if "payload_contract" in transition
    ]
    if any(written_keys - contract.get("fields", {}).keys() for contract in contracts):
        return "write past the payload contract"
    roots = {"payload": payload, "context": {**before["context"], **payload}}
    guards = " ".join(
        f"{transition.get('guard', '')} {transition.get('judgment', {}).get('criterion', '')}"
        for transition in transitions
    )
    for root, path in GUARD_PATH.findall(guards):
        names = re.findall(r"\w+", path)
        value = get_value(roots[root], names)
        is_ordered = re.search(rf"{re.escape(path)}\)?\s*[<>]", guards) is not None
        is_unknown = value is None or (is_ordered and type(value) not in (int, float))
        if is_unknown and reason_words & set(names):
            return "missing fact"
    return None
