"""Converts the model to the JSON of `skillc inspect` and `skill.json`."""

from collections.abc import Mapping
from typing import Any

from .ast import Guard
from .gates import Field
from .templates import Template

# The JSON key of each field whose name differs from it.
JSON_KEYS = {
    "alternative_index": "position",
    "effective_tools": "all_tools",
    "initial_leaf": "rest",
    "is_end": "finished",
    "is_successful": "successful",
    "is_synthetic": "supplied",
    "item_name": "as",
}
OMITTED_FIELDS = frozenset(
    "spans arguments body destination parsed_criterion states_by_path entry sources".split()
)
OMITTED_IF_EMPTY = frozenset(
    """
    allow_changes assign completes is_trigger keep_launchers parallel read_only_files reenter
    timers triggers uses_skill_directory
    """.split()
)


def to_data(node: Any) -> Any:
    """Return `node` as JSON data, without spans, syntax trees or unset values."""
    if node is None or isinstance(node, (str, int, float)):
        return node
    if isinstance(node, Guard):
        return node.source
    if isinstance(node, Template):
        return node.path
    if isinstance(node, tuple) and hasattr(node, "_asdict"):
        data = {
            JSON_KEYS.get(name, name): to_data(value)
            for name, value in node._asdict().items()
            if value is not None
            and (value or name not in OMITTED_IF_EMPTY)
            and name not in OMITTED_FIELDS
        }
        return {**data, "const": node.const[0]} if isinstance(node, Field) and node.const else data
    if isinstance(node, Mapping):
        return {key: to_data(value) for key, value in node.items()}
    return [to_data(item) for item in node]
