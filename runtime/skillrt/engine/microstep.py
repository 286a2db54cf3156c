"""The working state of one event, which checks read and actions write."""

from collections.abc import Iterator

from ..base.json_types import EMPTY, JsonObject, JsonValue
from .chart import State, Transition
from .configuration import Snapshot
from .effect_requests import EffectRequest, validate_effect_result
from .failures import CheckIndeterminate, Failure, FailureCode

# A sender's signal is a string. Any other event is `(state path, trigger)`, or `("", signal)`
# for a signal that an action queued.
type Event = str | tuple[str, str]
# An event, what queued it, and its payload.
type QueuedEvent = tuple[Event, str, JsonObject]


class Microstep(Snapshot):
    """One event under evaluation and, once its actions have run, the snapshot that it leads to.

    `process_event` sets the attributes that have no default. There is no `__init__`, which would
    cost a fifth of a step's time.
    """

    event: Event
    # The decision tree's node at which selection ended; a `selection.Node`.
    node: JsonValue
    sent_payload: JsonObject
    initial_context: JsonObject
    # The payload that checks see: `sent_payload` with the observed facts merged in.
    payload: JsonObject
    # The events that are left to process in this macrostep.
    queue: tuple[QueuedEvent, ...]
    effect_results: Iterator[JsonObject] = iter(())
    now = 0
    previous: Microstep | None = None
    source: str | None = None
    # The number of earlier microsteps, and of queued signals since a loop last took an item.
    index = signal_count = 0

    # Pending context writes: those that checks already see, and the sender's `contextUpdates`.
    carried: JsonObject = EMPTY
    updates: JsonObject = EMPTY
    # What the actions wrote, for the log.
    context_changes: JsonObject = EMPTY
    state_data_changes: JsonObject = EMPTY

    failures: tuple[Failure, ...] = ()
    is_refused = False
    is_indeterminate = False
    facts: JsonObject = EMPTY
    observations: tuple[tuple[JsonObject, JsonObject], ...] = ()
    script_results: dict[Transition, JsonObject] = EMPTY
    verdicts: dict[Transition, JsonObject] = EMPTY
    action_result: JsonObject | None = None
    child: JsonObject | None = None

    def request_effect(
        self,
        kind: str,
        state: State,
        transition: Transition | None,
        payload: JsonObject,
        context: JsonObject,
    ) -> JsonObject:
        """Return the next recorded effect result, or raise an `EffectRequest` for it."""
        for recorded in self.effect_results:
            result = validate_effect_result(kind, recorded)
            if "error" in result and "band" not in result:
                raise CheckIndeterminate(FailureCode.EFFECT_FAILED, result["error"])
            return result
        raise EffectRequest(kind, self.configuration, state, transition, payload, context)

    def fail(self, failure: Failure) -> bool:
        """Record `failure`, and return False as the result of the check."""
        self.failures += (failure,)
        return False

    def write_context(self, values: JsonObject) -> None:
        """Merge `values`, which the caller must not change afterwards, into the context."""
        self.context = self.context | values
        self.context_changes = self.context_changes | values if self.context_changes else values

    def write_state_data(self, path: str, values: JsonObject) -> None:
        """Merge `values` into the data of the state `path`."""
        self.state_data = {**self.state_data, path: {**self.state_data.get(path, EMPTY), **values}}
        changes = self.state_data_changes
        if changes.get(path, EMPTY) is None:
            # The state was re-entered. Each key is written again, so the old data is replaced.
            changes = {**changes, path: EMPTY}
        self.state_data_changes = {**changes, path: {**changes.get(path, EMPTY), **values}}

    def delete_state_data(self, path: str) -> None:
        self.state_data = {key: data for key, data in self.state_data.items() if key != path}
        self.state_data_changes = {**self.state_data_changes, path: None}
