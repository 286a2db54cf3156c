"""The base of every generated class: a python-statemachine chart that `step` decides for."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeVar, cast

from statemachine import Event, StateChart
from statemachine.event import BoundEvent
from statemachine.factory import StateMachineMetaclass
from statemachine.orderedset import OrderedSet

from . import SkillError
from .js import clone
from .route import NOTHING, Need, Step
from .step import answered, start, step
from .table import State, Table

if TYPE_CHECKING:
    from . import Json
    from .step import Answerer

PayloadT = TypeVar("PayloadT", contravariant=True)


class Signal(Protocol[PayloadT]):
    """How a type checker sees `machine.TEST_RAN`."""

    def __call__(self, payload: PayloadT = ...) -> Step: ...


def chosen(owner: str, index: int, label: str = "", via: str | None = None) -> Callable[..., bool]:
    """A `cond` that holds when `step` chose this transition. Diagrams show its label."""

    def holds(
        machine: SkillChart[Any, Any], event: str, hop: Any = None, payload: Any = None
    ) -> bool:
        if hop is None:  # `enabled_events` is asking
            hop = machine.preview(event, payload).hops[0]
        if "to" not in hop:
            return False
        tried = hop["tried"][-1]
        return (tried["owner"], tried["index"], hop.get("via")) == (owner, index, via)

    holds.__name__ = label or via or "always"
    return holds


class _Position:
    """The chart's model. The library reads and writes `state`; `send` moves `leaf` directly."""

    __slots__ = ("chart", "context", "leaf", "quiet", "started", "table")

    def __init__(
        self, chart: type[SkillChart[Any, Any]], path: str, context: Json, quiet: bool
    ) -> None:
        self.chart = chart
        self.table = chart.table
        self.leaf = chart.table.states[path]
        self.context = context
        self.quiet = quiet
        self.started = True

    def __reduce__(self) -> tuple[Any, ...]:
        return _Position, (self.chart, self.leaf.path, self.context, self.quiet)

    @property
    def state(self) -> Any:
        return _configuration(self.chart, self.leaf) if self.started else None

    @state.setter
    def state(self, value: Any) -> None:
        self.started = value is not None
        if self.started:
            self.leaf = _deepest(self.table, value)


def _configuration(chart: type[SkillChart[Any, Any]], leaf: State) -> Any:
    paths = [state.path for state in chart.table.lineage(leaf.path)][::-1]
    # The library cannot rest in a parent, so such a parent has a hidden child.
    paths += [f"{leaf.path}."] if f"{leaf.path}." in chart.states_map else []
    return OrderedSet(paths) if len(paths) > 1 else paths[0]


def _deepest(table: Table, values: str | Iterable[str]) -> State:
    path = values if isinstance(values, str) else max(values, key=len)
    if path.removesuffix(".") not in table.states:
        raise SkillError(f"{table.name} has no state {path!r}")
    return table.leaf(path.removesuffix("."))


class _BoundSignal(BoundEvent):
    chart: SkillChart[Any, Any]

    def __call__(self, payload: Any = NOTHING) -> Step:
        return self.chart.send(self.chart.signal_of(self.id), payload)


class _Signal(Event):
    """The library's own events would skip `send`, and with it every guard."""

    def __get__(self, instance: Any, owner: Any) -> Event:
        if instance is None:
            return self
        bound = _BoundSignal(id=self.id, name=self.name)
        assert isinstance(bound, _BoundSignal)
        bound.chart = instance
        return bound


class _ChartType(StateMachineMetaclass):
    def __init__(cls, name: str, bases: tuple[type], attrs: dict[str, Any]) -> None:
        super().__init__(name, bases, attrs)
        for event in cls.events:
            setattr(cls, event.id, _Signal(id=event.id, name=event.name))


def _no_means(need: Need) -> Json:
    return {
        "error": f"it rests on an outside {need.kind}, which a machine in memory cannot get. "
        "Use open_run(), or give the machine answer=Gates(Machine.table)"
    }


