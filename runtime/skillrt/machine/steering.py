"""What a machine shows an agent, and how it takes the agent's calls and a person's answers.

The modules of durable runs are imported on first use, since most machines need none of them.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from ..base.json_types import EMPTY
from ..engine.results import Step
from ..expressions.js import clone
from ..hosting.calls import Routine
from .core import MachineCore

if TYPE_CHECKING:
    from ..hosting.tools import ToolDefinition
    from ..typed import View
    from .views import MachineRun


class SteerableMachine[StateName: str, StepT: Step](MachineCore[StepT]):
    """Each method has an `_async` twin, for a machine that has async gates or callbacks."""

    __slots__ = ()

    def get_view(self) -> View[StateName]:
        """Return what the agent should see now. Its `run_id` and `job` are empty."""
        from ..runs import views

        self._poll()
        return cast("View[StateName]", views.View(self._create_run()))

    async def get_view_async(self) -> View[StateName]:
        await self._run_async(self._process())
        return self.get_view()

    def get_tool_definitions(self) -> list[ToolDefinition]:
        """Return the signals that an agent may send now."""
        from ..hosting.tools import create_tool_definitions

        self._poll()
        return list(create_tool_definitions(self._create_run()).values())

    async def get_tool_definitions_async(self) -> list[ToolDefinition]:
        await self._run_async(self._process())
        return self.get_tool_definitions()

    def call_tool(self, name: str, arguments: Mapping[str, Any] = EMPTY) -> StepT:
        """Send the signal of the tool `name`. Refuse what `get_tool_definitions` does not offer."""
        return self._run(self._call_tool(name, clone(arguments)))

    async def call_tool_async(self, name: str, arguments: Mapping[str, Any] = EMPTY) -> StepT:
        return await self._run_async(self._call_tool(name, clone(arguments)))

    def answer_gate(
        self,
        choice: str,
        *,
        by: str | None = None,
        feedback: str | None = None,
        state: StateName | None = None,
    ) -> StepT | None:
        """Answer the open human gate, or that of the region `state`, as `Run.answer` does."""
        return self._run(self._answer_gate(choice, by, feedback, state))

    async def answer_gate_async(
        self,
        choice: str,
        *,
        by: str | None = None,
        feedback: str | None = None,
        state: StateName | None = None,
    ) -> StepT | None:
        return await self._run_async(self._answer_gate(choice, by, feedback, state))

    def _create_run(self) -> MachineRun:
        from .views import MachineRun

        return MachineRun(self._snapshot, self._decisions, self._get_time())

    def _call_tool(self, name: str, arguments: Mapping[str, Any]) -> Routine[StepT]:
        from ..hosting.tools import resolve_tool_call

        yield from self._process()
        signal = resolve_tool_call(self._create_run(), name, arguments)
        if isinstance(signal, Step):
            yield from self._publish_step(signal, self._snapshot)
            return cast(StepT, signal)
        return (yield from self._send_through_gates(signal, dict(arguments)))

    def _answer_gate(
        self, choice: str, by: str | None, feedback: str | None, state: str | None
    ) -> Routine[StepT | None]:
        from ..runs import human_gates

        human_gates.require_answer_types(choice, by, feedback, state)
        yield from self._process()
        run = self._create_run()
        leaf = human_gates.select_gate(run, choice, state)
        try:
            decision = human_gates.accept_answer(run, leaf, choice, by, feedback)
        except human_gates.AnswerNotAcceptedError as error:
            refusal = human_gates.create_waiting_refusal(run, leaf, "the answer", error.message)
            return cast(StepT, refusal)
        self._decisions = {**self._decisions, leaf.path: decision}
        self._update_mode()
        if (signal := human_gates.select_answer_signal(leaf, decision)) is None:
            return None
        payload = human_gates.create_answer_payload(decision)
        return (yield from self._send_through_gates(signal, payload))

    def _send_through_gates(self, signal: str, payload: dict[str, Any]) -> Routine[StepT]:
        """Take a step, unless `signal` lacks or contradicts the answer at an active human gate."""
        from ..runs.human_gates import check_gate_signal

        step = check_gate_signal(self._create_run(), signal, payload)
        if step is None:
            step = yield from self._take_step(signal, payload)
        else:
            yield from self._publish_step(step, self._snapshot)
        self._update_mode()
        return cast(StepT, step)
