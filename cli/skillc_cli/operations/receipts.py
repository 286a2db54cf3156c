"""What the sender of a signal or an answer is told."""

from collections.abc import Sequence

from skillrt.base.json_types import JsonObject
from skillrt.base.structs import Struct
from skillrt.engine.results import Step
from skillrt.runs.run import Run
from skillrt.runs.views import View


class Receipt(Struct):
    """The outcome of a signal or an answer, with the `view` of the run afterwards.

    `reason` and `code` describe a refusal. `replayed` means that the idempotency key was used
    before, `waiting` that a person has to decide, and `recorded` that an answer was logged without
    a transition. `via` names the fallback route that a failed judgment took, for `detour_reason`.
    `region_transitions` has each `from` and `to` if the run stayed inside a parallel state.
    """

    transitioned: bool = False
    signal: str | None = None
    previous_state: str | None = None
    reason: str | None = None
    code: str | None = None
    replayed: bool = False
    waiting: bool = False
    via: str | None = None
    detour_reason: str | None = None
    recorded: bool = False
    deliverables: Sequence[str] = ()
    region_transitions: Sequence[JsonObject] = ()
    view: View

    @classmethod
    def from_step(cls, run: Run, step: Step) -> Receipt:
        entry, deliverables = step.trace[0], run.deliverables
        receipt = cls(view=run.view(), reason=step.reason, waiting=step.waiting is not None)
        receipt.transitioned = step.accepted and not step.replayed
        receipt.signal, receipt.previous_state = entry["signal"], step.previous_state
        receipt.code, receipt.replayed = step.code, step.replayed
        receipt.deliverables = deliverables
        if "states" in entry and step.previous_state == receipt.view.state:
            receipt.region_transitions = [
                {"from": attempt["owner"], "to": attempt["target"]}
                for attempt in entry.get("tried", ())
                if attempt["passed"]
            ]
        if "via" in entry:
            receipt.via = entry["via"]
            receipt.detour_reason = entry["tried"][-1]["judgment"].get("reason")
        return receipt

    def as_json(self) -> JsonObject:
        fields = {name: value for name in Receipt.__annotations__ if (value := getattr(self, name))}
        return {"transitioned": False, **fields, "view": self.view.as_json()}
