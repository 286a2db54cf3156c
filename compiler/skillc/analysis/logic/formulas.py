"""Formulas: conjunctions and disjunctions of literals, each a clause with its allowed outcomes."""

import json
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from skillrt.base.json_types import JsonObject
from skillrt.expressions import js

from ...codegen.javascript import to_javascript
from ...ir import Expression, Guard
from ...ir.ast import memoize
from ...ir.queries import Path, iter_read_paths
from ...lowering.guards import Logic, lower_guard
from .clauses import (
    ANY,
    ERROR,
    FAIL,
    PASS,
    UNKNOWN,
    Clause,
    create_guard_clause,
    evaluate_outcome,
    reads_event,
    tests_one_field,
)
from .terms import compile_term, get_canonical_form

# The value of every variable, by root: the sent payload, the context before and after the sender's
# writes, the gates' results, and the facts of each observation.
type Valuation = dict[Hashable, Any]
SENT, BEFORE, AFTER, GATES = "sent", "before", "after", "gates"
# A root of a valuation, followed by keys.
type Location = tuple[Any, ...]
# Roots in order of precedence, each with the keys that it supplies; None stands for all keys.
type Layers = tuple[tuple[Hashable, frozenset[str] | None], ...]
# Context keys with their values as `encode_known` returns them, sorted.
type Known = tuple[tuple[str, str], ...]


class Binding(NamedTuple):
    """A context key's value, which equals that of `path` in `scope`.

    If the value was computed, `definition` holds the expression and the scope that it read.
    """

    scope: Scope
    path: Path
    definition: tuple[Expression, Scope] | None = None


class Scope(NamedTuple):
    """Where a clause that is evaluated in `leaf` finds its payload and context.

    A context key is looked up in `known`, `bindings` and then the `context` layers. The payload's
    fields in `carried` override those layers.
    """

    leaf: str = ""
    payload: Layers = ((SENT, None),)
    context: Layers = ((BEFORE, None),)
    known: Known = ()
    carried: frozenset[str] = frozenset()
    bindings: tuple[tuple[str, Binding], ...] = ()

    def resolve(self, path: Path) -> tuple[Scope, Path]:
        """Return the scope and path that `path` was copied from, through any `bindings`."""
        for key, binding in self.bindings:
            if path[:2] == ("context", key):
                return binding.scope.resolve((*binding.path, *path[2:]))
        return self, path

    def get_known(self, key: str) -> str | None:
        """Return the encoded value of `key`, or None if it is not known."""
        index = bisect_left(self.known, (key,))
        is_known = index < len(self.known) and self.known[index][0] == key
        return self.known[index][1] if is_known else None

    def restrict(self, keys: Sequence[str] | None) -> Scope:
        """Return this scope for a reader of only the payload and the sorted context `keys`.

        Literals in equal scopes are equal, so the solver decides them once. None is all keys.
        """
        if keys is None:
            return self
        if not keys:
            return Scope(payload=self.payload)
        known = [(key, text) for key in keys if (text := self.get_known(key)) is not None]
        bindings = [item for item in self.bindings if item[0] in keys]
        layers = tuple([(root, each and each.intersection(keys)) for root, each in self.context])
        return Scope("", self.payload, layers, tuple(known), self.carried, tuple(bindings))

    def iter_sources(self, key: str) -> Iterator[str]:
        """Yield the context keys that the bound `key` was copied or computed from."""
        binding = dict(self.bindings)[key]
        tree, scope = binding.definition or (None, binding.scope)
        for path in iter_read_paths(tree) if tree else [binding.path]:
            if path[0] == "context" and path[1:] and path[1] in dict(scope.bindings):
                yield from scope.iter_sources(path[1])
            elif path[0] == "context" and scope.locate(path):
                yield from path[1:2]

    def locate(self, path: Path) -> Location | None:
        """Return the location of `path` in a valuation, or None if its value is constant."""
        scope, path = self.resolve(path)
        if path[0] == "context" and path[1:] and scope.get_known(path[1]) is not None:
            return None
        for root, keys in scope.payload if path[0] == "payload" else scope.context:
            if keys is None or len(path) == 1 or path[1] in keys:
                return (root, *path[1:])
        return None

    def get_arguments(self, valuation: Valuation) -> tuple[JsonObject, JsonObject, str]:
        """Return the payload, context and leaf that a clause's test receives in `valuation`."""
        payload = _merge_layers(valuation, self.payload, {})
        context = _merge_layers(valuation, self.context, dict(valuation.get(BEFORE, ())))
        context.update({key: payload[key] for key in payload if key in self.carried})
        context.update({key: decode_known(text) for key, text in self.known})
        for key, (scope, path, _) in self.bindings:
            context[key] = js.find(scope.get_arguments(valuation)[path[0] == "context"], *path[1:])
        return payload, context, self.leaf

    def get_values(self) -> dict[str, str | Binding]:
        """Return the encoded value or the binding of each key that has one."""
        return {**dict(self.known), **dict(self.bindings)}

    def write(self, values: Mapping[str, str | Binding | None]) -> Scope:
        """Return this scope with each key of `values` known, bound, or left to the layers."""
        if not values:
            return self
        known, bindings = list(self.known), dict(self.bindings)
        for key, value in values.items():
            index = bisect_left(known, (key,))
            end = index + (index < len(known) and known[index][0] == key)
            known[index:end] = [(key, value)] if isinstance(value, str) else []
            bindings.pop(key, None)
            if isinstance(value, Binding):
                bindings[key] = value
        return self._replace(known=tuple(known), bindings=tuple(sorted(bindings.items())))


