"""The events that demonstrate a claim about a skill on a new run."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from skillrt.base.json_types import JsonObject


@dataclass(frozen=True)
class WitnessStep:
    """One `signal` with its `payload`. `answers` lists the gates' results, in order.

    If `is_forced`, nothing is sent: the agent idles until the run is bypassed. If `state` is set,
    the runtime raises the event in that state, because a timer is due or a child run has ended.
    """

    signal: str
    payload: JsonObject
    answers: Sequence[JsonObject] = ()
    is_forced: bool = False
    state: str | None = None

    def as_json(self) -> JsonObject:
        optional = {"answers": list(self.answers), "forced": self.is_forced, "state": self.state}
        present = {name: value for name, value in optional.items() if value}
        return {"signal": self.signal, "payload": self.payload, **present}


@dataclass(frozen=True)
class Witness:
    """The `steps` of a run whose start payload is `start`, which may need `invoke --override`."""

    steps: Sequence[WitnessStep]
    start: JsonObject = field(default_factory=dict)
    needs_override: bool = False

    def as_json(self) -> list[JsonObject]:
        steps = [step.as_json() for step in self.steps]
        if steps and self.start:
            steps[0] |= {"start": self.start} | ({"override": True} if self.needs_override else {})
        return steps
