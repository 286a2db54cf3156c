"""A compiled skill as data: the classes that a generated `table.py` instantiates.

Gate specifications (`observe`, `judgment`, ...) are dicts under the manifest's own keys, with
defaults filled in, so that a skill imports no gate's code until that gate is evaluated.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from ..base.json_types import EMPTY, JsonObject, JsonValue
from ..expressions.guard import Guard
from ..expressions.js import is_same_json
from ..templates.render import Template

BYPASS_STATE = "BYPASS_DETECTED"

# The triggers that only the runtime raises. Each is addressed to one state, and does not bubble.
ON_DONE = "on_done"
ON_ERROR = "on_error"
NEXT_ITEM = "next_item"
CHILD_ENDED = "child_ended"
RUNTIME_ACTION = "runtime_action"
START_ACTIVITIES = "start_activities"

# Maps context keys to the compiled expressions that give their values.
type Assignments = Mapping[str, Guard]


class Transition:
    """One alternative for a signal or trigger.

    `fields` maps the dotted payload paths that the sender must supply to their types. A `target`
    of "" leaves the configuration unchanged. The owning state sets `owner`, `signal` and `index`;
    a transition that the engine synthesizes has the index -1.
    """

    owner = ""
    signal = ""
    index = 0

    def __init__(
        self,
        target: str,
        *,
        description: str | None = None,
        guard: Guard | None = None,
        guard_text: str | None = None,
        guard_message: str | None = None,
        fields: dict[str, str] | None = None,
        contract: JsonObject | None = None,
        observe: JsonObject | None = None,
        script: str | None = None,
        judgment: JsonObject | None = None,
        invoke: str | None = None,
        assign: Assignments = EMPTY,
        reenter: bool = False,
        allow_changes: bool = False,
    ) -> None:
        self.target = target
        self.description = description
        self.guard = guard
        self.guard_text = guard_text
        self.guard_message = guard_message
        self.fields = fields or {}
        self.contract = contract
        self.observe = observe
        self.script = script
        self.judgment = judgment
        self.invoke = invoke
        self.assign = assign
        self.reenter = reenter
        self.allow_changes = allow_changes

    def bind(self, owner: str, signal: str, index: int = 0) -> Transition:
        """Record that this is alternative `index` of `signal` in the state `owner`."""
        self.owner, self.signal, self.index = owner, signal, index
        return self


class ForEach:
    """A loop over the list that `items` evaluates to. `name` is the item's context key."""

    def __init__(self, items: Guard, name: str) -> None:
        self.items = items
        self.name = name
        self.index_name = f"{name}_index"


class Invocation:
    """A child skill that a state runs and waits for.

    `output` is evaluated with the child's last context as the payload's `child` field.
    """

    def __init__(
        self, skill: str, *, input: Assignments = EMPTY, output: Assignments = EMPTY
    ) -> None:
        self.skill = skill
        self.input = input
        self.output = output


class State:
    """One state, named by its dotted `path`.

    `prompt`, `tools` and `scope` include what the state inherits; None means no limit.
    `initial` is the name of the initial substate. `outcome` is "success", "failure" or
    "undecided" in a state that ends the run, while `completes` marks one that completes an
    ancestor. `on` holds the transitions for signals and `triggers` those that only the runtime
    takes. `timers` maps each `after` trigger to its delay in milliseconds.
    """

    parent: State | None = None
    document_order = 0

    def __init__(
        self,
        path: str,
        *,
        initial: str | None = None,
        parallel: bool = False,
        prompt: Template | None = None,
        tools: Sequence[str] | None = None,
        scope: Sequence[str] | None = None,
        model: JsonObject | None = None,
        human_gate: JsonObject | None = None,
        runtime_action: JsonObject | None = None,
        for_each: ForEach | None = None,
        invoke: Invocation | None = None,
        timers: Mapping[str, int] = EMPTY,
        read_only_files: Sequence[str] = (),
        on_enter: Sequence[JsonObject] = (),
        on_exit: Sequence[JsonObject] = (),
        outcome: str | None = None,
        completes: bool = False,
        is_synthetic: bool = False,
        max_idle_turns: int = 2,
        max_view_refetches: int = 2,
        bypass_target: str = BYPASS_STATE,
        on: Mapping[str, Sequence[Transition]] = EMPTY,
        triggers: Mapping[str, Sequence[Transition]] = EMPTY,
    ) -> None:
        self.path = path
        self.initial = initial and f"{path}.{initial}"
        self.parallel = parallel
        self.prompt = prompt
        self.tools = tools
        self.scope = scope
        self.model = model
        self.human_gate = human_gate
        self.runtime_action = runtime_action
        self.for_each = for_each
        self.invoke = invoke
        self.timers = timers
        self.read_only_files = read_only_files
        self.on_enter = on_enter
        self.on_exit = on_exit
        self.outcome = outcome
        self.completes = completes
        self.is_synthetic = is_synthetic
        self.max_idle_turns = max_idle_turns
        self.max_view_refetches = max_view_refetches
        self.bypass_target = bypass_target
        self.on = on
        self.triggers = triggers
        self.children: list[State] = []
        # The keys of this state's entry in `Snapshot.state_data`.
        activities = {"items": for_each, "index": for_each, "timers": timers, "child": invoke}
        self.data_keys = {key for key, value in activities.items() if value}
        self.data_keys.update(["files"] if read_only_files else [])
        for signal, alternatives in (*on.items(), *triggers.items()):
            for index, transition in enumerate(alternatives):
                transition.bind(path, signal, index)

    def iter_ancestors(self) -> Iterator[State]:
        """Yield this state, then its ancestors from the innermost to the outermost."""
        state: State | None = self
        while state:
            yield state
            state = state.parent

    def is_descendant_of(self, ancestor: State | None) -> bool:
        """Whether this state is strictly inside `ancestor`. None stands for the chart's root."""
        return ancestor is None or self.path.startswith(f"{ancestor.path}.")

    def __repr__(self) -> str:
        return f"State({self.path!r})"


