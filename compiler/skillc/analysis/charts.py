"""Creates the chart on which the verifier runs its witnesses, without generating a package.

It has what decides a step, and shares its compiled clauses with the solver. It has no prompts,
deliverables or behaviour hash. An expression that needs QuickJS raises `JavaScriptDisabledError`.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, override

from skillrt.base.json_types import JsonObject
from skillrt.engine.chart import Chart
from skillrt.expressions import js
from skillrt.expressions.guard import All, AnyOf, Guard, Not
from skillrt.expressions.guard import Clause as RuntimeClause

from .. import ir
from ..codegen.charts import create_chart
from ..lowering.chart_converter import ChartConverter
from .logic.clauses import Clause
from .logic.formulas import FormulaBuilder, Junction
from .logic.terms import compile_term
from .queries import get_compiled_transition

JUNCTION_CLASSES: dict[str, Callable[..., Guard]] = {"all": All, "any": AnyOf, "not": Not}


class JavaScriptDisabledError(Exception):
    """A step reached an expression that only QuickJS can evaluate."""


class ChartBuilder(ChartConverter):
    def __init__(self, skill: ir.Skill, formulas: FormulaBuilder) -> None:
        super().__init__(skill)
        self.formulas = formulas

    def create_chart(self) -> Chart:
        chart: Chart = self.convert_chart(self.convert_states(), behaviour="")
        return chart

    @override
    def construct(self, chart_class: type, *arguments: Any, **keywords: Any) -> Any:
        return chart_class(*arguments, **{k: v for k, v in keywords.items() if v is not None})

    @override
    def convert_guard(self, transition: ir.Transition) -> Guard | None:
        guard = transition.guard
        return guard and self.convert_condition(guard, transition.signal, transition.owner)

    @override
    def convert_condition(self, guard: ir.Guard, signal: str, owner: str) -> Guard:
        return _convert_logic(self.formulas.get_logic(guard, (signal, owner)))

    @override
    def convert_value(
        self, guard: ir.Guard, signal: str, owner: str, is_stored: bool = False
    ) -> Guard:
        function = compile_term(guard.tree, signal, owner)
        return RuntimeClause(function or _raise_disabled, guard.text, (), bool(function))

    @override
    def convert_argument(self, transition: ir.Transition, index: int, argument: ir.Template) -> Any:
        # Only the code generator compiles templates.
        observe: Any = get_compiled_transition(self._generated_chart, transition).observe
        return observe["command"][index]

    @cached_property
    def _generated_chart(self) -> Chart:
        return create_chart(self.skill)


def _convert_logic(logic: Junction | Clause) -> Guard:
    if isinstance(logic, Junction):
        return JUNCTION_CLASSES[logic.kind](*map(_convert_logic, logic.parts))
    test, reads = logic.test or _raise_disabled, tuple(path for path in logic.reads if path[1:])
    return RuntimeClause(
        lambda *arguments: js.truthy(test(*arguments)), "", reads, bool(logic.test)
    )


def _raise_disabled(payload: JsonObject, context: JsonObject, leaf: str) -> bool:
    raise JavaScriptDisabledError
