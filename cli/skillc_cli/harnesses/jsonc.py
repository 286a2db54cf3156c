"""Editing JSON that may have comments and trailing commas, keeping every other byte."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

type KeyPath = Sequence[str | int]

# An unclosed string or comment matches to the end, so that the search stays linear.
STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?'
UNCLOSED_COMMENT = r"/\*(?:(?!\*/).)*+\Z"
COMMENT = re.compile(rf"({STRING}|{UNCLOSED_COMMENT})|//[^\r\n]*|/\*.*?\*/|\A\ufeff", re.DOTALL)
TRAILING_COMMA = re.compile(rf"({STRING}|[\[{{,]\s*,)|,(?=\s*[\]}}])")
SEPARATOR = re.compile(r"[\s,:]*")


class Member(NamedTuple):
    """Offsets of an object's member or an array's item. For an item, `value_start == start`."""

    key: str | int
    start: int
    value_start: int
    end: int


def _replace_with_spaces(pattern: re.Pattern[str], text: str) -> str:
    """Replace the matches of `pattern` outside group 1 with spaces, preserving offsets."""
    return pattern.sub(lambda match: match[1] or re.sub(r"[^\r\n]", " ", match[0]), text)


class JsonDocument:
    """An editable JSON object. Raises `ValueError` if `text` is malformed or ambiguous."""

    def __init__(self, text: str) -> None:
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self._load_text(text)
        indented = re.search(r'\n([ \t]+)["/]', text)
        self.indent = indented[1] if indented else "  "

    def _load_text(self, text: str) -> None:
        self.text = text
        try:
            self._without_comments = self._strict_json = text
            self.data: Any = json.loads(text)
        except ValueError:
            self._without_comments = _replace_with_spaces(COMMENT, text)
            self._strict_json = _replace_with_spaces(TRAILING_COMMA, self._without_comments)
            if not self._strict_json.strip():
                separator = self.newline if text.strip("\ufeff") and not text.endswith("\n") else ""
                self._load_text(text + separator + "{}" + self.newline)
            try:
                self.data = json.loads(self._strict_json)
            except ValueError as error:
                raise ValueError(f"it is not valid JSON: {error}") from None
        if not isinstance(self.data, dict):
            raise ValueError("it does not hold a JSON object")

    def get(self, key_path: KeyPath, expected_type: type = object) -> Any:
        """Return the value at `key_path`, or None. Raise `ValueError` for a wrong type."""
        value: Any = self.data
        for depth, key in enumerate(key_path):
            if value is None:
                break
            if isinstance(key, int):
                value = value[key]
            elif isinstance(value, dict):
                value = value.get(key)
            else:
                raise ValueError(f'"{key_path[depth - 1]}" holds the wrong kind of value')
        if value is not None and not isinstance(value, expected_type):
            raise ValueError(f'"{key_path[-1]}" holds the wrong kind of value')
        return value

    def _parse_members(self, opening: int) -> tuple[list[Member], int]:
        """Return the members and the closing offset of the container that starts at `opening`."""
        strict_json, decode = self._strict_json, json.JSONDecoder().raw_decode

        def skip_separators(position: int) -> int:
            return position + len(next(SEPARATOR.finditer(strict_json, position))[0])

        members: list[Member] = []
        start = skip_separators(opening + 1)
        while strict_json[start] not in "]}":
            key, value = len(members), start
            if strict_json[opening] == "{":
                key, after_key = decode(strict_json, start)
                value = skip_separators(after_key)
            members.append(Member(key, start, value, decode(strict_json, value)[1]))
            start = skip_separators(members[-1].end)
        return members, start

    def _find_member(self, key_path: KeyPath) -> Member:
        opening = self._strict_json.index("{")
        member = Member("", opening, opening, len(self._strict_json.rstrip()))
        for key in key_path:
            members = self._parse_members(member.value_start)[0]
            member, *duplicates = [candidate for candidate in members if candidate.key == key]
            if duplicates:
                raise ValueError(f'"{key}" is given twice')
        return member

    def _get_indentation(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _serialize(self, value: Any, indentation: str) -> str:
        text = json.dumps(value, indent=self.indent, ensure_ascii=False)
        return text.replace("\n", self.newline + indentation)

    def set(self, key_path: KeyPath, value: Any) -> None:
        """Set `key_path` to `value`, creating missing parent objects."""
        *parents, key = key_path
        parent = self.get(parents, dict)
        if parent is None:
            self.set(parents, {key: value})
        elif key not in parent:
            self._add_member(parents, f"{json.dumps(key)}: ", value)
        elif parent[key] != value:
            old = self._find_member(key_path)
            serialized = self._serialize(value, self._get_indentation(old.start))
            self._load_text(self.text[: old.value_start] + serialized + self.text[old.end :])

    def append(self, key_path: KeyPath, value: Any) -> None:
        if self.get(key_path, list) is None:
            self.set(key_path, [value])
        else:
            self._add_member(key_path, "", value)

    def _add_member(self, key_path: KeyPath, label: str, value: Any) -> None:
        text, opening = self.text, self._find_member(key_path).value_start
        members, closing = self._parse_members(opening)
        # Insert after any trailing comment, so that it stays beside the member that it describes.
        offset = len(text[:closing].rstrip())
        has_own_line = members and "\n" in text[opening : members[-1].start]
        indentation = (
            self._get_indentation(members[-1].start)
            if has_own_line
            else self._get_indentation(opening) + self.indent
        )
        new = self.newline + indentation + label + self._serialize(value, indentation)
        if not members:
            if "\n" not in text[offset:closing]:
                new += self.newline + self._get_indentation(opening)
        elif "," in self._without_comments[members[-1].end : closing]:
            new += ","
        else:
            text, offset = text[: members[-1].end] + "," + text[members[-1].end :], offset + 1
        self._load_text(text[:offset] + new + text[offset:])

    def remove(self, key_path: KeyPath) -> None:
        """Remove the member at `key_path`. A container left with only whitespace is collapsed."""
        *parents, _ = key_path
        text, removed, parent = self.text, self._find_member(key_path), self._find_member(parents)
        members, closing = self._parse_members(parent.value_start)
        index = members.index(removed)
        start = len(text[: removed.start].rstrip())
        following = members[index + 1].start if members[index + 1 :] else closing
        comma = self._without_comments.find(",", removed.end, following)
        after = text[removed.end : comma] + text[comma + 1 :] if comma >= 0 else text[removed.end :]
        comments = (match for match in COMMENT.finditer(text) if match[0].startswith("//"))
        if not after.startswith(self.newline) and any(
            comment.start() < start <= comment.end() for comment in comments
        ):
            start = removed.start  # The following text must not become part of a line comment.
        before = text[:start]
        if comma < 0 and index:
            comma = self._without_comments.index(",", members[index - 1].end)
            before = before[:comma] + before[comma + 1 :]
        self._load_text(before + after)
        parent = self._find_member(parents)
        if self.is_empty_container(parents):
            self._load_text(self.text[: parent.value_start + 1] + self.text[parent.end - 1 :])

    def is_empty_container(self, key_path: KeyPath) -> bool:
        """Return whether `key_path` is an object or array without members or comments."""
        if self.get(key_path) not in ({}, []):
            return False
        member = self._find_member(key_path)
        return not self.text[member.value_start + 1 : member.end - 1].strip()
