"""Checks observations, judgments, human gates and runtime actions."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from skillrt.effects.settings import DAY_MS
from skillrt.engine.judgments import parse_rubric

from ... import ir
from ...base.diagnostics import Diagnostic, create_error, create_warning, format_suggestion
from ...syntax.template import iter_template_values
from ..files import SKILL_DIRECTORY_TAG
from .values import (
    check_choice,
    check_range,
    check_workspace_path,
    create_invalid_value,
    find_cycle,
)

GATE_TYPES = ("approval", "choice", "text", "visual_review", "form")
JUDGMENT_TYPES = ("predicate", "categorical", "evaluation")
GATE_KEYS = ("payload_contract", "observe", "guardFunction", "judgment", "invoke")
ACTION_KEYS = {
    "command": ("command", "timeout_ms"),
    "path_exists": ("path",),
    "json_schema": ("value", "schema"),
    "expression": ("expression",),
}
SCHEMA_KEYWORDS = """type enum const required properties additionalProperties items minItems
maxItems minimum maximum minLength maxLength title description""".split()


def check_transitions(skill: ir.Skill) -> Iterator[Diagnostic]:
    for transition in skill.iter_transitions():
        if transition.guard and transition.guardFunction:
            message = "guard and guardFunction must both pass, unlike in the TypeScript runtime"
            yield Diagnostic("guard-and-script", "note", transition.spans["guard"], message)
        if transition.observe:
            yield from _check_observe(transition.observe)
        yield from check_workspace_path(transition, "invoke")


def _check_observe(observe: ir.Observe) -> Iterator[Diagnostic]:
    yield from check_range(observe, "timeout_ms", 1, DAY_MS)
    for key in ("cwd", "junit", "json"):
        yield from check_workspace_path(observe, key)
    if "command" in observe.spans and not observe.command:
        help = "list the program and each argument: [pytest, -q]"
        yield create_invalid_value(observe, "command", "an observation needs a command", help)
    # Only keys that are read by name become fixed, so a sender could change any other value.
    for argument in observe.arguments:
        for value, is_nested in iter_template_values(argument.nodes):
            if is_nested or (isinstance(value, ir.Variable) and not _is_fixed_variable(value)):
                message = "an argument can only use context keys by name"
                yield create_error("unknown-name", value.span, message, "write {{context.KEY}}")


def _is_fixed_variable(variable: ir.Variable) -> bool:
    keys = () if variable.is_data or variable.parent_count else variable.keys
    return keys == ("skillDir",) or (len(keys) > 1 and keys[0] == "context")


def check_judgments(skill: ir.Skill) -> Iterator[Diagnostic]:
    for transition in skill.iter_transitions():
        if judgment := transition.judgment:
            yield from _check_judgment(judgment)
            yield from _check_selection(judgment)
            yield from _check_question(judgment)


def _check_judgment(judgment: ir.Judgment) -> Iterator[Diagnostic]:
    report_key = partial(create_invalid_value, judgment)
    yield from check_choice(judgment, "type", JUDGMENT_TYPES)
    yield from check_range(judgment, "min_confidence", 0, 1)
    yield from check_range(judgment, "min_probability", 0.5 * (judgment.type == "predicate"), 1)
    yield from check_range(judgment, "timeout_ms", 1, DAY_MS)
    yield from check_range(judgment, "total_timeout_ms", 1, DAY_MS)
    threshold = judgment.min_probability
    if threshold is not None and judgment.min_confidence is not None:
        message = "min_confidence and min_probability cannot both be given"
        yield report_key("min_probability", message, "keep one of them")
    if threshold is not None and judgment.type == "evaluation":
        yield report_key("min_probability", "an evaluation has no probability")
    if escalate := judgment.escalate:
        yield from check_range(escalate, "min_probability", 0, 1)
        if threshold is None or (escalate.min_probability or 0) >= threshold:
            message = "escalate needs a min_probability below the judgment's own"
            yield create_invalid_value(escalate, "min_probability", message)
    if policy := judgment.retry_policy:
        yield from check_range(policy, "max_attempts_per_adapter", 1, 2, is_integer=True)
        if judgment.total_timeout_ms is None:
            yield report_key("retry_policy", "retry_policy needs total_timeout_ms")
    if isinstance(judgment.rubric, tuple) and len(judgment.rubric) < 2:
        yield report_key("rubric", "a rubric needs at least two levels")


def _check_selection(judgment: ir.Judgment) -> Iterator[Diagnostic]:
    report_key = partial(create_invalid_value, judgment)
    sent_prefixes = tuple(f"{path}." for path in judgment.context_paths or ())
    for path in judgment.required_context_paths or ():
        if judgment.context_paths is not None and not f"{path}.".startswith(sent_prefixes):
            message = f'"{path}" is required, but context_paths does not send it'
            yield report_key("required_context_paths", message, "add it to context_paths")
    if judgment.payload_paths and not judgment.include_payload:
        message = "payload_paths selects from a payload that include_payload leaves out"
        yield report_key("payload_paths", message, "remove one of them")


def _check_question(judgment: ir.Judgment) -> Iterator[Diagnostic]:
    """Check that a model could decide `judgment`. A person still can, so most are warnings."""
    if "criterion" in judgment.spans and not judgment.criterion.strip():
        yield create_invalid_value(judgment, "criterion", "a judgment needs a criterion")
    if judgment.parsed_criterion:
        return
    missing = None
    if judgment.type == "categorical" and not judgment.options:
        missing = "options"
    elif judgment.type == "evaluation" and len(parse_rubric(judgment.rubric or ())) < 2:
        missing = "a rubric of two levels or more"
    if missing:
        message = f"a model needs {missing} to make this judgment"
        yield create_warning("invalid-value", judgment.spans[""], message, f"give it {missing}")
    if judgment.adapter_hint == "script":
        message = "this criterion is not an expression, so a judge or a person will decide it"
        yield create_warning(
            "invalid-value", judgment.spans["adapter_hint"], message, "remove the hint"
        )


def check_human_gates(skill: ir.Skill) -> Iterator[Diagnostic]:
    for state in skill.states_by_path.values():
        yield from _check_human_gate(skill, state, state.human_gate) if state.human_gate else ()


def _check_human_gate(skill: ir.Skill, state: ir.State, gate: ir.HumanGate) -> Iterator[Diagnostic]:
    yield from check_choice(gate, "type", GATE_TYPES)
    if not state.is_leaf:
        message = "this gate is never shown, because this state is not a leaf"
        yield create_warning("invalid-value", gate.spans[""], message, "move it to a substate")
    signals = [signal for owner in skill.iter_ancestors(state.path) for signal in owner.transitions]
    for option, answer in gate.answers.items():
        report_key = partial(create_invalid_value, answer)
        if option not in gate.options:
            message = f'"{option}" is not one of the options'
            yield report_key("", message, format_suggestion(option, gate.options))
        if answer.signal and answer.signal not in signals:
            message = f'{state.path} does not take the signal "{answer.signal}"'
            yield report_key("signal", message, format_suggestion(answer.signal, signals))
    if gate.answers and (unanswered := [each for each in gate.options if each not in gate.answers]):
        message = f'the option "{unanswered[0]}" has no answer'
        yield create_invalid_value(gate, "answers", message, "add one")


def check_runtime_actions(skill: ir.Skill) -> Iterator[Diagnostic]:
    for state in skill.states_by_path.values():
        if action := state.runtime_action:
            yield from _check_runtime_action(skill, action)
            yield from _check_acting_state(skill, state, action)


def _check_runtime_action(skill: ir.Skill, action: ir.RuntimeAction) -> Iterator[Diagnostic]:
    report_key = partial(create_invalid_value, action)
    yield from check_choice(action, "kind", ACTION_KEYS)
    yield from check_choice(action, "expect_exit", ("zero", "nonzero"))
    yield from check_choice(action, "type", ("file", "directory", "any"))
    yield from check_range(action, "timeout_ms", 1, 600_000)
    yield from check_workspace_path(action, "cwd")
    yield from check_workspace_path(action, "path")
    for key in ACTION_KEYS.get(action.kind, ()):
        if getattr(action, key) in (None, ""):
            message = f'a {action.kind} action needs "{key}"'
            yield create_error("missing-key", action.spans[""], message)
    texts = [SKILL_DIRECTORY_TAG.sub("", text) for text in (action.command or "", *action.args)]
    if any("{{" in text for text in (*texts, action.path or "")):
        message = "a runtime action can only insert {{skillDir}} into its command"
        yield report_key("", message, "use observe instead")
    if action.record_as and action.record_as not in skill.context_keys:
        yield report_key("record_as", f'"{action.record_as}" is not one of context_keys')
    if action.schema:
        yield from _check_schema(action, action.schema)


def _check_schema(action: ir.RuntimeAction, schema: Mapping[str, Any]) -> Iterator[Diagnostic]:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(ir.to_data(schema))
    except SchemaError as error:
        yield create_invalid_value(
            action, "schema", f"this is not a JSON Schema: {error.message[:200]}"
        )
        return
    # A keyword that is mistyped would check nothing, and `$ref` could reach the network.
    pending: list[Any] = [schema]
    while pending:
        if isinstance(part := pending.pop(), Mapping):
            for key in (key for key in part if key not in SCHEMA_KEYWORDS):
                help = format_suggestion(
                    key, SCHEMA_KEYWORDS, "it can use " + ", ".join(SCHEMA_KEYWORDS)
                )
                span = action.spans["schema"].find(key)
                yield create_error("unknown-key", span, f'a schema cannot use "{key}" here', help)
            pending += [part.get("items"), part.get("additionalProperties")]
            pending += part.get("properties", {}).values()


def _check_acting_state(
    skill: ir.Skill, state: ir.State, action: ir.RuntimeAction
) -> Iterator[Diagnostic]:
    entered = [each.path for each in skill.iter_entered_states("", skill.initial_state)]
    if state.substates or state.human_gate or state.path in entered:
        message = "a runtime action needs a leaf that is not initial and has no human gate"
        yield create_invalid_value(state, "runtime_action", message)
    for key in ("on_success", "on_failure"):
        signal = getattr(action, key)
        alternatives = state.transitions.get(signal, ())
        is_gated = any(
            getattr(each, gate) for each in alternatives for gate in ("guard", *GATE_KEYS)
        )
        if signal and (len(alternatives) != 1 or is_gated):
            message = f'"{signal}" must be a single transition of this state, without checks'
            yield create_invalid_value(action, key, message)


def check_action_loops(skill: ir.Skill) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each state in a cycle of runtime actions, which would never wait."""
    states = skill.states_by_path
    successors = {
        path: [
            states[each.target].initial_leaf
            for alternatives in state.transitions.values()
            for each in alternatives[:1]
            if each.target in states
        ]
        for path, state in states.items()
        if state.runtime_action
    }
    for path in find_cycle(successors)[1:]:
        message = "runtime actions cannot form a loop"
        yield create_invalid_value(states[path], "runtime_action", message)
