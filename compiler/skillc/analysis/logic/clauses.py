"""Reduces a clause to a test of one variable, which a finite set of values decides.

The variable is a field if the clause only compares that field with literals. Otherwise it is the
term that is compared (`payload.a + payload.b`), and the solver treats terms as independent.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from skillrt.base.json_types import JsonObject
from skillrt.expressions import js
from skillrt.expressions.guard import MissingFact, Test

from ...ir import Expression, ast
from ...ir.ast import memoize
from ...ir.queries import (
    COMPARISONS,
    Path,
    can_be_unknown,
    get_data_path,
    is_name,
    is_prefix,
    iter_read_paths,
    ungroup,
)
from .terms import (
    MIRRORED,
    NOT_CONSTANT,
    can_swap_operands,
    compile_term,
    get_canonical_form,
    get_constant,
    infer_term_type,
    split_call,
)

# Outcomes are bits, so that a set of them is a mask.
PASS, FAIL, UNKNOWN, ERROR = 1, 2, 4, 8
ANY = PASS | FAIL | UNKNOWN | ERROR

# What a clause converts to a number: nothing, only a plain decimal string, or any value.
NO_COERCION, DECIMAL_COERCION, ANY_COERCION = range(3)

# The path at which a probe reads a term's value. The read is unknown if `context.term` is absent,
# and throws if that is null.
TERM_PATH = ("context", "term", "value")
_TERM_OWNER = ast.Member(ast.Name("context"), "term", fact=ast.Fact("present", ()))
TERM_NODE = ast.Member(_TERM_OWNER, "value")
TYPE_TESTS = ("Array.isArray", "Number.isInteger", "Number.isFinite")
METHOD_NAMES = frozenset(f"{js.ARRAY_METHODS} {js.STRING_METHODS} {js.OBJECT_METHODS}".split())


class Clause:
    """An atomic condition on the paths `reads`. `test` is None for a gate or a QuickJS clause.

    The variable is the field `subject`, or else `term`. `probe` is `test` as a function of that
    variable alone. Without a probe, the values of the variable are the `possible` outcomes.
    """

    subject: Path | None = None
    term: Hashable = None
    term_type = "any"
    term_throws = True
    probe: Test | None = None
    literals: Sequence[Any] = ()
    coercion = NO_COERCION
    possible = PASS | FAIL | ERROR
    is_gate = False
    # Only for a clause of an author's expression. `site` is its signal and state.
    tree: Expression | None = None
    site = ("", "")
    reads_event = False

    def __init__(self, test: Test | None, reads: Sequence[Path] = ()) -> None:
        self.test = test
        self.reads = reads

    @cached_property
    def literals_by_repr(self) -> dict[str, Any]:
        return {repr(value): value for value in self.literals}

    @cached_property
    def context_keys(self) -> list[str] | None:
        """The sorted context keys that `test` reads, or None if it may read any."""
        if self.reads_event or ("context",) in self.reads:
            return None
        return sorted({path[1] for path in self.reads if path[0] == "context"})


def evaluate_outcome(test: Test, payload: JsonObject, context: JsonObject, leaf: str) -> int:
    """Return PASS, FAIL, UNKNOWN or ERROR for `test` on these arguments."""
    try:
        return PASS if js.truthy(test(payload, context, leaf)) else FAIL
    except MissingFact:
        return UNKNOWN
    except js.JsError, RecursionError:
        return ERROR


def create_gate_clause(identity: Hashable, possible: int) -> Clause:
    """Return a clause that an effect decides, with one of the `possible` outcomes."""
    clause = Clause(None)
    clause.term, clause.possible, clause.is_gate = identity, possible, True
    return clause


def create_field_clause(
    path: Path, holds: Callable[[Any], bool], literals: Sequence[Any] = ()
) -> Clause:
    """Return a clause for the predicate `holds`, which distinguishes only types and `literals`."""

    def test(payload: JsonObject, context: JsonObject, leaf: str) -> bool:
        return holds(js.find(payload if path[0] == "payload" else context, *path[1:]))

    clause = Clause(test, [path])
    clause.subject, clause.probe, clause.literals = path, test, literals
    clause.possible = PASS | FAIL
    return clause


@memoize
def reads_event(tree: Expression) -> bool:
    """Whether `tree` can depend on the signal's name or on the active state."""
    if path := get_data_path(tree):
        return path == ("payload",) or path[:2] == ("payload", "signal")
    is_event_name = is_name(tree, "event", "req", "state", "currentState")
    return is_event_name or type(tree) is ast.Foreign or any(map(reads_event, tree.children))


@memoize
def tests_one_field(tree: Expression) -> bool:
    """Whether `tree` only compares one field with literals."""
    if len({path[:2] for path in iter_read_paths(tree)}) > 1:
        return False
    extractor = _TermExtractor("")
    extractor.rewrite_condition(tree)
    return extractor.get_field() is not None


