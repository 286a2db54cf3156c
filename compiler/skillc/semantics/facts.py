"""Applies the missing-facts rule to a parsed expression, by setting `Expression.fact`.

This is the only module that decides which nodes can be unknown. The Python generator, the
JavaScript generator and the verifier all read its annotations.
`docs/reference/guards.md` states the rule.
"""

from collections.abc import Collection, Sequence
from enum import Enum, auto

from ..ir import Expression, ast
from ..ir.ast import Fact, memoize
from ..ir.queries import (
    ARITHMETIC,
    COMPARISONS,
    ORDERINGS,
    can_short_circuit,
    get_data_path,
    get_declared_names,
    get_number_literal,
    get_role,
    has_optional_link,
    is_prefix,
    iter_read_paths,
    ungroup,
)
from .origins import ROOTS, Origin, Scope, Variable, get_field_origin, get_item_origin

PREDICATE_METHODS = {"every", "filter", "find", "findIndex", "findLast", "findLastIndex", "some"}
ITEM_METHODS = {"at", "find", "findLast", "get", "parse", "pop", "shift"}
MUTATING_METHODS = {"add", "push", "set", "splice", "unshift"}
STRING_RESULT_METHODS = frozenset(
    """
    charAt join padEnd padStart repeat replace replaceAll stringify substring toFixed toLowerCase
    toString toUpperCase trim trimEnd trimStart
    """.split()
)
NUMBER_CONVERSIONS = frozenset(
    """
    Number Number.parseFloat Number.parseInt parseFloat parseInt Math.abs Math.ceil Math.floor
    Math.round Math.trunc
    """.split()
)
PRESENCE_TESTS = {"Boolean", "Array.isArray"}


class Usage(Enum):
    """What the parent node does with an expression's value."""

    CONDITION = auto()  # only its truth matters, so `||` supplies no default
    OPERAND = auto()
    PRESENCE_TEST = auto()  # it may be absent
    DOUBLE_NEGATION = auto()  # it is the inner `!` of `!!`
    TARGET = auto()  # it is declared or assigned, not read
    NON_NULL = auto()
    DECIMAL = auto()
    NUMBER = auto()


# `Fact.expected` for each usage that reads a value.
EXPECTED = {
    Usage.CONDITION: "present",
    Usage.OPERAND: "present",
    Usage.NON_NULL: "non-null",
    Usage.DECIMAL: "decimal",
    Usage.NUMBER: "number",
}


type Visited = tuple[Expression, Origin | None]


@memoize
def add_fact_checks(
    tree: Expression, text: str, context_keys: frozenset[str], is_condition: bool
) -> Expression:
    """Return `tree`, parsed from `text`, with checks. Of a condition only the truth counts."""
    usage = Usage.CONDITION if is_condition else Usage.OPERAND
    return _Annotator(text, context_keys).visit(tree, usage, {})[0]


def _get_first_origin(visited: Sequence[Visited]) -> Origin | None:
    return next((origin for _, origin in visited if origin), None)


def _rebuild[T: Expression](tree: T, visited: Sequence[Visited]) -> T:
    return tree.with_children(child for child, _ in visited)


def _is_function(tree: Expression) -> bool:
    return type(ungroup(tree)) is ast.Arrow or get_role(ungroup(tree)) == "function"


def _is_string(tree: Expression) -> bool:
    """Whether the syntax alone makes `tree` a string, so that `+` concatenates."""
    match ungroup(tree):
        case ast.Binary("+", left, right):
            return _is_string(left) or _is_string(right)
        case ast.Call(ast.Member(_, method)):
            return method in STRING_RESULT_METHODS
        case ast.Call(ast.Name("String")) | ast.Foreign("template") | ast.Literal(str()):
            return True
    return False


