"""A durable run for asyncio: the store and the gates' commands run on a thread of its own."""

import asyncio
import os
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from ..base.cancellation import (
    CancellationToken,
    GateCancelledError,
    current_token,
    raise_if_cancelled,
)
from ..base.errors import SkillError
from ..base.json_types import EMPTY, JsonObject, JsonValue
from ..engine.chart import Chart
from ..engine.results import Step
from ..expressions.js import clone
from .calls import Call, ReentrantAsyncLock, request_call, run_routine_async
from .functions import Publisher, Subscriber
from .hosted_run import Host, HostedRun, deliver_calls, open_run
from .tools import ToolDefinition

if TYPE_CHECKING:
    from ..typed import View

# The host whose gate function is running in this context.
_waiting_host: ContextVar[Host | None] = ContextVar("waiting_host", default=None)


class _LoopHost(Host):
    """Makes its calls on `loop`, on behalf of the run's worker thread."""

    loop: asyncio.AbstractEventLoop
    is_calling_gate = False
    # The gate that the worker waits for, and the token of the operation that called it.
    gate: tuple[Future[Any], CancellationToken | None] | None = None

    def flush_calls(self) -> None:
        """`AsyncRun` takes the calls when the worker has finished."""

    def call_gate(self, call: Call) -> JsonValue:
        self.is_calling_gate = True  # The gate may start before `self.gate` is set.
        with _waiting_host.set(self):
            routine = run_routine_async(request_call(call))
            future = asyncio.run_coroutine_threadsafe(routine, self.loop)
        self.gate = future, current_token.get()
        try:
            raise_if_cancelled()
            return future.result()
        except CancelledError:
            raise GateCancelledError("the gate was cancelled, and the run did not move") from None
        finally:
            self.gate, self.is_calling_gate = None, False
            future.cancel()

    def cancel_operation(self, token: CancellationToken) -> None:
        token.is_cancelled = True
        if (gate := self.gate) and gate[1] is token:
            gate[0].cancel()


class AsyncRun[StateName: str = str, StepT: Step = Step](Publisher[StepT]):
    """The methods of `HostedRun` as coroutines. Open it with `async with`, or by awaiting it.

    Operations take turns. Cancelling one stops its gate; if its step was committed already, the
    step's subscribers and actions still run before the next operation starts.
    """

    def __init__(
        self,
        chart: Chart,
        workspace: str | os.PathLike[str] = ".",
        job: str | None = None,
        **options: Any,
    ) -> None:
        """`options` are the keyword arguments of `open_run`."""
        self._open = partial(open_run, HostedRun, chart, workspace, job, **options)
        self._host = _LoopHost(options.get("answer"), options.get("actions"), options.get("tracer"))
        self._run: HostedRun | None = None
        self._subscribers = ()
        self._lock = ReentrantAsyncLock()
        self._executor: ThreadPoolExecutor | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        def open_once() -> None:
            if self._run is None:
                self._run = self._open(create_host=lambda *options: self._host)
                self._set_subscribers(self._subscribers)

        self._executor = self._executor or ThreadPoolExecutor(1, "skillc-run")
        self._host.loop = asyncio.get_running_loop()
        try:
            await self._execute(open_once)
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *details: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Wait for the operations that have started, and close the store."""

        def close_run() -> None:
            run, executor, self._run, self._executor = self._run, self._executor, None, None
            if executor:
                executor.shutdown(wait=False)
            if run:
                run.close()

        if self._executor:
            await self._execute(close_run, is_cancellable=False)

    async def emit(
        self,
        signal: str,
        payload: Mapping[str, JsonValue] | None = None,
        *,
        idempotency_key: str | None = None,
        expect_seq: int | None = None,
    ) -> StepT:
        """Send `signal`. A refusal is logged and returned, not raised."""
        options: JsonObject = {"idempotency_key": idempotency_key, "expect_seq": expect_seq}
        return await self._call(HostedRun.emit, signal, clone(payload), **options)

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] = EMPTY,
        *,
        idempotency_key: str | None = None,
    ) -> StepT:
        copy = clone(arguments)
        return await self._call(HostedRun.call_tool, name, copy, idempotency_key=idempotency_key)

    async def get_view(self) -> View[StateName]:
        return await self._call(HostedRun.get_view)

    view = get_view

    async def get_tool_definitions(self) -> list[ToolDefinition]:
        return await self._call(HostedRun.get_tool_definitions)

    async def events(self, limit: int | None = None) -> Sequence[JsonObject]:
        return await self._call(HostedRun.events, limit)

    async def approve(self, by: str, *, approved: bool = True) -> StepT:
        return await self._call(HostedRun.approve, by, approved=approved)

    async def answer(
        self,
        choice: str,
        *,
        by: str | None = None,
        feedback: str | None = None,
        state: StateName | None = None,
    ) -> StepT | None:
        return await self._call(HostedRun.answer, choice, by=by, feedback=feedback, state=state)

    async def upgrade(self, renamed: Mapping[str, str] | None = None) -> bool:
        return await self._call(HostedRun.upgrade, renamed)

    def _set_subscribers(self, subscribers: tuple[Subscriber, ...]) -> None:
        self._subscribers = subscribers
        if self._run:
            self._run._set_subscribers(subscribers)

    async def _call[Result](
        self, method: Callable[..., Any], *arguments: object, **options: object
    ) -> Result:
        result: Result = await self._execute(lambda: method(self._run, *arguments, **options))
        return result

    async def _execute[Result](
        self, operation: Callable[[], Result], is_cancellable: bool = True
    ) -> Result:
        """Run `operation` in a task that outlives a cancelled caller, as its thread would."""
        if _waiting_host.get() is self._host and self._host.is_calling_gate:
            raise SkillError("a gate cannot use the run that waits for it", "read its request")
        token = CancellationToken()
        task = asyncio.create_task(self._take_turn(operation, token))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            if is_cancellable:
                self._host.cancel_operation(token)
            raise
        return task.result()

    async def _take_turn[Result](
        self, operation: Callable[[], Result], token: CancellationToken
    ) -> Result:
        calls: list[Call] = []

        def run_operation() -> Result:
            current_token.set(token)
            raise_if_cancelled()
            try:
                return operation()
            finally:
                calls.extend(self._host.take_calls())

        async with self._lock.hold():
            if self._executor is None:
                raise SkillError("the run is not open", "use `async with open_async_run(...)`")
            future = self._executor.submit(copy_context().run, run_operation)
            try:
                return await asyncio.wrap_future(future)
            except GateCancelledError as error:
                raise asyncio.CancelledError if token.is_cancelled else error from None
            except asyncio.CancelledError:  # The event loop is shutting down.
                self._host.cancel_operation(token)
                raise
            finally:
                await run_routine_async(deliver_calls(calls))
