"""Generates the calls in a package's `table.py`, and collects its guards and templates."""

from typing import Any, override

from .. import ir
from ..lowering.behaviour_hash import hash_behaviour
from ..lowering.chart_converter import ChartConverter
from ..semantics.infer import list_required_fields
from ..syntax.template import may_read
from .guards import GuardFunctions
from .handlebars import TemplateFunctions
from .python import Code, format_call


class TableSource(ChartConverter):
    """After construction, `guards` and `templates` hold every function that `table` names."""

    def __init__(self, skill: ir.Skill) -> None:
        super().__init__(skill)
        self.behaviour = hash_behaviour(skill)
        self.guards = GuardFunctions()
        self.templates = TemplateFunctions()
        self.states: list[Code] = self.convert_states()
        prompts = {id(state.prompt): state.prompt for state in skill.states_by_path.values()}
        reads_manifest = any(prompt and may_read(prompt, "manifest") for prompt in prompts.values())
        self.table: Code = self.convert_chart(
            Code("STATES"),
            self.behaviour,
            projections=list(map(self.generate_projection, skill.deliverable_projections)) or None,
            scripts=skill.scripts or None,
            manifest=ir.to_data(skill) if reads_manifest else None,
        )

    @override
    def construct(self, chart_class: type, *arguments: Any, **keywords: Any) -> Code:
        return format_call(chart_class.__name__, *arguments, **keywords)

    @override
    def convert_guard(self, transition: ir.Transition) -> Code | None:
        return self.guards.add_guard(transition)

    @override
    def convert_condition(self, guard: ir.Guard, signal: str, owner: str) -> Code:
        return self.guards.add_condition(guard, signal, owner)

    @override
    def convert_value(
        self, guard: ir.Guard, signal: str, owner: str, is_stored: bool = False
    ) -> Code:
        return self.guards.add_value(guard, signal, owner, is_stored)

    @override
    def convert_argument(
        self, transition: ir.Transition, index: int, argument: ir.Template
    ) -> Code:
        return self.templates.add_function(argument, f"argument {argument.text}")

    @override
    def convert_prompt(self, prompt: ir.Template, state: ir.State) -> Code:
        name = "" if prompt.path else state.path
        return self.templates.add_function(prompt, name, not self.skill.keep_launchers)

    @override
    def list_fields(self, transition: ir.Transition) -> Any:
        return list_required_fields(self.skill, transition)

    def generate_projection(self, projection: ir.Projection) -> Code:
        body, destination = projection.body, projection.destination
        assert body and destination
        history = ("events", "transitions")
        return format_call(
            "Projection",
            body.path,
            self.templates.add_function(body),
            self.templates.add_function(destination, f"path of {body.path.rpartition('/')[2]}"),
            trigger_on=list(projection.trigger_on) or None,
            history=[n for n in history if may_read(body, n) or may_read(destination, n)] or None,
        )
