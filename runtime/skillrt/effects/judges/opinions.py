"""Converts a judge's reply to an opinion: a verdict, a confidence and maybe a probability."""

from ...base.errors import EffectError
from ...base.json_types import JsonObject, JsonValue
from ...base.redaction import redact_value
from ...expressions import js
from ...expressions.guard import format_value
from .adapters import MAX_REASON_LENGTH


def parse_opinion(reply: JsonValue, request: JsonObject) -> JsonObject:
    """Validate a judge's `reply` to `request`. A missing confidence defaults to 1."""
    if not isinstance(reply, dict):
        raise EffectError(f"its reply must be an object, got {format_value(redact_value(reply))}")
    for key in ("probability", "confidence"):
        value = reply.get(key)
        if value is not None and not (js.is_number(value) and 0 <= value <= 1):
            raise EffectError(f"its {key} must be a number from 0 to 1, got {format_value(value)}")
    kind = request["type"]
    verdict, probability, confidence = map(reply.get, ("verdict", "probability", "confidence"))
    if kind == "predicate":
        verdict, probability, confidence = _parse_predicate(verdict, probability, confidence)
    elif kind == "categorical":
        if not isinstance(verdict, str):
            raise EffectError(f"its verdict must be a label, got {format_value(verdict)}")
        if confidence is None:
            confidence = probability = 1 if probability is None else probability
    elif not (js.is_number(verdict) and abs(js.to_number(verdict)) < js.INFINITY):
        raise EffectError(f"its verdict must be a score, got {format_value(verdict)}")
    opinion = {"verdict": verdict, "confidence": 1 if confidence is None else confidence}
    if probability is not None:
        opinion["probability"] = probability
    if reply.get("reason"):
        opinion["reason"] = " ".join(redact_value(str(reply["reason"])).split())[:MAX_REASON_LENGTH]
    return opinion


def _parse_predicate(
    verdict: JsonValue, probability: JsonValue, confidence: JsonValue
) -> tuple[bool, float, float]:
    if not isinstance(verdict, bool) and (verdict is not None or probability is None):
        raise EffectError(f"its verdict must be true or false, got {format_value(verdict)}")
    if probability is None:
        margin = (1 if confidence is None else confidence) / 2
        probability = 0.5 + margin if verdict else 0.5 - margin
    elif verdict is None:
        verdict = probability >= 0.5
    elif probability != 0.5 and verdict != (probability > 0.5):
        raise EffectError(
            f"it said {format_value(verdict)}, yet gave yes a probability of {probability}"
        )
    # Without rounding, a probability of 0.95 would give a confidence just below 0.9.
    implied_confidence = round(abs(2 * probability - 1), 9)
    return (
        verdict,
        round(probability, 9),
        implied_confidence if confidence is None else min(implied_confidence, confidence),
    )
