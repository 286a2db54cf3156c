"""The metrics of a heat map, and the shading that each gives a state."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from skillc.draw.svg import Heat

from ..operations.statistics.results import StateStatistics
from ..text.statistics import format_seconds, format_share


class Metric(NamedTuple):
    """`full_scale` is the value with the strongest shade; None means the largest that occurs."""

    title: str
    get_value: Callable[[StateStatistics], float | None]
    format_value: Callable[[float], str] = "{:,}".format
    full_scale: float | None = None


METRICS = {
    "refusals": Metric("Refusals", lambda state: state.refusals),
    "time": Metric("Median time", lambda state: state.median_seconds, format_seconds),
    "visits": Metric("Visits", lambda state: state.visits),
    "open": Metric("Open runs", lambda state: state.open_runs),
    "denials": Metric("Denied tools", lambda state: state.denials),
    "claimed": Metric("Claimed", lambda state: state.claimed_share, format_share, 1),
}


def compute_heat(states: Sequence[StateStatistics], metric: Metric) -> dict[str, Heat]:
    """Return the shading of each of `states` whose value of `metric` is positive, by path."""
    values = {state.state: value for state in states if (value := metric.get_value(state))}
    # A parent's figures include its substates', and would otherwise set the scale.
    parents = {state.state.rpartition(".")[0] for state in states}
    leaf_values = (value for path, value in values.items() if path not in parents)
    scale = metric.full_scale or max(leaf_values, default=max(values.values(), default=1))
    return {
        path: Heat(min(value / scale, 1), metric.format_value(value))
        for path, value in values.items()
    }
