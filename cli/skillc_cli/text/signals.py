"""The signals that a view offers: their conditions, and templates of their payloads."""

import json
from collections.abc import Iterable, Iterator

from skillrt.base.json_types import JsonObject

from ..base.terminal import truncate_text

MAX_GUARD_LENGTH = 160


def group_by_signal(offers: Iterable[JsonObject]) -> dict[str, list[JsonObject]]:
    groups: dict[str, list[JsonObject]] = {}
    for offer in offers:
        groups.setdefault(offer["signal"], []).append(offer)
    return groups


def collect_payload_fields(offers: Iterable[JsonObject]) -> JsonObject:
    """Return the payload fields that `offers` need, in the form of a contract's `fields`."""
    root: JsonObject = {}
    for offer in offers:
        for path, type_name in offer["fields"].items():
            field = root
            for name in path.split("."):
                field = field.setdefault("fields", {}).setdefault(name, {})
            field["type"] = type_name
        for name, declared in offer.get("contract", {}).items():
            if name in root.get("fields", ()):
                _merge_field(root["fields"][name], declared)
    fields: JsonObject = root.get("fields", {})
    return fields


def _merge_field(field: JsonObject, declared: JsonObject) -> None:
    """Add the contract's constraints `declared` to `field`. Alternatives' enums are united."""
    for key, value in declared.items():
        if key == "fields":
            for name, member in value.items():
                _merge_field(field.setdefault("fields", {}).setdefault(name, {}), member)
        elif key in ("const", "enum"):
            options = field.setdefault("enum", [])
            options += [
                each for each in (value if key == "enum" else [value]) if each not in options
            ]
        else:
            field[key] = value


def _format_placeholder(field: JsonObject, is_compact: bool) -> str:
    if "fields" in field:
        return format_payload_template(field["fields"], is_compact) or "{}"
    if "items" in field:
        return f"[{_format_placeholder(field['items'], is_compact)}]"
    options = field.get("enum", [field["const"]] if "const" in field else [])
    text = "|".join(json.dumps(option, ensure_ascii=False) for option in options)
    if len(options) == 1:
        return text
    if not options:
        bounds = f"{field.get('minimum', '')}..{field.get('maximum', '')}"
        type_name = field.get("type", "any")
        text = type_name if bounds == ".." else f"{type_name.replace('any', 'number')} {bounds}"
    return text if is_compact else f"<{text}>"


def format_payload_template(fields: JsonObject, is_compact: bool = False) -> str:
    """Return JSON with a `<type>` placeholder for each of `fields`, or "" if there are none.

    With `is_compact`, omit the spaces, the angle brackets and the quotes around names.
    """
    members = [
        (f"{name}:" if is_compact else f"{json.dumps(name, ensure_ascii=False)}: ")
        + _format_placeholder(field, is_compact)
        for name, field in fields.items()
    ]
    return "{" + ("," if is_compact else ", ").join(members) + "}" if members else ""


def iter_field_descriptions(fields: JsonObject, prefix: str = "") -> Iterator[str]:
    """Yield a line for each of `fields`, at any depth, that has a description or is optional."""
    for name, field in fields.items():
        path, is_optional = prefix + name, field.get("required") is False
        description = " ".join(field.get("description", "").split())
        if description or is_optional:
            yield path + " (optional)" * is_optional + (description and f": {description}")
        yield from iter_field_descriptions(field.get("fields", {}), f"{path}.")
        if "items" in field:
            yield from iter_field_descriptions({"[]": field["items"]}, path)


def list_conditions(offer: JsonObject) -> list[str]:
    """Return a phrase for the command, the guard, the script and the judgment of `offer`."""
    guard = " ".join((offer["guard"] or "").split())
    conditions = [
        offer.get("observe") and f"runs `{' '.join(offer['observe'])}`",
        guard and f"if {truncate_text(guard, MAX_GUARD_LENGTH)}",
        offer.get("script") and f"checked by {offer['script']}",
        offer.get("judgment") and "judged",
    ]
    return list(filter(None, conditions))


def format_offer(offer: JsonObject) -> str:
    return ", ".join([f"to {offer['target']}", *list_conditions(offer)])
