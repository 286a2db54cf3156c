"""Reads a skill's metadata from a command file, a SKILL.md, a manifest or a built package."""

import json
import os
import tomllib
from typing import Any

import yaml

from ..base import limits
from ..syntax.frontmatter import FIELDS, Warn, parse_loose_fields, parse_markdown_fields
from ..syntax.surrogates import combine_surrogate_escapes

MAX_FIELD_CHARACTERS = 4000
# Code, line and message.
type Problem = tuple[str, int, str]


def read_metadata(path: str) -> tuple[dict[str, str] | None, list[Problem]]:
    """Return all `FIELDS` of the file at `path`, or None if it is not a skill, and its problems."""
    problems: list[Problem] = []

    def warn(line: int, message: str) -> None:
        problems.append(("broken-metadata", line, message))

    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            content = file.read(min(size, limits.FILE_BYTES))
    except OSError as error:
        return normalize_fields({}, warn), [
            ("unreadable-file", 1, f"cannot read this: {error.strerror}")
        ]
    text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text[:100]:
        return normalize_fields({}, warn), [
            ("encoding", 1, "this file is not UTF-8; save it as UTF-8")
        ]
    parse = _PARSERS.get(os.path.splitext(path)[1].lower(), parse_markdown_fields)
    raw_fields = parse(text, warn)
    if raw_fields is None:
        return None, problems
    fields = normalize_fields(raw_fields, warn)
    if any("\ufffd" in value for value in fields.values()):
        problems.append(("encoding", 1, "the metadata is not UTF-8; save the file as UTF-8"))
    return fields, problems


def normalize_fields(raw_fields: dict[str, Any], warn: Warn) -> dict[str, str]:
    """Return each of `FIELDS` as one line of at most `MAX_FIELD_CHARACTERS`."""
    fields = {}
    for name in FIELDS:
        value = raw_fields.get(name)
        text = " ".join(value.split()) if isinstance(value, str) else ""
        if len(text) > MAX_FIELD_CHARACTERS:
            warn(1, f"only the first {MAX_FIELD_CHARACTERS:,} characters of the {name} are read")
        # A JSON-style escape gives an emoji as two surrogates.
        code_units = text[:MAX_FIELD_CHARACTERS].encode("utf-16-le", "surrogatepass")
        fields[name] = code_units.decode("utf-16-le", "ignore")
    return fields


def _parse_toml_fields(text: str, warn: Warn) -> dict[str, Any] | None:
    try:
        command = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        warn(1, f"this is not valid TOML: {error}")
        try:  # The text before the prompt cannot be part of it.
            return tomllib.loads(f"\n{text}".partition("\nprompt")[0])
        except tomllib.TOMLDecodeError, RecursionError:
            return {}
    return command if "prompt" in command or "description" in command else None


def _parse_manifest_fields(text: str, warn: Warn) -> dict[str, Any]:
    """Parse only until the name and description are found, since a manifest can be large."""
    fields: dict[str, str] = {}
    depth = 0
    key: str | None = None
    anchors: dict[str, str] = {}
    try:
        for event in yaml.parse(combine_surrogate_escapes(text), yaml.CBaseLoader):
            if len(fields) == 2:
                break  # The parser has read one event past the last value, so that value is whole.
            if isinstance(event, yaml.ScalarEvent) and event.anchor:
                anchors[event.anchor] = event.value
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth == 1 and isinstance(event, yaml.NodeEvent):
                value = getattr(event, "value", anchors.get(event.anchor or "", ""))
                if key and key in ("name", "description"):
                    fields[key] = value
                    if isinstance(event, yaml.CollectionStartEvent):
                        raise yaml.YAMLError(f"{key} is not a scalar")
                key = value if key is None else None
            depth += isinstance(event, yaml.CollectionStartEvent)
            if depth > limits.YAML_DEPTH:
                break
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        warn(mark.line + 1 if mark else 1, "this is not a valid manifest; `skillc check` shows why")
        return parse_loose_fields(text.split("\n"))
    return fields


def parse_package_fields(text: str, warn: Warn) -> dict[str, Any]:
    """Return the name and description in a built package's skill.json."""
    try:
        skill = json.loads(text)["skill"]
        return {"name": skill["name"], "description": skill.get("description")}
    except ValueError, KeyError, TypeError, RecursionError:
        warn(1, "this file is corrupt; build the skill again")
        return {}


_PARSERS = {
    ".toml": _parse_toml_fields,
    ".yaml": _parse_manifest_fields,
    ".yml": _parse_manifest_fields,
    ".json": parse_package_fields,
}
