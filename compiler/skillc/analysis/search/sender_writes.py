"""The context keys that a sender may write with a signal."""

from collections.abc import Iterable

from skillrt.engine.chart import Transition
from skillrt.engine.configuration import Configuration
from skillrt.engine.context_writes import ANSWER_KEYS

from ..logic.formulas import encode_known


def has_human_gate(configuration: Configuration) -> bool:
    return any(leaf.human_gate for leaf in configuration.leaves)


def find_answer_values(configuration: Configuration, signal: str) -> dict[str, list[str]]:
    """Return, by key, the encoded values that the active gates' `answers` send with `signal`."""
    values: dict[str, dict[str, None]] = {}
    for leaf in configuration.leaves:
        for answer in (leaf.human_gate or {}).get("answers", {}).values():
            payload = answer.get("payload", {}) if answer["signal"] == signal else {}
            for key, value in {**payload, **payload.get("contextUpdates", {})}.items():
                values.setdefault(key, {})[encode_known(value)] = None
    return {key: list(texts) for key, texts in values.items()}


def find_blocked_keys(
    configuration: Configuration, transition: Transition, keys: Iterable[str]
) -> set[str]:
    """Return the `keys` that a sender cannot choose a value for when it takes `transition`."""
    if configuration.acting_state:
        return set(keys)
    declared = transition.contract["fields"] if transition.contract else ["contextUpdates"]
    protected_keys = configuration.chart.protected_keys
    blocked_keys = {
        key
        for key in keys
        if key in protected_keys or not ("contextUpdates" in declared or key in declared)
    }
    return blocked_keys.difference(ANSWER_KEYS) if has_human_gate(configuration) else blocked_keys
