"""Interprets the actions of a `TransitionPlan` on a symbolic context."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

from skillrt.base.json_types import JsonObject
from skillrt.engine import actions
from skillrt.engine.chart import NEXT_ITEM, Assignments, State, Transition
from skillrt.engine.configuration import Configuration
from skillrt.engine.microstep import Event
from skillrt.expressions import js

from ... import ir
from ...ir.queries import iter_read_paths
from ..logic.clauses import PASS, UNKNOWN, Clause, create_field_clause, create_gate_clause
from ..logic.formulas import (
    AFTER,
    BEFORE,
    SENT,
    Binding,
    Formula,
    Known,
    Literal,
    Scope,
    create_variable,
    decode_known,
    encode_known,
)
from ..queries import get_compiled_transition
from .counters import ValueAbstraction
from .dataflow import Dataflow
from .graph import SymbolicMicrostep, Timer
from .rules import Condition, create_condition, create_fixed_key_rule, require_condition
from .values import ValueInterpreter, get_index_key, get_items_key, get_values


class Execution(NamedTuple):
    """A macrostep in progress, which has come this far if `formula` holds.

    `history` has one entry for each queued event so far. `open_keys` are the protected keys that
    the sender may give any value. The fields that `Edge` or `Node` also have mean the same there.
    """

    configuration: Configuration
    formula: Formula
    scope: Scope
    facts: frozenset[Literal] = frozenset()
    expired_timers: frozenset[Timer] = frozenset()
    microsteps: tuple[SymbolicMicrostep, ...] = ()
    queue: tuple[Event, ...] = ()
    history: tuple[tuple[Event, object], ...] = ()
    consumed_items: Mapping[str, int] = ir.EMPTY
    written_keys: frozenset[str] | None = frozenset()
    open_keys: frozenset[str] = frozenset()
    answer_writes: Known = ()
    exit_writes: JsonObject = {}  # noqa: RUF012


class SearchEnvironment:
    """What every microstep of one search shares."""

    def __init__(
        self, dataflow: Dataflow, values: ValueInterpreter, abstraction: ValueAbstraction
    ) -> None:
        self.skill, self.chart = dataflow.skill, dataflow.chart
        self.dataflow = dataflow
        self.values = values
        self.abstraction = abstraction
        self.fixed_keys = frozenset(self.skill.fixed_context)
        # The variables that a sender cannot write.
        self.owned_keys = self.chart.protected_keys | dataflow.loop_keys
        # The model's assignments, by the `id` of the engine's.
        self.assignments: dict[int, ir.Assignments] = {}
        for path, state in self.chart.states.items():
            source = self.skill.states_by_path[path]
            parsed = (*source.on_enter, *source.on_exit)
            for compiled, action in zip((*state.on_enter, *state.on_exit), parsed, strict=True):
                self.assignments[id(compiled.get("assign"))] = action.assign
            for each in source.iter_transitions():
                self.assignments[id(get_compiled_transition(self.chart, each).assign)] = each.assign

    def is_immutable(self, key: str, value: str | Binding) -> bool:
        """Whether `key` is fixed and has the known `value`, which therefore never changes."""
        return key in self.fixed_keys and isinstance(value, str) and value not in ("null", "")


class ActionInterpreter:
    """Runs one microstep's actions on `execution`, whose checks have left `scope`.

    `is_sent` is whether a sender's payload writes the context. `recorded_key` is the `record_as`
    of the runtime action that the microstep performs. The actions succeed if `conditions` pass.
    """

    def __init__(
        self,
        environment: SearchEnvironment,
        execution: Execution,
        scope: Scope,
        is_sent: bool,
        recorded_key: str | None,
    ) -> None:
        self.environment = environment
        self.execution = execution
        self.scope = scope
        self.is_sent = is_sent
        self.recorded_key = recorded_key
        self.conditions: list[Condition] = []
        self._checked_scope = execution.scope
        self._writes: dict[str, str | Binding] = {}
        self._has_script = False
        self._action_count = 0

    def interpret(self, action: actions.Action) -> None:
        self._action_count += 1
        execution = self.execution
        match action:
            case actions.ApplyCarriedFields():
                self._apply_carried_fields(bool(action.scripted))
            case actions.ApplyUpdates():
                self._check_updated_guards(action.guarded)
                self._apply_updates()
            case actions.SetContext():
                self._write({key: encode_known(value) for key, value in action.values.items()})
            case actions.Assign():
                parsed = self.environment.assignments[id(action.assignments)]
                self._write(self._evaluate_all(action.assignments, parsed, action.state))
            case actions.RaiseEvent():
                self.execution = execution._replace(queue=(*execution.queue, action.event))
            case actions.CheckFixedKeys():
                self._check_fixed_keys()
            case actions.StartLoop():
                self._start_loop(action.state)
            case actions.AdvanceLoop():
                self._advance_loop(action.state)
            case actions.StartChild():
                invocation = self.environment.skill.states_by_path[action.state.path].invoke
                assert invocation and action.state.invoke
                self._evaluate_all(action.state.invoke.input, invocation.input, action.state)
                self._request_effect("child")
            case actions.SpawnChild():
                self._request_effect("child")
            case actions.FingerprintFiles():
                self._request_effect("fingerprint")
            case actions.CheckReadOnlyFiles():
                self._request_effect("comparison")
            case actions.ClearTimer():
                timer = (action.state.path, action.trigger)
                self.execution = execution._replace(
                    expired_timers=execution.expired_timers | {timer}
                )
            case actions.DeleteStateData():
                timers = (each for each in execution.expired_timers if each[0] != action.state.path)
                self.execution = execution._replace(expired_timers=frozenset(timers))
            case actions.StartTimers() | actions.HostAction():
                pass  # An active state's timers are pending unless they have expired.
            case _:
                raise NotImplementedError(type(action).__name__)

    def finish(self) -> Execution:
        """Return the execution after the actions, with an empty payload for the next event."""
        keys = None if self._has_script else self.execution.written_keys
        scope = self.scope._replace(payload=(), carried=frozenset())
        return self.execution._replace(
            scope=scope, written_keys=None if keys is None else keys.union(self._writes)
        )

    def _get_root(self, kind: str) -> tuple[str, int, int]:
        """Return a root that no other action of the macrostep has."""
        return kind, len(self.execution.history), self._action_count

    def _request_effect(self, kind: str) -> None:
        _, event_index, action_index = self._get_root(kind)
        gate = create_gate_clause((kind, None, event_index, action_index), PASS | UNKNOWN)
        self.conditions.append(create_condition(gate, Scope()))

    def _evaluate_all(
        self, compiled: Assignments, parsed: ir.Assignments, state: State
    ) -> dict[str, str | Binding]:
        root = self._get_root("assigned")
        results = self.environment.values.evaluate_all(compiled, parsed, state, self.scope, root)
        self.conditions += (result.condition for result in results.values())
        return get_values(results)

    def _write(self, values: Mapping[str, str | Binding]) -> None:
        """Set the keys of `values`. A known value is kept only if something reads its key."""
        dataflow, kept = self.environment.dataflow, dict[str, str | Binding]()
        for key, value in values.items():
            is_variable = key in dataflow.tracked_keys and key not in self.environment.fixed_keys
            if is_variable and isinstance(value, str):
                text = self.environment.abstraction.abstract(key, value)
                kept[key] = self._create_unknown(key, "widened") if text is None else text
            elif key in dataflow.read_keys or key in dataflow.loop_keys:
                kept[key] = value
        self._writes |= values
        self.scope = self.scope.write(kept)

    def _forget(
        self, preserved_keys: frozenset[str], *layers: tuple[object, frozenset[str] | None]
    ) -> None:
        """Make every key unknown in `layers`, except for `preserved_keys` and immutable ones."""
        scope, execution = self.scope, self.execution
        values = scope.get_values()
        forgotten = {
            key: None
            for key in values.keys() - preserved_keys
            if key in self._writes or not self.environment.is_immutable(key, values[key])
        }
        if (
            execution.facts and not execution.microsteps
        ):  # A fixed key that is known to be set keeps its variable.
            preserved_keys |= {fact.clause.reads[0][1] for fact in execution.facts}
        context = ((BEFORE, preserved_keys), *layers) if preserved_keys else layers
        self.scope = scope.write(forgotten)._replace(context=context)

    def _apply_carried_fields(self, has_script: bool) -> None:
        # The scope already holds what the checks carried in, such as a child's `output`.
        before, after = self._checked_scope, self.scope
        if before.known is not after.known or before.bindings is not after.bindings:
            values = before.get_values()
            self._write(
                {k: each for k, each in after.get_values().items() if values.get(k) != each}
            )
        if self.scope.context != before.context:
            self._mark_unknown(self.scope.context[0][1] or ())
        if has_script:
            self._has_script = True
            loop_keys = frozenset(self.environment.dataflow.loop_keys)
            self._forget(loop_keys, (self._get_root("script"), None))

    def _create_unknown(self, key: str, kind: str = "unknown") -> Binding:
        return create_variable(self._get_root(kind), key)

    def _mark_unknown(self, keys: Iterable[str]) -> None:
        """Record that `keys` are written with values that the scope's layers already hold."""
        self._writes |= {key: self._create_unknown(key) for key in keys}

    def _require(self, rule: Clause, scope: Scope) -> None:
        self.conditions.append(require_condition(create_condition(rule, scope)))

    def _check_updated_guards(self, leaves: Mapping[Transition, State]) -> None:
        """Require each guard to pass on the updated context too, where the engine is sure to."""
        environment, scope = self.environment, self._checked_scope
        keys = environment.chart.context_keys - environment.chart.protected_keys
        is_plain = self.scope.payload == scope.payload and keys.isdisjoint(self._writes)
        if not (keys and self.is_sent and is_plain) or self._has_script or self.execution.open_keys:
            return
        layers = ((AFTER, keys), (SENT, keys), *scope.context)
        for transition, leaf in leaves.items():
            source = environment.skill.states_by_path[transition.owner].transitions
            guard = source[transition.signal][transition.index].guard
            paths = {path[:2] for path in iter_read_paths(guard.tree)} if guard else set()
            reads_key = any(("context", key) in paths for key in keys)
            reads_updates = ("payload",) in paths or ("payload", "contextUpdates") in paths
            if guard and reads_key and not reads_updates:
                updated = scope._replace(leaf=leaf.path, context=layers, carried=frozenset())
                build_guard = environment.values.formulas.build_guard
                site = transition.signal, transition.owner
                self.conditions.append(partial(build_guard, guard, site, updated))

    def _apply_updates(self) -> None:
        if self.recorded_key:
            self._write({self.recorded_key: self._create_unknown(self.recorded_key)})
        if not self.is_sent:
            return
        execution, chart = self.execution, self.environment.chart
        preserved_keys = self.environment.owned_keys
        if execution.open_keys:
            preserved_keys -= execution.open_keys - self.environment.dataflow.loop_keys
        if self._has_script:  # The script has already made the protected keys unknown.
            preserved_keys &= self.scope.get_values().keys() | self.environment.dataflow.loop_keys
        literals = {key: text for key, text in self._writes.items() if isinstance(text, str)}
        exit_writes = {key: decode_known(literals[key]) for key in literals.keys() - preserved_keys}
        self.execution = execution._replace(exit_writes=exit_writes)
        self._forget(preserved_keys, (AFTER, None), (SENT, chart.context_keys))
        self.scope = self.scope._replace(carried=frozenset())
        self._mark_unknown((*exit_writes, *execution.open_keys))
        for key, text in execution.answer_writes:  # A script's changes override the sender's.
            self._write({key: self._create_unknown(key) if self._has_script else text})

    def _check_fixed_keys(self) -> None:
        environment, known = self.environment, dict(self._checked_scope.known)
        for key in environment.skill.fixed_context:
            if isinstance(value := self._writes.get(key), str):
                self._require(create_fixed_key_rule(key, value), self._checked_scope)
            elif value:
                self._request_effect(f"fixed {key}")
            if environment.is_immutable(key, known.get(key, "")):
                self.scope = self.scope.write({key: known[key]})

    def _start_loop(self, state: State) -> None:
        loop = self.environment.skill.states_by_path[state.path].for_each
        assert state.for_each and loop
        key, execution = get_items_key(state.path), self.execution
        items = self._evaluate_all({key: state.for_each.items}, {key: loop.items}, state)
        self._require(create_field_clause(("context", key), js.is_array), self.scope.write(items))
        self._write({**items, get_index_key(state.path): "-1"})
        self.execution = execution._replace(
            queue=(*execution.queue, (state.path, NEXT_ITEM)),
            consumed_items={**execution.consumed_items, state.path: 0},
        )

    def _advance_loop(self, state: State) -> None:
        assert state.for_each
        items_key, index_key = get_items_key(state.path), get_index_key(state.path)
        known, consumed_items = dict(self.scope.known), self.execution.consumed_items
        values: dict[str, str | Binding] = {}
        if items_key in known:
            item, *remaining = decode_known(known[items_key])
            values = {state.for_each.name: encode_known(item), items_key: encode_known(remaining)}
        else:
            offset = consumed_items.get(state.path, 0)
            values[state.for_each.name] = Binding(self.scope, ("context", items_key, str(offset)))
            consumed_items = {**consumed_items, state.path: offset + 1}
            self.execution = self.execution._replace(consumed_items=consumed_items)
        count = known.get(index_key)
        index = str(int(count) + 1) if count else self._create_unknown(index_key)
        self._write({**values, index_key: index, state.for_each.index_name: index})
