"""Translates a clause to plain Python, which assumes that the data has the expected types.

If plain code returns, its result is JavaScript's. On any other data it raises, and the runtime
then calls the clause's fallback, which is the translation by `expressions.py`.
"""

from collections.abc import Mapping
from typing import Self

from skillrt.engine.contracts import get_json_type
from skillrt.expressions import js

from ..ir import Expression, Field, ast
from ..ir.queries import ORDERINGS, get_number_literal, has_optional_link, is_name, ungroup
from .expressions import (
    PythonExpression,
    Translator,
    create_boolean,
    create_test,
)
from .python import format_literal

# `as_double` returns a magnitude below 2**53. Below 2**1000, a result is finite, and so not NaN.
NUMBER_BITS = 53
MAX_BITS = 1000
LENGTH_BITS = 32
# CPython compiles the body of `all(...)` and `any(...)` twice, so deep nesting is exponential.
MAX_COMPREHENSION_DEPTH = 3
STRING_METHODS = {
    "trim": "strip(js.WHITESPACE)",
    "trimStart": "lstrip(js.WHITESPACE)",
    "trimEnd": "rstrip(js.WHITESPACE)",
    "toLowerCase": "lower()",
    "toUpperCase": "upper()",
}
AFFIX_METHODS = {"startsWith": "startswith", "endsWith": "endswith"}
TYPE_TESTS = {
    "string": "isinstance({}, str)",
    "boolean": "isinstance({}, bool)",
    "number": "js.is_number({})",
}
NUMBER_FIELD = Field({}, type="number")
LOOP_METHODS = ("every", "some", "filter", "map", "findIndex")
INHERITED_KEYS = frozenset(js.OBJECT_METHODS.split())


def to_plain_condition(
    tree: Expression, signal: str, owner: str, fields: Mapping[str, Field]
) -> PythonExpression:
    """Translate the truth of `tree`. The engine has checked the payload's contract `fields`."""
    return _PlainTranslator(signal, owner, fields).translate_condition(tree)


def to_plain_value(tree: Expression, signal: str, owner: str) -> PythonExpression:
    return _PlainTranslator(signal, owner, {}).translate(tree)


def _create_typed_value(code: str, field: Field | None) -> PythonExpression:
    """Return `code`, whose value conforms to the contract's `field` if there is one."""
    if field is None:
        return PythonExpression(code)
    listed_types = set(map(get_json_type, field.const or field.enum or ()))
    name = field.implied_type or (listed_types.pop() if len(listed_types) == 1 else "any")
    return PythonExpression(code, name.replace("integer", "number"), field=field)


def _get_string_literal(tree: Expression) -> str | None:
    """Return the value of a string literal that Python and JavaScript search for alike."""
    match ungroup(tree):
        case ast.Literal(str() as text) if max(text, default="") < "\ud800":
            return text
    return None


def _as_number(value: PythonExpression) -> PythonExpression:
    """Return `value` as a number other than NaN, which may be an `int` of any size."""
    if value.field and value.type == "number":
        return value
    return _create_typed_value(f"as_number({value.code})", NUMBER_FIELD)


def _as_array(value: PythonExpression) -> str:
    return value.parenthesized if value.type == "array" else f"as_array({value.code})"


def _as_double(value: PythonExpression) -> PythonExpression:
    if value.bits is not None and value.bits < MAX_BITS:
        return value
    return PythonExpression(f"as_double({value.code})", "number", bits=NUMBER_BITS, is_float=True)


