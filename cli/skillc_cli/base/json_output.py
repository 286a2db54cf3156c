"""The one conversion from an operation's result to JSON text, and the strict reading of JSON."""

import json
from collections import Counter

from skillrt.base.json_types import JsonObject
from skillrt.base.structs import Struct


def to_json_object(result: object) -> JsonObject:
    """Return `result.as_json()`, or else the fields of a dataclass or struct, without recursing.

    A field whose default is None is optional: it is omitted while it is None. A trailing
    underscore is removed from a field's name, so that `from_` becomes `from`.
    """
    if hasattr(result, "as_json"):
        converted: JsonObject = result.as_json()
        return converted
    if isinstance(result, Struct):
        items, defaults = vars(result).items(), vars(type(result))
        return {name: value for name, value in items if value is not None or name not in defaults}
    # The results of the commands that must start quickly never reach this import.
    from dataclasses import fields

    return {
        field.name.removesuffix("_"): value
        for field in fields(result)  # type: ignore[arg-type]
        if (value := getattr(result, field.name)) is not None or field.default is not None
    }


def format_json(result: object, *, compact: bool = False) -> str:
    """Return `result` as one line of JSON: ASCII, or with `compact`, UTF-8 without spaces."""
    if not compact:
        return json.dumps(result, default=to_json_object)
    text = json.dumps(result, default=to_json_object, separators=(",", ":"), ensure_ascii=False)
    # A lone surrogate cannot be encoded as UTF-8, and its backslash escape is valid JSON.
    return text.encode(errors="backslashreplace").decode()


def create_unique_object(pairs: list[tuple[str, object]]) -> JsonObject:
    """An `object_pairs_hook` that refuses a repeated key, on whose value parsers disagree."""
    members = dict(pairs)
    if len(members) < len(pairs):
        [(repeated_key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f'"{repeated_key}" is given twice')
    return members
