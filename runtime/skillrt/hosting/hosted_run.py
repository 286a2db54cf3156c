"""A durable run that calls its host's gates, actions and subscribers."""

import os
import time
from _thread import RLock
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, cast

from ..base.clock import Clock
from ..base.json_types import EMPTY, JsonObject, JsonValue
from ..engine.chart import Chart
from ..engine.effect_requests import EffectRequest
from ..engine.results import Step
from ..runs import jobs
from ..runs.job_index import JobIndex
from ..runs.run import Run
from ..runs.views import View
from ..storage.memory import MemoryStore
from ..storage.store import Job
from .calls import Call, Routine, create_call, raise_errors, request_call, run_routine
from .functions import (
    ActionFunction,
    GateFunction,
    Publisher,
    Subscriber,
    create_action_call,
    iter_bound_functions,
    require_callable,
    validate_actions,
)
from .telemetry import Tracer, emit_span
from .tools import ToolDefinition, create_tool_definitions, resolve_tool_call


class Host:
    """The functions that a program gave to a run, and the calls that its steps have made due.

    A host serves as the run's reentrant lock. Every operation holds that lock, so its outermost
    release is the point at which the step and its deliverables are complete.
    """

    def __init__(
        self,
        answer: GateFunction | None = None,
        actions: Mapping[str, ActionFunction[Any]] | None = None,
        tracer: Tracer | None = None,
    ) -> None:
        self.answer = answer
        self.actions = dict(actions or {})
        self.tracer = tracer
        self.pending_calls: list[Call] = []
        self.step_start_ns = 0
        self.thread_lock = RLock()
        self._depth = 0

    def __enter__(self) -> None:
        self.thread_lock.acquire()
        self._depth += 1
        if self.tracer and self._depth == 1:
            self.step_start_ns = time.time_ns()

    def __exit__(self, *details: object) -> None:
        self._depth -= 1
        try:
            if self.pending_calls and not self._depth:
                self.flush_calls()
        finally:
            self.thread_lock.release()

    def take_calls(self) -> list[Call]:
        calls, self.pending_calls = self.pending_calls, []
        return calls

    def flush_calls(self) -> None:
        run_routine(deliver_calls(self.take_calls()))

    def call_gate(self, call: Call) -> JsonValue:
        return run_routine(request_call(call))


def deliver_calls(calls: Iterable[Call]) -> Routine[None]:
    """Make all of `calls`, even if some raise, because a committed step is never repeated."""
    errors = []
    for call in calls:
        try:
            yield call
        except Exception as error:
            error.add_note("The run had already logged the step, and keeps it.")
            errors.append(error)
    raise_errors(errors)


class HostedRun[StepT: Step = Step](Run, Publisher[StepT]):
    """The base class of every generated `Run`."""

    def __init__(self, jobs: JobIndex, job: Job) -> None:
        super().__init__(jobs, job)
        self._host = jobs.host if isinstance(jobs.host, Host) else Host()
        self._set_subscribers(())

    def _set_subscribers(self, subscribers: tuple[Subscriber, ...]) -> None:
        host, self._subscribers = self._host, subscribers
        # Without a call to make or a span to time, the host's own lock is enough, and is faster.
        self.lock = host if subscribers or host.actions or host.tracer else host.thread_lock  # type: ignore[assignment]

    def get_view(self) -> View:
        """Return what the agent should see now."""
        return self.view()

    def get_tool_definitions(self) -> list[ToolDefinition]:
        """Return the signals that an agent may send now."""
        with self.lock:
            self.advance()
            return list(create_tool_definitions(self).values())

    def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] = EMPTY,
        *,
        idempotency_key: str | None = None,
    ) -> StepT:
        """Send the signal of the tool `name`. Refuse what `get_tool_definitions` does not offer."""
        with self.lock:
            self.advance()
            is_repeated = idempotency_key and self.store.find_step_by_key(
                self.job.number, idempotency_key
            )
            signal = name if is_repeated else resolve_tool_call(self, name, arguments)
            if isinstance(signal, Step):
                self.record_step(signal)
                return cast(StepT, signal)
            seq = self.snapshot.transition_seq
            step = self.emit(signal, arguments, idempotency_key=idempotency_key, expect_seq=seq)
            return cast(StepT, step)

    def handle_effect(self, request: EffectRequest) -> JsonObject:
        host = self._host
        if host.answer and request.kind != "child":
            result: JsonObject | None = host.call_gate(create_call(host.answer, request))
            if result is not None:
                return result
        return super().handle_effect(request)

    def record_step(self, step: Step) -> None:
        host = self._host
        if self.lock is host.thread_lock:
            return
        if host.tracer:
            emit_span(host.tracer, self, step, host.step_start_ns)
            host.step_start_ns = time.time_ns()
        for subscriber in self._subscribers:
            host.pending_calls.append(Call(partial(subscriber, step)))
        for microstep in step.list_microsteps() if host.actions else ():
            if not microstep.is_refused:
                plan = microstep.node.plan
                actions = (*plan.exit_actions, *plan.entry_actions)
                for function in iter_bound_functions(host.actions, actions):
                    host.pending_calls.append(create_action_call(function, microstep))


def open_run[RunT: HostedRun[Any]](
    run_class: type[RunT],
    chart: Chart,
    workspace: str | os.PathLike[str] = ".",
    job: str | None = None,
    *,
    context: Mapping[str, JsonValue] | None = None,
    store: str | MemoryStore | None = None,
    clock: Clock | None = None,
    answer: GateFunction | None = None,
    actions: Mapping[str, ActionFunction[Any]] | None = None,
    tracer: Tracer | None = None,
    create_host: Callable[..., Host] = Host,
) -> RunT:
    """Resume or start a run, as `jobs.open_run` does, with the host's functions bound to it."""
    if answer is not None:
        require_callable(answer, "answer")
    if actions:
        validate_actions(chart, actions)
    host, run = create_host(answer, actions, tracer), None
    connect = store.connect if isinstance(store, MemoryStore) else store
    try:
        with host:
            run = jobs.open_run(run_class, chart, workspace, job, context, connect, clock, host)
    except BaseException:
        if run:  # An entry action of the initial state raised.
            run.close()
        raise
    return run
