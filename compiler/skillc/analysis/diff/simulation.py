"""The default for transitions: a change is a weakening unless the old version simulates it.

A new state is *simulated by* an old state if success is no easier to reach from it. For that, each
of its signals must, on every input, do one of these:

- lead to a dead end, from which no successful end is reachable;
- *stutter*: have no side effect, and lead to a state that the same old state simulates;
- *match* one old signal: pass at least its gates, have its side effects, and lead to a state that
  its target simulates.

The relation is the greatest fixpoint of those conditions, computed on demand. Each state is assumed
to simulate itself, and the signals that differ between the versions are checked to justify that.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Container, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product

from ... import ir
from ...semantics.details import is_decided_by_expression
from ...semantics.infer import iter_transition_hints
from ..logic.formulas import Scope
from ..queries import is_within
from ..search.checks import Route
from ..skill_analysis import SkillAnalysis
from .access import get_writable_keys
from .changes import VersionPair
from .gates import describe_commands, get_question, iter_gate_differences, normalize_criterion
from .leaves import Alternatives, get_bypass_leaf, get_region, group_events, iter_event_pairs
from .side_effects import SideEffects
from .signals import get_fingerprint
from .states import OUTCOME_RANKS, compare_permissions, list_enabling_answers

MAX_EVALUATIONS = 20_000
# What the new and the old version do on one input; None is a refusal.
Overlap = tuple[Route | None, Route | None]


@dataclass(frozen=True)
class StatePair:
    """The claim that leaf `old` simulates leaf `new`. Side effects count if `is_exact`."""

    new: str
    old: str
    is_exact: bool = True


class Simulation:
    """Proves that the old one of `versions` simulates `subject`, which is either of them."""

    def __init__(self, versions: VersionPair, subject: SkillAnalysis) -> None:
        self.versions = versions
        self.old, self.new = versions.old.skill, subject.skill
        self.access = versions.old_access
        self.new_live_leaves = versions.get_live_leaves(subject)
        self._old_live_leaves = versions.get_live_leaves(versions.old)
        self.effects = SideEffects(self.access, versions.handled_signals)
        self._checks: dict[Hashable, Callable[[], bool]] = {}
        self._dependents: dict[Hashable, dict[Hashable, None]] = defaultdict(dict)
        self._refuted: set[Hashable] = set()
        self._pending: deque[Hashable] = deque()
        self._current: Hashable = None
        self._overlaps: dict[Hashable, list[Overlap]] = {}

    def find_unproved_signals(
        self, weakened: Container[tuple[str | None, str | None]]
    ) -> list[tuple[str | None, str | None]]:
        """Return `(state, signal)` for each difference that is not proved to be simulated.

        The signal is None for a bypass, and both are None for the start of a run. No proof is
        attempted for a signal in `weakened`.
        """
        checks: dict[tuple[str | None, str | None, str], Callable[[], bool]] = {
            (None, None, ""): self._check_start
        }
        for leaf in filter(self.new_live_leaves.__contains__, self.versions.common_leaves):
            pair = StatePair(leaf, leaf)
            checks[leaf, None, leaf] = partial(self._check_bypass, pair)
            for old, new in iter_event_pairs(self.old, self.new, leaf):
                if self._describe(self.old, leaf, old) != self._describe(self.new, leaf, new):
                    first = (new or old)[0]
                    key = (first.owner, first.signal, leaf)
                    if key[:2] in weakened:
                        checks[key] = lambda: False
                    elif old:
                        checks[key] = partial(self.check_match, pair, new, old)
                    else:
                        checks[key] = partial(self._check_signal, pair, new)
        for path, state in self.new.states_by_path.items():
            # No transition names the leaf in which a region or a loop's next item starts.
            old_state = self.old.states_by_path.get(path)
            if old_state and (state.for_each or get_region(self.new, path) == path):
                checks[path, None, ""] = partial(
                    self._check_entry, path, state.initial_leaf, old_state.initial_leaf
                )
        return list(dict.fromkeys(key[:2] for key in self.find_unproved(checks)))

    def prove_timer_change(
        self, state: ir.State, alternatives: Alternatives, is_longer: bool
    ) -> bool:
        """Return whether delaying the timer of `state`, or else advancing it, favours no agent."""
        states = self.old.states_by_path
        leaves = [path for path in states if states[path].is_leaf and is_within(path, state.path)]
        checks: dict[tuple[str, int], Callable[[], bool]] = {}
        for leaf, each in product(leaves, alternatives):
            target = states[each.target].initial_leaf
            if is_longer:
                is_plain = not (
                    each.assign or self.effects.list_hook_effects(self.old, leaf, target)
                )
                # The timer's own effects happen later, unless the run succeeds anyway.
                if not (is_plain or states[target].outcome == "success"):
                    return leaf not in self.new_live_leaves and len(leaves) == 1
                check = partial(self._assume_simulated, leaf, target, False)
            else:
                check = partial(self._check_stutter, StatePair(leaf, leaf), each, target)
            checks[leaf, each.alternative_index] = check
        return not self.find_unproved(checks)

    def find_unproved[Key: Hashable](self, checks: dict[Key, Callable[[], bool]]) -> list[Key]:
        """Return the keys of `checks` that fail at the fixpoint, or all if it is not reached."""
        self._checks.update(checks.items())
        self._pending += checks
        for _ in range(MAX_EVALUATIONS + len(checks)):
            if not self._pending:
                return [key for key in checks if key in self._refuted]
            self._current = key = self._pending.popleft()
            if key not in self._refuted and not self._checks[key]():
                self._refuted.add(key)
                self._pending += self._dependents.pop(key, ())
        # A check that is unevaluated, or that rests on an assumed pair, is not proved.
        unproved = self._refuted.union(self._pending, *self._dependents.values())
        return [key for key in checks if key in unproved]

    def _assume_simulated(self, new_leaf: str, old_leaf: str, is_exact: bool) -> bool:
        """Return True unless the pair is refuted. Its refutation re-runs the current check."""
        if new_leaf == old_leaf or new_leaf not in self.new_live_leaves:
            return True
        pair = StatePair(new_leaf, old_leaf, is_exact)
        if pair in self._refuted:
            return False
        if pair not in self._checks:
            self._checks[pair] = partial(self._check_pair, pair)
            self._pending.append(pair)
        self._dependents[pair][self._current] = None
        return True

    def _check_start(self) -> bool:
        new, old = (
            skill.states_by_path[skill.initial_state].initial_leaf for skill in (self.new, self.old)
        )
        return self._check_entry("", new, old)

    def _check_entry(self, parent: str, new_leaf: str, old_leaf: str) -> bool:
        """Return whether `old_leaf` simulates `new_leaf` as the first leaf inside `parent`."""
        new_effects = self.effects.list_hook_effects(self.new, parent, new_leaf)
        old_effects = self.effects.list_hook_effects(self.old, parent, old_leaf)
        return new_effects == old_effects and self._assume_simulated(new_leaf, old_leaf, True)

    def _check_pair(self, pair: StatePair) -> bool:
        new, old = self.new.states_by_path[pair.new], self.old.states_by_path[pair.old]
        new_region, old_region = get_region(self.new, pair.new), get_region(self.old, pair.old)
        # A region's leaf says nothing about the other regions, which have to finish too.
        if old_region and new_region != old_region and (new_region or new.is_end):
            return False
        if old.outcome == "success" and not old_region:
            return True
        if OUTCOME_RANKS[new.outcome] > OUTCOME_RANKS[old.outcome]:
            return False
        is_added = pair.new not in self.old.states_by_path and not new.is_end
        if is_added and any(each.weakened for each in compare_permissions(old, new)):
            return False
        signals = group_events(self.new, pair.new).values()
        return self._check_bypass(pair) and all(self._check_signal(pair, each) for each in signals)

    def _check_bypass(self, pair: StatePair) -> bool:
        new_leaf = get_bypass_leaf(self.new, self.new.states_by_path[pair.new])
        old_leaf = get_bypass_leaf(self.old, self.old.states_by_path[pair.old]) or pair.old
        return not new_leaf or self._assume_simulated(new_leaf, old_leaf, pair.is_exact)

    def _check_signal(self, pair: StatePair, alternatives: Alternatives) -> bool:
        """Return whether `alternatives` all stutter, or match one signal of `pair.old`."""
        action = self.old.states_by_path[pair.old].runtime_action
        # Otherwise a copy of an action could retry where the original fails the run.
        may_stutter = not (action and self.new.states_by_path[pair.new].runtime_action)
        if may_stutter and all(
            self._check_stutter(pair, each, self.new.states_by_path[target].initial_leaf)
            for each in alternatives
            for _, target in each.iter_targets()
        ):
            return True
        return any(
            self.check_match(pair, alternatives, candidates)
            for event, candidates in group_events(self.old, pair.old).items()
            if not action or event in (action.on_success, action.on_failure)
        )

    def _check_stutter(self, pair: StatePair, transition: ir.Transition, target: str) -> bool:
        if pair.is_exact and target in self.new_live_leaves:
            if self.access.adds_writes_of(transition):
                return False
            if self.effects.list_effects(self.new, pair.new, transition, target):
                return False
        return self._assume_simulated(target, pair.old, pair.is_exact)

    def check_match(
        self,
        pair: StatePair,
        new: Alternatives,
        old: Alternatives,
        scopes: tuple[Scope, Scope] | None = None,
    ) -> bool:
        """Return whether the signal with alternatives `old` simulates the one with `new`.

        `scopes` is what the guards of `new` and `old` see; the default is any context.
        """
        old_commands = describe_commands(old)
        if new and old_commands and old_commands != describe_commands(new):
            return False
        create_scope = self.versions.create_scope
        scopes = scopes or (create_scope(pair.new), create_scope(pair.old))
        key = (scopes, tuple(map(id, new)), tuple(map(id, old)))
        if key not in self._overlaps:
            self._overlaps[key] = list(self._iter_overlaps(new, old, scopes))
        return all(self._check_overlap(pair, new, old, each) for each in self._overlaps[key])

    def _check_refusal(
        self, pair: StatePair, new: Alternatives, old: Alternatives, route: Route
    ) -> bool:
        """Return whether a refusal by `new` is no better for the agent than `route` of `old`."""
        if self._is_queued(route):
            return self._assume_simulated(pair.new, route.target, False)
        # A sender can withhold its own claims, but a refusal lets it retry any other gate.
        has_gate = any(each.observe or each.guardFunction or each.judgment for each in new)
        is_external = has_gate or self._get_state_gate(self.old, pair.old, route.transition)
        if is_external and self._is_failure(route):
            return False
        # An attempt that used to count toward a limit may not become free.
        return not ((is_external or len(old) > 1) and self.effects.updates_counter(pair.old, route))

    def _check_overlap(
        self, pair: StatePair, new: Alternatives, old: Alternatives, overlap: Overlap
    ) -> bool:
        """Return whether the new result of `overlap` favours the agent no more than the old."""
        new_route, old_route = overlap
        if new_route is None:
            return not old_route or self._check_refusal(pair, new, old, old_route)
        transition, target = new_route.transition, new_route.target
        if old_route is None:
            return self._check_stutter(pair, transition, target)
        if target not in self.new_live_leaves:
            return True
        is_match = self._has_gates_and_effects(pair, new_route, old_route)
        if is_match and self._assume_simulated(target, old_route.target, pair.is_exact):
            return True
        is_failure = self._is_failure(old_route)
        # A tighter guard sends inputs to another alternative, whose side effects are not new.
        if target != old_route.target and pair.new == pair.old and self._has_route(old, new_route):
            pair = StatePair(pair.new, pair.old, False)
            if not is_failure and self._assume_simulated(target, old_route.target, False):
                return True
        is_forced = is_failure or self._is_queued(old_route) or self._reads_mutated_key(old)
        return not is_forced and self._check_stutter(pair, transition, target)

    def _is_failure(self, old: Route) -> bool:
        outcome = self.old.states_by_path[old.target].outcome
        return outcome == "failure" or old.target not in self._old_live_leaves

    def _is_queued(self, old: Route) -> bool:
        return old.transition.is_trigger or old.transition.signal in self._queued_signals

    def _has_route(self, old: Alternatives, route: Route) -> bool:
        """Whether one of `old` has the signal, script, target and own effects of `route`."""
        new, list_effects = route.transition, self.effects.list_own_effects
        return any(
            (detour, self.old.states_by_path[target].initial_leaf) == (route.detour, route.target)
            and (each.signal, each.guardFunction) == (new.signal, new.guardFunction)
            and list_effects(each) == list_effects(new)
            for each in old
            for detour, target in each.iter_targets()
        )

    def _has_gates_and_effects(self, pair: StatePair, new_route: Route, old_route: Route) -> bool:
        """Whether `new_route` has at least the gates and exactly the effects of `old_route`."""
        new, old = new_route.transition, old_route.transition
        old_gate = self._get_state_gate(self.old, pair.old, old)
        if old_gate not in (None, self._get_state_gate(self.new, pair.new, new)):
            return False
        if any(each.weakened for each in iter_gate_differences(old, new)):
            return False
        return not pair.is_exact or (
            not self.access.adds_writes(get_writable_keys(old), get_writable_keys(new))
            and self.effects.list_effects(self.new, pair.new, new, new_route.target)
            == self.effects.list_effects(self.old, pair.old, old, old_route.target)
        )

    def _iter_overlaps(
        self, new: Alternatives, old: Alternatives, scopes: tuple[Scope, Scope]
    ) -> Iterator[Overlap]:
        """Yield each pair of results that `new` and `old` may have on the same input."""
        if not describe_commands(old):
            # A sender could claim to the old version whatever the new one observes.
            new = [each._replace(observe=None) for each in new]
        results = []
        for skill, alternatives, scope in ((self.new, new, scopes[0]), (self.old, old, scopes[1])):
            normalized = list(map(normalize_criterion, alternatives))
            outcomes = self.versions.interpret(skill, normalized, scope, [*new, *old])
            results.append([*((r, r.formula) for r in outcomes.routes), (None, outcomes.refused)])
        new_routes = [route for route, _ in results[0]]
        for old_route, new_route, _ in self.versions.iter_overlaps(*reversed(results)):
            yield new_route, old_route
            # The solver has one verdict for both versions, but a stricter judgment can fail alone.
            if new_route and old_route and _is_rejudged(old_route, new_route):
                later_routes = new_routes[new_routes.index(new_route) + 1 :]
                yield from ((later, old_route) for later in later_routes)

    def _describe(self, skill: ir.Skill, leaf: str, alternatives: Alternatives) -> object:
        """Return a value that is equal for two signals of `leaf` only if they behave alike."""
        gates = [self._get_state_gate(skill, leaf, each) for each in alternatives]
        effects = [
            self.effects.list_effects(skill, leaf, each, skill.states_by_path[target].initial_leaf)
            for each in alternatives
            for _, target in each.iter_targets()
        ]
        return get_fingerprint(skill, alternatives), gates, effects

    def _get_state_gate(self, skill: ir.Skill, leaf: str, transition: ir.Transition) -> object:
        """Return the trigger, runtime action or human gate that `transition` needs in `leaf`.

        `compare_states` compares the two definitions of a state, so the old one stands for both.
        """
        state = skill.states_by_path[leaf]
        old_state = self.old.states_by_path.get(leaf, state)
        if transition.is_trigger:
            return transition.owner, transition.signal
        if action := state.runtime_action:
            is_success = transition.signal == action.on_success
            action = old_state.runtime_action or action
            return ir.to_data(action._replace(on_success="", on_failure="")), is_success
        if not state.human_gate:
            return None
        analysis = self.versions.old if skill is self.versions.old.skill else self.versions.new
        answers = list_enabling_answers(analysis.chart, leaf, transition.signal)
        in_person = (old_state.human_gate or state.human_gate).in_person
        return None if answers is None else (answers, bool(in_person))

    def _reads_mutated_key(self, alternatives: Alternatives) -> bool:
        paths = (path for each in alternatives for path, _ in iter_transition_hints(each))
        mutated_keys = self.access.mutated_keys
        return any(path[0] == "context" and mutated_keys.intersection(path[1:2]) for path in paths)

    @cached_property
    def _queued_signals(self) -> set[str | None]:
        states = self.old.states_by_path.values()
        return {a.emit_signal for state in states for a in (*state.on_enter, *state.on_exit)}


def _is_rejudged(old: Route, new: Route) -> bool:
    """Return whether `old` and `new` pass the same judge's question under different settings."""
    before, after = old.transition.judgment, new.transition.judgment
    if not (before and after) or old.detour or new.detour or is_decided_by_expression(after):
        return False
    differences = iter_gate_differences(old.transition, new.transition)
    return get_question(before) == get_question(after) and any(
        each.kind == "judgment" for each in differences
    )
