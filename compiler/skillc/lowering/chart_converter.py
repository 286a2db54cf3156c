"""Maps a skill's model to the engine's chart classes, as source code or as objects."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from skillrt.engine.chart import Chart, ForEach, Invocation, State, Transition

from .. import ir
from ..semantics.protection import find_protected_keys


class ChartConverter(ABC):
    """Traverses `skill`. A subclass decides what a constructor call and an expression become."""

    def __init__(self, skill: ir.Skill) -> None:
        self.skill = skill

    @abstractmethod
    def construct(self, chart_class: type, *arguments: Any, **keywords: Any) -> Any:
        """Return a call of `chart_class`, or its result, without the `keywords` that are None."""

    @abstractmethod
    def convert_guard(self, transition: ir.Transition) -> Any: ...

    @abstractmethod
    def convert_condition(self, guard: ir.Guard, signal: str, owner: str) -> Any: ...

    @abstractmethod
    def convert_value(
        self, guard: ir.Guard, signal: str, owner: str, is_stored: bool = False
    ) -> Any:
        """`is_stored` says that the whole value is needed as JSON, and not only compared."""

    @abstractmethod
    def convert_argument(self, transition: ir.Transition, index: int, argument: ir.Template) -> Any:
        """Convert `argument`, the template at `index` in the observed command of `transition`."""

    def convert_prompt(self, prompt: ir.Template, state: ir.State) -> Any:
        """Return None, for a chart that is never shown to an agent."""
        return None

    def list_fields(self, transition: ir.Transition) -> Any:
        """Return the payload fields that a view asks for, or None for a chart without views."""
        return None

    def convert_chart(self, states: Any, behaviour: str, **keywords: Any) -> Any:
        skill = self.skill
        return self.construct(
            Chart,
            skill.name,
            behaviour=behaviour,
            initial=skill.initial_state,
            states=states,
            strict=skill.strict_execution or None,
            context_keys=list(skill.context_keys) or None,
            fixed_context=list(skill.fixed_context) or None,
            protected_keys=find_protected_keys(skill) or None,
            default_context=dict(skill.default_context) or None,
            **keywords,
        )

    def convert_states(self) -> list[Any]:
        return [self.convert_state(state) for state in self.skill.states_by_path.values()]

    def convert_state(self, state: ir.State) -> Any:
        leaf = state if state.is_leaf else ir.State({})
        return self.construct(
            State,
            state.path,
            initial=state.initial_substate,
            parallel=state.parallel or None,
            prompt=leaf.prompt and self.convert_prompt(leaf.prompt, state),
            tools=ir.to_data(leaf.effective_tools),
            scope=ir.to_data(leaf.visible_keys),
            model=ir.to_data(leaf.model),
            human_gate=leaf.human_gate and _to_sparse_data(leaf.human_gate),
            runtime_action=leaf.runtime_action
            and self.convert_runtime_action(leaf.runtime_action, leaf),
            for_each=state.for_each and self.convert_for_each(state.for_each, state),
            invoke=state.invoke and self.convert_invocation(state.invoke, state),
            timers=state.timers or None,
            read_only_files=list(state.read_only_files) or None,
            on_enter=[self.convert_action(action, state) for action in state.on_enter] or None,
            on_exit=[self.convert_action(action, state) for action in state.on_exit] or None,
            completes=state.completes or None,
            outcome=leaf.outcome,
            is_synthetic=leaf.is_synthetic or None,
            max_idle_turns=int(leaf.max_idle_turns) if "max_idle_turns" in leaf.spans else None,
            max_view_refetches=int(leaf.max_view_refetches)
            if "max_view_refetches" in leaf.spans
            else None,
            bypass_target=leaf.bypass_target,
            on=self.convert_transitions(state.transitions),
            triggers=self.convert_transitions(state.triggers),
        )

    def convert_assignments(
        self, assignments: ir.Assignments, owner: str, signal: str = ""
    ) -> dict[str, Any] | None:
        return {
            key: self.convert_value(each, signal, owner, is_stored=True)
            for key, each in assignments.items()
        } or None

    def convert_action(self, action: ir.Action, state: ir.State) -> dict[str, Any]:
        assign = self.convert_assignments(action.assign, state.path)
        return _to_sparse_data(action) | ({"assign": assign} if assign else {})

    def convert_for_each(self, loop: ir.ForEach, state: ir.State) -> Any:
        items = self.convert_value(loop.items, "", state.path, is_stored=True)
        return self.construct(ForEach, items, loop.item_name)

    def convert_invocation(self, invocation: ir.Invocation, state: ir.State) -> Any:
        return self.construct(
            Invocation,
            invocation.skill,
            input=self.convert_assignments(invocation.input, state.path),
            output=self.convert_assignments(invocation.output, state.path),
        )

    def convert_transitions(
        self, groups: Mapping[str, Sequence[ir.Transition]]
    ) -> dict[str, list[Any]] | None:
        return {
            name: list(map(self.convert_transition, group)) for name, group in groups.items()
        } or None

    def convert_transition(self, transition: ir.Transition) -> Any:
        guard, contract = transition.guard, transition.payload_contract
        return self.construct(
            Transition,
            transition.target,
            description=transition.description or None,
            guard=self.convert_guard(transition),
            guard_text=guard and guard.text,
            guard_message=transition.guard_message,
            fields=self.list_fields(transition) or None,
            contract=contract and {"fields": {}, **_to_sparse_data(contract)},
            observe=transition.observe and self.convert_observe(transition.observe, transition),
            script=transition.guardFunction,
            judgment=transition.judgment and self.convert_judgment(transition.judgment, transition),
            invoke=transition.invoke or None,
            assign=self.convert_assignments(transition.assign, transition.owner, transition.signal),
            reenter=transition.reenter or None,
            allow_changes=transition.allow_changes or None,
        )

    def convert_observe(self, observe: ir.Observe, transition: ir.Transition) -> dict[str, Any]:
        """In the result, an argument that has a tag is a template function; any other is text."""
        command = [
            self.convert_argument(transition, index, argument)
            if any(not isinstance(node, str) for node in argument.nodes)
            else "".join(map(str, argument.nodes))
            for index, argument in enumerate(observe.arguments)
        ]
        return {**_to_sparse_data(observe), "command": command, "shown": list(observe.command)}

    def convert_judgment(self, judgment: ir.Judgment, transition: ir.Transition) -> dict[str, Any]:
        data: dict[str, Any] = ir.to_data(judgment)
        if judgment.parsed_criterion:
            convert = self.convert_condition if judgment.type == "predicate" else self.convert_value
            data["expression"] = convert(
                judgment.parsed_criterion, transition.signal, transition.owner
            )
        return data

    def convert_runtime_action(self, action: ir.RuntimeAction, state: ir.State) -> dict[str, Any]:
        data: dict[str, Any] = ir.to_data(action)
        if action.expression:
            data["compiled"] = self.convert_value(action.expression, action.on_success, state.path)
        return data


def _to_sparse_data(node: Any) -> dict[str, Any]:
    """Return the data of `node` without its empty lists and maps."""
    return {key: value for key, value in ir.to_data(node).items() if value not in ([], {})}
