"""Converts a machine's snapshot to JSON data and back."""

import json
from collections.abc import Mapping
from functools import lru_cache

from ..base.errors import SkillError
from ..base.json_types import EMPTY, JsonObject, JsonValue
from ..engine.chart import Chart, State
from ..engine.configuration import Configuration, Snapshot, create_snapshot
from ..expressions.js import clone
from .library import parse_model_state

SNAPSHOT_FORMAT = 1
MEMBER_TYPES = {"states": list, "context": dict, "state_data": dict}
DECISION_KEYS = frozenset(("choice", "approved", "feedback"))


def dump_snapshot(snapshot: Snapshot, decisions: JsonObject) -> JsonObject:
    """Return a copy of `snapshot` as JSON data, with the name and version of its skill."""
    chart = snapshot.configuration.chart
    data = {
        **_create_header(chart),
        "states": snapshot.configuration.leaf_paths,
        "context": snapshot.context,
        "state_data": snapshot.state_data,
        **({"decisions": decisions} if decisions else {}),
    }
    try:
        copy: JsonObject = json.loads(json.dumps(data, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise SkillError(f"the context of {chart.name} is not JSON data: {error}") from None
    return copy


def load_snapshot(chart: Chart, data: Mapping[str, JsonValue]) -> Snapshot:
    """The inverse of `dump_snapshot`. Raise if `data` does not fit `chart`."""
    try:
        paths, context, state_data = data["states"], data["context"], data["state_data"]
        configuration = None
        if (
            data["format"] == SNAPSHOT_FORMAT
            and data["skill"] == chart.name
            and data["version"] == chart.behaviour
            and isinstance(paths, list)
            and isinstance(context, dict)
            and isinstance(state_data, dict)
        ):
            configuration = _parse_leaves(chart, tuple(paths))
    except LookupError, TypeError:
        configuration = None
    if configuration is None:
        raise _create_error(chart, _describe_mismatch(chart, data))
    if state_data or configuration.states_with_data:
        active = {state.path: state for state in configuration.states}
        for path in (*active, *state_data):
            if path not in active or not _is_valid(active[path], state_data.get(path, {})):
                raise _create_error(chart, f"the `state_data` of {path} is invalid")
        return create_snapshot(configuration, clone(context), clone(state_data))
    return create_snapshot(configuration, clone(context) if context else {}, EMPTY)


@lru_cache(maxsize=1024)
def _parse_leaves(chart: Chart, paths: tuple[str, ...]) -> Configuration | None:
    """Return the configuration whose leaves are exactly `paths`, if there is one."""
    if {type(path) for path in paths} != {str}:
        return None
    configuration = parse_model_state(chart, paths)
    return configuration if configuration.leaf_paths == sorted(paths) else None


def load_decisions(snapshot: Snapshot, data: Mapping[str, JsonValue]) -> JsonObject:
    """Return a copy of the `decisions` in `data`. Raise unless each answers an active gate."""
    decisions = data["decisions"]
    gates = {leaf.path for leaf in snapshot.configuration.leaves if leaf.human_gate}
    if not isinstance(decisions, dict) or not all(
        path in gates and isinstance(decision, dict) and DECISION_KEYS.issubset(decision)
        for path, decision in decisions.items()
    ):
        raise _create_error(snapshot.configuration.chart, "`decisions` is invalid")
    return dict(clone(decisions))


def _create_header(chart: Chart) -> JsonObject:
    return {"format": SNAPSHOT_FORMAT, "skill": chart.name, "version": chart.behaviour}


def _create_error(chart: Chart, problem: str) -> SkillError:
    return SkillError(
        f"the snapshot does not fit {chart.name}: {problem}",
        "to resume another version by its state, use Machine(context, start_value=state)",
    )


def _describe_mismatch(chart: Chart, data: object) -> str:
    if not isinstance(data, Mapping):
        return f"it must be a dict, not {type(data).__name__}"
    for name, expected in _create_header(chart).items():
        if data.get(name) != expected:
            return f"its {name} is {data.get(name)!r}, not {expected!r}"
    for name, expected_type in MEMBER_TYPES.items():
        if not isinstance(data.get(name), expected_type):
            return f"`{name}` must be a {expected_type.__name__}"
    return "`states` must list the active states"


def _is_valid(state: State, data: JsonValue) -> bool:
    if not isinstance(data, dict) or data.keys() != state.data_keys:
        return False
    items, index = data.get("items", []), data.get("index", -1)
    if not (isinstance(items, list) and type(index) is int and -1 <= index < len(items)):
        return False
    if not all(isinstance(data.get(key, {}), dict) for key in ("timers", "files", "child")):
        return False
    timers = data.get("timers", {})
    return all(name in state.timers and type(timers[name]) is int for name in timers)
