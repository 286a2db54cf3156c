"""The syntax tree of a Handlebars template."""

from typing import Any, NamedTuple

from ..base.diagnostics import Span

BLOCK_HELPERS = ("if", "unless", "each", "with")
# The number of arguments that each inline helper takes. None means any number.
HELPER_ARITIES = {
    "eq": 2,
    "gt": 2,
    "lt": 2,
    "json": 1,
    "toJson": 1,
    "formatDate": 1,
    "lookup": 2,
    "log": None,
}


class Constant(NamedTuple):
    value: Any
    span: Span


class Variable(NamedTuple):
    """A path such as `a.b`, or `@a.b` if `is_data` is set. `parent_count` counts its `../`.

    An explicit path starts with `this`, `.` or `..`, and so names no block parameter.
    """

    keys: tuple[str, ...]
    span: Span
    parent_count: int = 0
    is_explicit: bool = False
    is_data: bool = False

    @property
    def name(self) -> str:
        return ".".join(self.keys)


class HelperCall(NamedTuple):
    """`name argument key=option`"""

    name: str
    span: Span
    arguments: tuple[Value, ...]
    options: tuple[tuple[str, Value], ...]


type Value = Constant | Variable | HelperCall
type Nodes = tuple[str | Output | Block, ...]


class Output(NamedTuple):
    """`{{value}}`, or `{{{value}}}` if `is_raw` is set."""

    value: Value
    is_raw: bool


class Block(NamedTuple):
    """`{{#head as |parameters|}}body{{else}}inverse{{/head}}`"""

    head: Variable | HelperCall
    parameters: tuple[str, ...]
    body: Nodes
    inverse: Nodes

    @property
    def is_conditional(self) -> bool:
        """Whether this is `if` or `unless`, the only blocks that do not change `this`."""
        return isinstance(self.head, HelperCall) and self.head.name in ("if", "unless")


class Template(NamedTuple):
    """`path` is relative to the skill's directory, or "" for text inside the manifest."""

    path: str
    text: str
    nodes: Nodes
    span: Span
