"""Takes a machine's steps. It knows nothing of python-statemachine's own engine."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from inspect import isawaitable
from typing import Any, ClassVar, cast

from ..base.errors import SkillError
from ..base.json_types import EMPTY, JsonObject
from ..engine.chart import Chart
from ..engine.configuration import Configuration, Snapshot
from ..engine.effect_requests import EffectRequest
from ..engine.microstep import Event
from ..engine.process import find_pending_event, find_unstarted_state, process_event
from ..engine.results import Accepted, Step
from ..expressions.js import clone
from ..hosting.calls import (
    ReentrantAsyncLock,
    Routine,
    create_call,
    is_async_callable,
    is_event_loop_running,
    raise_errors,
    request_result,
    run_routine,
    run_routine_async,
)
from ..hosting.functions import GateFunction, Publisher, Subscriber, create_action_call
from .callbacks import MAX_CALLBACK_STEPS, Dispatcher


def _handle_file_request(request: EffectRequest) -> JsonObject:
    """The default gate function. It reads files for `read_only_files`, and runs nothing."""
    if request.kind in ("fingerprint", "comparison"):
        from ..effects import Gates

        return Gates(request.configuration.chart)(request)
    return _refuse_request(request)


def _refuse_request(request: EffectRequest) -> JsonObject:
    if request.kind == "child":
        return {"error": "it starts a child skill, which needs a durable run. Use open_run()"}
    return {
        "error": f"it needs a gate ({request.kind}), which a machine in memory does not run. "
        "Use open_run(), or give the machine answer=Gates(Machine.table)"
    }


def _deliver_steps(deliveries: deque[tuple[Subscriber, Step]]) -> Routine[None]:
    """Call every subscriber in `deliveries` with its step, even if some raise."""
    errors = []
    while deliveries:
        try:
            subscriber, step = deliveries.popleft()
        except IndexError:  # Another thread took the last one.
            break
        try:
            if (result := subscriber(step)) is not None and isawaitable(result):
                yield from request_result(result)
        except Exception as error:
            errors.append(error)
    raise_errors(errors)


def _select_remaining_decisions(decisions: JsonObject, step: Step) -> JsonObject:
    """Return the `decisions` of the gates whose regions `step` did not move."""
    plans = [each.node.plan for each in step.list_microsteps() if not each.is_refused]
    moved = {state.path for plan in plans for state in plan.exited}
    moved.update(candidate.transition.owner for plan in plans for candidate in plan.taken)
    states = step.snapshot.configuration.chart.states
    return {
        path: decision
        for path, decision in decisions.items()
        if moved.isdisjoint(state.path for state in states[path].iter_ancestors())
    }


class MachineCore[StepT: Step](Publisher[StepT]):
    """A snapshot, and the methods that replace it. The class holds each option's default."""

    # The library materializes the instance's dict, which would slow down what `send` reads.
    __slots__ = (
        "__dict__",
        "__weakref__",
        "_decisions",
        "_deliveries",
        "_dispatcher",
        "_is_direct",
        "_snapshot",
        "_subscribers",
        "_user_model",
    )

    table: ClassVar[Chart]
    # The event id of each signal whose name the library cannot use as one.
    event_ids: ClassVar[dict[str, str]] = {}

    _snapshot: Snapshot
    _dispatcher: Dispatcher | None
    _user_model: Any
    # The steps that subscribers have yet to receive, in order. The first subscription creates it.
    _deliveries: deque[tuple[Subscriber, Step]] | None
    # The answers at the active human gates, by state.
    _decisions: JsonObject
    _answer: GateFunction | None = None
    _clock: Callable[[], float] = staticmethod(time.time)
    _async_lock: ReentrantAsyncLock | None = None

    def send(self, event: str, payload: Any = EMPTY) -> Step:
        """Send a signal. A refusal is returned, not raised."""
        # An accepted step that needs no gate is taken without the generators of `_process`.
        if self._is_direct and type(payload) is dict:
            if (dispatcher := self._dispatcher) is not None:
                dispatcher.thread_lock.acquire()
            try:
                origin = self._snapshot
                step = process_event(origin, event, payload, (), 0)
                # If another thread moved the machine meanwhile, the step is decided again below.
                if type(step) is Accepted and self._snapshot is origin:
                    self._snapshot = step
                    if dispatcher is None and self._deliveries is None:
                        return step
                    if dispatcher is not None or len(self._subscribers) != 1:
                        # Most routines yield nothing, and `next` spares them a StopIteration.
                        if call := next(routine := self._publish_step(step, origin), None):
                            run_routine(routine, call)
                    elif (result := self._subscribers[0](step)) is not None and isawaitable(result):
                        run_routine(request_result(result))
                    return step
            except TypeError, ValueError:
                self._validate(event, payload)  # It explains an `event` that is no string.
                raise
            finally:
                if dispatcher is not None:
                    dispatcher.thread_lock.release()
        return cast(Step, self._run(self._process(*self._validate(event, payload))))

    async def send_async(self, event: str, payload: Any = EMPTY) -> Step:
        """Send a signal without blocking the event loop. Concurrent calls take turns."""
        return cast(Step, await self._run_async(self._process(*self._validate(event, payload))))

    def preview(self, event: str, payload: Mapping[str, Any] | None = None) -> StepT:
        """Return what sending `event` would do, without doing it or running any gate."""
        self._poll()
        process = partial(process_event, self._snapshot, *self._validate(event, payload))
        return cast(StepT, run_routine(self._decide(process, _refuse_request)))

    def _validate(self, event: object, payload: object) -> tuple[str, JsonObject]:
        """Return the signal that `event` (an event id or a signal) names, and a payload's copy."""
        if not isinstance(event, str):
            raise SkillError(f"a signal must be a string, not {type(event).__name__}")
        if not (payload is None or isinstance(payload, (dict, Mapping))):
            raise SkillError(f"a payload must be a dict, not {type(payload).__name__}")
        signals = [signal for signal, event_id in self.event_ids.items() if event_id == event]
        return signals[0] if signals else str(event), clone({**payload} if payload else {})

    def _run[Result](self, routine: Routine[Result]) -> Result:
        if self._dispatcher is None:
            return run_routine(routine)
        if self._async_lock and self._async_lock.is_held_elsewhere:
            # If that step is undone, this one would be lost with it.
            raise SkillError(
                "the machine is in the middle of an async step",
                "use `await machine.send_async(...)`, which waits its turn",
            )
        with self._dispatcher.thread_lock:
            return run_routine(routine)

    async def _run_async[Result](self, routine: Routine[Result]) -> Result:
        if self._async_lock is None:
            self._async_lock = ReentrantAsyncLock()
            self._update_mode()
        async with self._async_lock.hold():
            return await run_routine_async(routine)

    def _process(self, signal: str | None = None, payload: Any = EMPTY) -> Routine[Step | None]:
        """Process the events that are due, and then `signal` if there is one."""
        dispatcher = self._dispatcher
        if self._user_model is not None and not (dispatcher and dispatcher.is_dispatching):
            self._read_model()
        if self._deliveries or (dispatcher and dispatcher.pending):
            yield from self._make_pending_calls()
        while event := find_pending_event(self._snapshot, self._get_time()):
            step = yield from self._take_step(event, EMPTY)
            if not step.accepted and find_unstarted_state(self._snapshot):
                return step  # A state that was resumed cannot start its loop or child.
            if not step.accepted:
                break  # The timer stays due.
            self._update_mode()
        return None if signal is None else (yield from self._take_step(signal, payload))

    def _take_step(self, event: Event, payload: JsonObject) -> Routine[Step]:
        while True:
            origin = self._snapshot
            step = yield from self._decide(
                partial(process_event, origin, event, payload), self._answer
            )
            target = step.snapshot
            # No call lies between this test and the store, so no other thread can run there.
            if self._snapshot is origin:
                self._snapshot = target
                break
        yield from self._publish_step(step, origin)
        return step

    def _decide(
        self,
        process: Callable[[list[JsonObject], int], Step | EffectRequest],
        answer: GateFunction | None,
    ) -> Routine[Step]:
        effect_results: list[JsonObject] = []
        now = self._get_time()
        while isinstance(result := process(effect_results, now), EffectRequest):
            reply = (yield create_call(answer, result)) if answer else None
            if reply is None:
                reply = yield create_call(_handle_file_request, result)
            effect_results.append(reply)
        return result

    def _publish_step(self, step: Step, origin: Snapshot) -> Routine[None]:
        """Queue the calls for the stored `step`, and return the routine that makes them."""
        dispatcher, deliveries, decisions = self._dispatcher, self._deliveries, self._decisions
        if type(step) is Accepted:
            if decisions:
                self._decisions = _select_remaining_decisions(decisions, step)
            if dispatcher is not None:
                if dispatcher.checkpoint is None:
                    dispatcher.checkpoint = origin, decisions, len(deliveries) if deliveries else 0
                if step.previous is None:
                    dispatcher.pending.append(step)
                else:
                    dispatcher.pending += step.list_microsteps()
            elif self._user_model is not None:
                self._write_model()
        if deliveries is not None:
            deliveries += [(subscriber, step) for subscriber in self._subscribers]
        return self._make_pending_calls()

    def _make_pending_calls(self) -> Routine[None]:
        """Call the callbacks and actions of each pending microstep, and then the subscribers.

        A callback or action that raises restores the checkpoint. A step that one of them takes
        waits its turn.
        """
        if dispatcher := self._dispatcher:
            if dispatcher.is_dispatching:
                return
            dispatcher.is_dispatching, step_count = True, 0
            try:
                for microstep in dispatcher.pending:
                    if (step_count := step_count + 1) > MAX_CALLBACK_STEPS:
                        raise SkillError(
                            f"callbacks took over {MAX_CALLBACK_STEPS:,} steps, in a loop"
                        )
                    if microstep.is_refused:
                        continue
                    plan = microstep.node.plan
                    if (invocations := dispatcher.invocations.get(plan)) is None:
                        invocations = dispatcher.cache_invocations(plan)
                    arguments = {"payload": microstep.sent_payload}
                    for dispatcher.visible_configuration, kind, function in invocations:
                        if kind == "action":
                            yield create_action_call(function, microstep)
                            continue
                        result = function() if kind == "static" else function(arguments)
                        if result is not None:
                            if isawaitable(result):
                                result = yield from request_result(result)
                            if kind == "prepare" and result:
                                arguments |= result
            except BaseException:
                if dispatcher.checkpoint:
                    self._snapshot, self._decisions, delivery_count = dispatcher.checkpoint
                    while self._deliveries and len(self._deliveries) > delivery_count:
                        self._deliveries.pop()
                raise
            finally:
                dispatcher.pending.clear()
                dispatcher.is_dispatching = False
                dispatcher.visible_configuration = dispatcher.checkpoint = None
                if self._user_model is not None:
                    self._write_model()
        if self._deliveries:
            yield from _deliver_steps(self._deliveries)

    def _get_committed_state(self) -> tuple[Snapshot, JsonObject]:
        """Return the snapshot and decisions, without another task's step that may be undone."""
        is_held_elsewhere = self._async_lock and self._async_lock.is_held_elsewhere
        if is_held_elsewhere and self._dispatcher and self._dispatcher.checkpoint:
            return self._dispatcher.checkpoint[:2]
        return self._snapshot, self._decisions

    def _poll(self) -> None:
        """Fire the overdue timers, unless that would have to await a callback."""
        if self.table.has_timers and find_pending_event(self._snapshot, self._get_time()):
            is_dispatching = self._dispatcher and self._dispatcher.is_dispatching
            if not is_dispatching and self._can_run_synchronously():
                self._run(self._process())

    def _can_run_synchronously(self) -> bool:
        if self._async_lock and self._async_lock.is_held_elsewhere:
            return False
        has_async = any(map(is_async_callable, filter(None, (self._answer, *self._subscribers))))
        has_async |= bool(self._dispatcher and self._dispatcher.has_async)
        return not (has_async and is_event_loop_running())

    def _set_subscribers(self, subscribers: tuple[Subscriber, ...]) -> None:
        self._subscribers = subscribers
        if self._deliveries is None:
            self._deliveries = deque()
        self._update_mode()

    def _update_mode(self) -> None:
        """Decide whether an accepted step needs only the engine and synchronous calls."""
        self._is_direct = not (
            self._user_model is not None
            or self._decisions
            or self.table.has_timers
            or find_unstarted_state(self._snapshot)
            or any(map(is_async_callable, self._subscribers))
            or (self._dispatcher and (self._dispatcher.has_async or self._async_lock))
        )

    def _get_time(self) -> int:
        return round(self._clock() * 1000) if self.table.has_timers else 0

    def _get_visible_configuration(self) -> Configuration:
        dispatcher = self._dispatcher
        return (dispatcher and dispatcher.visible_configuration) or self._snapshot.configuration

    def _read_model(self) -> None:
        """Adopt the state that the user's model holds."""
        raise NotImplementedError

    def _write_model(self) -> None:
        raise NotImplementedError
