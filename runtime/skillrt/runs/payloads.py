"""Validates the data that callers give to a run, and converts it to what the log stores."""

import json
from collections.abc import Mapping

from ..base.errors import SkillError
from ..base.json_types import JsonObject, JsonValue
from ..base.redaction import MIN_FRAGMENT_LENGTH, redact_input
from ..base.serialization import decode_json_prefix, encode_flat_fields, encode_json

MAX_PAYLOAD_BYTES = 16 * 2**20
MAX_PAYLOAD_DEPTH = 100
MAX_KEY_LENGTH = 200
MAX_FLAT_FIELD_COUNT = 20


def serialize_payload(data: object, subject: str = "the payload") -> tuple[str, JsonObject]:
    """Return `data` as JSON text, and that text decoded. `subject` names it in errors.

    Steps are decided on the decoded value, as they are in a replay.
    """
    if not isinstance(data, dict):
        if not isinstance(data, Mapping):
            raise SkillError(f"{subject} must be a JSON object, not {type(data).__name__}")
        data = dict(data)
    text = encode_json(data)
    # The log escapes characters outside ASCII, so its text is never shorter than UTF-8.
    if len(text) > MAX_PAYLOAD_BYTES and (size := _measure_utf8_size(data)) > MAX_PAYLOAD_BYTES:
        raise SkillError(
            f"{subject} has {size:,} bytes; the limit is {MAX_PAYLOAD_BYTES:,}",
            "write large content to a file and send its path",
        )
    if len(text) > 2 * MAX_PAYLOAD_DEPTH and _exceeds_max_depth(data):
        raise SkillError(
            f"{subject} is nested more than {MAX_PAYLOAD_DEPTH} deep, which is the limit"
        )
    return text, decode_json_prefix(text)[0]


def prepare_payload(payload: object) -> tuple[str, JsonObject, bool]:
    """As `serialize_payload`, with secrets masked. The third result says whether there were any."""
    if (
        type(payload) is dict
        and len(payload) <= MAX_FLAT_FIELD_COUNT
        and (text := encode_flat_fields(payload, MIN_FRAGMENT_LENGTH - 1))
        and len(text) <= MAX_PAYLOAD_BYTES
    ):
        fields = payload.copy()
        if ':"' not in text:  # Integers under short keys hold no secret.
            return text, fields, False
    else:
        text, fields = serialize_payload(payload)
    masked = redact_input(fields)
    return (text, fields, False) if masked == fields else (encode_json(masked), masked, True)


def _measure_utf8_size(data: JsonObject) -> int:
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return len(text.encode(errors="surrogatepass"))


def _exceeds_max_depth(data: JsonObject) -> bool:
    level: list[JsonValue] = [data]
    for _ in range(MAX_PAYLOAD_DEPTH):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        level = [
            item for items in members for item in items if isinstance(item, dict | list | tuple)
        ]
        if not level:
            return False
    return True


def require_text(value: object, subject: str) -> None:
    """Raise unless `value` is a string. `subject` names it in the error."""
    if not isinstance(value, str):
        raise SkillError(f"{subject} must be text, not {type(value).__name__}")


def require_count(value: object, subject: str) -> None:
    """Raise unless `value` is a non-negative integer. `subject` names it in the error."""
    if type(value) is not int or value < 0:
        raise SkillError(f"{subject} must be a whole number, 0 or more, not {value!r:.80}")


def require_idempotency_key(key: object) -> None:
    # An empty key is most likely an unset shell variable, and would suppress every later signal.
    if not isinstance(key, str) or not 0 < len(key) <= MAX_KEY_LENGTH:
        raise SkillError(f"an idempotency key is text of 1 to {MAX_KEY_LENGTH} characters")
