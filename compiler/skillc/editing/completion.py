"""Completes keys, enumerated values, states and context keys in a manifest.

The word at the cursor is replaced by a placeholder, and the parsed text then shows its role.
"""

import json
import os
import re
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

from yaml import MappingNode, Node, SequenceNode

from .. import ir
from ..base.diagnostics import File, ParseError, Span
from ..pipeline import resolve_skill
from ..semantics.schema import Schema, create_manifest_schema
from ..syntax.yaml_nodes import Document
from .buffers import BufferSources
from .references import iter_manifest_references

PLACEHOLDER = "skillc_cursor_placeholder"
WORD = re.compile(r"(?:\w[\w.-]*)?")
CONTEXT_PREFIX = "context."
CLOSING_DELIMITERS = {"[": "]", "{": "}", '"': '"', "'": "'"}
get_schema = cache(create_manifest_schema)


class Completion(NamedTuple):
    """`text` replaces `span`, which is the word at the cursor."""

    span: Span
    label: str
    text: str
    kind: Literal["key", "value", "state", "context"]
    description: str | None = None


def list_completions(sources: BufferSources, file: File, offset: int) -> list[Completion]:
    """Return the completions at `offset` of `file`, the manifest in `sources`."""
    cursor = Span(file, offset, offset)
    line, line_start = cursor.source_line, offset - cursor.column + 1
    word = next(each for each in WORD.finditer(line) if each.end() >= cursor.column - 1)
    before, after = line[: word.start()], line[word.end() :]
    span = Span(file, line_start + word.start(), line_start + word.end())
    # The placeholder is a value or a key, or else a value whose brackets are not closed yet.
    endings = [after] if before.strip(" -") or after.strip() else [after, ":"]
    completions: dict[str, Completion] = {}
    for ending in dict.fromkeys([*endings, after + _close_delimiters(line)]):
        text = file.text[: span.start] + PLACEHOLDER + ending + file.text[line_start + len(line) :]
        try:
            document = Document(File(file.name, text), [])
        except ParseError:
            continue
        edited_sources = sources.with_buffers({os.path.basename(file.name): text})
        has_colon = after.lstrip("\"' ").startswith(":")
        for node, schemas, siblings in _find_placeholder(document.root, [get_schema()]):
            if siblings is not None:
                found = _complete_keys(span, schemas, siblings, "" if has_colon else ": ")
            else:
                found = _complete_values(span, schemas, node, edited_sources)
            completions.update({each.label: each for each in found})
    return list(completions.values())


def _close_delimiters(line: str) -> str:
    """Return the quotes and brackets that `line` opens and does not close, innermost first."""
    expected = ""
    for char in line:
        if expected.startswith(char):
            expected = expected[1:]
        elif not expected.startswith(("'", '"')):
            expected = CLOSING_DELIMITERS.get(char, "") + expected
    return expected


def _expand_schema(schema: Schema) -> Iterator[Schema]:
    """Yield the alternatives of `schema`, with references resolved."""
    if "$ref" in schema:
        yield from _expand_schema(get_schema()["definitions"][schema["$ref"].rpartition("/")[2]])
    for alternative in schema.get("anyOf", ()):
        yield from _expand_schema(alternative)
    yield schema


def _find_placeholder(
    node: Node, schemas: list[Schema]
) -> Iterator[tuple[Node, list[Schema], set[str] | None]]:
    """Yield the placeholder's node and schemas. For a key: its map, and the keys that it has."""
    schemas = [each for schema in schemas if schema for each in _expand_schema(schema)]
    if isinstance(node, SequenceNode):
        for item in node.value:
            yield from _find_placeholder(item, [each.get("items", {}) for each in schemas])
    elif isinstance(node, MappingNode):
        for key, value in node.value:
            if key.value == PLACEHOLDER:
                yield node, schemas, {str(sibling.value) for sibling, _ in node.value}
            children = [
                each.get("properties", {}).get(str(key.value), each.get("additionalProperties"))
                for each in schemas
            ]
            yield from _find_placeholder(value, children)
    elif PLACEHOLDER in node.value:
        yield node, schemas, None


def _complete_keys(
    span: Span, schemas: list[Schema], present_keys: set[str], suffix: str
) -> Iterator[Completion]:
    for schema in schemas:
        for key, value in schema.get("properties", {}).items():
            if key not in present_keys:
                yield Completion(span, key, key + suffix, "key", value.get("description"))


def _complete_values(
    span: Span, schemas: list[Schema], node: Node, sources: BufferSources
) -> Iterator[Completion]:
    is_context_path = span.text.startswith(CONTEXT_PREFIX)
    if node.value != PLACEHOLDER and not is_context_path:
        return
    for schema in schemas:
        booleans = ["true", "false"] if schema.get("type") == ["boolean"] else []
        for value in filter(None, schema.get("enum", booleans)):
            yield Completion(span, value, value, "value")
    if not (skill := resolve_skill(sources).partial_skill):
        return
    if is_context_path:
        states = skill.states_by_path.values()
        written_keys = [key for state in states for key, _ in state.iter_written_keys()]
        for key in (*skill.context_keys, *skill.default_context, *written_keys):
            yield Completion(span, CONTEXT_PREFIX + key, CONTEXT_PREFIX + key, "context")
    else:
        yield from _complete_states(span, skill, is_quoted=bool(getattr(node, "style", "")))


def _complete_states(span: Span, skill: ir.Skill, is_quoted: bool) -> Iterator[Completion]:
    references = iter_manifest_references(skill)
    reference = next((each for each in references if each.text == PLACEHOLDER), None)
    if reference is None:
        return
    states = skill.states_by_path
    for name, state in (states[reference.parent].substates if reference.parent else states).items():
        text = name if is_quoted or WORD.fullmatch(name) else json.dumps(name, ensure_ascii=False)
        yield Completion(span, name, text, "state", state.description)