class SkillChart[GivenT: Mapping[str, Any], ContextT: Mapping[str, Any]](
    StateChart[Any], metaclass=_ChartType
):
    """While nobody listens, `send` only applies the step. Otherwise the library replays it."""

    table: ClassVar[Table]
    # Signals whose names the library cannot take as event ids, and the ids that they go by.
    event_ids: ClassVar[dict[str, str]] = {}

    allow_event_without_transition = True
    atomic_configuration_update = True
    catch_errors_as_events = False
    enable_self_transition_entries = False
    validate_disconnected_states = False
    validate_final_reachability = False
    validate_trap_states = False
    # The library's version refuses its own attributes when a state is called `model`.
    __setattr__ = object.__setattr__

    def __init__(
        self,
        context: GivenT | None = None,
        *,
        answer: Answerer | None = None,
        listeners: list[object] | None = None,
        model: Any = None,
        state_field: str = "state",
        start_value: str | None = None,
    ) -> None:
        """`start_value`, or a model's stored state, resumes there without any entry action."""
        chart, table, given = type(self), self.table, dict(context or {})
        self._answer = answer or _no_means
        self._hops: deque[tuple[Json, Json]] = deque()
        self._ahead: State | None = None
        resumed = start_value or getattr(model, state_field, None)
        if resumed:
            first = Step(_deepest(table, resumed), [], {**clone(table.default_context), **given})
        else:
            first, _ = answered(lambda answers: start(table, given, answers), self._answer)
            if not first.accepted:
                raise SkillError(f"{table.name} cannot start: {first.reason}")
        quiet = "table" in vars(chart) and not listeners and model is None
        at = self._at = _Position(chart, first.state, dict(first.changes), quiet)
        at.started = quiet or bool(resumed)
        if model is not None and resumed:
            setattr(model, state_field, at.state)
        self._ahead = first.leaf
        if model is None:
            super().__init__(at, listeners=listeners)
        else:
            super().__init__(model, state_field, listeners=listeners)
        if not quiet:
            self._hops.extendleft((hop, NOTHING) for hop in first.hops[:0:-1] if "to" in hop)
            self._replay()
        self._ahead = None

    def __copy__(self) -> Self:
        """Return an independent machine in the same state. It shares only the listeners."""
        shared = [self._answer, *self.active_listeners]
        return deepcopy(self, {id(each): each for each in shared})

    @property
    def context(self) -> ContextT:
        return cast(ContextT, self._at.context)

    @property
    def active_state(self) -> str:
        """The dotted path of the active leaf."""
        return self._leaf().path

    @property
    def is_terminated(self) -> bool:
        return self._leaf().finished

    @property
    def allowed_events(self) -> list[Event]:
        signals = dict.fromkeys(each.signal for each in self.table.offered(self._leaf()))
        return [getattr(self, self.event_ids.get(signal, signal)) for signal in signals]

    def add_listener(self, *listeners: object) -> Any:
        self._at.quiet = False
        return super().add_listener(*listeners)  # type: ignore[no-untyped-call]

    def signal_of(self, event: str) -> str:
        return next((name for name, alias in self.event_ids.items() if alias == event), str(event))

    def preview(self, event: str, payload: Mapping[str, Any] | None = None) -> Step:
        """What sending would do, without doing it or asking any gate."""
        return self._decide(self._leaf(), self.signal_of(event), dict(payload or {}), _no_means)

    def send(self, event: str, payload: Any = NOTHING) -> Step:  # type: ignore[override]
        """Send a signal. A refusal is returned, not raised. The payload is not copied."""
        at = self._at
        if at.quiet and type(payload) is dict:
            taken = step(at.table, at.leaf, at.context, event, payload)
            if type(taken) is Step and taken.accepted:
                at.leaf = taken.leaf
                if taken.changes:
                    at.context.update(taken.changes)
                return taken
        return self._send_slowly(event, payload)

    def _leaf(self) -> State:
        if self.model is self._at or not self.configuration_values:
            return self._at.leaf
        return _deepest(self.table, self.configuration_values)

    def _decide(self, leaf: State, signal: str, payload: Json, answer: Answerer) -> Step:
        context = self._at.context
        return answered(lambda got: step(self.table, leaf, context, signal, payload, got), answer)[
            0
        ]

    def _send_slowly(self, event: str, payload: Any) -> Step:
        if not isinstance(payload, Mapping | None):
            raise SkillError(f"a payload must be a dict, not {type(payload).__name__}")
        at, leaf, payload = self._at, self._ahead or self._leaf(), dict(payload or {})
        taken = self._decide(leaf, self.signal_of(event), payload, self._answer)
        before = dict(at.context)
        at.context.update(taken.changes)
        if at.quiet:
            at.leaf = taken.leaf
            return taken
        moves = enumerate(taken.hops)
        self._hops += [(hop, NOTHING if index else payload) for index, hop in moves if "to" in hop]
        from_callback, self._ahead = self._ahead is not None, taken.leaf
        if from_callback:
            return taken
        try:
            self._replay()
        except BaseException:
            # A signal is all or nothing, so a callback that raises takes it back.
            self._hops.clear()
            self.current_state_value = _configuration(type(self), leaf)
            at.context.clear()
            at.context.update(before)
            raise
        finally:
            self._ahead = None
        return taken

    def _replay(self) -> None:
        while self._hops:
            hop, payload = self._hops.popleft()
            signal: str = hop["signal"]
            event = self.event_ids.get(signal, signal)
            result = super().send(event, payload=payload, hop=hop)
            if isawaitable(result):
                getattr(result, "close", lambda: None)()
                raise SkillError("async callbacks cannot run inside a running event loop")
