"""The base class of every generated machine: its construction, and the library's API on it."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Self, cast

from statemachine import Event, StateChart

from ..base.clock import Clock
from ..base.errors import SkillError
from ..base.json_types import EMPTY, JsonObject
from ..engine.configuration import Snapshot, create_snapshot
from ..engine.process import find_unstarted_state, start_machine
from ..engine.results import Accepted, Step
from ..expressions.js import clone
from ..hosting.calls import is_event_loop_running, run_routine
from ..hosting.functions import ActionFunction, GateFunction, require_callable, validate_actions
from .callbacks import CallbackKey, Dispatcher, list_callback_names, list_class_callbacks
from .core import MachineCore
from .library import LazyState, OwnModel, SignalEvent, format_model_state, parse_model_state
from .snapshots import dump_snapshot, load_decisions, load_snapshot
from .steering import SteerableMachine

# The attributes that a copy of a machine creates for itself.
DERIVED_ATTRIBUTES = ("_async_lock", "_library_attributes", "_own_listeners")


# The prepared classes that have no callbacks, listeners or state data.
_plain_classes: set[type] = set()


@cache
def _prepare_class(machine_class: Any) -> tuple[list[tuple[CallbackKey, str]], bool]:
    """Make the events of `machine_class` call `send`, and its states initialize the library.

    Return its callbacks, and whether it declares `listeners`, which only the library creates.
    """
    callbacks = list_class_callbacks(machine_class)
    has_listeners = any(vars(base).get("listeners") for base in machine_class.__mro__)
    for state in machine_class.states_map.values():
        if hasattr(machine_class, state.id) and getattr(machine_class, state.id) is state:
            setattr(machine_class, state.id, LazyState(state))
    for event in machine_class.events:
        setattr(machine_class, event.id, SignalEvent.wrap(getattr(machine_class, event.id)))
    has_state_data = any(state.data_keys for state in machine_class.table.states.values())
    if not (callbacks or has_listeners or has_state_data):
        _plain_classes.add(machine_class)
    return callbacks, has_listeners


class SkillChart[  # type: ignore[misc]
    GivenContext: Mapping[str, Any],
    Context: Mapping[str, Any],
    StateName: str = str,
    StepT: Step = Step,
](SteerableMachine[StateName, StepT], StateChart[Any]):
    """A python-statemachine chart whose steps the engine decides.

    The library's constructor visits every state, so it runs only when its API is first used.
    """

    validate_disconnected_states = False
    validate_final_reachability = False
    validate_trap_states = False
    # The library's version refuses its own attributes when a state is named `model`.
    __setattr__ = object.__setattr__

    _own_listeners: tuple[object, ...] = ()
    # The names of the attributes that the library's constructor set, or None before it has run.
    _library_attributes: frozenset[str] | None = None

    def __init__(
        self,
        context: GivenContext | Context | None = None,
        *,
        answer: GateFunction | None = None,
        actions: Mapping[str, ActionFunction[Context]] | None = None,
        clock: Clock | None = None,
        listeners: list[object] | None = None,
        model: Any = None,
        state_field: str = "state",
        start_value: StateName | Iterable[StateName] | None = None,
    ) -> None:
        """Start in the initial state, with `context` merged over the skill's defaults.

        `start_value`, or the stored state of `model`, resumes there without any entry action.
        `answer` decides gates, `actions` binds the manifest's `action` names to functions of the
        context and payload, and `clock` replaces `time.time`.
        """
        if answer is not None or clock is not None:
            self._set_functions(answer, clock)
        if not (context is None or isinstance(context, (dict, Mapping))):
            raise SkillError(f"a context must be a dict, not {type(context).__name__}")
        chart, given, start = self.table, dict(context) if context else EMPTY, None
        if resumed := start_value or (model is not None and getattr(model, state_field, None)):
            context_copy = clone({**chart.default_context, **given})
            snapshot = create_snapshot(parse_model_state(chart, resumed), context_copy)
        else:
            start = self._start(given)
            snapshot = start.snapshot
        self._attach(snapshot, EMPTY, actions, listeners, model, state_field)
        if start is not None and self._dispatcher:
            self._dispatcher.pending += start.list_microsteps()
        has_work = self._dispatcher or (resumed and find_unstarted_state(snapshot))
        if has_work and self._can_run_synchronously():
            self._run(self._process())

    def _start(self, context: JsonObject) -> Step:
        step = start_machine(self.table, context, (), self._get_time())
        if type(step) is not Accepted:
            process = partial(start_machine, self.table, context)
            step = run_routine(self._decide(process, self._answer))
            if not step.accepted:
                raise SkillError(f"{self.table.name} cannot start: {step.reason}")
        return step

    def _set_functions(self, answer: GateFunction | None, clock: Clock | None) -> None:
        for name, function in (("answer", answer), ("clock", clock)):
            if function is not None:
                require_callable(function, name)
                setattr(self, f"_{name}", function)

    def _attach(
        self,
        snapshot: Snapshot,
        decisions: JsonObject,
        actions: Mapping[str, ActionFunction[Any]] | None,
        listeners: Iterable[object] | None,
        model: Any,
        state_field: str,
    ) -> None:
        """Set the slots, and register the callbacks of the class, `model` and `listeners`."""
        self._snapshot, self._decisions, self._user_model = snapshot, decisions, model
        self._subscribers, self._deliveries, self._dispatcher = (), None, None
        self._is_direct = True
        if (
            not (decisions or actions or listeners)
            and model is None
            and type(self) in _plain_classes
        ):
            return
        if actions:
            validate_actions(self.table, actions)
            self._dispatcher = Dispatcher(self, dict(actions))
        callbacks, has_class_listeners = _prepare_class(type(self))
        for key, name in callbacks:
            self._add_callback(key, getattr(self, name))
        if model is not None:
            setattr(model, state_field, format_model_state(snapshot.configuration))
            self._add_callbacks(model)
        if model is not None or has_class_listeners:
            self._initialize_library(state_field)
            self._write_model()
            for listener in self.active_listeners:
                self._add_callbacks(listener)
        if listeners:
            self.add_listener(*listeners)
        self._update_mode()

    def _initialize_library(self, state_field: str = "state") -> None:
        """The model already has a state, so the library enters none."""
        own_attributes = dict(vars(self))
        self._library_attributes = frozenset()
        model = self._get_model()
        state_field = state_field if model is self._user_model else "state"
        StateChart.__init__(self, model, state_field, listeners=list(self._own_listeners))
        self._library_attributes = frozenset(vars(self).keys() - own_attributes.keys())
        vars(self).update(own_attributes)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            # Before `_attach`, there is no state for the library to read.
            is_ready = name not in MachineCore.__slots__ and hasattr(self, "_snapshot")
            if is_ready and self._library_attributes is None and not name.startswith("__"):
                self._initialize_library()
            return object.__getattribute__(self, name)

    def _add_callback(self, key: CallbackKey, method: Callable[..., Any]) -> None:
        self._dispatcher = self._dispatcher or Dispatcher(self, EMPTY)
        self._dispatcher.add_callback(key, method)

    def _add_callbacks(self, listener: object) -> None:
        for name in list_callback_names(listener):
            self._add_callback(name, getattr(listener, name))

    def add_listener(self, *listeners: object) -> Self:
        for listener in listeners:
            if not any(listener is each for each in self._own_listeners):
                self._own_listeners += (listener,)
                self._add_callbacks(listener)
                if self._library_attributes is not None:
                    StateChart.add_listener(self, listener)  # type: ignore[no-untyped-call]
        self._update_mode()
        return self

    def activate_initial_state(self) -> Any:
        """Return an awaitable that runs the async callbacks that the constructor had to defer."""
        return self._run_async(self._process()) if is_event_loop_running() else None

    @property
    def context(self) -> Context:
        self._poll()
        return cast(Context, self._snapshot.context)

    @property
    def active_state(self) -> StateName:
        """The dotted path of the active leaf, or of the nearest common ancestor of several."""
        self._poll()
        return cast(StateName, self._get_visible_configuration().path)

    @property
    def active_states(self) -> list[StateName]:
        """The dotted paths of the active leaves, sorted."""
        self._poll()
        return cast(list[StateName], self._get_visible_configuration().leaf_paths)

    @property
    def is_terminated(self) -> bool:
        self._poll()
        return self._get_visible_configuration().is_finished

    @property
    def allowed_events(self) -> list[Event]:
        self._poll()
        transitions = self._get_visible_configuration().get_candidate_transitions()
        signals = dict.fromkeys(transition.signal for transition in transitions)
        return [getattr(self, self.event_ids.get(signal, signal)) for signal in signals]

    def enabled_events(self, payload: Mapping[str, Any] | None = None) -> list[Event]:
        """Return the allowed events that `payload` would get accepted without any gate."""
        return [event for event in self.allowed_events if self.preview(event, payload).accepted]

    def get_snapshot(self) -> JsonObject:
        """Return the machine's state as JSON data, for `from_snapshot`."""
        return dump_snapshot(*self._get_committed_state())

    @classmethod
    def from_snapshot(
        cls,
        snapshot: Mapping[str, Any],
        *,
        answer: GateFunction | None = None,
        actions: Mapping[str, ActionFunction[Context]] | None = None,
        clock: Clock | None = None,
        listeners: list[object] | None = None,
    ) -> Self:
        """Restore a machine, without running entry actions or a subclass's `__init__`.

        Raise `SkillError` if `snapshot` is of another skill or version, or is malformed.
        """
        machine = cls.__new__(cls)
        if answer is not None or clock is not None:
            machine._set_functions(answer, clock)
        restored = load_snapshot(cls.table, snapshot)
        decisions = load_decisions(restored, snapshot) if "decisions" in snapshot else EMPTY
        machine._attach(restored, decisions, actions, listeners, None, "state")
        return machine

    def __getstate__(self) -> JsonObject:
        """Subscriptions are not copied: each belongs to one machine."""
        snapshot, decisions = self._get_committed_state()
        library_names = self._library_attributes or ()
        excluded = {*library_names, *DERIVED_ATTRIBUTES}
        state_field = self.state_field if library_names else "state"
        return {
            "snapshot": (snapshot.configuration.leaf_paths, snapshot.context, snapshot.state_data),
            "decisions": dict(decisions),
            "actions": self._dispatcher and self._dispatcher.actions,
            "attached": (self._own_listeners, self._user_model, state_field),
            "attributes": {key: value for key, value in vars(self).items() if key not in excluded},
        }

    def __setstate__(self, state: JsonObject) -> None:
        vars(self).update(state["attributes"])
        paths, context, state_data = state["snapshot"]
        snapshot = create_snapshot(parse_model_state(self.table, paths), context, state_data)
        self._attach(snapshot, state["decisions"], state["actions"], *state["attached"])

    def __copy__(self) -> Self:
        """Return an independent machine, which shares only listeners, functions and attributes."""
        state = self.__getstate__()
        listeners, model, state_field = state["attached"]
        state["snapshot"] = deepcopy(state["snapshot"])
        state["attached"] = listeners, deepcopy(model), state_field
        duplicate = type(self).__new__(type(self))
        duplicate.__setstate__(state)
        return duplicate

    def _get_model(self) -> Any:
        return OwnModel(self) if self._user_model is None else self._user_model

    def _read_model(self) -> None:
        self._move_to(self.current_state_value)

    def _write_model(self) -> None:
        self.current_state_value = format_model_state(self._snapshot.configuration)

    def _move_to(self, value: Any) -> None:
        """Adopt `value`, a state that the user wrote to the model, without running any action."""
        configuration, snapshot = parse_model_state(self.table, value), self._snapshot
        if configuration.leaves != snapshot.configuration.leaves:
            active = {state.path for state in configuration.states}
            state_data = {
                path: data for path, data in snapshot.state_data.items() if path in active
            }
            self._snapshot = create_snapshot(configuration, snapshot.context, state_data)
            self._decisions = EMPTY
            self._update_mode()