def create_variable(root: Hashable, key: str) -> Binding:
    """Return a binding of `key` to an unconstrained variable under `root`."""
    return Binding(Scope(context=((root, None),)), ("context", key))


def _merge_layers(valuation: Valuation, layers: Layers, values: JsonObject) -> JsonObject:
    for root, keys in reversed(layers):
        layer = valuation.get(root, {})
        values.update(layer if keys is None else {k: layer[k] for k in sorted(layer.keys() & keys)})
    return values


def encode_known(value: Any) -> str:
    """Return `value` as canonical JSON, or "" if it is undefined."""
    return "" if value is js.UNDEFINED else json.dumps(value, sort_keys=True)


@lru_cache(maxsize=64)
def decode_known(text: str) -> Any:
    """Return the value that `text` encodes. Callers share it, and must not mutate it."""
    return json.loads(text) if text else js.UNDEFINED


class Literal(NamedTuple):
    clause: Clause
    scope: Scope
    outcomes: int

    def holds(self, valuation: Valuation) -> bool:
        test = self.clause.test
        return bool(
            test and evaluate_outcome(test, *self.scope.get_arguments(valuation)) & self.outcomes
        )


class AllOf:
    def __init__(self, *parts: Formula) -> None:
        self.parts = parts


class AnyOf:
    def __init__(self, *parts: Formula) -> None:
        self.parts = parts


type Formula = Literal | AllOf | AnyOf
TRUE, FALSE = AllOf(), AnyOf()


@memoize
def _intern_junction(junction: type[AllOf | AnyOf], *parts: Formula) -> Formula:
    """Junctions compare by identity, so equal ones must be one object to share a result."""
    return junction(*parts)


def all_of(*parts: Formula) -> Formula:
    if FALSE in parts:
        return FALSE
    kept = [part for part in parts if part is not TRUE]
    return _intern_junction(AllOf, *kept) if len(kept) > 1 else kept[0] if kept else TRUE


def any_of(*parts: Formula) -> Formula:
    if TRUE in parts:
        return TRUE
    kept = [part for part in parts if part is not FALSE]
    return _intern_junction(AnyOf, *kept) if len(kept) > 1 else kept[0] if kept else FALSE


def create_literal(clause: Clause, scope: Scope, outcomes: int) -> Formula:
    """Return the formula that `clause` has one of `outcomes` in `scope`, folded if constant."""
    outcomes &= clause.possible
    if outcomes in (0, clause.possible):
        return TRUE if outcomes else FALSE
    scope = scope.restrict(clause.context_keys)
    if scope.leaf and not clause.reads_event:
        scope = scope._replace(leaf="")
    formula = Literal(clause, scope, outcomes)
    if clause.test and not any(map(scope.locate, clause.reads)):
        return TRUE if formula.holds({}) else FALSE
    return formula


def iter_literals(
    formula: Formula, through: tuple[type, ...] = (AllOf, AnyOf)
) -> Iterator[Literal]:
    """Yield the literals of `formula` under junctions of the types `through`, each part once."""
    visited, pending = set(), [formula]
    while pending:
        if isinstance(part := pending.pop(), Literal):
            yield part
        elif isinstance(part, through) and part not in visited:
            visited.add(part)
            pending += reversed(part.parts)


def find_context_keys(literals: Iterable[Literal]) -> set[str]:
    """Return the context keys that `literals` read, directly or through a copy."""
    paths = ((path, each.scope.resolve(path)[1]) for each in literals for path in each.clause.reads)
    return {path[1] for pair in paths for path in pair if path[0] == "context" and path[1:]}


