"""Sends a judgment to the configured judges, with fallback and a total timeout."""

import time

from ...base.errors import EffectError
from ...base.json_types import JsonObject
from ...engine.checks import list_observed_fields
from ...engine.effect_requests import EffectRequest
from ...engine.judgments import evaluate_criterion, get_choices, grade_opinion, select_inputs
from ..environment import Environment
from ..settings import PRESETS, create_config_error, load_judges
from .adapters import Adapter, CommandAdapter, JudgeUnavailableError, PythonAdapter
from .breaker import CircuitBreaker
from .opinions import parse_opinion
from .presets import PresetAdapter


def request_verdict(environment: Environment, request: EffectRequest) -> JsonObject:
    """Return the graded verdict of the first judge that replies, with the list of attempts."""
    assert request.transition and request.transition.judgment
    judgment = request.transition.judgment
    python_judge = {"name": "python", "adapter": "python", "object": environment.judge}
    judges = _select_judges([python_judge] if environment.judge else load_judges(), judgment)
    if not judges and "expression" not in judgment:
        return {"band": "person"}
    judge_request, attempts = _create_judge_request(environment, request), []
    total_ms, spent_ms = judgment.get("total_timeout_ms", float("inf")), 0.0
    for settings in judges:
        if (remaining_ms := total_ms - spent_ms) <= 0:
            break
        try:
            verdict = _call_judge(environment, judgment, settings, judge_request, remaining_ms)
        except JudgeUnavailableError as error:
            attempts.append({"adapterName": settings["name"], "error": str(error)})
            if "total_timeout_ms" in judgment:
                break
            continue
        spent_ms += verdict["latencyMs"]
        attempts.append(
            {key: verdict[key] for key in ("adapterName", "latencyMs", "error") if key in verdict}
        )
        if "band" in verdict:
            return {**verdict, "attemptCount": len(attempts), "attempts": attempts}
    history = {"attemptCount": len(attempts), "attempts": attempts}
    if "expression" in judgment and spent_ms < total_ms:
        verdict = evaluate_criterion(judgment, request.payload, request.context, request.state.path)
        return verdict | history
    reason = "; ".join(f"{attempt['adapterName']}: {attempt['error']}" for attempt in attempts)
    failed = {"band": "failed", "passed": False, "adapterName": attempts[-1]["adapterName"]}
    return {**failed, "reason": reason, "error": attempts[-1]["error"], **history}


def _select_judges(judges: list[JsonObject], judgment: JsonObject) -> list[JsonObject]:
    """Return the primary judge and its fallback. A skill's hints select only among `judges`."""

    def find_judge(key: str) -> JsonObject | None:
        hint = judgment.get(key)
        return next((each for each in judges if hint in (each["name"], each["adapter"])), None)

    first = find_judge("adapter_hint")
    if not judges or (first is None and "expression" in judgment):
        return []
    first = first or judges[0]
    others = [] if "expression" in judgment else [judge for judge in judges if judge is not first]
    second = find_judge("fallback_adapter") or next(iter(others), None)
    may_repeat = judgment.get("retry_policy", {}).get("max_attempts_per_adapter") == 2
    return [first, second] if second and (second is not first or may_repeat) else [first]


def _create_judge_request(environment: Environment, request: EffectRequest) -> JsonObject:
    assert request.transition and request.transition.judgment
    judgment, observe = request.transition.judgment, request.transition.observe or {}
    payload, context = select_inputs(judgment, request.payload, request.context)
    observed_fields = list_observed_fields(observe.get("junit")) if observe else set()
    return {
        "type": judgment["type"],
        "criterion": judgment["criterion"],
        **get_choices(judgment),
        "skill": environment.chart.name,
        "state": request.state.path,
        "signal": request.transition.signal,
        "payload": payload,
        "observed": [key for key in payload if key in observed_fields or observe.get("json")],
        "context": context,
        "workspace": environment.workspace,
        **({"diff_base": environment.diff_base} if environment.diff_base else {}),
    }


def _call_judge(
    environment: Environment,
    judgment: JsonObject,
    settings: JsonObject,
    judge_request: JsonObject,
    remaining_ms: float,
) -> JsonObject:
    """Return a graded verdict or an `error`, with the judge's name and latency."""
    source = {"adapterName": settings["name"]}
    breaker = CircuitBreaker(environment, settings)
    if seconds := breaker.get_retry_seconds():
        message = f"its circuit breaker is open after repeated failures, for {seconds} s more"
        return {**source, "latencyMs": 0, "error": message}
    # Importing the judge's library does not count towards its timeout.
    adapter = _create_adapter(settings)
    limit_ms = settings.get("timeout_ms") or judgment.get("timeout_ms") or adapter.timeout_ms
    started = time.monotonic()
    try:
        reply = adapter.request_reply(judge_request, min(limit_ms, remaining_ms))
        opinion = parse_opinion(reply, judge_request)
        outcome = {"decidedBy": "model", **grade_opinion(judgment, opinion)}
    except JudgeUnavailableError as error:
        if error.is_judge_fault:
            breaker.record_call(failed=True)
        raise
    except EffectError as error:
        outcome = {"error": str(error)}
    latency_ms = int((time.monotonic() - started) * 1000) + 1
    breaker.record_call(failed="error" in outcome)
    return {**source, **outcome, "latencyMs": latency_ms}


def _create_adapter(settings: JsonObject) -> Adapter:
    kind = settings["adapter"]
    if kind in PRESETS:
        return PresetAdapter(settings)
    if kind == "jev":
        try:
            from .jev import JevAdapter
        except ImportError as error:
            help = "install skillc with its `jev` extra"
            raise create_config_error(f"the jev judge needs typesafe-sdk: {error}", help) from None
        return JevAdapter(settings)
    return CommandAdapter(settings) if kind == "command" else PythonAdapter(settings)
