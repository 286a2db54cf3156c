"""The signals that an agent may send, as tool definitions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypedDict

from ..base.json_types import JsonObject
from ..engine.chart import Chart, State, Transition
from ..engine.configuration import Configuration, find_common_ancestor
from ..engine.failures import FailureCode
from ..engine.results import Step, create_refusal
from ..runs.base_run import BaseRun
from ..runs.gate_choices import APPROVED, REJECTED, RESPONSE, get_gate_signals
from ..runs.views import excludes_signal
from .schemas import create_input_schema, find_undeclared_field

# The names that the APIs of Anthropic, Google and OpenAI all accept.
MAX_NAME_LENGTH = 64
TOOL_NAME = re.compile(rf"[A-Za-z_][A-Za-z0-9_-]{{0,{MAX_NAME_LENGTH - 1}}}")


class ToolDefinition(TypedDict):
    name: str
    description: str
    input_schema: dict[str, Any]


def create_tool_definitions(run: BaseRun) -> dict[str, ToolDefinition]:
    """Return the definition of each signal that an agent may send to `run` now, by signal."""
    metadata = run.snapshot.run_metadata
    if metadata.paused or metadata.archived:
        return {}
    configuration, names = run.configuration, assign_tool_names(run.chart)
    groups: dict[str, list[Transition]] = {}
    for transition in configuration.get_candidate_transitions():
        groups.setdefault(transition.signal, []).append(transition)
    reserved = {*_iter_human_signals(run, list(groups)), *_iter_runtime_signals(configuration)}
    return {
        signal: {
            "name": names[signal],
            "description": _describe_signal(alternatives),
            "input_schema": create_input_schema(alternatives, run.chart, run.snapshot.context),
        }
        for signal, alternatives in groups.items()
        if signal not in reserved
    }


def resolve_tool_call(run: BaseRun, name: str, arguments: object) -> str | Step:
    """Return the signal of the tool `name`, or a refusal if an agent may not make this call."""
    definitions = create_tool_definitions(run)
    signal = next((key for key, tool in definitions.items() if tool["name"] == name), None)
    code = FailureCode.CONTRACT_VIOLATION
    if signal is None:
        names = ", ".join(tool["name"] for tool in definitions.values())
        hint = f"Call one of: {names}." if names else "No signal can be sent now."
        code, explanation = FailureCode.UNKNOWN_SIGNAL, f"this state has no such tool. {hint}"
    elif not isinstance(arguments, Mapping):
        explanation = f"its arguments must be an object, not {type(arguments).__name__}."
    elif field := find_undeclared_field(definitions[signal]["input_schema"], dict(arguments)):
        explanation = f"it takes no argument {field}. Call it again without that."
    else:
        return signal
    return create_refusal(run.get_machine_snapshot(), signal or str(name), code, explanation)


def assign_tool_names(chart: Chart) -> dict[str, str]:
    """Map each signal of `chart` to a distinct tool name: the signal itself, if that is valid."""
    signals = dict.fromkeys(transition.signal for transition in chart.iter_transitions())
    names = {signal: signal for signal in signals if TOOL_NAME.fullmatch(signal)}
    used_names = set(names)
    for signal in signals:
        if signal not in names:
            name = stem = re.sub(r"[^A-Za-z0-9_-]|^(?![A-Za-z_])", "_", signal)[:MAX_NAME_LENGTH]
            number = 1
            while name in used_names:
                number += 1
                name = stem[: MAX_NAME_LENGTH - len(f"_{number}")] + f"_{number}"
            names[signal] = name
            used_names.add(name)
    return names


def _iter_human_signals(run: BaseRun, offered: Sequence[str]) -> Iterator[str]:
    """Yield the signals that need an answer, or that the recorded answer rules out."""
    answered: set[str] = set()
    for leaf in run.list_open_gates():
        decision: JsonObject | None = run.snapshot.get_leaf_metadata(leaf.path).decision
        signals = get_gate_signals(leaf)
        if decision is None:
            yield from signals
        else:
            answered.update(signals)
            checked = offered if len(run.snapshot.states) == 1 else signals
            yield from (signal for signal in checked if excludes_signal(decision, signal))
    yield from {APPROVED, REJECTED, RESPONSE} - answered


def _iter_runtime_signals(configuration: Configuration) -> Iterator[str]:
    """Yield the outcomes of runtime actions, and the signals that `emit_signal` will send."""
    chart = configuration.chart
    for leaf in configuration.leaves:
        if leaf.runtime_action:
            yield from (leaf.runtime_action[key] for key in ("on_success", "on_failure"))
    for state in chart.states.values():
        # An active state has sent its entry signals. If one was refused, the agent sends it again.
        actions = (*state.on_exit, *(() if state in configuration.states else state.on_enter))
        for signal in filter(None, (action.get("emit_signal") for action in actions)):
            owners = (owner for owner in configuration.states if signal in owner.on)
            if any(_can_be_active_together(state, owner) for owner in owners):
                yield signal


def _can_be_active_together(first: State, second: State) -> bool:
    ancestor = find_common_ancestor(first, second)
    return ancestor is not None and (ancestor.parallel or ancestor in (first, second))


def _describe_signal(alternatives: Sequence[Transition]) -> str:
    """Return one line for each alternative: the author's description, or else what it does."""
    lines = []
    for transition in alternatives:
        condition = f" if {transition.guard_text}" if transition.guard_text else ""
        lines.append(transition.description or f"Go to {transition.target}{condition}.")
    return "\n".join(dict.fromkeys(line.strip() for line in lines))
