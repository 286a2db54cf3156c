"""The bases of the classes in a package's stubs, generic in what differs between skills.

Only type checkers read this module. It narrows the classes that `emit` loads, which cannot be
generic because that would import `typing`. At run time, a package uses the classes themselves.
"""

# The signatures below narrow their base class's on purpose.
# mypy: disable-error-code="override"
# pyright: reportIncompatibleMethodOverride=false

from collections.abc import Mapping
from typing import TypedDict

from .base.clock import Clock
from .engine import results
from .hosting.async_run import AsyncRun
from .hosting.functions import ActionFunction, GateFunction
from .hosting.hosted_run import HostedRun
from .hosting.telemetry import Tracer
from .machine import SkillChart as Machine
from .runs import views
from .storage.memory import MemoryStore

__all__ = ["AsyncRun", "Machine", "Run", "RunOptions", "Step", "View"]

class Step[StateName: str](results.Step):
    @property
    def state(self) -> StateName: ...
    @property
    def states(self) -> list[StateName]: ...
    @property
    def previous_state(self) -> StateName: ...

class View[StateName: str](views.View):
    state: StateName  # pyright: ignore[reportIncompatibleVariableOverride]

class RunOptions[GivenContext, Context](TypedDict, total=False):
    context: GivenContext | Context | None
    store: str | MemoryStore | None
    clock: Clock | None
    answer: GateFunction | None
    actions: Mapping[str, ActionFunction[Context]] | None
    tracer: Tracer | None

class Run[StateName: str, StepT: results.Step](HostedRun[StepT]):
    @property
    def active_state(self) -> StateName: ...
    @property
    def active_states(self) -> list[StateName]: ...
    def get_view(self) -> View[StateName]: ...
    def view(self) -> View[StateName]: ...
    def approve(self, by: str, *, approved: bool = ...) -> StepT: ...
    def answer(
        self,
        choice: str,
        *,
        by: str | None = ...,
        feedback: str | None = ...,
        state: StateName | None = ...,
    ) -> StepT | None: ...
