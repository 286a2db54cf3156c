"""What taking a set of transitions does: conflicts, exits, entries and the order of actions."""

from collections.abc import Iterator, Sequence, Set

from . import actions
from .actions import Action
from .chart import NEXT_ITEM, ON_DONE, START_ACTIVITIES, State, Transition
from .checks import Check
from .configuration import Configuration, find_common_ancestor, find_leaves, get_configuration


class Candidate:
    """A `transition` that `leaf` can select, with the `checks` that it must pass.

    `detour` is "fallback" or "escalate" if a judgment redirects the transition to `target`.
    `exit_set` holds the active states that the transition replaces.
    """

    def __init__(
        self,
        configuration: Configuration,
        transition: Transition,
        leaf: State | None,
        checks: Sequence[Check],
        detour: str | None = None,
        target: str | None = None,
    ) -> None:
        self.configuration = configuration
        self.transition = transition
        self.leaf = leaf
        self.checks = checks
        self.detour = detour
        self.source = configuration.chart.states.get(transition.owner)
        self.target = configuration.chart.states.get(target or transition.target)

    @property
    def exit_set(self) -> set[State]:
        if not self.source or not self.target:
            return set()
        domain = find_common_ancestor(self.source, self.target)
        inside = {state for state in self.configuration.states if state.is_descendant_of(domain)}
        if domain and self.transition.reenter and domain in (self.source, self.target):
            inside.add(domain)
        return inside

    @property
    def is_iteration(self) -> bool:
        """Whether this is the runtime's move to the next item of a loop."""
        source = self.source
        return bool(
            source
            and source.for_each
            and self.transition.signal == NEXT_ITEM
            and self.transition.index < 0
        )


def remove_conflicts(selected: Sequence[Candidate]) -> list[Candidate]:
    """Return the `selected` candidates that are taken together, as SCXML specifies.

    Of two whose exit sets intersect, the one from a descendant state wins, or else the earlier.
    A leaf's transition to itself exits nothing, but conflicts as if it exited that leaf.
    """
    kept: dict[Candidate, Set[State | None]] = {}
    for candidate in selected:
        source = candidate.source
        exit_set: Set[State | None] = candidate.exit_set or {source}
        rivals = [other for other in kept if not exit_set.isdisjoint(kept[other])]
        if all(source is not None and source.is_descendant_of(rival.source) for rival in rivals):
            kept = {other: kept[other] for other in kept if other not in rivals}
            kept[candidate] = exit_set
    return list(kept)


class TransitionPlan:
    """The effect of taking the `selected` candidates from the configuration `origin`.

    A state that is active before and after is neither exited nor entered, unless a transition has
    `reenter` or starts a loop's next item.
    """

    def __init__(self, origin: Configuration, selected: Sequence[Candidate]) -> None:
        self.origin = origin
        self.taken = remove_conflicts(selected)
        replaced: set[State] = set()
        restarted: set[State] = set()
        for candidate in self.taken:
            replaced |= candidate.exit_set
            if candidate.transition.reenter or candidate.is_iteration:
                restarted |= candidate.exit_set
        required = [state for state in origin.states if state not in replaced]
        required += [candidate.target for candidate in self.taken if candidate.target]
        started_loops = [
            state
            for state in origin.states
            if state.for_each and state not in restarted and state not in origin.leaves
        ]
        self.target = get_configuration(
            origin.chart, find_leaves(origin.chart, required, started_loops)
        )
        unchanged = set(origin.states).intersection(self.target.states).difference(restarted)
        self.exited = [state for state in reversed(origin.states) if state not in unchanged]
        self.entered = [state for state in self.target.states if state not in unchanged]
        self.exit_actions = list(self._iter_exit_actions())
        self.transition_actions = list(self._iter_transition_actions())
        self.entry_actions = list(self._iter_entry_actions())

    def list_actions(self, has_pending_writes: bool = True) -> list[Action]:
        """Return the actions in the order of execution. Later context writes win.

        Without `has_pending_writes`, omit those that apply what the payload or a check wrote.
        """
        leaves = {each.transition: each.leaf for each in self.taken if each.leaf}
        listed = [*self.exit_actions, *self.transition_actions]
        if has_pending_writes:
            carry = actions.ApplyCarriedFields([each.transition for each in self.taken])
            listed = [carry, *listed, actions.ApplyUpdates(leaves)]
        listed += self.entry_actions
        if listed and self.origin.chart.fixed_context and self.origin.leaves:
            listed.append(actions.CheckFixedKeys())
        return listed + [actions.SpawnChild(each, leaves[each]) for each in leaves if each.invoke]

    def _iter_exit_actions(self) -> Iterator[Action]:
        for state in self.exited:
            if state.read_only_files and not any(
                candidate.transition.allow_changes and state in candidate.exit_set
                for candidate in self.taken
            ):
                yield actions.CheckReadOnlyFiles(state)
        for state in self.exited:
            yield from actions.iter_exit_actions(state)

    def _iter_transition_actions(self) -> Iterator[Action]:
        for candidate in self.taken:
            source, transition = candidate.source, candidate.transition
            if source and candidate.is_iteration:
                yield actions.AdvanceLoop(source)
            if source and transition.signal == START_ACTIVITIES and transition.index < 0:
                yield actions.StartMissingActivities(source)
            if source and transition.signal in source.timers and source not in self.exited:
                yield actions.ClearTimer(source, transition.signal)
            if candidate.leaf and transition.assign:
                yield actions.Assign(transition.assign, candidate.leaf)

    def _iter_entry_actions(self) -> Iterator[Action]:
        for state in self.entered:
            yield from actions.iter_entry_actions(state)
        completing = [state for state in self.entered if state.completes]
        ancestors = {each for state in completing for each in state.iter_ancestors()}
        for state in reversed(self.target.states):
            if state in ancestors and ON_DONE in state.triggers and self.target.is_done(state):
                trigger = NEXT_ITEM if state.for_each else ON_DONE
                yield actions.RaiseEvent((state.path, trigger), "runtime")
