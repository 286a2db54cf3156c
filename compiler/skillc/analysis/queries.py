"""Queries on a skill's model that several analyses share."""

from collections.abc import Iterator

from skillrt.engine.chart import Chart, Transition

from .. import ir
from ..semantics.details import is_decided_by_expression

# A transition's state, signal and index among the signal's alternatives.
type TransitionKey = tuple[str, str, int]


def get_transition_key(transition: ir.Transition | Transition) -> TransitionKey:
    """Return the key that a model's `transition` shares with the engine's."""
    index = transition.index if isinstance(transition, Transition) else transition.alternative_index
    return transition.owner, transition.signal, index


def get_compiled_transition(chart: Chart, source: ir.Transition) -> Transition:
    state = chart.states[source.owner]
    return (state.triggers if source.is_trigger else state.on)[source.signal][
        source.alternative_index
    ]


def is_within(path: str, ancestor: str) -> bool:
    """Whether the state `path` is `ancestor` or one of its descendants."""
    return path == ancestor or path.startswith(f"{ancestor}.")


def group_alternatives(skill: ir.Skill, leaf: str) -> dict[str, list[ir.Transition]]:
    """Return the transitions that `leaf` can select, by signal and in the order of evaluation."""
    grouped: dict[str, list[ir.Transition]] = {}
    for state in skill.iter_ancestors(leaf):
        for signal, alternatives in state.transitions.items():
            grouped.setdefault(signal, []).extend(alternatives)
    return grouped


def get_expression_criterion(transition: ir.Transition) -> ir.Guard | None:
    """Return the criterion of the judgment of `transition`, if no judge is asked about it."""
    judgment = transition.judgment
    return judgment.parsed_criterion if judgment and is_decided_by_expression(judgment) else None


def iter_expressions(state: ir.State) -> Iterator[tuple[str | None, ir.Guard]]:
    """Yield each expression of `state`, after the context key that it is assigned to, if any."""
    yield from state.iter_assignments()
    expressions = [
        *(state.invoke.input.values() if state.invoke else ()),
        state.for_each and state.for_each.items,
        state.runtime_action and state.runtime_action.expression,
    ]
    for each in state.iter_transitions():
        expressions += [each.guard, each.judgment and each.judgment.parsed_criterion]
    yield from ((None, expression) for expression in expressions if expression)
