"""Moves that run no action and no gate: bypass, resume and upgrade."""

from ..base.json_types import JsonObject
from ..engine.configuration import Configuration


def create_forced_microstep(
    signal: str, origin: str, target: Configuration, state_data: JsonObject
) -> JsonObject:
    """Return the trace entry of a move from the state `origin` to `target`.

    The states of `target` keep their entries in `state_data`. The scheduler starts any
    activity that then has no data.
    """
    paths = (state.path for state in target.states_with_data)
    kept = {path: state_data[path] for path in paths if state_data.get(path)}
    optional = {"states": len(target.leaves) > 1 and target.leaf_paths, "state_data": kept}
    return {
        "signal": signal,
        "from": origin,
        "to": target.path,
        "forced": True,
        "basis": "enforced",
        **{name: value for name, value in optional.items() if value},
    }
