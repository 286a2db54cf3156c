"""The model of a skill: immutable, typed, and with the source span of every value.

Fields have the names of the manifest's keys; a field without a default is a required key. The
fields after a "Resolved" comment are set by `semantics.resolve`. `spans` maps each key that the
manifest sets to the span of its value, and "" to the span of the node or of its name.
"""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

from ..base.diagnostics import File, Span
from .ast import Guard
from .gates import EMPTY, HumanGate, Judgment, Names, Observe, PayloadContract, RuntimeAction, Spans
from .templates import Template

# The expression for each context key that is written.
type Assignments = Mapping[str, Guard]


class Transition(NamedTuple):
    spans: Spans
    target: str
    description: str | None = None
    guard: Guard | None = None
    guard_message: str | None = None
    guardFunction: str | None = None
    observe: Observe | None = None
    judgment: Judgment | None = None
    payload_contract: PayloadContract | None = None
    invoke: str | None = None
    assign: Assignments = EMPTY
    reenter: bool = False
    allow_changes: bool = False
    # Resolved; `target` also becomes a full path
    owner: str = ""
    signal: str = ""
    alternative_index: int = 0
    is_trigger: bool = False  # only the runtime takes it; see `State.triggers`

    def iter_targets(self) -> Iterator[tuple[str | None, str]]:
        """Yield `(route, path)` for each target. `route` is None, "fallback" or "escalate"."""
        yield None, self.target
        if self.judgment and self.judgment.fallback_target:
            yield "fallback", self.judgment.fallback_target
        if self.judgment and self.judgment.escalate:
            yield "escalate", self.judgment.escalate.target


class Action(NamedTuple):
    spans: Spans
    set_context: Mapping[str, Any] = EMPTY
    emit_signal: str | None = None
    action: str | None = None
    assign: Assignments = EMPTY


class Model(NamedTuple):
    spans: Spans
    tier: str = "balanced"
    suggested: str | None = None
    temperature: float | None = None
    provider_preference: Mapping[str, str] | None = None


class ForEach(NamedTuple):
    spans: Spans
    items: Guard
    item_name: str  # the key `as`

    @property
    def index_name(self) -> str:
        return f"{self.item_name}_index"


class Invocation(NamedTuple):
    spans: Spans
    skill: str
    input: Assignments = EMPTY
    output: Assignments = EMPTY  # once resolved, the name `child` has become `payload.child`


class State(NamedTuple):
    spans: Spans
    description: str | None = None
    prompt_template: str | None = None
    tools: Names | None = None
    context_scope: Names | None = None
    model: Model | None = None
    human_gate: HumanGate | None = None
    on_enter: tuple[Action, ...] = ()
    on_exit: tuple[Action, ...] = ()
    transitions: Mapping[str, tuple[Transition, ...]] = EMPTY
    substates: Mapping[str, State] = EMPTY
    initial_substate: str | None = None
    final: bool | None = None
    outcome: str | None = None  # resolved on each end state: success, failure or undecided
    max_idle_turns: int = 2
    max_view_refetches: int = 2
    bypass_target: str | None = None
    runtime_action: RuntimeAction | None = None
    inline_prompt: str | None = None  # the key `prompt`
    parallel: bool = False
    for_each: ForEach | None = None
    invoke: Invocation | None = None
    read_only_files: Names = ()
    # The keys `on_done`, `on_error` and `after`, by "on_done", "on_error" or "after 2d"
    triggers: Mapping[str, tuple[Transition, ...]] = EMPTY
    # Resolved, including what is inherited from ancestors
    path: str = ""
    initial_leaf: str = ""  # the leaf that entering it activates; the first one, if there are more
    prompt: Template | None = None
    effective_tools: Names | None = None  # None means no limit
    visible_keys: Names | None = None
    is_end: bool = False  # it ends the run
    is_successful: bool = False  # proofs treat an undecided outcome as a success
    is_synthetic: bool = False  # an undeclared BYPASS_DETECTED
    completes: bool = False  # it completes an ancestor that has `on_done`, and is not an end
    timers: Mapping[str, int] = EMPTY  # the delay of each `after` trigger in milliseconds

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def is_leaf(self) -> bool:
        """Whether this state can be active without an active substate."""
        return self.initial_leaf == self.path

    def list_initial_substates(self) -> list[State]:
        """Return the substates that become active when this state is entered."""
        substates = self.substates.items()
        return [each for name, each in substates if self.parallel or name == self.initial_substate]

    def iter_transitions(self) -> Iterator[Transition]:
        """Yield the transitions for signals, then those for triggers."""
        for alternatives in (*self.transitions.values(), *self.triggers.values()):
            yield from alternatives

    def iter_assignments(self) -> Iterator[tuple[str, Guard]]:
        """Yield the key and the expression of each `assign` and `output` in this state."""
        nodes: list[Transition | Action] = [*self.iter_transitions(), *self.on_enter, *self.on_exit]
        for node in nodes:
            yield from node.assign.items()
        if self.invoke:
            yield from self.invoke.output.items()

    def iter_written_keys(self) -> Iterator[tuple[str, Span]]:
        """Yield each context key that an `assign`, `for_each` or `output` in this state writes."""
        for key, expression in self.iter_assignments():
            yield key, expression.span
        if (loop := self.for_each) and loop.item_name:
            yield from ((key, loop.spans["as"]) for key in (loop.item_name, loop.index_name))

    def iter_entry_expressions(self) -> Iterator[Guard]:
        """Yield the expressions that entering this state evaluates."""
        for action in self.on_enter:
            yield from action.assign.values()
        if self.invoke:
            yield from self.invoke.input.values()
        if self.for_each:
            yield self.for_each.items

    def iter_value_expressions(self) -> Iterator[Guard]:
        """Yield every `assign`, `items`, `input` and `output` expression in this state."""
        yield from self.iter_entry_expressions()
        nodes: list[Transition | Action] = [*self.on_exit, *self.iter_transitions()]
        for node in nodes:
            yield from node.assign.values()
        if self.invoke:
            yield from self.invoke.output.values()