class Projection:
    """A deliverable. `history` lists which of `events` and `transitions` its templates read."""

    def __init__(
        self,
        source: str,
        template: Template,
        output: Template,
        *,
        trigger_on: Sequence[str] = (),
        history: Sequence[str] = (),
    ) -> None:
        self.source = source
        self.template = template
        self.output = output
        self.trigger_on = trigger_on
        self.history = history


class Chart:
    """A whole skill. `states` lists parents before their children, in the manifest's order.

    `behaviour` is a hash that ignores prompts and positions. `scripts` maps the path of each
    script under `script_directory` to its hash. `read_sources` returns the files that the skill
    was compiled from, by path.
    """

    def __init__(
        self,
        name: str,
        *,
        behaviour: str,
        initial: str,
        states: Sequence[State],
        script_directory: str = "",
        read_sources: Callable[[], dict[str, str]] = dict,
        strict: bool = False,
        context_keys: Sequence[str] = (),
        fixed_context: Sequence[str] = (),
        protected_keys: Sequence[str] = (),
        default_context: JsonObject | None = None,
        projections: Sequence[Projection] = (),
        scripts: dict[str, str] | None = None,
        manifest: JsonObject | None = None,
    ) -> None:
        self.name = name
        self.behaviour = behaviour
        self.initial = initial
        self.script_directory = script_directory
        self.read_sources = read_sources
        self.strict = strict
        self.context_keys = frozenset(context_keys)
        self.fixed_context = fixed_context
        self.protected_keys = frozenset(protected_keys)
        self.default_context = default_context or {}
        self.projections = projections
        self.scripts = scripts or {}
        self.manifest = manifest
        self.states = {state.path: state for state in states}
        for document_order, state in enumerate(states):
            state.document_order = document_order
            if parent := self.states.get(state.path.rpartition(".")[0]):
                state.parent = parent
                parent.children.append(state)
        self.has_timers = any(state.timers for state in states)
        # The keys that a starting payload may change only with an override.
        defaulted = (key for key in fixed_context if self.is_locked(key, self.default_context))
        self.locked_keys = self.protected_keys.union(defaulted)
        # Owned by `configuration`.
        self.configurations: dict[tuple[State, ...], JsonValue] = {}
        self.cache_size = 0

    def iter_transitions(self) -> Iterator[Transition]:
        """Yield the transitions that signals select. Only these can have a gate."""
        for state in self.states.values():
            for alternatives in state.on.values():
                yield from alternatives

    def is_locked(self, key: str, context: JsonObject) -> bool:
        """Whether a sender may not change `key`: it is protected, or fixed and set in `context`."""
        is_fixed = key in self.fixed_context and context.get(key) is not None
        return is_fixed or key in self.protected_keys

    def filter_inherited_context(
        self, context: JsonObject, trusted_keys: Collection[str] = ()
    ) -> JsonObject:
        """Return the part of another run's `context` that a new run can start from.

        A locked key is kept only if it is in `trusted_keys`, and an action's record never is.
        """
        actions = (state.runtime_action for state in self.states.values())
        recorded_keys = (action.get("record_as") for action in actions if action)
        excluded = {"contextUpdates", *recorded_keys, *self.locked_keys.difference(trusted_keys)}
        return {key: value for key, value in context.items() if key not in excluded}

    def find_overrides(self, context: JsonObject) -> JsonObject:
        """Return the entries of a starting `context` that change a locked key."""
        return {
            key: value
            for key, value in context.items()
            if key in self.locked_keys and not is_same_json(value, self.default_context.get(key))
        }
