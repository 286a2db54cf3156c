"""The actions that a microstep runs once its transitions are selected."""

from collections.abc import Iterator, Sequence

from ..base.json_types import EMPTY, JsonObject
from ..expressions import js
from ..expressions.guard import format_value
from .assignments import evaluate_assignments, evaluate_expression
from .chart import CHILD_ENDED, NEXT_ITEM, Assignments, Chart, State, Transition
from .context_writes import check_fixed_keys, check_guard_after_updates
from .failures import CheckIndeterminate, FailureCode
from .microstep import Event, Microstep

MAX_LOOP_ITEMS = 10_000
MAX_LISTED_FILES = 10


class Action:
    def execute(self, microstep: Microstep) -> None:
        raise NotImplementedError


class StateAction(Action):
    """An action that `state` runs on entry or on exit. It may create the entry `data_key`."""

    data_key = ""

    def __init__(self, state: State) -> None:
        self.state = state


def iter_entry_actions(state: State) -> Iterator[Action]:
    """Yield what entering `state` runs: its `on_enter`, then what starts its activities."""
    yield from _iter_manifest_actions(state, "on_enter", state.on_enter)
    yield from iter_start_actions(state)


def iter_start_actions(state: State) -> Iterator[StateAction]:
    """Yield the actions that create the `state_data` of `state`."""
    for action in (StartTimers, FingerprintFiles, StartChild, StartLoop):
        if action.data_key in state.data_keys:
            yield action(state)


def list_host_actions(chart: Chart) -> set[str]:
    """Return the names that the `action` keys in `chart` give."""
    specifications = (each for s in chart.states.values() for each in (*s.on_enter, *s.on_exit))
    return {each["action"] for each in specifications if "action" in each}


def iter_exit_actions(state: State) -> Iterator[Action]:
    yield from _iter_manifest_actions(state, "on_exit", state.on_exit)
    if state.data_keys:
        yield DeleteStateData(state)


def _iter_manifest_actions(
    state: State, hook: str, specifications: Sequence[JsonObject]
) -> Iterator[Action]:
    for specification in specifications:
        if values := specification.get("set_context"):
            yield SetContext(values)
        if assignments := specification.get("assign"):
            yield Assign(assignments, state)
        if name := specification.get("action"):
            yield HostAction(name)
        if signal := specification.get("emit_signal"):
            yield EmitSignal(signal, hook, state, specification.get("action"))


class ApplyCarriedFields(Action):
    """Writes the payload's context keys, and the changes of the `selected` transitions' scripts."""

    def __init__(self, selected: Sequence[Transition]) -> None:
        self.scripted = [transition for transition in selected if transition.script]

    def execute(self, microstep: Microstep) -> None:
        values = microstep.carried
        for transition in self.scripted:
            changes = microstep.script_results[transition].get("changes", EMPTY)
            values = {**values, **changes}
            microstep.updates = {k: v for k, v in microstep.updates.items() if k not in changes}
        microstep.context = microstep.initial_context
        if values:
            microstep.write_context(js.clone(values))


class ApplyUpdates(Action):
    """Writes the payload's `contextUpdates`. `guarded` maps taken transitions to their leaves."""

    def __init__(self, guarded: dict[Transition, State]) -> None:
        self.guarded = guarded

    def execute(self, microstep: Microstep) -> None:
        if microstep.updates:
            for transition, leaf in self.guarded.items():
                check_guard_after_updates(microstep, transition, leaf)
            microstep.write_context(js.clone(microstep.updates))


class SetContext(Action):
    def __init__(self, values: JsonObject) -> None:
        self.values = values

    def execute(self, microstep: Microstep) -> None:
        # The chart outlives every context, so its literals are copied.
        microstep.write_context(js.clone(self.values))


class Assign(Action):
    def __init__(self, assignments: Assignments, state: State) -> None:
        self.assignments = assignments
        self.state = state

    def execute(self, microstep: Microstep) -> None:
        values = evaluate_assignments(self.assignments, microstep, self.state, "assign")
        microstep.write_context(values)


