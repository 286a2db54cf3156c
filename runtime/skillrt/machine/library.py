"""Adapts the engine's objects to the ones that python-statemachine expects."""

from collections.abc import Callable, Iterable, Iterator, MutableSet
from typing import Any

from statemachine import Event, State

from ..base.errors import SkillError
from ..base.json_types import EMPTY
from ..engine.chart import Chart
from ..engine.configuration import Configuration, resolve_configuration
from ..expressions.guard import All, Clause, Guard, Not

MAX_LABEL_LENGTH = 48


class SignalEvent(Event):
    """An event that calls the machine's `send`. The library's own would skip the engine."""

    machine: Any = None
    declared: Any = None

    @classmethod
    def wrap(cls, declared: Event) -> Event:
        """The class keeps returning `declared`, so that its decorators work in a subclass."""
        event = cls(id=declared.id, name=declared.name)
        assert isinstance(event, SignalEvent)
        event.declared = declared
        return event

    def __get__(self, instance: Any, owner: Any) -> Any:
        if instance is None:
            return self.declared
        bound = SignalEvent(id=self.id, name=self.name)
        assert isinstance(bound, SignalEvent)
        bound.machine = instance
        return bound

    def __call__(self, payload: Any = EMPTY) -> Any:
        return self.machine.send(self.id, payload)


class LazyState:
    """A state as a class attribute. The library's constructor shadows it on the instance."""

    def __init__(self, state: State) -> None:
        self.state = state

    def __get__(self, instance: Any, owner: Any) -> Any:
        if instance is None:
            return self.state
        if instance._library_attributes is None:
            instance._initialize_library()
        return vars(instance).get(self.state.id, self.state)


class OwnModel:
    """The library's model when the user gives none: a view of the machine's configuration."""

    def __init__(self, machine: Any) -> None:
        self._machine = machine

    @property
    def state(self) -> Any:
        return format_model_state(self._machine._get_visible_configuration())

    @state.setter
    def state(self, value: Any) -> None:
        self._machine._move_to(value)


def when(*guards: Guard) -> Callable[..., bool]:
    """Return all of `guards` as one library `cond`, named by its text so that diagrams show it."""
    guard = guards[0] if len(guards) == 1 else All(*guards)

    def condition(machine: Any, payload: Any = EMPTY) -> bool:
        return bool(guard.test(payload, machine.context, machine.active_state))

    text = _format_guard(guard)
    is_short = len(text) <= MAX_LABEL_LENGTH
    condition.__name__ = text if is_short else text[: MAX_LABEL_LENGTH - 3] + "..."
    return condition


def _format_guard(guard: Guard) -> str:
    if isinstance(guard, Clause):
        return guard.text
    parts = [
        _format_guard(p) if isinstance(p, Clause) else f"({_format_guard(p)})" for p in guard.parts
    ]
    if isinstance(guard, Not):
        return f"!{parts[0]}"
    return (" && " if isinstance(guard, All) else " || ").join(parts)


class StateValues(MutableSet[str]):
    """An ordered set of state paths: the form in which the library reads a model's state."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self.paths = dict.fromkeys(paths)

    def __contains__(self, path: object) -> bool:
        return path in self.paths

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)

    def add(self, value: str) -> None:
        self.paths[value] = None

    def discard(self, value: str) -> None:
        self.paths.pop(value, None)


def format_model_state(configuration: Configuration) -> str | StateValues:
    """Return `configuration` as the value of a model's state field."""
    paths = [state.path for state in configuration.states]
    return StateValues(paths) if len(paths) > 1 else paths[0]


def parse_model_state(chart: Chart, value: str | Iterable[str]) -> Configuration:
    """Return the configuration that `value`, one state path or several, stands for."""
    # Release 0.1.0 stored a parent without an active substate with a trailing dot.
    paths = [path.removesuffix(".") for path in ([value] if isinstance(value, str) else value)]
    for path in paths:
        if path not in chart.states:
            raise SkillError(f"{chart.name} has no state {path!r}")
    configuration = resolve_configuration(chart, paths)
    if not {chart.states[path] for path in paths}.issubset(configuration.states):
        raise SkillError(f"the states {', '.join(paths)} of {chart.name} cannot be active together")
    return configuration
