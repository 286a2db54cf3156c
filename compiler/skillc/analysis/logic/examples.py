"""Finds a valuation that satisfies a formula, by editing it for one literal after another."""

from collections.abc import Collection, Iterator
from itertools import islice

from .clauses import PASS
from .domains import MissingParent
from .edits import ValuationEditor
from .formulas import GATES, TRUE, Formula, FormulaBuilder, Literal, Valuation
from .heuristics import EditGenerator
from .solver import Branch, Solver, SolverLimitError, VariableSpace

MAX_BRANCHES = 32
MAX_ATTEMPTS_PER_LITERAL = 300
MAX_ATTEMPTS = 20_000


class ExampleFinder:
    def __init__(self, formulas: FormulaBuilder, solver: Solver) -> None:
        self.formulas = formulas
        self.solver = solver
        self._attempt_count = self._depth = 0
        self._last: tuple[Formula, VariableSpace] | None = None

    def find(
        self, formula: Formula, valuation: Valuation, editor: ValuationEditor
    ) -> Valuation | None:
        """Return an edit of `valuation` that satisfies `formula`. None does not prove anything."""
        if formula is TRUE:
            return valuation
        if not self._depth:
            self._attempt_count = self.solver.work = 0
        if not self._last or self._last[0] != formula:  # Callers retry with another editor.
            self._last = formula, VariableSpace(self.solver, formula)
        space = self._last[1]
        self._depth += 1
        try:
            for branch in islice(space.iter_branches(formula), MAX_BRANCHES):
                if (found := self._satisfy_branch(space, branch, valuation, editor)) is not None:
                    return found
        except SolverLimitError:
            pass
        finally:
            self._depth -= 1
        return None

    def _satisfy_branch(
        self, space: VariableSpace, branch: Branch, valuation: Valuation, editor: ValuationEditor
    ) -> Valuation | None:
        gate_results, literals = dict(valuation.get(GATES, ())), []
        for literal in dict.fromkeys(branch.literals):
            name = space.masks[literal][0]
            if literal.clause.is_gate:
                outcomes = space.domains[name].iter_values(branch.narrowed[name])
                gate_results[name] = next(outcomes, PASS)
            elif literal.clause.test is None:
                return None
            else:
                literals.append(literal)
        # Fields first and from the outside in, so that later edits only add to them.
        literals.sort(key=lambda literal: len(literal.clause.subject or range(1000)))
        stack = [(0, iter([{**valuation, GATES: gate_results}]))]
        while stack:
            satisfied_count, candidates = stack[-1]
            if (edited := next(candidates, None)) is None:
                stack.pop()
                continue
            unchecked = range(satisfied_count, len(literals))
            violated = (index for index in unchecked if not literals[index].holds(edited))
            if (index := next(violated, None)) is None:
                return edited
            edits = self._iter_edits(space, branch, literals[index], edited, editor)
            stack.append((index + 1, self._filter_edits(edits, literals[index], literals[:index])))
        return None

    def _iter_edits(
        self,
        space: VariableSpace,
        branch: Branch,
        literal: Literal,
        valuation: Valuation,
        editor: ValuationEditor,
    ) -> Iterator[Valuation]:
        path = literal.clause.subject
        if path is None:
            generator = EditGenerator(self.formulas, self.find, editor, literal)
            yield from generator.iter_edits(valuation)
            return
        name, (scope, path) = space.masks[literal][0], literal.scope.resolve(path)
        for value in space.domains[name].iter_values(branch.narrowed[name]):
            depth = value.depth if isinstance(value, MissingParent) else None
            yield from editor.iter_edits(valuation, scope, path[:depth], None if depth else value)

    def _filter_edits(
        self, edits: Iterator[Valuation], literal: Literal, earlier: Collection[Literal]
    ) -> Iterator[Valuation]:
        """Yield the `edits` that satisfy `literal` and keep the `earlier` literals satisfied."""
        keys = {path[1:2] for path in literal.clause.reads}
        related = [
            other
            for other in earlier
            if () in keys
            or literal.scope.bindings
            or other.scope.bindings
            or any(path[1:2] in keys or len(path) == 1 for path in other.clause.reads)
        ]
        for valuation in islice(edits, MAX_ATTEMPTS_PER_LITERAL):
            self._attempt_count += 1
            if self._attempt_count > MAX_ATTEMPTS:
                raise SolverLimitError
            if literal.holds(valuation) and all(other.holds(valuation) for other in related):
                yield valuation
