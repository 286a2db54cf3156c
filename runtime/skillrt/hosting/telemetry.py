"""Reports steps as OpenTelemetry spans. The caller supplies the tracer, so nothing is imported."""

from typing import Any, Protocol

from ..engine.results import Step
from ..runs.base_run import BaseRun


class Tracer(Protocol):
    """The part of `opentelemetry.trace.Tracer` that a run uses."""

    def start_span(self, name: str, *, attributes: Any, start_time: int) -> Any: ...


def emit_span(tracer: Tracer, run: BaseRun, step: Step, start_time_ns: int) -> None:
    """Emit a span that ends now. It omits payloads and reasons, which can quote private data."""
    attributes = {
        "skillc.skill": run.latest.name,
        "skillc.run_id": run.job.id,
        "skillc.job": run.job.name,
        "skillc.signal": step.signal,
        "skillc.accepted": step.accepted,
        "skillc.previous_state": step.previous_state,
        "skillc.state": step.state,
        **({"skillc.refusal_code": step.code.value} if step.code else {}),
    }
    name = f"{run.latest.name} {step.signal or 'start'}"
    tracer.start_span(name, attributes=attributes, start_time=start_time_ns).end()