class HostAction(Action):
    """Marks where a machine calls the function that its host bound to `name`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def execute(self, microstep: Microstep) -> None:
        """The engine is pure, so the call is made once the step is decided."""


class RaiseEvent(Action):
    """Queues `event`. `source` says in the log what queued it."""

    def __init__(self, event: Event, source: str) -> None:
        self.event = event
        self.source = source

    def execute(self, microstep: Microstep) -> None:
        microstep.queue += ((self.event, self.source, EMPTY),)


class EmitSignal(RaiseEvent):
    """The `emit_signal` in the `hook` ("on_enter" or "on_exit") of `state`."""

    def __init__(self, signal: str, hook: str, state: State, label: str | None) -> None:
        super().__init__(("", signal), f"{hook}:{state.path}")
        self.record = [hook, state.path, signal, label]


class CheckFixedKeys(Action):
    """Refuses the event if the earlier actions changed a fixed key from what the checks saw."""

    def execute(self, microstep: Microstep) -> None:
        checked_context = {**microstep.initial_context, **microstep.carried}
        check_fixed_keys(microstep, checked_context, microstep.context_changes)


class SpawnChild(Action):
    """Names the child run for the `invoke` of `transition`, which does not wait for it."""

    def __init__(self, transition: Transition, leaf: State) -> None:
        self.transition = transition
        self.leaf = leaf

    def execute(self, microstep: Microstep) -> None:
        microstep.child = microstep.request_effect(
            "child", self.leaf, self.transition, microstep.payload, microstep.context
        )


class StartChild(StateAction):
    """Names the child run that the state waits for. The caller starts it after the commit.

    A handler that has already run the child adds its `outcome` and `context` to the result.
    """

    data_key = "child"

    def execute(self, microstep: Microstep) -> None:
        state = self.state
        assert state.invoke
        values = evaluate_assignments(state.invoke.input, microstep, state, "input")
        result = microstep.request_effect("child", state, None, values, microstep.context)
        child = {key: value for key, value in result.items() if key not in ("outcome", "context")}
        microstep.write_state_data(state.path, {"child": {**child, "input": values}})
        if "outcome" in result:
            payload = {"outcome": result["outcome"], "child": result.get("context", EMPTY)}
            microstep.queue += (((state.path, CHILD_ENDED), "runtime", payload),)


class StartLoop(StateAction):
    data_key = "items"

    def execute(self, microstep: Microstep) -> None:
        state = self.state
        assert state.for_each
        items = evaluate_expression(state.for_each.items, microstep, state, "for_each", "items")
        problem = None
        if not isinstance(items, list):
            problem = f"must be a list, got {format_value(items)}"
        elif len(items) > MAX_LOOP_ITEMS:
            problem = f"has {len(items):,} items; the limit is {MAX_LOOP_ITEMS:,}"
        if problem:
            message = f"for_each.items in {state.path} {problem}"
            raise CheckIndeterminate(FailureCode.INVALID_ITEMS, message)
        microstep.write_state_data(state.path, {"items": items, "index": -1})
        microstep.queue += (((state.path, NEXT_ITEM), "runtime", EMPTY),)


class AdvanceLoop(StateAction):
    def execute(self, microstep: Microstep) -> None:
        for_each, loop = self.state.for_each, microstep.state_data[self.state.path]
        assert for_each
        index = loop["index"] + 1
        microstep.write_state_data(self.state.path, {"index": index})
        item = js.clone(loop["items"][index])
        microstep.write_context({for_each.name: item, for_each.index_name: index})


class StartTimers(StateAction):
    data_key = "timers"

    def execute(self, microstep: Microstep) -> None:
        deadlines = {trigger: microstep.now + delay for trigger, delay in self.state.timers.items()}
        microstep.write_state_data(self.state.path, {"timers": deadlines})


class StartMissingActivities(StateAction):
    """Starts what a state that was placed in the configuration, not entered, has not started.

    Inside a loop, the current item is the one that the context's index names, or else the first.
    """

    def execute(self, microstep: Microstep) -> None:
        state = self.state
        data = microstep.state_data.get(state.path, EMPTY)
        for action in iter_start_actions(state):
            if action.data_key not in data:
                action.execute(microstep)
        if state.for_each and "items" not in data and state not in microstep.configuration.leaves:
            microstep.queue = microstep.queue[:-1]  # The item's substate is already active.
            item_count = len(microstep.state_data[state.path]["items"])
            if not item_count:
                message = f"for_each.items in {state.path} is empty, so no substate can be active"
                raise CheckIndeterminate(FailureCode.INVALID_ITEMS, message)
            index = microstep.context.get(state.for_each.index_name)
            if type(index) is int and 0 <= index < item_count:
                microstep.write_state_data(state.path, {"index": index - 1})
            AdvanceLoop(state).execute(microstep)


class ClearTimer(StateAction):
    def __init__(self, state: State, trigger: str) -> None:
        super().__init__(state)
        self.trigger = trigger

    def execute(self, microstep: Microstep) -> None:
        timers = microstep.state_data[self.state.path]["timers"]
        remaining = {trigger: timers[trigger] for trigger in timers if trigger != self.trigger}
        microstep.write_state_data(self.state.path, {"timers": remaining})


class FingerprintFiles(StateAction):
    """Records a hash of each file that matches the state's `read_only_files`."""

    data_key = "files"

    def execute(self, microstep: Microstep) -> None:
        query = {"patterns": list(self.state.read_only_files)}
        result = microstep.request_effect("fingerprint", self.state, None, query, microstep.context)
        patterns = result.get("patterns", query["patterns"])
        microstep.write_state_data(
            self.state.path, {"files": result["files"], "patterns": patterns}
        )


class CheckReadOnlyFiles(StateAction):
    """Refuses the event if a read-only file was changed, added or deleted since entry."""

    def execute(self, microstep: Microstep) -> None:
        state = self.state
        data = microstep.state_data[state.path]
        query = {"patterns": data.get("patterns", state.read_only_files), "files": data["files"]}
        result = microstep.request_effect("comparison", state, None, query, microstep.context)
        if changes := [f"{path} was {change}" for path, change in result["changes"].items()]:
            hidden_count = len(changes) - MAX_LISTED_FILES
            listed = changes[:MAX_LISTED_FILES] + [f"{hidden_count} more"] * (hidden_count > 0)
            raise CheckIndeterminate(
                FailureCode.READ_ONLY_FILE,
                f"read-only files changed in {state.path}: {', '.join(listed)}. "
                "Restore them and send the signal again",
            )


class DeleteStateData(StateAction):
    def execute(self, microstep: Microstep) -> None:
        microstep.delete_state_data(self.state.path)
