"""Keeps the number of values of each tracked key finite.

A counter that only grows, and is only compared with constants, *saturates*: every value past the
largest constant behaves alike, so one of them stands for all and nothing is lost. Any other key is
*widened* once it has had too many values: a further value counts as unknown.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from skillrt.expressions import js

from ... import ir
from ...ir import ast
from ...ir.queries import (
    COMPARISONS,
    get_data_path,
    get_number_literal,
    iter_read_paths,
    iter_scoped_nodes,
    ungroup,
)
from ...semantics.protection import find_written_keys
from ..logic.formulas import decode_known
from ..logic.terms import MIRRORED
from ..queries import iter_expressions
from .dataflow import Dataflow
from .values import get_index_key

# For a loop's index, and for a counter that is compared with a value that a sender chooses.
MAX_OPEN_VALUES = 32


class Counters:
    """`ceilings` holds the value at which each counter saturates.

    `open_keys` are widened after `MAX_OPEN_VALUES` values, because the skill gives them no bound.
    """

    def __init__(self, dataflow: Dataflow) -> None:
        skill, protected_keys = dataflow.skill, dataflow.chart.protected_keys
        states = skill.states_by_path.values()
        computed_keys = find_written_keys(skill).difference(skill.fixed_context)
        written_keys = frozenset().union(
            *map(dataflow.find_writes, states if computed_keys else ())
        )
        self._constants = {
            key: value
            for key, value in skill.default_context.items()
            if key in protected_keys - written_keys and js.is_number(value)
        }
        self.open_keys: set[str] = set()
        bounds, unbounded_keys = dict.fromkeys(computed_keys, 0.0), set[str]()
        for assigned_key, expression in self._iter_expressions(skill) if computed_keys else ():
            # A key saturates only if each read is its own increment or a comparison.
            read_counts = Counter(path[:2] for path in iter_read_paths(expression.tree))
            key, increment = parse_counter(expression.tree)
            if key and key == assigned_key and increment >= 0 and increment % 1 == 0:
                continue
            for key, bound in self._iter_bounds(expression.tree, protected_keys):
                read_counts["context", key] -= 1
                bounds[key] = max(bounds.get(key, 0), bound)
            unbounded_keys |= {p[1] for p in +read_counts if p[0] == "context" and p[1:]}
            unbounded_keys |= computed_keys if ("context",) in read_counts else set()
        self.ceilings = {
            key: math.floor(bounds[key]) + 1
            for key in computed_keys - unbounded_keys
            if math.isfinite(bounds[key])
        }
        for state in states:
            if state.for_each and (name := state.for_each.index_name) in self.ceilings:
                self.ceilings[get_index_key(state.path)] = self.ceilings[name]
            elif state.for_each:
                self.open_keys |= {state.for_each.index_name, get_index_key(state.path)}

    @staticmethod
    def _iter_expressions(skill: ir.Skill) -> Iterator[tuple[str | None, ir.Guard]]:
        """Yield the expressions whose values can decide a step. A child's plain inputs cannot."""
        for state in skill.states_by_path.values():
            inputs = state.invoke.input.values() if state.invoke else ()
            ignored = {id(each) for each in inputs if parse_counter(each.tree)[0]}
            yield from (each for each in iter_expressions(state) if id(each[1]) not in ignored)
        yield from ((None, each.always) for each in skill.invariants if each.always)

    def _iter_bounds(
        self, tree: ir.Expression, protected_keys: frozenset[str]
    ) -> Iterator[tuple[str, float]]:
        """Yield each key that `tree` compares with a constant, and the value where that flips."""
        for key, _, other, bound in iter_counter_comparisons(tree, self._constants):
            if bound is not None:
                yield key, bound
            elif any(
                path[0] == "payload" or not protected_keys.issuperset(path[1:2]) or path[2:]
                for path in iter_read_paths(other)
            ):
                self.open_keys.add(key)

    def saturate(self, key: str, text: str) -> str:
        """Return the encoded value that stands for the encoded value `text` of `key`."""
        if key in self.ceilings and type(value := decode_known(text)) is int:
            return str(min(value, self.ceilings[key]))
        return text


def iter_counter_comparisons(
    tree: ir.Expression, constants: Mapping[str, float]
) -> Iterator[tuple[str, str, ir.Expression, float | None]]:
    """Yield `(key, operator, other, bound)` wherever `tree` compares a counter with `other`.

    The comparison is `context[key] operator bound`. `bound` is None unless `other` is a number,
    or one of the keys `constants` plus a number.
    """
    for node, bound_names in iter_scoped_nodes(tree):
        if (
            isinstance(node, ast.Binary)
            and node.operator in COMPARISONS
            and "context" not in bound_names
        ):
            mirrored = MIRRORED.get(node.operator, node.operator)
            for operator, side, other in (
                (node.operator, node.left, node.right),
                (mirrored, node.right, node.left),
            ):
                (key, increment), (other_key, offset) = parse_counter(side), parse_counter(other)
                value = constants.get(other_key or "", get_number_literal(other))
                if key:
                    yield (
                        key,
                        operator,
                        other,
                        None if value is None else value + offset - increment,
                    )


def parse_counter(tree: ir.Expression) -> tuple[str | None, float]:
    """Return `(key, n)` if `tree` is `context.key + n`, with any default for the key."""
    match tree := ungroup(tree):
        case ast.Binary("+" | "-" as sign, left, right):
            if sign == "+" and get_number_literal(left) is not None:
                left, right = right, left
            key, increment = parse_counter(left)
            if key and (number := get_number_literal(right)) is not None:
                return key, increment + (number if sign == "+" else -number)
        case ast.Logical("??" | "||", (operand, default)) if (
            get_number_literal(default) is not None
        ):
            key, increment = parse_counter(operand)
            return (None, 0) if increment else (key, 0)
    path = get_data_path(tree)
    return (path[1], 0) if path and len(path) == 2 and path[0] == "context" else (None, 0)


class ValueAbstraction:
    """The values that one search keeps: at most `max_values` for each key, or any number."""

    def __init__(self, counters: Counters, max_values: int | None) -> None:
        self.counters = counters
        self.max_values = max_values
        self.values: dict[str, set[str]] = defaultdict(set)
        self.widened_keys: set[str] = set()

    def abstract(self, key: str, text: str) -> str | None:
        """Return the encoded value to keep when `key` is set to `text`; None for unknown."""
        text, values = self.counters.saturate(key, text), self.values[key]
        limit = self.max_values or (MAX_OPEN_VALUES if key in self.counters.open_keys else math.inf)
        if text not in values and len(values) >= limit:
            self.widened_keys.add(key)
            return None
        values.add(text)
        return text
