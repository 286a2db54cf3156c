"""Proposes edits for a clause that no finite domain decides. The caller tests each edit."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from skillrt.expressions import js
from skillrt.expressions.guard import MissingFact

from ...ir import Expression, ast
from ...ir.queries import COMPARISONS, get_data_path, ungroup
from .clauses import FAIL, PASS
from .edits import FILLER, MAX_LENGTH, ValuationEditor
from .formulas import Formula, FormulaBuilder, Literal, Valuation, all_of
from .terms import compile_term, create_guard, split_call, substitute

COMMON_VALUES: tuple[Any, ...] = (FILLER, 1, 0, "", [], [FILLER], {}, True, False, -1, 2, 100)
# Calls that return a suitable receiver or argument unchanged.
IDENTITY_CALLS = frozenset(
    """
    trim trimStart trimEnd toLowerCase toUpperCase slice substring charAt Number String parseInt
    parseFloat Number.parseInt Number.parseFloat Math.abs Math.round Math.floor Math.ceil
    Math.trunc Math.max Math.min
    """.split()
)
MAX_ITEMS = 50


class EditGenerator:
    """Proposes edits that may satisfy `literal`. `find` solves the formulas for list items."""

    def __init__(
        self,
        formulas: FormulaBuilder,
        find: Callable[[Formula, Valuation, ValuationEditor], Valuation | None],
        editor: ValuationEditor,
        literal: Literal,
    ) -> None:
        self.formulas = formulas
        self.find = find
        self.editor = editor
        self.clause = literal.clause
        self.scope = literal.scope

    def iter_edits(self, valuation: Valuation) -> Iterator[Valuation]:
        """Yield `valuation` with one edit, and then with two."""
        yield from self._iter_single_edits(valuation)
        for first in islice(self._iter_single_edits(valuation), 12):
            yield from islice(self._iter_single_edits(first), 12)

    def _iter_single_edits(self, valuation: Valuation) -> Iterator[Valuation]:
        if self.clause.tree:
            yield from self._iter_structural_edits(self.clause.tree, valuation)
        trees = self.clause.tree.walk() if self.clause.tree else ()
        literals = [tree.value for tree in trees if isinstance(tree, ast.Literal)]
        for value in [*self.clause.literals, *literals, *COMMON_VALUES]:
            all_edited = valuation
            for path in self.clause.reads:
                yield from self.editor.iter_edits(valuation, self.scope, path, value)
                edits = self.editor.iter_edits(all_edited, self.scope, path, value)
                all_edited = next(edits, all_edited)
            yield from [all_edited] if len(self.clause.reads) > 1 else ()

    def _iter_structural_edits(self, tree: Expression, valuation: Valuation) -> Iterator[Valuation]:
        name, receiver, arguments = split_call(tree)
        if isinstance(tree, ast.Binary) and tree.operator in COMPARISONS:
            sides = sorted(
                tree.children, key=lambda side: (get_data_path(side) or "z")[0] != "payload"
            )
            yield from self._iter_comparison_edits(sides[0], sides[1], valuation)
            yield from self._iter_comparison_edits(sides[1], sides[0], valuation)
        elif receiver and arguments and name in ("every", "some", "find", "findIndex"):
            yield from self._iter_quantifier_edits(name, receiver, ungroup(arguments[0]), valuation)
        elif receiver and arguments and name in ("includes", "indexOf", "startsWith", "endsWith"):
            yield from self._iter_inclusion_edits(receiver, arguments[0], valuation)
        elif name == "Object.hasOwn" and len(arguments) == 2:
            key = js.to_string(self._evaluate(arguments[1], valuation))
            yield from self._iter_assignments(ast.Member(arguments[0], key), FILLER, valuation)
        for child in tree.children if type(tree) is not ast.Arrow else ():
            yield from self._iter_structural_edits(child, valuation)

    def _evaluate(self, tree: Expression, valuation: Valuation) -> Any:
        function = compile_term(tree, *self.clause.site)
        try:
            value = function(*self.scope.get_arguments(valuation)) if function else js.UNDEFINED
        except js.JsError, MissingFact, RecursionError:
            return js.UNDEFINED
        is_integer = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
        return int(value) if is_integer else js.UNDEFINED if callable(value) else value

    def _iter_comparison_edits(
        self, side: Expression, other: Expression, valuation: Valuation
    ) -> Iterator[Valuation]:
        value = self._evaluate(other, valuation)
        if js.is_nullish(value) or value != value:
            for start in (FILLER, 1):
                for initialized in islice(self._iter_assignments(other, start, valuation), 1):
                    yield from self._iter_nearby_edits(side, start, initialized)
        yield from self._iter_nearby_edits(side, value, valuation)

    def _iter_nearby_edits(
        self, side: Expression, value: Any, valuation: Valuation
    ) -> Iterator[Valuation]:
        nearby = [value + step for step in (1, -1, 0.5, -0.5)] if js.is_number(value) else []
        for each in [value, *nearby, *([value + FILLER] if isinstance(value, str) else [])]:
            yield from self._iter_assignments(side, each, valuation)

    def _iter_inclusion_edits(
        self, container: Expression, part: Expression, valuation: Valuation
    ) -> Iterator[Valuation]:
        current, element = self._evaluate(container, valuation), self._evaluate(part, valuation)
        for item in current[:MAX_ITEMS] if js.is_array(current) else ():
            yield from self._iter_assignments(part, item, valuation)
        if element is js.UNDEFINED:
            valuation = self._assign(part, element := FILLER, valuation)
        if isinstance(element, str) and not js.is_array(current):
            text = current if isinstance(current, str) else ""
            for joined in (element, text + element, element + text):
                yield from self._iter_assignments(container, joined, valuation)
        items = list(current) if js.is_array(current) else []
        for changed in ([*items[:-1], element], [*items, element]):
            yield from self._iter_assignments(container, changed, valuation)

    def _iter_quantifier_edits(
        self, name: str, items: Expression, test: Expression, valuation: Valuation
    ) -> Iterator[Valuation]:
        """Yield edits in which all `items`, a new one or the first pass `test`, or fail it."""
        current = self._evaluate(items, valuation)
        size = len(current) if js.is_array(current) else 0
        if not js.is_array(current):
            yield from self._iter_assignments(items, [], valuation)
        choices = (range(size), [size], [0]) if name == "every" else ([size], range(size), [0])
        for outcome in (PASS, FAIL):
            for indexes in choices:
                yield from self._iter_item_edits(items, test, indexes, outcome, valuation)

    def _iter_item_edits(
        self,
        items: Expression,
        test: Expression,
        indexes: Sequence[int],
        outcome: int,
        valuation: Valuation,
    ) -> Iterator[Valuation]:
        if not isinstance(test, ast.Arrow) or not test.parameters or len(indexes) > MAX_ITEMS:
            return
        conditions = []
        for index in indexes:
            item: Expression = ast.Member(items, str(index))
            if type(items) is ast.Array and index < len(items.children):
                item = items.children[index]
            elif self._evaluate(item, valuation) is js.UNDEFINED:
                valuation = self._assign(item, FILLER, valuation)
            body = create_guard(substitute(test.body, test.parameters[0], item))
            conditions.append(
                self.formulas.build_guard(body, self.clause.site, self.scope, outcome)
            )
        if (found := self.find(all_of(*conditions), valuation, self.editor)) is not None:
            yield found

    def _assign(self, tree: Expression, value: Any, valuation: Valuation) -> Valuation:
        """Return the first edit that may give `tree` this `value`, or else `valuation`."""
        return next(self._iter_assignments(tree, value, valuation), valuation)

    def _iter_assignments(
        self, tree: Expression, value: Any, valuation: Valuation
    ) -> Iterator[Valuation]:
        """Yield edits of `valuation` in which `tree` may evaluate to `value`."""
        tree = ungroup(tree)
        name, receiver, arguments = split_call(tree)
        if path := get_data_path(tree):
            yield from self.editor.iter_edits(valuation, self.scope, path, value)
        elif name in IDENTITY_CALLS:
            for inner in [receiver] if receiver else arguments:
                yield from self._iter_assignments(inner, value, valuation)
        elif isinstance(tree, ast.Logical):
            yield from self._iter_assignments(tree.children[0], value, valuation)
        elif isinstance(tree, ast.Member) and tree.key == "length":
            if isinstance(value, int) and 0 <= value <= MAX_LENGTH:
                yield from self._iter_length_edits(ungroup(tree.children[0]), value, valuation)
        elif isinstance(tree, ast.Index):
            key = js.to_string(self._evaluate(tree.children[1], valuation))
            yield from self._iter_assignments(ast.Member(tree.owner, key), value, valuation)
        elif isinstance(tree, ast.Binary) and js.is_number(value):
            yield from self._iter_inverse_edits(tree, value, valuation)

    def _iter_length_edits(
        self, tree: Expression, size: int, valuation: Valuation
    ) -> Iterator[Valuation]:
        name, receiver, arguments = split_call(tree)
        if name == "filter" and receiver and arguments:
            for resized in self._iter_assignments(receiver, [FILLER] * size, valuation):
                yield from self._iter_item_edits(receiver, arguments[0], range(size), PASS, resized)
                yield resized
            yield from self._iter_quantifier_edits(name, receiver, arguments[0], valuation)
        elif name == "split" and receiver and arguments:
            separator = js.to_string(self._evaluate(arguments[0], valuation))
            yield from self._iter_assignments(receiver, separator.join([FILLER] * size), valuation)
        elif name.startswith("Object.") and arguments:
            fields = {f"{FILLER}{number}": FILLER for number in range(size)}
            yield from self._iter_assignments(arguments[0], fields, valuation)
        else:
            yield from self._iter_assignments(tree, FILLER * size, valuation)
            yield from self._iter_assignments(tree, [FILLER] * size, valuation)

    def _iter_inverse_edits(
        self, tree: ast.Binary, value: float, valuation: Valuation
    ) -> Iterator[Valuation]:
        """Yield edits that solve `tree == value` for either operand."""
        for side, other in (tree.children, tree.children[::-1]):
            operand, initialized = self._evaluate(other, valuation), valuation
            if not js.is_number(operand):
                initialized = self._assign(other, operand := 1, valuation)
            first = side is tree.children[0]
            inverses = {
                "+": value - operand,
                "-": value + operand if first else operand - value,
                "*": js.divide(value, operand),
                "/": value * operand if first else js.divide(operand, value),
                "%": value + operand,
            }
            if tree.operator in inverses:
                solved = float(inverses[tree.operator])
                solution = int(solved) if solved.is_integer() else solved
                yield from self._iter_assignments(side, solution, initialized)
