"""The step loop: the one function that decides what an event does. It is pure."""

from collections.abc import Callable, Sequence

from ..base.json_types import EMPTY, JsonObject
from ..expressions.js import clone
from .candidates import START
from .chart import NEXT_ITEM, RUNTIME_ACTION, START_ACTIVITIES, Chart, State
from .configuration import Snapshot, create_snapshot, get_configuration
from .context_writes import read_sender_writes
from .effect_requests import EffectHandler, EffectRequest
from .failures import CheckIndeterminate, Failure, FailureCode
from .microstep import Event, Microstep
from .results import Accepted, RecordedStep, Rejected, Step, create_refusal
from .selection import Node, create_root
from .trace import explain_refusal

MAX_QUEUED_SIGNALS = 50
MAX_MICROSTEPS = 2000


def process_event(
    snapshot: Snapshot,
    event: Event,
    payload: JsonObject,
    effect_results: Sequence[JsonObject] = (),
    now: int = 0,
) -> Step | EffectRequest:
    """Process `event`, and every event that it queues, starting from `snapshot`.

    Return the step, or the first request that `effect_results` does not cover: the caller then
    appends that request's result and calls again. `now` is the time in milliseconds.
    """
    microstep = Accepted()
    microstep.queue = ()
    if effect_results or now:
        microstep.effect_results, microstep.now = iter(effect_results), now
    origin: Snapshot = snapshot
    while True:
        microstep.event = event
        microstep.payload = microstep.sent_payload = payload
        microstep.context = microstep.initial_context = origin.context
        microstep.state_data = origin.state_data
        microstep.configuration = configuration = origin.configuration
        try:
            node: Node = configuration.selections[event]
        except KeyError:
            node = create_root(configuration, event)
        try:
            keys = configuration.context_keys
            if (
                "contextUpdates" in payload or (keys is not None and not keys.isdisjoint(payload))
            ) and node.regions:
                node = node.writing_root or node.create_writing_root()
                read_sender_writes(microstep)
            while (evaluate := node.evaluate) is not None:
                if evaluate(microstep):
                    node = node.on_pass or node.create_successor(True)
                else:
                    node = node.on_fail or node.create_successor(False)
            if node.actions:
                for execute in node.actions:
                    execute(microstep)
            target = node.target
        except EffectRequest as request:
            return request.with_traceback(None)
        except CheckIndeterminate as error:
            _record_indeterminate(microstep, node, error)
            target = None
        microstep.node = node
        if target is not None:
            microstep.configuration = configuration = target
        elif (rejection := _handle_refusal(snapshot, origin, microstep)) is not None:
            return rejection
        if not microstep.queue and configuration.acting_state is None:
            return microstep
        origin = microstep
        microstep, event, payload = _dequeue(microstep)
        if (rejection := _check_loop_limits(snapshot, microstep, event)) is not None:
            return rejection


def start_machine(
    chart: Chart, context: JsonObject, effect_results: Sequence[JsonObject] = (), now: int = 0
) -> Step | EffectRequest:
    """Enter the initial state of `chart`, with `context` merged over its defaults.

    The changes of the first microstep are the whole starting context.
    """
    initial_context = clone({**chart.default_context, **context})
    snapshot = create_snapshot(get_configuration(chart, ()), initial_context, EMPTY)
    step = process_event(snapshot, START, EMPTY, effect_results, now)
    if type(step) is Accepted:
        first = step if step.previous is None else step.list_microsteps()[0]
        first.context_changes = first.context
    elif isinstance(step, Rejected):
        # The start has no signal and no origin for the reason to name.
        reason = explain_refusal(step.microstep)
        return RecordedStep(snapshot, [{**step.trace[0], "reason": reason}])
    return step


def find_pending_event(snapshot: Snapshot, now: int) -> Event | None:
    """Return the event that a caller must process before it reads `snapshot` or sends a signal."""
    if not snapshot.configuration.states_with_data:
        return None
    if state := find_unstarted_state(snapshot):
        return state.path, START_ACTIVITIES
    return find_due_timer(snapshot, now)