class _Annotator:
    def __init__(self, text: str, context_keys: Collection[str]) -> None:
        self.text = text
        self.context_keys = context_keys

    def get_text(self, tree: Expression) -> str:
        return " ".join(self.text[tree.start : tree.end].split())

    def visit(self, tree: Expression, usage: Usage, scope: Scope) -> Visited:
        if _is_function(tree):
            return self.visit_function(tree, Usage.OPERAND, scope, None)
        role = get_role(tree)
        if role == "block" or get_declared_names(tree) - scope.keys():
            scope = {name: Variable() for name in get_declared_names(tree)} | scope
        match tree:
            case ast.Name():
                return self.visit_name(tree, usage, scope)
            case ast.Member() | ast.Index():
                return self.visit_read(tree, usage, scope)
            case ast.Call():
                return self.visit_call(tree, usage, scope)
            case ast.Binary() if usage is not Usage.TARGET:
                return self.visit_binary(tree, scope), None
            case ast.Foreign("declaration"):
                return self.visit_declaration(tree, scope), None
            case ast.Foreign("assignment"):
                return self.visit_assignment(tree, usage, scope)
        usages = self.get_child_usages(tree, usage)
        visited = [self.visit(*pair, scope) for pair in zip(tree.children, usages, strict=True)]
        origin = _get_first_origin(visited[1:] if type(tree) is ast.Conditional else visited)
        if type(tree) is ast.Prefix or role == "template":
            origin = None
        elif origin and type(tree) in (ast.Array, ast.Foreign) and role != "block":
            is_copy = role == "object" and "spread" in map(get_role, tree.children)
            origin = Origin("supplied" if is_copy else "container", origin.name)
        return _rebuild(tree, visited), origin

    def get_child_usages(self, tree: Expression, usage: Usage) -> list[Usage]:
        count = len(tree.children)
        if usage is Usage.TARGET or get_role(tree) == "update":
            return [Usage.TARGET] * count
        match tree:
            case ast.Group() | ast.Sequence() | ast.Foreign("block"):
                return [usage] * count
            case ast.Foreign("condition"):
                return [Usage.CONDITION] * count
            case ast.Conditional():
                return [Usage.CONDITION, usage, usage]
            case ast.Foreign("shorthand"):  # `{name}` cannot be wrapped in a check
                return [Usage.PRESENCE_TEST, Usage.OPERAND][:count]
            case ast.Prefix("typeof"):
                return [Usage.PRESENCE_TEST]
            case ast.Prefix("!", operand):
                if is_prefix(ungroup(operand), "!"):
                    return [Usage.DOUBLE_NEGATION]
                return [Usage.PRESENCE_TEST if usage is Usage.DOUBLE_NEGATION else Usage.CONDITION]
            case ast.Logical(operator):
                has_default = operator == "??" or (operator == "||" and usage != Usage.CONDITION)
                is_tested = has_default or usage is Usage.PRESENCE_TEST
                leading_usage = Usage.PRESENCE_TEST if is_tested else Usage.CONDITION
                return [leading_usage] * (count - 1) + [usage]
        return [Usage.OPERAND] * count

    def visit_name(self, tree: ast.Name, usage: Usage, scope: Scope) -> Visited:
        if (variable := scope.get(tree.name)) is None:
            return tree, ROOTS.get(tree.name)
        if variable.origin and variable.is_destructured and usage in EXPECTED:
            tree = tree.with_fact(Fact(EXPECTED[usage], (variable.origin.name,)))
        return tree, variable.origin

    def visit_read(
        self, tree: ast.Member | ast.Index, usage: Usage, scope: Scope, is_callee: bool = False
    ) -> Visited:
        """Visit `a.b` or `a[b]`. For a callee, return the origin of the receiver `a`."""
        owner_usage = Usage.OPERAND if can_short_circuit(tree) else Usage.NON_NULL
        if usage is Usage.PRESENCE_TEST and has_optional_link(tree):
            owner_usage = usage
        owner, source = self.visit(tree.children[0], owner_usage, scope)
        keys = [self.visit(key, Usage.OPERAND, scope)[0] for key in tree.children[1:]]
        tree = tree.with_children((owner, *keys))
        if is_callee:
            return tree, source
        key = tree.key if isinstance(tree, ast.Member) else None
        origin = get_field_origin(source, key, self.context_keys)
        is_field = source and source.kind in ("supplied", "result", "context")
        if source and origin and is_field and usage in EXPECTED:
            # `?.` skips the check only after a search that had no match.
            can_skip = can_short_circuit(tree) and source.kind == "result"
            tree = tree.with_fact(Fact(EXPECTED[usage], (source.name,), can_skip))
        return tree, origin

    def visit_call(self, tree: Expression, usage: Usage, scope: Scope) -> Visited:
        callee, *arguments = tree.children
        name = self.get_text(callee)
        is_test = name in PRESENCE_TESTS and name.partition(".")[0] not in scope
        method = callee.key if isinstance(callee, ast.Member) else None
        receiver = None
        if isinstance(callee, (ast.Member, ast.Index)):
            callee, receiver = self.visit_read(callee, usage, scope, is_callee=True)
        elif not _is_function(callee):
            callee, _ = self.visit(callee, Usage.OPERAND, scope)
        values = {
            index: self.visit(argument, Usage.PRESENCE_TEST if is_test else Usage.OPERAND, scope)
            for index, argument in enumerate(arguments)
            if not _is_function(argument)
        }
        argument_origin = _get_first_origin(list(values.values()))
        source = receiver or argument_origin
        parameters = [get_item_origin(source), None, source] if method else None
        accumulator = None
        if parameters and method in ("reduce", "reduceRight"):
            accumulator = values[1][1] if 1 in values else parameters[0]
            parameters.insert(0, accumulator)
        elif parameters and method in ("sort", "toSorted"):
            parameters[1] = parameters[0]
        result_usage = Usage.CONDITION if method in PREDICATE_METHODS else Usage.OPERAND
        visited = [
            values.get(index) or self.visit_function(argument, result_usage, scope, parameters)
            for index, argument in enumerate(arguments)
        ]
        if _is_function(callee):
            result_usage = usage if usage is Usage.CONDITION else Usage.OPERAND
            callee, origin = self.visit_function(
                callee, result_usage, scope, [origin for _, origin in visited]
            )
            return _rebuild(tree, [(callee, None), *visited]), origin
        tree = _rebuild(tree, [(callee, None), *visited])
        if method in MUTATING_METHODS and argument_origin:
            self.bind(callee.children[0], Origin("container", argument_origin.name), scope)
        if not (source := source or _get_first_origin(visited)):
            return tree, None
        if method == "at" and receiver and receiver.kind == "supplied" and usage in EXPECTED:
            tree = tree.with_fact(Fact("present", (self.get_text(tree),)))
        if method in ITEM_METHODS or accumulator or (not method and name in scope):
            return tree, get_item_origin(source, "result")
        return tree, Origin("container", source.name)

    def visit_function(
        self,
        tree: Expression,
        usage: Usage,
        scope: Scope,
        arguments: Sequence[Origin | None] | None,
    ) -> Visited:
        """Return the origin of its result. If `arguments` is None, any of them may be supplied."""
        if isinstance(tree, ast.Group):
            inner, origin = self.visit_function(tree.children[0], usage, scope, arguments)
            return tree.with_children([inner]), origin
        scope = scope | {name: Variable() for name in get_declared_names(tree)}
        *heads, body = tree.children
        parameters = [*map(ast.Name, tree.parameters)] if isinstance(tree, ast.Arrow) else heads
        while len(parameters) == 1 and isinstance(parameters[0], (ast.Group, ast.Sequence)):
            parameters = list(parameters[0].items)
        heads = [self.visit(head, Usage.TARGET, scope)[0] for head in heads]
        for index, parameter in enumerate(parameters):
            if arguments is None:
                name = parameter.name if isinstance(parameter, ast.Name) else "argument"
                self.bind(parameter, Origin("result", name), scope)
            elif index < len(arguments):
                self.bind(parameter, arguments[index], scope)
        body, origin = self.visit(body, usage, scope)
        return tree.with_children((*heads, body)), origin

    def bind(
        self, target: Expression, origin: Origin | None, scope: Scope, is_field: bool = False
    ) -> None:
        """Record that the variables in `target` can hold a value of `origin`."""
        if origin is None:
            return
        match target:
            case ast.Name(name) if name in scope:
                scope[name].origin = origin
                scope[name].is_destructured |= is_field
            case ast.Member(owner) | ast.Index(owner):
                if not (type(owner) is ast.Name and scope.get(owner.name, Variable()).origin):
                    self.bind(owner, Origin("container", origin.name), scope)
            case ast.Array(items) | ast.Foreign("object" | "sparse array", items):
                for item in items:
                    role = get_role(item)
                    key = self.get_text(item).partition(":")[0].partition("=")[0].strip(" '\"")
                    has_key = role in ("shorthand", "property")
                    field = get_field_origin(origin, key if has_key else None, self.context_keys)
                    if role == "spread":
                        self.bind(item.children[0], origin, scope)
                    else:
                        inner = item.children[-1] if role == "property" else item
                        self.bind(inner, field, scope, origin.kind != "container")
            case _ if target.children:
                self.bind(target.children[0], origin, scope, is_field)

    def visit_declaration(self, tree: ast.Foreign, scope: Scope) -> Expression:
        """Visit `const a = 1, b`, `const a of items` or `const key in object`."""
        scope.update({name: Variable() for name in tree.declared_names})
        if not tree.children:
            return tree
        target = tree.children[0]
        if isinstance(target, ast.Binary):
            return tree.with_children([self.visit_binary(target, scope)])
        sources = [self.visit(source, Usage.OPERAND, scope) for source in tree.children[1:]]
        declared = self.visit(target, Usage.TARGET, scope)
        self.bind(target, get_item_origin(_get_first_origin(sources)), scope)
        return _rebuild(tree, [declared, *sources])

    def visit_assignment(self, tree: Expression, usage: Usage, scope: Scope) -> Visited:
        target, value = tree.children
        operator = self.text[target.end : value.start].strip().removesuffix("=")
        visited = [self.visit(target, Usage.TARGET, scope), self.visit(value, Usage.OPERAND, scope)]
        tree = _rebuild(tree, visited)
        if operator not in ARITHMETIC:
            self.bind(target, visited[1][1], scope)
            return tree, visited[1][1]
        # The check evaluates the target a second time, which must have no side effect.
        is_pure = all(type(node) not in (ast.Call, ast.Foreign) for node in target.walk())
        if is_pure and not (operator == "+" and _is_string(value)):
            tree = tree.with_fact(self.create_operand_check(visited))
        return tree, None

    def visit_binary(self, tree: ast.Binary, scope: Scope) -> Expression:
        operator, left, right = tree.operator, tree.left, tree.right
        visited = [
            self.visit(operand, self.get_operand_usage(operator, operand, other, scope), scope)
            for operand, other in ((left, right), (right, left))
        ]
        tree = _rebuild(tree, visited)
        is_numeric = operator in ORDERINGS | ARITHMETIC and not _is_string(tree)
        if is_numeric and not all(map(_is_checked_number, tree.children)):
            return tree.with_fact(self.create_operand_check(visited))
        return tree

    def get_operand_usage(
        self, operator: str, operand: Expression, other: Expression, scope: Scope
    ) -> Usage:
        if operator not in COMPARISONS:
            return Usage.OPERAND
        other = ungroup(other)
        is_number = get_number_literal(other) is not None
        if operator in ORDERINGS:
            is_field = isinstance(ungroup(operand), ast.Member)
            return Usage.DECIMAL if is_number and is_field else Usage.OPERAND
        is_loose = len(operator) == 2
        is_null = isinstance(other, ast.Literal) and other.value is None
        if self.get_text(other) in ("undefined", "void 0") or (is_null and is_loose):
            return Usage.PRESENCE_TEST
        if (get_data_path(operand, frozenset(scope)) or [None])[0] != "payload":
            return Usage.OPERAND
        if is_number:
            return Usage.DECIMAL if is_loose else Usage.NUMBER
        is_exclusion = operator[0] == "!" and isinstance(other, ast.Literal) and _is_string(other)
        return Usage.NON_NULL if is_exclusion else Usage.OPERAND

    def create_operand_check(self, operands: Sequence[Visited]) -> Fact:
        return Fact("operands", tuple(self.get_operand_name(*operand) for operand in operands))

    def get_operand_name(self, tree: Expression, origin: Origin | None) -> str:
        """Return what a refusal calls `tree`: the field that it converts, or else its text."""
        if origin and origin.kind == "supplied" and type(tree) is not ast.Group:
            return origin.name
        match inner := ungroup(tree):
            case ast.Prefix("+" | "-", operand) | ast.Logical("??" | "||", (operand, _)):
                inner = operand
            case ast.Call(callee, (operand, *_)) if self.get_text(callee) in NUMBER_CONVERSIONS:
                inner = operand
        if inner is not tree and any(iter_read_paths(inner)):
            return self.get_operand_name(inner, None)
        return self.get_text(tree)[:60]


def _is_checked_number(tree: Expression) -> bool:
    tree = ungroup(tree)
    is_checked = tree.fact and tree.fact.expected == "decimal" and not has_optional_link(tree)
    return bool(is_checked) or get_number_literal(tree) is not None
