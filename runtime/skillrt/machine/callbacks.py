"""Calls listeners by python-statemachine's conventions, and the host's bound actions."""

from _thread import RLock
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from inspect import Parameter, signature
from types import SimpleNamespace
from typing import Any

from statemachine import Event

from ..base.errors import SkillError
from ..base.json_types import JsonObject
from ..engine.actions import Action
from ..engine.chart import State
from ..engine.configuration import Configuration, Snapshot
from ..engine.microstep import Microstep
from ..engine.plans import Candidate, TransitionPlan
from ..hosting.calls import is_async_callable
from ..hosting.functions import ActionFunction, iter_bound_functions

CALLBACK_PREFIXES = ("on_", "before_", "after_", "prepare_event")
INITIAL_EVENT = "__initial__"
# Callbacks may send signals whose callbacks send signals. This bounds a loop among them.
MAX_CALLBACK_STEPS = 10_000
MAX_CACHED_PLANS = 10_000

# A method's name, or the hook and the `id` of the transition that a decorator attached it to.
type CallbackKey = str | tuple[str, int]


class Callback:
    """A listener's method, which receives only the keyword arguments that it declares."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self.method = method
        parameters = signature(method).parameters.values()
        takes_all = any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters)
        self.names = None if takes_all else [parameter.name for parameter in parameters]

    def select_arguments(self, arguments: JsonObject) -> JsonObject:
        if self.names is None:
            return arguments
        return {name: arguments[name] for name in self.names if name in arguments}

    def call(self, arguments: JsonObject, step_arguments: JsonObject) -> Any:
        return self.method(**self.select_arguments(arguments | step_arguments))


# One call that a plan makes: the configuration that the machine reports meanwhile, the call's kind,
# and its function. A "static" one takes nothing, an "action" the context and payload, and any other
# the step's arguments, which the result of a "prepare" call joins.
type Invocation = tuple[Configuration | None, str, Callable[..., Any]]


class Dispatcher:
    """The callbacks and actions of one `machine`.

    `visible_configuration` is what the machine reports while a callback runs: the engine is
    already at the end of the step, but an exit callback must see the state that it leaves.
    `pending` holds the microsteps that are decided, but whose callbacks have not run yet.
    `checkpoint` holds what undoing them restores: a snapshot, decisions and a count of deliveries.
    """

    def __init__(self, machine: Any, actions: Mapping[str, ActionFunction[Any]]) -> None:
        self.machine = machine
        self.actions = actions
        self.callbacks: dict[CallbackKey, list[Callback]] = {}
        self.has_async = any(map(is_async_callable, actions.values()))
        self.visible_configuration: Configuration | None = None
        self.pending: list[Microstep] = []
        self.is_dispatching = False
        self.checkpoint: tuple[Snapshot, JsonObject, int] | None = None
        self.thread_lock = RLock()
        self.invocations: dict[TransitionPlan, list[Invocation]] = {}

    def add_callback(self, key: CallbackKey, method: Callable[..., Any]) -> None:
        self.callbacks.setdefault(key, []).append(Callback(method))
        self.has_async |= is_async_callable(method)
        self.invocations = {}

    def cache_invocations(self, plan: TransitionPlan) -> list[Invocation]:
        """Return the calls of `plan`, and add them to `invocations`."""
        if len(self.invocations) >= MAX_CACHED_PLANS:
            self.invocations = {}
        invocations = self.invocations[plan] = list(self._iter_invocations(plan))
        return invocations

    def _iter_invocations(self, plan: TransitionPlan) -> Iterator[Invocation]:
        """Yield the calls of `plan`, in the order that the library defines."""
        transitions = [self._create_arguments(plan, candidate) for candidate in plan.taken]
        origin = plan.origin if plan.origin.leaves else None
        first, announced = transitions[0], transitions if origin else []
        for arguments in transitions:
            for callback in self.callbacks.get("prepare_event", ()):
                yield origin, "prepare", partial(callback.call, arguments)
        for arguments in announced:
            yield from self._bind(origin, _list_transition_keys("before", arguments), arguments)
        for state in plan.exited:
            yield from self._bind_state(origin, "exit", state, "source", first)
        yield from self._bind_actions(origin, plan.exit_actions)
        for arguments in announced:
            yield from self._bind(origin, _list_transition_keys("on", arguments), arguments)
        for state in plan.entered:
            yield from self._bind_state(plan.target, "enter", state, "target", first)
        yield from self._bind_actions(plan.target, plan.entry_actions)
        for arguments in announced:
            generic, *specific = _list_transition_keys("after", arguments)
            arguments = {**arguments, "state": arguments["target"]}
            yield from self._bind(plan.target, [*specific, generic], arguments)

    def _create_arguments(self, plan: TransitionPlan, candidate: Candidate) -> JsonObject:
        machine, signal = self.machine, candidate.transition.signal
        event_id = machine.event_ids.get(signal, signal) if candidate.source else INITIAL_EVENT
        source = candidate.source and machine.states_map[candidate.source.path]
        entered = candidate.target or candidate.source
        assert entered
        inside = [leaf for leaf in plan.target.leaves if leaf.is_descendant_of(entered)]
        target = machine.states_map[(inside[0] if len(inside) == 1 else entered).path]
        declared = (each for each in source.transitions if each.match(event_id)) if source else ()
        transition = next((each for each in declared if each.target.value == entered.path), None)
        arguments = {
            "machine": machine,
            "event": Event(id=event_id),
            "transition": transition,
            "state": source,
            "source": source,
            "target": target,
            "model": machine._get_model(),
        }
        return {**arguments, "event_data": SimpleNamespace(**arguments)}

    def _bind(
        self, configuration: Configuration | None, keys: Iterable[CallbackKey], values: JsonObject
    ) -> Iterator[Invocation]:
        for callback in (each for key in keys for each in self.callbacks.get(key, ())):
            is_static = callback.names is not None and "payload" not in callback.names
            if is_static and "prepare_event" not in self.callbacks:
                arguments = callback.select_arguments(values)
                function = partial(callback.method, **arguments) if arguments else callback.method
                yield configuration, "static", function
            else:
                yield configuration, "dynamic", partial(callback.call, values)

    def _bind_state(
        self,
        configuration: Configuration | None,
        hook: str,
        state: State,
        role: str,
        arguments: JsonObject,
    ) -> Iterator[Invocation]:
        """Bind the `hook` ("enter" or "exit") of `state`, passing it as `state` and as `role`."""
        declared = self.machine.states_map[state.path]
        keys: list[CallbackKey] = [f"on_{hook}_state", (hook, id(declared))]
        keys.append(f"on_{hook}_{declared.id}")
        return self._bind(configuration, keys, {**arguments, "state": declared, role: declared})

    def _bind_actions(
        self, configuration: Configuration | None, actions: Sequence[Action]
    ) -> Iterator[Invocation]:
        for function in iter_bound_functions(self.actions, actions):
            yield configuration, "action", function


def _list_transition_keys(hook: str, arguments: JsonObject) -> list[CallbackKey]:
    event_id = arguments["event"].id
    return [f"{hook}_transition", (hook, id(arguments["transition"])), f"{hook}_{event_id}"]


def list_callback_names(listener: object) -> list[str]:
    """Return the names of the methods of `listener` that follow the library's convention."""
    names = (name for name in dir(listener) if name.startswith(CALLBACK_PREFIXES))
    return [name for name in names if callable(getattr(listener, name, None))]


def list_class_callbacks(machine_class: Any) -> list[tuple[CallbackKey, str]]:
    """Return the key and the name of each method of `machine_class` that is a callback.

    A decorator such as `@Machine.green.enter` adds its method to the shared state or transition.
    """
    callbacks: list[tuple[CallbackKey, str]] = [(n, n) for n in list_callback_names(machine_class)]
    namespaces = (vars(base) for base in machine_class.__mro__)
    names = {id(member): name for each in namespaces for name, member in each.items()}
    for state in machine_class.states_map.values():
        groups = [(state, hook) for hook in ("enter", "exit", "invoke")]
        hooks = ("before", "on", "after", "cond", "validators")
        groups += [(transition, hook) for transition in state.transitions for hook in hooks]
        for owner, hook in groups:
            for name in filter(None, (names.get(id(each.func)) for each in getattr(owner, hook))):
                if hook in ("cond", "validators", "invoke"):
                    raise SkillError(
                        f"{machine_class.__name__}.{name} is attached as `{hook}`, "
                        "which a skill's machine does not call",
                        "put a condition in the skill's guards, or decide a gate with answer=",
                    )
                callbacks.append(((hook, id(owner)), name))
    return callbacks
