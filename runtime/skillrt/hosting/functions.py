"""The host's own functions: gates, actions and subscribers."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, NotRequired, TypedDict

from ..base.errors import SkillError
from ..base.json_types import JsonObject
from ..engine.actions import Action, HostAction, list_host_actions
from ..engine.chart import Chart
from ..engine.effect_requests import EffectRequest
from ..engine.microstep import Microstep
from ..engine.results import Step
from ..expressions.js import clone
from .calls import Call, create_call


class ObservationResult(TypedDict):
    facts: Mapping[str, Any]


class ScriptResult(TypedDict):
    passed: bool
    reason: NotRequired[str]
    changes: NotRequired[Mapping[str, Any]]


class VerdictResult(TypedDict):
    band: Literal["accept", "reject", "escalate", "failed", "person"]
    reason: NotRequired[str]


class ActionOutcome(TypedDict):
    outcome: Literal["success", "failure"]


class RuntimeActionResult(TypedDict):
    result: ActionOutcome


class ErrorResult(TypedDict):
    error: str


type GateResult = (
    ObservationResult | ScriptResult | VerdictResult | RuntimeActionResult | ErrorResult
)
# None leaves the request to the default handler.
type GateReply = GateResult | JsonObject | None
type GateFunction = Callable[[EffectRequest], GateReply | Awaitable[GateReply]]
# An action receives a copy of the context, and the payload.
type ActionFunction[Context] = Callable[[Context, Any], object]
type Subscriber = Callable[[Any], object]


def require_callable(function: object, subject: str) -> None:
    if not callable(function):
        raise SkillError(f"{subject} must be a function, not {type(function).__name__}")


def validate_actions(chart: Chart, actions: Mapping[str, ActionFunction[Any]]) -> None:
    """Raise unless `actions` maps names of the `action` keys in `chart` to functions."""
    names = list_host_actions(chart)
    for name, function in actions.items():
        if name not in names:
            raise SkillError(
                f"{chart.name} has no action named {name!r}",
                f"its actions: {', '.join(sorted(names)) or 'none'}",
            )
        require_callable(function, f"the action {name}")


def iter_bound_functions(
    functions: Mapping[str, ActionFunction[Any]], actions: Iterable[Action]
) -> Iterator[ActionFunction[Any]]:
    """Yield those of `functions` that the engine's `actions` name, in order."""
    for action in actions:
        if isinstance(action, HostAction) and action.name in functions:
            yield functions[action.name]


def create_action_call(function: ActionFunction[Any], microstep: Microstep) -> Call:
    return create_call(function, clone(microstep.context), clone(microstep.sent_payload))


class Publisher[StepT: Step]:
    """The base class of an object that has subscribers."""

    __slots__ = ()

    _subscribers: tuple[Subscriber, ...]

    def _set_subscribers(self, subscribers: tuple[Subscriber, ...]) -> None:
        raise NotImplementedError

    def subscribe(self, subscriber: Callable[[StepT], object]) -> Callable[[], None]:
        """Call `subscriber` with each step, accepted or refused. Return its unsubscriber."""
        require_callable(subscriber, "a subscriber")
        self._set_subscribers((*self._subscribers, subscriber))
        is_subscribed = True

        def unsubscribe() -> None:
            nonlocal is_subscribed
            if is_subscribed:
                is_subscribed, remaining = False, list(self._subscribers)
                del remaining[[id(each) for each in remaining].index(id(subscriber))]
                self._set_subscribers(tuple(remaining))

        return unsubscribe
