"""Runs a step's calls into the host's code, either synchronously or on an event loop.

A step is written once, as a generator that yields each `Call` and receives its result. asyncio is
imported on first use, since that takes longer than importing the whole runtime.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import partial
from inspect import isawaitable, iscoroutinefunction
from typing import Any, NamedTuple

from ..base.cancellation import CancellationToken, current_token
from ..base.errors import SkillError


class Call(NamedTuple):
    """A call without arguments. `may_block` moves a plain function off the event loop."""

    function: Callable[[], Any]
    may_block: bool = False


type Routine[Result] = Generator[Call, Any, Result]


_held_locks: ContextVar[tuple[Any, ...]] = ContextVar("held_locks", default=())


class ReentrantAsyncLock:
    """A first-in, first-out lock that its holder, and the tasks that it starts, may enter again.

    Each holder has an inner lock, which serializes those tasks. It waits for the ones that have
    asked for it before it releases the outer lock, so that no other caller overlaps them.
    """

    def __init__(self) -> None:
        self._loop: object = None
        self._lock: Any = None
        self._inner_locks: list[object] = []

    @property
    def is_held_elsewhere(self) -> bool:
        return any(lock not in _held_locks.get() for lock in self._inner_locks[-1:])

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        import asyncio

        loop = asyncio.get_running_loop()
        if loop is not self._loop and not self._inner_locks:
            # An asyncio lock belongs to one event loop, and each `asyncio.run` has its own.
            self._loop, self._lock = loop, asyncio.Lock()
        held, inner_lock = _held_locks.get(), asyncio.Lock()
        async with next((each for each in held[::-1] if each in self._inner_locks), self._lock):
            self._inner_locks.append(inner_lock)
            try:
                with _held_locks.set((*held, inner_lock)):
                    yield
            finally:
                self._inner_locks.remove(inner_lock)
                await inner_lock.acquire()


def create_call(function: Callable[..., Any], *arguments: object) -> Call:
    """Return the call of a gate or action, which may block unless it is async."""
    return Call(partial(function, *arguments), may_block=not is_async_callable(function))


def request_call(call: Call) -> Routine[Any]:
    """The routine that makes the one `call` and returns its result."""
    return (yield call)


def request_result(awaitable: Awaitable[Any]) -> Routine[Any]:
    """The routine that awaits `awaitable` and returns its result."""
    return (yield Call(lambda: awaitable))


def raise_errors(errors: Sequence[Exception]) -> None:
    """Raise the one exception in `errors`, or a group of several."""
    if errors:
        raise errors[0] if len(errors) == 1 else ExceptionGroup("callbacks failed", errors)


def is_async_callable(function: object) -> bool:
    return iscoroutinefunction(function) or iscoroutinefunction(type(function).__call__)


def is_event_loop_running() -> bool:
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def run_routine[Result](routine: Routine[Result], call: Call | None = None) -> Result:
    """Run `routine` to its end, from `call` if it has yielded that already.

    An async call gets an event loop of its own.
    """
    try:
        call = call or next(routine)
        while True:
            try:
                result = call.function()
                result = _wait_for(result) if isawaitable(result) else result
            except BaseException as error:
                call = routine.throw(error)
            else:
                call = routine.send(result)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


async def run_routine_async[Result](routine: Routine[Result]) -> Result:
    """Run `routine` to its end without blocking the event loop."""
    try:
        call = next(routine)
        while True:
            try:
                result = await run_in_thread(call.function) if call.may_block else call.function()
                result = await result if isawaitable(result) else result
            except BaseException as error:
                call = routine.throw(error)
            else:
                call = routine.send(result)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


async def run_in_thread[Result](function: Callable[[], Result]) -> Result:
    """Call `function` on a worker thread. Cancelling the caller also ends a gate's command."""
    import asyncio

    token = CancellationToken()
    try:
        with current_token.set(token):
            return await asyncio.to_thread(function)
    except asyncio.CancelledError:
        token.is_cancelled = True
        raise


def _wait_for(awaitable: Awaitable[Any]) -> Any:
    import asyncio

    if is_event_loop_running():
        getattr(awaitable, "close", lambda: None)()
        raise SkillError(
            "a synchronous method cannot await an async function inside a running event loop",
            "use `await machine.send_async(...)`, or open_async_run()",
        )
    return asyncio.run(awaitable)
