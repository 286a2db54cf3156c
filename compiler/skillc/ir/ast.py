"""The syntax tree of a JavaScript expression. Nodes compare and hash by identity."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, Self, dataclass_transform

from ..base.diagnostics import Span

# Memoizes a function of an expression's text or tree. A skill repeats expressions, each phase asks
# about them again, and an editor compiles them again after every edit.
memoize = lru_cache(maxsize=2**15)
# A node's variadic field of child nodes has one of these names, and comes after its other children.
VARIADIC_FIELDS = frozenset({"items", "operands", "arguments"})


class Fact(NamedTuple):
    """A check that makes an expression unknown when it fails. `semantics.facts` adds them.

    On a read, `expected` is "present", "non-null", "decimal" or "number", and `names` holds the
    name of the object that is read. On an operator it is "operands", and `names` holds the names
    of the operands. A `?.` on a checked read short-circuits only if `can_skip` is set.
    """

    expected: str
    names: tuple[str, ...]
    can_skip: bool = False


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
class _Node:
    """Makes each subclass a frozen dataclass."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)


class Expression(_Node):
    """A node. `start` and `end` index the source text; `children` is in source order."""

    _: KW_ONLY
    start: int = field(default=0, repr=False)
    end: int = field(default=0, repr=False)
    fact: Fact | None = None
    children: tuple[Expression, ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        children: list[Expression] = []
        for name, value in vars(self).items():
            if name in VARIADIC_FIELDS:
                children += value
            elif isinstance(value, Expression):
                children.append(value)
        object.__setattr__(self, "children", tuple(children))

    @property
    def attributes(self) -> tuple[Any, ...]:
        """The values of the positional fields that are not child nodes."""
        names: tuple[str, ...] = self.__match_args__
        values = [getattr(self, name) for name in names if name not in VARIADIC_FIELDS]
        return tuple([value for value in values if not isinstance(value, Expression)])

    def with_children(self, children: Iterable[Expression]) -> Self:
        """Return this node with `children` in place of its own."""
        if (children := tuple(children)) == self.children:
            return self
        remaining, changes = iter(children), dict[str, Any]()
        for name, value in vars(self).items():
            if name in VARIADIC_FIELDS:
                changes[name] = tuple(remaining)
            elif isinstance(value, Expression):
                changes[name] = next(remaining)
        return self._copy(children=children, **changes)

    def with_fact(self, fact: Fact) -> Self:
        return self._copy(fact=fact)

    def _copy(self, **changes: Any) -> Self:
        # `dataclasses.replace` takes five times as long.
        node = object.__new__(type(self))
        vars(node).update(vars(self), **changes)
        return node

    def walk(self) -> Iterator[Expression]:
        """Yield this node and its descendants in pre-order."""
        yield self
        for child in self.children:
            yield from child.walk()


class Literal(Expression):
    value: Any


class Name(Expression):
    name: str


class Member(Expression):
    """`owner.key`, or `owner[key]` with a constant key. `is_optional` marks `?.`."""

    owner: Expression
    key: str
    is_optional: bool = False


class Index(Expression):
    """`owner[key]` with a computed key."""

    owner: Expression
    key: Expression
    is_optional: bool = False


class Call(Expression):
    callee: Expression
    arguments: tuple[Expression, ...]
    is_optional: bool = False


class Prefix(Expression):
    operator: str
    operand: Expression


class Binary(Expression):
    operator: str
    left: Expression
    right: Expression


class Logical(Expression):
    """Two or more `operands` joined by one of `&&`, `||` and `??`."""

    operator: str
    operands: tuple[Expression, ...]


class Conditional(Expression):
    test: Expression
    consequent: Expression
    alternate: Expression


class Array(Expression):
    items: tuple[Expression, ...]


class Group(Expression):
    """Parentheses. `items` has one node, or none in the parameter list `()`."""

    items: tuple[Expression, ...]


class Sequence(Expression):
    """The comma operator."""

    items: tuple[Expression, ...]


class Arrow(Expression):
    """An arrow function whose `parameters` are distinct plain names."""

    parameters: tuple[str, ...]
    body: Expression


class Foreign(Expression):
    """A construct that only QuickJS evaluates.

    `role` names it, such as "function" or "declaration". `items` are the expressions inside it.
    """

    role: str
    items: tuple[Expression, ...]
    declared_names: tuple[str, ...] = ()


# One step of a chain such as `a.b[c](d)`. Its first child is the rest of the chain.
type Link = Member | Index | Call


class Guard(NamedTuple):
    """An expression at `span` of the manifest. The offsets in `tree` index `text`.

    `source` is the text as the author wrote it, before it was stripped or rewritten.
    """

    text: str
    tree: Expression
    span: Span
    source: str = ""
