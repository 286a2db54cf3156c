"""The model of gates: contracts, observations, judgments, human gates and runtime actions.

`model.py` states the conventions for fields and `spans`.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from ..base.diagnostics import Span
from .ast import Guard
from .templates import Template

EMPTY: Mapping[str, Any] = MappingProxyType({})
type Spans = Mapping[str, Span]
type Names = tuple[str, ...]


class Field(NamedTuple):
    spans: Spans
    type: str | None = None
    required: bool = True
    const: tuple[Any] | None = None  # boxed, because null is a valid constant
    enum: tuple[Any, ...] | None = None
    items: Field | None = None
    fields: Mapping[str, Field] | None = None
    minimum: float | None = None
    maximum: float | None = None
    description: str | None = None

    @property
    def implied_type(self) -> str | None:
        """The declared type, or else the one that `items`, `fields` or a bound requires."""
        is_bounded = self.minimum is not None or self.maximum is not None
        implied = "array" if self.items else "object" if self.fields else None
        return self.type or implied or ("number" if is_bounded else None)


class PayloadContract(NamedTuple):
    spans: Spans
    fields: Mapping[str, Field]
    relationships: Names = ()
    evidence_source: str | None = None
    refusal_hint: str | None = None


class Observe(NamedTuple):
    spans: Spans
    command: Names
    timeout_ms: float = 120_000
    cwd: str | None = None
    junit: str | None = None
    json: str | None = None
    # Resolved
    arguments: tuple[Template, ...] = ()


class Escalate(NamedTuple):
    spans: Spans
    min_probability: float
    target: str


class RetryPolicy(NamedTuple):
    spans: Spans
    max_attempts_per_adapter: int = 1


class NonEmpty(NamedTuple):
    spans: Spans
    context_paths: Names = ()
    payload_paths: Names = ()


class Precondition(NamedTuple):
    spans: Spans
    payload_schema: Mapping[str, Field] = EMPTY
    non_empty: NonEmpty | None = None


class Judgment(NamedTuple):
    spans: Spans
    type: str
    criterion: str
    min_confidence: float | None = None
    min_probability: float | None = None
    escalate: Escalate | None = None
    options: Names | None = None
    rubric: Names | str | None = None
    adapter_hint: str | None = None
    fallback_adapter: str | None = None
    fallback_target: str | None = None
    timeout_ms: float | None = None
    total_timeout_ms: float | None = None
    retry_policy: RetryPolicy | None = None
    context_paths: Names | None = None
    include_payload: bool = True
    payload_paths: Names | None = None
    required_context_paths: Names | None = None
    precondition: Precondition | None = None
    # Resolved: the criterion, if it is JavaScript
    parsed_criterion: Guard | None = None


class Answer(NamedTuple):
    spans: Spans
    signal: str
    payload: Mapping[str, Any] = EMPTY


class HumanGate(NamedTuple):
    spans: Spans
    type: str
    tool: str = "ask_question"
    prompt: str | None = None
    options: Names = ()
    auto_stop: bool | None = None
    in_person: bool | None = None
    answers: Mapping[str, Answer] = EMPTY


class RuntimeAction(NamedTuple):
    spans: Spans
    kind: str
    on_success: str
    on_failure: str
    record_as: str | None = None
    command: str | None = None
    args: Names = ()
    timeout_ms: float | None = None
    cwd: str | None = None
    expect_exit: str | None = None
    path: str | None = None
    type: str | None = None
    value: str | None = None
    schema: Mapping[str, Any] | None = None
    expression: Guard | None = None
