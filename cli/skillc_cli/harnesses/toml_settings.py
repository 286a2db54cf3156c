"""Editing one table of a TOML settings file while preserving its comments and layout."""

import re
from collections.abc import MutableMapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

BYTE_ORDER_MARK = "\ufeff"


def read_table(text: str, parent: str, name: str) -> Any:
    """Return the value at `parent.name`, or None. Raise `ValueError` if `text` is malformed."""
    tables = _parse_document(text).unwrap().get(parent, {})
    if not isinstance(tables, dict):
        raise ValueError(f'"{parent}" must be a table')
    return tables.get(name)


def update_table(text: str, parent: str, name: str, values: dict[str, Any]) -> str:
    """Return `text` with `values` set in the table `parent.name`, which is created if absent."""
    document = _parse_document(text)
    if read_table(text, parent, name) is not None:
        document[parent][name].update(values)
    elif isinstance(document.get(parent), tomlkit.items.InlineTable):
        document[parent][name] = values
    else:
        # tomlkit would insert the table after its siblings, between a comment and its subject.
        addition = "\n" * bool(text) + tomlkit.dumps({parent: {name: values}})
        if text and not text.endswith(
            "\n"
        ):  # The file still ends without a newline, for the removal.
            addition = "\n" + addition.removesuffix("\n")
        return text + addition.replace("\n", "\r\n" if "\r\n" in text else "\n")
    return _format_document(document, text)


def remove_table(text: str, parent: str, name: str) -> str:
    """Return `text` without the table `parent.name` and its subtables. Comment lines remain."""
    expected = _parse_document(text).unwrap()
    del expected[parent][name]
    # tomlkit assigns the comments above a header to the previous table and deletes them with it,
    # so the values and the headers are removed separately.
    document = _parse_document(text)
    _remove_values(document[parent][name])
    header = rf"(?m)(^\r?\n)?^[ \t]*\[\s*{parent}\s*\.\s*[\"']?{name}[\"']?\s*(\..*)?\].*\n?"
    document = _parse_document(re.sub(header, "", document.as_string()))
    document.get(parent, {}).pop(name, None)
    if {parent: {}} | document.unwrap() != expected:
        raise ValueError(f"[{parent}.{name}] cannot be removed safely; delete it in an editor")
    result = _format_document(document, text)
    return result if text.endswith("\n") else re.sub(r"\r?\n\Z", "", result)


def _remove_values(table: MutableMapping[str, Any]) -> None:
    for key, value in list(table.items()):
        if isinstance(value, tomlkit.items.Table):
            _remove_values(value)
        else:
            del table[key]


def _parse_document(text: str) -> Any:
    try:
        return tomlkit.parse(text.removeprefix(BYTE_ORDER_MARK))
    except TOMLKitError as error:
        raise ValueError(f"it is not valid TOML: {error}") from None


def _format_document(document: tomlkit.TOMLDocument, original_text: str) -> str:
    prefix = BYTE_ORDER_MARK if original_text.startswith(BYTE_ORDER_MARK) else ""
    return prefix + document.as_string()
