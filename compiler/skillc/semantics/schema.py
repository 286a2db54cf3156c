"""Derives the manifest's JSON Schema, for editors, from `manifest.lark` and the model."""

import os
from collections.abc import Iterable
from typing import Any

import yaml

from ..syntax.manifest import get_keywords, get_manifest_parser, get_node_class, list_required_keys
from .checks.contracts import FIELD_TYPES
from .checks.gates import ACTION_KEYS, GATE_TYPES, JUDGMENT_TYPES
from .checks.values import TIERS
from .outcomes import DECLARABLE_OUTCOMES

Schema = dict[str, Any]

SCALARS = {"STRING": "string", "NUMBER": "number", "BOOL": "boolean", "NULL": "null"}
# Values that the checks accept, so that an editor can offer them.
CHOICES: dict[tuple[str, str], Iterable[str | None]] = {
    ("state", "outcome"): DECLARABLE_OUTCOMES,
    ("model", "tier"): TIERS,
    ("human_gate", "type"): GATE_TYPES,
    ("runtime_action", "kind"): ACTION_KEYS,
    ("field", "type"): (*FIELD_TYPES, None),
    ("judgment", "type"): JUDGMENT_TYPES,
}
# What the parser's callbacks ask for beyond the grammar.
REFINEMENTS: dict[str, Schema] = {
    "alternatives": {"minItems": 1},
    "texts": {"pattern": r"^[^,(]*(\(|$)"},
}
HINTS = os.path.join(os.path.dirname(__file__), "schema_hints.yaml")


def create_manifest_schema() -> Schema:
    """Return the schema in draft 7, which every YAML editor supports."""
    converter = _SchemaConverter()
    definitions = {
        rule: converter.convert_rule(rule) for rule in converter.rules if converter.has_keys(rule)
    }
    with open(HINTS, "rb") as file:
        for rule, hints in yaml.load(file, yaml.CSafeLoader).items():
            for key, hint in hints.items():
                definitions[rule]["properties"][key]["description"] = hint
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "skill.yaml",
        **definitions.pop("skill"),
        "definitions": definitions,
    }


class _SchemaConverter:
    """Converts Lark's rules, in which each `x*` has become a left-recursive rule."""

    def __init__(self) -> None:
        self.rules: dict[str, list[list[str]]] = {}
        for rule in get_manifest_parser().rules:
            symbols = [str(symbol.name) for symbol in rule.expansion]
            if symbols[0] != rule.origin.name and "BAD" not in symbols:
                self.rules.setdefault(str(rule.origin.name), []).append(symbols)

    def has_keys(self, rule: str) -> bool:
        return f"{rule}_key" in self.rules

    def convert_symbol(self, symbol: str) -> Schema:
        if symbol in SCALARS:
            return {"type": [SCALARS[symbol]]}
        if symbol == "DATA":
            return {}
        return (
            {"$ref": f"#/definitions/{symbol}"}
            if self.has_keys(symbol)
            else self.convert_rule(symbol)
        )

    def convert_rule(self, rule: str) -> Schema:
        forms = []
        for first, *rest in self.rules[rule]:
            if not rest:
                forms.append(self.convert_symbol(first))
            elif rest != ["_END"]:
                repeated_rule = self.rules[rest[0]]
                forms.append(
                    self.convert_map(rule, repeated_rule)
                    if first == "_MAP"
                    else self.convert_list(repeated_rule)
                )
        return _merge_alternatives(forms, REFINEMENTS.get(rule, {}))

    def convert_list(self, repeated_rule: list[list[str]]) -> Schema:
        return {
            "type": ["array"],
            "items": _merge_alternatives(self.convert_symbol(item) for (item,) in repeated_rule),
        }

    def convert_map(self, rule: str, repeated_rule: list[list[str]]) -> Schema:
        if repeated_rule[0][0] == "ENTRY":
            values = _merge_alternatives(self.convert_symbol(value) for _, value in repeated_rule)
            return {"type": ["object"], "additionalProperties": values}
        forms: dict[str, list[Schema]] = {}
        for token, value in self.rules[repeated_rule[0][0]]:
            forms.setdefault(get_keywords()[token], []).append(self.convert_symbol(value))
        properties = {key: _merge_alternatives(each) for key, each in forms.items()}
        node = get_node_class(rule)
        for key, schema in properties.items():
            if (rule, key) in CHOICES:
                schema["enum"] = list(CHOICES[rule, key])
            if (default := node._field_defaults.get(key)) and isinstance(default, (str, int)):
                schema["default"] = default
        required = list_required_keys(node)
        closed = {"properties": properties, "additionalProperties": False}
        return {"type": ["object"], **closed, **({"required": required} if required else {})}


def _merge_alternatives(forms: Iterable[Schema], refinement: Schema | None = None) -> Schema:
    """Merge `forms`, whose types differ. Editors give clearer errors for that than for anyOf."""
    merged: Schema = {}
    unmergeable = []
    for form in forms:
        if "type" in form:
            merged = {**merged, **form, "type": merged.get("type", []) + form["type"]}
        else:
            unmergeable += form.get("anyOf", [form])
    alternatives = [*unmergeable, {**merged, **(refinement or {})}] if merged else unmergeable
    # Draft 7 ignores the siblings of a $ref, such as a description.
    return (
        alternatives[0]
        if len(alternatives) == 1 and "$ref" not in alternatives[0]
        else {"anyOf": alternatives}
    )