def find_unstarted_state(snapshot: Snapshot) -> State | None:
    """Return an active state that lacks part of its `state_data`, as after a forced move."""
    for state in snapshot.configuration.states_with_data:
        if not state.data_keys.issubset(snapshot.state_data.get(state.path, ())):
            return state
    return None


def find_due_timer(snapshot: Snapshot, now: int) -> Event | None:
    """Return the event of the timer that is most overdue at `now`, if any is."""
    deadlines = [
        (deadline, path, trigger)
        for path, data in snapshot.state_data.items()
        for trigger, deadline in data.get("timers", EMPTY).items()
        if deadline <= now
    ]
    return min(deadlines, key=lambda timer: timer[0])[1:] if deadlines else None


def run_with_effects(
    process: Callable[[list[JsonObject]], Step | EffectRequest], handle_effect: EffectHandler
) -> tuple[Step, list[JsonObject]]:
    """Call `process` until it requests no more effects. Return the step and the effect results."""
    effect_results: list[JsonObject] = []
    while isinstance(result := process(effect_results), EffectRequest):
        effect_results.append(handle_effect(result))
    return result, effect_results


def _record_indeterminate(microstep: Microstep, node: Node, error: CheckIndeterminate) -> None:
    candidate = node.plan.taken[0] if node.plan else node.candidate
    microstep.fail(Failure(error.code, str(error), candidate.transition, error.waiting))
    microstep.is_indeterminate = True


def _handle_refusal(snapshot: Snapshot, origin: Snapshot, microstep: Microstep) -> Step | None:
    """Roll `microstep` back to `origin`. Return a rejection if the whole macrostep must fail.

    It must if the first event is refused, or if a transition that the runtime takes is
    indeterminate. Any other refused event is only logged.
    """
    microstep.is_refused = True
    previous = microstep.previous
    if previous is None:
        return Rejected(snapshot, microstep)
    if microstep.is_indeterminate and microstep.event[0]:
        code, explanation = microstep.failures[-1].code, explain_refusal(microstep)
        return _reject_macrostep(snapshot, previous, code, explanation)
    microstep.context, microstep.state_data = origin.context, origin.state_data
    microstep.queue = previous.queue[1:]
    return None


def _reject_macrostep(
    snapshot: Snapshot, last: Microstep, code: FailureCode, explanation: str, **details: object
) -> Step:
    while last.previous is not None:
        last = last.previous
    signal = last.event if isinstance(last.event, str) else last.event[1]
    if last.event is START:
        signal, snapshot = "the start", last
    return create_refusal(snapshot, signal, code, explanation, **details)


def _dequeue(previous: Microstep) -> tuple[Accepted, Event, JsonObject]:
    """Create the microstep that follows `previous`, and return it with its event and payload.

    A runtime action is performed once the queue is empty.
    """
    microstep = Accepted()
    microstep.previous, microstep.queue = previous, previous.queue[1:]
    microstep.effect_results, microstep.now = previous.effect_results, previous.now
    if previous.queue:
        event, microstep.source, payload = previous.queue[0]
        return microstep, event, payload
    assert previous.configuration.acting_state
    microstep.source = RUNTIME_ACTION
    return microstep, (previous.configuration.acting_state.path, RUNTIME_ACTION), EMPTY


def _check_loop_limits(snapshot: Snapshot, microstep: Microstep, event: Event) -> Step | None:
    """Count the `event` of `microstep`. Return a rejection if the macrostep might never finish."""
    previous, path, name = microstep.previous, event[0], event[1]
    assert previous is not None
    microstep.index = previous.index + 1
    if not (path and name == NEXT_ITEM):
        microstep.signal_count = previous.signal_count + (not path)
    if microstep.signal_count > MAX_QUEUED_SIGNALS:
        explanation = f"it queued more than {MAX_QUEUED_SIGNALS} signals, most likely in a loop."
    elif microstep.index > MAX_MICROSTEPS:
        explanation = (
            f"the runtime took more than {MAX_MICROSTEPS:,} transitions without waiting for a "
            f"signal, most likely in a loop through {path or name}."
        )
    else:
        return None
    cycle = [name, *(queued_event[1] for queued_event, _, _ in microstep.queue)]
    return _reject_macrostep(snapshot, previous, FailureCode.SIGNAL_LOOP, explanation, cycle=cycle)
