"""The scopes, helpers and escaping writers that compiled Handlebars templates call."""

import json
import re
from collections.abc import Callable, Iterator

from ..base.json_types import JsonObject
from ..expressions import js
from ..expressions.js import UNDEFINED, JsError, Value

type Template = Callable[["Writer", "Scope"], None]

ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "#x27", "`": "#x60", "=": "#x3D"}
HTML_ESCAPES = {ord(char): f"&{entity};" for char, entity in ENTITIES.items()}


class JsonText(str):
    """The output of the `json` helper, which `JsonWriter` does not escape."""

    __slots__ = ()


class Scope:
    """`this`, the scope that `../` reaches, and the `@` variables."""

    __slots__ = ("data", "out", "parent", "this")

    def __init__(self, this: Value, parent: Scope | None, data: JsonObject, out: Writer) -> None:
        self.out = out
        self.this = this
        self.parent = parent
        self.data = data

    def get(self, *keys: str) -> Value:
        return find(self.this, *keys)

    def get_ancestor(self, levels: int) -> Scope:
        scope: Scope | None = self
        for _ in range(levels):
            scope = scope and scope.parent
        return scope or Scope(UNDEFINED, None, {}, self.out)

    def get_variable(self, levels: int, *keys: str) -> Value:
        return js.find(self.data, *["_parent"] * levels, *keys)

    def enter(self, this: Value, data: JsonObject | None = None) -> Scope:
        # Handlebars adds a level only when the context changes, by JavaScript's loose equality.
        parent = self.parent if js.equals(this, self.this) else self
        return Scope(this, parent, data or self.data, self.out)

    def enter_each(self, value: Value) -> list[Scope]:
        keys: Value = ()
        if isinstance(value, dict):
            keys = js.own_keys(value)
        elif js.is_array(value):
            keys = range(len(value))
        self.out.count_items(len(keys))
        shared, last = {"root": self.data["root"], "_parent": self.data}, len(keys) - 1
        return [
            self.enter(
                value[key], {**shared, "key": key, "index": i, "first": i == 0, "last": i == last}
            )
            for i, key in enumerate(keys)
        ]

    def enter_with(self, value: Value) -> list[Scope]:
        """`{{#with value}}`"""
        return [self.enter(value)] if is_truthy(value, include_zero=True) else []

    def enter_section(self, value: Value) -> list[Scope]:
        """`{{#value}}`"""
        if js.is_array(value):
            return self.enter_each(value)
        if value is False or js.is_nullish(value):
            return []
        return [self if value is True else self.enter(value)]


def find(value: Value, *keys: str) -> Value:
    """Read the path `keys` from `value` as Handlebars does: a null on the path is the result."""
    for key in keys:
        value = None if value is None else js.find(value, key)
    return value


def is_truthy(value: Value, include_zero: Value = False) -> bool:
    """The truth of `{{#if value}}`."""
    if js.is_array(value):
        return bool(value)
    return js.truthy(value) or (js.truthy(include_zero) and js.strict_equals(value, 0))


def lookup(value: Value, key: Value) -> Value:
    return js.find(value, js.to_string(key)) if js.truthy(value) else value


def is_greater(left: Value, right: Value) -> bool:
    return js.compare(left, right) > 0


def is_less(left: Value, right: Value) -> bool:
    return js.compare(left, right) < 0


def to_json(value: Value) -> Value:
    return UNDEFINED if value is UNDEFINED else JsonText("".join(_iter_json_parts(value, "\n")))


def _iter_json_parts(value: Value, indent: str) -> Iterator[str]:
    """`JSON.stringify(value, null, 2)`. Python's differs in key order and numbers."""
    if isinstance(value, str):
        yield json.dumps(value, ensure_ascii=False)
    elif isinstance(value, (dict, list, tuple)):
        is_object = isinstance(value, dict)
        opening, closing = "{}" if is_object else "[]"
        keys: Value = js.own_keys(value) if isinstance(value, dict) else range(len(value))
        yield opening
        for index, key in enumerate(keys):
            label = json.dumps(key, ensure_ascii=False) + ": " if is_object else ""
            yield f"{',' if index else ''}{indent}  {label}"
            yield from _iter_json_parts(value[key], indent + "  ")
        yield indent + closing if value else closing
    else:
        text = js.to_string(value)
        yield "null" if text in ("NaN", "Infinity", "-Infinity", "undefined") else text


def format_date(value: Value) -> str:
    """ISO 8601 in UTC, from ISO text or from milliseconds. Text without a zone is UTC."""
    from datetime import UTC, datetime, timedelta

    if not js.truthy(value):
        return ""
    try:
        if isinstance(value, str):
            timestamp = datetime.fromisoformat(value)
            timestamp = timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp
        else:
            timestamp = datetime(1970, 1, 1) + timedelta(milliseconds=int(js.to_number(value)))
    except ValueError, OverflowError:
        raise JsError(f"formatDate: {js.to_string(value)!r} is not an ISO 8601 date") from None
    return timestamp.replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"


class Writer:
    """Writes values without escaping, for prompts, paths and arguments.

    The limits bound nested loops, whose cost is exponential in their depth.
    """

    max_items = 200_000
    max_characters = 32 * 2**20

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.item_count = self.character_count = 0

    def count_items(self, count: int) -> None:
        self.item_count += count
        if self.item_count > self.max_items:
            raise JsError(f"its loops pass the limit of {self.max_items:,} items")

    def write(self, text: str) -> None:
        self.character_count += len(text)
        if self.character_count > self.max_characters:
            raise JsError(f"it passes the limit of {self.max_characters:,} characters")
        self.parts.append(text)

    def text(self, text: str) -> None:
        self.write(text)

    def raw(self, value: Value) -> None:
        """`{{{value}}}`"""
        if not js.is_nullish(value):
            self.write(js.to_string(value))

    def value(self, value: Value) -> None:
        """`{{value}}`"""
        self.raw(value)


class FileWriter(Writer):
    """A deliverable may list every event of a long run."""

    max_items = 5_000_000
    max_characters = 256 * 2**20


class HtmlWriter(FileWriter):
    """Escapes as Handlebars does."""

    def value(self, value: Value) -> None:
        if not js.is_nullish(value):
            self.write(js.to_string(value).translate(HTML_ESCAPES))


class JsonWriter(FileWriter):
    """Escapes values for their position in JSON, so that none can change the structure."""

    is_in_string = False

    def text(self, text: str) -> None:
        if not self.is_in_string and text.lstrip()[:1] in (",", "}"):
            # A block that stood for a value and wrote nothing is a missing value too.
            written = next((part for part in reversed(self.parts) if part.strip()), "")
            self.write("null" if written.rstrip().endswith(":") else "")
        self.is_in_string ^= re.sub(r"\\.", "", text).count('"') % 2 == 1
        self.write(text)

    def raw(self, value: Value) -> None:
        if js.is_nullish(value):
            self.write("" if self.is_in_string else "null")
        elif isinstance(value, JsonText) and not self.is_in_string:
            self.write(value)
        else:
            text = json.dumps(js.to_string(value), ensure_ascii=False)[1:-1]
            if isinstance(value, str) and not self.is_in_string and re.search(r"[][{},:]", text):
                raise JsError(
                    f"the text {value[:40]!r} stands outside quotes; use {{{{json ...}}}}"
                )
            self.write(text)


def render(template: Template, variables: JsonObject, writer: Writer | None = None) -> str:
    """Render `template` with `variables`. Raise `JsError` where Handlebars would throw."""
    out = writer or Writer()
    template(out, Scope(variables, None, {"root": variables}, out))
    return "".join(out.parts)