class _PlainTranslator(Translator):
    """Each `translate_plain_*` method returns None for a node that it leaves to the base class."""

    def __init__(self, signal: str, owner: str, fields: Mapping[str, Field]) -> None:
        super().__init__(signal, owner, {})
        self.payload = Field({}, fields=fields)
        # The contract of the loop variable of the callback that is being translated, by name.
        self.local_fields: Mapping[str, Field | None] = {}

    def create_scope(self, locals: dict[str, str]) -> Self:
        scope = super().create_scope(locals)
        scope.local_fields = {
            name: field
            for name, field in self.local_fields.items()
            if locals.get(name) == self.locals.get(name)
        }
        return scope

    def translate(self, tree: Expression) -> PythonExpression:
        return self.translate_plain(tree) or super().translate(tree)

    def translate_plain(self, tree: Expression) -> PythonExpression | None:
        if (number := get_number_literal(tree)) is not None and abs(number) < 2**NUMBER_BITS:
            return super().translate(tree)._replace(bits=NUMBER_BITS)
        match tree:
            case ast.Name(name) if name in self.locals:
                return _create_typed_value(self.locals[name], self.local_fields.get(name))
            case ast.Member() if not has_optional_link(tree):
                return self.translate_plain_member(tree)
            case ast.Call() if not has_optional_link(tree):
                return self.translate_plain_call(tree)
            case ast.Prefix("!", operand):
                return create_boolean(f"not {self.translate_condition(operand).parenthesized}")
            case ast.Binary("+" | "-" | "*" | "/"):
                return self.translate_plain_arithmetic(tree)
            case ast.Binary("==" | "!=" | "===" | "!=="):
                return self.translate_plain_equality(tree)
            case ast.Binary(operator) if operator in ORDERINGS:
                return self.translate_plain_ordering(tree)
        return None

    def translate_condition(self, tree: Expression) -> PythonExpression:
        """An unknown operand of `and` or `or` raises, and the fallback then applies SQL's logic."""
        match tree := ungroup(tree):
            case ast.Logical("&&" | "||" as operator, operands):
                keyword = " and " if operator == "&&" else " or "
                return create_boolean(keyword.join(map(self.translate_operand, operands)))
        value = self.translate(tree)
        if value.type == "string":
            return create_boolean(f'{value.parenthesized} != ""')
        if value.type == "number" and value.field:
            return create_boolean(f"{value.parenthesized} != 0")
        return value if value.type == "boolean" else create_boolean(value.test, False)

    def translate_operand(self, tree: Expression) -> str:
        """Return the truth of `tree` as an operand of `and` or `or`."""
        condition = self.translate_condition(tree)
        binds_weakly = type(ungroup(tree)) in (ast.Logical, ast.Conditional)
        return condition.parenthesized if binds_weakly else condition.code

    def translate_owner(self, tree: Expression, key: str) -> PythonExpression | None:
        """Translate `tree`, which is followed by `.key`. Plain code raises on a null owner."""
        tree = ungroup(tree)
        if type(tree) is ast.Name and tree.name not in self.bound:
            if tree.name == "payload" and key != "signal":
                return PythonExpression("payload", field=self.payload)
            return PythonExpression("context") if tree.name == "context" else None
        if type(tree) is ast.Member and not has_optional_link(tree):
            if is_name(ungroup(tree.owner), "event") and "event" not in self.bound:
                is_payload = tree.key == "payload" and key != "signal"
                return PythonExpression("payload", field=self.payload) if is_payload else None
            return self.read_member(tree)
        # CPython warns about a subscript of a literal.
        can_own = type(tree) in (ast.Name, ast.Member, ast.Index, ast.Call, ast.Logical)
        return self.translate(tree) if can_own else None

    def read_member(self, tree: ast.Member) -> PythonExpression | None:
        """Return `owner[key]`, without the type check of `tree.fact`."""
        owner = None if tree.key in INHERITED_KEYS else self.translate_owner(tree.owner, tree.key)
        if owner is None or tree.key.isdigit():
            return None
        if tree.key == "length":
            function = "len" if owner.type == "array" else "lib.get_length"
            return PythonExpression(f"{function}({owner.code})", "number", bits=LENGTH_BITS)
        field = ((owner.field and owner.field.fields) or {}).get(tree.key)
        return _create_typed_value(f"{owner.parenthesized}[{format_literal(tree.key)}]", field)

    def translate_plain_member(self, tree: ast.Member) -> PythonExpression | None:
        value, expected = self.read_member(tree), tree.fact and tree.fact.expected
        if value and expected in ("decimal", "number") and value.type != "number":
            return _as_number(value)
        if value and expected == "non-null" and value.type in ("any", "null"):
            return None
        return value

    def read_optional(self, tree: Expression) -> str:
        """Return code for `tree` that may give None in place of undefined."""
        if type(tree := ungroup(tree)) is ast.Member and not has_optional_link(tree):
            is_own = tree.key not in INHERITED_KEYS and tree.key != "length"
            if is_own and not tree.fact and (owner := self.translate_owner(tree.owner, tree.key)):
                return f"{owner.parenthesized}.get({format_literal(tree.key)})"
        return self.translate(tree).code

    def translate_plain_arithmetic(self, tree: ast.Binary) -> PythonExpression | None:
        left, right = map(self.translate, tree.children)
        types = (left.type, right.type)
        if "string" in types or (tree.operator == "+" and "number" not in types):
            return None
        left, right = _as_double(left), _as_double(right)
        assert left.bits is not None and right.bits is not None
        bits = {"*": left.bits + right.bits, "/": MAX_BITS}.get(
            tree.operator, max(left.bits, right.bits) + 1
        )
        first = left.parenthesized if left.is_float or right.is_float else f"float({left.code})"
        code = f"{first} {tree.operator} {right.parenthesized}"
        return PythonExpression(code, "number", True, bits=bits, is_float=True)

    def compare_numbers(
        self, operator: str, left: PythonExpression, right: PythonExpression
    ) -> PythonExpression:
        """Python compares a huge `int` exactly, which matters only if both operands are huge."""
        if left.bits is None and (_as_double(right).bits or 0) <= NUMBER_BITS:
            left, right = _as_number(left), _as_double(right)
        elif right.bits is None and (_as_double(left).bits or 0) <= NUMBER_BITS:
            left, right = _as_double(left), _as_number(right)
        else:
            left, right = _as_double(left), _as_double(right)
        return create_boolean(f"{left.parenthesized} {operator} {right.parenthesized}")

    def translate_plain_ordering(self, tree: ast.Binary) -> PythonExpression | None:
        if (text := self.find_tested_string(tree)) is not None:
            return create_boolean(f'{text.parenthesized} != ""')
        left, right = map(self.translate, tree.children)
        if "string" in (left.type, right.type):
            return None
        return self.compare_numbers(tree.operator, left, right)

    def find_tested_string(self, tree: ast.Binary) -> PythonExpression | None:
        """Return `text` if `tree` is `text.length > 0` and `text` is known to be a string."""
        match ungroup(tree.left):
            case ast.Member(owner, "length") as length if tree.operator == ">":
                if get_number_literal(tree.right) == 0 and not has_optional_link(length):
                    text = self.translate_owner(owner, "length")
                    return text if text and text.type == "string" else None
        return None

    def translate_plain_equality(self, tree: ast.Binary) -> PythonExpression | None:
        operator, is_strict = tree.operator[:2], len(tree.operator) == 3
        is_equal = operator == "=="
        match ungroup(tree.left), ungroup(tree.right):
            case ast.Prefix("typeof", operand), ast.Literal(str() as name) if name in TYPE_TESTS:
                return create_test(TYPE_TESTS[name].format(self.read_optional(operand)), is_equal)
            case ast.Member() as member, ast.Literal(None) if not is_strict:
                return create_test(f"js.is_nullish({self.read_optional(member)})", is_equal)
        left, right = sides = [*map(self.translate, tree.children)]
        types = {left.type, right.type}
        if types in ({"number"}, {"number", "any"}):
            return self.compare_numbers(operator, left, right)
        if types in ({"string"}, {"string", "any"}) and "None" not in (left.code, right.code):
            operands = [
                side.parenthesized
                if is_strict or side.type == "string"
                else f"as_string({side.code})"
                for side in sides
            ]
            return create_boolean(f" {operator} ".join(operands))
        is_strict_field = is_strict and type(ungroup(tree.left)) is ast.Member
        is_singleton = right.type == "boolean" or right.code == "None"
        if types == {"boolean"} or (is_strict_field and is_singleton):
            identity = "is" if is_equal else "is not"
            return create_boolean(f"{left.parenthesized} {identity} {right.parenthesized}")
        return None

    def translate_plain_call(self, tree: ast.Call) -> PythonExpression | None:
        if type(callee := tree.callee) is not ast.Member or tree.fact:
            return None
        method, arguments = callee.key, [*map(ungroup, tree.arguments)]
        match ungroup(callee.owner), method, arguments:
            case ast.Name("Array"), "isArray", [operand] if "Array" not in self.bound:
                return create_boolean(f"js.is_array({self.read_optional(operand)})", False)
            case ast.Array(items), "includes", [operand] if len(items) > 1:
                if None not in (options := tuple(map(_get_string_literal, items))):
                    code = f"{self.translate(operand).parenthesized} in {format_literal(options)}"
                    return create_boolean(code)
        if (receiver := self.translate_owner(callee.owner, "signal")) is None:
            return None
        text = _get_string_literal(arguments[0]) if len(arguments) == 1 else None
        match method, arguments:
            case _, [] if method in STRING_METHODS:
                code = f"{receiver.parenthesized}.{STRING_METHODS[method]}"
                return PythonExpression(code, "string")
            case _ if method in AFFIX_METHODS and text is not None:
                code = f"{receiver.parenthesized}.{AFFIX_METHODS[method]}({format_literal(text)})"
                return create_boolean(code, False)
            case "includes", _ if text is not None and receiver.type in ("string", "array"):
                return create_boolean(f"{format_literal(text)} in {receiver.parenthesized}")
            case "concat", [ast.Array(items)]:
                parts = [f"*{_as_array(receiver)}", *(self.translate(item).code for item in items)]
                return PythonExpression(f"[{', '.join(parts)}]", "array")
            case _, [ast.Arrow((_,) | (_, _) as names, body)] if method in LOOP_METHODS:
                return self.translate_loop(receiver, method, names, body)
            case "reduce", [ast.Arrow((total, name), body), start]:
                match ungroup(body):
                    case ast.Binary("+", ast.Name(left), term) if left == total:
                        is_sum = not any(is_name(node, total) for node in term.walk())
                        if is_sum and get_number_literal(start) == 0 and type(start) is ast.Literal:
                            return self.translate_loop(receiver, method, (name,), term)
        return None

    def translate_loop(
        self, receiver: PythonExpression, method: str, names: tuple[str, ...], body: Expression
    ) -> PythonExpression | None:
        """Translate an array `method` whose callback computes `body`.

        `names` are the callback's parameters: the item, and optionally its index.
        """
        if sum(type(node) is ast.Arrow for node in body.walk()) >= MAX_COMPREHENSION_DEPTH:
            return None
        if method == "findIndex" and len(names) == 1:
            names += (" position",)  # No JavaScript name has a space.
        scope = self.create_scope(self.bind_parameters(names))
        fields = (receiver.field and receiver.field.items, NUMBER_FIELD)
        scope.local_fields = {**scope.local_fields, **dict(zip(names, fields, strict=False))}
        is_predicate = method not in ("map", "reduce")
        value = scope.translate_condition(body) if is_predicate else scope.translate(body)
        if "lambda" in value.code:  # Linters reject a closure over a loop variable.
            return None
        item, index, items = scope.locals[names[0]], scope.locals[names[-1]], _as_array(receiver)
        loop = (
            f"for {index}, {item} in enumerate({items})" if names[1:] else f"for {item} in {items}"
        )
        test = value.parenthesized if type(ungroup(body)) is ast.Conditional else value.code
        match method:
            case "findIndex":
                code = f"next(({index} {loop} if {test}), -1)"
                return PythonExpression(code, "number", bits=LENGTH_BITS)
            case "filter":
                return PythonExpression(f"[{item} {loop} if {test}]", "array")
            case "map":
                return PythonExpression(f"[{value.code} {loop}]", "array")
            case "reduce":
                term = _as_double(value)
                bits = (term.bits or MAX_BITS) + LENGTH_BITS
                code = f"lib.add_numbers({term.code} {loop})"
                return PythonExpression(code, "number", bits=bits, is_float=True)
        return create_boolean(
            f"{'all' if method == 'every' else 'any'}({value.code} {loop})", False
        )