def create_guard_clause(
    tree: Expression, text: str, site: tuple[str, str], test: Test | None
) -> Clause:
    """Return the clause for `tree`, a part of the expression `text` at `site`."""
    clause = Clause(test, list(dict.fromkeys(iter_read_paths(tree))))
    clause.tree, clause.site, clause.reads_event = tree, site, reads_event(tree)
    clause.possible |= UNKNOWN if can_be_unknown(tree) else 0
    extractor = _TermExtractor(text)
    probe = extractor.rewrite_condition(tree)
    clause.literals, clause.coercion = extractor.literals, extractor.coercion
    if test and (field := extractor.get_field()):
        clause.subject, clause.probe = field, test
        return clause
    clause.term = get_canonical_form(tree, text)
    if len(extractor.terms) == 1:
        clause.term, term = extractor.terms.popitem()
        clause.probe, clause.term_type = compile_term(probe), infer_term_type(term)
        sides = term.children if type(term) is ast.Binary else ()
        clause.term_throws = {len(get_data_path(side) or ()) for side in sides} != {2}
    if any(is_name(part, "Date") or part.attributes == ("random", False) for part in tree.walk()):
        clause.term = (clause.term, tree.start)
    clause.term = (clause.term, site) if clause.reads_event else clause.term
    return clause


def _is_new_object(tree: Expression, text: str) -> bool:
    """Whether `tree` is an array or object of constants, which is identical to no other value."""
    is_object_literal = type(tree) is ast.Foreign and text[tree.start : tree.start + 1] == "{"
    constants = (get_constant(child) for child in tree.children)
    return (type(tree) is ast.Array or is_object_literal) and NOT_CONSTANT not in constants


class _TermExtractor:
    """Collects the `terms` and `literals` of a clause, and replaces each term by `TERM_NODE`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.terms: dict[Hashable, Expression] = {}
        self.literals: list[Any] = []
        self.coercion = NO_COERCION

    def get_field(self) -> Path | None:
        """Return the path of the only term, if there is one and it is a field."""
        paths = {get_data_path(term) for term in self.terms.values()}
        path = paths.pop() if len(paths) == 1 else None
        return path if path and len(path) > 1 and METHOD_NAMES.isdisjoint(path[2:]) else None

    def rewrite_condition(self, tree: Expression) -> Expression:
        """Return `tree`, of which only the truth value matters, with its terms replaced."""
        tree = ungroup(tree)
        name, receiver, arguments = split_call(tree)
        is_junction = isinstance(tree, ast.Logical) and tree.operator != "??"
        if is_junction or type(tree) is ast.Conditional or is_prefix(tree, "!"):
            return tree.with_children(map(self.rewrite_condition, tree.children))
        if isinstance(tree, ast.Binary) and tree.operator in COMPARISONS:
            return self._rewrite_comparison(tree)
        if name == "Boolean" and len(arguments) == 1 and receiver is None:
            return self.rewrite_condition(arguments[0])
        is_membership = name == "includes" and isinstance(receiver, ast.Array)
        items = list(map(get_constant, receiver.children)) if is_membership and receiver else []
        if len(arguments) == 1 and (
            name in TYPE_TESTS or (is_membership and NOT_CONSTANT not in items)
        ):
            self.literals += items
            return tree.with_children((tree.children[0], self._rewrite_value(arguments[0])))
        return self._rewrite_value(tree)

    def _rewrite_comparison(self, tree: ast.Binary) -> Expression:
        operator, (left, right) = tree.operator, tree.children
        for new_object, other in ((left, right), (right, left)) if len(operator) == 3 else ():
            if _is_new_object(ungroup(new_object), self.text):
                return ast.Binary(operator, self._rewrite_value(other), ast.Array(()))
        if get_constant(left) is not NOT_CONSTANT:
            operator, left, right = MIRRORED.get(operator, operator), right, left
        literal = get_constant(right)
        if literal is not NOT_CONSTANT and not (operator in MIRRORED and isinstance(literal, str)):
            self.literals += [] if is_prefix(ungroup(left), "typeof") else [literal]
            if len(operator) < 3 and (operator in MIRRORED or not js.is_nullish(literal)):
                fact = ungroup(left).fact
                is_checked = fact and fact.expected in ("decimal", "number")
                self.coercion = max(self.coercion, DECIMAL_COERCION if is_checked else ANY_COERCION)
            return replace(tree, operator=operator, left=self._rewrite_value(left), right=right)
        # Between two terms, the variable is how they compare, whichever is written first.
        is_reversed = get_canonical_form(left, self.text) > get_canonical_form(right, self.text)
        if is_reversed and can_swap_operands(left, right):
            operator, left, right = MIRRORED.get(operator, operator), right, left
        if operator in MIRRORED:
            order = self._replace_term(ast.Binary("-", left, right), "order")
            return ast.Binary(operator, order, ast.Literal(0))
        equal = self._replace_term(ast.Binary("=" + operator[1:], left, right))
        return equal if operator[0] == "=" else ast.Prefix("!", equal)

    def _rewrite_value(self, tree: Expression) -> Expression:
        tree = ungroup(tree)
        name, receiver, arguments = split_call(tree)
        if get_constant(tree) is not NOT_CONSTANT:
            self.literals.append(get_constant(tree))
            return tree
        if name == "Number" and len(arguments) == 1 and receiver is None:
            self.coercion = ANY_COERCION
            return tree.with_children((tree.children[0], self._rewrite_value(arguments[0])))
        if type(tree) is ast.Logical or is_prefix(tree, "typeof"):
            return tree.with_children(map(self._rewrite_value, tree.children))
        return self._replace_term(tree)

    def _replace_term(self, tree: Expression, role: str = "") -> Expression:
        self.terms[role, get_canonical_form(tree, self.text)] = tree
        return TERM_NODE
