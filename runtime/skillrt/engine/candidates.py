"""Lists the transitions that an event can select in a configuration."""

from collections.abc import Iterator, Sequence

from . import checks
from .chart import CHILD_ENDED, NEXT_ITEM, ON_DONE, ON_ERROR, RUNTIME_ACTION, State, Transition
from .checks import Check
from .configuration import Configuration
from .microstep import Event
from .plans import Candidate

# The event that enters the initial state. No sender can name it.
START: Event = ("", "")


def list_candidates(configuration: Configuration, event: Event) -> list[list[Candidate]]:
    """Return the candidates for `event`, as one list for each region, in document order.

    A region selects the first of its candidates that passes its checks. A transition of an
    ancestor that regions share is the same object in each of their lists.
    """
    chart = configuration.chart
    if not configuration.leaves:
        return [[Candidate(configuration, Transition(chart.initial), None, ())]]
    path, signal = ("", event) if isinstance(event, str) else event
    if path:
        state = chart.states[path]
        is_active = state in configuration.states
        regions = [list(_iter_trigger_candidates(configuration, state, signal))] * is_active
    else:
        regions = _list_signal_candidates(configuration, signal, isinstance(event, str))
    return [region for region in regions if region]


def _list_signal_candidates(
    configuration: Configuration, signal: str, is_external: bool
) -> list[list[Candidate]]:
    regions = []
    by_transition: dict[Transition, list[Candidate]] = {}
    needs_reset = False
    for leaf in configuration.leaves:
        if leaf.runtime_action and is_external:
            # A forced move left the run here. Only the action's real outcome moves it on.
            outcomes = _iter_action_candidates(configuration, leaf)
            regions.append([each for each in outcomes if each.transition.signal == signal])
            continue
        transitions = [each for state in leaf.iter_ancestors() for each in state.on.get(signal, ())]
        for transition in transitions:
            if transition not in by_transition:
                reset = [checks.InputsReset(transition, leaf)] if needs_reset else []
                by_transition[transition] = _create_candidates(
                    configuration, transition, leaf, reset
                )
                needs_reset |= bool(transition.script or transition.observe)
        regions.append([each for transition in transitions for each in by_transition[transition]])
    return regions


def _create_candidates(
    configuration: Configuration, transition: Transition, leaf: State, first: Sequence[Check] = ()
) -> list[Candidate]:
    """The candidate for `transition`, whose checks begin with `first`, then one for each detour."""
    own_checks = [*first, *checks.list_checks(transition, leaf)]
    candidates = [Candidate(configuration, transition, leaf, own_checks)]
    for detour, target in checks.list_detours(transition).items():
        check = checks.DetourCheck(transition, leaf, detour)
        candidates.append(Candidate(configuration, transition, leaf, [check], detour, target))
    return candidates


def _iter_action_candidates(configuration: Configuration, leaf: State) -> Iterator[Candidate]:
    action = leaf.runtime_action or {}
    for signal in dict.fromkeys([action["on_success"], action["on_failure"]]):
        transition = leaf.on[signal][0]
        check = checks.ActionOutcomeCheck(transition, leaf)
        yield Candidate(configuration, transition, leaf, [check])


def _iter_trigger_candidates(
    configuration: Configuration, state: State, trigger: str
) -> Iterator[Candidate]:
    def create(name: str, *first: type[Check]) -> Iterator[Candidate]:
        for transition in state.triggers.get(name, ()):
            leading = [check(transition, state) for check in first]
            yield from _create_candidates(configuration, transition, state, leading)

    def create_synthetic(target: str, *check_types: type[Check]) -> Candidate:
        transition = Transition(target).bind(state.path, trigger, -1)
        own_checks = [check(transition, state) for check in check_types]
        return Candidate(configuration, transition, state, own_checks)

    if trigger == RUNTIME_ACTION:
        yield from _iter_action_candidates(configuration, state)
    elif trigger == NEXT_ITEM:
        if state in configuration.leaves or configuration.is_done(state):
            yield create_synthetic(state.initial or "", checks.NextItemCheck)
            yield from create(ON_DONE)
    elif trigger == ON_DONE:
        yield from create(ON_DONE) if configuration.is_done(state) else ()
    elif trigger == CHILD_ENDED:
        yield from create(ON_DONE, checks.ChildSuccessCheck)
        yield from create(ON_ERROR)
    else:
        yield from create(trigger)
        # A timer whose guards are all false is spent all the same. START_ACTIVITIES only acts.
        yield create_synthetic("")
