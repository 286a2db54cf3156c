"""Proves that a formula is unsatisfiable, or lists the branches that may satisfy it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from skillrt.expressions import js

from ...ir.queries import Path
from .clauses import Clause
from .domains import (
    Domain,
    create_field_domain,
    create_term_domain,
    is_length,
    list_parent_child_masks,
)
from .formulas import FALSE, TRUE, AllOf, AnyOf, Formula, Literal, Scope, iter_literals

# Each literal or choice that the search visits is one unit of work.
MAX_WORK_PER_QUERY = 50_000
MAX_TOTAL_WORK = 5_000_000
MAX_PROBES_PER_QUERY = 1_500_000
MAX_CACHED_DOMAINS = 8192
# Domains outlive an analysis, because edits and other skills repeat most comparisons.
_domains: dict[Hashable, Domain] = {}
# The mask of the values that remain for each variable.
type Narrowed = dict[Hashable, int]


class Branch(NamedTuple):
    """`literals` that together satisfy a formula, and the values that remain for each variable."""

    literals: list[Literal]
    narrowed: Narrowed


class Bounds(NamedTuple):
    """Values that a formula needs, and values that are enough for it. None stands for no values."""

    necessary: Narrowed | None
    sufficient: Narrowed | None


class SolverLimitError(Exception):
    """A query exceeded `MAX_WORK_PER_QUERY`, `MAX_TOTAL_WORK` or `MAX_PROBES_PER_QUERY`."""


class SolverCache:
    """What the solvers of one analysis share: `results`, by `includes_faults`, and `probes`.

    `probes` are those already counted as work, so that no limit depends on an earlier analysis.
    """

    def __init__(self) -> None:
        self.results: dict[bool, dict[Formula, bool]] = {
            each: {TRUE: True, FALSE: False} for each in (False, True)
        }
        self.probes: set[Hashable] = set()


class Solver:
    """Decides formulas. `includes_faults` adds uncomparable values and failing effects."""

    def __init__(self, includes_faults: bool = True, cache: SolverCache | None = None) -> None:
        self.includes_faults = includes_faults
        self.cache = cache or SolverCache()
        self.work = 0
        self._results = self.cache.results[includes_faults]
        self._undecided: set[Formula] = set()

    @property
    def has_hit_limit(self) -> bool:
        return bool(self._undecided)

    def may_hold(self, formula: Formula, space: VariableSpace | None = None) -> bool:
        """Return False only if `formula` is proved unsatisfiable. `space` must cover it."""
        if formula not in self._results and formula not in self._undecided:
            try:
                if not space or (result := space.decide_by_bounds(formula)) is None:
                    branches = (space or VariableSpace(self, formula)).iter_branches(formula)
                    result = next(branches, None) is not None
                self._results[formula] = result
            except SolverLimitError:
                self._undecided.add(formula)
        return self._results.get(formula, True)


def _get_domain(
    literals: dict[str, Any], depth: int, coercion: int, term: Clause | None, includes_faults: bool
) -> Domain:
    """Return the domain of a field at `depth`, or of `term`. `literals` is by `repr`."""
    kind = term and (bool(term.probe), term.term_type, term.term_throws, term.possible)
    key = (*literals, depth, coercion, term and (kind, term.is_gate, includes_faults))
    if (domain := _domains.get(key)) is None:
        if len(_domains) == MAX_CACHED_DOMAINS:
            _domains.clear()
        domain = _domains[key] = (
            create_term_domain(term, literals.values(), includes_faults)
            if term
            else create_field_domain(list(literals.values()), depth, coercion)
        )
        domain.key = key
    return domain


def get_variable(literal: Literal) -> Hashable:
    """Return the location of the field in `literal`, or its term and the locations it reads."""
    clause, scope = literal.clause, literal.scope
    if clause.subject:
        return scope.locate(clause.subject)
    if clause.is_gate:
        return clause.term
    sources = frozenset(
        scope if len(path) == 1 else scope.locate(path) or _get_constant(scope, path)
        for path in clause.reads
    )
    return (clause.term, bool(clause.probe), sources, scope.leaf)


def _get_constant(scope: Scope, path: Path) -> Hashable:
    """Return `path` with the encoded value of the known key that it reads in `scope`."""
    scope, source = scope.resolve(path)
    return path, source, source[0] == "context" and scope.get_known(source[1])


class VariableSpace:
    """The variables of `formula`, each with a domain that decides its literals."""

    def __init__(self, solver: Solver, formula: Formula) -> None:
        self.solver = solver
        variables = {literal: get_variable(literal) for literal in iter_literals(formula)}
        constants: dict[Any, dict[str, Any]] = defaultdict(dict)
        terms: dict[Hashable, Clause] = {}
        coercions: dict[Hashable, int] = defaultdict(int)
        for literal, variable in variables.items():
            coercions[variable] = max(coercions[variable], literal.clause.coercion)
            constants[variable] |= literal.clause.literals_by_repr
            if not literal.clause.subject:
                terms[variable] = literal.clause
        fields = [name for name in constants if name not in terms]
        nested = dict.fromkeys(name[:end] for name in fields for end in range(len(name), 2, -1))
        for location in nested:
            siblings = constants[location[:-1]].values()
            if location[-1] == "length":
                lengths = [js.find(each, "length") for each in siblings if isinstance(each, str)]
                constants[location] |= {repr(length): length for length in lengths}
        self.domains: dict[Hashable, Domain] = {}
        for name, literals in constants.items():
            term, faults = terms.get(name), solver.includes_faults
            depth = 0 if term else len(name)
            self.domains[name] = _get_domain(literals, depth, coercions[name], term, faults)
        self.links = []
        for child in sorted(nested, key=len, reverse=True):
            domains = self.domains[child[:-1]], self.domains[child]
            are_lengths = all(map(is_length, filter(js.is_number, constants[child].values())))
            is_plain = are_lengths and not solver.includes_faults
            self.links.append(
                (child[:-1], child, list_parent_child_masks(*domains, child, is_plain))
            )
        costs = {}
        for literal, name in variables.items():
            domain = self.domains[name]
            if (key := (domain.key, literal.clause, literal.scope.leaf)) not in solver.cache.probes:
                costs[key] = domain.estimate_probe_count(literal.clause)
        probes = sum(costs.values())
        self.is_affordable = probes <= MAX_PROBES_PER_QUERY and solver.work <= MAX_TOTAL_WORK
        self.masks = {
            literal: (name, self._select_values(literal, name))
            for literal, name in variables.items()
            if self.is_affordable
        }
        solver.cache.probes.update(costs if self.is_affordable else ())
        solver.work += len(variables) + probes * self.is_affordable // 8
        self._bounds: dict[Formula, Bounds] = {}

    def _select_values(self, literal: Literal, variable: Any) -> int:
        clause = literal.clause
        offset = len(variable) - len(clause.subject) if clause.subject else 0
        domain = self.domains[variable]
        mask = domain.select_by_outcome(clause, literal.scope.leaf, literal.outcomes, offset)
        return mask if self.solver.includes_faults else mask & ~domain.fault_mask

    def iter_branches(self, formula: Formula) -> Iterator[Branch]:
        """Yield the branches of `formula`, if it is satisfiable. Raises `SolverLimitError`."""
        if not self.is_affordable:
            raise SolverLimitError
        solver = self.solver
        limit = min(solver.work + MAX_WORK_PER_QUERY, MAX_TOTAL_WORK)
        stack: list[tuple[list[Formula], list[AnyOf], Branch]] = [([formula], [], Branch([], {}))]
        while stack:
            pending, choices, earlier = stack.pop()
            branch = Branch(list(earlier.literals), dict(earlier.narrowed))
            open_choices = self._propagate(pending, choices, branch)
            if solver.work > limit:
                raise SolverLimitError
            if open_choices:
                (_, options), *later = open_choices
                rest = [choice for choice, _ in later]
                stack += [([option], rest, branch) for option in reversed(options)]
            elif open_choices is not None:
                yield branch

    def _propagate(
        self, pending: list[Formula], earlier: list[AnyOf], branch: Branch
    ) -> list[tuple[AnyOf, list[Formula]]] | None:
        """Add what `pending` forces to `branch`. Return the open choices; None on a conflict."""
        narrowed, choices = branch.narrowed, earlier
        while True:
            new_choices = []
            while pending:
                self.solver.work += 1
                part = pending.pop()
                if isinstance(part, AllOf):
                    pending += reversed(part.parts)
                elif isinstance(part, AnyOf):
                    new_choices.append(part)
                else:
                    name, mask = self.masks[part]
                    narrowed[name] = narrowed.get(name, -1) & mask
                    branch.literals.append(part)
                    if not narrowed[name]:
                        return None
            if not self._propagate_to_parents(narrowed):
                return None
            open_choices = []
            for choice in [*new_choices, *choices]:
                self.solver.work += len(choice.parts)
                options = [each for each in choice.parts if self._is_compatible(each, narrowed)]
                if not options:
                    return None
                if len(options) == 1:
                    pending += options
                else:
                    open_choices.append((choice, options))
            if not pending:
                return open_choices
            choices = [choice for choice, _ in open_choices]

    def decide_by_bounds(self, formula: Formula) -> bool | None:
        """Return whether `formula` is satisfiable, or None if that takes a search.

        Alternative N nests the failure of the earlier ones, so the bounds of each part are kept.
        """
        necessary, sufficient = self._get_bounds(formula)
        if sufficient is not None and self._propagate_to_parents(dict(sufficient)):
            return True
        return False if necessary is None else None

    def _get_bounds(self, formula: Formula) -> Bounds:
        bounds, pending = self._bounds, [formula]
        while pending and self.is_affordable:
            if (part := pending.pop()) in bounds:
                continue
            if isinstance(part, Literal):
                name, mask = self.masks[part]
                bounds[part] = Bounds({name: mask}, {name: mask}) if mask else Bounds(None, None)
            elif missing := [each for each in part.parts if each not in bounds]:
                pending += [part, *missing]
            else:
                necessary = [bounds[each].necessary for each in part.parts]
                sufficient = [bounds[each].sufficient for each in part.parts]
                bounds[part] = (
                    Bounds(_intersect(necessary), _intersect(sufficient))
                    if isinstance(part, AllOf)
                    else Bounds(_unite(necessary), next(filter(None, sufficient), None))
                )
        return bounds.get(formula, Bounds({}, None))

    def iter_compatible_pairs(
        self, lefts: Sequence[Formula], rights: Sequence[Formula]
    ) -> Iterator[tuple[int, int]]:
        """Yield the indexes of each pair from `lefts` and `rights` whose bounds intersect."""
        candidates = [
            (index, self._get_bounds(each).necessary) for index, each in enumerate(rights)
        ]
        possible = [(index, values) for index, values in candidates if values is not None]
        for left_index, left in enumerate(lefts):
            matches = possible
            for name, mask in (self._get_bounds(left).necessary or {}).items():
                matches = [each for each in matches if each[1].get(name, -1) & mask]
            yield from ((left_index, index) for index, _ in matches)

    def _is_compatible(self, option: Formula, narrowed: Narrowed) -> bool:
        """Whether each top-level literal of `option` allows a value in `narrowed`."""
        for part in option.parts if isinstance(option, AllOf) else (option,):
            if isinstance(part, Literal):
                name, mask = self.masks[part]
                if not narrowed.get(name, -1) & mask:
                    return False
        return True

    def _propagate_to_parents(self, narrowed: Narrowed) -> bool:
        """Narrow each field to the values that can contain its fields. False if none remain."""
        for parent, child, pairs in self.links:
            if child in narrowed:
                allowed = sum(outer for outer, inner in pairs if inner & narrowed[child])
                narrowed[parent] = narrowed.get(parent, -1) & allowed
                if not narrowed[parent]:
                    return False
        return True


def _intersect(parts: Iterable[Narrowed | None]) -> Narrowed | None:
    """Return the values that all of `parts` allow, or None if a variable has none."""
    result: Narrowed = {}
    for part in parts:
        if part is None:
            return None
        result, smaller = (result, part) if len(result) > len(part) else (dict(part), result)
        for name, mask in smaller.items():
            result[name] = remaining = result.get(name, -1) & mask
            if not remaining:
                return None
    return result


def _unite(parts: Iterable[Narrowed | None]) -> Narrowed | None:
    """Return values that include each of `parts`, or None if all of those are None."""
    result = None
    for part in parts:
        if part is not None:
            result = (
                part if result is None else {n: result[n] | part[n] for n in result if n in part}
            )
    return result
