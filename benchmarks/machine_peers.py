"""The machines of `machine.py`, written by hand and with plain python-statemachine."""

from collections.abc import Callable
from typing import Any

from statemachine import State, StateChart

NEXT_STATES = {f"S{i}": f"S{(i + 1) % 5}" for i in range(5)}


class HandwrittenMachine:
    """A dict of transitions, without refusal reasons, step results or validation."""

    def __init__(self, state: str = "S0", callback: Callable[[str], None] | None = None) -> None:
        self.state = self.other_state = state
        self.callback = callback
        self.count = 0

    def send(self, signal: str, payload: dict[str, int]) -> None:
        if signal == "NEXT" and payload["exit_code"] == 0:
            self.state = NEXT_STATES[self.state]
            if self.callback:
                self.callback(self.state)

    def send_and_count(self, signal: str, payload: dict[str, int]) -> None:
        if signal == "NEXT" and payload["exit_code"] == 0:
            self.state = NEXT_STATES[self.state]
            self.count += 1

    def send_to_regions(self, signal: str, payload: dict[str, int]) -> None:
        if signal == "NEXT" and payload["exit_code"] == 0:
            self.state, self.other_state = NEXT_STATES[self.state], NEXT_STATES[self.other_state]


def has_zero_exit_code(payload: dict[str, int]) -> bool:
    return payload["exit_code"] == 0


def create_loop_states(prefix: str) -> dict[str, State]:
    states = [State(initial=index == 0) for index in range(5)]
    for index, state in enumerate(states):
        state.to(states[(index + 1) % 5], event="NEXT", cond=has_zero_exit_code)
    return {f"{prefix}{index}": state for index, state in enumerate(states)}


class LibraryMachine(StateChart[Any]):
    vars().update(create_loop_states("s"))


class CountingLibraryMachine(StateChart[Any]):
    vars().update(create_loop_states("s"))
    count = 0

    def on_transition(self) -> None:
        self.count += 1


class ParallelLibraryMachine(StateChart[Any]):
    class regions(State.Parallel):
        class left(State.Compound):
            vars().update(create_loop_states("a"))

        class right(State.Compound):
            vars().update(create_loop_states("b"))
