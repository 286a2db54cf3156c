"""The states and transitions of a package's python-statemachine class."""

from collections.abc import Iterator, Mapping

from .. import ir
from .guards import GuardFunctions
from .python import Code, Namespace, format_call, format_comment, is_plain_identifier, to_snake_case

# The names that the library, our base class and the generated module define. A test compares
# them with the installed library; a fixed list keeps builds reproducible.
RESERVED = frozenset(
    """
    All Any AnyOf ClassVar Compound Context Literal Not Parallel SkillChart State Step TABLE
    Event Mapping TransitionNotAllowed typed activate_initial_state active_listeners active_state
    active_states add_event add_from_attributes add_inherited add_listener add_state
    allow_event_without_transition allowed_events ancestors annotations answer_gate
    answer_gate_async atomic_configuration_update bind_events_to call_tool call_tool_async
    cancel_event catch_errors_as_events configuration configuration_values context current_state
    current_state_value document_order enable_self_transition_entries enabled_events enter event_ids
    events exit final final_states from_ from_snapshot get_snapshot get_tool_definitions
    get_tool_definitions_async get_view get_view_async guards history history_values id initial
    initial_state invoke is_active is_atomic is_compound is_descendant is_history is_terminated
    listeners listeners_inherit model mro name overload parallel parent payloads prepare
    prepare_event preview raise_ send send_async start_configuration_values start_value state
    state_field states states_map subscribe table to transition transitions
    validate_disconnected_states validate_final_reachability validate_trap_states value when
    """.split()
)
CALLBACK_PREFIXES = ("on_", "before_", "after_")
TRIGGER_EVENT_IDS = {"on_done": "state_done", "on_error": "child_failed"}


class MachineSource:
    """The lines of the class body. `guards` names the functions in the package's `guards.py`."""

    def __init__(self, skill: ir.Skill, guards: GuardFunctions) -> None:
        self.skill = skill
        self.names = Namespace(RESERVED)
        signals = dict.fromkeys(transition.signal for transition in skill.iter_transitions())
        own = [signal for signal in signals if _is_event_id(signal)]
        self.names.taken.update(own)
        self.event_ids = {
            signal: self.names.claim(_create_event_id(signal))
            for signal in signals
            if not _is_event_id(signal)
        }
        events = [*own, *self.event_ids.values(), "transition"]
        self.names.taken.update(prefix + event for prefix in CALLBACK_PREFIXES for event in events)
        # The expression that names each state in the class body, by path.
        self.references: dict[str, str] = {}
        first = skill.initial_state.partition(".")[0]
        self.states = list(self._declare_states(skill.states, "", first))
        self.identifiers = [path.rpartition(".")[2] for path in self.references.values()]
        self.transitions = [
            line
            for each in skill.iter_transitions()
            for line in self._declare_transition(each, guards)
        ]

    def _claim_identifier(self, *texts: str) -> str:
        names = [to_snake_case(text, "state") for text in texts]
        return self.names.claim(
            *(f"state_{name}" if name.startswith(CALLBACK_PREFIXES) else name for name in names)
        )

    def _declare_states(
        self, states: Mapping[str, ir.State], prefix: str, initial: str | None
    ) -> Iterator[str]:
        """Yield the lines of sibling `states`, with an empty line around each class."""
        previous = None
        for name, state in states.items():
            if previous and (previous.substates or state.substates):
                yield ""
            yield from self._declare_state(state, prefix, name == initial)
            previous = state

    def _declare_state(self, state: ir.State, prefix: str, is_initial: bool) -> Iterator[str]:
        """Yield the lines that declare `state` inside the class that `prefix` names."""
        name = self._claim_identifier(state.name, state.path, f"{state.name} state")
        self.references[state.path] = prefix + name
        settings = {"value": state.path, "initial": is_initial or None}
        if not state.substates:
            is_final = state.is_end and not (prefix or state.transitions or state.triggers)
            yield f"{name} = {format_call('State', **settings, final=is_final or None)}"
            return
        base = Code("State.Parallel" if state.parallel else "State.Compound")
        yield f"class {format_call(name, base, **settings)}:"
        lines = self._declare_states(state.substates, f"{prefix}{name}.", state.initial_substate)
        yield from (line and f"    {line}" for line in lines)

    def _declare_transition(
        self, transition: ir.Transition, guards: GuardFunctions
    ) -> Iterator[str]:
        """Yield one line for the target of `transition`, and one for each judgment's detour."""
        signal, owner = transition.signal, transition.owner
        conjuncts = guards.list_conjuncts(transition)
        condition = format_call("when", *conjuncts) if conjuncts else None
        yield from (format_comment(f"{key}: {text}") for key, text in _iter_settings(transition))
        for _, target in transition.iter_targets():
            yield format_call(
                f"{self.references[owner]}.to",
                Code(self.references[target]),
                event=self.event_ids.get(signal, signal),
                cond=condition,
            )


def _iter_settings(transition: ir.Transition) -> Iterator[tuple[str, str]]:
    """Yield each manifest key of `transition` that only `table.py` implements, with a summary."""
    if transition.payload_contract:
        yield "payload_contract", ", ".join(transition.payload_contract.fields) or "no fields"
    if transition.observe:
        yield "observe", " ".join(transition.observe.command)
    if transition.guardFunction:
        yield "guardFunction", transition.guardFunction
    if transition.judgment:
        yield "judgment", transition.judgment.criterion
    for key, expression in transition.assign.items():
        yield "assign", f"{key} = {expression.source}"
    if transition.invoke:
        yield "invoke", transition.invoke


def _create_event_id(signal: str) -> str:
    """Return an identifier for `signal` that the library does not take for a callback's name."""
    if signal.startswith("after "):
        return to_snake_case(f"timeout {signal.removeprefix('after ')}", "timeout")
    return TRIGGER_EVENT_IDS.get(signal) or to_snake_case(f"signal {signal}", "signal")


def _is_event_id(signal: str) -> bool:
    usable = is_plain_identifier(signal) and signal not in RESERVED
    return usable and not signal.startswith(CALLBACK_PREFIXES)