def flatten_states(states: Mapping[str, State], prefix: str = "") -> dict[str, State]:
    """Return `states` and their descendants by path, parents first. `prefix` starts each path."""
    flattened = {}
    for name, state in states.items():
        flattened[prefix + name] = state
        flattened |= flatten_states(state.substates, f"{prefix}{name}.")
    return flattened


class Projection(NamedTuple):
    spans: Spans
    template: str
    output: str
    trigger_on: Names = ()
    # Resolved
    body: Template | None = None
    destination: Template | None = None


class Invariant(NamedTuple):
    spans: Spans
    reach: str | None = None
    only_after: Names = ()
    always_can_reach: Names = ()
    always: Guard | None = None


class Requirements(NamedTuple):
    spans: Spans
    min_runtime_version: str | None = None
    required_capabilities: Names = ()


class Skill(NamedTuple):
    spans: Spans
    name: str
    initial_state: str
    states: Mapping[str, State]
    description: str = ""
    schema_version: str | None = None
    version: str | None = None
    context_keys: Names = ()
    fixed_context: Names = ()
    default_context: Mapping[str, Any] = EMPTY
    strict_execution: bool = False
    keep_launchers: bool = False
    runtime_requirements: Requirements | None = None
    deliverable_projections: tuple[Projection, ...] = ()
    invariants: tuple[Invariant, ...] = ()
    evidence: Mapping[str, Any] = EMPTY
    # Resolved
    states_by_path: Mapping[str, State] = EMPTY  # parents first, in the manifest's order
    scripts: Mapping[str, str] = EMPTY  # the hash of each file that the skill's code can load
    uses_skill_directory: bool = False  # a template has `{{skillDir}}`
    entry: File | None = None  # SKILL.md
    sources: Mapping[str, str] = EMPTY

    @property
    def by_path(self) -> Mapping[str, State]:
        """The name of `states_by_path` in version 0.1.0, whose manual shows it."""
        return self.states_by_path

    def iter_transitions(self) -> Iterator[Transition]:
        for state in self.states_by_path.values():
            yield from state.iter_transitions()

    def list_templates(self) -> list[Template]:
        """Return each distinct prompt, projection template and observed argument."""
        templates = [state.prompt for state in self.states_by_path.values()]
        for projection in self.deliverable_projections:
            templates += [projection.body, projection.destination]
        for transition in self.iter_transitions():
            templates += transition.observe.arguments if transition.observe else ()
        return list({id(template): template for template in templates if template}.values())

    def iter_ancestors(self, path: str) -> Iterator[State]:
        """Yield the state at `path`, then its ancestors from the innermost to the outermost."""
        while path:
            if path in self.states_by_path:  # not so if an invalid name contains a dot
                yield self.states_by_path[path]
            path = path.rpartition(".")[0]

    def iter_entered_states(self, source: str, target: str) -> Iterator[State]:
        """Yield the states that a transition from `source` to `target` enters, parents first.

        A state that is, or contains, `source` stays active. Use "" for the start of a run.
        """
        ancestors = list(self.iter_ancestors(target))[::-1]
        for state, following in zip_longest(ancestors, ancestors[1:]):
            if not f"{source}.".startswith(f"{state.path}."):
                yield state
            elif following:
                continue
            for child in state.list_initial_substates() if state.parallel or not following else ():
                yield from _iter_initial_states(child) if child is not following else ()


def _iter_initial_states(state: State) -> Iterator[State]:
    yield state
    for child in state.list_initial_substates():
        yield from _iter_initial_states(child)