class FormulaBuilder:
    """Converts guards to formulas that share equal clauses."""

    def __init__(self, may_run_javascript: bool = False) -> None:
        self.may_run_javascript = may_run_javascript
        self._logic: dict[Hashable, Junction | Clause] = {}
        self._formulas: dict[Hashable, Formula] = {}

    def build_guard(
        self, guard: Guard, site: tuple[str, str], scope: Scope, outcomes: int
    ) -> Formula:
        """Return the formula that `guard`, at `site` (signal, state), has one of `outcomes`."""
        logic = self.get_logic(guard, site)
        return self._build_formula(logic, scope.restrict(logic.context_keys), outcomes)

    def get_logic(self, guard: Guard, site: tuple[str, str]) -> Junction | Clause:
        """Return `guard`, at `site`, as junctions of clauses. Equal guards share one result."""
        key = _get_logic_key(guard.tree, guard.text, site)
        return self._logic.get(key) or self._convert_logic(lower_guard(guard), guard.text, site)

    def _convert_logic(self, logic: Logic, text: str, site: tuple[str, str]) -> Junction | Clause:
        tree = logic.tree
        if (key := _get_logic_key(tree, text, site)) in self._logic:
            return self._logic[key]
        if logic.kind != "clause" and not tests_one_field(tree):
            parts = [self._convert_logic(part, text, site) for part in logic.parts]
            return self._logic.setdefault(key, Junction(logic.kind, parts))
        return self._logic.setdefault(
            key, _compile_clause(tree, text, site, self.may_run_javascript)
        )

    def _build_formula(self, logic: Junction | Clause, scope: Scope, outcomes: int) -> Formula:
        outcomes &= logic.possible
        if outcomes in (0, logic.possible):
            return TRUE if outcomes else FALSE
        if (formula := self._formulas.get(key := (logic, scope, outcomes))) is None:
            formula = self._formulas[key] = (
                create_literal(logic, scope, outcomes)
                if isinstance(logic, Clause)
                else logic.combine(
                    outcomes, lambda part, each: self._build_formula(part, scope, each)
                )
            )
        return formula


@memoize
def _compile_clause(
    tree: Expression, text: str, site: tuple[str, str], may_run_javascript: bool
) -> Clause:
    test = compile_term(tree, *site)
    if not test and may_run_javascript and text:
        test = partial(_run_javascript, to_javascript(text, tree), *site)
    return create_guard_clause(tree, text, site, test)


def _run_javascript(
    source: str, signal: str, owner: str, payload: JsonObject, context: JsonObject, leaf: str
) -> Any:
    from skillrt.expressions.js_engine import evaluate

    return evaluate(source, payload, context, signal, owner, leaf)


def _get_logic_key(tree: Expression, text: str, site: tuple[str, str]) -> Hashable:
    form = get_canonical_form(tree, text)
    return (form, site, tree.start) if reads_event(tree) else form


class Junction:
    """The "all", "any" or "not" of `parts`. Its other attributes are as in `Clause`."""

    def __init__(self, kind: str, parts: list[Junction | Clause]) -> None:
        self.kind = kind
        self.parts = parts
        self.possible: int = PASS | FAIL | ERROR
        for part in parts:
            self.possible |= part.possible
        keys = {key for part in parts for key in part.context_keys or ()}
        reads_all = any(part.context_keys is None for part in parts)
        self.context_keys: list[str] | None = None if reads_all else sorted(keys)

    def combine(
        self, outcomes: int, build_part: Callable[[Junction | Clause, int], Formula]
    ) -> Formula:
        """Return the formula that this has one of `outcomes`, under three-valued logic."""
        if self.kind == "not":
            swapped = (PASS if outcomes & FAIL else 0) | (FAIL if outcomes & PASS else 0)
            return build_part(self.parts[0], swapped | outcomes & (UNKNOWN | ERROR))
        neutral, decisive = (PASS, FAIL) if self.kind == "all" else (FAIL, PASS)
        if outcomes == neutral:
            return all_of(*[build_part(part, neutral) for part in self.parts])
        if outcomes == self.possible & ~neutral:
            return any_of(*[build_part(part, outcomes) for part in self.parts])
        # The outcomes that the later parts need after an unknown one, which masks an error.
        later_outcomes = outcomes & decisive | (ANY & ~decisive if outcomes & UNKNOWN else 0)
        formula: Formula = TRUE if outcomes & neutral else FALSE
        after_unknown: Formula = TRUE if later_outcomes & neutral else FALSE
        for index, part in reversed(list(enumerate(self.parts))):
            formula = any_of(
                build_part(part, outcomes & (decisive | ERROR)),
                all_of(build_part(part, neutral), formula),
                all_of(build_part(part, UNKNOWN), after_unknown),
            )
            if index:
                after_unknown = any_of(
                    build_part(part, later_outcomes & (decisive | ERROR)),
                    all_of(build_part(part, neutral | UNKNOWN), after_unknown),
                )
        return formula
