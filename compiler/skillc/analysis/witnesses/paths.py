"""A run that the engine has really processed, with stub effects."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

from skillrt.base.json_types import EMPTY, JsonObject
from skillrt.engine.chart import CHILD_ENDED, START_ACTIVITIES, Chart
from skillrt.engine.configuration import Configuration, Snapshot, create_snapshot
from skillrt.engine.microstep import Event
from skillrt.engine.process import (
    find_due_timer,
    find_unstarted_state,
    process_event,
    run_with_effects,
    start_machine,
)
from skillrt.engine.results import RecordedStep, Step

from ...base.diagnostics import Diagnostic
from ...base.witness import Witness, WitnessStep
from ..charts import JavaScriptDisabledError
from ..logic.formulas import Valuation
from ..messages import join_names
from ..search.graph import Edge
from ..search.sender_writes import has_human_gate
from ..search.values import get_items_key
from .stub_effects import StubEffectHandler


@dataclass(frozen=True, eq=False)
class WitnessPath:
    """A run, as its last `step` after the path `previous`. The first `payload` starts the run.

    A first step without an `edge` starts the run in any state, and cannot be rewritten. `valuation`
    plans the step's effects, `answers` lists their results, and `now` is the step's time.
    """

    previous: WitnessPath | None
    edge: Edge | None
    step: Step
    payload: JsonObject = field(default_factory=dict)
    valuation: Valuation = field(default_factory=dict)
    answers: list[JsonObject] = field(default_factory=list)
    now: int = 0
    # The number of things that `emit` alone cannot do, and then the number of steps.
    cost: tuple[int, int] = (0, 0)

    @property
    def configuration(self) -> Configuration:
        return self.step.snapshot.configuration

    @property
    def context(self) -> JsonObject:
        return self.step.snapshot.context

    @cached_property
    def variables(self) -> JsonObject:
        """The context, and the items that each active loop has not yet started."""
        loops = {
            get_items_key(path): data["items"][data["index"] + 1 :]
            for path, data in self.step.snapshot.state_data.items()
            if "items" in data
        }
        return {**self.context, **loops} if loops else self.context

    def list_prefixes(self) -> list[WitnessPath]:
        """Return the path after each step, from the start to this one."""
        prefixes = [self]
        while previous := prefixes[-1].previous:
            prefixes.append(previous)
        return prefixes[::-1]

    def create_witness(self, *later_steps: WitnessStep) -> Witness:
        start, *prefixes = self.list_prefixes()
        steps = []
        for each in prefixes:
            edge = each.edge
            assert edge
            state = None if isinstance(edge.event, str) else edge.event[0]
            steps.append(
                WitnessStep(edge.signal, each.payload, each.answers, edge.is_forced, state)
            )
        overrides = self.configuration.chart.find_overrides(start.payload)
        return Witness([*steps, *later_steps], start.payload, bool(overrides))


def take_step(
    chart: Chart,
    previous: WitnessPath | None,
    event: Event,
    payload: JsonObject,
    valuation: Valuation,
    edge: Edge | None = None,
) -> WitnessPath | None:
    """Return `previous` followed by `event`, whether it is accepted or not; or else start a run.

    A timer's event advances the clock. Return None if another timer is due first, or if the step
    needs QuickJS.
    """
    now, process = 0, partial(start_machine, chart, payload)
    if previous:
        snapshot, now = previous.step.snapshot, previous.now
        if not isinstance(event, str) and event[1] != CHILD_ENDED:
            deadlines = snapshot.state_data.get(event[0], EMPTY).get("timers", EMPTY)
            now = max(now, deadlines.get(event[1], 0))
            if find_due_timer(snapshot, now) != event:
                return None
        process = partial(process_event, snapshot, event, payload, now=now)
    handler = StubEffectHandler(chart, valuation)
    try:
        step, _ = run_with_effects(process, handler)
    except JavaScriptDisabledError:
        return None
    assumption_count, step_count = previous.cost if previous else (0, -1)
    if previous:
        assumption_count += not isinstance(event, str)
    else:
        assumption_count += bool(payload) + bool(chart.find_overrides(payload))
    cost = (assumption_count + len(handler.answers), step_count + 1)
    return WitnessPath(previous, edge, step, payload, valuation, handler.answers, now, cost)


def force_step(
    configuration: Configuration,
    context: JsonObject,
    state_data: JsonObject = EMPTY,
    previous: WitnessPath | None = None,
    edge: Edge | None = None,
) -> WitnessPath | None:
    """Return `previous` followed by a move to `configuration` that takes no transition.

    Return None if a state there cannot start its loop or child.
    """
    active_data = {s.path: state_data[s.path] for s in configuration.states if s.path in state_data}
    snapshot: Snapshot = create_snapshot(configuration, context, active_data)
    now, handler = previous.now if previous else 0, StubEffectHandler(configuration.chart, {})
    while state := find_unstarted_state(snapshot):
        process = partial(process_event, snapshot, (state.path, START_ACTIVITIES), EMPTY, now=now)
        try:
            started, _ = run_with_effects(process, handler)
        except JavaScriptDisabledError:
            return None
        if not started.accepted:
            return None
        snapshot = started.snapshot
    step = RecordedStep(snapshot, [{"from": configuration.path, "to": configuration.path}])
    cost = (previous.cost[0] + 1, previous.cost[1] + 1) if previous else (0, 0)
    return WitnessPath(previous, edge, step, now=now, cost=cost)


def attach_witness(diagnostic: Diagnostic, path: WitnessPath | None) -> Diagnostic:
    """Return `diagnostic` with the witness of `path`, and its assumptions added to the help."""
    if path is None:
        return diagnostic
    assumptions = list(_iter_assumptions(path))
    note = assumptions and "In the witness, " + join_names(assumptions, "and")
    help = ". ".join(each for each in (diagnostic.help, note) if each)
    return diagnostic._replace(help=help or None, witness=path.create_witness())


def _iter_assumptions(path: WitnessPath) -> Iterator[str]:
    """Yield what `path` needs beyond its signals."""
    witness = path.create_witness()
    if witness.start:
        override = " (which needs `skillc invoke --override`)" * witness.needs_override
        yield f"the run starts with {json.dumps(witness.start)}{override}"
    for prefix in path.list_prefixes():
        edge, previous = prefix.edge, prefix.previous
        if edge and previous:
            if edge.is_forced:
                yield f"the agent idles in {previous.step.state} until the run is bypassed"
            elif edge.signal == CHILD_ENDED and not edge.is_sent:
                yield f"the child of {edge.event[0]} ends in {prefix.payload['outcome']}"
            elif not edge.is_sent:
                yield f'the timer "{edge.signal}" of {edge.event[0]} fires'
            elif has_human_gate(previous.configuration):
                yield f"a person answers the gate in {previous.step.state}"
        occasion = f"on {edge.signal}" if edge and edge.signal else "at the start"
        for kind, value in (item for answer in prefix.answers for item in answer.items()):
            if kind != "child":
                yield f"the {kind} {occasion} is {json.dumps(value)}"
