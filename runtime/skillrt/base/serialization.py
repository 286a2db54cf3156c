"""Compact JSON, as the log stores it."""

import json

from .errors import SkillError

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode
# Returns `(value, end_index)`. Unlike `json.loads`, it does not scan for surrounding white space.
decode_json_prefix = json.JSONDecoder().raw_decode


def encode_json(value: object) -> str:
    """Return `value` as ASCII JSON without white space. Raise `SkillError` if it is not JSON."""
    try:
        return _encode(value)
    except RecursionError:
        raise SkillError("a run cannot keep data that is nested so deeply, or in itself") from None
    except (TypeError, ValueError) as error:
        raise SkillError(f"a run can keep only JSON data: {error}") from None


def encode_flat_fields(fields: dict[str, object], max_key_length: int = 64) -> str | None:
    """Return `encode_json(fields)` if all are small integers or ASCII text, or else None.

    These are the usual content of a step, and starting the general encoder costs more than
    formatting them. They also decode to themselves.
    """
    text = ""
    for key, value in fields.items():
        is_short = type(key) is str and len(key) <= max_key_length
        if not (is_short and key.isidentifier() and key.isascii()):
            return None
        if type(value) is int and -(10**9) < value < 10**9:
            text += f',"{key}":{value}'
        elif type(value) is str and value.isascii():
            text += f',"{key}":{_encode(value)}'
        else:
            return None
    return f"{{{text[1:]}}}"
