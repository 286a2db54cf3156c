"""Translates one clause of a guard to Python. `javascript.py` handles all other clauses."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple, Self

from skillrt.expressions import js

from ..ir import Expression, Field, ast
from ..ir.ast import memoize
from ..ir.queries import (
    can_be_unknown,
    can_short_circuit,
    get_checked_members,
    get_number_literal,
    split_chain,
    ungroup,
)
from .builtins import (
    ARITHMETIC,
    CALLBACK_METHODS,
    CONSTANTS,
    FACT_READERS,
    FUNCTIONS,
    METHODS,
    RESERVED_NAMES,
    Signature,
)
from .python import Code, format_call, format_literal, to_snake_case


class UntranslatableError(Exception):
    """The expression needs a real JavaScript engine."""


class PythonExpression(NamedTuple):
    """`type` is a JSON type's name, or "any". `is_compound` code needs parentheses.

    Only `plain.py` sets the other fields. The value conforms to the contract's `field`. With
    `bits`, it is exactly a double whose magnitude is below 2**bits.
    """

    code: str
    type: str = "any"
    is_compound: bool = False
    field: Field | None = None
    bits: int | None = None
    is_float: bool = False

    @property
    def parenthesized(self) -> str:
        return f"({self.code})" if self.is_compound else self.code

    @property
    def test(self) -> str:
        return self.parenthesized if self.type == "boolean" else f"js.truthy({self.code})"

    @property
    def number(self) -> str:
        return f"js.to_number({self.code})"


def create_boolean(code: str, is_compound: bool = True) -> PythonExpression:
    return PythonExpression(code, "boolean", is_compound)


def create_test(call: str, is_positive: bool) -> PythonExpression:
    """Return `call`, which gives a boolean, or else its negation."""
    return create_boolean(call if is_positive else f"not {call}", not is_positive)


def to_python(tree: Expression, signal: str, owner: str) -> PythonExpression:
    """Translate `tree` for `signal` in the state `owner`, or raise `UntranslatableError`."""
    return Translator(signal, owner, {}).translate(tree)


@memoize
def is_native(tree: Expression) -> bool:
    try:
        to_python(tree, "", "")
    except UntranslatableError:
        return False
    return True


def _get_unchecked_keys(links: list[ast.Link]) -> list[str]:
    """Return the keys of the leading member accesses, up to a method, a check or a later `?.`."""
    keys: list[str] = []
    for link, following in zip(links, [*links[1:], None], strict=True):
        if not isinstance(link, ast.Member) or link.fact or type(following) is ast.Call:
            break
        if keys and link.is_optional:
            break
        keys.append(link.key)
    return keys


def _read_field(
    owner: PythonExpression, path: object, first: ast.Link, last: ast.Link
) -> PythonExpression:
    """Return one checked read of `path` in `owner`, for the links from `first` to `last`."""
    assert first.fact and last.fact
    function, result_type = FACT_READERS[last.fact.expected]
    source = [name for name in first.fact.names if name != "payload"]
    return PythonExpression(format_call(function, Code(owner.code), path, *source), result_type)


class Translator:
    def __init__(self, signal: str, owner: str, locals: dict[str, str]) -> None:
        self.signal = signal
        self.owner = owner
        self.locals = locals
        self.bound = frozenset(locals)

    def create_scope(self, locals: dict[str, str]) -> Self:
        """Return a translator for code that sees `locals`, the Python name of each variable."""
        scope = copy(self)
        scope.locals, scope.bound = locals, frozenset(locals)
        return scope

    def translate(self, tree: Expression) -> PythonExpression:
        match tree:
            case ast.Literal(value):
                return PythonExpression(
                    format_literal(value), js.type_of(value).replace("object", "any")
                )
            case ast.Name(name):
                return self.translate_name(name)
            case ast.Group((inner,)):
                return self.translate(inner)
            case ast.Array(items):
                return PythonExpression(
                    f"[{', '.join(self.translate(item).code for item in items)}]"
                )
            case ast.Member() | ast.Index() | ast.Call():
                return self.translate_chain(tree)
            case ast.Prefix(operator, operand):
                return self.translate_prefix(operator, self.translate(operand))
            case ast.Binary():
                return self.translate_binary(tree)
            case ast.Logical():
                return self.translate_logical(tree)
            case ast.Conditional():
                test, consequent, alternate = map(self.translate, tree.children)
                code = f"{consequent.parenthesized} if {test.test} else {alternate.parenthesized}"
                return PythonExpression(
                    code, alternate.type if consequent.type == alternate.type else "any", True
                )
        raise UntranslatableError

    def translate_name(self, name: str) -> PythonExpression:
        if name in self.locals:
            return PythonExpression(self.locals[name])
        if name in CONSTANTS:
            return PythonExpression(*CONSTANTS[name])
        variables = {
            "context": "context",
            "payload": f"facts.with_signal(payload, {format_literal(self.signal)})",
            "event": f"facts.create_event_envelope(payload, {format_literal(self.signal)}, leaf)",
            "state": format_literal(self.owner),
            "currentState": format_literal(self.owner),
        }
        if name == "req":
            fields = ("event", "payload", "context", "currentState")
            return PythonExpression(format_literal({key: Code(variables[key]) for key in fields}))
        if name not in variables:
            raise UntranslatableError
        return PythonExpression(variables[name])

    def translate_prefix(self, operator: str, operand: PythonExpression) -> PythonExpression:
        if operator == "!":
            return create_boolean(f"not {operand.test}")
        if operator == "typeof":
            return PythonExpression(f"js.type_of({operand.code})", "string")
        if operator == "-" and operand.code.replace(".", "").isdigit() and float(operand.code):
            return PythonExpression(f"-{operand.code}", "number")
        return PythonExpression(operator.strip("+") + operand.number, "number")

    def translate_binary(self, tree: ast.Binary) -> PythonExpression:
        operator = tree.operator
        if operator in ("in", "instanceof", "**"):
            raise UntranslatableError
        left, right = map(self.translate, tree.children)
        operands = [Code(left.code), Code(right.code), *(tree.fact.names if tree.fact else ())]
        if operator in ARITHMETIC:
            function = f"js.{ARITHMETIC[operator]}"
            if tree.fact:
                function, operands = "facts.calculate", [Code(function), *operands]
            return PythonExpression(
                format_call(function, *operands), "any" if operator == "+" else "number"
            )
        if tree.fact:
            return create_boolean(f"{format_call('facts.compare', *operands)} {operator} 0")
        return self.translate_comparison(tree, left, right)

    def translate_comparison(
        self, tree: ast.Binary, left: PythonExpression, right: PythonExpression
    ) -> PythonExpression:
        operator, types = tree.operator, {left.type, right.type}
        constants = [side for side in map(ungroup, tree.children) if isinstance(side, ast.Literal)]
        numbers = [n for side in tree.children if (n := get_number_literal(side)) is not None]
        # Python compares an int exactly, JavaScript as a double: the same for small numbers.
        is_exact = types == {"number"} and len(numbers) == 1 and abs(numbers[0]) < 2**53
        constant = constants[0].value if len(constants) == 1 else None
        is_strict_field = len(operator) == 3 and left.type == "any" and tree.children[0].fact
        if is_strict_field and isinstance(constant, bool):
            identity = "is" if operator == "===" else "is not"
            return create_boolean(f"{left.parenthesized} {identity} {right.code}")
        compares_strings = is_strict_field or (types == {"string"} and operator[0] in "=!")
        if is_exact or (compares_strings and isinstance(constant, str)):
            return create_boolean(f"{left.parenthesized} {operator[:2]} {right.parenthesized}")
        if operator[0] in "<>":
            return create_boolean(f"js.compare({left.code}, {right.code}) {operator} 0")
        if len(operator) == 2 and right.code == "None":
            test = f"js.is_nullish({left.code})"
        else:
            function = "equals" if len(operator) == 2 else "strict_equals"
            test = f"js.{function}({left.code}, {right.code})"
        return create_test(test, operator[0] == "=")

    def translate_logical(self, tree: ast.Logical) -> PythonExpression:
        operands = [self.translate(child) for child in tree.children]
        if tree.operator == "??":
            if any(type(child) is ast.Logical for child in tree.children):
                raise UntranslatableError  # a syntax error, which QuickJS reports
            fallbacks = ", ".join(f"lambda: {operand.parenthesized}" for operand in operands[1:])
            return PythonExpression(f"js.coalesce({operands[0].code}, {fallbacks})")
        is_boolean = all(operand.type == "boolean" for operand in operands)
        if is_boolean and not any(map(can_be_unknown, tree.children[:-1])):
            keyword = " and " if tree.operator == "&&" else " or "
            return create_boolean(keyword.join(operand.parenthesized for operand in operands))
        parts = ", ".join(f"lambda: {operand.parenthesized}" for operand in operands)
        function = "logical_and" if tree.operator == "&&" else "logical_or"
        return PythonExpression(f"facts.{function}({parts})")

    def translate_chain(self, tree: Expression) -> PythonExpression:
        """Translate a chain of member accesses and calls, which one `?.` can short-circuit."""
        tree, links = split_chain(tree)
        root = tree.name if isinstance(tree, ast.Name) and tree.name not in self.bound else None
        if root == "event" and isinstance(links[0], ast.Member) and links[0].key == "payload":
            root, links = "payload", links[1:]
        match ungroup(tree), links:
            case ast.Arrow() as arrow, [ast.Call(is_optional=False) as call, *links]:
                arguments = [self.translate(item).code for item in call.arguments]
                arguments += ["js.UNDEFINED"] * (len(arrow.parameters) - len(arguments))
                code = f"js.invoke({', '.join([self.translate_arrow(arrow), *arguments])})"
                value = PythonExpression(code)
            case _, [ast.Call(is_optional=False) as call, *rest] if root:
                value, links = self.translate_function_call(root, call), rest
            case _, [ast.Member(_, key), ast.Call(is_optional=False) as call, *rest] if (
                f"{root}.{key}" in FUNCTIONS
            ):
                value, links = self.translate_function_call(f"{root}.{key}", call), rest
            case _, [ast.Member(_, key), *_] if root == "payload" and key != "signal":
                value = PythonExpression("payload")
            case _:
                value = self.translate_name(root) if root == "payload" else self.translate(tree)
        return self.apply_links(value, links)

    def translate_function_call(self, name: str, invocation: ast.Call) -> PythonExpression:
        arguments = invocation.arguments
        if name in ("isNaN", "isFinite") and len(arguments) == 1:
            function = FUNCTIONS[f"Number.{name}"][0]
            return PythonExpression(f"{function}({self.translate(arguments[0]).number})", "boolean")
        values = [self.translate(item).code for item in arguments]
        if name.endswith("parseInt") and [*map(get_number_literal, arguments[1:])] == [10]:
            return PythonExpression(f"lib.parse_int({values[0]}, True)", "number")
        return self.call_builtin(FUNCTIONS.get(name), [], values)

    def call_builtin(
        self, signature: Signature | None, receiver: list[str], arguments: list[str]
    ) -> PythonExpression:
        if signature is None or not signature[1] <= len(arguments) <= signature[2]:
            raise UntranslatableError
        return PythonExpression(f"{signature[0]}({', '.join(receiver + arguments)})", signature[3])

    def apply_links(
        self, value: PythonExpression, links: list[ast.Link], is_defined: bool = False
    ) -> PythonExpression:
        """Apply `links` to `value`. `is_defined` rules out null and undefined."""
        if not links:
            return value
        link, keys = links[0], _get_unchecked_keys(links)
        can_skip = can_short_circuit(link) and not is_defined
        following = links[len(keys) :]
        rest_is_guarded = not following or (
            keys and type(following[0]) is ast.Member and can_short_circuit(following[0])
        )
        if can_skip and not rest_is_guarded:
            name = f"value_{len(self.locals)}"
            inner = self.create_scope({**self.locals, f" {name}": name})
            rest = inner.apply_links(PythonExpression(name), links, is_defined=True)
            return PythonExpression(f"js.chain({value.code}, lambda {name}: {rest.parenthesized})")
        if members := get_checked_members(links):
            path = members[0].key if len(members) == 1 else tuple(member.key for member in members)
            field = _read_field(value, path, members[0], members[-1])
            return self.apply_links(field, links[len(members) :])
        if keys:
            if set(keys) & set(js.OBJECT_METHODS.split()):
                raise UntranslatableError
            reader = "js.get_optional" if can_skip else "js.get"
            code = f"{reader}({value.code}, {format_literal(keys)[1:-1]})"
            return self.apply_links(PythonExpression(code), following)
        match links:
            case [ast.Index(_, key, fact=None), *following]:
                result = PythonExpression(f"js.index({value.code}, {self.translate(key).code})")
            case [ast.Index(_, key), *following]:
                result = _read_field(
                    value, Code(f"js.to_string({self.translate(key).code})"), link, link
                )
            case [ast.Member(_, method), ast.Call(is_optional=False) as invocation, *following]:
                result = self.translate_method_call(value, method, invocation)
            case _:
                raise UntranslatableError
        return self.apply_links(result, following)

    def translate_method_call(
        self, receiver: PythonExpression, method: str, invocation: ast.Call
    ) -> PythonExpression:
        operands = invocation.arguments
        arguments = [
            self.translate_callback(item) for item in operands[: method in CALLBACK_METHODS]
        ]
        values = operands[len(arguments) :]
        arguments += [self.translate(item).code for item in values]
        if any(map(can_be_unknown, values)):
            receiver = PythonExpression(format_call("lib.receiver", Code(receiver.code), method))
        result = self.call_builtin(METHODS.get(method), [receiver.code], arguments)
        if invocation.fact:
            return PythonExpression(
                format_call("require_defined", Code(result.code), *invocation.fact.names)
            )
        return result

    def translate_callback(self, tree: Expression) -> str:
        match tree := ungroup(tree):
            case ast.Name("Boolean" | "Number" | "String" as name) if name not in self.bound:
                return f"lambda item, *_: {FUNCTIONS[name][0]}(item)"
            case ast.Arrow(parameters) if len(parameters) <= 3:
                return self.translate_arrow(tree)
        raise UntranslatableError

    def translate_arrow(self, tree: ast.Arrow) -> str:
        locals = self.bind_parameters(tree.parameters)
        parameters = [*(locals[name] for name in tree.parameters), "*_"]
        body = self.create_scope(locals).translate(tree.body)
        return f"lambda {', '.join(parameters)}: {body.parenthesized}"

    def bind_parameters(self, parameters: Sequence[str]) -> dict[str, str]:
        """Return `self.locals` with an unused Python name for each of `parameters`."""
        locals = dict(self.locals)
        for name in parameters:
            if name in ("eval", "arguments", "this"):
                raise UntranslatableError
            identifier = to_snake_case(name, "item")
            while (
                identifier in RESERVED_NAMES
                or identifier.startswith("value_")
                or identifier in locals.values()
            ):
                identifier = f"my_{identifier}"
            locals[name] = identifier
        return locals
